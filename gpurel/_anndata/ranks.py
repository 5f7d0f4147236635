"""Each cell's top genes in an AnnData, stored so that they follow its cells and genes."""

import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from .._checks import check_selection
from .._relevance.leaders import relabelled
from .._relevance.result import share_of_cells
from .embedding import Embedding, basis_key, find_embedding
from .expression import Expression
from .loading import host_array
from .stored import StoredResult, common_entry, var_columns
from .writing import FORMAT_VERSION, write_result


def write_ranks(
    key: str,
    tool: str,
    expression: Expression,
    embedding: Embedding,
    *,
    params: Mapping[str, Any],
    top_genes: np.ndarray,
    genes: Mapping[str, np.ndarray],
    var: Mapping[str, np.ndarray],
    obsm: Mapping[str, np.ndarray | None],
    obs: Mapping[str, Any] | None = None,
    **extras: Any,
) -> None:
    """Store what `StoredRanks` reads. `top_genes`, `genes` and `var` are over the chosen genes of `expression`.

    The names in `obsm` get the key in front.
    """
    columns = expression.columns.astype(np.int32)
    if len(columns) < len(expression.all_names):
        top_genes = np.append(columns, np.int32(-1))[top_genes]
    stamp = zlib.crc32(b"".join(values.tobytes() for values in (columns, *genes.values())))
    checksums = _checksums(embedding.coords, stamp, FORMAT_VERSION)
    per_cell = {"top_genes": top_genes, **obsm, "checksum": checksums}
    write_result(
        expression.adata,
        key,
        tool,
        {**common_entry(expression, embedding, params, genes), "stamp": stamp, "checksum": _total(checksums), **extras},
        var=var_columns(key, expression, var),
        obs=obs or {},
        obsm={f"{key}_{name}": values for name, values in per_cell.items()},
    )


def _checksums(coords: np.ndarray, stamp: int, version: int) -> np.ndarray:
    """Cells × 1: ties each cell to its place and to one run, whatever other cells come and go."""
    sums = np.full(len(coords), stamp, np.uint32)
    for along in coords.T:
        sums *= np.uint32(0x9E3779B1)
        sums += along.astype(np.float32).view(np.uint32)
        if version > 1:  # Without this, negating two dimensions changes nothing.
            sums ^= sums >> np.uint32(15)
    return sums[:, None]


def _total(checksums: np.ndarray) -> int:
    """The same for the same cells in any order."""
    return int(checksums.sum(dtype=np.int64))


@dataclass(eq=False, repr=False)
class StoredRanks(StoredResult):
    """A result that holds each cell's top genes."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if basis_key(self.adata, self.params["basis"]) is not None:
            _ = self.embedding

    @cached_property
    def embedding(self) -> Embedding:
        """The embedding that was analysed."""
        key, dims = basis_key(self.adata, self.params["basis"]), host_array(self.params["dims"])
        if key is None or dims.max() >= np.prod(self.adata.obsm[key].shape[1:]):
            raise self._stale(f"adata.obsm[{self.params['basis']!r}] is gone or has lost dimensions")
        found = find_embedding(self.adata, key, dims.tolist())
        expected = _checksums(found.coords, int(self._entry["stamp"]), int(self._entry["format_version"]))
        if not np.array_equal(self._obsm("checksum"), expected):
            raise self._stale(f"adata.obsm[{key!r}] has changed, or cells were added")
        return found

    @cached_property
    def has_all_cells(self) -> bool:
        """False after the cells were subset or resampled."""
        total = _total(self._obsm("checksum"))
        return self.adata.n_obs == int(self._entry["n_cells"]) and total == int(self._entry.get("checksum", total))

    @cached_property
    def top_genes(self) -> np.ndarray:
        """Cells × cutoff, best first. -1 stands for no further gene, and for one that has been removed since."""
        stored, indices = self._obsm("top_genes"), host_array(self._entry["genes"]["index"])
        if np.array_equal(indices[self._rows], np.arange(indices.max() + 1)):
            return stored
        return relabelled(stored, indices[self._rows], np.arange(len(self._rows)), indices.max() + 1)

    def local_relevance(self, cells: Any = None) -> np.ndarray:
        """Per gene: the share of these cells (a mask or indices; by default all) that have it among their top genes."""
        chosen = None if cells is None else check_selection(cells, self.adata.n_obs, "cells", np)
        return share_of_cells(self.top_genes, len(self.names), chosen)

    def is_relevant(self, gene: str | int) -> np.ndarray:
        """Per cell: whether this gene is among its top genes."""
        found = np.zeros(self.adata.n_obs, bool)
        found[np.flatnonzero(self.top_genes == int(self.find_genes(gene)[0])) // self.top_genes.shape[1]] = True
        return found

    def _obsm(self, name: str) -> np.ndarray:
        if f"{self.key}_{name}" not in self.adata.obsm:
            raise self._stale(f"adata.obsm['{self.key}_{name}'] is gone")
        return host_array(self.adata.obsm[f"{self.key}_{name}"])
