"""The claims of Angerer et al. 2020."""

from itertools import combinations

import numpy as np

from gpurel._relevance import METHODS

from .data import COUNT_FILES, load
from .measures import judged, overlap, ranking

GOOD_OVERLAP = 0.48
"""The rank-biased overlap that the paper itself calls good."""
N_LEADING = 10
MYELOID, ERYTHROID = "GMP|Baso|Mo|Neu|Eos", "MEP|Ery"
MARKERS = [
    # Data set, its column of labels, the place, its labels, the labels to beat, the genes, how many must be found
    ("paul15", "paul15_clusters", "myeloid", MYELOID, ERYTHROID, ["Elane", "Mpo", "Prtn3"], all),
    ("paul15", "paul15_clusters", "erythroid", ERYTHROID, MYELOID, ["Car1", "Car2", "Hba-a2"], any),
    ("cortex", "layer", "white matter", "WM", "Layer", ["MBP", "PLP1"], any),
]


def stability():
    claims = {"PCA loadings": with_loadings, "Cutoff 10 and 100": across_cutoffs, "Embeddings": across_embeddings}
    for claim, measure in claims.items():
        for name in COUNT_FILES:
            overlaps = {method: measure(load(name), method) for method in METHODS}
            verdicts = {method: judged(f"{value:.3f}", value >= GOOD_OVERLAP) for method, value in overlaps.items()}
            yield {"Claim": claim, "Data": name} | verdicts
    for name in COUNT_FILES:
        value = across_embeddings(load(name), "regression", "explained")
        row = {"Claim": "Embeddings, by explained variance", "Data": name}
        yield row | dict.fromkeys(METHODS, judged(f"{value:.3f}", value >= GOOD_OVERLAP))


def with_loadings(data, method):
    loadings = np.linalg.norm(data.embeddings["loadings"][:, :2], axis=1)
    return overlap(data.relevance(method, "pca").global_relevance, loadings)


def across_cutoffs(data, method):
    return overlap(*(data.relevance(method, cutoff=cutoff).global_relevance for cutoff in (10, 100)))


def across_embeddings(data, method, score="global_relevance"):
    """The lowest overlap of the three pairs."""
    relevances = [getattr(data.relevance(method, basis), score) for basis in ("umap", "tsne", "diffmap")]
    return min(overlap(*pair) for pair in combinations(relevances, 2))


def biology():
    for name, column, place, inside, outside, markers, enough in MARKERS:
        data = load(name)
        genes = [data.genes.get_loc(marker) for marker in markers]
        regions = [data.obs[column].astype(str).str.contains(labels).to_numpy() for labels in (inside, outside)]
        row = {"Data": name, "Place": place, "Genes": f"{enough.__name__} of {', '.join(markers)}"}
        for method in METHODS:
            here, elsewhere = map(data.relevance(method).local_relevance, regions)
            ranks = {gene: rank for rank, gene in enumerate(ranking(here), 1)}
            found = [ranks.get(gene, np.inf) <= N_LEADING and here[gene] > elsewhere[gene] for gene in genes]
            row[method] = judged(", ".join(str(ranks.get(gene, "–")) for gene in genes), enough(found))
        yield row
