"""A simulated experiment with replicates, whose truth is known."""

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

N_TYPES = 6


def simulate(
    n_cells=8000,
    n_genes=1000,
    n_samples=8,
    *,
    seed=0,
    changed=0.05,
    fold=2.0,
    region="type",
    donor_sd=0.15,
    by_type=0.5,
    depth_ratio=1.0,
    abundance_sd=0.3,
):
    """Counts of six cell types, each an island with a gradient along it. The later half of the samples is treated.

    A share `changed` of the genes changes `fold` times in the treated samples: in one cell `"type"`, in one `"end"` of
    a type, or `"everywhere"`. Samples differ in abundance, in depth, and in every gene, both as a whole and type by
    type, by a log-normal factor whose spread differs from gene to gene around `donor_sd`.
    """
    rng = np.random.default_rng(seed)
    sample = np.arange(n_cells) % n_samples
    treated = sample >= n_samples // 2
    shares = np.exp(rng.normal(0, abundance_sd, (n_samples, N_TYPES))) * [3, 2, 2, 1.5, 1, 1]
    cell_type = (rng.random(n_cells)[:, None] * shares.sum(axis=1)[sample, None] > shares.cumsum(axis=1)[sample]).sum(1)
    along = rng.uniform(-1, 1, n_cells)
    angles = 2 * np.pi * np.arange(N_TYPES) / N_TYPES
    coords = (
        6 * np.exp(1j * angles)[cell_type]
        + (2 * along + 0.6j * rng.normal(size=n_cells)) * np.exp(2j * angles)[cell_type]
    )

    levels = rng.normal(-1, 1.2, n_genes) + rng.normal(0, 1, (N_TYPES, n_genes)) * (
        rng.random((N_TYPES, n_genes)) < 0.2
    )
    slopes = rng.normal(0, 0.7, (N_TYPES, n_genes)) * (rng.random((N_TYPES, n_genes)) < 0.1)
    spread = donor_sd * np.exp(rng.normal(0, 0.4, n_genes))
    donors = spread * np.sqrt(1 - by_type) * rng.normal(size=(n_samples, 1, n_genes))
    donors = donors + spread * np.sqrt(by_type) * rng.normal(size=(n_samples, N_TYPES, n_genes))
    depth = rng.normal(0, 0.35, n_cells) + rng.normal(0, 0.15, n_samples)[sample] + np.log(depth_ratio) * treated
    changes = np.log(fold) * rng.choice([-1, 1], n_genes) * (np.arange(n_genes) < changed * n_genes)
    types = rng.integers(0, N_TYPES, n_genes)
    blocks = []
    for start in range(0, n_cells, 2000):
        some = slice(start, start + 2000)
        own = cell_type[some]
        inside = {
            "type": own[:, None] == types,
            "end": (own[:, None] == types) & (along[some, None] > 0),
            "everywhere": 1,
        }
        logs = levels[own] + slopes[own] * along[some, None] + donors[sample[some], own] + depth[some, None]
        logs += changes * inside[region] * treated[some, None]
        blocks.append(sparse.csr_matrix(rng.poisson(np.exp(logs) * rng.gamma(4, 1 / 4, logs.shape)), dtype=np.float32))
    obs = {
        "sample": pd.Categorical(sample.astype(str)),
        "condition": pd.Categorical.from_codes(treated.astype(int), ["control", "treated"]),
        "cell_type": pd.Categorical(cell_type.astype(str)),
    }
    var = pd.DataFrame({"change": changes, "cell_type": types.astype(str)}, [f"gene{i}" for i in range(n_genes)])
    obs = pd.DataFrame(obs, np.arange(n_cells).astype(str))
    return AnnData(sparse.vstack(blocks), obs, var, obsm={"X_umap": np.column_stack([coords.real, coords.imag])})
