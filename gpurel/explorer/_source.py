"""An AnnData that is open in the explorer, and that its owner may go on changing."""

import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from .. import _anndata
from .._arrays import is_sparse, to_host
from ._data import Data
from ._embedding import PreparedEmbedding, stored_results
from ._notes import remembered, say

_N_SAMPLED_LABELS, _N_SAMPLED_NUMBERS = 256, 4096
_N_PREPARED = 3
"""How many embeddings stay prepared."""


class Source:
    """Hands out what is prepared of an AnnData, and prepares it anew once a sample of the values has changed."""

    def __init__(
        self,
        adata: AnnData,
        *,
        basis: str | None = None,
        dims: Any = None,
        color: str | None = None,
        name: str | None = None,
        loading: str | None = None,
        notes: Sequence[str] = (),
        **options: Any,
    ) -> None:
        _anndata.find_expression(adata)  # Refuses what is no AnnData.
        self.adata, self.name, self._options, self._notes = adata, name or "AnnData", options, notes
        self.loading = loading
        """The code that makes `adata`, where that is known."""
        self._data = remembered(lambda _checksum: Data(adata, **options))
        self._prepared = remembered(
            lambda data, basis, dims, _checksum: PreparedEmbedding(data, basis, dims), _N_PREPARED
        )
        first = self.prepared(basis, dims)
        self.first_embedding: dict[str, Any] = {"basis": first.basis, "dims": first.dims}
        self.first_column = first.data.likeliest_labels() if color is None else first.data.column(color).name

    def prepared(self, basis: str | None, dims: Any) -> PreparedEmbedding:
        for note in self._notes:
            say(note)
        data = self._data(self._matrix_checksum())
        if basis is None or not isinstance(dims, list) or basis not in self.adata.obsm:
            found = _anndata.find_embedding(self.adata, basis or data.likeliest_basis(), dims)
            basis, dims = found.key, found.columns.tolist()
        return self._prepared(data, basis, tuple(map(int, dims)), self._embedding_checksum(basis))

    def version(self, basis: str | None) -> int:
        """Changes with the matrix, this embedding and the stored results. It is quick enough for every request."""
        return _checksum(self._matrix_checksum(), self._embedding_checksum(basis), stored_results(self.adata))

    def annotations_version(self) -> int:
        """Changes with what the page offers in its menus."""
        adata = self.adata
        labels = [_sample(adata.obs[name]) for name in adata.obs.columns]
        palettes = [adata.uns.get(f"{name}_colors") for name in adata.obs.columns]
        return _checksum(list(adata.obs.columns), list(adata.obsm), list(adata.uns), labels, palettes)

    def _matrix_checksum(self) -> int:
        adata, layer = self.adata, self._options.get("layer")
        names = _sample(adata.obs_names), _sample(adata.var_names)
        if adata.is_view or adata.isbacked:  # Their matrices would be copied or opened for each look.
            return _checksum(adata.shape, names)
        matrices = adata.X, adata.raw and adata.raw.X, layer and adata.layers.get(layer)
        return _checksum(adata.shape, names, *map(_sample, matrices))

    def _embedding_checksum(self, basis: str | None) -> int:
        return 0 if self.adata.is_view or basis is None else _checksum(_sample(self.adata.obsm.get(basis)))


def _sample(values: Any) -> int | None:
    """A checksum of evenly spread entries of an array or a table in memory, and of a column's categories."""
    if isinstance(values, pd.DataFrame | pd.Series | pd.Index):
        rows = values.take(np.arange(0, len(values), len(values) // _N_SAMPLED_LABELS + 1))
        categories = getattr(getattr(values, "dtype", None), "categories", None)
        return _checksum(rows.to_numpy().tolist(), _sample(categories))
    values = values.data if is_sparse(values) else values
    if not hasattr(values, "flat"):
        return None
    step = values.size // _N_SAMPLED_NUMBERS | 1  # Odd, so that it meets both columns of an embedding.
    return zlib.crc32(to_host(values.flat[::step]).tobytes())


def _checksum(*parts: Any) -> int:
    return zlib.crc32(ascii(parts).encode())
