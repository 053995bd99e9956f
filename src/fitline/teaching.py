"""`cost` and `explain`: the parts of a fit, one at a time."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from fitline.errors import FitlineError, listed
from fitline.fitting.loading import load
from fitline.fitting.options import read_options
from fitline.fitting.task import open_and_bind, pose, task_for
from fitline.fitting.terrain import Terrain
from fitline.kernels.summary import COST
from fitline.solvers.gradient_descent import GradientDescent

if TYPE_CHECKING:
    from fitline.display.explanation import Explanation


def cost(formula: str, data: Any, params: Mapping[str, float], **options: Any) -> float:
    """How wrong a given line is: the mean loss at `params`, without any penalty. Options are those of `fit`.

    >>> cost("y ~ m*x + b", {"x": [1, 2], "y": [3, 5]}, {"m": 2, "b": 0})
    1.0
    """
    if not isinstance(params, Mapping):
        raise FitlineError('params must map parameter names to values, such as {"m": 2, "b": 1}.')
    given = read_options({**options, "fixed": {**(options.get("fixed") or {}), **params}})
    given = replace(given, solver=GradientDescent())  # so that no column is centred
    table, bound = open_and_bind(formula, data, given)
    task = task_for(bound, load(table, bound, given), given)
    if missing := [name for name in task.problem.model.names if name not in given.fixed]:
        raise FitlineError(f"The cost needs a value for every parameter. Add {listed(missing)} to params.")
    return float(Terrain(task).problem.summarise(task.start, False)[COST] / task.total_weight)


def explain(formula: str, data: Any, **options: Any) -> "Explanation":
    """The mathematics of a fit, worked on your own formula and numbers. `print` it; notebooks typeset it."""
    from fitline.display.explanation import explanation_of

    return explanation_of(pose(formula, data, read_options(options)))
