"""The genes that follow a path through an embedding: smooth trends, and SlowMoMan's scores (Deol, Weber and Yu)."""

from .clusters import path_through
from .comparison import PathComparison
from .compute import PathRanker, compare_paths, path_ranking
from .formats import SavedPath, from_slowmoman, load_path, parse_path, path_to_json, to_slowmoman
from .result import PathRanking, TrendRanking
from .settings import SCORES, Score

__all__ = [
    "SCORES",
    "PathComparison",
    "PathRanker",
    "PathRanking",
    "SavedPath",
    "Score",
    "TrendRanking",
    "compare_paths",
    "from_slowmoman",
    "load_path",
    "parse_path",
    "path_ranking",
    "path_through",
    "path_to_json",
    "to_slowmoman",
]
