"""A fit along one numeric column: a curve for each combination of levels, or for each class."""

import itertools
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from fitline.display.plots.scene import Scene, band_at, log_from, means_at, rows_at
from fitline.display.plots.style import BLUE, colour, dots, marker, name_axes, padded
from fitline.display.plots.view import Trace, View
from fitline.inference.record import Record
from fitline.kernels.rows import Rows

_STEPS = 1200
_MOST_BANDS = 4


class Curves(View):
    def __init__(self, scene: Scene, new: Rows | None = None) -> None:
        super().__init__(scene, new)
        self.feature = scene.feature(next(iter(scene.numbers)), new)
        self.x = self.feature.steps(_STEPS)
        if scene.has_rows and scene.rows.count <= _STEPS:  # a narrow peak may fall between even steps
            self.x = np.union1d(self.x, self.feature.of(scene.rows))
        self.groups = list(itertools.product(*(range(len(v.levels)) for v in scene.categories)))
        if scene.has_rows and len(scene.categories) > 1:
            seen = set(zip(*(scene.rows.column(v.name) for v in scene.categories), strict=True))
            self.groups = [group for group in self.groups if group in seen]
        self.legend_title = ", ".join(variable.name for variable in scene.categories) or None

    def _along(self, record: Record, group: tuple[int, ...]) -> Rows:
        levels = {variable.name: code for variable, code in zip(self.scene.categories, group, strict=True)}
        return rows_at(record, {self.feature.name: self.x, **levels})

    def _series(self) -> list[tuple[Any, int | None, str]]:
        """For each curve: its rows, its place in the palette, and its name."""
        scene, classes = self.scene, self.scene.record.classes
        if len(classes) > 2:
            return [(scene.has_rows and scene.observed == k, k, str(name)) for k, name in enumerate(classes)]
        if not scene.categories:
            return [(..., None, "")]
        series: list[tuple[Any, int | None, str]] = []
        for k, group in enumerate(self.groups):
            pairs = list(zip(scene.categories, group, strict=True))
            chosen = scene.has_rows and np.all(
                [scene.rows.column(v.name) == code for v, code in pairs], axis=0
            )
            series.append((chosen, k, ", ".join(str(v.levels[code]) for v, code in pairs)))
        return series

    def traces(self, record: Record) -> list[Trace]:
        curves = np.vstack([means_at(record, self._along(record, group)) for group in self.groups])
        return [Trace(*_broken_at_poles(self.x, y), colour(k)) for k, y in enumerate(curves)]

    def draw_data(self, ax: Axes) -> None:
        scene = self.scene
        name_axes(ax, "", scene.response_label)
        self.feature.mark(ax)
        for chosen, index, name in self._series():
            if scene.has_rows:
                handle = self._draw_rows(ax, self.feature.of(scene.rows), self._heights(), chosen, index)
            else:
                handle = Line2D([], [], color=colour(index or 0), linewidth=2)
            if index is not None:
                self.entries.append((handle, name))
        self._frame(ax)

    def _heights(self) -> np.ndarray:
        """Past two classes, each has a lane of its own above the curves."""
        observed, count = self.scene.observed, len(self.scene.record.classes)
        return 1.05 + 0.12 * observed / count if count > 2 else observed

    def _frame(self, ax: Axes) -> None:
        """Fix the vertical range on the data: a curve may run off to infinity between them."""
        scene = self.scene
        if scene.record.classes:
            ax.set(ylim=(-0.06, 1.2 if len(scene.record.classes) > 2 else 1.06), yticks=np.linspace(0, 1, 5))
            return
        curves = np.concatenate([trace.y for trace in self.traces(scene.record)])
        curves = curves[np.isfinite(curves)]
        if not scene.has_rows:
            shown = np.percentile(curves, (2, 98)) if curves.size else curves
        elif scene.observed.min() > 0 and scene.fitted.min() > 0 and log_from(scene.observed):
            ax.set_yscale("log")
            ax.set_ylim(*np.exp(padded(np.log(np.append(scene.observed, scene.fitted)))))
            return
        else:
            shown = np.concatenate((scene.observed, scene.fitted[0], ax.dataLim.intervaly))
        if self.new is not None:
            shown = np.append(shown, means_at(scene.record, self.new))
        low, high = padded(shown, 0.5)
        ax.set_ylim(padded(np.append(shown, curves[(low < curves) & (curves < high)]), 0.06))

    def draw_model(self, ax: Axes) -> None:
        record = self.scene.record
        super().draw_model(ax)
        for k, group in enumerate(self.groups if len(self.groups) <= _MOST_BANDS else ()):
            if band := band_at(record, self._along(record, group)):
                ax.fill_between(self.x, *band, color=colour(k), alpha=0.18, linewidth=0, zorder=1)
                self.remark = "95% confidence band"
        if self.new is not None:
            self._draw_new(ax, self.feature.of(self.new), means_at(record, self.new).max(axis=0))

    def draw_residuals(self, ax: Axes) -> None:
        x, residuals = self.feature.of(self.scene.rows), self.scene.residuals
        self.feature.mark(ax)
        for chosen, index, _ in self._series():
            style = dots(len(x)) if index is None else dots(len(x), colour(index), marker(index))
            ax.plot(x[chosen], residuals[chosen], **style)
        ax.axhline(0, color=BLUE, linewidth=1)
        name_axes(ax, self.feature.name, self.scene.residual_label)


def _broken_at_poles(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Across a pole the curve leaps against its direction on both sides, and must not be joined up."""
    y = np.where(np.isfinite(y), y, np.nan)
    with np.errstate(all="ignore"):
        rises = np.diff(y)
        before, leap, after = rises[:-2], rises[1:-1], rises[2:]
        poles = (before * leap < 0) & (after * leap < 0) & (np.abs(leap) > np.abs(before) + np.abs(after))
    low, high = padded(y, 0)
    gaps = 2 + np.flatnonzero(poles & (np.abs(leap) > (high - low) / 100))
    return np.insert(x, gaps, x[gaps]), np.insert(y, gaps, np.nan)
