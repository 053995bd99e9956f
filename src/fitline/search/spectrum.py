"""The frequencies that a set of residuals shows, however unevenly it was sampled."""

import math

import numpy as np

_OVERSAMPLING = 6
_PEAKS = 8
_CELLS_PER_CYCLE = 2.5


def regular_step(distinct: np.ndarray, tolerance: float) -> float | None:
    """The spacing of the grid, gaps allowed, that some sorted, distinct values lie on."""
    gaps = np.diff(distinct)
    steps = gaps / gaps.min()
    if steps.max() < 1e6 and np.abs(steps - np.rint(steps)).mean() < tolerance:
        return float(gaps.sum() / np.rint(steps).sum())
    return None


def draw_frequencies(along: np.ndarray, residuals: np.ndarray, dice: np.ndarray) -> np.ndarray:
    """An angular frequency for each of `dice`: mostly at a peak of the periodogram, else anywhere."""
    finite = np.isfinite(along)
    along, residuals = along[finite], residuals[finite]
    distinct = np.unique(along)
    if len(distinct) < 3:
        return dice
    span = distinct[-1] - distinct[0]
    # On a grid, all that lies past half a cycle a step is an alias. Uneven rows can tell more apart.
    step = regular_step(distinct, 0.1)
    most_cycles = 0.5 * span / step if step else 1.5 * span / np.median(np.diff(distinct))
    most_cycles = min(most_cycles, 20 * len(distinct), max(8192, len(distinct) / 2))
    peaks = _peaks((along - distinct[0]) / span, residuals, most_cycles)
    kind, rank = np.divmod(dice * 8, 1)
    cycles = peaks[(rank**3 * len(peaks)).astype(int)]
    cycles[kind == 5] /= 2  # the wave may be squared, or the peak a harmonic
    cycles += 0.5 * (dice * 997 % 1 - 0.5)
    anywhere = 0.2 * (most_cycles / 0.2) ** rank
    return 2 * math.pi / span * np.where(kind < 6, cycles, anywhere)


def _peaks(places: np.ndarray, residuals: np.ndarray, most_cycles: float) -> np.ndarray:
    """Cycles over the span, strongest first, from the Fourier transform of the rows on a fine grid."""
    length = 1 << math.ceil(math.log2(_CELLS_PER_CYCLE * _OVERSAMPLING * most_cycles + 1))
    centred = places - places.mean()
    level = residuals - residuals.mean() - centred * (centred.dot(residuals) / centred.dot(centred))
    grid = np.bincount(np.rint(places * (length / _OVERSAMPLING)).astype(int), level)
    power = np.abs(np.fft.rfft(grid, length)[: int(most_cycles * _OVERSAMPLING) + 1])
    tops = 1 + np.flatnonzero((power[1:] >= power[:-1]) & (power[1:] >= np.append(power[2:], 0)))
    return tops[np.argsort(-power[tops])[:_PEAKS]] / _OVERSAMPLING if len(tops) else np.ones(1)
