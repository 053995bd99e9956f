"""Fit a function that has to be called as it is. The Newton step is the same; NumPy makes its summaries."""

import inspect
import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from fitline.engines.batch import Controls
from fitline.engines.minimise import descend
from fitline.errors import FitlineError, listed
from fitline.formula.derivatives import derivative
from fitline.formula.expression import column
from fitline.formula.losses import SECANT_SHARE
from fitline.kernels.rows import Rows
from fitline.kernels.summary import COST, GRADIENT, summary_length
from fitline.scipy_compat.curve import Curve, Outcome, inverse_from, sum_of_squares
from fitline.scipy_compat.differences import Differences
from fitline.solvers.newton import CONVERGED, EPSILON, LOWER, STALLED, UPPER

Jacobian = Callable[[np.ndarray], np.ndarray]

_Z = column("z")  # the squared residual, in units of f_scale
_LOSSES = {
    "soft_l1": 2 * _Z / ((1 + _Z).call("sqrt") + 1),
    "huber": _Z.call("le", 1).call("where", _Z, 2 * _Z.call("sqrt") - 1),
    "cauchy": _Z.call("log1p"),
    "arctan": _Z.call("atan"),
}


def _read_loss(loss: Any) -> Callable[[np.ndarray], np.ndarray] | None:
    """From z to the loss and its first two derivatives; None for least squares."""
    if callable(loss) or loss == "linear":
        return loss if callable(loss) else None
    if loss not in _LOSSES:
        raise FitlineError(f"loss must be a function, or one of {listed(['linear', *_LOSSES])}.")
    slope = derivative(_LOSSES[loss], _Z)
    parts = (_LOSSES[loss], slope, derivative(slope, _Z))
    return lambda z: Rows({"z": z}, len(z)).values(parts)


class _Summariser:
    """Works out derivatives only at a point that the solver could accept."""

    def __init__(
        self, curve: Curve, slopes_at: Callable[..., np.ndarray], options: Mapping[str, Any]
    ) -> None:
        self.curve, self.slopes_at, self.callback = curve, slopes_at, options.get("callback")
        self.loss, self.unit = _read_loss(options.get("loss", "linear")), options.get("f_scale", 1.0)
        self.size, self.lowest = len(curve.first), math.inf
        self.summary = np.zeros(summary_length(self.size, True))
        self.gradient = self.summary[GRADIENT : GRADIENT + self.size]
        self.curvature = self.summary[GRADIENT + self.size :][: self.size**2].reshape(self.size, self.size)
        self.derivatives = self.summary[GRADIENT:]
        self.pulls, self.slopes = curve.y, np.zeros((self.size, 0))
        self.bends: np.ndarray | None = None

    def __call__(self, point: np.ndarray, with_curvature: bool) -> np.ndarray:
        if not with_curvature:  # only asked for at the best point, whose figures we have
            return self.summary
        values = self.curve.values(point)
        residuals = self.curve.whitened(values - self.curve.y)
        cost, pulls, bends = self._weigh(residuals)
        self.summary[COST] = cost if cost <= self.lowest * (1 + 1e-13) else math.inf
        if self.summary[COST] == math.inf:
            return self.summary
        slopes = self.slopes_at(point, values)
        bent = slopes if bends is None else slopes * np.fmax(bends, SECANT_SHARE * pulls / residuals)
        slopes.dot(pulls, self.gradient)
        bent.dot(slopes.T, self.curvature)
        self.derivatives += self.derivatives  # those of r² have a factor of 2
        if not math.isfinite(sum(self.gradient.tolist())):
            return self.summary
        if self.callback is not None and self.lowest < math.inf:
            self._report(point.copy(), cost, residuals)
        self.lowest, self.pulls, self.slopes, self.bends = cost, pulls, slopes, bends
        return self.summary

    def _weigh(self, residuals: np.ndarray) -> tuple[float, np.ndarray, np.ndarray | None]:
        """The cost, and half its first and second derivatives by each residual."""
        if self.loss is None:
            return sum_of_squares(residuals), residuals, None
        z = (residuals / self.unit) ** 2
        losses, slopes, changes = self.loss(z)
        return self.unit**2 * losses.sum(), slopes * residuals, slopes + 2 * changes * z

    def _report(self, point: np.ndarray, cost: float, residuals: np.ndarray) -> None:
        from scipy.optimize import OptimizeResult

        assert self.callback is not None
        progress = OptimizeResult(x=point, cost=cost / 2, fun=residuals, nfev=self.curve.calls)
        try:
            if set(inspect.signature(self.callback).parameters) == {"intermediate_result"}:
                self.callback(intermediate_result=progress)
            else:
                self.callback(point)
        except StopIteration:
            raise RuntimeError("Optimal parameters not found: the callback stopped the fit.") from None

    def jacobian(self) -> np.ndarray:
        return self.slopes if self.bends is None else self.slopes * np.sqrt(self.bends.clip(EPSILON))


def fit_called(
    curve: Curve,
    start: np.ndarray,
    constraints: np.ndarray,
    jac: Jacobian | None,
    options: Mapping[str, Any],
    most_steps: int,
) -> Outcome:
    differences = Differences(curve, constraints[LOWER], constraints[UPPER], options)
    summarise = _Summariser(curve, differences if jac is None else lambda point, _: jac(point), options)
    controls = Controls(10 * curve.precision, 0.0, most_steps, curve.precision**2 * curve.magnitude, 0.0)
    solution = descend(summarise, start, constraints, controls)
    status = solution.status
    if status == STALLED:  # rounding in the function can hide a gain that is nothing beside the errors
        step = solution.root @ (2 * summarise.slopes @ summarise.pulls)
        status = CONVERGED if step @ step * len(curve.y) <= 1e-3 * solution.cost else status
    return Outcome(
        solution.point,
        solution.cost,
        solution.history.cost,
        status,
        len(solution.history.cost),
        inverse_from(solution, len(start), 1e7) if summarise.loss is None else None,
        summarise.jacobian,
        10 * math.sqrt(curve.precision) if jac is None else EPSILON * len(curve.y),
    )
