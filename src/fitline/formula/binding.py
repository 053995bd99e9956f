"""Deciding which names in a formula are columns and which are parameters."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from itertools import combinations

from fitline.errors import FormulaError, listed
from fitline.formula import spelling
from fitline.formula.bound import Formula
from fitline.formula.expansion import check_parameter_count, expand_shapes
from fitline.formula.expression import PI, Expr, column, leaves, parameter, rewrite, summands, walk
from fitline.formula.parser import PI_NAMES, parse_formula
from fitline.formula.printing import to_text
from fitline.formula.terms import TERM_SYNTAX, arithmetic, term_list
from fitline.formula.tokens import quoted

_MOST_OPEN_NAMES = 4  # past this, names in another letter case are read all one way or all the other


@lru_cache(maxsize=256)
def bind(
    text: str,
    columns: tuple[str, ...],
    declared: frozenset[str] = frozenset(),
    reserved: frozenset[str] = frozenset(),
) -> Formula:
    """Read a formula against a table's column names.

    `declared` are the names in start, bounds and fixed: parameters, unless they name coefficients of a
    list of terms. `reserved` are columns with another role, which `.` leaves out.
    """
    binder = _Binder(text, columns, reserved)
    declared = declared.intersection(binder.names)
    if declared:
        with suppress(FormulaError):
            formula = binder.best_reading(frozenset())
            if declared <= {term[0].label for term in formula.terms if len(term) == 1}:
                if any(factor.label in declared for term in formula.terms if term[1:] for factor in term):
                    with suppress(FormulaError):  # a*x + b reads as arithmetic if it can
                        return binder.best_reading(declared)
                return formula
    return binder.best_reading(declared)


def _bound(root: Expr, found: dict[str, str], declared: frozenset[str] = frozenset()) -> Expr:
    def leaf(expr: Expr) -> Expr:
        if expr.op != "name":
            return expr
        if expr.value in found:
            return column(expr.value)
        return PI if expr.value in PI_NAMES and expr.value not in declared else parameter(expr.value)

    return rewrite(root, leaf)


class _Binder:
    """`found` always maps the formula's spelling of a column to the table's."""

    def __init__(self, text: str, columns: tuple[str, ...], reserved: frozenset[str]) -> None:
        self.text, self.columns, self.reserved = text, dict.fromkeys(columns), reserved
        self.by_folded = defaultdict(list)
        for name in self.columns:
            self.by_folded[spelling.folded(name)].append(name)
        response, self.right = parse_formula(text)
        self.names = leaves("name", self.right)
        self.in_response = self.response_columns(response)
        self.response = arithmetic(_bound(response, self.in_response))

    def response_columns(self, response: Expr) -> dict[str, str]:
        found = {}
        for name in leaves("name", response):
            matches = [name] if name in self.columns else self.by_folded[spelling.folded(name)]
            if name in self.columns or name not in PI_NAMES:
                if len(matches) != 1:
                    raise spelling.missing_column([name], self.columns)
                found[name] = matches[0]
        if response.op == "C":
            raise FormulaError(
                'To fit the response as classes, write it without C() and use loss="logistic".'
            )
        if not found or any(expr.op == "shape" for expr in walk(response)):
            raise FormulaError(
                f"The response {to_text(response)} must be a column, or arithmetic on columns: log(price)."
            )
        return found

    def best_reading(self, declared: frozenset[str]) -> Formula:
        """The sensible reading that takes the fewest names for columns in another letter case."""
        free = [name for name in self.names if name not in declared]
        found = {name: name for name in free if name in self.columns}
        found |= {name: self.in_response[name] for name in free if name in self.in_response}
        taken = {*found.values(), *self.in_response.values(), *self.reserved}
        open_names: dict[str, str] = {}
        for name in free:
            matches = self.by_folded[spelling.folded(name)]
            if name not in found and name not in PI_NAMES and len(matches) == 1 and matches[0] not in taken:
                (open_names if spelling.sounds_like_a_parameter(name) else found)[name] = matches[0]

        sizes = range(len(open_names) + 1) if len(open_names) <= _MOST_OPEN_NAMES else (0, len(open_names))
        for size in sizes if open_names else ():
            readings = []
            for chosen in combinations(open_names, size):
                trial = found | {name: open_names[name] for name in chosen}
                with suppress(FormulaError):
                    if not spelling.doubtful_parameters(_bound(self.right, trial)) & open_names.keys():
                        readings.append(self.reading(trial, declared))
            if len(readings) == 1:
                return readings[0]
            if readings:
                return self.tie_broken(found, open_names, declared)
        return self.reading(found | open_names, declared)

    def tie_broken(
        self, found: dict[str, str], open_names: dict[str, str], declared: frozenset[str]
    ) -> Formula:
        with suppress(FormulaError):
            if (formula := self.reading(found | open_names, declared)).predictor is None:
                return formula
        raise FormulaError(
            f"{listed(map(quoted, open_names))} could be parameters, or the columns "
            f"{listed(map(quoted, open_names.values()))}. Spell each column as the table does."
        )

    def reading(self, found: dict[str, str], declared: frozenset[str]) -> Formula:
        right = _bound(self.right, found, declared)
        found = self.in_response | found
        if any(expr.op in ("parameter", "shape") for expr in walk(right)):
            return self.with_parameters(right, found, declared)
        return self.with_terms(right, found)

    def with_terms(self, right: Expr, found: dict[str, str]) -> Formula:
        spelled = {theirs: ours for ours, theirs in found.items()}
        taken = {*self.in_response.values(), *self.reserved}
        spare = [spelled.get(name, name) for name in self.columns if name not in taken]
        terms, intercept, offset = term_list(right, spare)
        parts = [factor.base for term in terms for factor in term]
        self.refuse_the_response(dict.fromkeys(parts), found)
        names = leaves("column", self.response, *parts, *([offset] if offset else []))
        return Formula(
            self.text,
            self.response,
            self.response_label(),
            {name: found.get(name, name) for name in names},
            terms=terms,
            intercept=intercept,
            offset=offset,
            implied=frozenset(names).difference(found),
        )

    def with_parameters(self, right: Expr, found: dict[str, str], declared: frozenset[str]) -> Formula:
        unknown = [name for name in leaves("parameter", right) if name not in declared]
        used = set(found.values())
        unused = [name for name in self.columns if name not in used and name not in self.reserved]
        self.require_columns(right, unknown)
        spelling.check_parameters(right, unknown, used, unused)
        parts = [part for _, part in summands(right)]
        for part in parts:
            if part.op == "column" or (part.op == "I" and part.args[0].op == "column"):
                raise self.bare_column(to_text(part), unknown)
        self.refuse_the_response(parts, found)
        predictor = expand_shapes(arithmetic(right))
        parameters = leaves("parameter", predictor)
        check_parameter_count(len(parameters))
        return Formula(self.text, self.response, self.response_label(), found, predictor, parameters)

    def require_columns(self, right: Expr, unknown: list[str]) -> None:
        """Refuse names that are not in the table where only a column will do."""
        parts = walk(right)
        if unknown and any(expr.op in TERM_SYNTAX for expr in parts):
            raise spelling.missing_column(unknown, self.columns)
        for part in [*(expr for expr in parts if expr.op in ("shape", "offset")), right]:
            if not leaves("column", part):
                if names := [name for name in leaves("parameter", part) if name not in self.columns]:
                    raise spelling.missing_column(names, self.columns)
                raise FormulaError(
                    f"{to_text(part)} uses no column. Names in start, bounds and fixed are parameters; "
                    f"the columns are {listed(map(quoted, self.columns))}."
                )

    def bare_column(self, name: str, unknown: list[str]) -> FormulaError:
        message = (
            f"In a formula with parameters, the column {name} cannot be a term by itself. Give it a "
            f"coefficient, write offset({name}) to add it as it is, or name it in start as a parameter."
        )
        if unknown:
            message = f"{message} Taken as parameters, since they are not columns: {listed(unknown)}. "
            message += f"The columns are {listed(map(quoted, self.columns), 20)}."
        return FormulaError(message)

    def refuse_the_response(self, parts: Iterable[Expr], found: dict[str, str]) -> None:
        response = set(self.in_response.values())
        for part in parts:
            if {found.get(name) for name in leaves("column", part)} == response:
                raise FormulaError(
                    f"{to_text(part)} on the right side would predict the response {self.response_label()} "
                    "from itself. Remove it."
                )

    def response_label(self) -> str:
        return self.response.value if self.response.op == "column" else to_text(self.response)
