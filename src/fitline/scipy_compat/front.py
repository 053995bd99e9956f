"""`curve_fit`: choose between tracing the function and calling it."""

import math
import warnings
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

from fitline.errors import DataError, FitlineError, FitWarning
from fitline.inference.residuals import order_of, runs_in_streaks
from fitline.scipy_compat.arguments import (
    UNBOUNDED,
    first_point,
    read_bounds,
    read_data,
    read_method,
    read_start,
)
from fitline.scipy_compat.called import Jacobian, fit_called
from fitline.scipy_compat.curve import Curve, Outcome, sum_of_squares
from fitline.scipy_compat.reporting import convergence_doubts, covariance_of, details
from fitline.scipy_compat.traced import fit_traced
from fitline.solvers.newton import LOWER, NOT_FINITE, UPPER

_NOT_FINITE = "Residuals are not finite in the initial point. Check f, the data and sigma, or change p0."
_NO_COVARIANCE = "Covariance of the parameters could not be estimated"
_UNDETERMINED = "The data do not determine every parameter, so pcov understates errors. Fix or drop one."
_NO_SEARCH = (
    "f cannot be traced, so the fit began from SciPy's default start without a search. The curve misses a "
    "pattern in the data. Give p0, or write f with NumPy's functions and no branch on a parameter."
)


def curve_fit(
    f: Callable[..., Any],
    xdata: Any,
    ydata: Any,
    p0: Any = None,
    sigma: Any = None,
    absolute_sigma: bool = False,
    check_finite: bool | None = None,
    bounds: Any = UNBOUNDED,
    method: str | None = None,
    jac: Any = None,
    *,
    full_output: bool = False,
    nan_policy: str | None = None,
    **kwargs: Any,
) -> tuple[Any, ...]:
    """Fit `ydata = f(xdata, *params)` by least squares. Returns the parameters and their covariance.

    The arguments, results and errors are those of `scipy.optimize.curve_fit`. A function made of NumPy
    arithmetic is traced into a formula, which gives exact derivatives, compiled speed and, without `p0`,
    a search for the start. Any other function is called as it is.
    """
    start = read_start(f, p0, bounds)
    constraints, size = read_bounds(bounds, start), len(start)
    method = read_method(method, constraints is not None, jac, kwargs)
    x, y, sigma = read_data(xdata, ydata, sigma, check_finite, nan_policy)
    if method == "lm" and 1 < y.size < size:
        raise TypeError(
            f"The number of func parameters={size} must not exceed the number of data points={y.size}"
        )
    with np.errstate(all="ignore"):
        first, inside = first_point(start, constraints)
        curve = Curve(f, x, y, sigma, first)
        slopes = partial(_users_jacobian, curve, jac, kwargs.get("col_deriv")) if callable(jac) else None
        outcome = _solve(curve, start, inside if constraints is None else constraints, inside, slopes, kwargs)
        if outcome.status != NOT_FINITE:
            doubts = outcome.doubts + convergence_doubts(
                outcome, _most_evaluations(kwargs), kwargs.get("ftol")
            )
        elif method == "lm":
            doubts = (_NOT_FINITE,)
        else:
            raise DataError(_NOT_FINITE)
        covariance, determined = covariance_of(outcome, None if absolute_sigma else len(curve.y) - size)
        info = details(curve, outcome, method) if full_output else None

    if covariance is None or (method == "lm" and not determined):
        from scipy.optimize import OptimizeWarning

        warnings.warn(_NO_COVARIANCE, OptimizeWarning, stacklevel=2)
        covariance = np.full((size, size), math.inf)
    elif not determined:
        doubts += (_UNDETERMINED,)
    for doubt in doubts:
        warnings.warn(doubt, FitWarning, stacklevel=2)
    if info is None:
        return outcome.point, covariance
    return outcome.point, covariance, info, " ".join(doubts) or "The sum of squares is at a minimum.", 1


def _most_evaluations(options: Mapping[str, Any]) -> int | None:
    return options.get("max_nfev") or options.get("maxfev")


def _users_jacobian(curve: Curve, jac: Callable[..., Any], transposed: Any, point: np.ndarray) -> np.ndarray:
    x = curve.x.copy() if isinstance(curve.x, np.ndarray) else curve.x
    matrix, shape = np.asarray(jac(x, *point), dtype=float), (len(point), len(curve.y))
    matrix = np.atleast_2d(matrix if transposed else matrix.T)
    if matrix.shape != shape:
        raise FitlineError(f"jac must return shape {shape if transposed else shape[::-1]}.")
    return curve.whitened(matrix)


def _solve(
    curve: Curve,
    start: np.ndarray,
    constraints: np.ndarray,
    inside: np.ndarray,
    jac: Jacobian | None,
    options: Mapping[str, Any],
) -> Outcome:
    """The kernels take independent rows and squared residuals. For the rest they only find a start."""
    squared = options.get("loss", "linear") == "linear"
    plain = squared and curve.decorrelate is None and not options.get("callback")
    needs_start = math.isnan(start[0])
    traced = fit_traced(curve, start, constraints, jac if plain else None) if plain or needs_start else None
    if traced is not None and plain:
        return traced
    begin = curve.first if traced is None else traced.point.clip(inside[LOWER], inside[UPPER])
    most_steps = _most_evaluations(options) or 200 * len(start)
    outcome = fit_called(curve, begin, inside, jac, options, most_steps + 1)
    if needs_start and traced is None and _may_be_local(curve, outcome):
        return outcome._replace(doubts=(_NO_SEARCH,))
    return outcome


def _may_be_local(curve: Curve, outcome: Outcome) -> bool:
    """Whether the curve misses a pattern. If one step reached it, f is linear and has no other minimum."""
    costs = outcome.costs
    if len(costs) > 1 and costs[1] < outcome.cost * (1 + 1e-9) < costs[0]:
        return False
    residuals = curve.whitened(curve.values(outcome.point) - curve.y)
    if isinstance(curve.x, np.ndarray) and curve.x.shape == residuals.shape:
        residuals = residuals[order_of(curve.x)]
    return sum_of_squares(residuals) > 1e-8 * curve.magnitude and runs_in_streaks(residuals)
