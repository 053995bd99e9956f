"""Minimise a loss that has kinks, such as |y - f|, with the Newton step that needs it smooth.

The kinks are rounded over a width that shrinks tenfold at each stage. Once it is clear which rows
sit on a kink, the minimum moves in a straight line as the width shrinks. That line predicts each next
stage, and where it reaches zero width is the exact optimum.
"""

from dataclasses import replace

import numpy as np

from fitline.engines.conditioning import settle
from fitline.engines.minimise import minimise
from fitline.engines.near_rows import NearRows
from fitline.engines.problem import History, Problem, Solution
from fitline.engines.scores import Solver, offset_of
from fitline.formula.expression import Expr, column
from fitline.formula.losses import RESIDUAL, Y, depends_on_residual_alone
from fitline.kernels.rows import Rows
from fitline.solvers.newton import CONVERGED, EXHAUSTED, LOWER, NOT_FINITE, UPPER

Widths = tuple[float, float]  # the first and the last, as shares of the typical residual

ALL_WIDTHS = (1.0, 1e-10)
MANY_ROWS = 20_000
_SHRINK = 0.1
_TRUSTED = 1e-6  # a stage this narrow, beside the residuals, settles the optimum
_SAMPLE = 1000
_LEFT = "\0residual"  # no table has a column of this name


def typical_size(problem: Problem, point: np.ndarray, part: Expr) -> float:
    """Roughly the median of |part| where it is not zero, and 0 if there is no such row."""
    return _median_and_mean(problem, point, part)[0]


def _median_and_mean(problem: Problem, point: np.ndarray, part: Expr) -> tuple[float, float]:
    sizes = np.abs(problem.values(problem.source.sample(_SAMPLE), point, part)[0])
    sizes = np.sort(sizes[sizes > 0])
    return (float(sizes[len(sizes) // 2]), float(sizes.sum()) / len(sizes)) if len(sizes) else (0.0, 0.0)


def sharpen(
    problem: Problem, start: np.ndarray, ill_conditioned: bool, widths: Widths = ALL_WIDTHS
) -> Solution:
    """The limit of the minimum as the loss's SCALE goes to 0. Its cost and residuals are not to be used."""
    rest = _left_to_fit(problem, start)
    if rest is None:
        return _sharpen(problem, start, ill_conditioned, widths)
    change = _sharpen(rest, np.zeros(len(start)), ill_conditioned, widths)
    costs, points = change.history
    return replace(change, point=start + change.point, history=History(costs, start + points))


def _left_to_fit(problem: Problem, start: np.ndarray) -> Problem | None:
    """The fit of the start's residuals, where they are small: the widths can then go below y's rounding."""
    rows, predictor = problem.source.rows, problem.model.predictor
    limited = np.isfinite(problem.constraints[[LOWER, UPPER]]).any() or problem.penalised
    if rows is None or limited or not predictor.linear or not depends_on_residual_alone(problem.loss):
        return None
    if typical_size(problem, start, Y) < 30 * typical_size(problem, start, RESIDUAL):
        return None
    left = problem.values(rows, start, RESIDUAL + offset_of(predictor))[0]
    return replace(problem.on_rows(Rows(rows.columns | {_LEFT: left}, rows.count)), response=column(_LEFT))


def _sharpen(problem: Problem, start: np.ndarray, ill_conditioned: bool, widths: Widths) -> Solution:
    if ill_conditioned:
        return _follow(lambda stage, guess: settle(stage, _to_the_end(stage, guess)), problem, start, widths)
    many = problem.source.rows is not None and problem.source.count >= max(MANY_ROWS, 200 * len(start))
    if many and widths is ALL_WIDTHS and problem.loss.family == "quantile" and problem.model.predictor.linear:
        start = _follow(minimise, problem, start, (0.3, 0.03)).point
        near = NearRows(problem, start)
        solution = _follow(near.minimise, problem, start, (0.01, widths[1]))
        if solution.converged and near.still_hold_at(solution.point):
            return solution
    return _follow(_to_the_end, problem, start, widths)


def _to_the_end(stage: Problem, guess: np.ndarray) -> Solution:
    """A few rows decide the last digits, and hardly show in a large table's cost."""
    return minimise(stage, guess, tolerance=1e-24)


def _follow(solve: Solver, problem: Problem, start: np.ndarray, widths: Widths) -> Solution:
    (spread, level), narrowest = _scales(problem, start), 1.01 * widths[1]
    width, guess, trusted = max(widths[0] * spread, 1e-11 * level), start, False
    stages: list[Solution] = []
    while True:
        solution = next_stage(solve, replace(problem, scale=width), guess, stages)
        if solution.status == NOT_FINITE:
            return solution
        if trusted and _is_lost_in_rounding(solution, stages):
            break
        stages.append(solution)
        if (
            width <= max(_TRUSTED, narrowest) * spread
            and (now := _scales(problem, solution.point)[0]) < spread / 100
        ):
            spread = now  # the start was far off
        trusted |= solution.converged and width <= max(max(_TRUSTED, narrowest) * spread, 1.01e-11 * level)
        if width <= max(narrowest * spread, 1e-13 * level):
            break
        width, guess = width * _SHRINK, ahead(problem, stages, _SHRINK)
    return replace(
        stages[-1],
        point=ahead(problem, stages, _SHRINK / (1 - _SHRINK)),
        status=CONVERGED if trusted else EXHAUSTED,
        history=joined_history(stages),
    )


def _scales(problem: Problem, point: np.ndarray) -> tuple[float, float]:
    """The size of the residuals, and that of the numbers whose rounding they carry."""
    median, mean = _median_and_mean(problem, point, RESIDUAL)
    level = typical_size(problem, point, Y) or median or 1.0
    # Most rows may lie on a start that is not the optimum. But wide rounding lets outliers capture a curve.
    if problem.model.predictor.linear:
        return max(median, 0.01 * mean), max(level, 1e-3 * mean)
    return max(median, 0.01 * min(mean, level)), level


def _is_lost_in_rounding(solution: Solution, stages: list[Solution]) -> bool:
    """Each stage should change the cost by a tenth as much as the one before."""
    change, before = solution.cost - stages[-1].cost, stages[-1].cost - stages[-2:][0].cost
    return not solution.converged or abs(change) > abs(before) / 2


def next_stage(solve: Solver, stage: Problem, guess: np.ndarray, stages: list[Solution]) -> Solution:
    """From the guess, or from the last stage if the guess has left the formula's domain."""
    solution = solve(stage, guess)
    return solve(stage, stages[-1].point) if solution.status == NOT_FINITE and stages else solution


def joined_history(stages: list[Solution]) -> History:
    costs, points = zip(*(stage.history for stage in stages), strict=True)
    return History(np.concatenate(costs), np.vstack(points))


def ahead(problem: Problem, stages: list[Solution], share: float) -> np.ndarray:
    """Further along the line of the last two stages. What a penalty has set to zero stays there."""
    last, before = stages[-1].point, stages[-2:][0].point
    return problem.within_bounds(last + share * (last - before) * (last != 0))
