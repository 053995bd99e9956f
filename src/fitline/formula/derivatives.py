"""Symbolic derivatives: the chain rule over the table of operators."""

from fitline.formula.expression import ONE, ZERO, Expr, rewrite, total, walk
from fitline.formula.operators import OPERATORS


def derivative(root: Expr, by: Expr) -> Expr:
    """∂root/∂by, where `by` is a leaf or any other part of the expression."""
    return derivatives_of_parts(root, by).get(root, ZERO)


def derivatives_of_parts(root: Expr, by: Expr) -> dict[Expr, Expr]:
    """The derivative of each part of `root` that depends on `by`, innermost first."""
    known = {by: ONE}
    for expr in walk(root):
        if expr is not by and any(arg in known for arg in expr.args):
            partials = OPERATORS[expr.op].partials(expr, *expr.args)
            known[expr] = total(
                partial * known[arg] for partial, arg in zip(partials, expr.args, strict=True) if arg in known
            )
    return known


def overflow_safe(root: Expr) -> Expr:
    """Rewrite log(cosh(u)) and log(1 + exp(u)), which overflow on the way to a modest value."""

    def change(expr: Expr) -> Expr:
        if expr.op not in ("log", "log1p"):
            return expr
        inside = expr.args[0]
        if expr.op == "log" and inside.op == "cosh":
            return inside.args[0].call("logcosh")
        if expr.op == "log":
            if inside.op != "add" or ONE not in inside.args:
                return expr
            inside = inside.args[inside.args[0] is ONE]
        return inside.args[0].call("softplus") if inside.op == "exp" else expr

    return rewrite(root, change)
