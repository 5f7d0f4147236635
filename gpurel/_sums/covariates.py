"""The user's covariates, as regressors and as the levels of a label."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias, Union

import numpy as np
from numpy.typing import ArrayLike

from .._arrays import Array, is_instance, to_host

if TYPE_CHECKING:
    import pandas

CovariateTable: TypeAlias = Union[ArrayLike, Array, Mapping[str, ArrayLike], "pandas.DataFrame", None]

MAX_COLUMNS = 12
MAX_LEVELS = 2000
_FEW_LEVELS = 4
"""A label with up to this many becomes regressors. Beyond that, a second grouping of the cells costs less."""


class Covariates(NamedTuple):
    """On the host."""

    columns: np.ndarray
    """Cells × regressors, float32, each with the mean 0 and the variance 1."""
    names: list[str]
    """The covariate that each column comes from."""
    levels: np.ndarray | None = None
    """Per cell, int32: its combination of all labels with many levels."""
    n_levels: int = 0
    levels_name: str = ""


def check_covariates(covariates: CovariateTable, n_cells: int) -> Covariates:
    """Text, booleans and categoricals are labels; all other numbers act linearly. A missing label is a level."""
    columns: list[tuple[str, np.ndarray]] = []
    many: dict[str, np.ndarray] = {}
    for name, given in _named_columns(covariates):
        values, n_levels = _numbers_or_codes(name, given, n_cells)
        if n_levels > _FEW_LEVELS:
            many[name] = values
        elif n_levels:
            columns += [(name, values == level) for level in range(1, n_levels)]
        elif np.ptp(values):
            columns.append((name, values))
    if len(columns) > MAX_COLUMNS:
        raise ValueError(
            f"The covariates make {len(columns)} regressors, and up to {MAX_COLUMNS} work. Drop some, join labels "
            "into one, or pass leading principal components."
        )
    table = np.empty((n_cells, len(columns)), np.float32)
    for i, (_, values) in enumerate(columns):
        table[:, i] = (values - values.mean()) / values.std()
    found = Covariates(table, [name for name, _ in columns])
    if not many:
        return found

    levels, *others = many.values()
    for codes in others:
        levels = np.unique(levels * np.int64(codes.max() + 1) + codes, return_inverse=True)[1]
    name, n_levels = " × ".join(many), int(levels.max()) + 1
    if n_levels > min(MAX_LEVELS, n_cells / 3):
        raise ValueError(
            f"The covariate {name} has {n_levels:,} levels among {n_cells:,} cells. Up to {MAX_LEVELS:,} work, with "
            "three cells each. Merge levels, or if it holds numbers, convert it with .astype(float)."
        )
    return found._replace(levels=levels.astype(np.int32), n_levels=n_levels, levels_name=name)


def label_codes(labels: Any) -> tuple[np.ndarray, np.ndarray]:
    """Each cell's number among the sorted labels that occur, or -1 where it is missing; and those labels."""
    if hasattr(labels, "factorize"):  # pandas knows its own categoricals and missing values.
        import pandas

        codes, names = pandas.factorize(labels, sort=True)
        return codes, np.asarray(names)
    labels = to_host(labels)
    missing = (labels != labels) | (labels.dtype == object and np.equal(labels, None))  # type: ignore[call-overload]
    known = labels[~missing]
    codes = np.full(labels.shape, -1)
    names, codes[~missing] = np.unique(known.astype(str) if known.dtype == object else known, return_inverse=True)
    return codes, names


def _named_columns(covariates: Any) -> list[tuple[str, Any]]:
    if covariates is None:
        return []
    if isinstance(covariates, Mapping) or is_instance(covariates, "pandas", "DataFrame"):
        return [(repr(name), values) for name, values in covariates.items()]
    if np.ndim(covariates) == 2:
        return [(f"in column {i}", values) for i, values in enumerate(to_host(covariates).T)]
    return [(repr(getattr(covariates, "name", None) or "covariates"), covariates)]


def _numbers_or_codes(name: str, given: Any, n_cells: int) -> tuple[np.ndarray, int]:
    """The values and 0, or a label's codes and the number of its levels."""
    if np.shape(given) != (n_cells,):
        raise ValueError(
            f"The covariate {name} has the shape {np.shape(given)}, and needs one value for each of {n_cells:,} cells. "
            "Names of columns work only in gpurel.tl."
        )
    given = given if hasattr(given, "dtype") else np.asarray(given)
    if given.dtype.kind not in "iuf":
        codes, _ = label_codes(given)
        return codes - codes.min(), int(codes.max() - codes.min()) + 1
    values = given.to_numpy(np.float64, na_value=np.nan) if hasattr(given, "to_numpy") else to_host(given)
    if n_missing := np.count_nonzero(~np.isfinite(values)):
        raise ValueError(
            f"The covariate {name} is missing or infinite for {n_missing:,} cells. Fill it in, or leave those out."
        )
    return values.astype(np.float64, copy=False), 0
