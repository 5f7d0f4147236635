"""Tables in and out: what SlowMoMan, R, pandas and spreadsheets write, and CSV that is safe to open."""

from gpurel.tables._export import to_csv
from gpurel.tables._read import read_points, read_tables

__all__ = ["read_points", "read_tables", "to_csv"]
