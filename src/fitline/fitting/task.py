"""A formula, a table and options → the problem to solve."""

import math
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fitline.engines.conditioning import probe_loss
from fitline.engines.problem import Problem, curvature_of, gradient_of, unconstrained
from fitline.errors import DataError, FitlineError, FormulaError, counted, listed, nearest
from fitline.fitting.data_terms import constant_parts, data_terms, refuse_rows, survey
from fitline.fitting.loading import Dataset, load
from fitline.fitting.options import Options
from fitline.formula.binding import bind
from fitline.formula.bound import Formula
from fitline.formula.expression import ONE, Expr, column
from fitline.formula.losses import SQUARED, Loss, read_loss
from fitline.formula.parser import mentioned_names
from fitline.formula.printing import to_text
from fitline.models.design import INTERCEPT, Design, design_for
from fitline.models.model import Model, arithmetic_model
from fitline.solvers.newton import HELD, L1, L2, LOWER, UPPER
from fitline.tables import Table, open_table


@dataclass(slots=True, eq=False)
class Task:
    formula: Formula
    options: Options
    dataset: Dataset
    design: Design | None  # of a list of terms
    problem: Problem
    start: np.ndarray  # in the model's coordinates; NaN where the user gave none
    total_weight: float  # summed costs divided by this are means


def open_and_bind(
    text: str, data: Any, options: Options, keys: Collection[str] = ()
) -> tuple[Table, Formula]:
    """`keys` are further columns with a role of their own."""
    if not isinstance(text, str):
        raise FormulaError('The formula comes first, as text: fit("y ~ x", data).')
    reserved = frozenset(keys if options.weighting is None else (*keys, options.weighting))
    table = open_table(
        data,
        mentioned=mentioned_names(text) | reserved,
        sheet=options.sheet,
        decimal=options.decimal,
        date_order=options.date_order,
    )
    return table, bind(
        text, table.names, frozenset((*options.start, *options.bounds, *options.fixed)), reserved
    )


def pose(text: str, data: Any, options: Options) -> Task:
    table, formula = open_and_bind(text, data, options)
    task = task_for(formula, load(table, formula, options), options)
    refuse_hopeless(task)
    return task


def task_for(formula: Formula, dataset: Dataset, options: Options) -> Task:
    weight = weight_of(options)
    survey(dataset, data_terms(formula) + ((weight,) if weight.args else ()))
    design, model = _model(formula, dataset, options)
    loss = _loss(formula, dataset, model, options)
    count, response = dataset.source.count, dataset.spreads[formula.response]
    total_weight = float(count) if weight is ONE else dataset.spreads[weight].total
    magnitude = total_weight * (response.mean * response.mean + response.squares / count)
    constraints, start = _constraints_and_start(model, options)
    problem = Problem(model, loss, dataset.source, formula.response, weight, constraints, magnitude)
    if options.penalised:
        _penalise(problem, options, total_weight)
    return Task(formula, options, dataset, design, problem, start, total_weight)


def weight_of(options: Options) -> Expr:
    if options.sigma is not None:
        return 1 / column(options.sigma) ** 2
    return ONE if options.weights is None else column(options.weights)


def _model(formula: Formula, dataset: Dataset, options: Options) -> tuple[Design | None, Model]:
    if formula.predictor is not None:
        if len(dataset.classes) > 2:
            raise FormulaError(
                f"{formula.response_label} has {len(dataset.classes)} classes, but a formula with parameters draws one "
                "boundary. Use a list of terms, or choose one class with positive= (--positive)."
            )
        return None, arithmetic_model(formula)
    apart = frozenset((*options.fixed, *options.bounds))
    design = design_for(formula, dataset.variables, dataset.classes, None if options.descends else apart)
    if options.penalised and not options.descends:
        apart |= {name for name in design.names if name.rpartition(":")[2] != INTERCEPT}
        design = design_for(formula, dataset.variables, dataset.classes, apart)
    return design, design.model(design.standardise(dataset.spreads, constant_parts(dataset, design.bases)))


