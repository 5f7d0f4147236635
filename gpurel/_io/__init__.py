"""Reading and writing files."""

from .export import to_csv
from .read import read_points, read_tables

__all__ = ["read_points", "read_tables", "to_csv"]
