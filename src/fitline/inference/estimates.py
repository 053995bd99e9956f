"""Quantities that follow from a fit: functions of its parameters, and the x that gives a y."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fitline.errors import FitlineError, FormulaError, listed, nearest
from fitline.formula.derivatives import derivative
from fitline.formula.expression import leaves, node, parameter, substitute
from fitline.formula.parser import parse_expression
from fitline.formula.tokens import quoted
from fitline.inference import prediction
from fitline.inference.record import Record
from fitline.inference.wald import critical_value
from fitline.kernels.rows import Rows

_GRID = 4097
_CURVE = Callable[[np.ndarray], np.ndarray]


class Estimate(NamedTuple):
    """A value with its standard error and the ends of its interval."""

    value: float
    stderr: float
    low: float
    high: float


def derive(record: Record, text: str, level: float) -> Estimate:
    """By the delta method, so correlations between parameters count."""
    expression, known = parse_expression(text), record.model.names
    names = leaves("name", expression)
    for name in names:
        if name not in known:
            close = nearest(name, known)
            hint = f"Did you mean {quoted(close)}?" if close else f"They are {listed(map(quoted, known))}."
            raise FormulaError(f"{quoted(name)} is not a parameter of this fit. {hint}")
    used, inputs = [known.index(name) for name in names], tuple(map(parameter, names))
    expression = substitute(expression, {node("name", value=name): parameter(name) for name in names})
    outputs = (expression, *(derivative(expression, by) for by in inputs))
    value, *slopes = Rows({}, 1).values(outputs, inputs, record.values[used])[:, 0].tolist()
    if not math.isfinite(value):
        raise FitlineError(f"{text} is infinite or undefined at the fitted values.")
    defined = all(
        name in record.fixed or math.isfinite(record.errors[j]) for name, j in zip(names, used, strict=True)
    )
    stderr = (
        float(np.linalg.norm(record.model.user_values(record.root)[:, used] @ slopes))
        if defined
        else math.nan
    )
    reach = critical_value(level, record.error_dof) * stderr
    return Estimate(value, stderr, value - reach, value + reach)


def solve(record: Record, y: float, level: float) -> list[Estimate]:
    """Each crossing of `y`, with limits where the band around the curve stops holding `y`.

    The band is that of one new observation, of average weight. Where a fit has none (a classifier,
    counts, quantiles), it is that of the curve.
    """
    variables, label = record.predictors, record.formula.response_label
    if len(variables) != 1 or variables[0].kind not in ("number", "date") or len(record.classes) > 2:
        used = listed(variable.name for variable in variables) or "none"
        raise FitlineError(f"solve needs a single curve over one numeric column, and this fit uses {used}.")
    if not isinstance(y, int | float | np.number) or not math.isfinite(y):
        raise FitlineError(f"solve takes one finite value of {label}, not {y!r}.")
    name, weighting = variables[0].name, record.sigma or record.weights
    kind = "prediction" if record.loss.family in ("squared", "robust") else "confidence"

    def rows_at(x: np.ndarray) -> Rows:
        typical = {weighting: np.full(len(x), record.ranges[weighting].mean)} if weighting else {}
        return Rows(typical | {name: x}, len(x))

    def gap(x: np.ndarray) -> np.ndarray:
        return prediction.evaluate(record, rows_at(x), record.loss.means[-1:])[0] - y

    def outside_band(x: np.ndarray) -> np.ndarray:
        low, high = prediction.interval(record, rows_at(x), kind, level)
        return np.maximum(low - y, y - high)

    low, high = record.ranges[name][:2]
    grid = _grid(low, high)
    roots = _crossings(gap, grid)
    if not roots:
        reached = gap(grid) + y
        raise FitlineError(
            f"No {name} in the data's range ({low:.6g} to {high:.6g}) gives {label} = {y:g}: "
            f"there the curve runs from {np.nanmin(reached):.6g} to {np.nanmax(reached):.6g}."
        )
    estimates = []
    for root in roots:
        step = 1e-6 * (min(high - low, abs(root)) or high - low)
        rise = np.ptp(gap(np.array([root - step, root + step])))
        width = np.ptp(prediction.interval(record, rows_at(np.array([root])), kind, level))
        stderr = float(width * step / rise / critical_value(level, record.error_dof)) if rise else math.inf
        ends = [
            _band_edge(outside_band, root, side * (high - low)) if width >= 0 else math.nan
            for side in (-1, 1)
        ]
        estimates.append(Estimate(root, stderr, *ends))
    return estimates


def _grid(low: float, high: float) -> np.ndarray:
    """Even steps, and ever finer ones towards the low end, for an x that spans decades."""
    return np.union1d(np.linspace(low, high, _GRID), low + (high - low) * np.geomspace(1e-15, 1e-2, 256))


def _crossings(gap: _CURVE, grid: np.ndarray) -> list[float]:
    values = gap(grid)
    noise = 1e-13 * np.median(np.abs(np.nan_to_num(values)))
    signs = np.sign(values)
    signs[[0, -1]] *= (
        np.abs(values[[0, -1]]) > noise
    )  # a solution at an end of the range may round either way
    roots = grid[(signs == 0) & (np.append(1, signs[:-1]) != 0)].tolist()
    for k in np.flatnonzero(signs[:-1] * signs[1:] < 0):
        root = _narrowed(gap, grid[k], grid[k + 1])
        if (
            abs(gap(np.array([root]))[0]) <= noise + 1e-3 * np.abs(values[k : k + 2]).min()
        ):  # not a pole or a jump
            roots.append(root)
    roots.sort()
    return [
        root
        for k, root in enumerate(roots)
        if not k or root - roots[k - 1] > 1e-9 * (abs(root) + abs(roots[k - 1]))
    ]


def _narrowed(curve: _CURVE, inside: float, outside: float) -> float:
    """The first change of sign on the way from `inside` to `outside`."""
    for _ in range(7):
        x = np.linspace(inside, outside, 129)
        signs = np.sign(curve(x))
        k = int(np.argmax(signs != signs[0])) or len(x) - 1
        inside, outside = x[k - 1], x[k]
    return float(inside)


def _band_edge(outside_band: _CURVE, root: float, span: float) -> float:
    """Infinite if the band holds y for a thousand times the data's range."""
    x = root + span * np.append(0.0, np.geomspace(1e-12, 1e3, _GRID))
    beyond = ~(outside_band(x[1:]) <= 0)
    if not beyond.any():
        return math.copysign(math.inf, span)
    k = int(np.argmax(beyond))
    return _narrowed(outside_band, x[k], x[k + 1])