def _loss(formula: Formula, dataset: Dataset, model: Model, options: Options) -> Loss:
    if options.loss is None and not dataset.classes:
        return SQUARED
    loss = read_loss(options.loss or "logistic", len(dataset.classes) or 2, model.predictor.linear)
    response = formula.response
    if loss.family == "classes" and not dataset.classes:
        refuse_rows(dataset, response, (response * (response - 1)).call("eq", 0), "is neither 0 nor 1")
        if dataset.spreads[response].sd == 0:
            raise DataError(f"{formula.response_label} has only one class, so there is no boundary to find.")
        dataset.classes = (0, 1)
    if loss.family == "counts" and dataset.spreads[response].low < 0:
        refuse_rows(dataset, response, response.call("ge", 0), "is a count, but it is negative")
    if loss.family == "counts" and dataset.spreads[response].high == 0:
        raise DataError(f"{formula.response_label} is 0 in every row, so it has no rate to fit.")
    if options.sigma is not None and loss.family in ("classes", "counts"):
        raise FitlineError(
            f"The {loss.name} loss sets each row's variance itself, so it takes no sigma. Use weights."
        )
    return loss


def _constraints_and_start(model: Model, options: Options) -> tuple[np.ndarray, np.ndarray]:
    given = {**options.start, **options.fixed}
    for name in (*given, *options.bounds):
        if name not in model.names:
            close = nearest(str(name), model.names)
            hint = f"Did you mean {close}?" if close else f"It has {listed(model.names)}."
            raise FormulaError(f"The formula has no parameter named {name}. {hint}")
    start = np.array([given.get(name, math.nan) for name in model.names])
    if given and model.to_user is not None:
        start = np.where(np.isnan(start), 0.0, start)
        start = model.point_for(start) if options.start else np.full(model.size, math.nan)
    constraints = unconstrained(model.size).copy()
    for name, limits in options.bounds.items():
        index, factor = model.own_coordinate(name)
        constraints[LOWER : UPPER + 1, index] = np.divide(limits, factor)
    for name, value in options.fixed.items():
        index, factor = model.own_coordinate(name)
        constraints[HELD, index], start[index] = 1, value / factor
    return constraints, start


def _penalise(problem: Problem, options: Options, total_weight: float) -> None:
    """Penalties apply to coefficients times their column's standard deviation, which spares an intercept."""
    size = problem.model.size
    if not problem.model.predictor.linear:
        raise FitlineError(
            "l1 and l2 shrink coefficients of columns, so they need a formula that is linear in its parameters."
        )
    moments = (
        replace(problem, loss=probe_loss(problem.loss, ONE, ONE)).summarise(np.zeros(size)) / total_weight
    )
    squares = np.diagonal(curvature_of(moments, size))
    variances = squares - gradient_of(moments, size) ** 2
    variances[variances < 1e-13 * squares] = 0
    problem.constraints[L1] = options.l1 * total_weight * np.sqrt(variances)
    problem.constraints[L2] = options.l2 * total_weight * variances


def refuse_hopeless(task: Task) -> None:
    """Too few rows, or nothing that varies."""
    model, dataset = task.problem.model, task.dataset
    count, free = dataset.source.count, model.size - len(task.options.fixed)
    if count < free and not task.options.penalised:
        noun = "parameter" if task.design is None else "coefficient"
        raise DataError(
            f"{counted(count, 'row')} cannot determine {counted(free, noun)}. Add rows, or use a simpler formula. "
            + " ".join(note.message for note in dataset.notes if note.code == "rows_dropped")
        )
    if task.design is None:
        parts = [column(name) for name in model.predictor.columns]
    else:
        parts = [
            *task.design.bases,
            *(
                column(v.name)
                for v in dataset.variables
                if v.levels and column(v.name) is not task.formula.response
            ),
        ]
    needs_spread = free > 1 or any(variable.levels for variable in dataset.variables)
    if (
        parts
        and needs_spread
        and len(constant_parts(dataset, parts[:1]))
        and len(constant_parts(dataset, parts)) == len(parts)
    ):
        raise DataError(
            f"No predictor varies: {listed(map(to_text, parts))} has one distinct value, so the data lie on a "
            "vertical line and there is no slope to fit. Add rows at other values."
        )
