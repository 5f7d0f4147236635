"""The design of an experiment: which samples there are, their conditions, and what else is known of them."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from .sample_model import SampleModel


class Samples(NamedTuple):
    """The replicates. A label that occurs in several conditions, such as a donor, is one sample in each."""

    of_cell: np.ndarray
    """Each cell's sample, or -1."""
    conditions: np.ndarray
    """Each sample's condition. They ascend."""
    labels: np.ndarray
    """The label that each sample came from."""

    @classmethod
    def of(cls, labels: np.ndarray, conditions: np.ndarray) -> "Samples":
        """From each cell's label and condition, as codes with -1 for none."""
        n_labels = int(labels.max(initial=0)) + 1
        pairs = np.where((labels < 0) | (conditions < 0), 0, conditions.astype(np.intp) * n_labels + labels + 1)
        occurs = np.bincount(pairs) > 0
        occurs[0] = False
        return cls((np.cumsum(occurs, dtype=np.int32) - 1)[pairs], *np.divmod(np.flatnonzero(occurs) - 1, n_labels))

    def constant_values(self, values: np.ndarray) -> np.ndarray | None:
        """Each sample's value of something that is given per cell; None if that varies within a sample."""
        found = np.empty(len(self.labels) + 1, values.dtype)
        found[self.of_cell] = values
        return found[:-1] if ((found[self.of_cell] == values) | (self.of_cell < 0)).all() else None

    def are_paired(self, condition: int) -> bool:
        """Whether most samples of a condition and of the reference share their label with one of the other."""
        own, others = self.labels[self.conditions == condition], self.labels[self.conditions == 0]
        return 2 * (np.isin(own, others).sum() + np.isin(others, own).sum()) > len(own) + len(others)

    def design(
        self, condition: int, covariates: Mapping[str, np.ndarray], are_replicates: bool = True
    ) -> tuple[np.ndarray, np.ndarray]:
        """The samples of a condition and of the reference (condition 0), and their design for `SampleModel`.

        `covariates` have a value per sample: floats are numbers, and all else labels. Samples that `are_paired` get
        a term for each pair. A design that cannot be tested is refused.
        Unless the samples `are_replicates`, it need leave no residual.
        """
        chosen = np.flatnonzero(np.isin(self.conditions, [0, condition]))
        treated, labels = self.conditions[chosen] == condition, self.labels[chosen]
        terms = [np.ones((len(chosen), 1))]
        if are_replicates and self.are_paired(condition) and len(chosen) > 3:
            terms.append(_columns(labels))
        model = SampleModel(np.column_stack([*terms, treated]), np.ones(len(chosen)))
        is_replicated = are_replicates and model.dof > 0
        for name, values in covariates.items():
            terms.append(_columns(values[chosen]))
            model = SampleModel(np.column_stack([*terms, treated]), np.ones(len(chosen)))
            if not model.is_estimable:
                raise confounded(name)
            if is_replicated and not model.dof:
                raise ValueError(
                    f"{len(chosen)} samples are too few to fit the covariate {name!r} as well: nothing is left to "
                    "tell how samples vary. Pass fewer covariates, or add samples."
                )
        return chosen, np.column_stack([*terms, treated])


def confounded(covariate: str) -> ValueError:
    return ValueError(
        f"The condition is confounded with the covariate {covariate!r}: the covariates alone tell which condition a "
        f"cell has, so their effects cannot be told apart. Leave {covariate!r} out of covariates. If it names the "
        "replicates, pass it as sample_key."
    )


def _columns(values: np.ndarray) -> np.ndarray:
    """Numbers, centred; or an indicator for each label but the first."""
    if values.dtype.kind == "f":
        return (values - values.mean())[:, None] * (np.ptp(values) > 0)
    return values[:, None] == np.unique(values)[1:]
