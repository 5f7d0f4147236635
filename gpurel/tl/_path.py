"""Ranking genes along a path, and comparing two, for an AnnData."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from .. import _anndata
from .._data import Normalize
from .._docs import SHARED, doc_params
from .._kernels import BackendName
from .._messages import say
from .._path import Score
from .._path.compute import PATH_PARAMS
from .._path.labels import as_text
from .._sums import Depth

_doc_path = doc_params(
    **(SHARED | PATH_PARAMS),
    path="""A pseudotime, by its column in `obs`; corners × dimensions; a saved path or a table of points, by its file
        name; what SlowMoMan exported, as a string or a file; or with `groupby`, the clusters to pass through.""",
    groupby="The column of `obs` that holds the clusters which `path` lists.",
)


@_doc_path
def path_ranking(
    adata: AnnData,
    path: Any,
    basis: str | None = None,
    *,
    groupby: str | None = None,
    cells: Any = None,
    score: Score | None = None,
    n_points: int | None = None,
    lag: int | None = None,
    width: float | None = None,
    dims: int | Sequence[int] | None = None,
    layer: str | None = None,
    use_raw: bool | None = None,
    mask_var: Any = None,
    normalize: Normalize = "auto",
    covariates: str | Sequence[str] | None = None,
    depth: Depth = "auto",
    independent: bool | None = None,
    library_key: str | None = "auto",
    key_added: str = "path",
    backend: BackendName = "auto",
    copy: bool = False,
) -> AnnData | None:
    """Find the genes that follow a path through an embedding, a series of clusters or a pseudotime.

    Read the result with `gpurel.get.path` and `gpurel.pl.path_overview`.

    Parameters
    ----------
    {adata, path}
    basis
        The embedding in `obsm`, with or without "X_". By default that of a saved path, else "umap", else "spatial".
    {groupby, cells, score, n_points, lag, width, dims, layer, use_raw, mask_var, normalize, covariates, depth}
    {independent, library_key, key_added, backend, copy}

    Returns
    -------
    A changed copy if `copy`, and otherwise None. Writes each gene's `var["path_score"]`, `"path_direction"` and
    `"path_peak"`, and for a trend `"path_effect"`, `"path_onset"`, `"path_pvalue"` and `"path_fdr"`; each used cell's
    `obs["path_position"]`; and the path, its settings and the curves in `uns["path"]`.

    Examples
    --------
    >>> import gpurel
    >>> adata = gpurel.datasets.branching(3000, 500).to_anndata()
    >>> gpurel.tl.path_ranking(adata, [[0, 0], [-1.4, 4.7], [-2, 8]])
    >>> bool(adata.var.nlargest(3, "path_score")["driver"].all())
    True
    >>> gpurel.tl.path_ranking(adata, "time", cells=adata.obs["branch"] == "branch1")
    >>> gpurel.get.path(adata)["gene"][0].startswith("branch1")
    True
    """
    _anndata.check_writable(adata, key_added, _anndata.StoredPath.TOOL, copy)
    adata = adata.copy() if copy else adata
    expression = _anndata.find_expression(adata, layer=layer, use_raw=use_raw, mask_var=mask_var, normalize=normalize)
    given = _anndata.find_path(adata, path, basis, dims, groupby)
    fitting = _anndata.Fitting(cells, covariates, depth, independent, library_key)
    params = fitting.params(adata, given, basis, dims)
    ranker = fitting.ranker(expression, given, backend)
    ranking = ranker.rank(given.path, score, n_points, lag, width, groupby=given.clusters)
    if caution := ranking.caution:
        warnings.warn(caution, stacklevel=2)
    _anndata.store_path(key_added, ranking, expression, given, params)
    return adata if copy else None


@_doc_path
def compare_paths(
    adata: AnnData,
    path: Any,
    other: Any = None,
    *,
    condition: str | None = None,
    groups: Sequence[Any] | None = None,
    sample_key: str | None = "auto",
    basis: str | None = None,
    groupby: str | None = None,
    cells: Any = None,
    width: float | None = None,
    dims: int | Sequence[int] | None = None,
    layer: str | None = None,
    use_raw: bool | None = None,
    mask_var: Any = None,
    normalize: Normalize = "auto",
    covariates: str | Sequence[str] | None = None,
    depth: Depth = "auto",
    independent: bool | None = None,
    library_key: str | None = "auto",
    key_added: str = "path_comparison",
    backend: BackendName = "auto",
    copy: bool = False,
) -> AnnData | None:
    """Find the genes that part ways between two branches, or between two conditions along one path, and where.

    Read the result with `gpurel.get.compare_paths` and `gpurel.pl.compare_paths`.

    Parameters
    ----------
    {adata, path}
    other
        The second branch: another pseudotime if `path` is one, and otherwise another path in the same embedding.
        Cells that lie on both, as in a common trunk, are shared out between them.
    condition
        In place of `other`: the column of `obs` with each cell's condition or lineage.
    groups
        The two conditions to compare, the reference first; or names for the two branches.
    sample_key
        The column of `obs` with each cell's sample. Samples are then the unit of the test, as they must be for a claim
        about conditions. "auto" looks for such a column, and None tests on cells.
    basis
        The embedding in `obsm`, with or without "X_". By default that of a saved path, else "umap", else "spatial".
    {groupby, cells, width, dims, layer, use_raw, mask_var, normalize, covariates, depth, independent, library_key}
    {key_added, backend, copy}

    Returns
    -------
    A changed copy if `copy`, and otherwise None. Writes each gene's `var["path_comparison_effect"]`, and likewise
    `_onset`, `_peak`, `_pvalue` and `_fdr`; each used cell's `obs["path_comparison_position"]` and `_group`; and the
    settings and both groups' curves in `uns["path_comparison"]`.

    Examples
    --------
    >>> import gpurel
    >>> adata = gpurel.datasets.branching(3000, 500).to_anndata()
    >>> gpurel.tl.compare_paths(adata, "time", condition="branch", groups=["branch0", "branch1"])
    >>> gpurel.get.compare_paths(adata)["gene"][0].startswith(("branch0", "branch1"))
    True
    """
    _anndata.check_writable(adata, key_added, _anndata.StoredPathComparison.TOOL, copy)
    adata = adata.copy() if copy else adata
    expression = _anndata.find_expression(adata, layer=layer, use_raw=use_raw, mask_var=mask_var, normalize=normalize)
    paths = [_anndata.find_path(adata, path, basis, dims, groupby)]
    if other is not None:
        paths.append(_second_branch(adata, other, paths[0], groupby))
        groups = _branch_names(paths) if groups is None else groups
    fitting = _anndata.Fitting(cells, covariates, depth, independent, library_key)
    labels = None if condition is None else _anndata.column(adata.obs, condition, "adata.obs")
    samples = _anndata.find_samples(adata, sample_key, _compared(labels, groups))
    if samples is not None and sample_key == "auto":
        say(f"The samples in adata.obs[{samples.name!r}] are the unit of the test. sample_key=None tests on cells.")
    elif samples is None and condition is not None and sample_key == "auto":
        say("No sample_key was found, so cells are the unit of the test, which speaks of these samples only.")
    params = fitting.params(adata, paths[0], basis, dims)
    params |= {"condition": condition, "sample_key": None if samples is None else samples.name, "width": width}

    second = None if other is None else paths[1].embedding.coords if paths[1].is_pseudotime else paths[1].path
    found = fitting.ranker(expression, paths[0], backend).compare(
        paths[0].path,
        second,
        condition=labels,
        groups=groups,
        sample_key=samples,
        groupby=paths[0].clusters,
        width=width,
    )
    _anndata.store_path_comparison(key_added, found, expression, paths, params)
    return adata if copy else None


def _second_branch(adata: AnnData, other: Any, first: _anndata.GivenPath, groupby: str | None) -> _anndata.GivenPath:
    if first.is_pseudotime != (groupby is None and isinstance(other, str) and other in adata.obs.columns):
        raise ValueError(
            "path and other must both name pseudotimes in adata.obs, or both be paths through an embedding."
        )
    return _anndata.find_path(adata, other, first.embedding.key, first.embedding.columns.tolist(), groupby)


def _branch_names(paths: list[_anndata.GivenPath]) -> list[str] | None:
    """Their pseudotimes' names, or their last clusters."""
    if paths[0].is_pseudotime:
        names = [given.embedding.key for given in paths]
    else:
        names = [as_text(list(given.path)[-1]) for given in paths if given.clusters is not None and np.size(given.path)]
    return names if len(set(names)) == 2 else None


def _compared(labels: pd.Series | None, groups: Sequence[Any] | None) -> pd.Categorical | None:
    """Each cell's condition, if it is one of those that are compared."""
    if labels is None:
        return None
    conditions = pd.Categorical(labels).remove_unused_categories()
    if groups is None or np.ndim(groups) != 1:
        return conditions if len(conditions.categories) == 2 else None
    named = {as_text(name): name for name in conditions.categories}
    chosen = list(dict.fromkeys(named[name] for name in map(as_text, groups) if name in named))
    return conditions.set_categories(chosen) if len(chosen) == 2 else None
