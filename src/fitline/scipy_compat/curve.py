"""The user's function with its data."""

import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fitline.engines.problem import Solution
from fitline.errors import DataError, FitlineError
from fitline.fitting.sizes import LARGEST, SMALLEST, check_size
from fitline.solvers.newton import EPSILON


class Curve:
    """Calls `f` at `first`, to learn the shape and precision of what it returns. Arrays here are flat."""

    def __init__(
        self, f: Callable[..., Any], x: Any, y: np.ndarray, sigma: np.ndarray | None, first: np.ndarray
    ) -> None:
        self.f, self.x, self.first, self.calls = f, x, first, 0
        parameters = list(first)
        references = list(map(sys.getrefcount, parameters))
        values = np.asarray(self._first_call(parameters))
        self.keeps_parameters = list(map(sys.getrefcount, parameters)) != references
        if values.dtype.kind == "c":
            raise FitlineError("f returns complex numbers. Fit the real and imaginary parts, end to end.")
        self.precision = float(np.finfo(np.float32).eps) if values.dtype == np.float32 else EPSILON
        self.shape = _common_shape(values.shape, y.shape)
        self.y, self.first_values = self.flat(y), self.flat(values)
        self._latest = self.calls, first.tolist(), self.first_values
        self.scales: np.ndarray | None = None  # 1/sigma, or from the diagonal of a covariance matrix
        self.decorrelate: Callable[[np.ndarray], np.ndarray] | None = None
        if sigma is not None:
            self._read_sigma(sigma)
        self.magnitude = sum_of_squares(self.whitened(self.y))  # it sets the level of rounding
        if not SMALLEST**2 < self.magnitude < LARGEST**2:
            size = np.abs(self.whitened(self.y)).max(initial=0)
            if 0 < size < np.inf:
                check_size(size, "ydata" if sigma is None else "ydata/sigma")

    def _read_sigma(self, sigma: np.ndarray) -> None:
        count = len(self.y)
        if sigma.size == 1 or sigma.shape == (count,):
            self.scales = np.full(count, 1 / sigma.ravel())
            return
        if sigma.shape != (count, count):
            raise DataError(f"`sigma` has incorrect shape. Give one value, {count}, or {count} × {count}.")
        from scipy.linalg import LinAlgError, cholesky, solve_triangular

        try:
            factor = cholesky(sigma, lower=True)
        except LinAlgError:
            raise DataError("`sigma` must be positive definite. In 2-D it is a covariance matrix.") from None
        self.scales = np.diagonal(sigma) ** -0.5
        if np.count_nonzero(factor) > count:
            self.decorrelate = partial(solve_triangular, factor, lower=True, check_finite=False)

    def _first_call(self, parameters: list[Any]) -> Any:
        """The user's array is lent read-only. A function that cannot have it so gets a copy each time."""
        self.lent, self.copying = self.x, False
        if isinstance(self.x, np.ndarray):
            self.lent = self.x.view()
            self.lent.setflags(write=False)
            with suppress(ValueError, TypeError):
                return self.call(parameters)
            self.copying = True
        return self.call(parameters)

    def call(self, parameters: Iterable[Any]) -> Any:
        self.calls += 1
        return self.f(self.x.copy() if self.copying else self.lent, *parameters)

    def flat(self, values: Any) -> np.ndarray:
        array = np.asarray(values, dtype=float)
        return (array if array.shape == self.shape else np.broadcast_to(array, self.shape)).reshape(-1)

    def values(self, point: np.ndarray) -> np.ndarray:
        """Never from two calls in a row at the same point, as SciPy promises."""
        if self._latest[:2] != (self.calls, point.tolist()):
            values = self.flat(self.call(point))
            self._latest = self.calls, point.tolist(), values
        return self._latest[2]

    def whitened(self, values: np.ndarray) -> np.ndarray:
        """In units of the noise, along the last axis."""
        if self.decorrelate is not None:
            return self.decorrelate(values.T).T
        return values if self.scales is None else values * self.scales


def _common_shape(returned: tuple[int, ...], observed: tuple[int, ...]) -> tuple[int, ...]:
    if returned == observed:
        return returned
    shape = np.broadcast_shapes(returned, observed)
    if shape not in (returned, observed):
        raise DataError(f"f returns shape {returned}, but ydata has shape {observed}. Flatten both.")
    return shape


class Outcome(NamedTuple):
    """Where a fit ended, whichever way it was made."""

    point: np.ndarray
    cost: float  # chi-square, or a robust loss's like of it
    costs: np.ndarray  # at each step
    status: int
    evaluations: int
    inverse: np.ndarray | None  # of JᵀJ, if the solver's own is accurate and covers every parameter
    jacobian: Callable[[], np.ndarray]  # parameters × rows, whitened
    accuracy: float  # of the Jacobian
    doubts: tuple[str, ...] = ()


def inverse_from(solution: Solution, size: int, most_inflation: float) -> np.ndarray | None:
    """The solver's curvature is 2·JᵀJ, less any parameter that is pressed against a bound."""
    root = solution.root[:, :size]
    inverse = 2 * root.T.dot(root)
    return inverse if solution.inflation < most_inflation and all(inverse.diagonal().tolist()) else None


def sum_of_squares(values: np.ndarray) -> float:
    """BLAS would share a long sum among threads that then spin, at the expense of ours."""
    return float(values.dot(values) if len(values) < 10_000 else np.einsum("i,i", values, values))
