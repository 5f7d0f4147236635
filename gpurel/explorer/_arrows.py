"""A gene's arrows, for the part of the embedding in view."""

from dataclasses import replace

import numpy as np

from .._arrays import to_host
from ..pl._arrows import ArrowGrid
from ._view import View

_ACROSS = 22


def arrows_of(view: View, gene: int, window: list[list[float]] | None) -> dict[str, np.ndarray]:
    """Arrows × (x, y) of the `tails` and of the `heads`, as the page's positions."""
    genes = view.data.check_genes([gene])
    cells = view.cells_around(window or view.plane.bounds)
    centres = steps = np.zeros((0, 2))
    if len(cells) > 1:
        grid = ArrowGrid(replace(view.plane, xy=view.plane.xy[cells]), _ACROSS)
        centres, steps = grid.arrows(to_host(view.relevance.derivatives(genes, cells[grid.cells]))[:, 0])
    return {"tails": view.to_positions(centres - steps / 2), "heads": view.to_positions(centres + steps / 2)}
