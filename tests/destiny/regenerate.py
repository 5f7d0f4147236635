"""Record what destiny 3.12 returns on small inputs: `python tests/destiny/regenerate.py`.

This needs R with destiny (Debian: r-bioc-destiny); the tests only read the files it writes.
Each holds the inputs `X`, `coords` and `weights`, and destiny's slots: `nn_index` (from 0, padded with -1),
`partials` (cells × genes × dims, weighted), `partials_norm`, and `smoothed_` twins of those two.
"""

import subprocess
import tempfile
from pathlib import Path

import numpy as np

HERE = Path(__file__).parent


def make_cases():
    rng = np.random.default_rng(0)

    def case(n_cells, n_genes=8, *, n_dims=2, k=20, weights=1.0, values=None):
        coords = rng.normal(size=(n_cells, n_dims))
        trend = coords @ rng.normal(scale=0.5, size=(n_dims, n_genes))
        counts = rng.poisson(np.exp(trend + np.linspace(-2, 2, n_genes)))
        X = values(counts) if values else np.log1p(counts * rng.uniform(0.5, 2, (n_cells, 1)))
        jitter = rng.normal(scale=1e-7, size=X.shape)
        return {"X": X, "coords": coords, "weights": np.ones(n_dims) * weights, "k": k, "jitter": jitter}

    cases = {
        "sparse_log_counts": case(200, 16),
        "integer_ties": case(80, k=5, values=lambda counts: counts.clip(max=2)),
        "negative_values": case(60, values=lambda counts: counts * rng.normal(size=counts.shape)),
        "no_zeros": case(60, values=lambda counts: counts + rng.uniform(0.1, 1, counts.shape)),
        "weighted_3d": case(60, n_dims=3, weights=[0.9, 0.5, 0.1]),
        "one_dimension": case(50, n_dims=1),
        "grid": case(100, k=6),
        "duplicate_cells": case(60, k=6),
        "flat_genes": case(60),
        "odd_window": case(75, k=7),
        "even_window": case(89, k=8),
        "window_0": case(8, k=4),
        "window_1": case(19, k=5),
        "window_2": case(25),
        "window_3": case(30),
        "fewer_cells_than_k": case(12),
    }
    cases["grid"]["coords"] = cases["grid"]["coords"].round() + 10
    for name in ("X", "coords"):
        rows = cases["duplicate_cells"][name]
        rows[40:50] = rows[:10]
        rows[50:] = rows[0]
    flat = cases["flat_genes"]["X"]
    flat[:, :3] = [0, 1.5, 0]
    flat[7, 2] = 2
    return cases


def read_slots(folder, n_cells, n_genes):
    def read(name, *shape):
        values = np.fromfile(folder / name).reshape(shape, order="F")
        # R's NA is a signalling NaN, which NumPy warns about.
        return np.ascontiguousarray(np.where(np.isnan(values), np.nan, values), np.float32)

    slots = {"nn_index": np.nan_to_num(read("nn_index", n_cells, -1)).astype(np.int32) - 1}
    for name in ("partials", "smoothed_partials"):
        slots[name] = read(name, n_cells, n_genes, -1)
        slots[f"{name}_norm"] = read(f"{name}_norm", n_cells, n_genes)
    return slots


def main():
    # Rounded first, so that float32 kernels get the very numbers that destiny got.
    cases = {
        name: {key: np.asarray(value, np.float32) for key, value in case.items()} for name, case in make_cases().items()
    }
    with tempfile.TemporaryDirectory() as exchange:
        for name, case in cases.items():
            folder = Path(exchange, name)
            folder.mkdir()
            for key, value in {**case, "n_cells": len(case["X"])}.items():
                np.asarray(value, float).ravel(order="F").tofile(folder / key)
        subprocess.run(["Rscript", HERE / "run.R", exchange], check=True)
        for name, case in cases.items():
            inputs = {key: case[key] for key in ("X", "coords", "weights")}
            slots = read_slots(Path(exchange, name), *case["X"].shape)
            np.savez_compressed(HERE / f"{name}.npz", **inputs, **slots)


if __name__ == "__main__":
    main()
