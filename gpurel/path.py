"""Paths: making, saving and loading them, and ranking genes along many of them."""

from ._path import (
    PathRanker,
    PathRanking,
    SavedPath,
    from_slowmoman,
    load_path,
    parse_path,
    path_ranking,
    path_through,
    path_to_json,
    to_slowmoman,
)

__all__ = [
    "PathRanker",
    "PathRanking",
    "SavedPath",
    "from_slowmoman",
    "load_path",
    "parse_path",
    "path_ranking",
    "path_through",
    "path_to_json",
    "to_slowmoman",
]
