"""Starting values, from the formula's structure and the data's scales."""

import numpy as np

from fitline.engines.conditioning import settle
from fitline.engines.minimise import minimise_from_afar
from fitline.engines.problem import Problem, Solution


def find_minimum(problem: Problem, start: np.ndarray, search: bool = True) -> Solution:
    """The settled minimum of a smooth loss at a fixed scale. `start` is NaN where the user gave none."""
    return settle(
        problem, minimise_from_afar(problem, problem.within_bounds(np.where(np.isnan(start), 1.0, start)))
    )
