"""A record as JSON, and back. docs/saved-models.md describes the format.

The bound formula is stored as its steps, not only as text, so that a later change to the language or
to a named shape cannot alter a saved model.
"""

import json
import math
import zlib
from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from fitline import limits
from fitline.errors import FitlineError
from fitline.formula.bound import Factor, Formula
from fitline.formula.expression import Expr, from_steps, to_steps
from fitline.formula.losses import read_loss
from fitline.inference.record import ClassScores, Record, Statistics
from fitline.kernels.rows import Spread
from fitline.models.design import Design
from fitline.models.encoding import Variable
from fitline.models.model import arithmetic_model
from fitline.notes import Note
from fitline.tables.writing import replacing

FORMAT_VERSION = 1

# Fields that JSON holds as they are.
_PLAIN = ("converged", "sigma", "weights", "l1", "l2", "interval_method")


def save(record: Record, path: str | PathLike[str], inputs: Iterable[Path] = ()) -> None:
    content = _content(record)
    text = json.dumps(
        {"format_version": FORMAT_VERSION, **content, "checksum": _checksum(content)}, allow_nan=False
    )
    if len(text) > limits.SAVED_MODEL_BYTES:
        raise FitlineError(
            f"The model is too large to save: the limit is {limits.SAVED_MODEL_BYTES >> 20} MB."
        )
    with replacing(Path(path), inputs) as draft:
        draft.write_text(text + "\n", encoding="utf-8")


def load(path: str | PathLike[str]) -> Record:
    try:
        with Path(path).open("rb") as file:
            text = file.read(limits.SAVED_MODEL_BYTES + 1)
    except OSError as error:
        raise FitlineError(f"Cannot read the model {path}: {error.strerror}.") from None
    if len(text) > limits.SAVED_MODEL_BYTES:
        raise FitlineError(
            f"{path} is not a saved model: it is over the limit of {limits.SAVED_MODEL_BYTES >> 20} MB."
        )
    try:
        content = json.loads(text)
        version = content.pop("format_version")
        if version <= FORMAT_VERSION:
            if version < 1 or content.pop("checksum") != _checksum(content):
                raise ValueError("it has changed since it was saved")
            return _record(content)
    except (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError) as error:
        raise FitlineError(
            f"{path} is damaged, or is not a model that fitline saved. Fit and save it again."
        ) from error
    raise FitlineError(
        f"{path} was saved by a newer fitline, in format version {version}; this one reads up to "
        f"version {FORMAT_VERSION}. Upgrade fitline."
    )


def _checksum(content: dict[str, Any]) -> int:
    return zlib.crc32(json.dumps(content, sort_keys=True).encode())


def _content(record: Record) -> dict[str, Any]:
    formula, apart = record.formula, None if record.design is None else record.design.apart
    return {
        "formula": formula.text,
        "params": _by_name(dict(zip(record.model.names, record.values.tolist(), strict=True))),
        "stderr": _numbers(record.errors.tolist()),
        "notes": record.notes,
        "remarks": record.remarks,
        "loss": record.loss.name,
        "statistics": _by_name(record.statistics._asdict()),
        "class_scores": record.class_scores and [record.class_scores[0], *_numbers(record.class_scores[1:])],
        "validation": _by_name(record.validation),
        "intervals": [[name, *_numbers(ends)] for name, ends in record.intervals.items()],
        "importance": _by_name(record.importance or {}),
        "fixed": record.fixed,
        "at_bound": record.at_bound,
        **{name: getattr(record, name) for name in _PLAIN},
        "classes": record.classes,
        "variables": [variable._asdict() for variable in record.variables],
        "ranges": [[name, *_numbers(spread)] for name, spread in record.ranges.items()],
        "response_spread": _numbers(record.response_spread),
        "columns": list(formula.columns.items()),
        "response": [formula.response_label, to_steps(formula.response)],
        "predictor": formula.predictor and to_steps(formula.predictor),
        "terms": [
            [[to_steps(f.base), f.label, f.power, f.categorical] for f in term] for term in formula.terms
        ],
        "intercept": formula.intercept,
        "offset": formula.offset and to_steps(formula.offset),
        "apart": None if apart is None else sorted(apart),
        "settings": _numbers(record.model.settings.tolist()),
        "point": _numbers(record.point.tolist()),
        "root": [_trimmed(row) for row in record.root],
        "error_dof": _numbers([record.error_dof])[0],
    }


