"""SciPy's arguments, checked, with the kinds of error that SciPy raises."""

import inspect
import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from fitline.engines.problem import unconstrained
from fitline.errors import DataError, FitlineError, listed
from fitline.solvers.newton import EPSILON, LOWER, UPPER

_COMMON = {"ftol", "xtol", "gtol", "maxfev"}
_LEAST_SQUARES = _COMMON | {
    "max_nfev", "loss", "f_scale", "diff_step", "callback",
    "x_scale", "tr_solver", "tr_options", "jac_sparsity", "verbose", "workers",
}  # fmt: skip
_KEYWORDS = {
    "lm": _COMMON | {"col_deriv", "epsfcn", "factor", "diag"},
    "trf": _LEAST_SQUARES,
    "dogbox": _LEAST_SQUARES,
}
UNBOUNDED = (-math.inf, math.inf)


def read_start(f: Callable[..., Any], p0: Any, bounds: Any) -> np.ndarray:
    """Without `p0`, NaN for each argument of `f` but the first, or for each of a list of bounds."""
    if p0 is None:
        arguments = list(inspect.signature(f).parameters.values())[1:]
        named = sum(argument.kind <= argument.POSITIONAL_OR_KEYWORD for argument in arguments)
        longest = max(map(np.size, _pair(bounds)), default=1)
        p0 = np.full(longest if longest > 1 else named, math.nan)
    start = np.array(p0, dtype=float).ravel()
    if not start.size:
        raise FitlineError("Unable to determine number of fit parameters. Give p0, with a value for each.")
    return start


def _pair(bounds: Any) -> Any:
    return (bounds.lb, bounds.ub) if hasattr(bounds, "lb") else bounds


def read_bounds(bounds: Any, start: np.ndarray) -> np.ndarray | None:
    """The solver's constraints, or None if nothing is bounded."""
    if bounds is UNBOUNDED:
        return None
    constraints = unconstrained(len(start)).copy()
    try:
        constraints[LOWER], constraints[UPPER] = _pair(bounds)
    except ValueError:
        raise FitlineError(
            f"bounds must be (lower, upper), each one number or {len(start)}, one for each parameter."
        ) from None
    low, high = constraints[LOWER], constraints[UPPER]
    if not (low < high).all():
        raise FitlineError("Each lower bound must be strictly less than each upper bound. Use inf for none.")
    if ((start < low) | (start > high)).any():
        raise FitlineError("Initial guess is outside of provided bounds. Move p0, or leave it out.")
    return None if np.isinf(constraints[LOWER : UPPER + 1]).all() else constraints


def first_point(start: np.ndarray, constraints: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """Where to call f first, and the bounds drawn in a little: it may be undefined on them."""
    if constraints is None:
        return np.ones(len(start)) if math.isnan(start[0]) else start, unconstrained(len(start))
    inside, first = constraints.copy(), start.copy()
    for j, (low, high) in enumerate(constraints[LOWER : UPPER + 1].T.tolist()):
        if math.isnan(first[j]):  # SciPy's default
            first[j] = next(filter(math.isfinite, ((low + high) / 2, low + 1, high - 1, 1.0)))
        margin = EPSILON * (EPSILON * abs(first[j]) or min(high - low, 1.0))
        inside[LOWER, j] = math.nextafter(low + margin, high) if math.isfinite(low) else low
        inside[UPPER, j] = math.nextafter(high - margin, low) if math.isfinite(high) else high
    return first.clip(inside[LOWER], inside[UPPER]), inside


def read_method(method: str | None, bounded: bool, jac: Any, keywords: Mapping[str, Any]) -> str:
    """One solver serves all three methods. They differ in what they accept and report."""
    method = ("trf" if bounded else "lm") if method is None else method
    if method not in _KEYWORDS:
        raise FitlineError(f"method must be one of {listed(_KEYWORDS)}.")
    if method == "lm" and bounded:
        raise FitlineError("Method 'lm' only works for unconstrained problems. Leave the method out.")
    if "args" in keywords:
        raise FitlineError("'args' is not a supported keyword argument. Use functools.partial or a lambda.")
    if unknown := keywords.keys() - _KEYWORDS[method]:
        raise TypeError(f"Method {method!r} got an unexpected keyword argument {min(unknown)!r}.")
    if not (jac is None or callable(jac) or jac in ("2-point", "3-point", "cs")):
        raise FitlineError("jac must be a function, '2-point', '3-point' or 'cs'.")
    return method


def read_data(
    xdata: Any, ydata: Any, sigma: Any, check_finite: bool | None, nan_policy: str | None
) -> tuple[Any, np.ndarray, np.ndarray | None]:
    """`xdata` may be any object, as only the user's function reads it."""
    checking = nan_policy is None if check_finite is None else check_finite
    y = _floats(ydata, "ydata", checking)
    x = _floats(xdata, "xdata", checking) if isinstance(xdata, list | tuple | np.ndarray) else xdata
    sigma = None if sigma is None else np.asarray(sigma, dtype=float)
    if not checking and nan_policy is not None:
        x, y, sigma = _without_nans(x, y, sigma, nan_policy)
    if not y.size:
        raise DataError("`ydata` must not be empty!")
    return x, y, sigma


def _floats(values: Any, name: str, checking: bool) -> np.ndarray:
    array = np.asarray(values, dtype=float)
    if checking and np.count_nonzero(np.isfinite(array)) < array.size:
        raise DataError(f"{name}: array must not contain infs or NaNs. nan_policy='omit' leaves out NaNs.")
    return array


def _without_nans(
    x: Any, y: np.ndarray, sigma: np.ndarray | None, policy: str
) -> tuple[Any, np.ndarray, np.ndarray | None]:
    if policy == "propagate":
        raise FitlineError("`nan_policy='propagate'` is not supported by this function. Use 'omit'.")
    if policy not in ("raise", "omit"):
        raise FitlineError("nan_policy must be one of {None, 'raise', 'omit'}.")
    array = np.asarray(x)
    gaps = np.isnan(y)
    if array.dtype.kind == "f" and np.isnan(array).any():
        gaps = gaps | np.isnan(array).reshape(-1, array.shape[-1]).any(axis=0)
    if not gaps.any():
        return x, y, sigma
    if policy == "raise":
        raise DataError("The input contains nan values. nan_policy='omit' leaves those points out.")
    if sigma is not None and sigma.size > 1:
        sigma = sigma[np.ix_(*[~gaps] * sigma.ndim)]
    return array[..., ~gaps], y[~gaps], sigma
