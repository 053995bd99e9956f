"""The formula with its fitted numbers in it."""

import itertools
from collections.abc import Iterator
from functools import partial, reduce

import numpy as np

from fitline.display.digits import centres_and_units, short_values
from fitline.display.layout import printable
from fitline.errors import listed
from fitline.formula.expression import ONE, ZERO, Expr, apply, node, number, parameter, substitute, summands
from fitline.formula.losses import F
from fitline.formula.printing import to_text
from fitline.formula.tokens import quoted
from fitline.inference.record import Record
from fitline.models.design import Design, Piece
from fitline.tables import days_to_text

_MOST_LEVELS = 12
_MOST_CANCELLATION = 1e5  # how much larger than the curve its raw powers may be


def equation_of(record: Record) -> str:
    """One line, or one for each of several classes; then what any date counts from."""
    return "\n".join(equation_lines(record))


def equation_lines(record: Record, most_terms: int | None = None) -> list[str]:
    response, scores = record.formula.response_label, fitted_scores(record, most_terms)
    if len(record.classes) > 2:
        shares = [ONE, *(node("exp", score) for score in scores)]
        lines = [
            f"P({response} = {label}) = {to_text(share)}/Z"
            for label, share in zip(record.classes, shares, strict=True)
        ]
        lines.append("where Z is the sum of the numerators")
    else:
        mean = substitute(record.loss.means[-1], {F: scores[0]}, node)
        lines = [f"{predicted_label(record)} = {to_text(mean)}"]
    dates = [variable for variable in record.variables if variable.kind == "date"]
    for origin in dict.fromkeys(variable.origin for variable in dates):
        names = [quoted(variable.name) for variable in dates if variable.origin == origin]
        lines.append(f"with {listed(names)} in days since {days_to_text(origin)}")
    return list(map(printable, lines))


def predicted_label(record: Record) -> str:
    """What the curve gives: the response, or the chance of the positive class."""
    response = record.formula.response_label
    return f"P({response} = {record.classes[-1]})" if record.classes else response


def boundary_of(record: Record, most_terms: int | None = None) -> str | None:
    """Where two classes are equally likely, if the fit has two and there is such a place."""
    if len(record.classes) != 2 or not record.predictors:
        return None
    (score,) = fitted_scores(record, most_terms)
    design = record.design
    if design and {(piece.powers, piece.categories) for piece in design.pieces} == {
        ((), ()),
        (((0, 1),), ()),
    }:
        (centre,), (unit,) = centres_and_units(record)
        level, slope = record.point[record.model.places]
        if slope and record.formula.offset is None:
            threshold = round(float(centre - unit * level / slope), 4 - int(np.floor(np.log10(unit))))
            return printable(f"{to_text(next(iter(design.bases)))} = {to_text(number(threshold))}")
    return printable(f"{to_text(score)} = 0")


def fitted_scores(record: Record, most_terms: int | None = None) -> list[Expr]:
    """The right side with numbers for parameters, for printing only. Softmax has several."""
    design = record.design
    if design is None:
        assert record.formula.predictor is not None
        numbers = dict(
            zip(map(parameter, record.model.names), map(number, short_values(record)), strict=True)
        )
        return [substitute(record.formula.predictor, numbers, _tidied)]
    centres, units = centres_and_units(record)
    far = _far_from_zero(record, design, np.abs(centres) / units)
    members = {name for variable in record.variables if variable.width for name in variable.members}
    spelt = [_label(base.value) if base.value in members else base for base in design.bases]
    bases = [
        node("sub", base, number(centre)) if shifted else base
        for base, centre, shifted in zip(spelt, centres, far, strict=True)
    ]
    values = short_values(record, far)
    width = len(design.labels)
    return [
        _sum_of_terms(record, design, bases, iter(values[first : first + width]), most_terms)
        for first in range(0, len(values), width)
    ]


def _tidied(op: str, *args: Expr) -> Expr:
    """As written, less the zeros and ones that do nothing."""
    idle = (ZERO in args and op in ("add", "sub", "mul")) or (ONE in args and op in ("mul", "pow"))
    return apply(op, *args) if idle else node(op, *args)


def _far_from_zero(record: Record, design: Design, distances: np.ndarray) -> np.ndarray:
    """Which bases to write as (x - x0). `distances` are their centres, in units of their spread."""
    far = np.zeros(len(distances), bool)
    dates = {variable.name for variable in record.variables if variable.kind == "date"}
    bases = list(design.bases)
    for piece in design.pieces:
        digits = sum(power * np.log10(max(distances[base], 1.0)) for base, power in piece.powers)
        for base, power in piece.powers:
            lost = digits > np.log10(_MOST_CANCELLATION) or (power > 1 and bases[base].value in dates)
            far[base] |= lost and distances[base] > 2
    return far


def _sum_of_terms(
    record: Record, design: Design, bases: list[Expr], values: Iterator[float], most_terms: int | None
) -> Expr:
    by_piece, hidden = {}, 0
    for piece, names in design.pieces.items():
        powers = [bases[base] ** power for base, power in piece.powers]
        own = zip(itertools.islice(values, len(names)), _indicators(design, piece), strict=True)
        kept = [(value, indicators) for value, indicators in own if value]
        shown = kept if len(kept) <= _MOST_LEVELS else kept[: _MOST_LEVELS // 2]
        by_piece[piece] = [_term(value, [*powers, *map(_label, labels)]) for value, labels in shown]
        hidden += len(kept) - len(shown)
    constant = by_piece.pop(Piece((), ()), [])
    polynomial = len(bases) == 1 and not any(piece.categories for piece in by_piece)
    terms = [
        term
        for piece in (sorted(by_piece, reverse=True) if polynomial else by_piece)
        for term in by_piece[piece]
    ]
    hidden += len(terms) - len(terms[:most_terms])
    offset = [
        part if sign > 0 else node("neg", part) for sign, part in summands(record.formula.offset or ZERO)
    ]
    parts = [
        *terms[:most_terms],
        *[_label(f"... ({hidden:,} more terms)")] * bool(hidden),
        *offset,
        *constant,
    ]
    return reduce(partial(node, "add"), [part for part in parts if part is not ZERO] or [ZERO])


def _indicators(design: Design, piece: Piece) -> Iterator[tuple[str, ...]]:
    """For each coefficient of a piece, the levels that it applies to. The first category varies fastest."""
    choices = [
        [f"{quoted(name)}[{level}]" for level in design.variables[name].levels[first:]]
        for name, first in reversed(piece.categories)
    ]
    return (combination[::-1] for combination in itertools.product(*choices))


def _label(text: str) -> Expr:
    return node("label", value=(text,))


def _term(value: float, factors: list[Expr]) -> Expr:
    product = reduce(
        partial(node, "mul"), factors if factors and abs(value) == 1 else [number(abs(value)), *factors]
    )
    return node("neg", product) if value < 0 else product
