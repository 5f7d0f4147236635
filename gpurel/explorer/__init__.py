"""The interactive explorer: one front end, in a notebook or on a page of its own, over one Python session."""

from ._figure import plot_view
from ._hosts import explore, serve
from ._layout import cells_in_lasso
from ._server import Server
from ._session import Session

__all__ = ["Server", "Session", "cells_in_lasso", "explore", "plot_view", "serve"]
