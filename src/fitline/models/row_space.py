"""The directions that rows determine. Whatever the loss, a fit along them has the least norm."""

import math

import numpy as np


def row_space(X: np.ndarray, centred: bool) -> np.ndarray:
    """Orthonormal columns that span the rows of X, or if `centred` their differences."""
    sizes = np.abs(X).max(axis=0)
    sizes[sizes == 0] = 1  # the rank must not depend on the columns' units
    rows = X - X[0] * centred
    wide, scaled = len(X) < X.shape[1], rows / sizes
    _, values, axes = np.linalg.svd(np.linalg.qr(scaled.T if wide else scaled, mode="r"))
    kept = axes[values > 8 * np.finfo(float).eps * math.sqrt(X.size)]
    return np.linalg.qr((kept @ rows if wide else kept * sizes).T).Q


def equally_spread(X: np.ndarray, axes: np.ndarray) -> np.ndarray:
    """The axes, turned so that X varies equally along each. Standardising then leaves the norm as it is.

    Each turn mixes a principal axis with what is left of those before it, to give one of the mean variance.
    """
    if axes.shape[1] < 2:
        return axes
    scores = (X - X.mean(axis=0)) @ axes
    variances, turn = np.linalg.eigh(scores.T @ scores)
    waiting = list(zip(variances - variances.mean(), (axes @ turn).T, strict=True))
    (excess, rest), done = waiting.pop(), []
    while waiting:
        other, axis = waiting.pop(0 if excess > 0 else -1)
        share = other / (other - excess) if other * excess < 0 else 1.0
        cos, sin = math.sqrt(share), math.sqrt(1 - share)
        done.append(cos * rest + sin * axis)
        excess, rest = excess + other, cos * axis - sin * rest
    return np.column_stack((*done, rest))
