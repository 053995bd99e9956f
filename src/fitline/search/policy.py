"""When to search: always with no start, and otherwise only if the start's outcome is in doubt."""

import math
from dataclasses import replace

import numpy as np

from fitline.engines.problem import Problem, Solution
from fitline.formula.expression import ONE
from fitline.inference.residuals import pattern
from fitline.notes import Note
from fitline.search.equivalents import may_have_strayed
from fitline.search.landscape import Landscape
from fitline.search.origins import blame_origin
from fitline.search.soundness import explains_little, fits_somewhere, is_sound
from fitline.search.starts import ROWS_SEARCHED, in_natural_form, is_lower, local_minimum, searched
from fitline.search.structure import structure_of
from fitline.solvers.newton import NOT_FINITE

SINGULAR = 1e12  # the variance inflation at which a start has failed


def find_minimum(problem: Problem, start: np.ndarray, search: bool = True) -> Solution:
    """The settled minimum of a smooth loss at a fixed scale. `start` is NaN where the user gave none."""
    if not search or problem.model.predictor.linear:
        return local_minimum(problem, np.where(np.isnan(start), 1.0, start))
    solution = _best_minimum(problem, start)
    return blame_origin(problem, solution) if _breakdown(solution) else solution


def _best_minimum(problem: Problem, start: np.ndarray) -> Solution:
    structure, given = structure_of(problem), start.tolist()
    complete = not any(map(math.isnan, given))
    if complete and not structure.kinks:
        solution = local_minimum(problem, start)
        if solution.converged and may_have_strayed(structure, solution.point.tolist(), given):
            solution = in_natural_form(problem, solution, start)
    else:
        solution = searched(problem, start, start)
        if all(math.isnan(given[j]) for j in structure.nonlinear):
            return solution
    if _breakdown(solution) or _explains_little(problem, solution) or pattern(problem, solution) is not None:
        return _second_opinion(problem, solution, start)
    return solution


def _second_opinion(problem: Problem, solution: Solution, start: np.ndarray) -> Solution:
    """Replace a start that failed; if it only led to a lesser optimum, name the better one.

    Where the formula is to blame, as in `a*b*x`, the search finds nothing lower and the start stands.
    """
    held_only = start.copy()
    held_only[list(structure_of(problem).free)] = math.nan
    found = searched(problem, held_only, start)
    finished = found.converged and not solution.converged and not is_lower(problem, solution, found)
    if not finished and not is_lower(problem, found, solution):
        return solution
    if failure := _breakdown(solution) or _accident(problem, solution):
        message = f"The start given {failure}, so a search found these values instead. Leave the start out."
        return replace(found, notes=(Note("start_improved", message),))
    values = zip(problem.model.names, found.point, strict=True)
    message = (
        "The start given leads to a local optimum that misses a pattern in the data. A search found a better "
        f"fit, with {found.cost / solution.cost:.3g} times the cost, at "
        f"{', '.join(f'{name} = {value:.6g}' for name, value in values)}. Leave the start out to get it."
    )
    return replace(solution, notes=(Note("poor_fit", message),))


def _breakdown(solution: Solution) -> str | None:
    if solution.status == NOT_FINITE:
        return "makes the formula or its loss infinite or undefined"
    if not solution.converged:
        return "did not converge"
    if solution.inflation > SINGULAR or len(solution.null_space):
        return "led to a point where a parameter has no effect of its own"
    return None


def _accident(problem: Problem, solution: Solution) -> str | None:
    """Why a local optimum cannot be the one that was meant."""
    with np.errstate(all="ignore"):
        land, point = Landscape.of(problem, ROWS_SEARCHED), problem.inputs(solution.point)
        if not is_sound(land, point):
            return "led to a pole or a spike among the data"
        if _explains_little(problem, solution) and not fits_somewhere(land, point):
            return "led to a curve that explains next to nothing"
    return None


def _explains_little(problem: Problem, solution: Solution) -> bool:
    left, whole = solution.cost, problem.variation
    if problem.loss.family != "squared" or problem.weight is not ONE or not whole:
        observed, residuals, weights = problem.values(
            problem.source.sample(4096),
            solution.point,
            problem.response,
            problem.loss.residual,
            problem.weight,
        )
        centred = observed - weights.dot(observed) / weights.sum()
        left, whole = weights.dot(residuals**2), weights.dot(centred**2)
    return explains_little(left, whole, problem.source.count)
