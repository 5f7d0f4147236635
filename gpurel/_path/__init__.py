"""The genes that vary slowly along a path through an embedding (SlowMoMan; Deol, Weber and Yu)."""

from .clusters import path_through
from .compute import PathRanker, path_ranking
from .formats import SavedPath, from_slowmoman, load_path, parse_path, path_to_json, to_slowmoman
from .result import PathRanking
from .scores import SCORES, Score

__all__ = [
    "SCORES",
    "PathRanker",
    "PathRanking",
    "SavedPath",
    "Score",
    "from_slowmoman",
    "load_path",
    "parse_path",
    "path_ranking",
    "path_through",
    "path_to_json",
    "to_slowmoman",
]
