"""Draw the pictures of docs/reading.md: python docs/figures/draw.py"""

from io import BytesIO
from pathlib import Path

import numpy as np
import scanpy as sc
from PIL import Image

import gpurel
from gpurel import pl, tl


def save(name, plot, *args, **options):
    """With few colours, a picture takes a third of the space."""
    file = BytesIO()
    plot(*args, **options, return_fig=True).savefig(file, dpi=100)
    picture = Image.open(file).convert("RGB").quantize(255, Image.Quantize.FASTOCTREE)
    picture.save(Path(__file__).with_name(f"{name}.png"), optimize=True)


def draw_blood():
    adata = sc.datasets.pbmc68k_reduced()
    adata.obs["cell type"] = adata.obs["bulk_labels"].str.replace(r"^(CD[48]\+).*", r"\1 T", regex=True)
    tl.gene_relevance(adata)
    tl.gene_modules(adata)
    save("markers", pl.markers, adata, n_genes=3)
    save("global_relevance", pl.global_relevance, adata, n_genes=8)
    save("relevance_map", pl.relevance_map, adata)
    save("local_relevance", pl.local_relevance, adata, ["NKG7", "S100A9"])
    save("differential_map", pl.differential_map, adata, ["NKG7", "S100A9"])
    save("regions", pl.regions, adata, "cell type", n_genes=2)
    save("gene_modules", pl.gene_modules, adata, modules=["1", "2", "3"])


def draw_lineages():
    adata = gpurel.datasets.branching(3000, 500).to_anndata()
    tl.path_ranking(adata, [[0, 0], [-1.4, 4.7], [-2, 8]])
    save("path_overview", pl.path_overview, adata, n_genes=12, n_panels=3)
    tl.compare_paths(adata, "time", condition="branch", groups=["branch0", "branch1"])
    save("compare_paths", pl.compare_paths, adata, n_genes=2)


def draw_treatment():
    """In four of eight samples, a drug raises one gene in all cells and another in one branch."""
    adata = gpurel.datasets.branching(6000, 200).to_anndata()
    adata.obs["sample"], adata.obs["treatment"] = list("abcdefgh") * 750, ["control", "drug"] * 3000
    treated, genes = adata.obs["treatment"] == "drug", ["everywhere", "in one branch"]
    rates = 1 + np.column_stack([2 * treated, 3 * (treated & (adata.obs["branch"] == "branch1"))])
    values = np.hstack([adata.X.toarray(), np.log1p(np.random.default_rng(0).poisson(rates))])
    adata = sc.AnnData(values, obs=adata.obs, obsm=dict(adata.obsm), var={"var_names": [*adata.var_names, *genes]})
    tl.compare_conditions(adata, "treatment")
    save("compare_conditions", pl.compare_conditions, adata, genes)


if __name__ == "__main__":
    draw_blood()
    draw_lineages()
    draw_treatment()
