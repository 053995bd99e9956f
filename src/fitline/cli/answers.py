"""What `fitline fit` says of a fit beyond its summary, as sections and as JSON."""

import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from fitline.display.digits import figure, measured
from fitline.display.equation import boundary_of, predicted_label
from fitline.display.layout import Grid, Line, Section
from fitline.errors import FitlineError
from fitline.formula.losses import F
from fitline.inference.estimates import Estimate
from fitline.results import Fit
from fitline.tables import days_to_text

_MOST_COLUMNS = 12
_BAR = 30
ESTIMATE_TITLES = ("estimate", "std. error", "95% low", "95% high")


class Answers(NamedTuple):
    """To --derive, by expression, and to --solve, by the value asked for."""

    derived: dict[str, Estimate]
    solved: dict[str, list[Estimate]]

    def rows(self, fit: Fit) -> Iterator[tuple[str, ...]]:
        for text, estimate in self.derived.items():
            yield text, *_cells(estimate)
        for y, estimates in self.solved.items():
            (x,) = fit._record.predictors
            for estimate in estimates:
                cells = _cells(estimate, x.origin if x.kind == "date" else None)
                yield f"{x.name} where {predicted_label(fit._record)} = {y}", *cells


class Questions(NamedTuple):
    derive: Sequence[str]
    solve: Sequence[float]

    def put_to(self, fit: Fit, on_miss: Callable[[FitlineError], None] | None = None) -> Answers:
        """A question with no answer raises its error, or hands it to `on_miss`."""

        def answered(ask: Callable[[Any], Any], questions: Sequence[Any]) -> Iterator[tuple[Any, Any]]:
            for question in questions:
                try:
                    yield question, ask(question)
                except FitlineError as error:
                    if on_miss is None:
                        raise
                    on_miss(error)

        solved = {repr(y).removesuffix(".0"): found for y, found in answered(fit.solve, self.solve)}
        return Answers(dict(answered(fit.derive, self.derive)), solved)


def _cells(estimate: Estimate, date_origin: float | None = None) -> tuple[str, ...]:
    value, error, *ends = estimate
    if date_origin is None:
        return measured(value, error), figure(error, 3), *(measured(end, error) for end in ends)
    day, low, high = (days_to_text(days + date_origin)[:19] for days in (value, *ends))
    return day, f"{error:.3g} days", low, high


def further_sections(fit: Fit, answers: Answers) -> Iterator[Section]:
    if importance := _importance(fit):
        yield Section("Importance", [*_importance_blocks(fit, importance)])
    if rows := list(answers.rows(fit)):
        yield Section("Answers", [Grid(("quantity", *ESTIMATE_TITLES), rows)])


def _importance(fit: Fit) -> dict[str, float]:
    """It only means something where there are columns to compare."""
    return fit.importance if len(fit._record.model.predictor.columns) > 1 else {}


def _importance_blocks(fit: Fit, importance: dict[str, float]) -> Iterator[Grid | Line]:
    ranked = sorted(importance.items(), key=lambda item: -item[1])[:_MOST_COLUMNS]
    largest = ranked[0][1]
    block = "■" if sys.stdout.isatty() and sys.stdout.encoding == "utf-8" else "#"
    bars = (block * round(_BAR * size / largest) if 0 <= size <= largest > 0 else "" for _, size in ranked)
    yield Grid((), [(name, figure(size, 3), bar) for (name, size), bar in zip(ranked, bars, strict=True)])
    if len(importance) > len(ranked):
        yield Line(f"... and {len(importance) - len(ranked):,} more, which --json lists.", "quiet")
    record = fit._record
    unit = (
        "log odds" if record.classes else "standard deviations" if record.loss.means == (F,) else "log counts"
    )
    yield Line(f"How far each column moves the prediction as it varies, in {unit}.", "quiet")


def json_of(fit: Fit, answers: Answers) -> dict[str, Any]:
    record = fit._record
    content = {
        "formula": record.formula.text,
        "loss": record.loss.name,
        "converged": fit.converged,
        "notes": fit.notes,
        "equation": fit.equation,
        "params": fit.params,
        "stderr": fit.stderr,
        "pvalues": fit.pvalues,
        "intervals": fit.conf_int(method=record.interval_method),
        "interval_method": record.interval_method,
        "fixed": record.fixed,
        "rss": fit.rss,
        "n_used": fit.n_used,
        "statistics": record.statistics,
        "validation": fit.validation,
        "importance": _importance(fit),
        "remarks": record.remarks,
        **answers._asdict(),
    }
    if record.classes:
        content |= {"classes": fit.classes, "boundary": boundary_of(record), "training": record.class_scores}
    return content
