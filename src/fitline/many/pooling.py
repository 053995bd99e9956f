"""A joint fit's answers: errors from the pooled noise, and the test against separate fits."""

import math
from dataclasses import replace

import numpy as np

from fitline.errors import DataError, FitlineError, listed
from fitline.fitting.verdict import BARELY_DETERMINED
from fitline.many.answers import BITS, Answers, Comparison
from fitline.many.results import Results
from fitline.many.together import Together
from fitline.notes import Code, Note
from fitline.results import Fit
from fitline.solvers.newton import LOWER, UPPER

_UNDETERMINED = Note(
    "undetermined",
    "This curve's rows do not determine its own parameters, so they have no standard errors. "
    "Leave it out, or share or fix more parameters.",
)


class SharedFit(Fit):
    """One curve's part of a joint fit."""

    def conf_int(self, level: float = 0.95, method: str = "wald") -> dict[str, tuple[float, float]]:
        if method != "wald":
            raise FitlineError('With shared parameters a curve cannot be refitted alone. Use method="wald".')
        return super().conf_int(level)


class Pooled:
    def __init__(self, joint: Together) -> None:
        batch, found, members = joint.batch, joint.found, joint.members
        ranks = np.count_nonzero(found["root"].any(axis=2), axis=1)
        self.joint = joint
        self.dof = int((batch.used - ranks)[members].sum() - joint.solution.root.any(axis=1).sum())
        variance = found["rss"][members].sum() / self.dof if self.dof > 0 else math.nan
        self.scale, self.factor = math.sqrt(variance), math.sqrt(batch.variance_factor(variance))
        singular = members & ~(found["inflation"] < BARELY_DETERMINED)
        options = joint.holding(joint.solution.point)
        self.results = Results(
            joint.curves, options, batch, found, members, singular, np.zeros_like(members), _UNDETERMINED
        )
        self.errors = np.linalg.norm(self._roots(slice(None)), axis=1)
        self.notes = self._judge_shared()

    def _roots(self, chosen: slice) -> np.ndarray:
        """For each curve, R with RᵀR the covariance: its own scatter, then that of the shared values."""
        joint = self.joint
        roots = (joint.found["root"][chosen], joint.solution.root @ joint.slopes[chosen].mT)
        return self.factor * joint.batch.user_values(np.concatenate(roots, axis=1), chosen)

    def _judge_shared(self) -> list[Note]:
        """The notes that concern every curve. An error that is undefined becomes NaN."""
        joint, solution = self.joint, self.joint.solution
        found: list[tuple[Code, str]] = []
        if not solution.converged:
            found.append(("not_converged", "The shared values did not reach a minimum. Try bounds on them."))
        limits = joint.batch.problem.constraints[LOWER : UPPER + 1, joint.places]
        bounded, inflation = (limits == solution.point).any(axis=0), (solution.root**2).sum(0) * joint.gross
        for j, name in enumerate(joint.shared):
            if bounded[j]:
                self.errors[:, joint.batch.problem.model.names.index(name)] = math.nan
                found.append(("at_bound", f"The shared {name} is at a bound: check the bound, or fix it."))
            elif not 0 < inflation[j] < BARELY_DETERMINED:
                self.errors[:] = math.nan
                found.append(
                    ("undetermined", f"Other parameters can stand in for the shared {name}: fix one.")
                )
        if self.dof <= 0:
            found.append(("exact_fit", "There are no more rows than parameters. Add rows to get errors."))
        return [Note(*pair) for pair in found]

    def answers(self) -> Answers:
        joint, curves = self.joint, self.joint.curves
        answers = Answers.blank(curves.formula.text, curves.by, curves.keys, curves.notes)
        answers.shared, answers.fit_of, answers.test = joint.shared, self.fit, self._comparison()
        self.results.fill(answers, self.errors)
        answers.figures["converged"] &= joint.solution.converged
        answers.figures["codes"] |= sum({BITS[note.code] for note in self.notes})
        for notes in answers.notes.values():
            notes += self.notes
        for index in np.flatnonzero(~joint.members).tolist():
            answers.enter(index, self._refusal(index))
        self._stderr = answers.stderr
        return answers

    def _refusal(self, index: int) -> FitlineError:
        try:
            self.joint.curves.task(index, self.results.options)
        except FitlineError as error:
            return error
        return DataError("The formula is infinite or undefined on its rows at the shared values. Check them.")

    def _comparison(self) -> Comparison:
        """A curve too short to be fitted alone counts as fitted exactly."""
        from scipy.special import chdtrc, fdtrc

        joint, figures, members = self.joint, self.joint.separate.figures, self.joint.members
        cost, dof = np.nansum(figures["cost"][members]), int(figures["dof"][members].sum())
        rounding = 1e-24 * joint.found["variation"][members].sum()
        gain, saved = max(joint.found["cost"][members].sum() - cost - rounding, 0.0), self.dof - dof
        if joint.batch.problem.loss.family == "squared" and joint.options.sigma is None:
            statistic = float(gain / saved / (cost / dof)) if min(saved, dof, cost) > 0 else math.nan
            return Comparison(statistic, (saved, dof), float(fdtrc(saved, dof, statistic)), "F")
        statistic = float(2 * gain / self.factor**2) if saved > 0 else math.nan
        return Comparison(statistic, (saved,), float(chdtrc(saved, statistic)), "chi-square")

    def fit(self, index: int) -> Fit:
        """The curve's fit with the shared values fixed, given the joint fit's errors."""
        joint = self.joint
        if not joint.members[index]:
            raise DataError(f"The curve {joint.curves.keys[index]!r} was not fitted. {self._refusal(index)}")
        fit = self.results.fit(index, joint.curves.task(index, self.results.options, checked=False))
        record, names = fit._record, joint.batch.problem.model.names
        root = self._roots(slice(index, index + 1))[0][:, [names.index(name) for name in record.model.names]]
        record = replace(
            record,
            root=np.array([record.model.point_for(row) for row in root]),
            errors=np.array([self._stderr[name][index] for name in record.model.names]),
            fixed=tuple(joint.options.fixed),
            converged=record.converged and joint.solution.converged,
            notes=(*(note for note in record.notes if note.code != "exact_fit"), *self.notes),
            remarks=(*record.remarks, f"All the curves share {listed(joint.shared)}, and pool their noise."),
        )
        if math.isfinite(record.error_dof):
            record.error_dof, record.statistics = self.dof, record.statistics._replace(scale=self.scale)
        return SharedFit(record, fit._training)
