"""A descent as a film: one still backdrop, and for each frame the shapes that move over it."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.path import Path

from fitline.display.digits import figure
from fitline.display.plots import style
from fitline.display.plots.descent import draw_costs
from fitline.display.plots.figures import private_figure
from fitline.display.plots.landscape import Landscape, points_for
from fitline.display.plots.scene import Scene
from fitline.display.plots.style import ORANGE
from fitline.display.plots.view import Trace
from fitline.display.plots.views import flat_view
from fitline.engines.problem import History
from fitline.engines.source import spread_out
from fitline.errors import DataError
from fitline.fitting.learning import descent_history
from fitline.kernels.summary import COST

_FRAMES = 80
_ENOUGH_STEPS = 8
_MOST_EPOCHS = 400
_NEARBY = 0.7
_MOST_POINTS = 600  # that move in one frame
_MOST_VALUES_SHOWN = 6
_DPI = 200  # of the film's own coordinates, which are whole numbers


class Replay(NamedTuple):
    figure: Figure
    size: tuple[int, int]
    panes: list[dict[str, Any]]  # each with its box, and its shapes' colours and widths
    frames: list[dict[str, Any]]  # each with a caption, and an SVG path for each shape
    story: str


def replay_of(scene: Scene) -> Replay:
    history, step, story = _watchable(scene)
    backdrop = private_figure()
    backdrop.set(size_inches=(10, 5.6), dpi=_DPI)
    axes = backdrop.subplot_mosaic([["data", "cost"], ["fall", "fall"]], height_ratios=(4, 1))
    data, cost, fall = (style.tidy(axes[name]) for name in ("data", "cost", "fall"))
    landscape = Landscape(scene, history)
    best = replace(scene.record, point=points_for(scene.record, landscape.bottom))
    view = flat_view(Scene(best, scene.training))  # framed for a good fit, even if this one diverged
    view.draw_data(data)
    style.legend(data, view.entries, view.legend_title)
    style.heading(data, "The model over the data", view.remark, scene.sampled())
    landscape.draw_ground(cost)
    landscape.mark_ends(cost)
    draw_costs(fall, [history.cost], step)
    backdrop.draw_without_rendering()
    backdrop.set_layout_engine("none")  # the shapes are placed by this layout, so it must not move again

    steps = style.thinned(len(history.cost), _FRAMES)
    values = history.params[steps]
    (x, y), frames = landscape.positions(values).T, []
    for k, (at, point) in enumerate(zip(steps, points_for(scene.record, values), strict=True)):
        shapes = {
            data: view.traces(replace(scene.record, point=point)),
            cost: [Trace(x[: k + 1], y[: k + 1], ORANGE), Trace(x[k : k + 1], y[k : k + 1], ORANGE, False)],
            fall: [Trace(steps[k : k + 1], history.cost[at : at + 1], ORANGE, False)],
        }
        named = zip(scene.record.model.names[:_MOST_VALUES_SHOWN], values[k], strict=False)
        frames.append(
            {
                "step": f"{step} {at:,}: cost {figure(history.cost[at], 6)}",
                "values": ", ".join(f"{name} = {figure(value)}" for name, value in named),
                "paths": [_path(ax, trace) for ax, traces in shapes.items() for trace in traces],
            }
        )
    panes = [
        {
            "box": (round(ax.bbox.x0), round(backdrop.bbox.height - ax.bbox.y1), *map(round, ax.bbox.size)),
            "shapes": [(trace.colour, 5 if trace.joined else 12 if ax is data else 28) for trace in traces],
        }
        for ax, traces in shapes.items()
    ]
    return Replay(backdrop, (round(backdrop.bbox.width), round(backdrop.bbox.height)), panes, frames, story)


def _watchable(scene: Scene) -> tuple[History, str, str]:
    """The path to show, what one step of it is called, and a sentence about it."""
    own, record = scene.training.history, scene.record
    if scene.training.task.options.descends:
        return own, scene.step_name, "This is the path that the fit took."
    if _steps_that_show(own) < _ENOUGH_STEPS and len(record.fixed) < record.model.size:
        # From the usual start, a curve may slide into another valley than the one that the search found.
        nearby = dict(zip(record.model.names, (_NEARBY * record.values).tolist(), strict=True))
        for start in (scene.training.task.options.start, nearby):
            descent = _descent_from(scene, start)
            if descent is not None and _steps_that_show(descent) > _steps_that_show(own):
                return (
                    descent,
                    "epoch",
                    "The fit took a shorter way. Here gradient descent lowers the same cost.",
                )
    return own, scene.step_name, "These are the Newton steps that finished the fit."


def _descent_from(scene: Scene, start: Mapping[str, float]) -> History | None:
    """Up to where it has all but reached the fit's cost. None if it does not come near."""
    task = scene.small_task
    try:
        costs, values = descent_history(
            replace(task, options=replace(task.options, start=start)), None, _MOST_EPOCHS
        )
    except DataError:  # the cost is undefined there
        return None
    gaps = costs - task.problem.summarise(scene.record.point, False)[COST] / task.total_weight
    needed = np.count_nonzero(gaps > 1e-7 * gaps[0]) + 1
    return History(costs[:needed], values[:needed]) if gaps[-1] <= 1e-3 * gaps[0] else None


def _steps_that_show(history: History) -> int:
    """How many come before the cost has all but settled."""
    return int(np.count_nonzero(history.cost - history.cost[-1:] > 1e-3 * np.abs(history.cost[-1:])))


def _path(ax: Axes, trace: Trace) -> str:
    """SVG path data, from the pane's top left corner. A loose point is a stroke of no length."""
    with np.errstate(all="ignore"):
        pixels = ax.transData.transform(np.column_stack((trace.x, trace.y)))
        pixels = ((pixels - (ax.bbox.x0, ax.bbox.y1)) * (1, -1)).clip(-1e6, 1e6)
    if not trace.joined:
        pixels = pixels[np.isfinite(pixels).all(axis=1)]
        return "".join(f"M{x:.0f} {y:.0f}h0" for x, y in pixels[spread_out(len(pixels), _MOST_POINTS)])
    segments = Path(pixels).iter_segments(simplify=True)
    return "".join(f"{'M' if code == Path.MOVETO else 'L'}{x:.1f} {y:.1f}" for (x, y), code in segments)
