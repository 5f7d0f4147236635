"""Gene modules in an AnnData. They are made from a stored result, without X, and hold for as long as that does."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from .._checks import suggest
from .._modules import Patterns, find_modules, most_fitted_noise, smooth_patterns
from .._stats import SIGNIFICANT_FDR, false_discovery_rates
from .loading import host_array
from .path import StoredPath, load_path_ranking
from .relevance import StoredRelevance, load_relevance
from .writing import check_writable, read_result, result_keys, stale, write_result

_TOOL = "gene_modules"


class _Candidates(NamedTuple):
    genes: np.ndarray
    patterns: Patterns
    to_cells: Callable[[np.ndarray], np.ndarray]
    """From places × columns to cells × columns, with NaN for cells that have no place."""


def store_modules(adata: AnnData, key: str, min_correlation: float, min_genes: int) -> None:
    """Group the genes of the result under `key`, and write the modules beside it."""
    stored = _load_source(adata, key, None)
    if f"{key}_modules" not in adata.uns and f"{key}_module" in adata.var.columns:
        raise ValueError(f"adata.var['{key}_module'] holds something else, which would be lost. Rename that column.")
    genes, patterns, to_cells = _along_path(stored) if isinstance(stored, StoredPath) else _over_embedding(stored)
    found = find_modules(patterns, min_correlation, min_genes)
    if not found.scores.shape[1]:
        raise ValueError(
            f"Of the {len(genes):,} genes with a pattern, no {min_genes} share a marked one. Lower min_genes or "
            "min_correlation, or look at the genes one by one."
        )
    labels, names = np.full(len(stored.names), -1, np.int32), _names(found.scores.shape[1])
    labels[genes], grouped = found.labels, found.labels >= 0
    entry = {
        "params": {"min_correlation": min_correlation, "min_genes": min_genes},
        "stamp": _stamp(stored),
        "rows": stored._rows[genes[grouped]],
        "module": found.labels[grouped],
        "correlation": found.correlations[grouped],
    }
    var = {f"{key}_module": pd.Categorical.from_codes(stored._expression.to_var(labels, -1), names)}
    obsm = {f"{key}_module_scores": pd.DataFrame(to_cells(found.scores), adata.obs_names, names)}
    write_result(adata, f"{key}_modules", _TOOL, entry, var=var, obsm=obsm)


def check_modules_writable(adata: AnnData, key: str, copy: bool) -> None:
    check_writable(adata, f"{key}_modules", _TOOL, copy)


def load_modules(adata: AnnData, key: str, gene_symbols: str | None = None) -> "StoredModules":
    """Open what `tl.gene_modules` stored for `key`, or raise an error that says what to do."""
    return StoredModules(_load_source(adata, key, gene_symbols))


@dataclass(eq=False, repr=False)
class StoredModules:
    source: StoredRelevance | StoredPath

    def __post_init__(self) -> None:
        adata, key = self.source.adata, self.source.key
        if f"{key}_modules" not in adata.uns:
            raise ValueError(f"The result {key!r} has no modules yet. Run gpurel.tl.gene_modules(adata, key={key!r}).")
        self._entry = read_result(adata, f"{key}_modules", _TOOL)
        if int(self._entry["stamp"]) != _stamp(self.source):
            raise stale(f"{key}_modules", _TOOL, f"tl.{self.source.TOOL} has run again since")

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row per gene that is in a module and still there: module, gene and correlation, the leading genes first."""
        rows, codes, correlations = (host_array(self._entry[name]) for name in ("rows", "module", "correlation"))
        genes = pd.Index(self.source._rows).get_indexer(rows)
        modules = pd.Categorical.from_codes(codes, _names(codes.max() + 1))
        table = pd.DataFrame({"module": modules, "gene": self.source.names[genes], "correlation": correlations})
        return table[genes >= 0].sort_values(["module", "correlation"], ascending=[True, False], ignore_index=True)

    def scores(self, module: str) -> np.ndarray:
        """Per cell; NaN where it has no place."""
        adata, key = self.source.adata, self.source.key
        if module not in getattr(adata.obsm.get(f"{key}_module_scores"), "columns", ()):
            raise stale(f"{key}_modules", _TOOL, f"adata.obsm['{key}_module_scores'] is gone or has lost columns")
        return host_array(adata.obsm[f"{key}_module_scores"][module])


