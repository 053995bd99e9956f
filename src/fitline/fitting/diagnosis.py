"""How a descent went, in words: diverging, oscillating, crawling or converged, and what to change."""

import math
from collections.abc import Iterator
from dataclasses import replace
from decimal import ROUND_FLOOR, Context
from typing import NamedTuple

import numpy as np

from fitline.engines.problem import History, Solution, curvature_of
from fitline.errors import counted, listed
from fitline.fitting.terrain import Terrain
from fitline.formula.expression import ONE, node, number, substitute
from fitline.formula.printing import to_text
from fitline.notes import Note
from fitline.solvers.gradient_descent import GradientDescent
from fitline.solvers.newton import EXHAUSTED

_OR_AUTOMATIC = "or leave the rate out to have the steps chosen."
_NARROW = 20  # a valley this much steeper across than along slows descent noticeably


class Descent(NamedTuple):
    solver: GradientDescent
    point: np.ndarray
    history: History
    ran_away: bool


def rounded_down(value: float, digits: int = 4) -> float:
    return float(Context(digits, ROUND_FLOOR).create_decimal(value * (1 - 1e-12)))


def diagnosed(terrain: Terrain, descent: Descent) -> Solution:
    """The solution where a descent ended, with its diagnosis."""
    best, (solver, point, history, _) = terrain.best, descent
    solution = terrain.solution_at(point, history, best, terrain.slack(best.cost))
    convex = terrain.model.predictor.linear and terrain.problem.loss.family not in ("robust", "custom")
    if not convex and not descent.ran_away:  # it may have found another minimum, or a twin of the best one
        nearby = terrain.bottom_near(point)
        local = terrain.solution_at(point, history, nearby, terrain.slack(nearby.cost))
        solution = local if local.converged else solution
    remarks = (*odd_start(terrain), *stability(terrain, solver), _scaling(terrain))
    gap = distance_from_best(terrain, solution)

    if descent.ran_away or (not solution.converged and _is_climbing(terrain, descent, solution.cost)):
        solution = replace(solution, status=EXHAUSTED, root=np.full_like(solution.root, math.nan))
        note = Note("diverged", f"{_diverging(terrain, descent)} {gap}")
    elif not solution.converged:
        state, advice = _short_of_it(terrain, descent)
        epochs = counted(len(history.cost), "epoch")
        note = Note(
            "not_converged",
            f"Gradient descent stopped short of the optimum after {epochs}: {state} {gap} {advice}",
        )
    else:
        remarks = (_converged(terrain, descent, solution), *remarks)
        if solution.cost <= best.cost + 1e4 * terrain.slack(best.cost):
            return replace(solution, remarks=solution.remarks + remarks)
        note = Note(
            "poor_fit", f"Gradient descent settled in a local minimum. {gap} Give a start nearer to it."
        )
    return replace(solution, notes=(*solution.notes, note), remarks=solution.remarks + remarks)


def distance_from_best(terrain: Terrain, solution: Solution) -> str:
    best, model = terrain.best, terrain.model
    if best.unbounded or not best.converged:
        return f"{optimum_in_words(terrain)}."
    gaps = np.abs(model.user_values(solution.point - best.point))
    excess = max(solution.cost - best.cost, 0.0) / terrain.task.total_weight
    furthest = f"{model.names[np.argmax(gaps)]} is off by {gaps.max():.3g}"
    return f"{optimum_in_words(terrain)}; here it is {excess:.3g} more, and {furthest}."


def optimum_in_words(terrain: Terrain) -> str:
    """Its parameters and cost, and for a short formula its equation too."""
    formula, best = terrain.task.formula, terrain.best
    if best.unbounded:
        return "The cost has no minimum: it keeps falling as the coefficients grow"
    if not best.converged:
        return "The cost has no minimum that the usual solver can find"
    reach = np.abs(best.point) * np.sqrt(np.diagonal(curvature_of(terrain.summary_at_best, len(best.point))))
    point = np.where((reach > 0) & (reach < 1e-13 * reach.max()), 0.0, best.point)  # rounding is not shown
    cost = best.cost / terrain.task.total_weight if abs(best.cost) > 1e-9 * terrain.slack(0.0) else 0.0
    where = (
        f"is at {terrain.named(point)}"
        if formula.predictor is not None
        else f"has the coefficients {terrain.named(point)}"
    )
    if formula.predictor is not None and len(best.point) <= 4 and len(formula.text) <= 60:
        values = dict(zip(terrain.model.predictor.parameters, map(number, point), strict=True))
        where = f"is {to_text(substitute(formula.predictor, values, node), 6)} ({terrain.named(point)})"
    return f"The optimum {where}, where the cost is {cost:.6g}"


def _is_climbing(terrain: Terrain, descent: Descent, last_cost: float) -> bool:
    costs, solver = descent.history.cost, descent.solver
    if solver.learning_rate is None:
        return False
    too_fast = solver.learning_rate > terrain.stable_rate(solver.momentum)
    if terrain.problem.quadratic and not solver.batch_size:
        return too_fast and last_cost > costs[-1] * (1 + 1e-12)
    return last_cost > costs[0] + abs(costs[0]) and (too_fast or last_cost > costs.max())


