"""`fit` and `load`."""

import warnings
from functools import partial
from os import PathLike
from typing import Any

import numpy as np

from fitline.errors import FitWarning
from fitline.fitting.conclusion import record_of
from fitline.fitting.optimise import optimise
from fitline.fitting.options import read_options
from fitline.fitting.task import Task, pose
from fitline.fitting.training import Training
from fitline.notes import WARNING_CODES
from fitline.results import Fit


def fit(formula: str, data: Any, **options: Any) -> Fit:
    """Fit `formula` to `data`: a path, a pandas, polars, Arrow or Dask table, or a mapping of arrays.

    >>> fit("price ~ area + district", "houses.csv")   # a list of terms
    >>> fit("y ~ a*exp(-k*t) + c", frame)              # any formula with parameters

    Options:
        loss: "squared", "logistic", "poisson", "huber", "tukey", "cauchy", "absolute", "quantile(0.9)",
            or an expression in `y` and `f`. The default suits the response.
        sigma, weights: a column of known standard deviations, or of relative inverse variances.
        start, bounds, fixed: mappings by parameter name, such as `bounds={"c": (0, None)}`.
        search: False keeps to `start` even if that fails.
        l1, l2: penalties on the standardised coefficients.
        positive: the class that is coded 1.
        solver: a `GradientDescent` or `GridSearch`; `learning_rate` and `epochs` are short for the first.
        folds: cross-validate in this many folds.
        intervals: "profile" or "bootstrap" intervals in the summary.
        threads: how many to use; by default, the cores that this process may use.
        scheduler: the address of a Dask scheduler, for a file.
        sheet, decimal, date_order: how to read a file.
    """
    task = pose(formula, data, read_options(options))
    try:
        result = solved(task)
    finally:
        task.dataset.source.release()
    for note in result._record.notes:
        many_missing = 9 * task.dataset.missing > task.dataset.source.count
        if note.code in WARNING_CODES or (many_missing and note.code == "rows_dropped"):
            warnings.warn(note.message, FitWarning, stacklevel=2)
    return result


@np.errstate(all="ignore")  # what is not finite is handled where it arises
def solved(task: Task) -> Fit:
    """The fit of a task, with no warning issued."""
    return task.dataset.source.run(partial(_solved, task))


def _solved(task: Task) -> Fit:
    solution = optimise(task)
    result = Fit(record_of(task, solution), Training.of(task, solution))
    record, options = result._record, task.options
    if options.intervals != "wald":
        record.intervals = result.conf_int(method=options.intervals)
        record.interval_method = options.intervals
    if task.dataset.source.remote:  # while the rows are at hand
        record.importance = Fit(record, Training.of(task, solution)).importance  # its sample stays behind
    if options.folds:
        from fitline.fitting.validation import cross_validate

        record.validation = cross_validate(task, solution, options.folds)
    return result


def load(path: str | PathLike[str]) -> Fit:
    """Read a model that `Fit.save` wrote."""
    from fitline.inference import saving

    return Fit(saving.load(path))
