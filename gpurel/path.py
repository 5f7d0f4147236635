"""Paths: making, saving and loading them, ranking genes along many of them, and comparing two."""

from ._path import (
    PathComparison,
    PathRanker,
    PathRanking,
    SavedPath,
    TrendRanking,
    compare_paths,
    from_slowmoman,
    load_path,
    parse_path,
    path_ranking,
    path_through,
    path_to_json,
    to_slowmoman,
)

__all__ = [
    "PathComparison",
    "PathRanker",
    "PathRanking",
    "SavedPath",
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
