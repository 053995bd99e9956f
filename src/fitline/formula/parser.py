"""Text to expressions, by precedence climbing. The text is never run as Python.

A whole formula may also hold syntax that binding removes: the leaf `dot`, the operator `colon`, the
calls in `TERM_CALLS`, and `shape(label, argument)`, whose `label` leaf holds the shape's name and place.
"""

import math
from functools import lru_cache

from fitline import limits
from fitline.errors import FormulaError, counted, listed, nearest
from fitline.formula.expression import PI, Expr, leaves, node, number
from fitline.formula.operators import COMPARISONS, FUNCTIONS
from fitline.formula.shapes import SHAPES
from fitline.formula.tokens import Token, syntax_error, tokens

COMPARISON, SUM, PRODUCT, INTERACTION, POWER, ATOM = range(6)
INFIX = {
    "<": ("lt", COMPARISON),
    "<=": ("le", COMPARISON),
    ">": ("gt", COMPARISON),
    ">=": ("ge", COMPARISON),
    "==": ("eq", COMPARISON),
    "!=": ("ne", COMPARISON),
    "+": ("add", SUM),
    "-": ("sub", SUM),
    "*": ("mul", PRODUCT),
    "/": ("div", PRODUCT),
    ":": ("colon", INTERACTION),
    "**": ("pow", POWER),
    "^": ("pow", POWER),
}
TERM_CALLS = {"I": 1, "C": 1, "offset": 1, "poly": 2}
PI_NAMES = ("pi", "π")

_ARITIES = {name: operator.arity for name, operator in FUNCTIONS.items()} | {"ln": 1}
_FORMULA_ARITIES = _ARITIES | TERM_CALLS | dict.fromkeys(SHAPES, 1)
_KNOWN_ELSEWHERE = {
    **{f"arc{name}": f"a{name}(x)" for name in ("sin", "cos", "tan")},
    **dict.fromkeys(("if", "ifelse"), "where(x < x0, u, v)"),
    **dict.fromkeys(("factor", "as.factor"), "C(column)"),
    "pow": "x^p",
    "square": "x^2",
    "erfc": "1 - erf(x)",
}


def parse_expression(text: str) -> Expr:
    """Plain arithmetic, unsimplified. Names are `name` leaves, but `pi` outside backticks is the number."""
    parser = _Parser(text, in_formula=False)
    expr = parser.expression()
    parser.expect("", "Expected an operator or the end.")
    return expr


@lru_cache(maxsize=256)
def parse_formula(text: str) -> tuple[Expr, Expr]:
    """The response and the right side. Every name is a `name` leaf, since a table may have a column `pi`."""
    parser = _Parser(text, in_formula=True)
    form = "Write response ~ right side, as in y ~ a*x + b."
    if parser.next.text in ("~", ""):
        raise parser.error(f"The response is missing. {form}")
    response = parser.expression()
    parser.expect("~", f"Expected ~. {form}")
    right = parser.expression()
    parser.expect("", "Expected an operator or the end of the formula.")
    return response, right


@lru_cache(maxsize=256)
def mentioned_names(text: str) -> frozenset[str]:
    """Every name in a formula, whether it turns out to be a column or a parameter."""
    return frozenset(leaves("name", *parse_formula(text)))


