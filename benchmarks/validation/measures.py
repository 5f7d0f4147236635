"""What the tables share."""

import numpy as np

from gpurel._relevance.overlap import rank_biased_overlap


def ranking(scores):
    """The genes with a score above 0, best first. Ties go to the lower index."""
    return np.argsort(-scores, kind="stable")[: np.count_nonzero(scores > 0)]


def overlap(scores, other_scores):
    return rank_biased_overlap(ranking(scores).tolist(), ranking(other_scores).tolist(), p=0.9)


def found_in(genes, top_genes):
    """Per cell: the share of its `genes` that are among its `top_genes`. An empty place is never found."""
    return ((genes[:, :, None] == top_genes[:, None, :]).any(axis=2) & (genes >= 0)).mean(axis=1)


def judged(text, passed):
    return f"{text} pass" if passed else f"{text} **fail**"
