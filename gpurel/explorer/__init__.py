"""The interactive explorer: one front end, in a notebook or on a page of its own, over one Python session."""

from ._hosts import explore, serve
from ._server import Server
from ._session import Session

__all__ = ["Server", "Session", "explore", "serve"]
