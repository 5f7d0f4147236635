"""The column of `obs` that says which section of tissue a cell lies in."""

import re
from collections.abc import Mapping

import numpy as np
import pandas as pd
from anndata import AnnData

from .._messages import say
from .cells import MOST_GROUPS, find_groups
from .embedding import Embedding
from .loading import column

_SECTIONS = re.compile(r"(library|section|slice|slide)[_. ]?(id)?")
_MAYBE_SECTIONS = re.compile(
    r"(library|section|slice|slide|sample|batch|fov|roi|core|image|region)[_. ]?(id|name|number)?|orig\.ident"
)
_FEWEST_CELLS, _SAMPLED_CELLS, _BIN_CELLS = 10, 50_000, 8
_PUREST = 0.75
"""Groups lie on top of each other if fewer pairs of neighbouring cells than this are of one group."""


def find_sections(adata: AnnData, library_key: str | None, embedding: Embedding) -> pd.Categorical | None:
    """Each cell's section, or None if all share one frame. "auto" looks only where the coordinates are in tissue."""
    if (name := section_column(adata, library_key, embedding)) is None:
        return None
    sections = find_groups(adata, name)
    if len(sections.categories) == 1 and sections.codes.min() == 0:
        return None
    if library_key == "auto":
        say_sections(name, sections)
    return sections


def say_sections(name: str | None, sections: pd.Categorical) -> None:
    say(
        f"adata.obs[{name!r}] names {len(sections.categories)} sections, and each is taken in its own frame. "
        "library_key=None takes them as one."
    )


def section_column(adata: AnnData, library_key: str | None, embedding: Embedding) -> str | None:
    """The column of `obs` that `library_key` stands for."""
    if library_key != "auto":
        return library_key
    if not embedding.is_spatial:
        return None
    certain, possible = _candidates(adata)
    codes = {name: pd.factorize(column(adata.obs, name, "adata.obs"))[0] + 1 for name in [*certain, *possible]}
    most = min(MOST_GROUPS, adata.n_obs / _FEWEST_CELLS)
    codes = {name: own for name, own in codes.items() if 1 < own.max() <= most}
    chosen = next((name for name in certain if name in codes), None)
    # One piece of tissue cannot have two samples at one place. So groups that overlap there have frames of their own.
    for name, own in codes.items():
        outer = np.zeros_like(own) if chosen is None else codes[chosen]
        if name != chosen and _overlap(own, outer, embedding.coords):
            if len(np.unique(own * (outer.max() + 1) + outer)) > len(np.unique(own)):
                raise ValueError(
                    f"adata.obs[{chosen!r}] and adata.obs[{name!r}] both seem to tell sections apart. Name the right "
                    "one in library_key, or a new column that joins the two."
                )
            chosen = name
    return chosen


def _candidates(adata: AnnData) -> tuple[list[str], list[str]]:
    """The columns that are meant for sections, and those that may be used for them."""
    attributes, images = (adata.uns.get(name) for name in ("spatialdata_attrs", "spatial"))
    names = list(adata.obs.columns)
    certain = [name for name in names if isinstance(attributes, Mapping) and name == attributes.get("region_key")]
    certain += [name for name in names if _SECTIONS.fullmatch(str(name).lower())]
    if isinstance(images, Mapping) and len(images) > 1:  # squidpy keeps an entry for each section's label.
        for name in names:
            labels = column(adata.obs, name, "adata.obs")
            if not pd.api.types.is_float_dtype(labels) and set(map(str, labels.dropna().unique())) <= set(images):
                certain.append(name)
    return certain, [name for name in names if _MAYBE_SECTIONS.fullmatch(str(name).lower())]


def _overlap(groups: np.ndarray, sections: np.ndarray, coords: np.ndarray) -> bool:
    """Whether cells that share a section and a small bin of the first two axes often differ in their group."""
    cells = np.flatnonzero(~np.isnan(coords).any(axis=1))
    cells = cells[:: 1 + len(cells) // _SAMPLED_CELLS]
    table = pd.DataFrame({"bin": sections[cells], "group": groups[cells]})
    n_bins = max(2, round(np.sqrt(len(cells) / _BIN_CELLS / len(np.unique(sections)))))
    for along in coords[cells, :2].T:
        ranks = pd.Series(along).groupby(table["bin"]).rank(method="min", pct=True)
        table["bin"] = table["bin"] * (n_bins + 1) + (ranks * n_bins).astype(int)
    alike, in_all = (table.value_counts(keys).to_numpy() for keys in (["bin", "group"], ["bin"]))
    return bool(alike @ (alike - 1) < _PUREST * (in_all @ (in_all - 1)))
