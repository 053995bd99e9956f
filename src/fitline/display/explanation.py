"""The mathematics of a fit, worked on the user's own formula and numbers."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fitline.display.explanation_calculus import Calculus
from fitline.display.explanation_notation import DIGITS, Slope, Working, symbol, working, written
from fitline.display.layout import Grid, Line, Section, as_html, as_text
from fitline.engines.problem import gradient_of
from fitline.errors import counted
from fitline.fitting.diagnosis import odd_start, optimum_in_words, rounded_down, stability
from fitline.fitting.learning import descend, solver_of
from fitline.fitting.task import Task
from fitline.fitting.terrain import Terrain
from fitline.formula.derivatives import derivative
from fitline.formula.expression import Expr, column, leaves, node, number
from fitline.formula.losses import F, Y
from fitline.kernels.summary import COST
from fitline.solvers.gradient_descent import GradientDescent

Block = Line | Grid | Working
_MOST_ROWS, _MOST_COLUMNS = 6, 3


@dataclass(frozen=True, repr=False)
class Explanation:
    """`str()` of it is plain text. Notebooks typeset it."""

    chapters: dict[str, list[Block]]

    def _sections(self) -> list[Section]:
        return [
            Section(
                heading,
                [Line(block.text, "equation") if isinstance(block, Working) else block for block in blocks],
            )
            for heading, blocks in self.chapters.items()
        ]

    def __repr__(self) -> str:
        return as_text(self._sections())

    def _repr_html_(self) -> str:
        parts = (
            block.html if isinstance(block, Working) else as_html([Section("", [block])])
            for heading, blocks in self.chapters.items()
            for block in [Line(heading, "heading")] * bool(heading) + blocks
        )
        return '<div class="tex2jax_ignore mathjax_ignore">\n' + "\n".join(parts) + "\n</div>"


def explanation_of(task: Task) -> Explanation:
    terrain = Terrain(task)
    calculus = Calculus(terrain)
    chapters: dict[str, Iterator[Block]] = {
        "Two points: no search is needed": _two_points(terrain),
        "The predictor": calculus.the_predictor(),
        "The cost": calculus.the_cost(),
        "The derivatives": calculus.the_derivatives(),
        "The update rule": _update_rule(calculus),
        "The first step, with your numbers": _first_step(terrain, calculus),
        "Where it leads": _destination(terrain),
    }
    filled = {heading: blocks for heading, chapter in chapters.items() if (blocks := list(chapter))}
    numbered = {f"{k}. {heading}": blocks for k, (heading, blocks) in enumerate(filled.items(), 1)}
    return Explanation({"": [Line(f"How {task.formula.text} is fitted", "title")], **numbered})


def _two_points(terrain: Terrain) -> Iterator[Block]:
    problem, options, predictor = terrain.problem, terrain.task.options, terrain.model.predictor
    unconstrained = not (options.fixed or options.bounds or options.penalised) and problem.loss.means == (F,)
    shape = problem.source.count, terrain.model.size, len(predictor.columns), len(predictor.dense)
    if not (unconstrained and predictor.linear and shape == (2, 2, 1, 2)) or len(terrain.best.null_space):
        return
    x = column(predictor.columns[0])
    if leaves("column", derivative(predictor.scores[0], x)):
        return
    (x1, x2), (y1, y2) = (map(number, row) for row in problem.source.sample(2).values((x, problem.response)))
    slope = (y2 - y1) / (x2 - x1)
    intercept = y1 - slope * x1
    yield Line(f"One line passes through ({written(x1)}, {written(y1)}) and ({written(x2)}, {written(y2)}).")
    yield working(
        symbol("slope"),
        "=",
        node("div", _less(y2, y1), _less(x2, x1)),
        "=",
        slope,
        why="rise over run: (y₂ - y₁)/(x₂ - x₁)",
    )
    yield working(
        symbol("intercept"),
        "=",
        _less(y1, node("mul", slope, x1)),
        "=",
        intercept,
        why=f"the height at {written(x)} = 0",
    )
    yield working(problem.response, "=", slope * x + intercept)
    yield Line(
        "With more points no line passes through them all, and we look for the least wrong one, as follows."
    )


def _less(left: Expr, right: Expr) -> Expr:
    return node("sub", left, right)


def _update_rule(calculus: Calculus) -> Iterator[Block]:
    rate = calculus.rate
    yield Line(
        "The gradient points uphill, so each parameter takes a small step the other way (← is 'becomes'):"
    )
    for letter in calculus.shown.values():
        yield working(letter, "←", letter, "-", rate, "·", Slope(calculus.cost, letter))
    yield Line(f"{written(rate)} is the learning rate: too small and we crawl, too large and we overshoot.")
    yield Line("One such step, using every row, is an epoch. Repeating it is gradient descent.")


def _first_step(terrain: Terrain, calculus: Calculus) -> Iterator[Block]:
    model, start, weight = terrain.model, terrain.start, terrain.task.total_weight
    summary = terrain.problem.summarise(start, False) / weight
    gradient = (gradient_of(summary, model.size) / terrain.factors)[terrain.places]
    rate, after = _step_taken(terrain)
    old, new = model.user_values(start), model.user_values(after)
    indices = {model.names.index(name): letter for name, letter in calculus.shown.items()}
    yield from map(Line, odd_start(terrain))
    begun = ", ".join(f"{written(letter)} = {_figure(old[j])}" for j, letter in indices.items())
    yield Line(
        f"Start from {begun or terrain.named(start)}{' and so on' * bool(calculus.unshown)}. Row by row:"
    )
    yield _worked_rows(terrain, calculus, indices, [summary[COST], *gradient[list(indices)]])
    yield Line(f"The last line holds the cost and its gradient. With {written(calculus.rate)} = {rate:g}:")
    for j, letter in indices.items():
        plain = old[j] - rate * gradient[j]
        why = (
            ""
            if math.isclose(plain, new[j], abs_tol=1e-9 * rate * np.abs(gradient).max())
            else f"the bounds or penalty make it {_figure(new[j])}"
        )
        yield working(
            letter,
            "←",
            _less(number(old[j]), node("mul", number(rate), number(gradient[j]))),
            "=",
            number(plain),
            why=why,
        )
    cost = terrain.problem.summarise(after, False)[COST] / weight
    verb = "falls" if cost < summary[COST] else "goes"
    yield Line(f"The cost {verb} from {_figure(summary[COST])} to {_figure(cost)}.")


def _step_taken(terrain: Terrain) -> tuple[float, np.ndarray]:
    """The user's rate, or else a round one that lowers the cost; and the point after one step."""
    given, stable = getattr(solver_of(terrain.task.options), "learning_rate", None), terrain.stable_rate()
    rate = given or (rounded_down(stable / 2, 1) if stable < math.inf else 0.01)
    for _ in range(20):
        after = descend(terrain, GradientDescent(rate, 1)).point
        if given or terrain.cost_at(after) <= terrain.cost_at(terrain.start):
            break
        rate /= 10
    return rate, after


