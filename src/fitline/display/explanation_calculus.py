"""The symbolic half of an explanation: the predictor, the cost, and their derivatives rule by rule."""

import math
from collections.abc import Iterator
from itertools import islice

from fitline.display.explanation_notation import Slope, Working, is_long, symbol, tidy, working, written
from fitline.display.layout import Line
from fitline.errors import counted, listed
from fitline.fitting.terrain import Terrain
from fitline.formula.derivatives import derivative, derivatives_of_parts
from fitline.formula.expression import (
    ONE,
    ZERO,
    Expr,
    apply,
    node,
    parameter,
    rewrite,
    substitute,
    total,
    walk,
)
from fitline.formula.losses import SCALE, F, Y, depends_on_residual_alone
from fitline.formula.operators import OPERATORS
from fitline.models.design import INTERCEPT

Blocks = Iterator[Line | Working]

_MOST_PARAMETERS, _MOST_STEPS = 6, 12
_MOST_REPEATED = 5  # symbols in an expression that is repeated, rather than given a name
_LOSS_WORDS = {
    "squared": "the square of its error, so that misses on both sides count, and large ones count most",
    "robust": "like a square for small errors, but gentler on large ones, so that a wild row counts little",
    "quantile": "the size of its error, weighed by the side on which it falls",
    "classes": "the model's surprise at its true class, near 0 if that was given a high probability",
    "counts": "how unlikely its count is, if counts scatter about the prediction as Poisson's law says",
    "custom": "the expression that you gave",
}


