"""A formula once its names are bound to a table's columns."""

from dataclasses import dataclass

from fitline.formula.expression import Expr


@dataclass(frozen=True)
class Factor:
    """One factor of a term: `base` to a whole `power`."""

    base: Expr  # a column, or arithmetic on columns
    label: str  # the base as it stands in a coefficient's name: "x", "log(x)"
    power: int = 1
    categorical: bool = False  # written C(col)


Term = tuple[Factor, ...]


@dataclass(frozen=True, eq=False)
class Formula:
    """Either arithmetic with `parameters` (`predictor` is set), or a list of `terms`."""

    text: str
    response: Expr
    response_label: str
    columns: dict[str, str]  # the formula's spelling, which `column` leaves hold, to the table's
    predictor: Expr | None = None
    parameters: tuple[str, ...] = ()
    terms: tuple[Term, ...] = ()
    intercept: bool = True
    offset: Expr | None = None
    implied: frozenset[str] = frozenset()  # columns that only `.` brought in
