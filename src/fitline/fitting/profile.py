"""Profile-likelihood intervals: move one parameter, fit the rest again, and see when the fit gets worse."""

import math
from collections.abc import Callable
from dataclasses import replace

from fitline.engines.problem import curvature_of
from fitline.errors import FitlineError
from fitline.fitting.optimise import refit
from fitline.fitting.task import Task, task_for
from fitline.inference.record import Record
from fitline.inference.wald import critical_value, wald_intervals

_MOST_TRIALS = 80


def profile_intervals(record: Record, task: Task, level: float) -> dict[str, tuple[float, float]]:
    """An end is a bound if the profile reaches it, and infinite if the fit never gets worse enough."""
    family = record.loss.family
    if family not in ("squared", "classes", "counts"):
        raise FitlineError(
            f'The {record.loss.name} loss is not a likelihood, so it has no profile. Use "bootstrap".'
        )
    intervals = wald_intervals(record, level)
    if task.problem.quadratic and not task.options.bounds:
        return intervals  # the cost is a parabola, so the two agree exactly
    # The rise in cost that one standard error brings.
    unit = 0.5 if family != "squared" else 1.0 if record.sigma else record.statistics.scale**2
    reach = critical_value(level, record.error_dof)
    for index, name in enumerate(record.model.names):
        value, limits = float(record.values[index]), task.options.bounds.get(name, (-math.inf, math.inf))
        if name in record.fixed or not unit > 0 or (math.isnan(record.errors[index]) and value not in limits):
            continue
        step = record.errors[index] if value not in limits else _error_if_alone(record, task, name, unit)
        low, high = (
            _end(_distance(record, task, name, unit), value, side * reach * step, limit, reach)
            for side, limit in zip((-1, 1), limits, strict=True)
        )
        intervals[name] = (low, high)
    return intervals


def _error_if_alone(record: Record, task: Task, name: str, unit: float) -> float:
    index, factor = record.model.own_coordinate(name)
    curvature = curvature_of(task.problem.summarise(record.point), record.model.size)[index, index]
    return factor * math.sqrt(2 * unit / curvature) if curvature > 0 else 1.0


def _distance(record: Record, task: Task, name: str, unit: float) -> Callable[[float], float]:
    """How many standard errors' worth of cost it takes to hold the parameter at a value."""
    options = replace(
        task.options,
        fixed={**task.options.fixed, name: record.values[record.model.names.index(name)]},
        start={},
    )
    problem = task_for(task.formula, task.dataset, options).problem
    index, factor = problem.model.own_coordinate(name)
    best = record.statistics.cost * task.total_weight
    known = [problem.model.point_for(record.values)]

    def distance(value: float) -> float:
        start = min(known, key=lambda point: abs(point[index] * factor - value)).copy()
        start[index] = value / factor
        solution = refit(problem, problem.within_bounds(start))
        if math.isfinite(solution.cost):
            known.append(solution.point)
        return math.sqrt(max(solution.cost - best, 0.0) / unit)

    return distance


def _end(distance: Callable[[float], float], value: float, step: float, limit: float, reach: float) -> float:
    """Walk out in growing steps until the distance passes `reach`, then close in."""
    near, near_distance, far, far_distance = value, 0.0, math.nan, math.nan
    trial = value + step / 2
    for turn in range(_MOST_TRIALS):
        trial = min(trial, limit) if step > 0 else max(trial, limit)
        found = distance(trial)
        if abs(found - reach) < 1e-8 * reach or (found < reach and trial == limit):
            return trial
        if found < reach:
            near, near_distance = trial, found
        else:
            far, far_distance = trial, found
        if math.isnan(far):
            if abs(near - value) > 1e9 * abs(step):
                break
            trial = value + (near - value) * min(1.05 * reach / max(found, 1e-9), 3.0) ** (1 + turn // 6)
        elif abs(far - near) < 1e-10 * abs(far - value):
            return near
        else:
            share = (reach - near_distance) / (far_distance - near_distance)
            trial = near + (far - near) * (share if 0 < share < 1 and turn % 4 < 3 else 0.5)
    return math.copysign(math.inf, step) if math.isnan(far) else trial
