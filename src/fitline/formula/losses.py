"""Losses as expressions in `y`, the observed value, and `f`, the right side of the formula."""

import math
import re
from functools import lru_cache, reduce
from typing import Literal, NamedTuple

from fitline.errors import FormulaError, listed, nearest
from fitline.formula.derivatives import derivative, overflow_safe
from fitline.formula.expression import (
    ONE,
    PI,
    ZERO,
    Expr,
    leaves,
    node,
    number,
    rewrite,
    setting,
    substitute,
    total,
)
from fitline.formula.parser import parse_expression

Y, F = node("name", value="y"), node("name", value="f")
SCALE = setting("loss scale")  # the residuals' robust scale, or the width over which a kink is rounded
RESIDUAL = Y - F
SECANT_SHARE = 0.02  # of the secant's curvature: the least that a robust loss keeps

Family = Literal["squared", "robust", "quantile", "classes", "counts", "custom"]


class Loss(NamedTuple):
    """A row's cost, with the two derivatives by each score that Newton's step needs."""

    name: str  # as `loss=` takes it
    family: Family
    value: Expr
    slopes: tuple[Expr, ...]
    curvatures: tuple[Expr, ...]  # the lower triangle, row by row; never negative
    scores: tuple[Expr, ...] = (F,)
    means: tuple[Expr, ...] = (F,)  # what is predicted: a value, a count, or each class's probability
    residual: Expr = RESIDUAL
    constant: float = 0.0  # a robust loss's tuning constant, or the quantile


def _differentiated(name: str, family: Family, value: Expr) -> Loss:
    slope = derivative(value, F)
    return Loss(name, family, value, (slope,), (derivative(slope, F),))


def _never_flat(loss: Loss) -> Loss:
    """Far from the curve a robust loss has no curvature, or less. Keep a little of the secant's."""
    secant = node("where", RESIDUAL.call("eq", 0), ZERO, -loss.slopes[0] / RESIDUAL)
    return loss._replace(curvatures=(loss.curvatures[0].call("max", SECANT_SHARE * secant.call("abs")),))


SQUARED = _differentiated("squared", "squared", RESIDUAL**2)


def _huber(r: Expr, c: Expr) -> Expr:
    size = r.call("abs")
    return size.call("le", c).call("where", 0.5 * r**2, c * (size - 0.5 * c))


def _tukey(r: Expr, c: Expr) -> Expr:
    u = ((r / c) ** 2).call("min", 1)
    return c**2 / 6 * (u * (3 + u * (u - 3)))


def _cauchy(r: Expr, c: Expr) -> Expr:
    return 0.5 * c**2 * ((r / c) ** 2).call("log1p")


# Each with the constant that makes it 95% efficient when the noise is normal.
ROBUST = {"huber": (_huber, 1.345), "tukey": (_tukey, 4.685), "cauchy": (_cauchy, 2.385)}
NAMES = ("squared", "logistic", "poisson", *ROBUST, "absolute", "quantile")


def _robust(kind: str, constant: float | None) -> Loss:
    shape, usual = ROBUST[kind]
    if constant is not None and not 0 < constant < math.inf:
        raise FormulaError(f"The constant of {kind} must be above 0, such as {kind}({usual}).")
    name = kind if constant is None else f"{kind}({constant!r})"
    loss = _differentiated(name, "robust", shape(RESIDUAL, (constant or usual) * SCALE))
    return _never_flat(loss)._replace(constant=constant or usual)


def _quantile(name: str, level: float | None, gain: float) -> Loss:
    """The check loss, its kink rounded over SCALE. With SCALE at 0 the value is exact."""
    if level is None or not 0 < level < 1:
        raise FormulaError('A quantile lies between 0 and 1: write loss="quantile(0.9)".')
    size = (RESIDUAL**2 + SCALE**2).call("sqrt")
    loss = _differentiated(name, "quantile", gain * (0.5 * size + (level - 0.5) * RESIDUAL))
    bend = (SCALE / size) ** 2 + 1e-9  # the trace keeps a step finite where the optimum is a plateau
    return loss._replace(curvatures=(gain * 0.5 * bend / size,), constant=level)


@lru_cache
def _classes(count: int) -> Loss:
    """The log loss. `y` is the class's number, and the first class scores zero."""
    if count == 2:
        chance = F.call("sigmoid")
        loss = _differentiated("logistic", "classes", ((1 - 2 * Y) * F).call("softplus"))
        return loss._replace(means=((-F).call("sigmoid"), chance), residual=Y - chance)
    scores = tuple(node("name", value=f"f{k}") for k in range(1, count))
    top = reduce(lambda u, v: u.call("max", v), scores, ZERO)  # taken out, so that no exp overflows
    shifted = [score - top for score in (ZERO, *scores)]
    weight = total(part.call("exp") for part in shifted)
    chances = [part.call("exp") * (1 / weight) for part in shifted]
    observed = [Y.call("eq", k) for k in range(count)]
    value = weight.call("log") - total(seen * part for seen, part in zip(observed, shifted, strict=True))
    slopes = tuple(chances[k] - observed[k] for k in range(1, count))
    curvatures = tuple(chances[k] * ((k == m) - chances[m]) for k in range(1, count) for m in range(1, k + 1))
    return Loss(
        "logistic", "classes", value, slopes, curvatures, scores, tuple(chances), -(-value).call("exp") + 1
    )


