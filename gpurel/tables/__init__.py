"""Tables in and out: what SlowMoMan, R, pandas and spreadsheets write, and CSV that is safe to open."""

from ._export import to_csv
from ._read import read_points, read_tables

__all__ = ["read_points", "read_tables", "to_csv"]
