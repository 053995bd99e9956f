"""Quantities that follow from a fit: functions of its parameters, and the x that gives a y."""

import math
from typing import NamedTuple

import numpy as np

from fitline.errors import FitlineError, FormulaError, listed, nearest
from fitline.formula.derivatives import derivative
from fitline.formula.expression import ONE, ZERO, Expr, column, leaves, node, parameter, substitute
from fitline.formula.parser import parse_expression
from fitline.formula.tokens import quoted
from fitline.inference import prediction
from fitline.inference.crossings import Curve, crossings, narrowed, resolving_grid
from fitline.inference.record import Record
from fitline.inference.wald import column_lengths, critical_value
from fitline.kernels.rows import Rows
from fitline.models.objective import for_rows

_GRID = 4097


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
        column_lengths((record.model.user_values(record.root)[:, used] @ slopes)[:, None]).item()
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

    (mean,) = for_rows(record.loss.means[-1:], record.model.predictor, record.loss, ZERO, ONE)
    slope = derivative(mean, column(name))

    def values(part: Expr, x: np.ndarray) -> np.ndarray:
        return prediction.evaluate(record, rows_at(x), (part,))[0]

    def gap(x: np.ndarray) -> np.ndarray:
        return values(mean, x) - y

    def outside_band(x: np.ndarray) -> np.ndarray:
        low, high = prediction.interval(record, rows_at(x), kind, level)
        return np.maximum(low - y, y - high)

    low, high = record.ranges[name][:2]
    grid = resolving_grid(values, mean, slope, low, high)
    roots = crossings(gap, grid)
    if not roots:
        reached = gap(grid) + y
        raise FitlineError(
            f"No {name} in the data's range ({low:.6g} to {high:.6g}) gives {label} = {y:g}: "
            f"there the curve runs from {np.nanmin(reached):.6g} to {np.nanmax(reached):.6g}."
        )
    estimates = []
    for root in roots:
        rise = 2 * abs(values(slope, np.array([root]))[0])
        width = np.ptp(prediction.interval(record, rows_at(np.array([root])), kind, level))
        stderr = float(width / rise / critical_value(level, record.error_dof)) if rise else math.inf
        ends = [
            _band_edge(outside_band, root, side * (high - low)) if width >= 0 else math.nan
            for side in (-1, 1)
        ]
        estimates.append(Estimate(root, stderr, *ends))
    return estimates


def _band_edge(outside_band: Curve, root: float, span: float) -> float:
    """Infinite if the band holds y for a thousand times the data's range."""
    x = root + span * np.append(0.0, np.geomspace(1e-12, 1e3, _GRID))
    beyond = ~(outside_band(x[1:]) <= 0)
    if not beyond.any():
        return math.copysign(math.inf, span)
    k = int(np.argmax(beyond))
    return narrowed(outside_band, x[k : k + 1], x[k + 1 : k + 2]).item()
