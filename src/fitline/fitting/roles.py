"""What each column is for, and so how it must be read."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from fitline import limits
from fitline.errors import DataError, FormulaError, listed
from fitline.formula.bound import Formula
from fitline.formula.expression import leaves
from fitline.tables import Column, Table, as_category, recode, refuse_identifier
from fitline.tables.columns import levels_as_numbers


class Roles(NamedTuple):
    """Columns, by the formula's spelling."""

    sources: dict[str, str]  # every column needed, with the table's spelling
    right_side: tuple[str, ...]
    forced: frozenset[str]  # written C(col)
    computed: frozenset[str]  # used in arithmetic, so it must be one column of numbers
    label: str | None  # the response, if it is a bare column: it may hold classes


@lru_cache(maxsize=512)
def roles_of(formula: Formula, weighting: str | None) -> Roles:
    factors = [factor for term in formula.terms for factor in term]
    bare = formula.response.op == "column"
    sums = [part for part in (formula.predictor, formula.offset) if part is not None]
    arithmetic = [*sums, *(factor.base for factor in factors if factor.base.op != "column")]
    computed = {
        *leaves("column", *arithmetic, *([] if bare else [formula.response])),
        *filter(None, [weighting]),
    }
    forced = frozenset(factor.base.value for factor in factors if factor.categorical)
    plain = {factor.base.value for factor in factors if not factor.categorical}
    if both := forced & (computed | plain):
        raise FormulaError(f"{listed(sorted(both))} is used both as a category and as a number. Choose one.")
    return Roles(
        formula.columns | ({} if weighting is None else {weighting: weighting}),
        leaves("column", *(factor.base for factor in factors), *sums),
        forced,
        frozenset(computed),
        formula.response.value if bare else None,
    )


def read_columns(table: Table, roles: Roles, loss: str | None) -> dict[str, Column]:
    """Each column as its role needs it, in order. A response is a category just for a classifier."""
    read = table.read(tuple(roles.sources.values()), [roles.sources[name] for name in roles.forced])
    columns = {name: read[source] for name, source in roles.sources.items()}
    classifying = None if loss is None else loss.strip().lower() == "logistic"
    for name, column in columns.items():
        numeric = name in roles.computed or (name == roles.label and classifying is False)
        if column.values.ndim > 1 and (numeric or name == roles.label):
            raise DataError(f"{name} is a 2-D array, which can only be a term of its own, as in y ~ {name}.")
        if numeric and column.kind == "category":
            columns[name] = _as_number(column, loss if name == roles.label else None)
        elif name == roles.label and classifying:
            columns[name] = as_category(column)
    return columns


def _as_number(column: Column, loss: str | None) -> Column:
    if numbers := levels_as_numbers(column):
        return numbers
    problem = f'{column.name} holds text, such as "{column.levels[0]}"'
    if loss is not None:
        raise DataError(f'{problem}, so loss="{loss}" cannot fit it. Leave the loss out to classify.')
    raise DataError(
        f"{problem}, but it is used as a number. A category can be a term of a formula without "
        f"parameters (y ~ x + {column.name}), or split the rows into groups (--by, fit_many)."
    )


def refuse_unrepeated(name: str, levels: tuple[Any, ...], count: int) -> None:
    """Refuse a category of `count` rows as an identifier, if its levels hardly repeat."""
    refuse_identifier(Column(name, np.zeros(min(count, 2 * len(levels) + 2)), "category", levels))


def classes_of(
    name: str, levels: tuple[Any, ...], count: int, positive: Any
) -> tuple[tuple[Any, ...], np.ndarray | None]:
    """The classes in order, and each level's class unless it is its code. Of two, the second is positive."""
    if levels in ((0,), (1,)) and positive is None:  # a cost can be worked out, though no boundary can
        kind = type(levels[0])
        return (kind(0), kind(1)), np.array([float(levels[0])])
    if len(levels) < 2:
        raise DataError(f"{name} has only one class ({levels[0]}), so there is no boundary to find.")
    if len(levels) > 2:
        if any(isinstance(level, float) for level in levels):
            raise DataError(f'{name} holds measurements, not classes, so loss="logistic" cannot fit it.')
        refuse_unrepeated(name, levels, count)
    if positive is None and len(levels) > limits.CLASSES:
        raise DataError(
            f"{name} has {len(levels):,} classes; the limit is {limits.CLASSES}. Merge the rare ones."
        )
    if positive is None and len(levels) > 2:
        return levels, None
    chosen = _positive_code(name, levels, positive)
    if chosen == 1 and len(levels) == 2:
        return levels, None
    other = levels[1 - chosen] if len(levels) == 2 else f"not {levels[chosen]}"
    return (other, levels[chosen]), np.eye(1, len(levels), chosen)[0]


def _positive_code(name: str, levels: tuple[Any, ...], positive: Any) -> int:
    if positive is None:
        affirmative = [str(level).strip().lower() in ("true", "1", "yes") for level in levels]
        return 0 if affirmative == [True, False] else 1
    try:
        return int(recode(Column(name, np.zeros(1), "category", (positive,)), levels).values[0])
    except DataError:
        raise DataError(
            f'positive is "{positive}", but the classes of {name} are {listed(levels)}.'
        ) from None


def date_origin(earliest: Mapping[str, float], formula: Formula, roles: Roles) -> dict[str, float]:
    """In arithmetic, dates count from the earliest: one day for all, so that differences stay right."""
    dates = [name for name in earliest if name in roles.right_side and formula.predictor is not None]
    return dict.fromkeys(dates, min((earliest[name] for name in dates), default=0.0))
