"""The result of `tl.compare_conditions` in an AnnData."""

import warnings
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from anndata import AnnData

from .._checks import check_choice
from .._conditions import FEWEST_CELLS, Comparison, Regions, Verdicts
from .._messages import say
from .._stats import SIGNIFICANT_FDR
from .embedding import Embedding
from .experiment import Experiment
from .expression import Expression
from .loading import host_array
from .ranks import StoredRanks, write_ranks

_LOW_OVERLAP = 0.25
_UNMATCHED = 0.1
"""From this share of a condition, its cells that meet none of the other are pointed out."""
_INTEGRATE = (
    "Make the embedding from integrated data, as with Harmony, so that the conditions mix; "
    "or pass cell types as groupby, to compare within those."
)


def store_conditions(
    key: str,
    experiment: Experiment,
    regions: Regions,
    comparisons: Sequence[Comparison],
    ranks: tuple[np.ndarray, np.ndarray],
    sections: pd.Categorical | None,
    expression: Expression,
    embedding: Embedding,
    params: Mapping[str, Any],
) -> None:
    """Write the comparison of each later condition with the first. `ranks` are those of `rank_conditions`."""
    names, (top_genes, relevance) = experiment.conditions.categories, ranks
    for code, comparison in enumerate(comparisons, 1):
        _warn_of_little_overlap(names[code], names[0], comparison.n_shared, comparison.overlap)
        _say_unmatched(experiment.conditions, regions.tiles, code, comparison)
    verdicts = zip(Verdicts._fields, *(comparison.verdicts for comparison in comparisons), strict=True)
    write_ranks(
        key,
        StoredConditions.TOOL,
        expression,
        embedding,
        params={**params, "sample_key": experiment.sample_key},
        top_genes=top_genes,
        genes={
            "relevance": relevance[0],
            "reference_relevance": relevance[1],
            **{name: np.column_stack(columns) for name, *columns in verdicts},
            "levels": np.stack([comparison.reference_levels.T for comparison in comparisons], axis=1),
            "differences": np.stack([comparison.differences.T for comparison in comparisons], axis=1),
        },
        var={},
        obsm={
            "codes": experiment.conditions.codes[:, None].copy(),
            "tiles": regions.tiles[:, None],
            "section": None if sections is None else sections.codes[:, None].copy(),
        },
        conditions=names.to_numpy(object),
        n_pairs=np.array([comparison.n_shared for comparison in comparisons]),
        overlap=np.array([comparison.overlap for comparison in comparisons]),
        tile_weights=np.array([comparison.tile_weights for comparison in comparisons]),
        regions=regions.members,
        sections=np.array([] if sections is None else list(map(str, sections.categories)), object),
        region_names=regions.names,
    )


def load_conditions(adata: AnnData, key: str = "conditions", *, gene_symbols: str | None = None) -> "StoredConditions":
    """Open what `tl.compare_conditions` stored under `key`, or raise an error that says what to do."""
    return StoredConditions(adata, key, gene_symbols)


class GeneMap(NamedTuple):
    """Per cell: one gene in one comparison, in the cell's tile. NaN where the two conditions were not compared."""

    reference: np.ndarray
    difference: np.ndarray
    in_region: np.ndarray


