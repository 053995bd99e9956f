"""Expressions as text and as MathML: one layout, in two notations."""

from html import escape
from typing import NamedTuple

from fitline.formula.expression import ONE, PI, Expr, node, rewrite, walk
from fitline.formula.parser import ATOM, COMPARISON, INFIX, POWER, PRODUCT, SUM
from fitline.formula.tokens import quoted

# Joined once at the end: a string for each part of a long sum would take quadratic memory.
Rope = str | tuple["Rope", ...]

_SYMBOLS = {op: (symbol, level) for symbol, (op, level) in INFIX.items()}


class _Piece(NamedTuple):
    body: Rope
    level: int = ATOM  # how tightly the body holds together
    negative: bool = False  # a leading minus, kept apart so that a sum can absorb it


def to_text(expr: Expr, digits: int | None = None) -> str:
    """Text that parses back to `expr`, but for where a minus stands: `a + -2` prints as `a - 2`."""
    return _Text(digits).write(expr)


def to_mathml(expr: Expr, digits: int | None = None) -> str:
    """A whole `<math>` element, with every name escaped."""
    return f'<math xmlns="http://www.w3.org/1998/Math/MathML">{_MathML(digits).write(expr)}</math>'


def _spelled_out(expr: Expr) -> Expr:
    """An internal operator in terms of the functions that a formula may call."""
    match expr.op:
        case "sigmoid":
            return node("div", ONE, node("add", ONE, node("exp", node("neg", *expr.args))))
        case "softplus":
            return node("log", node("add", ONE, node("exp", *expr.args)))
        case "logcosh":
            return node("log", node("cosh", *expr.args))
    return expr


class _Text:
    pi = "pi"
    comma = ", "

    def __init__(self, digits: int | None) -> None:
        self.digits = digits

    def write(self, root: Expr) -> str:
        root = rewrite(root, _spelled_out)
        pieces: dict[Expr, _Piece] = {}
        for expr in walk(root):
            pieces[expr] = self.piece(expr, *(pieces[arg] for arg in expr.args))
        words, stack = [], [self.held(pieces[root])]
        while stack:
            rope = stack.pop()
            if isinstance(rope, str):
                words.append(rope)
            else:
                stack += reversed(rope)
        return "".join(words)

    def piece(self, expr: Expr, *args: _Piece) -> _Piece:
        match expr.op:
            case "number" if abs(expr.value) == PI.value:
                return _Piece(self.pi, negative=expr.value < 0)
            case "number":
                size = abs(expr.value)
                text = f"{size:.{self.digits}g}" if self.digits else repr(size).removesuffix(".0")
                return self.number(text)._replace(negative=expr.value < 0)
            case "dot":
                return _Piece(".")
            case "label":
                return _Piece(expr.value[0])
            case "shape":
                return self.call(str(args[0].body), args[1])
            case "neg" if args[0] == self.number("0"):
                return args[0]
            case "neg":
                return args[0]._replace(negative=not args[0].negative)
            case op if op in _SYMBOLS:
                return self.binary(op, *args)
        return self.call(expr.op, *args) if args else _Piece(self.name(expr.value))

    def binary(self, op: str, left: _Piece, right: _Piece) -> _Piece:
        symbol, level = _SYMBOLS[op]
        negative = level == PRODUCT and left.negative
        if negative:
            left = left._replace(negative=False)
        if level == SUM and right.negative:
            symbol, right = "-" if op == "add" else "+", right._replace(negative=False)
        return _Piece(self.joined(symbol, level, left, right), level, negative)

    def held(self, piece: _Piece, level: int = COMPARISON) -> Rope:
        """The piece with its sign, in parentheses if it holds together less tightly than `level`."""
        body = piece.body
        if piece.negative:
            body = self.minus(self.parentheses(body) if piece.level < PRODUCT else body)
        return self.parentheses(body) if (SUM if piece.negative else piece.level) < level else body

    def joined(self, symbol: str, level: int, left: _Piece, right: _Piece) -> Rope:
        first = self.held(left, level + (level in (COMPARISON, POWER)))
        if level == POWER:
            return first, symbol, self.held(right, POWER if right.level < POWER else SUM)
        return first, self.operator(symbol, level), self.held(right, level + 1)

    def number(self, text: str) -> _Piece:
        return _Piece(text)

    def name(self, name: str) -> Rope:
        return quoted(name)

    def operator(self, symbol: str, level: int) -> Rope:
        return f" {symbol} " if level <= SUM else symbol

    def minus(self, body: Rope) -> Rope:
        return "-", body

    def parentheses(self, body: Rope) -> Rope:
        return "(", body, ")"

    def call(self, function: str, *args: _Piece) -> _Piece:
        rest = tuple((self.comma, self.held(arg)) for arg in args[1:])
        return _Piece((self.name(function), self.parentheses((self.held(args[0]), rest))))


def _tag(tag: str, *children: Rope) -> Rope:
    return f"<{tag}>", children, f"</{tag}>"


class _MathML(_Text):
    pi = "<mi>π</mi>"
    comma = "<mo>,</mo>"

    def joined(self, symbol: str, level: int, left: _Piece, right: _Piece) -> Rope:
        if symbol not in ("/", "^"):
            return super().joined(symbol, level, left, right)
        tag, first = ("mfrac", self.held(left)) if symbol == "/" else ("msup", self.held(left, ATOM))
        return _tag(tag, _tag("mrow", first), _tag("mrow", self.held(right)))

    def number(self, text: str) -> _Piece:
        mantissa, _, exponent = text.partition("e")
        if not exponent:
            return _Piece(_tag("mn", text))
        power = _tag("msup", _tag("mn", "10"), _tag("mn", str(int(exponent)).replace("-", "−")))
        return _Piece((_tag("mn", mantissa), _tag("mo", "×"), power), PRODUCT)

    def name(self, name: str) -> Rope:
        return _tag("mi", escape(name))

    def operator(self, symbol: str, level: int) -> Rope:
        typeset = {"*": "⋅", "-": "−", "<=": "≤", ">=": "≥", "==": "=", "!=": "≠"}
        return _tag("mo", escape(typeset.get(symbol, symbol)))

    def minus(self, body: Rope) -> Rope:
        return _tag("mrow", _tag("mo", "−"), body)

    def parentheses(self, body: Rope) -> Rope:
        return _tag("mrow", _tag("mo", "("), body, _tag("mo", ")"))

    def call(self, function: str, *args: _Piece) -> _Piece:
        if function == "sqrt":
            return _Piece(_tag("msqrt", self.held(args[0])))
        return super().call(function, *args)
