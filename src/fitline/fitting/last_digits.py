"""Recover the digits that raw coefficients lose on the way back from centred ones."""

import math

import numpy as np

from fitline.engines.problem import Problem, Solution
from fitline.formula.expression import ZERO, Expr
from fitline.kernels.doubled import doubled_gradient
from fitline.kernels.simd import WIDTH
from fitline.models.design import Design
from fitline.solvers.newton import EPSILON

_MOST_CELLS = 1_000_000  # with more, rounding is far below any standard error


def refined_values(problem: Problem, solution: Solution, design: Design, offset: Expr | None) -> np.ndarray:
    """The user's coefficients, by iterative refinement where plain arithmetic leaves under 13 digits."""
    model, rows = problem.model, problem.source.rows
    values = model.user_values(solution.point)
    plain = problem.quadratic and not model.predictor.categories and not problem.penalised
    if not plain or rows is None or rows.count * model.size > _MOST_CELLS:
        return values
    reach = math.sqrt(solution.inflation * abs(solution.cost) + problem.magnitude)
    error = EPSILON * (
        abs(model.to_user) @ (np.abs(solution.point) + reach * np.abs(solution.root).sum(axis=0))
    )
    if (error <= 1e-13 * np.abs(values)).all():
        return values

    table = np.zeros((len(design.bases) + 2, rows.count + -rows.count % WIDTH))
    table[:, : rows.count] = rows.values((*design.bases, problem.response - (offset or ZERO), problem.weight))
    centres, scales = model.settings.reshape(2, -1)
    term_scales = np.append(scales, 1.0)[design.factor_lists].prod(axis=1)
    for _ in range(1 if solution.inflation < 1e3 else 3):
        sums = np.zeros((model.size, 2 * WIDTH))
        doubled_gradient(table, design.factor_lists, values, centres, sums)
        if not np.isfinite(sums).all():
            break
        downhill = 2 * term_scales * [math.fsum(parts) for parts in sums.tolist()]
        values = values + model.user_values(solution.root @ downhill @ solution.root)
    return values
