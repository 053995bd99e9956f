"""`fitline predict`: a table goes through a saved model part by part, so its size does not matter."""

import itertools
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from fitline.cli.arguments import check_targets, input_paths
from fitline.cli.streams import gathered_warnings, send_table, tell, warn
from fitline.errors import FitlineError
from fitline.inference import prediction, saving
from fitline.inference.record import Record
from fitline.kernels.rows import Rows
from fitline.notes import Note
from fitline.progress import progress
from fitline.tables import Table, open_table
from fitline.tables.table import counting_from


def predict_file(model: str, file: str, interval: str | None, output: str | None, **reading: Any) -> None:
    if interval not in (None, "confidence", "prediction"):
        raise FitlineError(f'--interval is "confidence" or "prediction", not "{interval}".')
    inputs = [Path(model), *input_paths(file)]
    check_targets({"output": output}, inputs)
    record = saving.load(model)
    table = open_table(file, mentioned=frozenset(variable.source for variable in record.variables), **reading)
    send_table(
        _predicted_parts(record, table, interval, output is not None or not sys.stdout.isatty()),
        output,
        inputs,
    )


def _predicted_parts(
    record: Record, table: Table, interval: str | None, show_bar: bool
) -> Iterator[pl.DataFrame]:
    notes: dict[Note, None] = {}
    far: list[str] = []  # the warning about the first part with rows far outside the fitted range
    far_span, done = (0, 0), 0
    with progress(None, "Predicting") as advance:
        for part in table.parts():
            with counting_from(done):
                rows = prediction.new_rows(record, part, interval == "prediction")
                columns = part.frame().get_columns()
                predicted = list(_added_columns(record, rows, interval))
            if not far:
                with gathered_warnings() as far:
                    prediction.warn_if_extrapolating(record, rows)
                far_span = (done + 1, done + rows.count)
            for added in predicted:
                columns.append(added.alias(_unused(added.name, {column.name for column in columns})))
            yield pl.DataFrame(columns)
            notes |= dict.fromkeys((*table.notes, *part.notes))
            done += rows.count
            if show_bar:
                advance(rows.count)
    for note in notes:
        tell("Note", note.message)
    among = "" if far_span == (1, done) else " (That count is for data rows {:,} to {:,}.)".format(*far_span)
    warn(message + among for message in far)


def _added_columns(record: Record, rows: Rows, interval: str | None) -> Iterator[pl.Series]:
    response = record.formula.response_label
    means = prediction.evaluate(record, rows, record.loss.means)
    if record.classes:
        chosen = pl.Series(np.where(np.isnan(means[0]), np.nan, means.argmax(axis=0)), nan_to_null=True)
        yield pl.Series(f"predicted_{response}", record.classes, strict=False).gather(chosen.cast(pl.UInt32))
        names = [f"P({response} = {label})" for label in record.classes]
    else:
        names = [f"predicted_{response}"]
    numbers = list(means)
    if interval:
        names += [f"{interval}_low", f"{interval}_high"]
        numbers += prediction.interval(record, rows, interval, 0.95)
    yield from (
        pl.Series(name, values, nan_to_null=True) for name, values in zip(names, numbers, strict=True)
    )


def _unused(name: str, taken: set[str]) -> str:
    candidates = itertools.chain([name], (f"{name}_{k}" for k in itertools.count(2)))
    return next(candidate for candidate in candidates if candidate not in taken)
