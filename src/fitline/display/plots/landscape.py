"""The plot of kind "cost": the cost over one parameter or two, and the path that the solver walked."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap

from fitline.display.digits import figure
from fitline.display.plots import style
from fitline.display.plots.scene import Scene
from fitline.display.plots.style import BLUE, ORANGE, SLATE, Target
from fitline.engines.problem import History
from fitline.errors import FitlineError, listed
from fitline.fitting.terrain import Terrain
from fitline.inference.record import Record
from fitline.kernels.summary import COST
from fitline.solvers.gradient_descent import penalty
from fitline.solvers.newton import LOWER, UPPER

_GRID, _CURVE = 71, 400
_MOST_STEPS_DRAWN = 2000
_SHADES = LinearSegmentedColormap.from_list("cost", ("#4C9BCB", "#B5D7EC", "#FFFFFF"))


def draw_cost(scene: Scene, target: Target, params: str | Sequence[str] | None = None) -> None:
    Landscape(scene, scene.training.history, params).draw(style.axes_in(target))


def points_for(record: Record, values: np.ndarray) -> np.ndarray:
    """The solver's coordinates for the user's values. Taken as moves from the fit, they keep their digits."""
    return record.point + record.model.point_for((values - record.values).T).T


class Landscape:
    """Other parameters stay at the `bottom`: the fit, or the optimum that a descent fell short of."""

    def __init__(self, scene: Scene, history: History, params: str | Sequence[str] | None = None) -> None:
        self.scene, self.record, self.history = scene, scene.record, history
        self.chosen = self._choose(params)
        # A diverging run would leave the valley too small to see.
        self.tame = np.isfinite(history.params).all(axis=1) & (history.cost <= 8 * np.abs(history.cost[:1]))
        self.bottom = self.record.values
        if scene.training.task.options.descends and not self.record.converged:
            terrain = Terrain(scene.small_task)
            self.bottom = terrain.model.user_values(terrain.best.point)
        self.ranges = [self._range(index) for index in self.chosen]

    def _choose(self, params: str | Sequence[str] | None) -> list[int]:
        record, names = self.record, self.record.model.names
        if params is None:
            free = [j for j, name in enumerate(names) if name not in record.fixed] or range(len(names))
            certainty = np.nan_to_num(np.abs(record.values) / (record.errors + 1e-300))
            return sorted(sorted(free, key=lambda j: -certainty[j])[:2])
        wanted = list(params) if isinstance(params, list | tuple) else [params]
        if not (1 <= len(wanted) <= 2 and all(name in names for name in wanted) and wanted[:1] != wanted[1:]):
            raise FitlineError(f"params must name one or two of {listed(names)}, not {params!r}.")
        return [names.index(name) for name in wanted]

    def _range(self, index: int) -> tuple[float, float]:
        """The path, and a few standard errors around the bottom: those of the rows that are drawn."""
        value, walked = self.bottom[index], self.history.params[self.tame, index]
        share = self.scene.small_task.problem.source.count / self.scene.training.task.dataset.source.count
        error = np.nan_to_num(self.record.errors[index], posinf=0) / np.sqrt(share)
        reach = max(4 * error, 0.5 * np.abs(walked - value).max(initial=0))
        if reach <= 1e-9 * abs(value):
            reach = abs(value) / 2 or 1.0
        return style.padded(np.append(walked, (value - reach, value + reach)), 0.08)

    def costs(self, places: np.ndarray) -> np.ndarray:
        """The mean cost at each row of values for the chosen parameters; NaN out of bounds."""
        task = self.scene.small_task
        problem, limits = task.problem, task.problem.constraints
        values = np.tile(self.bottom, (len(places), 1))
        values[:, self.chosen] = places
        points = points_for(self.record, values)
        costs = np.array([problem.summarise(point, False)[COST] for point in points])
        with np.errstate(all="ignore"):
            costs += penalty(limits, points)
        allowed = ((limits[LOWER] <= points) & (points <= limits[UPPER])).all(axis=1)
        return np.where(allowed & np.isfinite(costs), costs / task.total_weight, np.nan)

    def positions(self, values: np.ndarray) -> np.ndarray:
        """Where rows of the user's parameters are on the axes."""
        places = values[:, self.chosen]
        return places if len(self.chosen) == 2 else np.column_stack((places, self.costs(places)))

    def draw(self, ax: Axes) -> None:
        self.draw_ground(ax)
        entries: list[tuple[Any, str]] = []
        if len(self.history.cost) > 1:
            shown = min(self.tame.sum() + 2, len(self.tame))
            x, y = self.positions(self.history.params[style.thinned(shown, _MOST_STEPS_DRAWN)]).T
            (path,) = ax.plot(x, y, color=ORANGE, linewidth=1.3, marker="o" * int(shown <= 200), markersize=3)
            (start,) = ax.plot(
                x[0], y[0], "o", color="white", markeredgecolor=ORANGE, markeredgewidth=2, ms=8
            )
            entries += [(start, "start"), (path, "path")]
        style.legend(ax, entries + self.mark_ends(ax))

    def mark_ends(self, ax: Axes) -> list[tuple[Any, str]]:
        """Returns entries for a legend."""
        ends = [(self.record.values, "*", 13, SLATE, "fit")]
        if self.bottom is not self.record.values:
            ends = [(self.record.values, "s", 7, ORANGE, "end"), (self.bottom, "*", 13, SLATE, "optimum")]
        return [
            (
                ax.plot(*self.positions(values[None]).T, shape, ms=size, color=ink, mec="white", mew=0.6)[0],
                name,
            )
            for values, shape, size, ink, name in ends
        ]

    def draw_ground(self, ax: Axes) -> None:
        names = [self.record.model.names[index] for index in self.chosen]
        if len(names) == 1:
            self._draw_curve(ax)
        else:
            self._draw_surface(ax)
        ax.set_xlim(self.ranges[0])
        ax.locator_params(nbins=6)
        style.name_axes(ax, *[*names, "cost"][:2])
        sliced = "other parameters at their best values" * (len(names) < self.record.model.size)
        loss = f"the mean {self.record.loss.name} loss"
        title = "The cost curve" if len(names) == 1 else "The cost surface"
        style.heading(ax, title, loss, sliced, self.scene.sampled(self.scene.small_task.problem.source.count))

    def _draw_curve(self, ax: Axes) -> None:
        x = np.linspace(*self.ranges[0], _CURVE)
        costs = self.costs(x[:, None])
        ax.plot(x, costs, color=BLUE, linewidth=2)
        finite = np.sort(costs[np.isfinite(costs)])
        walls = finite[finite - finite[:1] <= 12 * (finite[len(finite) // 2 :][:1] - finite[:1])]
        ax.set_ylim(style.padded(walls))

    def _draw_surface(self, ax: Axes) -> None:
        x, y = np.meshgrid(*(np.linspace(*ends, _GRID) for ends in self.ranges))
        costs = np.ma.masked_invalid(self.costs(np.column_stack((x.ravel(), y.ravel()))).reshape(x.shape))
        ax.grid(False)
        ax.set(ylim=self.ranges[1], facecolor="#D5D9DE")  # it shows where there is no cost
        if not costs.count() or costs.min() == costs.max():
            return
        # Levels that enclose set shares of the area show the valley's floor however steep its walls are.
        levels = np.unique(np.quantile(costs.compressed(), np.linspace(0, 1, 12) ** 1.7))
        ax.contourf(x, y, costs, levels, colors=_SHADES(np.linspace(0, 1, len(levels) - 1)))
        lines = ax.contour(x, y, costs, levels[1:-1], colors=SLATE, linewidths=0.4, linestyles="-", alpha=0.7)
        ax.clabel(lines, levels[1:-1][2::2], fmt=lambda cost: figure(cost, 3), fontsize="x-small")
