"""The comparison of conditions, for an AnnData."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from .. import _anndata, _conditions, _relevance
from .._arrays import to_host
from .._checks import check_choice, check_count, placed_cells
from .._data import Matrix, Normalize
from .._docs import SHARED, doc_params
from .._kernels import BackendName
from .._messages import say, silently
from .._relevance.compute import RELEVANCE_PARAMS
from .._sums import Depth, typical_depth

_RANKING_TILES = 256


@doc_params(**SHARED, **RELEVANCE_PARAMS)
def compare_conditions(
    adata: AnnData,
    condition: str,
    *,
    basis: str | None = None,
    sample_key: str | None = "auto",
    covariates: str | Sequence[str] | None = None,
    groups: Sequence[Any] | None = None,
    reference: Any = None,
    groupby: str | None = None,
    library_key: str | None = "auto",
    depth: Depth = "auto",
    gridsize: int | None = None,
    method: _relevance.Method = "regression",
    cutoff: int | None = None,
    dims: int | Sequence[int] | None = None,
    weights: Any = None,
    layer: str | None = None,
    use_raw: bool | None = None,
    mask_var: Any = None,
    normalize: Normalize = "auto",
    key_added: str = "conditions",
    backend: BackendName = "auto",
    progress: bool | None = None,
    copy: bool = False,
) -> AnnData | None:
    """Test which genes differ between conditions, overall or in some region of the embedding, and find where.

    Cells are compared with cells at the same place, so the conditions must mix on the embedding, and a change of
    abundance is no difference. The test is on samples, with variances shrunk across genes (Smyth 2004). Read the result
    with `gpurel.get.compare_conditions` and `gpurel.pl.compare_conditions`.

    Parameters
    ----------
    adata
        With all conditions on one embedding, and the expression in memory, on a GPU, on disk or in Dask.
    condition
        The column of `obs` that holds them.
    {basis}
    sample_key
        The column of `obs` with the replicates. "auto" looks under the usual names, first such as "donor" and
        "patient", then "sample". A label that occurs in both conditions is a pair of samples. With None, or if none is
        found, cells are the unit, and the table says so.
    covariates
        Columns of `obs` to adjust for, numbers or labels, such as sex or the run.
    groups
        The conditions to compare. By default all.
    reference
        The one that each other is compared with. By default the first.
    groupby
        A column of `obs`, such as cell types or layers, to compare within in place of regions of the embedding. The
        conditions then need not mix, nor sections be aligned.
    {library_key, depth}
    gridsize
        How many hexagons lie along the embedding in the plot. By default 6 to 30, by the smallest condition's size.
    {method, cutoff, dims}
    weights
        Each dimension's factor in the norms. By default a diffusion map's eigenvalues, and otherwise 1. Like `method`
        and `cutoff`, it bears on each condition's relevance, and not on the tests.
    {layer, use_raw, mask_var, normalize, key_added, backend, progress, copy}

    Returns
    -------
    A changed copy if `copy`, and otherwise None. Writes these fields:

    `uns["conditions"]`
        The settings, the tests, and each gene's difference in each tile.
    `obsm["conditions_codes"]`, `obsm["conditions_tiles"]`
        Each cell's condition and tile, or -1 if it took no part.
    `obsm["conditions_top_genes"]`
        Each cell's top genes within its condition, for up to 10,000 cells of each; -1 for the others.

    Examples
    --------
    >>> import gpurel
    >>> adata = gpurel.datasets.branching(2000, 100).to_anndata()
    >>> adata.obs["sample"] = list("abcdefgh") * 250
    >>> adata.obs["treatment"] = ["control", "drug"] * 1000
    >>> gpurel.tl.compare_conditions(adata, "treatment")
    >>> table = gpurel.get.compare_conditions(adata)
    >>> table["unit"][0], int(table["significant"].sum())
    ('samples', 0)
    """
    _anndata.check_writable(adata, key_added, _anndata.StoredConditions.TOOL, copy)
    check_choice("method", method, _relevance.METHODS)
    gridsize = None if gridsize is None else check_count("gridsize", gridsize, 1, 500)
    adata = adata.copy() if copy else adata
    expression = _anndata.find_expression(adata, layer=layer, use_raw=use_raw, mask_var=mask_var, normalize=normalize)
    embedding = _anndata.find_embedding(adata, basis, dims, use_z=True)
    coords, sections = embedding.coords, _anndata.find_sections(adata, library_key, embedding)
    labels = None if groupby is None else _anndata.find_groups(adata, groupby)
    usable = _placed(coords, sections) & (labels is None or labels.codes >= 0)
    conditions = _anndata.find_conditions(adata, condition, groups, reference, usable)
    experiment = _anndata.find_experiment(adata, conditions, sample_key, _anndata.find_covariates(adata, covariates))
    matrix, codes = Matrix.of(expression.matrix, False, backend), experiment.conditions.codes
    regions = _find_regions(experiment, coords, labels, sections, matrix)
    _conditions.check_size(experiment.designs, regions)

    @silently()
    def rank(rows: Matrix, cells: np.ndarray) -> np.ndarray:
        result = _relevance.gene_relevance(
            rows,
            coords[cells],
            method,
            _anndata.find_component_neighbors(adata, backend, cells),
            cutoff,
            embedding.weights if weights is None else weights,
            backend,
            n_tiles=_RANKING_TILES,
            covariates=experiment.regressors[cells] if experiment.regressors.size else None,
            depth=depth,
            library_key=None if sections is None else sections.codes[cells],
            independent=True,  # Only the ranks are used, and they do not depend on it.
            progress=progress,
        )
        return to_host(result.top_genes)

    typical = typical_depth(matrix, depth)
    ranks = _conditions.rank_conditions(rank, matrix, coords, codes, regions.tiles)
    design = experiment.samples, experiment.designs, experiment.sample_key is not None, regions, experiment.regressors
    comparisons = _conditions.compare(matrix, *design, typical, progress)
    params = {
        "condition": condition,
        "groupby": groupby,
        "gridsize": gridsize or int(np.clip(np.sqrt(experiment.conditions.value_counts().min()) / 2, 6, 30)),
        "method": method,
        "cutoff": ranks[0].shape[1],
    }
    _anndata.store_conditions(
        key_added, experiment, regions, comparisons, ranks, sections, expression, embedding, params
    )
    return adata if copy else None


def _placed(coords: np.ndarray, sections: pd.Categorical | None) -> np.ndarray:
    """Per cell: whether it has a place among the others of its section."""
    placed = np.zeros(len(coords), bool)
    for cells in [slice(None)] if sections is None else pd.Series(sections).groupby(sections.codes).indices.values():
        placed[cells] = placed_cells(coords[cells])
    if n_left_out := np.count_nonzero(~placed):
        say(f"{n_left_out:,} cells have no coordinates or lie far from all others, and are left out.")
    return placed if sections is None else placed & (sections.codes >= 0)


def _find_regions(
    experiment: _anndata.Experiment,
    coords: np.ndarray,
    labels: pd.Categorical | None,
    sections: pd.Categorical | None,
    matrix: Matrix,
) -> _conditions.Regions:
    conditions = experiment.conditions.codes
    if labels is not None:
        return _conditions.Regions.of_labels(
            np.where(conditions < 0, -1, labels.codes), list(map(str, labels.categories))
        )
    if sections is not None and not _anndata.is_crossed(sections.codes, conditions):
        say(
            "Each section has its own frame and one condition, so only overall shifts are tested. To compare place by "
            "place, pass the layers or domains as groupby, or library_key=None if the sections are aligned."
        )
        return _conditions.Regions.of_labels(np.where(conditions < 0, -1, 0), ["all"])
    n_samples = len(experiment.samples.labels)
    return _conditions.lay_regions(coords, conditions, n_samples, sections, matrix.backend)
