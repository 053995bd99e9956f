"""Fit by the solver that the user chose, and set the result beside the true optimum."""

import math
from collections.abc import Callable
from dataclasses import replace
from itertools import islice

import numpy as np

from fitline import limits
from fitline.engines.conditioning import probe_loss
from fitline.engines.epochs import Bowl, run_epochs
from fitline.engines.problem import History, Solution, curvature_of
from fitline.errors import FitlineError
from fitline.fitting.diagnosis import Descent, diagnosed
from fitline.fitting.grid_search import search_grid
from fitline.fitting.options import Options
from fitline.fitting.task import Task
from fitline.fitting.terrain import Terrain
from fitline.formula.expression import ONE, ZERO
from fitline.solvers.gradient_descent import GradientDescent
from fitline.solvers.grid import GridSearch
from fitline.solvers.newton import L2
from fitline.solvers.self_scaling import walk_downhill

_USUAL_EPOCHS, _MOST_AUTOMATIC_EPOCHS, _WARM_UP_EPOCHS = 1000, 5000, 20
_SAFE_INFLATION = 1e5  # past this, costs worked out from the curvature lose digits that the rows would keep


def learn(task: Task) -> Solution:
    solver, terrain = solver_of(task.options), Terrain(task)
    if isinstance(solver, GridSearch):
        solution = search_grid(terrain, solver)
    else:
        solution = diagnosed(terrain, descend(terrain, solver))
    task.problem.scale = terrain.problem.scale
    return solution


def solver_of(options: Options) -> GradientDescent | GridSearch:
    """`learning_rate` and `epochs` are short for those of a `GradientDescent`."""
    solver = GradientDescent() if options.solver is None else options.solver
    short = {
        name: value for name in ("learning_rate", "epochs") if (value := getattr(options, name)) is not None
    }
    if not isinstance(solver, GradientDescent | GridSearch):
        raise FitlineError(
            f"solver must be fitline.GradientDescent(...) or fitline.GridSearch(...), not {solver!r}. "
            "Leave it out to have one chosen."
        )
    for name, value in short.items():
        if getattr(solver, name, "none") not in (None, value):
            raise FitlineError(f"{name} = {value!r} conflicts with the solver given. Leave one of them out.")
    return replace(solver, **short)


def descent_history(task: Task, learning_rate: float | None, epochs: int | None) -> History:
    """Mean costs and the user's parameters along a descent on any task. It ends early if it diverges."""
    terrain, chosen = Terrain(task), task.options.solver
    usual = chosen if isinstance(chosen, GradientDescent) else GradientDescent()
    costs, points = descend(
        terrain, replace(usual, learning_rate=learning_rate, epochs=epochs, on_epoch=None)
    ).history
    return History(costs / task.total_weight, terrain.model.user_values(points))


def largest_stable_rate(task: Task, solution: Solution) -> float:
    """Above this, descent cannot settle at the optimum. It is infinite if nothing is free to move."""
    known = task.problem.model.user_values(solution.point) if solution.converged else None
    return Terrain(task, known).stable_rate(getattr(task.options.solver, "momentum", 0.0))


def descend(terrain: Terrain, solver: GradientDescent) -> Descent:
    def report(epoch: int, cost: float) -> None:
        if solver.on_epoch is not None:
            solver.on_epoch(epoch, float(cost) / terrain.task.total_weight)

    if solver.learning_rate is None:
        with np.errstate(all="ignore"):  # a trial step may overflow, and is then shortened
            return _choosing_steps(terrain, solver, report)
    problem, solver = terrain.problem, replace(solver, epochs=solver.epochs or _USUAL_EPOCHS)
    if (solver.epochs or 0) > (most := limits.HISTORY_CELLS // (problem.model.size + 1)):
        raise FitlineError(
            f"{solver.epochs:,} epochs are too many to record: the limit for this formula is {most:,}. "
            "Use fewer, or leave out learning_rate to have the steps chosen."
        )
    exact = problem.quadratic and terrain.best.inflation < _SAFE_INFLATION
    bowl = Bowl(terrain.best.point, terrain.summary_at_best) if exact else None
    rates = solver.learning_rate / (terrain.task.total_weight * terrain.factors**2)
    return Descent(solver, *run_epochs(problem, terrain.start, rates, solver, bowl, report))


def _choosing_steps(
    terrain: Terrain, solver: GradientDescent, report: Callable[[int, float], None]
) -> Descent:
    problem, most = terrain.problem, solver.epochs or _MOST_AUTOMATIC_EPOCHS
    probe = replace(problem, loss=probe_loss(problem.loss, ZERO, ONE))

    def column_sizes(point: np.ndarray) -> np.ndarray:
        return np.sqrt(
            np.diagonal(curvature_of(probe.summarise(point), len(point))) + problem.constraints[L2]
        )

    def report_some(epoch: int, cost: float) -> None:
        if epoch & (epoch - 1) == 0:  # the run's length is not known, so each report waits twice as long
            report(epoch, cost)

    point, past = _warm_up(terrain, solver, min(most // 2, _WARM_UP_EPOCHS))
    for epoch in range(len(past.cost)):
        report_some(epoch, past.cost[epoch])
    costs, points = list(past.cost), list(past.params)
    walk = walk_downhill(lambda at: problem.summarise(at, False), column_sizes, point, problem.constraints)
    for place in islice(walk, most + 1 - len(costs)):
        point, epoch = place.point, len(costs)
        if epoch < most:
            costs.append(place.cost)
            points.append(point)
            report_some(epoch, place.cost)
    return Descent(solver, point, History(np.array(costs), np.array(points)), False)


def _warm_up(terrain: Terrain, solver: GradientDescent, epochs: int) -> tuple[np.ndarray, History]:
    """Momentum and mini-batches need a fixed rate: with none given, they get a few epochs at a safe one."""
    problem, start = terrain.problem, terrain.start
    if epochs and (solver.momentum or solver.batch_size):
        curvatures = np.diagonal(curvature_of(problem.summarise(start), len(start))) + problem.constraints[L2]
        rates = (1 - solver.momentum) / len(start) / np.where(curvatures > 0, curvatures, math.inf)
        point, history, ran_away = run_epochs(
            problem, start, rates, replace(solver, epochs=epochs), None, lambda epoch, cost: None
        )
        if not ran_away and terrain.cost_at(point) < history.cost[0]:
            return point, history
    return start, History(np.empty(0), np.empty((0, len(start))))
