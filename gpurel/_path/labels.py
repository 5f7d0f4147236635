"""Labels of cells, such as clusters, as numbers and names."""

from typing import Any, NamedTuple, Self

import numpy as np

from .._checks import suggest
from .._sums import label_codes


class Labels(NamedTuple):
    codes: np.ndarray
    """Per cell: its index in `names`, or -1 for none."""
    names: list[str]

    @classmethod
    def of(cls, labels: Any, n_cells: int, argument: str) -> Self:
        """From an array, or anything of pandas. None and NaN are no label."""
        codes, values = label_codes(labels if hasattr(labels, "dtype") else np.asarray(labels))
        if codes.shape != (n_cells,):
            raise ValueError(
                f"{argument} needs one entry for each of {n_cells:,} cells, but its shape is {codes.shape}."
            )
        return cls(codes, [as_text(value) for value in values])

    def code(self, name: Any, kind: str) -> int:
        if (text := as_text(name)) not in self.names:
            raise ValueError(f"No cell is in a {kind} {text!r}. {suggest(text, self.names)}")
        return self.names.index(text)


def as_text(label: Any) -> str:
    """Whole numbers read alike whatever their type, since one missing value turns a column of them into floats."""
    return str(int(label)) if isinstance(label, float | np.floating) and float(label).is_integer() else str(label)
