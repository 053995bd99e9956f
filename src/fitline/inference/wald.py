"""Intervals and p-values from standard errors."""

import numpy as np

from fitline.errors import FitlineError
from fitline.inference.record import Record


def critical_value(level: float, dof: float) -> float:
    """How many standard errors reach each end of an interval."""
    from scipy.special import stdtrit

    if not isinstance(level, float | np.floating) or not 0 < level < 1:
        raise FitlineError(f"level must lie between 0 and 1, such as 0.95, not {level!r}.")
    return float(stdtrit(dof, (1 + level) / 2))


def wald_intervals(record: Record, level: float = 0.95) -> dict[str, tuple[float, float]]:
    reach = critical_value(level, record.error_dof) * record.errors
    ends = zip((record.values - reach).tolist(), (record.values + reach).tolist(), strict=True)
    return dict(zip(record.model.names, ends, strict=True))


def p_values(record: Record) -> np.ndarray:
    """For each parameter being zero."""
    from scipy.special import stdtr

    with np.errstate(divide="ignore", invalid="ignore"):
        return 2 * stdtr(record.error_dof, -np.abs(record.values / record.errors))


def column_lengths(roots: np.ndarray) -> np.ndarray:
    """The standard errors that a root gives, or each of a stack, even if their squares are out of range."""
    if roots.size <= 256:
        return np.hypot.reduce(roots, axis=-2)
    with np.errstate(over="ignore"):
        lengths = np.sqrt(np.einsum("...ij,...ij->...j", roots, roots))
    unsafe = (lengths < 1e-140) | (lengths > 1e140)
    lengths[unsafe] = np.hypot.reduce(roots.mT[unsafe], axis=-1)
    return lengths
