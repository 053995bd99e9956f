"""The kinds of plot that a fit offers."""

import inspect
from collections.abc import Callable
from typing import Any

from matplotlib.figure import Figure

from fitline.display.plot_choices import KINDS, check_kind
from fitline.display.plots.descent import draw_learning, draw_rates
from fitline.display.plots.diagnostics import draw_importance, draw_residuals
from fitline.display.plots.figures import drawing
from fitline.display.plots.landscape import draw_cost
from fitline.display.plots.scene import Scene
from fitline.display.plots.views import draw_fit
from fitline.errors import FitlineError, listed
from fitline.fitting.training import Training
from fitline.inference.record import Record

# Each takes a scene, and a figure to lay out or the one axes to keep to. Its other arguments are options.
_DRAWERS: tuple[Callable[..., None], ...] = (
    draw_fit,
    draw_residuals,
    draw_importance,
    draw_learning,
    draw_cost,
    draw_rates,
)
DRAW = dict(zip(KINDS, _DRAWERS, strict=True))


def plot(record: Record, training: Training | None, kind: str, ax: Any, **options: Any) -> Figure:
    check_kind(kind)
    known = list(inspect.signature(DRAW[kind]).parameters)[2:]
    if unknown := [name for name in options if name not in known]:
        raise FitlineError(f"The {kind} plot has no option {unknown[0]}. It takes {listed(['ax', *known])}.")
    with drawing(ax) as figure:
        DRAW[kind](Scene(record, training), ax or figure, **options)
    return figure