def _diverging(terrain: Terrain, descent: Descent) -> str:
    solver, costs = descent.solver, descent.history.cost / terrain.task.total_weight
    assert solver.learning_rate is not None
    stable = terrain.stable_rate(solver.momentum)
    if solver.learning_rate > stable:
        advice = f"Rates up to {rounded_down(stable):g} are stable: use a smaller one"
    else:
        advice = (
            f"The way there is steeper than the optimum itself: try a rate of {solver.learning_rate / 10:.2g}"
        )
    stopped = f", so it was stopped after {counted(len(costs), 'epoch')}" if descent.ran_away else ""
    return (
        f"Gradient descent diverged: a rate of {solver.learning_rate:g} overshoots, and the cost is "
        f"diverging from its first value of {costs[0]:.6g}{stopped}. {advice}, {_OR_AUTOMATIC}"
    )


def _short_of_it(terrain: Terrain, descent: Descent) -> tuple[str, str]:
    """What it was doing when it stopped, and the remedy."""
    solver, (costs, points) = descent.solver, descent.history
    if solver.learning_rate is None:
        if len(costs) == solver.epochs:
            return "it was still crawling downhill.", "Allow more epochs."
        return (
            "it was crawling, on ground too flat or too rough to go on.",
            "Give a start nearer the optimum.",
        )
    tail = costs[-max(len(costs) // 10, 3) :]
    steps = np.diff(np.vstack((points[-2:], descent.point)) * terrain.factors, axis=0)
    if (np.diff(tail) > 1e-10 * np.abs(tail[1:])).any() or steps[0] @ steps[-1] < 0:
        other = " or larger batches" if solver.batch_size else " or less momentum" if solver.momentum else ""
        return "it is oscillating, each step jumping across the valley.", f"Use a smaller rate{other}."
    stable = terrain.stable_rate(solver.momentum)
    has_room = 2 * solver.learning_rate < stable < math.inf
    faster = f"a larger rate (up to {rounded_down(stable):g} is stable)" if has_room else "momentum"
    return "it is crawling.", f"Use more epochs or {faster}, {_OR_AUTOMATIC}"


def _converged(terrain: Terrain, descent: Descent, solution: Solution) -> str:
    solver, costs = descent.solver, descent.history.cost
    epochs = counted(len(costs), "epoch")
    needed = np.count_nonzero(costs > solution.cost + terrain.slack(solution.cost))
    if solver.learning_rate is None:
        how = f"in {epochs}, scaling the problem and choosing its own steps"
    else:
        how = f"at a rate of {solver.learning_rate:g}, in about {needed:,} of its {epochs}"
    return f"Gradient descent converged {how}. {distance_from_best(terrain, solution)}"


def odd_start(terrain: Terrain) -> Iterator[str]:
    point, origin = terrain.departure
    if origin != "zeros":
        yield f"Zeros are a dead end here, so the descent starts from {origin}: {terrain.named(point)}."


def stability(terrain: Terrain, solver: GradientDescent) -> Iterator[str]:
    stable = terrain.stable_rate(solver.momentum)
    if terrain.problem.loss.family == "quantile":
        yield "No fixed rate is stable at this loss's sharp minimum: a smaller one hops around it closer."
    elif stable < math.inf and not terrain.best.unbounded:
        where = "" if terrain.problem.quadratic else " near the optimum"
        batches = "; mini-batches need less" if solver.batch_size else ""
        yield f"Learning rates up to {rounded_down(stable):g} are stable{where}{batches}."


def _scaling(terrain: Terrain) -> str:
    least, greatest = terrain.steepness
    if greatest <= _NARROW * least or not greatest:
        return "Scaling the columns would not help: the cost is about as steep in every direction."
    valley = "the cost is a narrow valley, in which a fixed rate must be slow"
    if terrain.model.predictor.linear and (scaled := _awkward_terms(terrain)):
        return f"Scaling {listed(scaled)} would help, as {listed(scaled.values())}: {valley}."
    along = np.diagonal(terrain.curvature)
    if terrain.model.predictor.linear or not 0 < _NARROW * along.min() < along.max():
        return f"Scaling the columns would not help much, though {valley}. Momentum would."
    names = np.array(terrain.model.names)[terrain.free]
    return (
        f"Scaling a column would help: the cost is {along.max() / along.min():.3g} times as steep along "
        f"{names[along.argmax()]} as along {names[along.argmin()]}. Choose units that bring those closer."
    )


def _awkward_terms(terrain: Terrain) -> dict[str, str]:
    """Up to three that are far from zero or from unit size, each with its standardised form."""
    task, dense = terrain.task, terrain.model.predictor.dense
    terms = tuple(task.design.bases if task.design else (part for part in dense if part.op != "number"))
    spreads = task.dataset.spreads
    if not all(term in spreads for term in terms):
        spreads = dict(zip(terms, task.dataset.source.spreads(terms), strict=True))
    centres = {term: spreads[term].mean * (ONE in dense) for term in terms if spreads[term].sd > 0}
    sizes = {
        term: math.hypot(spreads[term].mean - centre, spreads[term].sd) for term, centre in centres.items()
    }
    oddness = {term: max(size, 1 / size, abs(centres[term]) / size) for term, size in sizes.items()}
    worst = sorted((term for term in oddness if oddness[term] > 2), key=lambda term: -oddness[term])[:3]
    return {to_text(term): to_text((term - centres[term]) / sizes[term], 4) for term in worst}
