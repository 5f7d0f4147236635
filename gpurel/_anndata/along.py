"""What the stored results along a path share: the cells' positions, the curves, and the test for staleness."""

import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from anndata import AnnData

from .._checks import check_count
from .._data import take_cells
from .._path.comparison import best_first
from .._path.curves import Curves, GeneFits
from .._path.result import Members
from .._path.splines import Shapes
from .._path.stretches import Stretches
from .embedding import Embedding, find_embedding
from .given_path import find_pseudotime
from .loading import column, host_array
from .stored import StoredResult
from .writing import StaleError


def pack_curves(curves: Curves) -> dict[str, Any]:
    return {name: part._asdict() for name, part in vars(curves).items()}


def positions_column(adata: AnnData, cells: np.ndarray, positions: np.ndarray) -> np.ndarray:
    of_all = np.full(adata.n_obs, np.nan)
    of_all[cells] = positions
    return of_all


def checksum(columns: list[np.ndarray], positions: np.ndarray) -> int:
    """Of the cells on the path, in whatever order they are: of their positions, and their values in `columns`."""
    used = ~np.isnan(positions)
    hashes = np.zeros(np.count_nonzero(used), np.uint64)
    for values in (*columns, positions):
        hashes ^= np.nan_to_num(values[used].astype(np.float32), copy=False).view(np.uint32)
        hashes *= np.uint64(0x9E3779B97F4A7C15)
        hashes ^= hashes >> np.uint64(29)
    return int(hashes.sum() >> np.uint64(1))


def _checksum_of_format_1(columns: list[np.ndarray], positions: np.ndarray) -> int:
    rows = np.column_stack([*columns, positions])[~np.isnan(positions)].astype(np.float32)
    return zlib.crc32(rows[np.lexsort(rows.T)].tobytes())


def _in_order(positions: np.ndarray) -> Members:
    """The cells whose position is not NaN, in the order of a stable sort.

    NumPy sorts integers far sooner than it finds an order, and the bits of floats without a sign sort as the floats do.
    So each cell's number takes the place of its position's last bits, and is sorted along with the rest.
    """
    used, last_bits = np.flatnonzero(~np.isnan(positions)), (1 << len(positions).bit_length()) - 1
    keys = np.abs(positions[used]).view(np.int64)
    keys &= ~last_bits
    keys |= used
    keys.sort()
    cells = keys & last_bits
    ordered = positions[cells]
    if (ordered[1:] < ordered[:-1]).any():  # Some differ in the last bits alone. Sorting the nearly sorted is quick.
        order = np.argsort(ordered, kind="stable")
        return Members(cells[order], ordered[order])
    return Members(cells, ordered)


