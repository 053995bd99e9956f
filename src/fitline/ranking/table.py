"""`Ranking`: fits of the same rows, best first."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np

from fitline.display.digits import figure
from fitline.display.layout import Grid, Line, Section, as_html, as_text
from fitline.errors import DataError, FitlineError, listed
from fitline.fitting.validation import cross_validate
from fitline.inference.record import Record
from fitline.notes import Note
from fitline.ranking.criterion import TIE, is_tie, ranked, score_of
from fitline.results import Fit

if TYPE_CHECKING:
    import polars as pl
    from matplotlib.figure import Figure

_FOLDS = 5


class Ranking(Sequence[Fit]):
    """Ranked by BIC, which charges for each parameter. The simplest of a tie comes first."""

    def __init__(self, fits: Sequence[Fit], folds: int | None = None) -> None:
        scores = [score_of(fit._record) for fit in fits]
        order = ranked(scores, [(fit.n_used - fit.dof, not _is_line(fit._record)) for fit in fits])
        self._fits = [fits[k] for k in order]
        self._gaps = [0.0 if scores[k] == min(scores) else scores[k] - min(scores) for k in order]
        self._folds = min(folds or _FOLDS, fits[0].n_used)
        self._errors = [_cross_validated(fit, self._folds) for fit in self._fits]

    def __getitem__(self, index: Any) -> Any:
        return self._fits[index]

    def __len__(self) -> int:
        return len(self._fits)

    @property
    def ties(self) -> list[bool]:
        """For each fit, whether the data cannot choose between it and another at the top."""
        close = [is_tie(gap, 0.0) for gap in self._gaps]
        return close if sum(close) > 1 else [False] * len(close)

    @property
    def notes(self) -> list[Note]:
        """What to know before trusting the first."""
        first = self[0]._record
        if len(self) > 1 and not first.model.predictor.columns:
            label = first.formula.response_label
            message = f"Nothing beats a constant: no curve explains {label} better than its average does."
            return [*first.notes, Note("poor_fit", message)]
        return list(first.notes)

    def _columns(self) -> dict[str, list[Any]]:
        return {
            "name": [fit.name for fit in self],
            "parameters": [fit.n_used - fit.dof for fit in self],
            "delta_bic": self._gaps,
            "tie": self.ties,
            "cv_error": self._errors,
            "cost": [fit.cost for fit in self],
            "r_squared": [fit.r_squared for fit in self],
            "formula": [fit._record.formula.text for fit in self],
            "equation": [fit.equation for fit in self],
        }

    def to_frame(self) -> pl.DataFrame:
        """One row per fit. `cv_error` is the cross-validated RMSE, or a classifier's log loss."""
        import polars as pl

        return pl.DataFrame(self._columns())

    def to_dict(self) -> dict[str, Any]:
        """Plain values, as `--json` prints them."""
        columns = self._columns() | {
            name: [getattr(fit, name) for fit in self] for name in ("params", "stderr")
        }
        return {
            **{name: getattr(self[0], name) for name in ("params", "stderr", "rss", "n_used", "converged")},
            "notes": [note._asdict() for note in self.notes],
            "ranking": [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)],
        }

    def plot(self, ax: Any = None) -> Figure:
        """The candidates over the data, each with its cost."""
        from fitline.display.plots import overlay

        training = next((fit._training for fit in self if fit._training), None)
        return overlay([(fit.name, fit._record) for fit in self], training, ax)

    def _sections(self) -> list[Section]:
        best = self[0]
        error = "log loss" if best.classes else "RMSE"
        rows = [
            (
                fit.name,
                str(fit.n_used - fit.dof),
                f"{gap:.1f}",
                figure(held_out),
                figure(fit.cost),
                f"{fit.r_squared:.4f}",
                "tie" * tie,
            )
            for fit, gap, held_out, tie in zip(self, self._gaps, self._errors, self.ties, strict=True)
        ]
        table = Grid(
            ("name", "parameters", "BIC gap", f"cross-validated {error}", "cost", "R-squared", ""), rows
        )
        method = (
            f"Ranked by BIC, corrected for few rows, which charges for each parameter. A gap under {TIE:g} "
            f"is a tie, and the simplest of a tie comes first. Cross-validated in {self._folds} folds."
        )
        verdict = [Line(f"Note: {note}", "note") for note in self.notes]
        formula = Line(f"Its formula: {best._record.formula.text}", "quiet")
        return [
            Section(
                "", [Line(f"Best: {best.name}", "title"), *verdict, Line(best.equation, "equation"), formula]
            ),
            Section("Ranking", [table, Line(""), Line(method, "quiet")]),
        ]

    def __repr__(self) -> str:
        return as_text(self._sections())

    def _repr_html_(self) -> str:
        return as_html(self._sections())


def compare(fits: Iterable[Fit] | Mapping[str, Fit]) -> Ranking:
    """Rank your own fits of the same rows and response. A mapping gives them names."""
    given = list(fits.values() if isinstance(fits, Mapping) else fits if isinstance(fits, Iterable) else ())
    if not given or not all(isinstance(fit, Fit) for fit in given):
        raise FitlineError("compare takes a list of fits, such as [fit(...), fit(...)].")
    names = [fit.name for fit in given]
    if isinstance(fits, Mapping):
        names = list(map(str, fits))
    elif len(set(names)) < len(names):
        names = [fit.equation if names.count(fit.name) > 1 else fit.name for fit in given]
    for name, fit in zip(names[1:], given[1:], strict=True):
        if difference := _difference(given[0]._record, fit._record):
            raise DataError(f"{listed([names[0], name])} cannot be compared: {difference}.")
    return Ranking([Fit(fit._record, fit._training, name) for name, fit in zip(names, given, strict=True)])


def _difference(first: Record, second: Record) -> str | None:
    labels = [record.formula.response_label for record in (first, second)]
    counts = [record.statistics.n_used for record in (first, second)]
    if labels[0].casefold() != labels[1].casefold():
        return f"they have different responses, {listed(labels)}"
    if counts[0] != counts[1]:
        return f"they use different rows, {counts[0]:,} and {counts[1]:,}. Drop rows with missing cells first"
    if first.loss.name != second.loss.name:
        return f"they use different losses, {first.loss.name} and {second.loss.name}"
    if (first.sigma, first.weights) != (second.sigma, second.weights):
        return "they weight the rows differently"
    shared = [name for name in first.ranges if name in second.ranges and name not in labels]
    spreads = [(first.ranges[name].squares, second.ranges[name].squares) for name in shared]
    if first.classes == second.classes:
        spreads += zip(first.response_spread, second.response_spread, strict=True)
    ours, theirs = np.reshape(spreads, (-1, 2)).T
    if set(first.classes) != set(second.classes) or not np.allclose(ours, theirs, rtol=1e-9, atol=0):
        return "they were fitted to different rows"
    return None


def _is_line(record: Record) -> bool:
    return record.design is not None and record.model.size == 2


def _cross_validated(fit: Fit, folds: int) -> float:
    """NaN where the rows are too few, or not at hand."""
    with suppress(FitlineError), np.errstate(all="ignore"):
        training = fit._trained("cross-validation")
        figures = cross_validate(training.checked(), training.solution, folds)
        return figures["log_loss" if fit.classes else "rmse"]
    return math.nan
