"""What `obs` says of an experiment: each cell's condition and sample, and the design to fit."""

import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from anndata import AnnData

from .._checks import check_choice
from .._conditions import FEWEST_CELLS
from .._messages import say
from .._path.labels import as_text
from .._stats.design import Samples, confounded
from .._sums import check_covariates
from .cells import MOST_GROUPS, find_groups
from .loading import column
from .samples import find_samples, sample_columns

_MOST_LEVELS = 13


class Experiment(NamedTuple):
    conditions: pd.Categorical
    """Each cell's condition as text, with the reference as the first category. Cells that take no part have none."""
    sample_key: str | None
    """None if cells are the unit. Then `samples` are only the conditions, split by the labels among the covariates."""
    samples: Samples
    designs: list[tuple[np.ndarray, np.ndarray]]
    """That of `Samples.design` for each condition but the reference."""
    regressors: np.ndarray
    """Cells × columns: the covariates that vary within samples."""


def find_conditions(
    adata: AnnData, condition: str, groups: Sequence[Any] | None, reference: Any, usable: np.ndarray
) -> pd.Categorical:
    """The `Experiment.conditions` of the `usable` cells (a mask)."""
    labels = find_groups(adata, condition)
    spelled = {as_text(name): str(name) for name in labels.categories}
    labels = labels.rename_categories(str)
    wanted = labels.categories if groups is None else [groups] if isinstance(groups, str) else groups
    wanted = wanted if reference is None else [reference, *wanted]
    names = list(dict.fromkeys(spelled.get(as_text(name), str(name)) for name in wanted))
    for name in names:
        check_choice(f"adata.obs[{condition!r}] label", name, labels.categories)
    if len(names) < 2:
        raise ValueError(
            f"A comparison needs two conditions, but there is only {names}. Choose another column or more groups."
        )
    labels = labels.set_categories(names)
    labels[~usable] = np.nan
    for name, count in labels.value_counts().items():
        if count < FEWEST_CELLS:
            raise ValueError(
                f"The condition {name!r} has {count} cells, and needs at least {FEWEST_CELLS}. "
                "Merge it with another, or name the others in groups."
            )
    if reference is None and groups is None:
        say(f"The reference is {names[0]!r}, so a shift above 0 is higher than there. Choose another with reference.")
    return labels


def find_experiment(
    adata: AnnData, conditions: pd.Categorical, sample_key: str | None, covariates: pd.DataFrame | None
) -> Experiment:
    """A covariate that is constant within each sample joins the design, and any other is fitted on the cells."""
    found = find_samples(adata, sample_key, conditions)
    samples = Samples.of(np.zeros(adata.n_obs, np.int8) if found is None else found.array.codes, conditions.codes)
    conditions = pd.Categorical.from_codes(np.append(samples.conditions, -1)[samples.of_cell], dtype=conditions.dtype)
    table = pd.DataFrame(index=adata.obs_names) if covariates is None else covariates
    numbers = {str(name): _as_numbers(values) for name, values in table.items()}
    if found is None and (labels := [codes for codes in numbers.values() if codes.dtype.kind != "f"]):
        # Without samples, the cells are summed by label, so that labels are fitted in the design all the same.
        samples = Samples.of(_joined(labels), conditions.codes)
    of_samples = {name: known for name in numbers if (known := samples.constant_values(numbers[name])) is not None}
    designs = [samples.design(i, of_samples, found is not None) for i in range(1, len(conditions.categories))]
    of_cells = {name: values for name, values in numbers.items() if name not in of_samples}
    regressors = _regressors(of_cells, conditions.codes)
    if found is not None:
        _announce(adata, str(found.name), samples, conditions, list(numbers))
    elif sample_key is not None:
        _announce_cells(adata)
    return Experiment(conditions, None if found is None else str(found.name), samples, designs, regressors)


def _as_numbers(values: pd.Series) -> np.ndarray:
    """Floats, or the codes of labels. A missing label is one more, as in every tool."""
    if values.dtype.kind in "iuf":
        return values.to_numpy(np.float64, na_value=np.nan)
    return pd.Categorical(values).codes.astype(np.intp) + 1


def _joined(labels: list[np.ndarray]) -> np.ndarray:
    """Each cell's combination of some labels."""
    codes = pd.DataFrame(dict(enumerate(labels))).groupby(list(range(len(labels)))).ngroup().to_numpy()
    if codes.max() >= MOST_GROUPS:
        raise ValueError(
            f"The labels among the covariates make {codes.max() + 1:,} groups of cells, and up to {MOST_GROUPS:,} "
            "work. Drop some, or convert those that are numbers with .astype(float)."
        )
    return codes


def is_crossed(labels: np.ndarray, conditions: np.ndarray) -> bool:
    """Whether every condition shares some label with the reference."""
    pairs = Samples.of(labels, conditions)
    shared = np.isin(pairs.labels, pairs.labels[pairs.conditions == 0])
    return len(set(pairs.conditions[shared])) > conditions.max()


def _regressors(covariates: dict[str, np.ndarray], conditions: np.ndarray) -> np.ndarray:
    """Standardised columns for covariates that vary within samples."""
    takes_part, columns = conditions >= 0, {}
    for name, values in covariates.items():
        if values.dtype.kind == "f":
            columns[name] = values[takes_part]
        elif not is_crossed(values, conditions):
            raise confounded(name)
        elif len(levels := np.unique(values[takes_part])) > _MOST_LEVELS:
            raise ValueError(
                f"The covariate {name!r} varies within samples and has {len(levels):,} labels, and up to "
                f"{_MOST_LEVELS} work. If they are donors, pass it as sample_key; if they are cell types, as groupby."
            )
        else:
            columns |= {f"{name} {level}": values[takes_part] == level for level in levels[1:]}
    checked = check_covariates(columns, int(takes_part.sum())).columns
    regressors = np.zeros((len(conditions), checked.shape[1]), np.float32)
    regressors[takes_part] = checked
    return regressors


def _announce(adata: AnnData, key: str, samples: Samples, conditions: pd.Categorical, covariates: list[str]) -> None:
    counts = zip(np.bincount(samples.conditions), conditions.categories, strict=True)
    text = f"Testing on the samples in adata.obs[{key!r}]: {', '.join(f'{n} of {name!r}' for n, name in counts)}"
    if samples.are_paired(1):
        return say(f"{text}, paired.")
    for name in () if covariates else sample_columns(adata):
        labels = samples.constant_values(pd.Categorical(column(adata.obs, name, "adata.obs")).codes)
        if labels is not None and np.ptp(labels) and samples._replace(labels=labels).are_paired(1):
            return say(f"{text}. If those of one {name!r} belong together, pass covariates=[{name!r}].")
    return say(f"{text}.")


def _announce_cells(adata: AnnData) -> None:
    advice = "so cells are the unit, and the p-values speak of these samples only. Name the replicates as sample_key"
    if names := sample_columns(adata):
        warnings.warn(
            f"adata.obs[{names[0]!r}] holds no replicates, as with one sample a condition, {advice}, "
            "or pass sample_key=None if there are none.",
            stacklevel=4,
        )
    else:
        say(f"No column of adata.obs has a usual name for samples, {advice}.")
