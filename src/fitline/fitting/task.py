"""A formula, a table and options → the problem to solve."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np

from fitline.engines.problem import Problem
from fitline.errors import DataError, FitlineError, FormulaError, counted, listed
from fitline.fitting.constraints import constraints_and_start, penalise
from fitline.fitting.data_terms import data_terms, is_constant, refuse_rows, survey
from fitline.fitting.loading import Dataset, load
from fitline.fitting.options import Options
from fitline.fitting.sizes import precision_of, refuse_out_of_range
from fitline.formula.binding import bind
from fitline.formula.bound import Formula
from fitline.formula.expression import ONE, Expr, column
from fitline.formula.losses import SQUARED, Loss, read_loss
from fitline.formula.parser import mentioned_names
from fitline.formula.printing import to_text
from fitline.models.design import INTERCEPT, Design, design_for
from fitline.models.model import Model, arithmetic_model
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
    dataset = load(table, formula, options)
    try:
        task = task_for(formula, dataset, options)
        refuse_hopeless(task)
    except BaseException:
        dataset.source.release()
        raise
    return task


def task_for(formula: Formula, dataset: Dataset, options: Options) -> Task:
    weight, precision = weight_of(options), precision_of(dataset, options)
    survey(dataset, data_terms(formula) + ((weight,) if weight.args else ()))
    design, model = _model(formula, dataset, options)
    loss = _loss(formula, dataset, model, options)
    refuse_out_of_range(formula, dataset, design, loss, precision)
    count, response = dataset.source.count, dataset.spreads[formula.response]
    total_weight = float(count) if weight is ONE else dataset.spreads[weight].total
    magnitude = total_weight * (response.mean * response.mean + response.squares / count)
    constraints, start = constraints_and_start(model, options)
    problem = Problem(
        model,
        loss,
        dataset.source,
        formula.response,
        weight,
        constraints,
        magnitude,
        variation=response.squares,
    )
    if options.penalised:
        known = design.variances(dataset.spreads, model) if design and weight is ONE else None
        penalise(problem, options, total_weight, known)
    return Task(formula, options, dataset, design, problem, start, total_weight)


def weight_of(options: Options) -> Expr:
    if options.sigma is not None:
        return 1 / column(options.sigma) ** 2
    return ONE if options.weights is None else column(options.weights)


def _model(formula: Formula, dataset: Dataset, options: Options) -> tuple[Design | None, Model]:
    if formula.predictor is not None:
        if len(dataset.classes) > 2:
            raise FormulaError(
                f"{formula.response_label} has {len(dataset.classes)} classes, but a formula with parameters "
                "draws one boundary. Use a list of terms, or choose one class with positive= (--positive)."
            )
        return None, arithmetic_model(formula)
    apart = frozenset((*options.fixed, *options.bounds))
    design = design_for(formula, dataset.variables, dataset.classes, None if options.descends else apart)
    if options.penalised and not options.descends:
        apart |= {name for name in design.names if name.rpartition(":")[2] != INTERCEPT}
        design = design_for(formula, dataset.variables, dataset.classes, apart)
    constant = {base for base in design.bases if is_constant(dataset, base)}
    return design, design.model(design.standardise(dataset.spreads, constant))


def _loss(formula: Formula, dataset: Dataset, model: Model, options: Options) -> Loss:
    if options.loss is None and not dataset.classes:
        return SQUARED
    loss = read_loss(
        "logistic" if options.loss is None else options.loss,
        len(dataset.classes) or 2,
        model.predictor.linear,
    )
    response = formula.response
    if loss.family == "classes" and not dataset.classes:
        refuse_rows(dataset, response, (response * (response - 1)).call("eq", 0), "is neither 0 nor 1")
        dataset.classes = (0, 1)
    if loss.family == "counts" and dataset.spreads[response].low < 0:
        refuse_rows(dataset, response, response.call("ge", 0), "is a count, but it is negative")
    if options.sigma is not None and loss.family in ("classes", "counts"):
        raise FitlineError(
            f"The {loss.name} loss sets each row's variance itself, so it takes no sigma. Use weights."
        )
    return loss


def refuse_hopeless(task: Task) -> None:
    """Too few rows, or nothing that varies."""
    problem, dataset, label = task.problem, task.dataset, task.formula.response_label
    count, free = dataset.source.count, problem.model.predictor.width - len(task.options.fixed)
    if count < free and not task.options.penalised:
        noun = "parameter" if task.design is None else "coefficient"
        dropped = "".join(f" {note}" for note in dataset.notes if note.code == "rows_dropped")
        raise DataError(
            f"{counted(count, 'row')} cannot determine {counted(free, noun)}. "
            f"Add rows, or use a simpler formula.{dropped}"
        )
    response = dataset.spreads[problem.response]
    if problem.loss.family == "classes" and response.low == response.high:
        raise DataError(f"{label} has only one class, so there is no boundary to find.")
    if problem.loss.family == "counts" and response.high == 0:
        raise DataError(f"{label} is 0 in every row, so it has no rate to fit.")
    if free > 1 or any(len(variable.levels) == 1 for variable in dataset.variables):
        _refuse_constant_predictors(task)


def _refuse_constant_predictors(task: Task) -> None:
    if task.design is None:
        parts = [column(name) for name in task.problem.model.predictor.columns]
    else:
        categories = (column(variable.name) for variable in task.dataset.variables if variable.levels)
        parts = [*task.design.bases, *(part for part in categories if part is not task.formula.response)]
    if parts and all(is_constant(task.dataset, part) for part in parts):
        raise DataError(
            f"No predictor varies: there is only one distinct value of {listed(map(to_text, parts))}, so the "
            "data lie on a vertical line, which has no slope. Add rows at other values."
        )
