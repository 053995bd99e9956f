"""Answers as a frame, as plain data, as a summary and as a warning."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from fitline.display.digits import figure, measured, p_value
from fitline.display.layout import Grid, Line, Section
from fitline.errors import counted, listed
from fitline.many.answers import BITS, Answers, Comparison
from fitline.notes import WARNING_CODES

if TYPE_CHECKING:
    import polars as pl

_MOST_ROWS, _MOST_NOTES = 30, 8
_SHOWN = ("rss", "n_used", "converged")


def code_names(bits: int) -> str:
    return " ".join(code for code, bit in BITS.items() if bits & bit)


def key_columns(answers: Answers) -> dict[str, Any]:
    if len(answers.by) > 1:
        return dict(zip(answers.by, zip(*answers.keys, strict=True), strict=True))
    return {answers.by[0] if answers.by else "curve": answers.keys}


def frame_of(answers: Answers) -> "pl.DataFrame":
    """A name that is taken gets underscores. The user's keys keep theirs, and then the parameters."""
    import polars as pl

    kinds, which = np.unique(answers.codes(), return_inverse=True)
    keys = [(name, pl.Series(values, strict=False)) for name, values in key_columns(answers).items()]
    named: list[tuple[str, Any]] = [
        *keys,
        *answers.params.items(),
        *((f"{name}_stderr", errors) for name, errors in answers.stderr.items()),
        *answers.extras.items(),
        *((name, answers.figures[name]) for name in _SHOWN),
        ("notes", pl.Series(list(map(code_names, kinds))).gather(which)),
    ]
    columns: dict[str, Any] = {}
    for name, values in named:
        while name in columns:
            name += "_"
        columns[name] = values.copy() if isinstance(values, np.ndarray) else values
    return pl.DataFrame(columns)


def plain(answers: Answers) -> dict[str, Any]:
    def lists(columns: dict[str, np.ndarray]) -> dict[str, list]:
        return {name: values.tolist() for name, values in columns.items()}

    notes = [[note._asdict() for note in answers.notes_of(index)] for index in range(len(answers.keys))]
    result = {
        "formula": answers.formula,
        "by": list(answers.by),
        "keys": [list(key) if isinstance(key, tuple) else key for key in answers.keys],
        "params": lists(answers.params),
        "stderr": lists(answers.stderr),
        **lists(answers.extras | {name: answers.figures[name] for name in _SHOWN}),
        "notes": notes,
        "table_notes": [note._asdict() for note in answers.table_notes],
    }
    if answers.test is not None:
        result |= {
            "shared": list(answers.shared),
            "test": answers.test._asdict() | {"dof": list(answers.test.dof)},
        }
    return result


def tally(answers: Answers, codes: np.ndarray, wanted: list[str]) -> str:
    """'3 with poor_fit (A1, A2 and B7)', for each wanted code that occurs."""
    parts = []
    for code in wanted:
        if len(indices := np.flatnonzero(codes & BITS[code])):
            keys = [answers.keys[index] for index in indices[:3]] + ["others"] * (len(indices) > 3)
            parts.append(f"{len(indices):,} with {code} ({listed(keys)})")
    return "; ".join(parts)


def sections_of(answers: Answers) -> list[Section]:
    sections = [Section("", [Line(answers.formula, "title"), *_verdict(answers)])]
    if answers.test is not None:
        sections.append(Section("Shared", [*_shared(answers, answers.test)]))
    sections.append(Section("Curves", [*_curves(answers)]))
    if lines := [*_notes(answers)]:
        sections.append(Section("Notes", lines))
    return sections


def _verdict(answers: Answers) -> Iterator[Line]:
    figures, by = answers.figures, f" by {listed(answers.by)}" if answers.by else ""
    rows, converged = counted(int(figures["n_used"].sum()), "row"), int(figures["converged"].sum())
    yield Line(f"{counted(len(answers.keys), 'curve')}{by}, {rows}, {converged:,} converged", "quiet")
    yield from (Line(f"Note: {note}", "note") for note in answers.table_notes)
    if found := tally(answers, answers.codes(), [code for code in BITS if code in WARNING_CODES]):
        yield Line(f"Warning: {found}.", "warning")
    if found := tally(answers, answers.codes(), [code for code in BITS if code not in WARNING_CODES]):
        yield Line(f"Note: {found}.", "note")
    if not answers.codes().any():
        yield Line("No problem was found in any curve.", "good")


def _estimate(answers: Answers, name: str, index: int) -> tuple[str, str]:
    value, error = answers.params[name][index], answers.stderr[name][index]
    return measured(value, error), figure(error, 3)


def _shared(answers: Answers, test: Comparison) -> Iterator[Line | Grid]:
    index = int(np.isfinite([answers.stderr[name] for name in answers.shared]).sum(axis=0).argmax())
    index = index or int(np.isfinite(answers.figures["rss"]).argmax())
    rows = [(name, *_estimate(answers, name, index)) for name in answers.shared]
    yield Grid(("name", "estimate", "std. error"), rows)
    if np.isnan(test.pvalue):
        yield Line("Too few curves can be fitted separately to test whether they differ.", "quiet")
        return
    chance = f"p = {p_value(test.pvalue)}".replace("= <", "< ")
    yield Line(
        f"Against separate fits: {test.kind} = {figure(test.statistic)} on {listed(test.dof)} dof, {chance}."
    )
    if test.pvalue < 0.05:
        yield Line(f"The curves differ in {listed(answers.shared)}: separate fits are better.", "note")
    else:
        yield Line(f"There is no evidence that the curves differ in {listed(answers.shared)}.")


def _curves(answers: Answers) -> Iterator[Line | Grid]:
    count, figures = len(answers.keys), answers.figures
    shown = range(count if count <= _MOST_ROWS else _MOST_ROWS // 2)
    own = [name for name in answers.params if name not in answers.shared]
    header = [", ".join(answers.by) or "curve", *(title for name in own for title in (name, "±"))]
    rows = [
        [
            _label(answers, index),
            *(text for name in own for text in _estimate(answers, name, index)),
            *(figure(values[index], 5) for values in (*answers.extras.values(), figures["rss"])),
            f"{figures['n_used'][index]:,}",
            code_names(answers.codes()[index]),
        ]
        for index in shown
    ]
    yield Grid([*header, *answers.extras, "rss", "rows", "notes" * any(row[-1] for row in rows)], rows)
    if len(shown) < count:
        yield Line(f"... and {count - len(shown):,} more, which to_frame() or --output lists.", "quiet")


def _label(answers: Answers, index: int) -> str:
    key = answers.keys[index]
    return ", ".join(map(str, key)) if isinstance(key, tuple) else str(key)


def _notes(answers: Answers) -> Iterator[Line]:
    noted = np.flatnonzero(answers.codes())
    for index in noted[:_MOST_NOTES].tolist():
        for code, message in answers.notes_of(index):
            yield Line(f"{_label(answers, index)}: {message}", "warning" if code in WARNING_CODES else "note")
    if len(noted) > _MOST_NOTES:
        yield Line(
            f"... and those of {counted(len(noted) - _MOST_NOTES, 'more curve')}, in notes or --json.",
            "quiet",
        )
