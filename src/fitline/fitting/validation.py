"""Cross-validation: how well the formula predicts rows that it was not fitted to."""

import math

import numpy as np

from fitline.engines.problem import Problem, Solution
from fitline.errors import DataError, FitlineError, counted
from fitline.fitting.optimise import refit
from fitline.fitting.task import Task
from fitline.formula.losses import Y
from fitline.inference.class_scores import class_scores
from fitline.kernels.rows import Rows


def cross_validate(task: Task, solution: Solution, folds: int) -> dict[str, float]:
    """Figures over all the rows, each predicted by a fit to the folds that it is not in."""
    problem, rows = task.problem, _rows_for(task, folds)
    loss, classifies = problem.loss, problem.loss.family == "classes"
    observed, weights = problem.values(rows, solution.point, Y, problem.weight)
    fold_of = _dealt(observed if classifies else np.zeros(rows.count), folds)
    parts = (loss.value, *(loss.means if classifies else (loss.residual,)))
    held_out = np.empty((len(parts), rows.count))
    for fold in range(folds):
        inside = fold_of == fold
        point = _fitted(problem.on_rows(rows.take(np.flatnonzero(~inside))), solution.point)
        held_out[:, inside] = problem.values(rows.take(np.flatnonzero(inside)), point, *parts)

    shares = weights / weights.sum()
    cost = float(shares @ held_out[0])
    if classifies:
        scores = class_scores(np.vstack((observed, held_out[1:])), cost)
        return {"folds": folds, "accuracy": scores.accuracy, "log_loss": cost, "auc": scores.auc}
    with np.errstate(over="ignore"):
        error = float(shares @ held_out[1] ** 2)
    variance = float(shares @ (observed - shares @ observed) ** 2)
    r_squared = 1 - error / variance if variance else math.nan
    return {"folds": folds, "rmse": math.sqrt(error), "r_squared": r_squared, "cost": cost}


def _fitted(problem: Problem, start: np.ndarray) -> np.ndarray:
    """The start has seen every row, so whatever these rows leave undetermined must not keep its value."""
    solution = refit(problem, start)
    point, moves = solution.point, solution.null_space
    if len(moves) and problem.model.predictor.linear:
        return point - np.linalg.lstsq(moves.T, point)[0] @ moves
    return point


def _rows_for(task: Task, folds: int) -> Rows:
    rows = task.problem.source.rows
    if rows is None:
        raise FitlineError(
            "Cross-validation needs the rows in memory, and this table is read in parts. "
            "Leave out folds, or validate on a sample of the table."
        )
    if folds > rows.count:
        raise DataError(
            f"{counted(rows.count, 'row')} cannot be split into {folds:,} folds. Use fewer folds."
        )
    kept, free = rows.count * (folds - 1) // folds, task.problem.model.size - len(task.options.fixed)
    if kept < free and not task.options.penalised:
        raise DataError(
            f"With {folds} folds a fit has only {counted(kept, 'row')} for {counted(free, 'parameter')}. "
            "Use more folds or more rows."
        )
    return rows


def _dealt(strata: np.ndarray, folds: int) -> np.ndarray:
    """Each row's fold. The rows are shuffled and dealt out, one stratum after another."""
    order = np.random.default_rng(0).permutation(len(strata))
    fold_of = np.empty(len(strata), dtype=int)
    fold_of[order[strata[order].argsort(kind="stable")]] = np.arange(len(strata)) % folds
    return fold_of
