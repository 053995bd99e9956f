"""The plots of kind "learning" and "rates": the cost as it falls."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from fitline.display.digits import figure
from fitline.display.plots import style
from fitline.display.plots.scene import Scene
from fitline.display.plots.style import Target
from fitline.errors import FitlineError, counted
from fitline.fitting.diagnosis import rounded_down
from fitline.fitting.learning import descent_history, largest_stable_rate

_MOST_STEPS_DRAWN = 3000
_SHARES_OF_STABLE = (0.01, 0.1, 0.7, 1.05)
_USUAL_EPOCHS = 100


def draw_learning(scene: Scene, target: Target) -> None:
    ax, costs = style.axes_in(target), scene.training.history.cost
    draw_costs(ax, [costs], scene.step_name)
    first, last = figure(costs[0]), figure(costs[-1])
    ends = f"from {first} to {last}" if first != last else f"it began at {first}, and hardly moved"
    style.heading(ax, f"The cost over {counted(len(costs), scene.step_name)}", ends)


def draw_rates(scene: Scene, target: Target, rates: Any = None, epochs: int | None = None) -> None:
    task = scene.small_task
    stable = largest_stable_rate(task, scene.training.solution)
    known = 0 < stable < math.inf
    if rates is None:
        rates = [float(f"{share * (stable if known else 1):.3g}") for share in _SHARES_OF_STABLE]
    rates = list(rates) if isinstance(rates, Iterable) and not isinstance(rates, str) else [rates]
    if not 1 <= len(rates) <= len(style.COLOURS) or None in rates:
        raise FitlineError(
            f"rates must list 1 to {len(style.COLOURS)} learning rates, such as [0.001, 0.01]."
        )
    epochs = _USUAL_EPOCHS if epochs is None else epochs
    runs = [descent_history(task, rate, epochs).cost for rate in rates]
    ax = style.axes_in(target)
    lines = draw_costs(ax, runs, "epoch", ceiling=30 * runs[0][0])
    labels = [
        f"{rate:g}: "
        + (f"reaches {figure(costs[-1])}" if len(costs) == epochs and costs[-1] <= costs[0] else "diverges")
        for rate, costs in zip(rates, runs, strict=True)
    ]
    style.legend(ax, list(zip(lines, labels, strict=True)), "learning rate")
    limit = f"rates up to {rounded_down(stable):g} are stable" if known else ""
    style.heading(ax, "Gradient descent at several rates", limit, scene.sampled(task.problem.source.count))


def draw_costs(ax: Axes, runs: list[np.ndarray], step: str, ceiling: float = math.inf) -> list[Any]:
    """A line for each run, on a log scale if they span decades."""
    lines = []
    for k, costs in enumerate(runs):
        steps = style.thinned(len(costs), _MOST_STEPS_DRAWN)
        look: dict[str, Any] = {"color": style.colour(k), "linestyle": style.dashes(k), "markersize": 5}
        lines += ax.plot(steps, costs[steps], linewidth=2, marker="o" * (len(costs) <= 40), **look)
    shown = np.concatenate(runs)
    shown = np.minimum(shown[np.isfinite(shown)], ceiling if ceiling > 0 else math.inf)
    positive = shown[shown > 0]
    if positive.size and shown.min() >= 0 and positive.max() > 20 * positive.min():
        ax.set_yscale("log")
        ax.set_ylim(*np.exp(style.padded(np.log(positive.clip(1e-200, 1e200)))))
    else:
        ax.set_ylim(style.padded(np.outer(shown, (0.999, 1.001))))  # rounding is not worth magnifying
    ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=(1, 2, 5, 10), min_n_ticks=1))
    style.name_axes(ax, step, "cost")
    return lines
