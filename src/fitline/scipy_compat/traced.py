"""Fit a traced function with the compiled kernels and the search, and check it against real calls."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np

from fitline.engines.problem import Problem, Solution, unconstrained
from fitline.engines.threads import InMemory
from fitline.formula.derivatives import derivative, overflow_safe
from fitline.formula.expression import ONE, ZERO, column, parameter, walk
from fitline.formula.losses import SQUARED
from fitline.kernels.rows import NO_VECTOR, Rows
from fitline.models.model import Model, Predictor
from fitline.scipy_compat.curve import Curve, Outcome, inverse_from, sum_of_squares
from fitline.scipy_compat.tracing import Trace, trace
from fitline.scipy_compat.ufuncs import Step, expression_of
from fitline.search import find_minimum
from fitline.solvers.newton import EPSILON, HELD, NOT_FINITE

_OBSERVED, _WEIGHT = column("y"), column("scale") ** 2
_ROWS_COMPARED_FIRST = 4096


def fit_traced(
    curve: Curve, start: np.ndarray, constraints: np.ndarray, jac: Callable[[np.ndarray], np.ndarray] | None
) -> Outcome | None:
    """None if the function cannot be traced, or if it or `jac` does something other than its trace."""
    made = trace(curve)
    size = len(start)
    model = None if made is None else _model(tuple(made.steps), size, len(made.constants))
    if made is None or model is None:
        return None
    problem = _problem(made, model, constraints)
    first = np.concatenate((curve.first, made.constants)) if made.constants else curve.first
    if not _agrees_at_first(problem, curve, first):
        return None
    start = np.concatenate((start, made.constants)) if made.constants else start
    solution = find_minimum(problem, start, search=bool(problem.model.predictor.columns))
    point = solution.point[:size]
    if solution.status == NOT_FINITE or not _agrees_at_answer(problem, curve, solution):
        return None

    def jacobian() -> np.ndarray:
        slopes = problem.model.predictor.dense[:size]
        return curve.whitened(
            problem.model.values(slopes, problem.source.sample(len(curve.y)), solution.point)
        )

    if jac is not None:
        exact = jacobian()
        if not (np.abs(jac(point) - exact).max(axis=1) <= 1e-6 * np.abs(exact).max(axis=1)).all():
            return None
    return Outcome(
        point,
        solution.cost,
        solution.history.cost,
        solution.status,
        curve.calls + len(solution.history.cost),
        None if len(solution.null_space) else inverse_from(solution, size, 1e24),
        jacobian,
        EPSILON * len(curve.y),
        tuple(note.message for note in solution.notes),
    )


@lru_cache(maxsize=256)
def _model(steps: tuple[Step, ...], size: int, constants: int) -> Model | None:
    """None if a parameter is missing, as it may act by some way that the trace did not see."""
    score = overflow_safe(expression_of(steps))
    parameters = tuple(parameter(str(k)) for k in range(size + constants))
    if not set(parameters[:size]).issubset(walk(score)):
        return None
    slopes = tuple(derivative(score, by) for by in parameters[:size]) + (ZERO,) * constants
    names = tuple(f"p[{k}]" if k < size else f"constant {k - size + 1}" for k in range(len(parameters)))
    return Model(Predictor((score,), slopes, (), parameters), names, NO_VECTOR)


def _problem(made: Trace, model: Model, constraints: np.ndarray) -> Problem:
    curve, size = made.curve, constraints.shape[1]
    if made.constants:
        constraints = np.hstack((constraints, unconstrained(len(made.constants))))
        constraints[HELD, size:] = 1
    columns, weight, variation = {**made.columns, "y": curve.y}, ONE, 0.0
    if curve.scales is None:
        variation = curve.magnitude - float(np.add.reduce(curve.y)) ** 2 / len(curve.y)
        variation *= variation > 1e-9 * curve.magnitude  # at 0, the search works it out with care
    else:
        columns["scale"], weight = curve.scales, _WEIGHT
    source = InMemory(Rows(columns, len(curve.y)), None)
    return Problem(
        model, SQUARED, source, _OBSERVED, weight, constraints, curve.magnitude, variation=variation
    )


def _agrees_at_first(problem: Problem, curve: Curve, first: np.ndarray) -> bool:
    """On some rows. Values that are not finite show nothing, as the search will leave there."""
    rows = problem.source.sample(len(curve.y))
    rows = rows.between(0, min(rows.count, _ROWS_COMPARED_FIRST))
    traced = problem.model.values(problem.model.predictor.scores, rows, first)[0]
    return not sum_of_squares(traced - curve.first_values[: rows.count]) > 1e-14 * sum_of_squares(traced)


def _agrees_at_answer(problem: Problem, curve: Curve, solution: Solution) -> bool:
    """On every row, to within a trace of the misfit, or rounding."""
    called = curve.y - curve.values(solution.point[: len(curve.first)])
    allowed = 1e-14 * solution.cost + 1e-24 * problem.magnitude

    def gap(residuals: np.ndarray) -> float:
        return sum_of_squares(
            called - residuals if curve.scales is None else (called - residuals) * curve.scales
        )

    # The solver's own residuals are free, but are from before its last, tiny step. They must be close in any
    # case, as the call may have overwritten an array that the trace reads.
    assert solution.residuals is not None
    rough = gap(solution.residuals)
    if not allowed < rough < 1e6 * allowed:
        return rough <= allowed
    rows = problem.source.sample(len(curve.y))
    return gap(problem.values(rows, solution.point, SQUARED.residual)[0]) <= allowed
