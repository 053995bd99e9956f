"""Classes and counts, whose likelihood has no maximum if some rows can be predicted for certain."""

import math
from dataclasses import replace

import numpy as np

from fitline.engines.conditioning import probe_loss, settle
from fitline.engines.minimise import minimise, minimise_from_afar
from fitline.engines.problem import Problem, Solution, curvature_of, gradient_of
from fitline.engines.recession import Cone, unsettled
from fitline.engines.scores import Solver
from fitline.errors import counted, listed
from fitline.fitting.zero_means import along_the_edge
from fitline.formula.expression import ONE, leaves
from fitline.formula.losses import F, Y
from fitline.inference.covariance import design_of
from fitline.notes import Note
from fitline.solvers.newton import CONVERGED, LOWER, NOT_FINITE, UPPER

_STEPS = 60  # each takes a separated row's margin up by 1 or more
_CERTAIN = 25.0  # the margin of a row that no longer bears on the other coefficients
_NEAREST = math.log(99)  # the margin of the rows nearest to a boundary that separates them all
_MOST_LEVELS_SAMPLED = 100
_ADVICE = "Predictions are usable. For finite estimates, add rows or a penalty such as l2=0.01."


def fit_unless_separated(problem: Problem, start: np.ndarray, solve: Solver) -> Solution:
    """What `solve` finds, if there is a minimum to find."""
    if problem.loss.family == "counts" and not problem.model.predictor.linear:
        return along_the_edge(problem, solve(problem, start))
    if problem.penalised:
        return solve(problem, start)
    if not problem.model.predictor.linear:
        return _curved_boundary(problem, solve(problem, start))

    # Classes that overlap in a sample overlap in the table. But it has few rows of each of many levels.
    enough, predictor = max(2000, 20 * len(start)), problem.model.predictor
    whole = (
        problem.source.count <= 10 * enough or predictor.width - len(predictor.dense) > _MOST_LEVELS_SAMPLED
    )
    part = problem if whole else problem.on_sample(enough)
    trial = minimise_from_afar(part, start, _STEPS)
    overlaps = trial.status == NOT_FINITE or (trial.converged and _is_firm(part, trial))
    if not overlaps and (limit := _limit(problem, start, part, trial)):
        return limit
    if part is problem and trial.converged:
        return settle(problem, trial)
    return solve(problem, start)


def _is_firm(problem: Problem, trial: Solution) -> bool:
    """Whether no pivot of the curvature is tiny, as it becomes along a separating direction."""
    if problem.model.to_user is None or trial.inflation == math.inf:  # only terms have scaled columns
        return False
    return bool(np.diagonal(trial.root).max() ** 2 * problem.magnitude < 1e4 * problem.source.count)


def _limit(problem: Problem, start: np.ndarray, part: Problem, trial: Solution) -> Solution | None:
    """Where the fit is heading, if the rows are separated."""
    boxed = np.isfinite(problem.constraints[LOWER]) & np.isfinite(problem.constraints[UPPER])
    design = design_of(replace(problem.holding(boxed), weight=ONE), trial.point)
    axes = _axes(problem, design)
    cone = Cone(problem, part, axes, unsettled(part, trial.point, axes))
    direction = cone.direction() if len(cone.basis) else None
    if direction is None:
        return None
    free = axes.any(axis=0)
    origin = np.where(free, start, design.point)
    if len(cone.basis) == len(axes):
        widest = cone.direction(_standardised_units(problem, axes))
        solution = _boundary(cone, origin * ~free, direction if widest is None else widest)
    else:
        solution = _finite_part(cone, origin, direction)
    inside = problem.within_bounds(solution.point)
    if (crossed := inside != solution.point).any():
        return fit_unless_separated(problem.holding(crossed), np.where(crossed, inside, start), minimise)
    solution.null_space = design.null_space
    return solution


def _axes(problem: Problem, design: Solution) -> np.ndarray:
    return design.root[design.root.any(axis=1)] * math.sqrt(problem.source.count)


def _standardised_units(problem: Problem, axes: np.ndarray) -> np.ndarray:
    """Mixtures of the axes that are orthonormal as coefficients of the user's columns, standardised."""
    model, size, scores = problem.model, problem.model.size, len(problem.loss.scores)
    probe = replace(problem, loss=probe_loss(problem.loss, ONE, ONE), weight=ONE)
    moments = probe.summarise(np.zeros(size)) / problem.source.count
    means, products = gradient_of(moments, size), curvature_of(moments, size)
    covariance = products - np.outer(means, means)
    varies = np.diagonal(covariance) > 1e-15 * np.diagonal(products)
    columns = np.linalg.inv(model.user_values(np.eye(size))) * varies
    deviations = np.sqrt(np.sum(columns @ covariance * columns, axis=1).clip(min=0))
    slopes = (model.user_values(axes) * deviations).reshape(len(axes), scores, -1)
    level = 1e-4 * (axes * means).reshape(slopes.shape).sum(axis=2, keepdims=True)  # all but free
    by_class = np.pad(np.concatenate((slopes, level), axis=2), ((0, 0), (1, 0), (0, 0)))
    by_class -= by_class.mean(axis=1, keepdims=True)  # so that no class is special
    return np.linalg.inv(np.linalg.qr(by_class.reshape(len(axes), -1).T, mode="r")).T


