"""Check what the formula makes of the data alone, before any parameter is involved."""

import math
from functools import lru_cache, partial

import numpy as np

from fitline.errors import DataError, listed
from fitline.fitting.loading import Dataset
from fitline.formula.bound import Formula
from fitline.formula.derivatives import derivative
from fitline.formula.expression import Expr, column, leaves, total, walk
from fitline.formula.printing import to_text
from fitline.kernels.rows import Rows
from fitline.solvers.newton import EPSILON


@lru_cache(maxsize=512)
def data_terms(formula: Formula) -> tuple[Expr, ...]:
    """Those of `data_parts` that have to be computed."""
    return tuple(part for part in data_parts(formula) if part.args)


@lru_cache(maxsize=512)
def data_parts(formula: Formula) -> tuple[Expr, ...]:
    """The largest parts that hold no parameter, but for those in a branch that may not be taken."""
    found = [formula.response, formula.offset, *(factor.base for term in formula.terms for factor in term)]
    stack = [formula.predictor] if formula.predictor is not None else []
    with_parameter: set[Expr] = set()
    for part in walk(*stack):
        if part.op == "parameter" or not with_parameter.isdisjoint(part.args):
            with_parameter.add(part)
    while stack:
        part = stack.pop()
        if part in with_parameter:
            with_parameter.discard(part)
            stack += part.args[:1] if part.op == "where" else part.args
        elif not leaves("parameter", part):
            found.append(part)
    return tuple(part for part in dict.fromkeys(found) if part is not None and part.op != "number")


def survey(dataset: Dataset, parts: tuple[Expr, ...]) -> None:
    """Add their spreads to the dataset's, refusing one that is not finite on every row."""
    wanted = [each for part in parts for each in (part, _blur(part)) if each not in dataset.spreads]
    if wanted:
        dataset.spreads.update(zip(wanted, dataset.source.spreads(tuple(wanted)), strict=True))
    for part in parts:
        if not math.isfinite(dataset.spreads[part].mean):
            refuse_rows(dataset, part, part.call("abs").call("lt", math.inf), "is infinite or undefined")


def refuse_rows(dataset: Dataset, part: Expr, valid: Expr, complaint: str) -> None:
    """Raise for the first row where `valid` is 0, if there is one."""
    before = 0
    for count, index, cells in dataset.source.map(partial(_first_invalid, valid), 50):
        if cells is not None:
            (row,) = dataset.data_rows(np.array([before + index]))
            shown = listed(f"{name} = {value:g}" for name, value in cells.items())
            raise DataError(
                f"{to_text(part)} {complaint} in data row {row}{shown and ', where '}{shown}. "
                "Correct that row or leave it out, or change the formula."
            )
        before += count


def _first_invalid(valid: Expr, rows: Rows) -> tuple[int, int, dict[str, float] | None]:
    flags = rows.values((valid,))[0]
    index = int(np.argmin(flags))
    cells = {name: float(rows.column(name)[rows.first + index]) for name in leaves("column", valid)}
    return rows.count, index, None if flags[index] else cells


def is_constant(dataset: Dataset, part: Expr) -> bool:
    """Whether it varies by no more than rounding, as sin(2*pi*year) does on whole years."""
    spread = dataset.spreads[part]
    inherited = dataset.spreads[_blur(part)].mean if part.args else 0.0
    noise = spread.magnitude + (inherited if math.isfinite(inherited) else 0.0)
    return spread.high - spread.low <= 8 * EPSILON * noise


@lru_cache(maxsize=4096)
def _blur(part: Expr) -> Expr:
    """How far the part moves when each of its columns moves by its own size."""
    return total(
        (derivative(part, column(name)) * column(name)).call("abs") for name in leaves("column", part)
    )
