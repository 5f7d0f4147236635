"""Tables in and out: what SlowMoMan, R, pandas and spreadsheets write, and CSV that is safe to open."""

from ._io import read_points, read_tables, to_csv

__all__ = ["read_points", "read_tables", "to_csv"]