class Calculus:
    """A task in symbols that none of the user's names clash with."""

    def __init__(self, terrain: Terrain) -> None:
        self.task, self.problem = terrain.task, terrain.problem
        self.taken = {*self.task.formula.columns, *self.task.formula.parameters}
        self.f, self.u, self.row_loss, self.cost, self.rate, self.n = map(self.fresh, "fuLJαn")
        self.y = self.fresh("y") if self.task.dataset.classes else self.task.formula.response
        self.chance, self.scale = self.fresh("p"), self.fresh("s")
        self.symbols, self.predictor = self._right_side()
        fixed = self.task.options.fixed
        self.shown = dict(
            islice(((n, s) for n, s in self.symbols.items() if n not in fixed), _MOST_PARAMETERS)
        )
        self.unshown = self.problem.model.size - len(fixed) - len(self.shown)
        loss = self.problem.loss
        self.has_error = loss.family == "classes" or depends_on_residual_alone(loss)

    def fresh(self, name: str) -> Expr:
        while name in self.taken:
            name += "_"
        return symbol(name)

    def _right_side(self) -> tuple[dict[str, Expr], Expr]:
        """Each parameter's symbol by its name, and f. Of a long list of terms, just the first few."""
        formula, design = self.task.formula, self.task.design
        if design is None:
            assert formula.predictor is not None
            return {name: parameter(name) for name in formula.parameters}, formula.predictor
        bases = list(design.bases)
        terms = (
            symbol(label)
            if piece.categories
            else math.prod((bases[k] ** power for k, power in piece.powers), start=ONE)
            for piece, labels in design.pieces.items()
            for label in labels
        )
        first = dict(islice(zip(design.names, terms, strict=False), _MOST_PARAMETERS))
        symbols = {name: self.fresh(f"w{k}") for k, name in enumerate(first, 0 if formula.intercept else 1)}
        return symbols, total(symbols[name] * term for name, term in first.items()) + (formula.offset or ZERO)

    def the_predictor(self) -> Blocks:
        task, design, classes = self.task, self.task.design, self.task.dataset.classes
        more = len(design.labels) - len(self.symbols) if design else 0
        yield working(
            self.f, "=", self.predictor, *["+", "…"] * bool(more), why=f"{more:,} more terms" if more else ""
        )
        meaning = f"the prediction of {task.formula.response_label}"
        if classes:
            meaning = f"a score that rises with the chance that {task.formula.response_label} is {classes[1]}"
        elif self.problem.loss.means != (F,):
            meaning = f"the logarithm of {meaning}"
        yield Line(f"{written(self.f)} is {meaning}, worked out for each row.")
        if len(classes) > 2:
            yield Line(
                f"{classes[0]} scores 0. Each other class has such a score, with its own coefficients."
            )
        yield Line(f"From your table: {listed(self.problem.model.predictor.columns) or 'nothing'}.")
        if design is None:
            yield Line(f"Parameters, the numbers that we may choose: {listed(task.formula.parameters)}.")
        else:
            yield Line("Parameters, the numbers that we may choose, one for each term:")
            for letter, label in zip(self.symbols.values(), design.labels, strict=False):
                role = (
                    "the intercept: the value when every other term is 0"
                    if label == INTERCEPT
                    else f"the coefficient of {label}"
                )
                yield Line(f"  {written(letter)} is {role}.")
            if any(piece.categories for piece in design.pieces):
                yield Line("column[level] is 1 in the rows that have that level, and 0 in the rest.")
        if task.options.fixed:
            yield Line(f"Held where you fixed them: {listed(task.options.fixed)}.")

    def _loss_value(self) -> Expr:
        """In terms of the error, if it can be."""
        loss, p, y = self.problem.loss, self.chance, self.y
        if loss.family == "classes":
            return -(y * p.call("log") + (1 - y) * (1 - p).call("log"))
        errors = {node("sub", F, Y): self.u, node("sub", Y, F): -self.u} if self.has_error else {}
        value = rewrite(loss.value, lambda part: errors.get(part, part))
        return tidy(
            substitute(value, {Y: y, F: self.f, SCALE: self.scale if loss.family == "robust" else ZERO})
        )

    def the_cost(self) -> Blocks:
        task, loss, classes = self.task, self.problem.loss, self.task.dataset.classes
        if classes:
            yield Line(
                f"{written(self.y)} is 1 where {task.formula.response_label} is {classes[1]}, otherwise 0."
            )
            others = f"Z is the sum of exp({written(self.f)}) over all the classes"
            chance = self.f.call("exp") / symbol("Z") if len(classes) > 2 else self.f.call("sigmoid")
            yield working(
                self.chance, "=", chance, why=others if len(classes) > 2 else "the score as a probability"
            )
        if self.has_error:
            guess = self.chance if classes else self.f
            yield working(self.u, "=", guess - self.y, why="the error: predicted less observed")
        yield Line(f"A row's loss, {written(self.row_loss)}, is {_LOSS_WORDS[loss.family]}:")
        value = -symbol("P").call("log") if len(classes) > 2 else self._loss_value()
        yield working(
            self.row_loss, "=", value, why="P is the probability of the true class" * (len(classes) > 2)
        )
        if loss.family == "robust":
            yield Line(
                f"{written(self.scale)} = {self.problem.scale:.6g} is a typical error of the best fit."
            )
        yield Line(
            f"The cost, {written(self.cost)}, is the mean loss: one number that says how wrong we are."
        )
        yield self._mean(
            self.cost,
            self.row_loss,
            why=f"Σ adds over the {written(self.n)} = {counted(task.dataset.source.count, 'row')}",
        )
        if task.options.penalised:
            yield Line(
                "A penalty is added to it, which grows with the coefficients and so pulls them towards 0."
            )

    def _mean(self, left: Expr | Slope, each: Expr, why: str = "") -> Working:
        weight = self.problem.weight
        if weight is ONE:
            return working(left, "=", node("div", ONE, self.n), "Σ", *_held(each), why=why)
        return working(left, "=", "Σ", *_held(weight * each), "÷", "Σ", weight, why=why)

    def the_derivatives(self) -> Blocks:
        by_f = Slope(self.row_loss, self.f)
        yield Line("∂A/∂B, a partial derivative, is how fast A changes as B grows and all else stays still.")
        yield Line(
            "A parameter moves the prediction, which moves the loss. The chain rule multiplies the two."
        )
        yield Line("First, how the loss changes with the prediction:")
        value, outer = self._loss_value(), self.u
        if self.task.dataset.classes:
            yield from self._log_loss_steps(value)
        elif self.has_error:
            outer = tidy(derivative(value, self.u))
            yield from _steps(value, self.u, self.row_loss)
            yield working(Slope(self.u, self.f), "=", ONE, why=f"sum rule: {written(self.y)} is a constant")
            yield working(
                by_f,
                "=",
                Slope(self.row_loss, self.u),
                "·",
                Slope(self.u, self.f),
                "=",
                outer,
                why="chain rule",
            )
        else:
            outer = tidy(derivative(value, self.f))
            yield from _steps(value, self.f, self.row_loss)
        if len(walk(outer)) > _MOST_REPEATED:
            outer = self.fresh("g")
            yield Line(f"Call that {written(outer)}, for short.")
        results = {}
        for letter in self.shown.values():
            results[letter] = tidy(outer * derivative(self.predictor, letter))
            yield Line(f"For {written(letter)}:")
            yield from _steps(self.predictor, letter, self.f)
            chained = (by_f, "·", Slope(self.f, letter))
            yield working(Slope(self.row_loss, letter), "=", *chained, "=", results[letter], why="chain rule")
        if self.unshown:
            yield Line(f"The same goes for {counted(self.unshown, 'more parameter')}.")
        yield Line(
            "The cost is a mean, so its slopes are the means of these. Together they are the gradient:"
        )
        yield from (self._mean(Slope(self.cost, letter), result) for letter, result in results.items())

    def _log_loss_steps(self, value: Expr) -> Blocks:
        p, by_f = self.chance, Slope(self.row_loss, self.f)
        if len(self.task.dataset.classes) > 2:
            yield working(Slope(symbol("Z").call("log"), self.f), "=", p, why="chain rule: exp(score)/Z")
            why = "sum rule: the loss is log(Z) less the true class's score"
        else:
            yield from _steps(value, p, self.row_loss)
            yield working(Slope(p, self.f), "=", p * (1 - p), why="quotient rule")
            why = "chain rule: multiply the last two, and the fractions cancel"
        yield working(by_f, "=", p - self.y, "=", self.u, why=why)


