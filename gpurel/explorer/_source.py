"""An AnnData that is open in the explorer, and that its owner may go on changing."""

from collections.abc import Sequence
from typing import Any

from anndata import AnnData

from .. import _anndata
from ._checksums import checksum, of_column, of_sample, stored_results
from ._data import Data
from ._embedding import PreparedEmbedding
from ._notes import remembered, say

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
        section: Any = None,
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
        covariates = _anndata.find_covariates(adata, options.get("covariates"))
        self._covariates = [] if covariates is None else list(covariates.columns)
        self._data = remembered(lambda _checksum: Data(adata, **options))
        self._prepared = remembered(lambda *arguments: PreparedEmbedding(*arguments[:-1]), _N_PREPARED)
        self._found_sections = remembered(lambda basis, _layout: self._find_sections(basis), _N_PREPARED)
        first, section = self.prepared(basis, dims), None if section is None else str(section)
        first.layout(section)
        self.first_embedding: dict[str, Any] = {"basis": first.basis, "dims": first.dims, "section": section}
        self.first_column = first.data.likeliest_labels() if color is None else first.data.column(color).name

    def prepared(self, basis: str | None, dims: Any) -> PreparedEmbedding:
        for note in self._notes:
            say(note)
        data = self._data(self._data_checksum())
        if basis is None or not isinstance(dims, list) or basis not in self.adata.obsm:
            found = _anndata.find_embedding(self.adata, basis or data.likeliest_basis(), dims)
            basis, dims = found.key, found.columns.tolist()
        dims = tuple(map(int, dims))
        return self._prepared(data, basis, dims, self._section_column(basis), self._embedding_checksum(basis))

    def version(self, basis: str | None) -> int:
        """Changes with the matrix, the covariates, this embedding, its sections and the stored results."""
        return checksum(self._data_checksum(), self._embedding_checksum(basis), stored_results(self.adata))

    def annotations_version(self) -> int:
        """Changes with what the page offers in its menus."""
        adata = self.adata
        labels = [of_column(adata.obs, name) for name in adata.obs.columns]
        palettes = [adata.uns.get(f"{name}_colors") for name in adata.obs.columns]
        return checksum(list(adata.obs.columns), list(adata.obsm), list(adata.uns), labels, palettes)

    def _section_column(self, basis: str) -> str | None:
        if (given := self._options.get("library_key", "auto")) != "auto":
            return given
        return self._found_sections(basis, (tuple(self.adata.obs.columns), stored_results(self.adata)))

    def _find_sections(self, basis: str) -> str | None:
        """A stored result knows its sections, whatever their column is called."""
        adata = self.adata
        for key in _anndata.result_keys(adata):
            params = _anndata.read_result(adata, key, _anndata.StoredRelevance.TOOL)["params"]
            if _anndata.basis_key(adata, params["basis"]) == basis and params.get("library_key") in adata.obs.columns:
                return str(params["library_key"])
        return _anndata.section_column(adata, "auto", _anndata.find_embedding(adata, basis))

    def _data_checksum(self) -> int:
        adata, layer = self.adata, self._options.get("layer")
        covariates = [of_column(adata.obs, name) for name in self._covariates]
        labels = of_sample(adata.obs_names), of_sample(adata.var_names), covariates
        if adata.is_view or adata.isbacked:  # Their matrices would be copied or opened for each look.
            return checksum(adata.shape, labels)
        matrices = adata.X, adata.raw and adata.raw.X, layer and adata.layers.get(layer)
        return checksum(adata.shape, labels, *map(of_sample, matrices))

    def _embedding_checksum(self, basis: str | None) -> int:
        adata = self.adata
        if adata.is_view or basis is None or basis not in adata.obsm:
            return 0
        return checksum(of_sample(adata.obsm[basis]), of_column(adata.obs, self._section_column(basis)))
