"""A batch's records → its answers, and a whole Fit for any one curve."""

import math
from dataclasses import dataclass, replace

import numpy as np

from fitline.api import solved
from fitline.engines.batch import COST
from fitline.engines.problem import History, Solution
from fitline.errors import FitlineError
from fitline.fitting.conclusion import record_of
from fitline.fitting.optimise import optimise
from fitline.fitting.options import Options
from fitline.fitting.task import Task
from fitline.fitting.training import Training
from fitline.fitting.verdict import NEARLY_PERFECT, NEGLIGIBLE, WIDE_SCATTER, is_beyond_chance
from fitline.formula.expression import column
from fitline.many.answers import BITS, Answers
from fitline.many.batch import Batch, descend_each
from fitline.many.curves import Curves
from fitline.many.screens import ROUNDING, wild_points
from fitline.many.stacks import Stack
from fitline.notes import Note
from fitline.results import Fit
from fitline.search.landscape import SAME_COST
from fitline.solvers.newton import CONVERGED

_HOPELESS = Note(
    "undetermined",
    "This curve is flat or only noise, as far as the formula can tell, so its parameters mean nothing and "
    "have no standard errors. Leave it out, or fix some parameters.",
)
_RESTARTED = Note(
    "start_improved", "The start given failed, so a search found these values instead. Leave the start out."
)
_KEPT = "`kept"  # no formula can name it


@dataclass(eq=False)
class Results:
    """The curves that are `answered` by their records. Any other is fitted alone."""

    curves: Curves
    options: Options
    batch: Batch
    found: np.ndarray
    answered: np.ndarray
    hopeless: np.ndarray
    restarted: np.ndarray  # the user's start failed, and the batch found better
    hopeless_note: Note = _HOPELESS

    def fill(self, answers: Answers, errors: np.ndarray) -> None:
        """`errors` is curves × parameters."""
        found, batch, options = self.found, self.batch, self.options
        model = batch.problem.model
        values, errors = batch.user_values(found["point"][:, None])[:, 0].T.copy(), errors.T.copy()
        errors[~np.isin(model.names, answers.shared)[:, None] & self.hopeless] = math.nan
        answers.params, answers.stderr = (dict(zip(model.names, v, strict=True)) for v in (values, errors))
        marks = {"rows_dropped": batch.used < batch.lengths, "undetermined": self.hopeless}
        marks |= {"start_improved": self.restarted & ~self.hopeless, "poor_fit": self._is_poor()}
        marks["at_bound"] = np.zeros_like(self.hopeless)
        for name, limits in options.bounds.items():
            if name not in options.fixed:
                marks["at_bound"] |= (bounded := np.isin(answers.params[name], limits))
                answers.stderr[name][bounded] = math.nan
        for name in options.fixed.keys() - answers.shared:
            answers.stderr[name][:] = math.nan
        marks["at_bound"] &= ~self.hopeless
        answers.figures |= {
            "rss": found["rss"].copy(),
            "cost": found["cost"].copy(),
            "n_used": batch.used.copy(),
            "missing": batch.missing.copy(),
            "dof": batch.dof.copy(),
            "converged": found["status"] == CONVERGED,
            "codes": np.sum([BITS[code] * mark for code, mark in marks.items()], axis=0),
        }
        answers.suspects = self._suspects
        for index in np.flatnonzero(self.hopeless & ~marks["rows_dropped"]).tolist():
            answers.notes[index] = [self.hopeless_note]

    def _is_poor(self) -> np.ndarray:
        """The causes that `verdict` gives for `poor_fit`."""
        rss, dof, poor = self.found["rss"], self.batch.dof, _misses_pattern(self.found)
        if self.options.sigma is not None and (wide := np.flatnonzero(rss > WIDE_SCATTER * dof)).size:
            poor[wide] |= is_beyond_chance(rss[wide], dof[wide])
        return poor & ~self.hopeless

    def _suspects(self) -> list[int]:
        """The curves that may have outliers: leaving out their wildest points takes much of the cost away."""
        problem, found = self.batch.problem, self.found

        def is_suspect(stack: Stack) -> np.ndarray:
            wild = wild_points(
                problem, stack, descend_each(problem, stack, found["point"][stack.members], 1)[-1]
            )
            suspect = np.count_nonzero(wild, axis=1) > 0
            if suspect.any():
                stack = stack._replace(columns=stack.columns | {_KEPT: 1.0 - wild}).take(suspect)
                others = replace(problem, weight=problem.weight * column(_KEPT))
                left = descend_each(others, stack, found["point"][stack.members], 20)[1][:, COST]
                dof = stack.columns[_KEPT].sum(axis=1) - problem.model.size
                suspect[suspect] = (found["cost"][stack.members] - left) * dof > 30 * left
            return suspect

        chosen = self.answered & ~self.hopeless & (found["rss"] > NEGLIGIBLE * found["variation"])
        squared = problem.loss.family == "squared"
        return np.flatnonzero(self.batch.flags(is_suspect, chosen & squared)).tolist()

    def fit(self, index: int, task: Task) -> Fit:
        """With the batch's numbers. A list of terms has other centres alone, but the same minimum."""
        fit = self._from_record(index, task) if task.design is None else solved(task)
        if self.curves.borrowed:
            now, cost = task.problem.summarise(fit._record.point, False)[0], self.found["cost"][index]
            if not abs(now - cost) <= SAME_COST * cost + ROUNDING * task.problem.magnitude:
                raise FitlineError(
                    "This needs the rows of the fit, and they have changed: very large arrays are used "
                    "without a copy. Ask before reusing them, or fit a copy."
                )
        return fit

    @np.errstate(all="ignore")
    def _from_record(self, index: int, task: Task) -> Fit:
        record, residuals = self.found[index].copy(), np.empty(task.dataset.source.count)
        point, cost, status = record["point"], float(record["cost"]), int(record["status"])
        task.problem.summarise(point, False, residuals=residuals)
        history = History(np.array([cost]), point[None])
        solution = Solution(point, cost, status, record["root"], record["inflation"], history, residuals)
        if self.hopeless[index]:
            solution.unbounded = task.problem.model.names
        elif self.restarted[index]:
            solution.notes = _on_start(task, "start_improved") or (_RESTARTED,)
        elif self.options.start and _misses_pattern(record):
            solution.notes = _on_start(task, "poor_fit")
        concluded = record_of(task, solution)
        if self.hopeless[index]:
            concluded.notes = (*task.dataset.notes, self.hopeless_note)
        return Fit(concluded, Training.of(task, solution))


def _misses_pattern(found: np.ndarray) -> np.ndarray:
    return (found["patterned"] > 0) & (found["rss"] >= NEARLY_PERFECT * found["variation"])


def _on_start(task: Task, code: str) -> tuple[Note, ...]:
    """What the search has to say of the user's start."""
    return tuple(note for note in optimise(task).notes if note.code == code)