def _load_source(adata: AnnData, key: str, gene_symbols: str | None) -> StoredRelevance | StoredPath:
    if key in (paths := result_keys(adata, StoredPath.TOOL)):
        return load_path_ranking(adata, key, gene_symbols=gene_symbols)
    if key in (embeddings := result_keys(adata, StoredRelevance.TOOL)):
        return load_relevance(adata, key, gene_symbols=gene_symbols, backend="cpu")
    others = f" {suggest(key, embeddings + paths)}" if embeddings or paths else ""
    raise ValueError(
        f"adata.uns has no result under the key {key!r}. Run gpurel.tl.gene_relevance or tl.path_ranking first.{others}"
    )


def _names(n_modules: int) -> pd.Index:
    return pd.Index([str(number + 1) for number in range(n_modules)])


def _stamp(stored: StoredRelevance | StoredPath) -> int:
    """Differs between runs whose results do."""
    genes = stored._entry["genes"]
    return zlib.crc32(b"".join(host_array(genes[name]).tobytes() for name in sorted(genes) if name != "name"))


def _patterned(stored: StoredRelevance | StoredPath, where: str, explained: pd.Series, n_dims: int) -> np.ndarray:
    """Once one gene or all together show more than fitted noise, the sharper test chooses: weak genes belong too."""
    p_values = stored._per_gene("sharp_pvalue" if "sharp_pvalue" in stored._entry["genes"] else "pvalue")
    genes = np.flatnonzero(false_discovery_rates(p_values, stored._per_gene("n_expressing") > 0) < SIGNIFICANT_FDR)
    noise = most_fitted_noise(int(stored._entry["n_cells"]), len(p_values), n_dims)
    if not len(genes) or not ((stored.table["fdr"] < SIGNIFICANT_FDR).any() or explained.iloc[genes].sum() > noise):
        advice = (
            "" if stored.params.get("independent") else " If it was not made from these genes, pass independent=True."
        )
        raise ValueError(
            f"No gene varies along the {where} by more than noise, so there are none to group. Check that the {where} "
            f"belongs to these cells, and run gpurel.tl.{stored.TOOL} again.{advice}"
        )
    return genes


def _over_embedding(stored: StoredRelevance) -> _Candidates:
    if stored.islands is None:
        raise ValueError(f"The result {stored.key!r} is from before gpurel found modules. Run tl.gene_relevance again.")
    genes = _patterned(stored, "embedding", stored.table["explained"], stored.coords.shape[1])
    fit, islands = stored._whole_fit, stored.islands.labels.codes
    placed, n_tiles = islands >= 0, len(fit.landmarks)
    tiles = fit.nearest[placed, 0]
    counts, tile_islands = np.bincount(tiles, minlength=n_tiles), np.zeros(n_tiles, int)
    tile_islands[tiles] = islands[placed]
    used = np.flatnonzero(counts)  # In a subset, some tiles have no cells.

    genes, _, columns = np.intersect1d(genes, fit.means.genes, return_indices=True)
    low, high = fit.means.bounds[:, columns]
    # Counted from each gene's lowest mean, so that float32 loses nothing to an offset.
    means = fit.means.steps[used][:, columns] * ((high - low) / 255).astype(np.float32)
    statistics = (stored._per_gene(name)[genes] for name in ("mean", "variance"))
    patterns = smooth_patterns(means, counts[used], fit.landmarks[used], tile_islands[used], *statistics)

    def to_cells(values: np.ndarray) -> np.ndarray:
        starts = np.arange(0, fit.nearest.size + 1, fit.nearest.shape[1])
        blend = sparse.csr_array((fit.shares.ravel(), fit.nearest.ravel(), starts), (len(placed), n_tiles))[:, used]
        blended = blend @ values
        blended /= np.where(placed, blend.sum(axis=1), np.nan)[:, None]
        return blended

    return _Candidates(genes, patterns, to_cells)


def _along_path(stored: StoredPath) -> _Candidates:
    if not stored.is_trend:
        raise ValueError(
            f'Modules need curves, and the result {stored.key!r} is by score="{stored.settings.score}". '
            'Run gpurel.tl.path_ranking with score="trend".'
        )
    genes, places = _patterned(stored, "path", stored.table["score"], 1), stored.curve_positions
    means, spreads = (stored._per_gene(name)[genes] for name in ("mean", "spread"))
    # The curves are smoothed as far as their noise asks for, so none is left to correct for.
    patterns = Patterns.of(stored.curves(genes), stored.curve_cells, np.zeros(len(genes)), means, spreads**2)

    def to_cells(values: np.ndarray) -> np.ndarray:
        return np.stack([np.interp(stored.positions, places, score) for score in values.T], axis=1, dtype=np.float32)

    return _Candidates(genes, patterns, to_cells)
