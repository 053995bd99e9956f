"""A solved task → its record."""

import math

import numpy as np

from fitline.engines.problem import Solution
from fitline.fitting.last_digits import refined_values
from fitline.fitting.task import Task
from fitline.fitting.verdict import at_bounds, judge
from fitline.formula.losses import Y
from fitline.inference.class_scores import class_scores_of
from fitline.inference.covariance import covariance_root
from fitline.inference.record import Record, Statistics
from fitline.inference.redundancy import redundancy_notes, redundant_groups
from fitline.inference.statistics import statistics_of
from fitline.inference.wald import column_lengths


def record_of(task: Task, solution: Solution) -> Record:
    problem, options, dataset, formula = task.problem, task.options, task.dataset, task.formula
    model = problem.model
    if task.design is None or options.descends or options.bounds or not solution.converged:
        values = model.user_values(solution.point)
    else:
        values = refined_values(problem, solution, task.design, formula.offset)

    rank = model.size - len(options.fixed) - len(solution.null_space)
    if options.l1:
        rank = int(np.count_nonzero(solution.point))
    known_noise = options.sigma is not None
    statistics = statistics_of(
        problem,
        solution,
        rank,
        dataset.spreads[formula.response],
        task.total_weight,
        formula.intercept,
        known_noise,
    )
    root, error_dof = covariance_root(problem, solution, statistics, known_noise)
    errors = column_lengths(model.user_values(root))

    notes = [*dataset.notes, *solution.notes]
    if len(solution.null_space):
        groups = redundant_groups(model, solution.null_space)
        errors[np.logical_or.reduce([mask for mask, _ in groups])] = math.nan
        notes += redundancy_notes(model, values, groups)
    at_bound = tuple(at_bounds(task, values)) if options.bounds else ()
    for name in (*options.fixed, *at_bound, *solution.unbounded):
        errors[model.names.index(name)] = math.nan
    notes += judge(task, solution, statistics, values, errors)

    return Record(
        formula=formula,
        variables=dataset.variables,
        ranges={part.value: spread for part, spread in dataset.spreads.items() if not part.args},
        response_spread=dataset.spreads[formula.response],
        classes=dataset.classes,
        design=task.design,
        model=model,
        loss=problem.loss,
        point=solution.point,
        root=root,
        values=values,
        errors=errors,
        error_dof=error_dof,
        statistics=statistics,
        converged=solution.converged,
        notes=tuple(notes),
        fixed=tuple(options.fixed),
        at_bound=at_bound,
        sigma=options.sigma,
        weights=options.weights,
        l1=options.l1,
        l2=options.l2,
        remarks=solution.remarks + _remarks(task, solution, statistics),
        class_scores=class_scores_of(problem, solution, statistics.cost) if dataset.classes else None,
    )


def _remarks(task: Task, solution: Solution, statistics: Statistics) -> tuple[str, ...]:
    problem, response = task.problem, task.dataset.spreads[task.formula.response]
    remarks: tuple[str, ...] = ()
    if task.options.penalised:
        remarks += ("A penalty shrinks the coefficients on purpose, so they have no standard errors.",)
    if problem.loss.family == "squared" and (response.low, response.high) == (0, 1):
        if problem.spreads(solution.point, Y * (1 - Y))[0].high == 0:
            remarks += (
                f'{task.formula.response_label} is always 0 or 1: loss="logistic" would fit its probability.',
            )
    elif (
        solution.converged
        and problem.loss.family == "counts"
        and statistics.scale**2 > 1.5 + 4 * math.sqrt(2 / max(statistics.dof, 1))
    ):
        remarks += (
            f"The counts vary more than Poisson counts do: multiply the errors by {statistics.scale:.2g}.",
        )
    return remarks