class StoredConditions(StoredRanks):
    """Each cell's top genes come from the cells of its own condition. Those of a cell not ranked are all -1.

    Format 1 tested only whether the difference is the same everywhere, on cells, and has no differences by tile.
    """

    TOOL = "compare_conditions"

    @property
    def has_maps(self) -> bool:
        return int(self._entry["format_version"]) > 1

    @property
    def is_one_place(self) -> bool:
        """Whether only overall shifts were tested, as when each section has one condition."""
        return self.has_maps and self._entry["tile_weights"].shape[1] == 1

    def expression(self, gene: int) -> np.ndarray:
        """Per cell, from the analysed matrix as it is now."""
        return self._analysed_expression().values(gene)[:, 0]

    @cached_property
    def conditions(self) -> pd.Categorical:
        """Each cell's condition at the time of the run. The first category is the reference."""
        names = pd.Index([str(name) for name in host_array(self._entry["conditions"])])
        return pd.Categorical.from_codes(self._obsm("codes")[:, 0], names)

    @cached_property
    def sections(self) -> pd.Categorical | None:
        """Each cell's section, as text, or None if all shared one frame."""
        if not len(names := host_array(self._entry.get("sections", []))):
            return None
        return pd.Categorical.from_codes(self._obsm("section")[:, 0], pd.Index(names))

    def gene_map(self, gene: int, condition: Any) -> GeneMap:
        if not self.has_maps:
            raise self._stale("the version of gpurel that stored it kept no differences by place")
        names = self.conditions.categories[1:]
        check_choice("condition", str(condition), names)
        i, tiles = names.get_loc(str(condition)), self._obsm("tiles")[:, 0]
        is_shared = host_array(self._entry["tile_weights"])[i] > 0
        level, difference = (
            np.append(np.where(is_shared, host_array(self._entry["genes"][name])[self._rows[gene], i], np.nan), np.nan)
            for name in ("levels", "differences")
        )
        in_region = np.append(self._members[self._regions(i)[gene]] & is_shared, False)
        return GeneMap(level[tiles], difference[tiles], in_region[tiles])

    @cached_property
    def table(self) -> pd.DataFrame:
        """That of `get.compare_conditions`, indexed by the genes' numbers."""
        if not self.has_all_cells:
            raise self._stale("its tests are of cells that have been removed since", ", or use the whole AnnData")
        reference, *names = self.conditions.categories
        n_pairs, overlaps = host_array(self._entry["n_pairs"]), host_array(self._entry["overlap"])
        if np.isnan(self._per_gene("pvalue")).all():
            raise ValueError(
                f"The conditions do not overlap: at most {n_pairs.max()} cells of {reference!r} lie beside a cell of "
                f"another, and a comparison needs {FEWEST_CELLS}, from several samples if those are the unit. "
                f"{_INTEGRATE}"
            )
        for name, n_shared, overlap in zip(names, n_pairs, overlaps, strict=True):
            _warn_of_little_overlap(name, reference, n_shared, overlap)
        return pd.concat(map(self._table_of, range(len(names)))).dropna(subset="pvalue")

    def _table_of(self, i: int) -> pd.DataFrame:
        def stored(*names: str) -> dict[str, np.ndarray]:
            return {name: self._per_gene(name)[:, i] for name in names if name in self._entry["genes"]}

        names, significant = self.conditions.categories, self._per_gene("fdr")[:, i] < SIGNIFICANT_FDR
        change = np.where(significant, np.where(stored("is_local").get("is_local", True), "local", "overall"), "none")
        table = pd.DataFrame(
            {
                "condition": names[i + 1],
                "reference": names[0],
                "gene": self.names,
                "change": change,
                **stored("shift"),
                **(self._whereabouts(i) if self.has_maps else {}),
                **stored("effect", "relevance", "reference_relevance"),
                "difference": (self._per_gene("relevance") - self._per_gene("reference_relevance"))[:, i],
                **stored("shift_fdr", "local_fdr", "pvalue", "fdr"),
                "significant": significant,
                "unit": "samples" if "sample_key" in self.params else "cells",
            }
        )
        size = np.hypot(table["effect"], table["shift"] * self.has_maps)
        return table.iloc[np.lexsort([-size, table["pvalue"].mask(significant, 0)])]

    def _regions(self, i: int) -> np.ndarray:
        """Per gene: its region, or -1 unless the difference there is known to be another than elsewhere."""
        is_local = self._per_gene("is_local")[:, i] & (self._per_gene("fdr")[:, i] < SIGNIFICANT_FDR)
        is_uneven = is_local | (self._per_gene("local_fdr")[:, i] < SIGNIFICANT_FDR)
        return np.where(is_uneven, self._per_gene("region")[:, i], -1)

    @cached_property
    def _members(self) -> np.ndarray:
        """Regions × tiles, and a last region that is empty."""
        return np.pad(host_array(self._entry["regions"]), [(0, 1), (0, 0)])

    def _whereabouts(self, i: int) -> dict[str, np.ndarray]:
        """Each gene's shift in its region, and that region's name, size and centre."""
        tiles, regions = self._obsm("tiles")[:, 0], self._regions(i)
        cells = np.flatnonzero(np.isin(self.conditions.codes, [0, i + 1]))
        counts, *totals = (
            self._members @ np.bincount(tiles[cells], values, self._members.shape[1])
            for values in (None, *self.coords[cells].T)
        )
        counts = np.where(counts > 0, counts, np.nan)
        columns = {"local_shift": np.where(regions < 0, np.nan, self._per_gene("local_shift")[:, i])}
        if len(names := host_array(self._entry["region_names"])):
            columns["region"] = np.append(names.astype(object), [None])[regions]
        if "groupby" not in self.params:
            columns |= {
                f"region_{axis}": (total / counts)[regions]
                for axis, total in zip(self.axis_labels, totals, strict=True)
            }
        return {**columns, "region_share": counts[regions] / len(cells)}


def _say_unmatched(conditions: pd.Categorical, tiles: np.ndarray, code: int, comparison: Comparison) -> None:
    """A state that only one condition has is in no test, and may be the main finding."""
    if comparison.overlap < _LOW_OVERLAP:
        return  # That has its warning.
    for own, other in (code, 0), (0, code):
        counts = np.bincount(tiles[conditions.codes == own], minlength=len(comparison.tile_weights))
        if (share := counts[comparison.tile_weights == 0].sum() / counts.sum()) >= _UNMATCHED:
            say(
                f"{share:.0%} of the cells of {conditions.categories[own]!r} lie where "
                f"{conditions.categories[other]!r} has hardly any, and are not compared. The plot leaves those places "
                "empty. gpurel.get.markers tells what sets such cells apart."
            )


def _warn_of_little_overlap(name: str, reference: str, n_shared: int, overlap: float) -> None:
    if overlap < _LOW_OVERLAP or n_shared < FEWEST_CELLS:
        outcome = "too few to compare" if n_shared < FEWEST_CELLS else "and the comparison speaks for those alone"
        warnings.warn(
            f"The conditions {name!r} and {reference!r} barely overlap: {overlap:.0%} of the smaller one's cells lie "
            f"beside a cell of the other ({n_shared:,} cells), {outcome}. {_INTEGRATE}",
            stacklevel=4,
        )
