"""The covariance of the parameters, by the method that suits the loss."""

import math

import numpy as np

from fitline.engines.problem import Problem, Solution
from fitline.inference.record import Statistics
from fitline.solvers.newton import L1, L2


def covariance_root(
    problem: Problem, solution: Solution, statistics: Statistics, known_noise: bool
) -> tuple[np.ndarray, float]:
    """R with covariance RᵀR, and the degrees of freedom of the t distribution that goes with it."""
    family, root = problem.loss.family, solution.root
    if problem.constraints[L1 : L2 + 1].any():
        return np.full((1, len(root)), math.nan), math.inf
    if family in ("classes", "counts"):  # the cost is minus the log-likelihood
        return root, math.inf
    if known_noise:
        return math.sqrt(2) * root, math.inf
    return math.sqrt(2) * statistics.scale * root, statistics.dof
