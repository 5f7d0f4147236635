"""What SlowMoMan measures of a profile. Each function takes points × genes, float32, with every gene starting at 0."""

import numpy as np
import scipy.fft

from .._arrays import Array, namespace

PEAK_STATIONS = 101
PEAK_SMOOTHING = 0.04
"""The standard deviation of the Gaussian that smooths a profile before its peak is taken, as a share of the path."""


def harmonic_weights(n_points: int) -> np.ndarray:
    """2 × frequencies from 1: the weights of a real FFT's magnitudes in Σ m_j / j and in Σ m_j over the full DFT."""
    j = np.arange(1, n_points // 2 + 1)
    mirrored = j != n_points - j
    return np.stack([1 / j + mirrored / (n_points - j), 1 + mirrored]).astype(np.float32)


def fft_score(profiles: Array, weights: Array) -> Array:
    """The scores, and whether each gene varies."""
    xp = namespace(profiles)
    fft = scipy.fft if xp is np else xp.fft  # NumPy's own is several times slower in float32.
    harmonic, total = _weighted_sums(weights, xp.abs(fft.rfft(profiles, axis=0)[1:]))
    return xp.stack([_ratio(harmonic, total), total > 0])


def autocorrelation(profiles: Array, lag: int) -> Array:
    """The scores, and whether each gene varies."""
    squares = _standardise(profiles)
    return namespace(profiles).stack([_ratio((profiles[:-lag] * profiles[lag:]).sum(axis=0), squares), squares > 0])


def spans(profiles: Array) -> Array:
    """The highest value less the lowest."""
    return (profiles.max(axis=0) - profiles.min(axis=0))[None]


def smoothing_windows(n_points: int) -> np.ndarray:
    """Stations × points: the weights that smooth a profile at even stations along the path."""
    offsets = np.linspace(0, 1, PEAK_STATIONS)[:, None] - np.linspace(0, 1, n_points)
    offsets /= max(PEAK_SMOOTHING, 0.5 / (n_points - 1))
    windows = np.exp(-0.5 * offsets**2) * (np.abs(offsets) < 6)  # Subnormal tails would slow the product.
    return windows / windows.sum(axis=1, keepdims=True)


def course_weights(n_points: int) -> np.ndarray:
    """A rising line of unit norm, above the smoothing windows."""
    line = np.linspace(-1, 1, n_points)
    return np.vstack([line / np.linalg.norm(line), smoothing_windows(n_points)]).astype(np.float32)


def course(profiles: Array, weights: Array) -> Array:
    """The correlations with the position along the path, and the positions of the peaks."""
    xp = namespace(profiles)
    norms = xp.sqrt(_standardise(profiles))
    sums = weights @ profiles
    smooth = sums[1:]
    # A plateau peaks at its middle station, rather than wherever rounding has it.
    top = xp.cumsum(smooth >= smooth.max(axis=0) - 1e-4, axis=0, dtype=np.int32)
    stations = (2 * top >= top[-1]).argmax(axis=0)
    return xp.stack([xp.clip(_ratio(sums[0], norms), -1, 1), stations / (PEAK_STATIONS - 1)])


def _standardise(profiles: Array) -> Array:
    """Scale in place so that no square underflows, and centre. Returns the sums of squares."""
    xp = namespace(profiles)
    largest = xp.abs(profiles).max(axis=0)
    profiles /= largest + (largest == 0)
    profiles -= profiles.mean(axis=0)
    return (profiles * profiles).sum(axis=0)


def _weighted_sums(weights: Array, values: Array) -> Array:
    # A matrix product would round a gene's sum according to its column, and so break ties between equal genes.
    if namespace(values) is np:
        return np.einsum("wj,jg->wg", weights, values)
    return (weights[:, :, None] * values).sum(axis=1)


def _ratio(numerator: Array, denominator: Array) -> Array:
    """0 where both are 0."""
    return numerator / (denominator + (denominator == 0))