class _Parser:
    def __init__(self, text: str, in_formula: bool) -> None:
        self.text, self.in_formula = text, in_formula
        self.arities = _FORMULA_ARITIES if in_formula else _ARITIES
        self.tokens = tokens(text)
        self.next = next(self.tokens)
        self.depth = 0

    def take(self) -> Token:
        token, self.next = self.next, next(self.tokens, self.next)
        return token

    def error(self, message: str, token: Token | None = None) -> FormulaError:
        return syntax_error(self.text, (token or self.next).at, message)

    def expect(self, symbol: str, message: str) -> None:
        if self.next.text == symbol:
            self.take()
        elif self.next.kind in ("name", "quoted", "number") or self.next.text == "(":
            raise self.error(
                "An operator is missing. Write * to multiply, as in 2*x. "
                "If this is part of a column's name, put the name in `backticks`."
            )
        elif self.next.text == ")":
            raise self.error("This ) closes nothing. Remove it, or add the ( that it belongs to.")
        elif self.next.text == ",":
            raise self.error("Unexpected comma. Join terms with +, and write decimals with a point: 0.5.")
        else:
            raise self.error(message)

    def expression(self, lowest: int = COMPARISON, nests: bool = True) -> Expr:
        """Read on for as long as the operators bind at least as tightly as `lowest`."""
        if self.depth > limits.FORMULA_NESTING:
            raise self.error(
                f"This is nested past the limit of {limits.FORMULA_NESTING} levels. Simplify it."
            )
        self.depth += nests
        left = self.operand(lowest)
        while self.next.text in INFIX and INFIX[self.next.text][1] >= lowest:
            if self.next.text == ":" and not self.in_formula:
                raise self.error("Write * to multiply. A name that holds a colon goes in backticks: `a:b`.")
            op, level = INFIX[self.take().text]
            right = self.expression(level) if op == "pow" else self.expression(level + 1, nests=False)
            left = node(op, left, right)
            if level == COMPARISON and self.next.text in INFIX:
                raise self.error("Comparisons cannot be chained. Write (a < x)*(x < b).")
        self.depth -= nests
        return left

    def operand(self, lowest: int) -> Expr:
        token = self.take()
        if token.kind == "number":
            if math.isinf(float(token.text)):
                raise self.error("This number is too large. Use larger units.", token)
            return number(float(token.text))
        if token.kind == "quoted":
            return node("name", value=token.text[1:-1].replace("``", "`"))
        if token.kind == "name":
            if self.next.text == "(":
                return self.call(token)
            if token.text.removeprefix("np.").removeprefix("numpy.").removeprefix("math.") in PI_NAMES:
                return node("name", value=token.text.split(".")[-1]) if self.in_formula else PI
            return node("name", value=token.text)
        if token.text == "+":
            return self.expression(max(lowest, PRODUCT))
        if token.text == "-":
            expr = self.expression(max(lowest, PRODUCT))
            return -expr if expr.op == "number" else node("neg", expr)
        if token.text == "(":
            expr = self.expression()
            self.expect(")", "A ( is still open. Close it with ).")
            return expr
        if token.text == "." and self.in_formula:
            return node("dot")
        raise self.error("Expected a name, a number or ( here.", token)

    def call(self, function: Token) -> Expr:
        name = function.text
        if name not in self.arities:
            raise self.error(f"There is no function {name}. {self.remedy_for(name)}", function)
        self.take()
        args = [] if self.next.text == ")" else [self.expression()]
        while self.next.text == ",":
            self.take()
            args.append(self.expression())
        self.expect(")", f"{name}( is still open. Close it with ).")
        if len(args) != self.arities[name]:
            message = f"{name} takes {counted(self.arities[name], 'argument')}, not {len(args)}."
            if name in SHAPES:
                message += f" Write {name}(x): a shape brings its own parameters."
            raise self.error(message, function)
        if name == "where" and args[0].op not in COMPARISONS:
            raise self.error("The first argument of where is a comparison: where(x < x0, u, v).", function)
        if name in SHAPES:
            # The place keeps the two peaks of gaussian(x) + gaussian(x) apart.
            return node("shape", node("label", value=(name, function.at)), *args)
        return node("log" if name == "ln" else name, *args)

    def remedy_for(self, name: str) -> str:
        unprefixed = name.split(".")[-1]
        if spelling := _KNOWN_ELSEWHERE.get(unprefixed.lower()):
            return f"Write {spelling}."
        if len(unprefixed) > 1 and (close := nearest(unprefixed, self.arities)):
            return f"Did you mean {close}?"
        return f"To multiply, write {name}*(...). The functions are {listed(FUNCTIONS, len(FUNCTIONS))}."
