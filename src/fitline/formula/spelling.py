"""Telling a parameter from a column that was typed wrongly.

Resemblance alone is weak evidence (`rate` beside a column `date`), and so is structure alone (`a*b*x` is
merely redundant). So the closer a name is to a column, the less its place in the formula has to say.
"""

import re
import unicodedata
from collections.abc import Collection, Iterable
from functools import cache

from fitline.errors import FormulaError, listed, nearest
from fitline.formula.expansion import check_parameter_count, parameters_of, template
from fitline.formula.expression import Expr, leaves, summands, walk
from fitline.formula.printing import to_text
from fitline.formula.shapes import SHAPES
from fitline.formula.tokens import quoted

_CHAINS = {"add": "sum", "sub": "sum", "mul": "product", "div": "product"}
_USUAL_WORDS = (
    "alpha beta gamma delta theta kappa lambda sigma tau phi omega rho amp freq period mean base baseline "
    "background bias const gain shift lag low high min max peak centre height"
)


def folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold()


@cache
def _usual_parameters() -> set[str]:
    return {*_USUAL_WORDS.split(), *(name for shape in SHAPES for name in parameters_of(template(shape)))}


def sounds_like_a_parameter(name: str) -> bool:
    """A symbol such as `k` or `b1`, or a word such as `rate`."""
    return len(name) < 3 or folded(name) in _usual_parameters()


def missing_column(names: Iterable[str], columns: Collection[str], remedy: str = "") -> FormulaError:
    """The error for names that should include a column. It singles out the likeliest misspelling."""
    names = sorted(names, key=sounds_like_a_parameter)
    for name in names[:8]:
        if close := nearest(name, columns):
            return _misspelt(name, close, remedy)
    return FormulaError(
        f"The table has no column {' or '.join(map(quoted, names[:8]))}. "
        f"Its columns are {listed(map(quoted, columns), 20)}. {remedy}".rstrip()
    )


def _misspelt(name: str, close: str, remedy: str) -> FormulaError:
    is_product = name[1:] == close and len(close) < 3  # kt
    meant = f"{name[0]}*{close}" if is_product else quoted(close)
    return FormulaError(f"The table has no column {quoted(name)}. Did you mean {meant}? {remedy}".rstrip())


def doubtful_parameters(right: Expr) -> set[str]:
    """Parameters that stand where a column would make more sense.

    In `a*exp(-k*tiem)` nothing separates `k` from `tiem`, and in `log(aera) + log(x)` no parameter meets
    a column at all.
    """
    names = set(leaves("parameter", right))
    check_parameter_count(len(names))
    parts = [part for _, part in summands(right)]
    if not any(_is_fitted(part) and leaves("column", part) for part in parts):
        return names
    groups = _constant_groups(right)
    while settled := {name for group in groups if len(rest := group & names) == 1 for name in rest}:
        names -= settled
    return names


def _is_fitted(part: Expr) -> bool:
    return any(expr.op in ("parameter", "shape") for expr in walk(part))


def _constant_groups(root: Expr) -> set[frozenset[str]]:
    """The parameters of each largest part with no column. The data can settle one number for each."""
    groups: set[frozenset[str]] = set()
    constant: dict[Expr, frozenset[str]] = {}  # the parameters of a part with no column
    gathered: dict[Expr, frozenset[str]] = {}  # of the constant operands, so far, of a sum or product
    for expr in walk(root):
        if expr.op == "column":
            gathered[expr] = frozenset()
        elif all(arg in constant for arg in expr.args):
            own = frozenset([expr.value] if expr.op == "parameter" else [])
            constant[expr] = own.union(*(constant[arg] for arg in expr.args))
        else:
            gathered[expr] = frozenset()
            chain = _CHAINS.get(expr.op)
            for arg in expr.args:
                names = constant[arg] if arg in constant else gathered[arg]
                if chain and (arg in constant or _CHAINS.get(arg.op) == chain):
                    gathered[expr] |= names
                else:
                    groups.add(names)
    return groups | {gathered.get(root, frozenset())}


def check_parameters(right: Expr, names: list[str], used: set[str], unused: list[str]) -> None:
    """Refuse any of these undeclared parameters that is more likely a column, misspelt or absent."""
    remedy = "If it is a parameter, name it in start."
    doubtful = doubtful_parameters(right)
    alone = len(leaves("parameter", right)) == 1
    for name in names:
        if quoted(name) != name:
            raise missing_column([name], [*unused, *used], remedy)
        if close := _column_meant(name, used, unused, name in doubtful, alone):
            raise _misspelt(name, close, remedy)
    for _, part in summands(right):
        suspects = [name for name in leaves("parameter", part) if name in doubtful and name in names]
        is_an_intercept = part.op == "parameter" and sounds_like_a_parameter(part.value)
        if suspects and not is_an_intercept and not leaves("column", part):
            remedy = (
                f"The term {to_text(part)} uses no column. If that is meant, name its parameters in start."
            )
            raise missing_column(suspects, [*unused, *sorted(used)], remedy)


def _column_meant(name: str, used: set[str], unused: list[str], doubtful: bool, alone: bool) -> str | None:
    stem, number = _numbered(name)
    if number.strip("0") and (doubtful or alone):  # x3 beside x1; but x0 is a position
        for other in sorted(used):
            if _numbered(other)[0] == stem and _numbered(other)[1]:
                return next((spare for spare in unused if _numbered(spare)[0] == stem), other)
    if len(name) < 3 or (sounds_like_a_parameter(name) and not doubtful):
        return None
    if used & {stem, *name.split("_")}:  # time0, b_area: named after a column on purpose
        return None
    candidates = [*unused, *sorted(used)] if doubtful else unused
    similar = (other for other in candidates if abs(len(other) - len(name)) < 2)
    slip = next((other for other in similar if _one_slip_apart(folded(name), folded(other))), None)
    if slip or sounds_like_a_parameter(name) or not (doubtful or alone):
        return slip
    longer = (other for other in unused if folded(other).startswith(folded(name)))
    return nearest(name, candidates, 0.7) or next(longer, None)


def _numbered(name: str) -> tuple[str, str]:
    stem = name.rstrip("0123456789")
    return stem.rstrip("_"), name[len(stem) :]


def _shared_start(first: str, second: str) -> int:
    differences = (i for i, (u, v) in enumerate(zip(first, second, strict=False)) if u != v)
    return next(differences, min(len(first), len(second)))


def _one_slip_apart(typed: str, meant: str) -> bool:
    """One letter added, dropped or changed, or two swapped. People rarely get the first one wrong."""
    start = _shared_start(typed, meant)
    end = _shared_start(typed[start:][::-1], meant[start:][::-1])
    ours, theirs = typed[start : len(typed) - end], meant[start : len(meant) - end]
    if len(meant) < 3 or re.search(r"\d", ours + theirs):
        return False
    return (len(ours) == 2 and ours == theirs[::-1]) or (start > 0 and max(len(ours), len(theirs)) <= 1)
