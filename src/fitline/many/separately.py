"""Each curve with parameters of its own: in the batch where that is sure to be right, and otherwise alone."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from fitline.api import solved
from fitline.engines.problem import Solution
from fitline.errors import FitlineError, FormulaError
from fitline.fitting.optimise import first_guess
from fitline.fitting.options import Options
from fitline.fitting.verdict import NEGLIGIBLE
from fitline.inference.wald import column_lengths
from fitline.many.answers import Answers
from fitline.many.batch import Batch, store
from fitline.many.curves import Curves
from fitline.many.forms import naturalise
from fitline.many.learning import Learner
from fitline.many.results import Results
from fitline.many.screens import (
    STREAKY,
    is_accident,
    is_extreme,
    is_noise,
    is_regular,
    significance,
    touches_zero,
    with_margin,
)
from fitline.many.stacks import Stack
from fitline.progress import progress
from fitline.results import Fit
from fitline.search.policy import SINGULAR
from fitline.search.soundness import explains_little
from fitline.search.structure import structure_of
from fitline.solvers.newton import CONVERGED, EXHAUSTED, NOT_FINITE

_FEW = 8  # so few curves are fitted alone
_MOST_HOPELESS_ALONE = 16
_PATIENT_STEPS = 2000
_NOISE = 30  # a significance that chance alone seldom reaches


class Separately:
    def __init__(self, curves: Curves, options: Options, batch: Batch | None) -> None:
        self.curves, self.options = curves, options
        self.alone: dict[int, Fit | FitlineError] = {}
        self.results: Results | None = None
        if batch is not None and _repays(batch):
            with np.errstate(all="ignore"):
                self.results = self._in_batch(batch)

    def answers(self) -> Answers:
        curves, results = self.curves, self.results
        answers = Answers.blank(curves.formula.text, curves.by, curves.keys, curves.notes)
        left = np.arange(len(curves.keys)) if results is None else np.flatnonzero(~results.answered)
        if results is not None:
            results.fill(answers, _standard_errors(results))
        with progress(len(left), "Fitting curves one by one") as advance:
            for index in left.tolist():
                answers.enter(index, self._fit_alone(index))
                advance(1)
        for name in curves.formula.parameters:
            answers.column(answers.params, name), answers.column(answers.stderr, name)
        answers.fit_of = self.fit
        return answers

    def fit(self, index: int) -> Fit:
        if self.results is not None and self.results.answered[index]:
            return self.results.fit(index, self.curves.task(index, self.options))
        if isinstance(outcome := self._fit_alone(index), FitlineError):
            raise type(outcome)(f"The curve {self.curves.keys[index]!r} was not fitted. {outcome}")
        return outcome

    def _fit_alone(self, index: int) -> Fit | FitlineError:
        if index not in self.alone:
            try:
                task = self.curves.task(index, self.options)
                if self.results is not None and self._only_needs_settling(self.results, index):
                    task.start, task.options = (
                        self.results.found["point"][index],
                        replace(self.options, search=False),
                    )
                self.alone[index] = solved(task)
            except FitlineError as error:
                if isinstance(error, FormulaError) and self.curves.formula.predictor is not None:
                    raise  # it is the same for every curve
                self.alone[index] = error.with_traceback(None)
        return self.alone[index]

    def _only_needs_settling(self, results: Results, index: int) -> bool:
        """Whether the batch found the minimum, but one too ill-conditioned for it to finish."""
        found, dof = results.found[index], results.batch.dof[index]
        searched = results.batch.template.design is None and not self.options.start and self.options.search
        ill = found["status"] == CONVERGED and not is_regular(found)
        return bool(searched and ill and found["streak"] < STREAKY and significance(found, dof) > _NOISE)

    def _solution_alone(self, index: int) -> Solution | None:
        outcome = self._fit_alone(index)
        return outcome._trained("a start").solution if isinstance(outcome, Fit) else None

    def _in_batch(self, batch: Batch) -> Results:
        problem, start = batch.problem, first_guess(batch.template)
        found, wanted = batch.blank(), batch.stacked() & (batch.dof > 0)
        wanted &= ~batch.flags(is_extreme, wanted)
        searching = self.options.search and not problem.model.predictor.linear
        if not searching or not np.isnan(start).any():
            _from_start(batch, found, problem.within_bounds(np.nan_to_num(start, nan=1.0)), wanted)
        restarted = self._search(batch, found, wanted) if searching else np.zeros_like(wanted)
        regular, hopeless = _sort_out(batch, found)
        answered = regular | hopeless
        if problem.loss.family == "counts" and not problem.model.predictor.linear:
            answered &= ~batch.flags(
                lambda stack: touches_zero(problem, stack, found["point"][stack.members]), regular
            )
        for index, outcome in self.alone.items():  # the batch's record stays only where it is the better fit
            answered[index] &= isinstance(outcome, Fit) and _has_lower_cost(found[index], outcome)
        if searching and structure_of(problem).nonlinear:
            task_of = partial(self.curves.task, options=self.options, checked=False)
            failed = naturalise(batch, found, (found["status"] == CONVERGED) & ~hopeless, task_of)
            answered[failed], found["status"][failed] = False, NOT_FINITE
        return Results(self.curves, self.options, batch, found, answered, hopeless & answered, restarted)

    def _search(self, batch: Batch, found: np.ndarray, wanted: np.ndarray) -> np.ndarray:
        """By the rules of a single fit. Returns the curves on which the user's start failed."""
        learner, start = Learner(batch, found, self._solution_alone), batch.template.start
        if np.isnan(start).any():
            learner.improve(wanted, start)
            if np.isnan(start[structure_of(batch.problem).nonlinear]).all():
                return np.zeros_like(wanted)
            learner.improved[:] = False
        failed = (found["status"] != CONVERGED) | (found["inflation"] > SINGULAR)
        little = explains_little(found["rss"], found["variation"], batch.used)

        def judge(stack: Stack) -> np.ndarray:
            return is_accident(batch.problem, stack, found["point"][stack.members], little[stack.members])

        failed |= batch.flags(judge, wanted & ~failed & (little | (found["patterned"] > 0)))
        if (failed := wanted & failed & ~learner.searched).any():
            learner.improve(failed, np.where(batch.held, start, math.nan))
        return learner.improved