def _record(content: dict[str, Any]) -> Record:
    params = _read_by_name(content["params"])
    variables = tuple(
        Variable(**fields | {"levels": tuple(fields["levels"])}) for fields in content["variables"]
    )
    formula, classes = _formula(content, tuple(params)), tuple(content["classes"])
    if len(classes) > limits.CLASSES or any(variable.width > limits.COEFFICIENTS for variable in variables):
        raise ValueError("past a limit")
    settings, point, errors = (
        np.array(content[name], dtype=float) for name in ("settings", "point", "stderr")
    )
    if formula.predictor is None:
        apart = None if content["apart"] is None else frozenset(content["apart"])
        design = Design(formula, variables, classes, apart)
        model = design.model(settings)
    else:
        design, model = None, arithmetic_model(formula)
    sizes = {point.shape, errors.shape, (len(params),), (model.size,)}
    if (
        len(sizes) > 1
        or settings.shape != (len(model.predictor.settings),)
        or len(content["root"]) > model.size
    ):
        raise ValueError("its parts do not match")
    root = np.zeros((len(content["root"]), model.size))
    for row, (first, *entries) in zip(root, content["root"], strict=True):
        row[first : first + len(entries)] = entries
    scores = content["class_scores"]
    return Record(
        formula=formula,
        variables=variables,
        ranges={name: Spread(*map(_read_number, numbers)) for name, *numbers in content["ranges"]},
        response_spread=Spread(*map(_read_number, content["response_spread"])),
        classes=classes,
        design=design,
        model=model,
        loss=read_loss(content["loss"], len(classes) or 2, model.predictor.linear),
        point=point,
        root=root,
        values=np.array(list(params.values()), dtype=float),
        errors=errors,
        error_dof=_read_number(content["error_dof"]),
        statistics=Statistics(**_read_by_name(content["statistics"])),
        notes=tuple(Note(*note) for note in content["notes"]),
        fixed=tuple(content["fixed"]),
        at_bound=tuple(content["at_bound"]),
        remarks=tuple(content["remarks"]),
        class_scores=scores and ClassScores(scores[0], *map(_read_number, scores[1:])),
        validation=_read_by_name(content["validation"]),
        intervals={name: (float(low), float(high)) for name, low, high in content["intervals"]},
        importance=_read_by_name(content["importance"]),
        **{name: content[name] for name in _PLAIN},
    )


def _formula(content: dict[str, Any], names: tuple[str, ...]) -> Formula:
    def optional(name: str) -> Expr | None:
        return content[name] and from_steps(content[name])

    terms = tuple(tuple(Factor(from_steps(base), *rest) for base, *rest in term) for term in content["terms"])
    if any(not 0 < factor.power <= limits.POLYNOMIAL_DEGREE for term in terms for factor in term):
        raise ValueError("past a limit")
    label, response = content["response"]
    parameters = names if content["predictor"] else ()
    return Formula(
        content["formula"], from_steps(response), label, dict(content["columns"]), optional("predictor"),
        parameters, terms, content["intercept"], optional("offset"),
    )  # fmt: skip


def _trimmed(row: np.ndarray) -> list[Any]:
    """Where the non-zero stretch starts, then its entries: a category's many rows have one each."""
    used = np.flatnonzero(row)
    return [int(used[0]), *_numbers(row[used[0] : used[-1] + 1].tolist())] if len(used) else [0]


def _numbers(values: Iterable[float]) -> list[Any]:
    """Strict JSON has no NaN or infinity, so those are spelt out."""
    return [value if math.isfinite(value) else str(float(value)) for value in values]


def _read_number(value: Any) -> Any:
    return value if isinstance(value, int) else float(value)


def _by_name(values: dict[str, Any]) -> list[list[Any]]:
    """Pairs, as tools that rewrite JSON may sort an object's keys."""
    return [[name, value] for name, value in zip(values, _numbers(values.values()), strict=True)]


def _read_by_name(pairs: list[list[Any]]) -> dict[str, Any]:
    return {name: _read_number(value) for name, value in pairs}