def _worked_rows(terrain: Terrain, calculus: Calculus, indices: dict[int, Expr], means: list[float]) -> Grid:
    problem, start, loss = terrain.problem, terrain.start, terrain.problem.loss
    rows, classes = problem.source.sample(_MOST_ROWS), terrain.task.dataset.classes
    levels = {variable.name: variable.levels for variable in terrain.task.dataset.variables}
    observed = Y.call("eq", 1) if classes else Y
    parts = {calculus.y: observed, calculus.f: loss.scores[0]}
    if classes:
        parts[calculus.chance] = loss.means[1]
    if calculus.has_error:
        parts[calculus.u] = loss.means[bool(classes)] - observed
    parts[calculus.row_loss] = loss.value
    *values, slopes = problem.values(rows, start, *parts.values(), loss.slopes[0])
    jacobian = terrain.model.jacobian(rows, start)
    values += [
        slopes * jacobian[:, place] / terrain.factors[place] for place in terrain.places[list(indices)]
    ]

    inputs = terrain.model.predictor.columns[:_MOST_COLUMNS]
    cells = [
        [str(levels[name][int(code)]) if levels.get(name) else _figure(code) for code in row]
        for name, row in zip(inputs, rows.values(tuple(map(column, inputs))), strict=True)
    ] + [list(map(_figure, row)) for row in values]
    slope_names = [f"∂{written(calculus.row_loss)}/∂{written(letter)}" for letter in indices.values()]
    header = ["", *inputs, *map(written, parts), *slope_names]
    body = [["", *row] for row in zip(*cells, strict=True)]
    if others := problem.source.count - rows.count:
        body.append([f"and {counted(others, 'other')}", *[""] * len(cells)])
    label = "weighted mean" if terrain.task.options.weighting else "mean"
    return Grid(header, [*body, [label, *[""] * (len(cells) - len(means)), *map(_figure, means)]])


def _destination(terrain: Terrain) -> Iterator[Block]:
    yield Line("Step after step, the cost falls until the gradient is zero: the bottom of the valley.")
    yield Line(f"{optimum_in_words(terrain)}.")
    yield from map(Line, stability(terrain, GradientDescent()))
    yield Line("Left to itself, fit needs far fewer steps: it uses the cost's curvature too.")


def _figure(value: float) -> str:
    return f"{value + 0.0:.{DIGITS}g}"
