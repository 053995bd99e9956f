"""The kinds of plot that a fit offers."""

import inspect
from collections.abc import Callable
from typing import Any

from matplotlib.figure import Figure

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
KINDS: dict[str, Callable[..., None]] = {
    "fit": draw_fit,
    "residuals": draw_residuals,
    "importance": draw_importance,
    "learning": draw_learning,
    "cost": draw_cost,
    "rates": draw_rates,
}


def plot(record: Record, training: Training | None, kind: str, ax: Any, **options: Any) -> Figure:
    if not isinstance(kind, str) or kind not in KINDS:
        raise FitlineError(f"There is no plot of kind {kind!r}. The kinds are {listed(KINDS)}.")
    known = list(inspect.signature(KINDS[kind]).parameters)[2:]
    if unknown := [name for name in options if name not in known]:
        raise FitlineError(f"The {kind} plot has no option {unknown[0]}. It takes {listed(['ax', *known])}.")
    with drawing(ax) as figure:
        KINDS[kind](Scene(record, training), ax or figure, **options)
    return figure
