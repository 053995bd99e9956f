"""The plots of kind "residuals" and "importance"."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fitline.display.plots import style
from fitline.display.plots.scene import Scene, log_from
from fitline.display.plots.style import BLUE, GREY, Target
from fitline.errors import FitlineError
from fitline.formula.losses import F
from fitline.inference.residuals import NORMAL_MAD

_MOST_BARS = 20


def draw_residuals(scene: Scene, target: Target) -> None:
    if scene.record.classes:
        _draw_calibration(scene, style.axes_in(target))
        return
    if isinstance(target, Figure):
        target.set_size_inches(9, 4.2)
        target, beside = target.subplots(1, 2, sharey=True, width_ratios=(3, 2))
        _draw_quantiles(scene, style.tidy(beside))
    ax, fitted = style.axes_in(target), scene.fitted[0]
    if fitted.min() > 0 and log_from(fitted):
        ax.set_xscale("log")
    ax.plot(fitted, scene.residuals, **style.dots(len(fitted)))
    ax.axhline(0, color=BLUE, linewidth=1)
    style.name_axes(ax, f"fitted {scene.response_label}", scene.residual_label)
    style.heading(ax, "Residuals", "a good fit leaves no bend and no funnel", scene.sampled())


def _draw_quantiles(scene: Scene, ax: Axes) -> None:
    from scipy.special import ndtri

    residuals = np.sort(scene.residuals)
    expected = ndtri((np.arange(len(residuals)) + 0.5) / len(residuals))
    lower, middle, upper = np.percentile(residuals, (25, 50, 75))
    ax.plot(expected, residuals, **style.dots(len(residuals)))
    ax.plot(expected, middle + expected * (upper - lower) / (2 * NORMAL_MAD), color=BLUE, linewidth=1)
    ax.set_xlabel("normal quantile")
    style.heading(ax, "Their distribution", "normal noise follows the line")


def _draw_calibration(scene: Scene, ax: Axes) -> None:
    """One row's residual says little when it is 0 or 1 less a probability, so like rows are pooled."""
    classes, entries = scene.record.classes, []
    ax.plot((0, 1), (0, 1), color=GREY, linewidth=1)
    for k, chances in enumerate(scene.fitted, start=len(classes) == 2):
        pools = np.array_split(np.argsort(chances), min(max(len(chances) // 15, 2), 12))
        fitted, seen = np.transpose(
            [(chances[pool].mean(), np.mean(scene.observed[pool] == k)) for pool in pools]
        )
        (line,) = ax.plot(fitted, seen, color=style.colour(k), marker=style.marker(k), linewidth=1)
        entries.append((line, str(classes[k])))
    style.name_axes(ax, f"fitted {scene.response_label}", "observed share")
    style.legend(ax, entries, scene.record.formula.response_label)
    style.heading(ax, "Calibration", "the gaps to the diagonal are residuals of pooled rows", scene.sampled())


def draw_importance(scene: Scene, target: Target) -> None:
    importance = scene.importance
    if not importance:
        raise FitlineError("The formula uses no column, so there is no importance to plot.")
    names = list(importance)[:_MOST_BARS]
    if isinstance(target, Figure):
        target.set_figheight(max(1.6 + 0.28 * len(names), 2.8))
    ax = style.axes_in(target)
    style.bars(ax, names, [importance[name] for name in names])
    record = scene.record
    unit = (
        "standard deviations" if record.loss.means == (F,) else "log odds" if record.classes else "log counts"
    )
    style.name_axes(ax, f"effect of one standard deviation of the column, in {unit}", "")
    cut = f"the top {len(names)} of {len(importance):,}" if len(names) < len(importance) else ""
    style.heading(ax, f"What matters to {record.formula.response_label}", cut)