def _boundary(cone: Cone, origin: np.ndarray, direction: np.ndarray) -> Solution:
    problem = cone.problem
    point = origin + cone.distance(origin, direction, _NEAREST)[0] * direction
    there = minimise(problem.holding(np.arange(len(point))), point)
    return _separated(
        problem, there, "This is the boundary with the widest margin, scaled to give the nearest rows 99%."
    )


def _separated(problem: Problem, solution: Solution, choice: str) -> Solution:
    note = Note(
        "separated",
        "The classes are perfectly separated: the boundary misclassifies no row, so the coefficients have no "
        f"finite estimate and no standard errors. {choice} {_ADVICE}",
    )
    return replace(
        solution,
        status=CONVERGED,
        root=np.full_like(solution.root, math.nan),
        inflation=1.0,
        unbounded=problem.model.names,
        notes=(note,),
    )


def _finite_part(cone: Cone, point: np.ndarray, direction: np.ndarray) -> Solution:
    """Fit the rows that overlap, with the others moved far enough along `direction` to count for nothing."""
    from scipy.linalg import qr

    problem, axes, moves = cone.problem, cone.axes, cone.basis @ cone.axes
    reach = np.linalg.norm(axes, axis=0)
    free = reach > 0
    _, pivots = qr(moves / np.where(free, reach, 1.0), mode="r", pivoting=True)
    finite = problem.holding(~free).holding(pivots[: len(moves)])  # one coefficient for each endless move
    for _ in range(20):
        point = point - cone.basis @ np.linalg.solve(axes[:, free].T, point[free]) @ moves
        point = point + cone.distance(point, direction, _CERTAIN)[0] * direction
        solution = settle(finite, minimise_from_afar(finite, point))
        point = solution.point
        further, count = cone.distance(point, direction, _CERTAIN)
        if abs(further) < 2:
            break
    return _partly_separated(problem, solution, moves, axes, count)


def _partly_separated(
    problem: Problem, solution: Solution, moves: np.ndarray, axes: np.ndarray, count: int
) -> Solution:
    """`moves` change the scores of `count` certain rows alone. What they change has no estimate."""
    model = problem.model
    shares = [np.linalg.norm(model.user_values(each), axis=0) for each in (moves, axes)]
    endless = np.flatnonzero(shares[0] > 1e-7 * shares[1])
    names = tuple(model.names[j] for j in endless)
    return replace(solution, unbounded=names, notes=(_partial_note(problem, endless, count),))


def _partial_note(problem: Problem, endless: np.ndarray, count: int) -> Note:
    model, predictor = problem.model, problem.model.predictor
    places = (endless if model.places is None else model.places[endless]) % predictor.width
    slots = tuple(slot for slot, _ in predictor.categories)
    ends = [spread.high for spread in problem.source.spreads(slots)] if slots else []
    first_dense = predictor.width - len(predictor.dense)
    parts = [
        predictor.dense[place - first_dense]
        if place >= first_dense
        else slots[min(np.searchsorted(ends, place), len(slots) - 1)]
        for place in places
    ]
    columns, rows = listed(leaves("column", *parts)), counted(count, "row")
    if problem.loss.family == "counts":
        cause = f"The counts are separated by {columns}: {rows} with counts of 0 can be fitted exactly"
    else:
        cause = f"The classes are quasi-separated by {columns}: in {rows} a class is ruled out with certainty"
    names = listed(model.names[j] for j in endless) + (" has" if len(endless) == 1 else " have")
    return Note("separated", f"{cause}, so {names} no finite estimate and no standard error. {_ADVICE}")


def _curved_boundary(problem: Problem, solution: Solution) -> Solution:
    """A curved formula has no widest margin. A slight penalty on the scores keeps it finite instead."""
    loss, margin = problem.loss, (2 * Y - 1) * F
    margins, certain = problem.spreads(solution.point, margin, margin.call("gt", _CERTAIN / 2))
    if solution.status == NOT_FINITE or not certain.high:
        return solution
    if margins.low <= 0 or solution.cost > 1e-6 * problem.magnitude:
        design = design_of(replace(problem, weight=ONE), solution.point)
        axes = _axes(problem, design)
        moves = unsettled(problem, solution.point, axes) @ axes
        bends = moves @ curvature_of(problem.summarise(solution.point), problem.model.size) * moves
        moves = moves[bends.sum(axis=1) < 1e-10 * problem.magnitude]
        if not len(moves):
            return solution
        steady = replace(solution, status=CONVERGED, inflation=design.inflation, null_space=design.null_space)
        return _partly_separated(problem, steady, moves, axes, round(certain.total))
    for strength in (1e-5, 1e-8, 1e-11):
        restrained = loss._replace(
            value=loss.value + strength / 2 * F**2,
            slopes=(loss.slopes[0] + strength * F,),
            curvatures=(loss.curvatures[0] + strength,),
        )
        point = minimise(replace(problem, loss=restrained), solution.point).point
        if problem.spreads(point, margin)[0].low > 0:
            solution = minimise(problem.holding(np.arange(len(point))), point)
            break
    return _separated(problem, solution, "This is one of many such boundaries.")
