"""What a fit keeps of its rows, for the results that need them."""

import math
from dataclasses import dataclass

import numpy as np

from fitline.engines.problem import History, Solution
from fitline.engines.scores import evaluator
from fitline.errors import FitlineError
from fitline.fitting.task import Task
from fitline.kernels.rows import Rows
from fitline.kernels.summary import COST

_SAMPLE_CELLS = 60_000


def _sample_of(task: Task) -> Rows:
    dataset = task.dataset
    sample = dataset.source.sample(max(_SAMPLE_CELLS // len(dataset.spreads), 2000))
    return (
        sample.take(np.arange(sample.count)) if dataset.borrowed and sample is dataset.source.rows else sample
    )


@dataclass(slots=True, eq=False)
class Training:
    """Small tables are copied. Large arrays are only borrowed, so a sample of them is copied instead."""

    task: Task  # read its rows through `checked` alone
    solution: Solution
    _sample: Rows | None = None

    @classmethod
    def of(cls, task: Task, solution: Solution) -> "Training":
        return cls(task, solution, None if task.dataset.source.remote else _sample_of(task))

    @property
    def sample(self) -> Rows:
        """For pictures: every row of a small table, else some thousands spread over it."""
        if self._sample is None:  # rows leave a cluster only when they are asked for
            self._sample = _sample_of(self.task)
        return self._sample

    def residuals(self) -> np.ndarray:
        """A table that was never in memory is read again for them."""
        problem, solution = self.task.problem, self.solution
        if solution.residuals is not None:
            return solution.residuals.copy()
        evaluate = evaluator(problem, solution.point, problem.loss.residual)
        return np.hstack(list(problem.source.map(evaluate, problem.objective.work)))[0]

    def checked(self) -> Task:
        """The task, once it is certain that its rows are still those of the fit."""
        task, solution = self.task, self.solution
        if task.dataset.borrowed and solution.residuals is not None:
            now = np.empty_like(solution.residuals)
            cost = task.problem.summarise(solution.point, False, residuals=now)[COST]
            blur = (
                1e-5 * np.abs(solution.residuals).max()
                + 1e-9 * task.dataset.spreads[task.formula.response].magnitude
            )
            if not (math.isfinite(cost) and np.abs(now - solution.residuals).max() <= blur):
                raise FitlineError(
                    "This needs the rows of the fit, and they have changed: large arrays are used "
                    "without a copy. Ask before reusing them, or fit a copy."
                )
        return task

    @property
    def history(self) -> History:
        """Mean costs and the user's parameters."""
        costs, points = self.solution.history
        return History(costs / self.task.total_weight, self.task.problem.model.user_values(points))
