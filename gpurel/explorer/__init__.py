"""The interactive explorer: one front end, in a notebook or on a page of its own, over one Python session."""

from .hosts import explore, serve
from .server import Server
from .session import Session

__all__ = ["Server", "Session", "explore", "serve"]
