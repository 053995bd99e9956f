"""A right side with no parameter: a list of terms, each with a coefficient of its own."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import lru_cache

from fitline import limits
from fitline.errors import FormulaError
from fitline.formula.bound import Factor, Term
from fitline.formula.expression import Expr, column, leaves, node, rewrite, summands, total, walk
from fitline.formula.operators import COMPARISONS, FUNCTIONS
from fitline.formula.printing import to_text

TERM_SYNTAX = {"dot": ".", "colon": "a:b", "poly": "poly()", "C": "C()"}

_MOST_FACTORS = 30 * limits.COEFFICIENTS  # handled in all, so that products of products end quickly

# Keyed by their factors in any order, since a:b is b:a.
_Terms = dict[frozenset[Factor], Term]


def arithmetic(root: Expr) -> Expr:
    """A part that must be plain arithmetic, with its I() and offset() unwrapped."""
    for expr in walk(root):
        if expr.op in TERM_SYNTAX:
            raise FormulaError(
                f"{TERM_SYNTAX[expr.op]} belongs in a list of terms, but {to_text(root)} is plain "
                "arithmetic. Write it out with * and ^."
            )
    return rewrite(root, lambda expr: expr.args[0] if expr.op in ("I", "offset") else expr)


def term_list(right: Expr, spare: Sequence[str]) -> tuple[tuple[Term, ...], bool, Expr | None]:
    """The terms, whether there is an intercept, and the offset. `spare` are the columns `.` may take."""
    parts = walk(right)
    has_dot = any(expr.op == "dot" for expr in parts)
    with_a_role = set(leaves("column", *(expr for expr in parts if expr.op in ("offset", "C"))))
    expander = _Expander([name for name in spare if name not in with_a_role])
    terms: _Terms = {}
    intercept, offsets = True, []
    for sign, part in summands(right):
        if part.op == "number" and (abs(part.value) == 1 or (part.value == 0 and sign > 0)):
            intercept = sign * part.value == 1
        elif part.op == "offset":
            offsets.append(arithmetic(part) if sign > 0 else -arithmetic(part))
        elif part.op == "number":
            raise _two_ways(right)
        elif sign > 0:
            expander.add(terms, expander.expand(part).values())
        else:
            for key in expander.expand(part):
                # x - z could be a difference. What follows `.`, or is written a:b, can only be left out.
                left_out = terms.pop(key, None) and (has_dot or part.op == "colon")
                if not left_out and not (has_dot and part.op == "column"):
                    raise _two_ways(right, "To give each a coefficient, write + for -. ")
    if not terms and (has_dot or not intercept):
        raise FormulaError(f"{to_text(right)} leaves no term to fit. Name a column, as in y ~ x.")
    return tuple(terms.values()), intercept, total(offsets) if offsets else None


class _Expander:
    def __init__(self, dot: list[str]) -> None:
        self.dot = dot
        self.factors_handled = 0

    def add(self, terms: _Terms, more: Iterable[Term]) -> _Terms:
        for term in more:
            terms.setdefault(frozenset(term), term)
            self.factors_handled += len(term)
            if len(terms) > limits.COEFFICIENTS or self.factors_handled > _MOST_FACTORS:
                raise FormulaError(
                    f"The formula expands to too many terms: the limit is {limits.COEFFICIENTS:,} "
                    "coefficients. Use fewer columns, or name only the products you need, as a:b."
                )
        return terms

    def expand(self, expr: Expr) -> _Terms:
        match expr.op:
            case "dot":
                return self.add({}, ((_factor(column(name)),) for name in self.dot))
            case "poly":
                return self.add({}, ((factor,) for factor in _powers(*expr.args)))
            case "add" | "mul" | "colon":
                return self.chain(expr)
        return self.add({}, [(_single(expr),)])

    def chain(self, whole: Expr) -> _Terms:
        """Sums and products lean left, so a loop takes them however long they are."""
        links, first = [], whole
        while first.op in ("add", "mul", "colon"):
            links.append(first)
            first = first.args[0]
        if any(part.op == "number" for part in (first, *(link.args[1] for link in links))):
            raise _two_ways(whole)
        terms = self.expand(first)
        for link in reversed(links):
            right = self.expand(link.args[1]).values()
            if link.op == "add":
                self.add(terms, right)
            else:
                products = self.add({}, (_product(u, v) for u in terms.values() for v in right))
                terms = products if link.op == "colon" else self.add(terms, [*right, *products.values()])
        return terms


def _single(expr: Expr) -> Factor:
    if expr.op == "C":
        if expr.args[0].op != "column":
            raise FormulaError(f"{to_text(expr)} cannot be a category. C() takes one column: C(district).")
        return replace(_factor(expr.args[0]), categorical=True)
    if expr.op == "offset":
        raise FormulaError(f"{to_text(expr)} cannot be part of a product. Add it as a term of its own.")
    if expr.op in COMPARISONS:
        is_plain = not any(side.op in ("add", "sub", "mul", "colon") for side in expr.args)
    elif expr.op == "pow":
        is_plain = expr.args[0].op not in ("add", "sub", "mul", "colon", "dot")
    else:
        is_plain = expr.op in ("column", "I", *FUNCTIONS)
    if not is_plain:
        raise _two_ways(expr)
    return _factor(arithmetic(expr))


def _factor(base: Expr, power: int = 1) -> Factor:
    while base.op == "pow" and (whole := _whole(base.args[1])):
        base, power = base.args[0], power * whole
    if power > limits.POLYNOMIAL_DEGREE:
        raise FormulaError(
            f"{to_text(base)} is raised past the power {limits.POLYNOMIAL_DEGREE}, which is the limit for a "
            "polynomial. Use a lower degree."
        )
    return Factor(base, base.value if base.op == "column" else _label(base, power > 1), power)


@lru_cache(maxsize=64)  # each power and product of a base asks again
def _label(base: Expr, raised: bool) -> str:
    if not leaves("column", base):
        raise FormulaError(f"The term {to_text(base)} uses no column. Remove it: the intercept is constant.")
    stands_alone = base.op in FUNCTIONS or (base.op == "pow" and not raised)
    return to_text(base if stands_alone else node("I", base))


def _whole(expr: Expr) -> int | None:
    return int(expr.value) if expr.op == "number" and expr.value >= 1 and expr.value.is_integer() else None


def _powers(base: Expr, degree: Expr) -> list[Factor]:
    highest = _whole(degree)
    if highest is None:
        raise FormulaError(
            f"The degree of poly is a whole number from 1, as in poly(x, 3), not {to_text(degree)}."
        )
    base = arithmetic(base)
    return [_factor(base, power) for power in range(1, highest + 1)]


def _product(left: Term, right: Term) -> Term:
    merged = {(factor.base, factor.categorical): factor for factor in left}
    for factor in right:
        key = (factor.base, factor.categorical)
        repeats = key in merged and not factor.categorical
        merged[key] = _factor(factor.base, merged[key].power + factor.power) if repeats else factor
    return tuple(merged.values())


def _two_ways(expr: Expr, alternative: str = "") -> FormulaError:
    text = to_text(expr)
    if any(part.op in TERM_SYNTAX for part in walk(expr)):
        return FormulaError(
            f"{text} reads two ways. Join terms with +, write products as a:b, and put arithmetic in I(...)."
        )
    if expr.op == "pow" and expr.args[0].op == "add":
        inside = to_text(expr.args[0])
        alternative = f"For separate squares and products, write ({inside})*({inside}). "
    return FormulaError(
        f"{text} reads two ways: as arithmetic, or as a list of terms. For one term with this value, write "
        f"I({text}). {alternative}Or name the parameters yourself, as in y ~ a*x + b."
    )