def _from_start(batch: Batch, found: np.ndarray, start: np.ndarray, wanted: np.ndarray) -> None:
    """Only a curve that shows promise gets as many steps as it would alone."""
    batch.each(lambda stack: store(found, stack.members, batch.polish(stack, start)), wanted)
    slow = (found["status"] == EXHAUSTED) & (significance(found, batch.dof) > _NOISE)
    batch.each(lambda stack: store(found, stack.members, batch.polish(stack, start, _PATIENT_STEPS)), slow)


def _sort_out(batch: Batch, found: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The curves whose records need no more work, and those that would repay none if they are many."""
    regular, none = is_regular(found), np.zeros(len(found), dtype=bool)
    if batch.problem.model.predictor.linear:
        return regular, none
    regular &= found["rss"] < (1 - NEGLIGIBLE) * found["variation"]
    hopeless = ~regular & (found["status"] != NOT_FINITE) & is_noise(found, batch.dof, _NOISE)
    return regular, hopeless if hopeless.sum() > _MOST_HOPELESS_ALONE else none


def _repays(batch: Batch) -> bool:
    """A corner in the curve needs the search's own care, and intervals or folds need a whole Fit."""
    options, problem = batch.template.options, batch.problem
    kinked = options.search and not problem.model.predictor.linear and structure_of(problem).kinks
    return (
        len(batch.used) > _FEW
        and batch.free > 0
        and options.intervals == "wald"
        and not (options.folds or kinked)
    )


def _has_lower_cost(record: np.ndarray, fit: Fit) -> bool:
    cost = fit._trained("a cost").solution.cost
    return bool(is_regular(record) and with_margin(record["cost"], record["variation"]) < cost)


def _standard_errors(results: Results) -> np.ndarray:
    batch, found = results.batch, results.found
    roots = batch.user_values(found["root"])
    with np.errstate(all="ignore"):
        variances = batch.variance_factor(found["rss"] / batch.dof)
        return column_lengths(roots) * np.sqrt(np.reshape(variances, (-1, 1)))
