"""The false discovery rate."""

import numpy as np

SIGNIFICANT_FDR = 0.05


def false_discovery_rates(p_values: np.ndarray, tested: np.ndarray) -> np.ndarray:
    """Benjamini and Hochberg's (1995) min over j ≥ i of m p₍ⱼ₎ / j, among the m `tested` genes; 1 for the others."""
    genes = np.flatnonzero(tested)
    genes = genes[np.argsort(-p_values[genes])]
    rates = np.ones_like(p_values)
    rates[genes] = np.minimum.accumulate(p_values[genes] * len(genes) / np.arange(len(genes), 0, -1))
    return rates
