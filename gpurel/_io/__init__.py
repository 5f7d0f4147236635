"""Reading and writing files."""

from .export import to_csv
from .matrices import SUFFIXES, read_matrix
from .read import NOTES_KEY, join, read_points, read_tables
from .table import read_table

__all__ = ["NOTES_KEY", "SUFFIXES", "join", "read_matrix", "read_points", "read_table", "read_tables", "to_csv"]
