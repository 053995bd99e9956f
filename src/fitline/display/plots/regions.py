"""A classifier over two numeric columns: where each class wins, and the boundary."""

import numpy as np
from contourpy import contour_generator
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.patches import Patch

from fitline.display.digits import figure
from fitline.display.plots.scene import Scene, rows_at
from fitline.display.plots.style import SLATE, colour, padded
from fitline.display.plots.view import Trace, View
from fitline.errors import listed
from fitline.inference import prediction
from fitline.inference.record import Record
from fitline.kernels.rows import Rows

_STEPS = 240
_SHADES = ((0.0, 0.07), (np.log(3), 0.13), (np.log(19), 0.2))  # the lead in log odds, and its opacity


class Regions(View):
    """Past two columns, it is a slice along the two that matter most."""

    def __init__(self, scene: Scene, new: Rows | None = None) -> None:
        super().__init__(scene, new)
        names = list(scene.numbers)
        if len(names) > 2 and (scene.has_rows or scene.record.importance):
            importance = scene.importance
            names.sort(key=lambda name: -importance.get(name, 0))
        self.features = []
        for name in sorted(names[:2], key=list(scene.numbers).index):
            feature = scene.feature(name, new, may_be_log=False)
            low, high = padded(np.array((feature.low, feature.high)), 0.08)
            self.features.append(feature._replace(low=low, high=high))
        self.x, self.y = np.meshgrid(*(feature.steps(_STEPS) for feature in self.features))
        self.legend_title = scene.record.formula.response_label
        held = [
            f"mean {name}"
            if variable.kind == "date"
            else f"{name} = {figure(scene.record.ranges[name].mean)}"
            for name, variable in scene.numbers.items()
            if name in names[2:]
        ] + [f"{variable.name} = {variable.levels[0]}" for variable in scene.categories]
        self.remark = f"a slice at {listed(held, 3)}" if held else ""

    def _leads(self, record: Record) -> np.ndarray:
        """Classes × grid: the log odds against the best other class. Unlike a probability, it is smooth."""
        rows = rows_at(record, {self.features[0].name: self.x, self.features[1].name: self.y})
        scores = np.vstack((np.zeros(rows.count), prediction.evaluate(record, rows, record.loss.scores)))
        second, first = np.sort(scores, axis=0)[-2:]
        with np.errstate(invalid="ignore"):
            leads = scores - np.where(scores == first, second, first)
        return np.ma.masked_invalid(leads.reshape(-1, *self.x.shape))

    def traces(self, record: Record) -> list[Trace]:
        lines = [
            np.vstack((np.asarray(line), (np.nan, np.nan)))
            for lead in self._leads(record)[1:]
            for line in contour_generator(self.x, self.y, lead).lines(0)
        ]
        x, y = np.vstack([np.empty((0, 2)), *lines]).T
        return [Trace(x, y, SLATE)]

    def draw_data(self, ax: Axes) -> None:
        scene, (across, up) = self.scene, self.features
        across.mark(ax)
        up.mark(ax, "y")
        for k, name in enumerate(scene.record.classes):
            if scene.has_rows:
                handle = self._draw_rows(ax, across.of(scene.rows), up.of(scene.rows), scene.observed == k, k)
            else:
                handle = Patch(color=colour(k), alpha=0.4)
            self.entries.append((handle, str(name)))
        ax.set(xlim=(across.low, across.high), ylim=(up.low, up.high))

    def draw_model(self, ax: Axes) -> None:
        ax.grid(False)
        levels = [lead for lead, _ in _SHADES] + [np.finfo(float).max]
        for k, lead in enumerate(self._leads(self.scene.record)):
            shades = [to_rgba(colour(k), opacity) for _, opacity in _SHADES]
            ax.contourf(self.x, self.y, lead, levels, colors=shades, zorder=0)
        super().draw_model(ax)
        if self.new is not None:
            self._draw_new(ax, *(feature.of(self.new) for feature in self.features))
