"""One data set in all the forms that operations take, and the yardsticks that they are timed beside."""

import io
import subprocess
import sys
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import scanpy
from matplotlib import pyplot
from scipy.spatial import KDTree
from sklearn.neighbors import NearestNeighbors

import gpurel
from benchmarks.path import along_a_branch
from benchmarks.relevance import as_graph
from benchmarks.sweep.timing import SETTINGS, timed

SEED = 23
"""No other benchmark or test has it."""
MOST_DENSE = 2e9
"""Cells × genes, for dense copies and for "destiny", whose work is that product."""
MOST_IN_TABLES = 2e7


def python(*arguments, **environment):
    return subprocess.check_output([sys.executable, *map(str, arguments)], env=SETTINGS.environment | environment)


def one_read(X):
    return timed(partial(X.T.dot, np.ones(X.shape[0], X.dtype)))


def drawn(plot, *arguments, **options):
    """Draw and save. Returns the number of panels, which colour bars are not."""
    figure = plot(*arguments, **options, show=False, return_fig=True)
    figure.savefig(io.BytesIO(), dpi=100)
    pyplot.close(figure)
    return sum(ax.get_label() != "<colorbar>" for ax in figure.axes)


@dataclass
class Case:
    n_cells: int
    n_genes: int
    values_per_cell: float = 150
    n_samples: int = 10
    n_sections: int = 4
    _folder: TemporaryDirectory = field(default_factory=TemporaryDirectory)

    def __str__(self):
        counts = {"samples": (self.n_samples, Case.n_samples), "sections": (self.n_sections, Case.n_sections)}
        unusual = "".join(f", {count} {name}" for name, (count, usual) in counts.items() if count != usual)
        return f"{self.n_cells:,} × {self.n_genes:,}{unusual}"

    @property
    def size(self):
        return self.n_cells * self.n_genes

    @property
    def folder(self):
        return Path(self._folder.name)

    @cached_property
    def data(self):
        stored = self.values_per_cell if self.n_genes > 2 * self.values_per_cell else None
        return gpurel.datasets.branching(self.n_cells, self.n_genes, values_per_cell=stored, seed=SEED)

    @cached_property
    def path(self):
        return along_a_branch(self.data)

    def neighbors(self, k=20):
        coords = self.data.coords
        return KDTree(coords).query(coords, k + 1, workers=-1)[1][:, 1:].astype(np.int32)

    @cached_property
    def components(self):
        """Cells × 50 principal components, of up to 500 genes with the drivers among them."""
        genes = np.union1d(self.data.drivers, np.arange(min(self.n_genes, 434)))
        X = self.data.X[:, genes].toarray()
        X -= X.mean(axis=0)
        return X @ np.linalg.eigh(X.T @ X)[1][:, :-51:-1]

    def _labelled(self):
        adata = self.data.to_anndata()
        adata.obs["half"] = pd.Categorical.from_codes(np.arange(self.n_cells) % 2, ["a", "b"])
        return adata

    @cached_property
    def adata(self):
        adata = self._labelled()
        adata.obsp["distances"] = as_graph(self.neighbors())
        return adata

    @cached_property
    def experiment(self):
        """The same cells from several samples, donors and sections. Each patient gave one sample of each condition."""
        adata, random = self.data.to_anndata(), np.random.default_rng(SEED)
        samples = random.permutation(self.n_cells) % self.n_samples
        labels = {
            "sample": samples,
            "treatment": samples % 2,
            "patient": samples // 2,
            "donor": random.integers(min(200, self.n_cells // 10), size=self.n_cells),
            "lane": random.integers(3, size=self.n_cells),
            "section": random.integers(self.n_sections, size=self.n_cells),
        }
        for name, codes in labels.items():
            adata.obs[name] = pd.Categorical(codes).rename_categories(str)
        adata.obs["mito"] = random.random(self.n_cells)
        adata.obsm["spatial"] = self.data.coords
        return adata

    @cached_property
    def file(self):
        self._labelled().write_h5ad(self.folder / "cells.h5ad")
        return self.folder / "cells.h5ad"

    @cached_property
    def path_file(self):
        (self.folder / "line.json").write_text(gpurel.path.path_to_json(self.path))
        return self.folder / "line.json"

    @cached_property
    def tables(self):
        """The features' file, and the embedding's."""
        self.adata.to_df().to_csv(self.folder / "features.csv", index=False, float_format="%.4g")
        pd.DataFrame(self.data.coords, columns=["x", "y"]).to_csv(self.folder / "embedding.csv", index=False)
        return self.folder / "features.csv", self.folder / "embedding.csv"

    @cached_property
    def read(self):
        """Seconds, as all below are."""
        return one_read(self.data.X)

    @cached_property
    def exact_search(self):
        """scikit-learn's, for up to 2,000 of the cells, and scaled to all."""
        index, queries = NearestNeighbors(n_neighbors=21).fit(self.components), self.components[:2000]
        return timed(partial(index.kneighbors, queries)) * self.n_cells / len(queries)

    @cached_property
    def scanpy_panel(self):
        return timed(partial(drawn, scanpy.pl.umap, self.data.to_anndata(), color="time"))

    @cached_property
    def read_h5ad(self):
        return timed(partial(python, "-c", "import anndata, sys; anndata.read_h5ad(sys.argv[1])", self.file))

    @cached_property
    def read_csv(self):
        return timed(lambda: [*map(pd.read_csv, self.tables)])
