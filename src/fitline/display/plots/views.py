"""The plot of kind "fit": the view that suits a model's columns."""

import math
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fitline.display.equation import equation_lines
from fitline.display.plots import style
from fitline.display.plots.curves import Curves
from fitline.display.plots.regions import Regions
from fitline.display.plots.scene import Scene, band_at, log_from, means_at, rows_at
from fitline.display.plots.style import AS_TYPED, BLUE, GREY, ORANGE, SLATE, Target
from fitline.display.plots.view import Trace, View
from fitline.errors import FitlineError
from fitline.inference import prediction
from fitline.inference.record import Record
from fitline.kernels.rows import Rows
from fitline.tables import open_table

_MOST_LEVELS = 40
_MOST_STICKS = 200


class Agreement(View):
    """Observed against fitted, which suits any model."""

    def traces(self, record: Record) -> list[Trace]:
        means, observed = means_at(record, self.scene.rows), self.scene.observed
        if not record.classes:
            return [Trace(means[0], observed, BLUE, False)]
        heights = observed + style.jitter(len(observed), 0.25)
        return [
            Trace(
                means[min(k, len(means) - 1), observed == k], heights[observed == k], style.colour(k), False
            )
            for k in range(len(record.classes))
        ]

    def draw_data(self, ax: Axes) -> None:
        scene, label, classes = (
            self.scene,
            self.scene.record.formula.response_label,
            self.scene.record.classes,
        )
        values = np.append(scene.observed, scene.fitted)
        if classes:
            chance = scene.response_label if len(classes) == 2 else "probability of the observed class"
            style.name_axes(ax, f"fitted {chance}", f"observed {label}")
            style.name_ticks(ax.yaxis, classes)
            ax.set(xlim=(-0.03, 1.03), ylim=(-0.5, len(classes) - 0.5))
            return
        limits = style.padded(values)
        if values.min() > 0 and log_from(scene.observed):
            ax.set(xscale="log", yscale="log")
            limits = tuple(np.exp(style.padded(np.log(values))))
        ax.plot(limits, limits, color=GREY, linewidth=1, zorder=1)
        ax.set(xlim=limits, ylim=limits)
        style.name_axes(ax, f"fitted {label}", f"observed {label}")
        self.remark = "a perfect fit would lie on the diagonal"


class Levels(View):
    """The rows at each level of one category, beside the fitted value."""

    def _each_level(self, record: Record) -> tuple[np.ndarray, Rows]:
        (variable,) = self.scene.categories
        codes = np.arange(len(variable.levels))
        return codes, rows_at(record, {variable.name: codes})

    def traces(self, record: Record) -> list[Trace]:
        codes, rows = self._each_level(record)
        x = np.add.outer(codes, (-0.3, 0.3, np.nan)).ravel()
        return [Trace(x, means_at(record, rows)[0].repeat(3), BLUE)]

    def draw_data(self, ax: Axes) -> None:
        scene, (variable,) = self.scene, self.scene.categories
        if scene.has_rows:
            x = scene.rows.column(variable.name) + style.jitter(scene.rows.count, 0.2)
            self._draw_rows(ax, x, scene.observed)
        crowded = len(variable.levels) * max(len(str(level)) + 2 for level in variable.levels) > 70
        style.name_ticks(ax.xaxis, variable.levels, rotation=90 * crowded)
        style.name_axes(ax, variable.name, scene.response_label)

    def draw_model(self, ax: Axes) -> None:
        super().draw_model(ax)
        codes, rows = self._each_level(self.scene.record)
        if band := band_at(self.scene.record, rows):
            ax.use_sticky_edges = False
            ax.bar(codes, band[1] - band[0], 0.6, band[0], color=BLUE, alpha=0.18)
            self.remark = "95% confidence intervals"


