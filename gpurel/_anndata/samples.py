"""The replicates that a `sample_key` names."""

import re

import numpy as np
import pandas as pd
from anndata import AnnData

from .._stats.design import Samples
from .cells import MOST_GROUPS, find_groups
from .loading import column

_USUAL_NAMES = (
    *("donor", "patient", "subject", "individual", "participant", "mouse", "animal", "embryo"),
    *("sample", "biosample", "origident", "specimen"),
    *("replicate", "biologicalreplicate", "biorep", "rep", "library", "batch"),
)
"""In the order in which they are tried. Donors go before samples: a donor's samples of one condition are no replicates,
and those of two are a pair. Case, punctuation and an ending such as "_id" do not count."""
_FEWEST_CELLS_PER_SAMPLE = 5
"""On average. A column with more labels than that names cells, not samples."""


def find_samples(
    adata: AnnData, sample_key: str | None = "auto", conditions: pd.Categorical | None = None
) -> pd.Series | None:
    """Each cell's sample as a categorical series with its column's name, or None where cells have to be the unit.

    "auto" takes the first column of `obs` that has a usual name and holds replicates. Given each cell's condition,
    whose first category is the reference, that means more than two samples in each comparison.
    """
    if sample_key is None:
        return None
    if sample_key == "auto" and sample_key not in adata.obs.columns:
        usable = (name for name in sample_columns(adata) if _holds_replicates(adata, name, conditions))
        if (sample_key := next(usable, None)) is None:
            return None
    labels = find_groups(adata, sample_key)
    if conditions is not None and (lacking := _without_replicates(labels, conditions)):
        raise ValueError(
            f"adata.obs[{sample_key!r}] has at most one sample of {' and of '.join(map(repr, lacking))}, so nothing "
            "tells how samples vary. Name a column with replicates as sample_key, or pass sample_key=None to test on "
            "cells, which speaks of these samples only."
        )
    return pd.Series(labels, name=sample_key)


def sample_columns(adata: AnnData) -> list[str]:
    """The columns of `obs` whose names are usual for samples, the likeliest first."""
    stems = {name: re.sub(r"[^a-z]|(ids?|name|label|s)$", "", str(name).lower()) for name in adata.obs.columns}
    return [name for usual in _USUAL_NAMES for name, stem in stems.items() if stem == usual]


def _holds_replicates(adata: AnnData, name: str, conditions: pd.Categorical | None) -> bool:
    labels = pd.Categorical(column(adata.obs, name, "adata.obs"))
    n_labels = np.count_nonzero(np.bincount(labels.codes.astype(np.intp) + 1)[1:])
    if not 1 < n_labels <= min(MOST_GROUPS, adata.n_obs / _FEWEST_CELLS_PER_SAMPLE):
        return False
    return conditions is None or not _without_replicates(labels, conditions)


def _without_replicates(labels: pd.Categorical, conditions: pd.Categorical) -> list[str]:
    """The conditions of a comparison that has only two samples, or one that has none; empty if all is well."""
    counts = np.bincount(Samples.of(labels.codes, conditions.codes).conditions, minlength=len(conditions.categories))
    if not counts.all():
        return list(conditions.categories[counts == 0])
    return list(conditions.categories[counts == 1]) if counts[0] + counts[1:].min(initial=2) < 3 else []