@lru_cache
def _poisson(log_link: bool) -> Loss:
    """Half the deviance, with Fisher's curvature."""
    if log_link:
        mean = F.call("exp")
        return Loss(
            "poisson",
            "counts",
            mean - Y - Y * (F - Y.call("log")),
            (mean - Y,),
            (mean,),
            (F,),
            (mean,),
            Y - mean,
        )
    value = F.call("lt", 0).call("where", math.inf, F - Y + Y * (Y / F).call("log"))
    inverse = 1 / F.call("max", 1e-200)
    return Loss("poisson", "counts", value, (1 - Y * inverse,), (inverse,))


@lru_cache
def with_barrier(loss: Loss) -> Loss:
    """The Poisson loss of a mean, which a count of SCALE in place of each 0 keeps above 0.

    Far below that count a parabola takes over from the log, so that a start on the edge will do.
    """
    empty = Y.call("eq", 0)
    mean = F.call("max", 1e-6 * SCALE)
    below = (F - mean) / mean
    barrier = F - SCALE * (mean.call("log") + below - 0.5 * below**2)
    return loss._replace(
        value=empty.call("where", barrier, loss.value),
        slopes=(empty.call("where", 1 - SCALE * (1 - below) / mean, loss.slopes[0]),),
        curvatures=(empty.call("where", SCALE / mean**2, Y / F**2),),
    )


def _custom(text: str) -> Loss:
    value = substitute(parse_expression(text), {node("name", value="pi"): PI})
    names = leaves("name", value)
    if unknown := [name for name in names if name not in ("y", "f")]:
        guess = nearest(unknown[0], NAMES)
        raise FormulaError(
            f'Unknown loss "{text}". '
            + (f'Did you mean "{guess}"? ' if guess else "")
            + f"A loss is one of {listed(NAMES)}, or an expression in y (observed) and f (fitted)."
        )
    if len(names) < 2:
        raise FormulaError(f'The loss "{text}" must use both y (observed) and f (fitted).')
    return _convexified(text, overflow_safe(rewrite(value, _root_as_abs)))


def _root_as_abs(part: Expr) -> Expr:
    """The root of a square has a kink, which is only seen, and so rounded, if it is written abs."""
    if part.op != "sqrt" and not (part.op == "pow" and part.args[1] is number(0.5)):
        return part
    return _exact_root(part.args[0]) or part


def _exact_root(square: Expr) -> Expr | None:
    """Of a square, or of a product or quotient that holds one."""
    if square.op not in ("pow", "mul", "div"):
        return None
    u, v = square.args
    if square.op == "pow":
        return u.call("abs") if v is number(2) else None
    if square.op == "mul" and u is v:
        return u.call("abs")
    left, right = _exact_root(u), _exact_root(v)
    if left is None and right is None:
        return None
    return (left or u.call("sqrt")).call(square.op, right or v.call("sqrt"))


def _convexified(name: str, value: Expr) -> Loss:
    loss = _differentiated(name, "custom", value)
    if depends_on_residual_alone(loss):
        return _never_flat(loss)
    return loss._replace(curvatures=(loss.curvatures[0].call("abs"),))


@lru_cache
def depends_on_residual_alone(loss: Loss) -> bool:
    differences = (node("sub", Y, F), node("sub", F, Y))
    rest = rewrite(loss.value, lambda part: ONE if part in differences else part)
    return not leaves("name", rest)


@lru_cache
def true_curvature(loss: Loss) -> Expr:
    """The second derivative, where the loss's own curvature is kept positive for the solver."""
    return derivative(loss.slopes[0], F)


@lru_cache
def rounded(loss: Loss) -> Loss:
    """A custom loss with each kink rounded over SCALE, in the units of `f`. The same loss if it has none."""
    value = rewrite(loss.value, _without_kink)
    if value is loss.value:
        return loss
    smooth = _differentiated(loss.name, "custom", value)
    return smooth._replace(curvatures=(smooth.curvatures[0].call("abs"),))


def _without_kink(part: Expr) -> Expr:
    if part.op not in ("abs", "min", "max", "lt", "le", "gt", "ge", "where"):
        return part
    u, v = part.args[0], part.args[-1]
    if part.op == "where":  # its condition has become a ramp already
        return u * part.args[1] + (1 - u) * v if leaves("setting", u) else part
    gap = u if part.op == "abs" else v - u if part.op in ("lt", "le") else u - v
    if "f" not in leaves("name", gap):
        return part
    width = SCALE * derivative(gap, F).call("abs")
    smooth = (gap**2 + width**2).call("sqrt")
    match part.op:
        case "abs":
            return smooth
        case "min" | "max":
            return 0.5 * (u + v + (smooth if part.op == "max" else -smooth))
    return 0.5 + 0.5 * gap / (smooth + width)  # of all ramps, the one that keeps a convex kink convex


@lru_cache
def widened(loss: Loss) -> Loss:
    """A loss of the residual alone, with the residual counted in units of SCALE."""
    return _convexified(loss.name, substitute(loss.value, {Y: RESIDUAL / SCALE, F: ZERO}))


@lru_cache
def read_loss(text: str, classes: int = 2, log_link: bool = True) -> Loss:
    """The loss that `loss=` names. `classes` bears on logistic alone, and `log_link` on poisson."""
    named = re.fullmatch(
        r"\s*([a-z]+)\s*(?:\(\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)\s*\))?\s*", text.lower()
    )
    kind, constant = (named[1], float(named[2]) if named[2] else None) if named else ("", None)
    match kind, constant:
        case "squared", None:
            return SQUARED
        case "logistic", None:
            return _classes(classes)
        case "poisson", None:
            return _poisson(log_link)
        case "absolute", None:
            return _quantile("absolute", 0.5, 2.0)
        case "quantile", _:
            return _quantile(f"quantile({constant!r})", constant, 1.0)
    return _robust(kind, constant) if kind in ROBUST else _custom(text)