def flat_view(scene: Scene, new: Rows | None = None) -> View:
    """The best view in two dimensions."""
    numbers, classes = len(scene.numbers), len(scene.record.classes)
    groups = math.prod(len(variable.levels) for variable in scene.categories)
    if numbers == 1 and groups <= (1 if classes > 2 else len(style.COLOURS)):
        return Curves(scene, new)
    if numbers > 1 and classes:
        return Regions(scene, new)
    if new is not None:
        raise FitlineError("New points can be marked on a curve or a boundary, and this plot has neither.")
    if not numbers and len(scene.categories) == 1 and groups <= _MOST_LEVELS and classes <= 2:
        return Levels(scene)
    return Agreement(scene)


def draw_fit(scene: Scene, target: Target, new: Any = None) -> None:
    record = scene.record
    if new is not None:
        mentioned = frozenset(variable.source for variable in record.variables)
        new = prediction.new_rows(record, open_table(new, mentioned=mentioned))
    view = flat_view(scene, new)
    has_depth = isinstance(target, Figure) or target.name == "3d"
    if has_depth and len(scene.numbers) == 2 and not scene.categories and not record.classes:
        ax, view.remark = _draw_surface(scene, target), "orange rows lie above the surface" * scene.has_rows
    else:
        if isinstance(target, Figure) and isinstance(view, Curves) and scene.has_rows and not record.classes:
            target.set_figheight(5.4)
            target, below = target.subplots(2, sharex=True, height_ratios=(3.4, 1))
            target.xaxis.label.set_visible(False)
            view.draw_residuals(style.tidy(below))
            target.figure.align_ylabels()
        ax = style.axes_in(target)
        view.draw_data(ax)
        view.draw_model(ax)
        style.legend(ax, view.entries, view.legend_title)
    equation, *more = equation_lines(record, most_terms=12)
    title = record.formula.text if more or len(equation) > style.title_room(ax) else equation
    style.heading(ax, title, _quality(record), view.remark, scene.sampled())


def _quality(record: Record) -> str:
    if not record.converged:
        return "not converged"
    if record.class_scores:
        return f"accuracy {record.class_scores.accuracy:.1%}"
    r_squared = record.statistics.r_squared
    return f"R² = {r_squared:.4f}" if math.isfinite(r_squared) else ""


def _draw_surface(scene: Scene, target: Target) -> Any:
    """A plane or surface over two columns, with each row's residual as a stick."""
    ax: Any = target
    if isinstance(target, Figure):
        target.set_figheight(6)
        with rc_context({"grid.color": "#E3E6EA"}):  # 3-D axes have no other way to set it
            ax = target.add_subplot(projection="3d")
    across, deep = (scene.feature(name, may_be_log=False) for name in scene.numbers)
    x, y = np.meshgrid(across.steps(49), deep.steps(49))
    z = means_at(scene.record, rows_at(scene.record, {across.name: x, deep.name: y})).reshape(x.shape)
    low, high = style.padded(scene.observed if scene.has_rows else z, 1)
    z[~((low < z) & (z < high))] = np.nan
    ax.computed_zorder = False
    ax.plot_surface(
        x, y, z, rstride=3, cstride=3, color=BLUE, alpha=0.22, shade=False, edgecolor=BLUE, lw=0.3
    )
    if scene.has_rows:
        x, y, observed, fitted = across.of(scene.rows), deep.of(scene.rows), scene.observed, scene.fitted[0]
        if len(x) <= _MOST_STICKS:
            ends = np.column_stack((observed, fitted, observed * np.nan)).ravel()
            ax.plot(x.repeat(3), y.repeat(3), ends, color=GREY, linewidth=0.7)
        for chosen, ink in ((observed < fitted, SLATE), (observed >= fitted, ORANGE)):
            ax.plot(x[chosen], y[chosen], observed[chosen], **style.dots(len(x), ink))
    across.mark(ax)
    deep.mark(ax, "y")
    ax.set_zlabel(scene.response_label, labelpad=16, **AS_TYPED)
    ax.tick_params(labelsize="small")
    ax.tick_params("z", pad=7)
    for axis in (ax.xaxis, ax.yaxis, ax.zaxis):
        axis.set_pane_color((0, 0, 0, 0))
    ax.view_init(20, -125)
    ax.set_box_aspect(None, zoom=1)
    return ax
