"""What the summary of a fit says. `layout` decides how it looks."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from fitline.display.digits import figure, is_noiseless, measured, p_value, short_values
from fitline.display.equation import boundary_of, equation_lines
from fitline.display.layout import Grid, Line, Section, as_html, as_text
from fitline.errors import counted, listed
from fitline.formula.losses import F
from fitline.inference.record import ClassScores, Record
from fitline.inference.wald import p_values, wald_intervals
from fitline.models.design import INTERCEPT
from fitline.notes import WARNING_CODES

if TYPE_CHECKING:
    import polars as pl

_MOST_ROWS = 60
_MOST_TERMS = 20
_MOST_CLASSES = 12
_METHODS = {"profile": "profile likelihood", "bootstrap": "the bootstrap"}
_FIGURE_NAMES = {"r_squared": "R-squared", "auc": "AUC", "rmse": "RMSE", "cost": "mean loss"}


def summary_text(record: Record) -> str:
    return as_text(summary_of(record))


def summary_html(record: Record) -> str:
    return as_html(summary_of(record))


def parameter_frame(record: Record) -> "pl.DataFrame":
    """Every parameter, unrounded."""
    import polars as pl

    return pl.DataFrame({"parameter": record.model.names, **parameter_columns(record)})


def parameter_columns(record: Record) -> dict[str, np.ndarray]:
    intervals = wald_intervals(record) if record.interval_method == "wald" else record.intervals
    low, high = np.array([intervals[name] for name in record.model.names]).T
    columns = {
        "estimate": record.values,
        "stderr": record.errors,
        "low": low,
        "high": high,
        "pvalue": p_values(record),
    }
    if record.design is not None and record.loss.means != (F,):
        slopes = np.resize([label != INTERCEPT for label in record.design.labels], record.model.size)
        with np.errstate(over="ignore"):
            ratios = np.where(slopes, np.exp(record.values), math.nan)
        columns["odds_ratio" if record.classes else "rate_ratio"] = ratios
    return columns


def summary_of(record: Record) -> list[Section]:
    noiseless = not record.sigma and is_noiseless(record)  # then intervals and likelihoods mean nothing
    sections = [
        Section("", [Line(_shortened(record.formula.text), "title"), *_verdict(record)]),
        Section("Equation", [*_equation(record)]),
        Section("Parameters", [*_parameters(record, noiseless)]),
    ]
    if record.class_scores is not None:
        sections.append(Section("Classes", [*_classes(record)]))
        sections.append(
            Section("Quality, on the training rows", [*_class_quality(record, record.class_scores)])
        )
    else:
        scale = f", on the scale of {record.formula.response_label}" if record.formula.response.args else ""
        quality = _quality(record) | ({} if noiseless else _likelihood(record))
        sections.append(Section(f"Quality{scale}", [_figures(quality)]))
    if record.validation:
        figures = dict(record.validation)
        heading = f"Cross-validated in {figures.pop('folds'):g} folds"
        named = {
            _FIGURE_NAMES.get(key, key.replace("_", " ")): figure(value) for key, value in figures.items()
        }
        sections.append(Section(heading, [_figures(named)]))
    if record.remarks:
        sections.append(Section("Remarks", [Line(remark) for remark in record.remarks]))
    return sections


def _shortened(text: str) -> str:
    line = text.strip().replace("\n", " ")
    return line if len(line) <= 300 else line[:300] + " ..."


def _verdict(record: Record) -> Iterator[Line]:
    loss = record.loss.name
    how = ["least squares" if loss == "squared" else "softmax" if len(record.classes) > 2 else f"{loss} loss"]
    how += [f"{role} from {name}" for role in ("sigma", "weights") if (name := getattr(record, role))]
    how += [f"{name} = {size:g}" for name in ("l1", "l2") if (size := getattr(record, name))]
    yield Line(", ".join([counted(record.statistics.n_used, "row"), *how]), "quiet")
    for code, message in sorted(record.notes, key=lambda note: note.code not in WARNING_CODES):
        yield (
            Line(f"Warning: {message}", "warning")
            if code in WARNING_CODES
            else Line(f"Note: {message}", "note")
        )
    if not record.notes:
        yield Line("Converged, and no problem was found.", "good")


def _equation(record: Record) -> Iterator[Line]:
    lines = equation_lines(record, _MOST_TERMS)
    count = len(record.classes) if len(record.classes) > 2 else 1
    yield from (Line(line, "equation") for line in lines[: min(count, _MOST_CLASSES)])
    if count > _MOST_CLASSES:
        yield Line(f"... and {count - _MOST_CLASSES} more classes", "quiet")
    yield from map(Line, lines[count:])
    yield Line(f"Columns: {listed(record.formula.columns, 12)}.", "quiet")
    yield Line(f"Parameters: {listed(record.model.names, 12)}.", "quiet")
    for variable in [variable for variable in record.predictors if len(variable.levels) > 1][:1]:
        level = variable.levels[1]
        yield Line(f"{variable.name}[{level}] is 1 where {variable.name} is {level}, else 0.", "quiet")
    if baselines := _baselines(record):
        yield Line(f"Baseline: {listed(baselines)}.", "quiet")


def _baselines(record: Record) -> list[str]:
    if record.design is None:
        return []
    names = {name for piece in record.design.pieces for name, first in piece.categories if first}
    return [
        f"{variable.name}[{variable.levels[0]}]" for variable in record.variables if variable.name in names
    ]


def _parameters(record: Record, noiseless: bool) -> Iterator[Line | Grid]:
    names = record.model.names
    count = len(names) if len(names) <= _MOST_ROWS else _MOST_ROWS // 2
    numbers = {key: values[:count].tolist() for key, values in parameter_columns(record).items()}
    errors = numbers["stderr"]
    columns = {
        "name": list(names[:count]),
        "estimate": list(map(measured, numbers["estimate"], errors)),
        "std. error": [figure(error, 3) for error in errors],
    }
    # With no error to go by, or one that is only rounding, the digits are those of the equation.
    if unmeasured := [j for j, error in enumerate(errors) if noiseless or not 0 < error < math.inf]:
        short = short_values(record)
        for j in unmeasured:
            columns["estimate"][j] = repr(short[j]).removesuffix(".0")
    if not noiseless:
        columns |= {f"95% {end}": list(map(measured, numbers[end], errors)) for end in ("low", "high")}
        columns["p-value"] = list(map(p_value, numbers["pvalue"]))
    if not any(note.code == "separated" for note in record.notes):
        for key in numbers.keys() & {"odds_ratio", "rate_ratio"}:
            pairs = zip(numbers[key], errors, strict=True)
            columns[key.replace("_", " ")] = [measured(ratio, ratio * error) for ratio, error in pairs]
    columns[""] = [_status(record, name) for name in names[:count]]
    columns = {title: cells for title, cells in columns.items() if any(cells)}
    yield Grid(list(columns), list(zip(*columns.values(), strict=True)))
    if count < len(names):
        yield Line(f"... and {len(names) - count:,} more, which to_frame() or --output lists.", "quiet")
    if record.interval_method != "wald":
        yield Line(f"The intervals are by {_METHODS[record.interval_method]}.", "quiet")


def _status(record: Record, name: str) -> str:
    return "fixed" if name in record.fixed else "at bound" if name in record.at_bound else ""


def _quality(record: Record) -> dict[str, str]:
    statistics, family = record.statistics, record.loss.family
    figures = {"R-squared": _share(statistics.r_squared)}
    if family == "squared" and record.sigma:
        figures["chi-square"] = figure(statistics.rss, 5)
        figures["reduced chi-square"] = figure(statistics.rss / statistics.dof) if statistics.dof > 0 else ""
    elif family == "squared":
        weighted = "weighted " if record.weights else ""
        figures[f"{weighted}residual std. error"] = figure(statistics.scale)
        figures[f"{weighted}residual sum of squares"] = figure(statistics.rss, 5)
    else:
        figures["mean loss"] = figure(statistics.cost)
        if family == "robust":
            figures["robust scale"] = figure(statistics.scale)
        if family == "counts":
            figures["dispersion"] = figure(statistics.scale**2)
    return figures | {"degrees of freedom": f"{statistics.dof:,}"}


def _share(value: float) -> str:
    """With enough decimals to tell it from 1."""
    nines = math.floor(-math.log10(1 - value)) if 0 < value < 1 else 0
    return figure(value) if not value > -10 else f"{round(value, 16) + 0.0:.{max(nines + 2, 4)}f}"


def _likelihood(record: Record) -> dict[str, str]:
    statistics = record.statistics
    figures = {"log-likelihood": statistics.loglik, "AIC": statistics.aic, "BIC": statistics.bic}
    return {name: f"{value:.2f}" for name, value in figures.items() if math.isfinite(value)}


def _figures(figures: dict[str, str]) -> Grid:
    return Grid((), [(name, text) for name, text in figures.items() if text])


def _classes(record: Record) -> Iterator[Line]:
    if len(record.classes) > 2:
        yield Line(f"{listed(record.classes, _MOST_CLASSES)}. Each is measured against {record.classes[0]}.")
        return
    yield Line(f"The positive class is {record.classes[1]}; the other is {record.classes[0]}.")
    if boundary := boundary_of(record, _MOST_TERMS):
        yield Line(f"Boundary: {boundary}", "equation")


def _class_quality(record: Record, scores: ClassScores) -> Iterator[Line | Grid]:
    if len(record.classes) <= _MOST_CLASSES:
        labels = list(map(str, record.classes))
        rows = [
            (f"observed {label}", *(f"{count:,}" for count in counts))
            for label, counts in zip(labels, scores.confusion, strict=True)
        ]
        yield Grid(["confusion matrix", *(f"predicted {label}" for label in labels)], rows)
        yield Line("")
    figures = {
        "accuracy": _share(scores.accuracy),
        "log loss": figure(scores.log_loss),
        "AUC": _share(scores.auc),
        "McFadden's R-squared": _share(record.statistics.r_squared),
    }
    yield _figures(figures | _likelihood(record))