@dataclass(eq=False, repr=False)
class StoredAlongPath(StoredResult):
    """It holds for as long as the cells on the path are all there, and in their places."""

    COLUMNS: ClassVar[tuple[str, ...]]
    """Those that `table` may have."""

    def __post_init__(self) -> None:
        super().__post_init__()
        where = " or ".join(f"adata.obs[{name!r}]" for name in self.pseudotimes)
        try:
            sources = [find_pseudotime(self.adata, name) for name in self.pseudotimes]
        except (ValueError, TypeError) as error:
            raise self._stale(f"{where} is gone, or holds no numbers") from error
        sources = sources or [self.embedding]
        of = checksum if int(self._entry["format_version"]) > 1 else _checksum_of_format_1
        found = of([values for source in sources for values in source.coords.T], self.positions)
        if self.adata.n_obs > int(self._entry["n_cells"]) or found != int(self._entry["checksum"]):
            where = where or f"adata.obsm[{self.params['basis']!r}]"
            raise self._stale(f"cells on the path were removed, cells were added, or {where} has changed")

    @property
    def pseudotimes(self) -> list[str]:
        """The columns of `obs` that were the path; none for a path through an embedding."""
        return np.atleast_1d(host_array(self.params.get("pseudotime", []))).tolist()

    @cached_property
    def embedding(self) -> Embedding:
        """The embedding that the path runs through, or in which a pseudotime is drawn."""
        if self.pseudotimes and "basis" not in self.params:
            raise ValueError(f"There is no embedding to draw the pseudotime in. Pass a basis to gpurel.tl.{self.TOOL}.")
        basis = self.params["basis"]
        try:
            return find_embedding(self.adata, basis, host_array(self.params["dims"]).tolist())
        except ValueError as error:
            raise self._stale(f"adata.obsm[{basis!r}] is gone or has lost dimensions") from error

    @cached_property
    def positions(self) -> np.ndarray:
        """Per cell: where along the path it was used, from 0 to 1, or NaN."""
        return self._obs_column("position").to_numpy(np.float64)

    @cached_property
    def sections(self) -> pd.Categorical | None:
        """For plots: each cell's section if the path runs on it. None if all cells shared one frame."""
        if (name := self.params.get("library_key", "")) not in self.adata.obs.columns:
            return None
        sections = pd.Categorical(column(self.adata.obs, name, "adata.obs"))
        if len(sections.remove_unused_categories().categories) < 2:
            return None
        return sections.set_categories(sections[~np.isnan(self.positions)].remove_unused_categories().categories)

    @cached_property
    def members(self) -> Members:
        """The cells that were used, in order along the path, and their positions."""
        return _in_order(self.positions)

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row per gene, in the order of `names`."""
        numbers = {name: self._per_gene(name) for name in self.COLUMNS if name in self._entry["genes"]}
        return pd.DataFrame({"gene": self.names, **numbers})

    @cached_property
    def order(self) -> np.ndarray:
        """The genes' numbers, best first: by p-value if samples were tested, and otherwise by score."""
        p_values = self._per_gene("pvalue") if "sample_key" in self.params else None
        return best_first(self._per_gene("score"), p_values, self._per_gene("peak"))

    def best(self, n_genes: int | None) -> pd.DataFrame:
        """The rows of `table` in `order`: all, or so many."""
        n_genes = None if n_genes is None else check_count("n_genes", n_genes, 1)
        return self.table.iloc[self.order[:n_genes]].reset_index(drop=True)

    def choose_genes(self, genes: Any, n_genes: int) -> np.ndarray:
        """The numbers of `genes`, or without them of the `n_genes` best that vary."""
        if genes is not None:
            return self.find_genes(genes)
        best = self.order[: min(check_count("n_genes", n_genes, 1), self.table["peak"].count())]
        if not len(best):
            raise ValueError("No gene varies along the path. Draw another, or check the matrix that was ranked.")
        return best

    def cell_values(self, genes: np.ndarray) -> np.ndarray:
        """`members` × the genes with these numbers, from the matrix. Raises `StaleError` if that has changed."""
        distinct, places = np.unique(genes, return_inverse=True)
        expression = self._analysed_expression()
        rows = take_cells(expression.matrix.of_genes(distinct), self.members.cells).matrix()
        values = host_array(rows)[:, places]
        mean, spread = (self._per_gene(name)[genes] for name in ("mean", "spread"))
        errors = values.mean(axis=0, dtype=np.float64) - mean, values.std(axis=0, dtype=np.float64) - spread
        if (np.abs(errors) > 1e-3 * spread + 1e-5 * np.abs(mean)).any():
            raise self._changed(expression.where)
        return values

    def _bands(self, curves: Curves, genes: np.ndarray, positions: np.ndarray) -> pd.DataFrame:
        """A row for each gene and position."""
        values, lower, upper = (part.T.ravel() for part in (curves.values(positions), *curves.bands(positions)))
        rows = {"gene": self.names[genes].repeat(len(positions)), "position": np.tile(positions, len(genes))}
        return pd.DataFrame({**rows, "value": values, "lower": lower, "upper": upper})

    def _unpack_curves(self, packed: Mapping[str, Any], genes: np.ndarray) -> Curves:
        def part(name: str, kind: Any) -> Any:
            return kind._make(host_array(packed[name][field]) for field in kind._fields)

        whole = Curves(part("stretches", Stretches), part("shapes", Shapes), part("genes", GeneFits))
        return whole.of_genes(self._rows[genes])

    def _obs_column(self, suffix: str) -> pd.Series:
        if (name := f"{self.key}_{suffix}") not in self.adata.obs.columns:
            raise self._stale(f"adata.obs[{name!r}] is gone")
        return column(self.adata.obs, name, "adata.obs")

    def _changed(self, where: str) -> StaleError:
        return self._stale(f"{where} no longer holds the values that were ranked")
