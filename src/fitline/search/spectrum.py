"""The frequencies that a set of residuals shows, however unevenly it was sampled."""

import math

import numpy as np

_OVERSAMPLING = 6
_PEAKS = 8
_CELLS_PER_CYCLE = 2.5
_PAIRED = 0.7  # of the draws at peaks, where waves modulate each other


def regular_step(distinct: np.ndarray, tolerance: float) -> float | None:
    """The spacing of the grid, gaps allowed, that some sorted, distinct values lie on."""
    gaps = np.diff(distinct)
    steps = gaps / gaps.min()
    if steps.max() < 1e6 and np.abs(steps - np.rint(steps)).mean() < tolerance:
        return float(gaps.sum() / np.rint(steps).sum())
    return None


def draw_frequencies(
    along: np.ndarray, residuals: np.ndarray, dice: np.ndarray, pairing: np.ndarray | None = None
) -> np.ndarray:
    """An angular frequency for each of `dice`: mostly at a peak of the periodogram, else anywhere.

    Waves that modulate each other share `pairing`: dice that choose the same two peaks for them all.
    """
    if (spectrum := _spectrum(along, residuals)) is None:
        return dice
    heights, span, most_cycles = spectrum
    peaks = _peaks(heights)
    kind, rank = np.divmod(dice * 8, 1)
    cycles = peaks[(rank**3 * len(peaks)).astype(int)]
    cycles[kind == 5] /= 2  # the wave may be squared, or the peak a harmonic
    if pairing is not None:
        cycles = np.where(pairing < _PAIRED, _from_sidebands(peaks, pairing / _PAIRED, rank), cycles)
    cycles += 0.5 * (dice * 997 % 1 - 0.5)
    anywhere = 0.2 * (most_cycles / 0.2) ** rank
    return 2 * math.pi / span * np.where(kind < 6, cycles, anywhere)


def _from_sidebands(peaks: np.ndarray, pairing: np.ndarray, dice: np.ndarray) -> np.ndarray:
    """Modulation puts peaks at sums and differences of frequencies, and maybe none at either one."""
    weaker, stronger = np.tril_indices(max(2, len(peaks)), -1)
    pair = (pairing**3 * len(weaker)).astype(int) % len(weaker)
    first, second = peaks[stronger[pair]], peaks.take(weaker[pair], mode="clip")
    gap = np.abs(first - second)
    # Deep modulation makes a comb of peaks, whose strongest lie many teeth apart.
    tooth = np.median(np.diff(np.sort(peaks))) if len(peaks) > 1 else peaks[0]
    choices = (first, (first + second) / 2, gap / 2, gap, tooth)
    return np.choose((dice * len(choices)).astype(int), choices)


def holds_a_wave(along: np.ndarray, residuals: np.ndarray, chance: float) -> bool:
    """Whether the periodogram has a peak that noise would reach with no more than about that chance.

    A wave of a few rows a cycle makes no streaks, so nothing else shows it.
    """
    if (spectrum := _spectrum(along, residuals)) is None:
        return False
    heights, _, most_cycles = spectrum
    # Fisher's test. Peaks may fall between whole cycles, which about triples the frequencies tried.
    left = max(0.0, 1 - 2 * heights.max() ** 2 / (len(residuals) * residuals.dot(residuals)))
    return bool(3 * most_cycles * left ** (len(residuals) / 2 - 1) < chance)


def _spectrum(along: np.ndarray, residuals: np.ndarray) -> tuple[np.ndarray, float, float] | None:
    """The Fourier transform's size with the rows on a fine grid, their span, and the most cycles over it."""
    finite = np.isfinite(along)
    along, residuals = along[finite], residuals[finite]
    distinct = np.unique(along)
    if len(distinct) < 3:
        return None
    span = distinct[-1] - distinct[0]
    # On a grid, all that lies past half a cycle a step is an alias. Uneven rows can tell more apart.
    step = regular_step(distinct, 0.1)
    most_cycles = 0.5 * span / step if step else 1.5 * span / np.median(np.diff(distinct))
    most_cycles = min(most_cycles, 20 * len(distinct), max(8192, len(distinct) / 2))
    places = (along - distinct[0]) / span
    length = 1 << math.ceil(math.log2(_CELLS_PER_CYCLE * _OVERSAMPLING * most_cycles + 1))
    centred = places - places.mean()
    level = residuals - residuals.mean() - centred * (centred.dot(residuals) / centred.dot(centred))
    grid = np.bincount(np.rint(places * (length / _OVERSAMPLING)).astype(int), level)
    return np.abs(np.fft.rfft(grid, length)[: int(most_cycles * _OVERSAMPLING) + 1]), span, most_cycles


def _peaks(power: np.ndarray) -> np.ndarray:
    """Cycles over the span, strongest first."""
    tops = 1 + np.flatnonzero((power[1:] >= power[:-1]) & (power[1:] >= np.append(power[2:], 0)))
    return tops[np.argsort(-power[tops])[:_PEAKS]] / _OVERSAMPLING if len(tops) else np.ones(1)
