"""Minimise a loss that has kinks, such as |y - f|, with the Newton step that needs it smooth.

The kinks are rounded over a width that shrinks tenfold at each stage. Once it is clear which rows
sit on a kink, the minimum moves in a straight line as the width shrinks. That line predicts each next
stage, and where it reaches zero width is the exact optimum.
"""

from dataclasses import replace

import numpy as np

from fitline.engines.conditioning import settle
from fitline.engines.minimise import minimise
from fitline.engines.problem import History, Problem, Solution
from fitline.formula.expression import Expr
from fitline.formula.losses import RESIDUAL, Y
from fitline.solvers.newton import CONVERGED, EXHAUSTED, NOT_FINITE

_SHRINK = 0.1
_TRUSTED = 1e-6  # a stage this narrow, beside the residuals, settles the optimum
_SAMPLE = 1000


def typical_size(problem: Problem, point: np.ndarray, part: Expr) -> float:
    """Roughly the median of |part| where it is not zero, and 0 if there is no such row."""
    sizes = np.abs(problem.values(problem.source.sample(_SAMPLE), point, part)[0])
    sizes = np.sort(sizes[sizes > 0])
    return float(sizes[len(sizes) // 2]) if len(sizes) else 0.0


def sharpen(problem: Problem, start: np.ndarray, ill_conditioned: bool, narrowest: float = 1e-10) -> Solution:
    """The limit of the minimum as the loss's SCALE goes to 0. Its cost and residuals are the last stage's.

    `narrowest` is the last width, as a share of the typical residual.
    """
    spread = typical_size(problem, start, RESIDUAL)
    level = typical_size(problem, start, Y) or spread or 1.0
    width, guess, trusted = max(spread, 1e-6 * level), start, False
    stages: list[Solution] = []
    while True:
        stage = replace(problem, scale=width)
        solution = minimise(stage, guess)
        if solution.status == NOT_FINITE and stages:
            solution = minimise(stage, stages[-1].point)
        if solution.status == NOT_FINITE:
            return solution
        stages.append(settle(stage, solution) if ill_conditioned else solution)
        if width <= _TRUSTED * spread or width <= narrowest * spread:
            spread = typical_size(problem, solution.point, RESIDUAL)  # a wild row may have inflated it
        trusted |= solution.converged and width <= max(max(_TRUSTED, narrowest) * spread, 1e-11 * level)
        if width <= max(narrowest * spread, 1e-13 * level):
            break
        width, guess = width * _SHRINK, _ahead(problem, stages, _SHRINK)
    costs, points = zip(*(stage.history for stage in stages), strict=True)
    return replace(
        stages[-1],
        point=_ahead(problem, stages, _SHRINK / (1 - _SHRINK)),
        status=CONVERGED if trusted else EXHAUSTED,
        history=History(np.concatenate(costs), np.vstack(points)),
    )


def _ahead(problem: Problem, stages: list[Solution], share: float) -> np.ndarray:
    """Further along the line of the last two stages. What a penalty has set to zero stays there."""
    last, before = stages[-1].point, stages[-2:][0].point
    return problem.within_bounds(last + share * (last - before) * (last != 0))