def _held(expr: Expr) -> tuple[Expr | str, ...]:
    """In brackets if it is a sum."""
    return ("(", expr, ")") if expr.op in ("add", "sub", "neg") else (expr,)


def _steps(root: Expr, by: Expr, name: Expr | None = None) -> Blocks:
    """The derivative of each part, from the inside out. The last, that of `root`, goes by `name`."""
    known = derivatives_of_parts(root, by)
    sums = ("add", "sub")
    within_sums = {arg for part in walk(root) if part.op in sums for arg in part.args if arg.op in sums}
    parts = [
        p
        for p in known
        if p is root or (p.args and p not in within_sums and p.op != "neg" and not is_long(p))
    ]
    if len(parts) > _MOST_STEPS:
        yield Line(f"  ({counted(len(parts) - _MOST_STEPS, 'inner step')} left out)")
    for part in parts[-_MOST_STEPS:]:
        of = name if part is root and name is not None else part
        yield working(Slope(of, by), "=", tidy(known[part]), why=_rule(part, by, known))


def _rule(part: Expr, by: Expr, known: dict[Expr, Expr]) -> str:
    if not part.args:
        return "anything changes as fast as itself"
    rule, varying = OPERATORS[part.op].rule, [arg for arg in part.args if arg in known]
    constants = [arg for arg in part.args if arg not in known]
    if part.op in ("add", "sub"):
        return rule + ": the other terms are constants here" * bool(
            constants or part.args[0].op in ("add", "sub")
        )
    if part.op == "where":
        return f"{rule}; a comparison counts 1 where it holds, and 0 elsewhere"
    if part.op in ("mul", "div"):
        return rule + "".join(f": {written(arg)} is a constant here" for arg in constants if not is_long(arg))
    if part.op == "pow" and part.args[1] in known:
        return "chain rule: a power is exp(exponent·log(base))"
    if part.op == "pow":
        return rule if varying == [by] else f"{rule}, then chain rule"
    if len(part.args) == 1 and part.op != "neg":
        inside = symbol("z")
        outside = apply(part.op, inside)
        return f"{rule}: the slope of {written(outside)} is {written(tidy(derivative(outside, inside)))}"
    return rule
