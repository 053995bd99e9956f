"""The formulas that `suggest` tries."""

from itertools import combinations

from fitline.errors import FormulaError
from fitline.fitting.dataset import Dataset
from fitline.formula.bound import Formula
from fitline.formula.printing import to_text
from fitline.formula.shapes import SHAPES
from fitline.search.origins import from_origin, origin_of

_POLYNOMIALS = ("line", "quadratic", "cubic", "quartic", "quintic")
_NOT_ALONE = {"constant", "proportional", *_POLYNOMIALS}  # the polynomials cover them, better conditioned
_ON_A_BASELINE = ("gaussian", "lorentzian", "pseudo_voigt", "lognormal", "logistic", "gompertz", "power")
_SUMS = (
    *((shape, "constant") for shape in _ON_A_BASELINE),
    ("gaussian", "line"),
    ("sine", "line"),
    ("sine", "quadratic"),
    ("sine", "sine"),
    ("exponential", "exponential"),
    ("decay", "decay"),
    ("gaussian", "gaussian"),
    ("gaussian", "gaussian", "constant"),
    ("gaussian", "gaussian", "line"),
    ("lorentzian", "lorentzian", "constant"),
)
_FROM_AN_ORIGIN = {"exponential", "decay", "damped_sine"}  # the same curves, with amplitudes of usual size
_MOST_COLUMNS_MULTIPLIED = 12


def candidates(formula: Formula, dataset: Dataset) -> dict[str, str]:
    """Right sides by name."""
    if not formula.terms or any(len(term) > 1 or term[0].power > 1 for term in formula.terms):
        raise FormulaError(
            'suggest takes the columns alone, such as "y ~ x" or "y ~ x + z", and finds the rest.'
        )
    kinds = {variable.name: variable.kind for variable in dataset.variables}
    numbers, others = [], []
    for (factor,) in formula.terms:
        text = to_text(factor.base)
        if kinds.get(factor.base.value) in ("category", "block"):
            others.append(f"C({text})" if factor.categorical else text)
        else:
            numbers.append(f"I({text})" if factor.base.args and factor.label.startswith("I(") else text)
    if len(numbers) == 1 and not others:
        base = formula.terms[0][0].base
        plain = not base.args and kinds[base.value] != "date"  # arithmetic counts dates from the earliest
        origin = origin_of(*dataset.spreads[base][:2]) if plain else 0.0
        near = from_origin(base.value, origin) if origin else numbers[0]
        found = _curves(numbers[0], near, shapes=not dataset.classes and formula.offset is None)
    else:
        found = _surfaces(numbers, others)
    offset = "" if formula.offset is None else f" + offset({to_text(formula.offset)})"
    return {name: right + offset for name, right in ({"constant": "1"} | found).items()}


def _curves(x: str, near: str, shapes: bool) -> dict[str, str]:
    found = {name: f"poly({x}, {degree})" for degree, name in enumerate(_POLYNOMIALS, 1)} | {"line": x}
    for parts in (*((name,) for name in SHAPES if name not in _NOT_ALONE), *_SUMS) if shapes else ():
        found[" + ".join(parts)] = " + ".join(
            f"{shape}({near if shape in _FROM_AN_ORIGIN else x})" for shape in parts
        )
    return found


def _surfaces(numbers: list[str], others: list[str]) -> dict[str, str]:
    plane, squares = numbers + others, [f"{x}^2" for x in numbers]
    products = [f"{u}:{v}" for u, v in combinations(plane, 2) if len(plane) <= _MOST_COLUMNS_MULTIPLIED]
    surfaces = {
        "plane": plane,
        "plane + squares": squares and plane + squares,
        "plane + products": products and plane + products,
        "quadratic surface": squares and products and plane + squares + products,
    }
    return {name: " + ".join(terms) for name, terms in surfaces.items() if terms}
