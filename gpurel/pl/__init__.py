"""Plots of what `gpurel.tl` stored. They follow scanpy's habits, and never write to the AnnData."""

from ._colors import distinct_colors as distinct_colors
