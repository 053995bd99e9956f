"""A fit as a picture needs it: its features, a bounded sample of its rows, and its value anywhere."""

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from matplotlib import dates, ticker
from matplotlib.axes import Axes

from fitline.display.plots.style import AS_TYPED
from fitline.errors import FitlineError
from fitline.fitting.task import Task
from fitline.fitting.training import Training
from fitline.formula.expression import ONE
from fitline.inference import prediction
from fitline.inference.importance import importance_of
from fitline.inference.record import Record
from fitline.inference.residuals import standardised
from fitline.kernels.rows import Rows
from fitline.models.encoding import Variable
from fitline.solvers.grid import GridSearch

_CELLS_PER_PASS = 30_000


class Feature(NamedTuple):
    """A numeric column on an axis. A date's position there is matplotlib's number for it."""

    name: str
    variable: Variable
    low: float
    high: float
    log_from: float  # the least positive value, if the axis is logarithmic; else 0

    def of(self, rows: Rows) -> np.ndarray:
        return rows.column(self.name) + _shift(self.variable)

    def steps(self, count: int) -> np.ndarray:
        """Evenly spaced, as the axis shows them."""
        if not self.log_from:
            return np.linspace(self.low, self.high, count)
        near_zero = np.linspace(self.low, self.log_from, count // 8 * (self.low < self.log_from), False)
        return np.concatenate((near_zero, np.geomspace(self.log_from, self.high, count)))

    def mark(self, ax: Axes, which: str = "x") -> None:
        """Give one axis this feature's name, scale and ticks."""
        axis, set_scale = getattr(ax, f"{which}axis"), getattr(ax, f"set_{which}scale")
        axis.set_label_text(self.name, **AS_TYPED)
        if self.variable.kind == "date":
            locator = dates.AutoDateLocator(tz="UTC", minticks=3, maxticks=8)
            axis.set_major_locator(locator)
            axis.set_major_formatter(dates.ConciseDateFormatter(locator, tz="UTC"))
        elif self.log_from:
            if self.low > 0:
                set_scale("log")
            else:  # a short linear stretch makes room for a dose of zero
                set_scale("symlog", linthresh=10 ** math.floor(math.log10(self.log_from)), linscale=0.6)
            axis.set_major_formatter(ticker.StrMethodFormatter("{x:g}"))


def _shift(variable: Variable) -> float:
    return variable.origin + dates.date2num(np.datetime64(0, "D")) if variable.kind == "date" else 0.0


def log_from(values: np.ndarray) -> float:
    """The least positive value, if the values spread evenly over decades; else 0."""
    positive = np.unique(values[values > 0])
    if len(positive) < 4 or values.min() < 0 or positive[-1] < 50 * positive[0]:
        return 0.0
    low, middle, high = positive[0], np.median(positive), positive[-1]
    crowded = middle - low < 0.13 * (high - low)
    return low if crowded and 0.25 < math.log(middle / low) / math.log(high / low) < 0.8 else 0.0


def rows_at(record: Record, positions: Mapping[str, Any]) -> Rows:
    """Rows with some features at these positions, other numbers at their means, and first levels."""
    count = np.broadcast(*positions.values()).size
    columns = {}
    for variable in record.predictors:
        for name in variable.members:
            usual = 0.0 if variable.levels else record.ranges[name].mean
            values = positions[name] - _shift(variable) if name in positions else usual
            columns[name] = np.broadcast_to(np.ravel(values).astype(float), count)
    return Rows(columns, count)


def means_at(record: Record, rows: Rows) -> np.ndarray:
    """One row of predictions; past two classes, a row of probabilities for each."""
    means = record.loss.means
    return prediction.evaluate(record, rows, means if len(means) > 2 else means[-1:])


def band_at(record: Record, rows: Rows) -> tuple[np.ndarray, np.ndarray] | None:
    """The 95% confidence band, if the fit has one."""
    if len(record.classes) > 2 or not (record.errors > 0).any():
        return None
    with np.errstate(all="ignore"):
        return prediction.interval(record, rows, "confidence", 0.95)


class Scene:
    def __init__(self, record: Record, training: Training | None) -> None:
        self.record, self._training = record, training
        self.has_rows = training is not None
        self.categories = [variable for variable in record.predictors if variable.kind == "category"]
        self.numbers = {
            name: variable
            for variable in record.predictors
            if variable.kind != "category"
            for name in variable.members
        }

    @property
    def training(self) -> Training:
        if self._training is None:
            raise FitlineError(
                "A loaded model keeps no training rows, which this plot needs. Fit the data again."
            )
        return self._training

    @property
    def rows(self) -> Rows:
        return self.training.sample

    @cached_property
    def small_task(self) -> Task:
        """The task on rows so few that thousands of passes over them are quick."""
        task = self.training.task
        count = min(max(_CELLS_PER_PASS // self.record.model.size, 500), 2000)
        problem = task.problem.on_rows(self.rows).on_sample(count)
        parts = tuple(task.dataset.spreads)
        spreads = dict(zip(parts, problem.source.spreads(parts), strict=True))
        weight = problem.source.count if problem.weight is ONE else spreads[problem.weight].total
        dataset = replace(task.dataset, source=problem.source, spreads=spreads)
        return replace(task, problem=problem, dataset=dataset, total_weight=weight)

    @cached_property
    def observed(self) -> np.ndarray:
        """The response; for a classifier, the number of each row's class."""
        return self.rows.values((self.record.formula.response,))[0]

    @cached_property
    def fitted(self) -> np.ndarray:
        return means_at(self.record, self.rows)

    @cached_property
    def residuals(self) -> np.ndarray:
        return standardised(self.training.task.problem, self.training.solution, self.rows)

    @property
    def residual_label(self) -> str:
        if self.record.loss.family == "counts":
            return "Pearson residual"
        return (
            "residual / σ"
            if self.record.sigma
            else "weighted residual"
            if self.record.weights
            else "residual"
        )

    @property
    def response_label(self) -> str:
        label, classes = self.record.formula.response_label, self.record.classes
        return f"P({label} = {classes[1]})" if len(classes) == 2 else f"P({label})" if classes else label

    @property
    def step_name(self) -> str:
        """What one row of the fit's history is."""
        options = self.training.task.options
        return (
            "improvement"
            if isinstance(options.solver, GridSearch)
            else "epoch"
            if options.descends
            else "iteration"
        )

    @property
    def importance(self) -> dict[str, float]:
        """Largest first."""
        if self.record.importance is None:
            self.record.importance = importance_of(self.record, self.rows)
        return dict(sorted(self.record.importance.items(), key=lambda item: -np.nan_to_num(item[1])))

    def sampled(self, count: int | None = None) -> str:
        """Small print, if the picture is of fewer rows than were fitted."""
        if not self.has_rows:
            return ""
        count, total = count or self.rows.count, self.training.task.dataset.source.count
        return f"a sample of {count:,} of {total:,} rows" if count < total else ""

    def feature(self, name: str, new: Rows | None = None, may_be_log: bool = True) -> Feature:
        """Its range takes in any `new` rows."""
        variable, values = self.numbers[name], np.array(self.record.ranges[name][:3])
        if self.has_rows:
            values = np.append(values[:2], self.rows.column(name))
        if new is not None:
            values = np.append(values, new.column(name))
        values = values[np.isfinite(values)] + _shift(variable)
        least = log_from(values) if may_be_log and variable.kind != "date" else 0.0
        return Feature(name, variable, values.min(), values.max(), least)
