"""Several fits in one figure: candidates for the same rows, or one formula for many groups."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.transforms import ScaledTranslation

from fitline.display import digits
from fitline.display.plots import style
from fitline.display.plots.curves import Curves
from fitline.display.plots.figures import drawing
from fitline.display.plots.scene import Scene, means_at, rows_at
from fitline.display.plots.style import AS_TYPED, COLOURS
from fitline.display.plots.view import View
from fitline.display.plots.views import Agreement, flat_view
from fitline.errors import FitlineError
from fitline.fitting.training import Training
from fitline.inference.record import Record

_MOST_STICKS = 300


def overlay(candidates: Sequence[tuple[str, Record]], training: Training | None, ax: Any = None) -> Figure:
    """The candidates over the rows of `training`; or just their costs, if no one view suits them all."""
    with drawing(ax) as figure:
        axes = style.axes_in(ax or figure)
        view = _shared_view([record for _, record in candidates], training)
        shown = candidates[: len(COLOURS) if view else 2 * len(COLOURS)]
        cut = f"the first {len(shown)} of {len(candidates)}" if len(shown) < len(candidates) else ""
        if view is None:
            style.bars(axes, [name for name, _ in shown], [record.statistics.cost for _, record in shown])
            style.name_axes(axes, "cost (the mean loss)", "")
            style.heading(axes, "Candidates, best first", cut)
        else:
            if ax is None and len(shown) > 5:
                figure.set_figwidth(9.5)
            view.draw_data(axes)
            entries = [_draw_candidate(view, axes, k, len(shown), *pair) for k, pair in enumerate(shown)]
            style.legend(axes, entries + view.entries)
            style.heading(axes, "Candidates, best first", cut, view.remark, view.scene.sampled())
    return figure


def _shared_view(records: Sequence[Record], training: Training | None) -> View | None:
    """The view of the record that has the rows' own encoding, if every other record can be drawn in it."""
    own = [r for r in records if training is None or r.variables == training.task.dataset.variables]
    if not own:
        return None
    host = max(own, key=lambda record: len(record.predictors))
    columns = {variable._replace(origin=0.0) for variable in host.predictors}
    alike = all(
        (record.formula.response, record.classes) == (host.formula.response, host.classes)
        and {variable._replace(origin=0.0) for variable in record.predictors} <= columns
        for record in records
    )
    view = flat_view(Scene(host, training))
    return view if alike and not isinstance(view, Agreement) else None


def _draw_candidate(
    view: View, ax: Axes, place: int, count: int, name: str, record: Record
) -> tuple[Any, str]:
    scene, ink = view.scene, style.colour(place)
    for trace in view.traces(record):
        width, depth = 1.5 if place else 2.4, 3 - place / count
        (line,) = ax.plot(trace.x, trace.y, color=ink, ls=style.dashes(place), lw=width, zorder=depth)
    picked_by_hand = len(record.fixed) == record.model.size
    if picked_by_hand and isinstance(view, Curves) and scene.has_rows and scene.rows.count <= _MOST_STICKS:
        x = view.feature.of(scene.rows)
        levels = {variable.name: scene.rows.column(variable.name) for variable in scene.categories}
        fitted = means_at(record, rows_at(record, {view.feature.name: x, **levels}))[0]
        sticks = ax.vlines(x, scene.observed, fitted, color=ink, linewidth=1.2, alpha=0.6, zorder=1)
        # Side by side, or one candidate's sticks would hide the others'.
        nudge = ScaledTranslation((place - (count - 1) / 2) / 36, 0, ax.figure.dpi_scale_trans)
        sticks.set_transform(ax.transData + nudge)
        if ax.get_yscale() == "linear":
            low, high = style.padded(np.append(fitted, scene.observed))
            ax.set_ylim(min(low, ax.get_ylim()[0]), max(high, ax.get_ylim()[1]))
    return line, f"{name}: cost {digits.figure(record.statistics.cost)}"


def small_multiples(panels: Sequence[tuple[str, Record, Training]], total: int) -> Figure:
    """One small plot for each of `panels`, which are some of `total` groups."""
    if not panels:
        raise FitlineError("No group could be fitted, so there is nothing to plot.")
    columns = math.ceil(math.sqrt(len(panels))) if len(panels) > 3 else len(panels)
    rows = math.ceil(len(panels) / columns)
    with drawing(None) as figure:
        figure.set_size_inches(max(2.7 * columns + 0.6, 6), 2.1 * rows + 1.1)
        for place, (name, record, training) in enumerate(panels, start=1):
            ax, view = (
                style.tidy(figure.add_subplot(rows, columns, place)),
                flat_view(Scene(record, training)),
            )
            view.draw_data(ax)
            view.draw_model(ax)
            style.heading(ax, name, "" if record.converged else "not converged", view.scene.sampled())
            ax.xaxis.label.set_visible(place > len(panels) - columns)
            ax.yaxis.label.set_visible((place - 1) % columns == 0)
            if place == 1:
                style.legend(ax, view.entries, view.legend_title)
        cut = f"\n{len(panels)} of {total:,} groups" if len(panels) < total else ""
        figure.suptitle(panels[0][1].formula.text + cut, fontsize="medium", **AS_TYPED)
    return figure
