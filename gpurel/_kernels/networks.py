"""The comparisons that find a median without a branch, for both backends' code generators."""

from collections.abc import Iterator

MAX_NEIGHBORS = 128


def network_size(k: int) -> int:
    """Slots for `k` neighbours: even, and coarse enough that graphs of similar width share compiled code."""
    step = 4 if k <= 32 else 16
    return -(-k // step) * step


def middle_network(size: int) -> list[tuple[int, int]]:
    """Pairs (i, j) to be put in order, after which the two middle values are in slots `size // 2 - 1` and `size // 2`.

    Each half is sorted. Pairing one half with the other's mirror image then parts the low values from the high.
    """
    half = size // 2
    pairs = [(i + start, j + start) for start in (0, half) for i, j in _batcher(half)]
    pairs += [(i, size - 1 - i) for i in range(half)]
    pairs += [(i, half - 1) for i in range(half - 1)]
    return pairs + [(half, j) for j in range(half + 1, size)]


def _batcher(n: int) -> Iterator[tuple[int, int]]:
    """Batcher's odd-even merge sort."""
    run = 1
    while run < n:
        gap = run
        while gap:
            for start in range(gap % run, n - gap, 2 * gap):
                for i in range(start, min(start + gap, n - gap)):
                    if i // (2 * run) == (i + gap) // (2 * run):
                        yield i, i + gap
            gap //= 2
        run *= 2
