"""The result of `tl.compare_conditions` in an AnnData."""

import warnings
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from .._checks import check_choice
from .._relevance.bins import HexBins, hex_bins
from .._relevance.comparison import FEWEST_PAIRS, Contrast
from .cells import find_groups
from .embedding import Embedding
from .expression import Expression
from .loading import host_array
from .ranks import StoredRanks, write_ranks

FEWEST_CELLS = FEWEST_PAIRS
SIGNIFICANT_FDR = 0.05
_LOW_OVERLAP = 0.25
_PER_GENE = Contrast._fields[2:]
_INTEGRATE = "Make the embedding from integrated data, as with Harmony, so that the conditions mix."


def find_conditions(adata: AnnData, condition: str, groups: Sequence[Any] | None, reference: Any) -> pd.Categorical:
    """Each cell's condition as text, with the reference as the first category. Cells that take no part have none."""
    labels = find_groups(adata, condition).rename_categories(str)
    wanted = labels.categories if groups is None else [groups] if isinstance(groups, str) else groups
    names = list(dict.fromkeys(map(str, wanted if reference is None else [reference, *wanted])))
    for name in names:
        check_choice(f"adata.obs[{condition!r}] label", name, labels.categories)
    if len(names) < 2:
        raise ValueError(
            f"A comparison needs two conditions, but there is only {names}. Choose another column or more groups."
        )
    labels = labels.set_categories(names)
    for name, count in labels.value_counts().items():
        if count < FEWEST_CELLS:
            raise ValueError(
                f"The condition {name!r} has {count} cells, and needs at least {FEWEST_CELLS}. "
                "Merge it with another, or name the others in groups."
            )
    return labels


def store_conditions(
    key: str,
    labels: pd.Categorical,
    top_genes: np.ndarray,
    contrasts: Sequence[Contrast],
    expression: Expression,
    embedding: Embedding,
    params: Mapping[str, Any],
) -> None:
    """Write each cell's top genes, and the contrast of each later category of `labels` with the first."""
    for name, contrast in zip(labels.categories[1:], contrasts, strict=True):
        _warn_of_little_overlap(name, labels.categories[0], contrast.n_pairs, contrast.overlap)
    write_ranks(
        key,
        StoredConditions.TOOL,
        expression,
        embedding,
        params=params,
        top_genes=top_genes,
        genes={name: np.column_stack([getattr(contrast, name) for contrast in contrasts]) for name in _PER_GENE},
        var={},
        obsm={"codes": labels.codes[:, None].copy()},
        conditions=labels.categories.to_numpy(object),
        n_pairs=np.array([contrast.n_pairs for contrast in contrasts]),
        overlap=np.array([contrast.overlap for contrast in contrasts]),
    )


def load_conditions(adata: AnnData, key: str = "conditions", *, gene_symbols: str | None = None) -> "StoredConditions":
    """Open what `tl.compare_conditions` stored under `key`, or raise an error that says what to do."""
    return StoredConditions(adata, key, gene_symbols)


class StoredConditions(StoredRanks):
    """Each cell's top genes come from the cells of its own condition. Those of a cell without one are all -1."""

    TOOL = "compare_conditions"

    @cached_property
    def conditions(self) -> pd.Categorical:
        """Each cell's condition at the time of the run. The first category is the reference."""
        names = pd.Index([str(name) for name in host_array(self._entry["conditions"])])
        return pd.Categorical.from_codes(self._obsm("codes")[:, 0], names)

    @cached_property
    def bins(self) -> HexBins:
        """The bins that all conditions share."""
        return hex_bins(self.coords, int(self.params["gridsize"]))

    @cached_property
    def table(self) -> pd.DataFrame:
        """That of `get.compare_conditions`, indexed by the genes' numbers."""
        if not self.has_all_cells:
            raise self._stale("its tests are of cells that have been removed since", ", or use the whole AnnData")
        reference, *names = self.conditions.categories
        n_pairs, overlaps = host_array(self._entry["n_pairs"]), host_array(self._entry["overlap"])
        if n_pairs.max() < FEWEST_PAIRS:
            raise ValueError(
                f"The conditions do not overlap: at most {n_pairs.max()} cells of {reference!r} lie beside a cell of "
                f"another, and a comparison needs {FEWEST_PAIRS}. {_INTEGRATE}"
            )
        parts = []
        for i, name in enumerate(names):
            _warn_of_little_overlap(name, reference, n_pairs[i], overlaps[i])
            columns = {column: self._per_gene(column)[:, i] for column in _PER_GENE}
            part = pd.DataFrame({"condition": name, "reference": reference, "gene": self.names, **columns})
            part.insert(5, "difference", part["relevance"] - part["reference_relevance"])
            part["significant"] = part["fdr"] < SIGNIFICANT_FDR
            parts.append(part.iloc[np.lexsort([-part["effect"], part["pvalue"].mask(part["significant"], 0)])])
        return pd.concat(parts).dropna(subset="pvalue")


def _warn_of_little_overlap(name: str, reference: str, n_pairs: int, overlap: float) -> None:
    if overlap < _LOW_OVERLAP or n_pairs < FEWEST_PAIRS:
        outcome = "too few to compare" if n_pairs < FEWEST_PAIRS else "and the comparison speaks for those alone"
        warnings.warn(
            f"The conditions {name!r} and {reference!r} barely overlap: {overlap:.0%} of the smaller one's cells lie "
            f"beside a cell of the other ({n_pairs:,} pairs), {outcome}. {_INTEGRATE}",
            stacklevel=4,
        )
