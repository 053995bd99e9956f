"""One way to show a fit over its data."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from fitline.display.digits import figure
from fitline.display.plots.scene import Scene
from fitline.display.plots.style import AS_TYPED, SLATE, colour, dots, marker
from fitline.inference import prediction
from fitline.inference.record import Record
from fitline.kernels.rows import Rows

_MOST_ERROR_BARS = 500
_MOST_NEW_NAMED = 12


class Trace(NamedTuple):
    """A line, broken at each NaN, or else loose points."""

    x: np.ndarray
    y: np.ndarray
    colour: str
    joined: bool = True


class View(ABC):
    """The data and the model are drawn apart, so that other models can be laid over the same data."""

    def __init__(self, scene: Scene, new: Rows | None = None) -> None:
        self.scene, self.new = scene, new
        self.entries: list[tuple[Any, str]] = []  # for the legend
        self.legend_title: str | None = None
        self.remark = ""

    @abstractmethod
    def draw_data(self, ax: Axes) -> None:
        """Set up the axes, and draw what does not depend on the parameters."""

    @abstractmethod
    def traces(self, record: Record) -> list[Trace]:
        """A model's predictions, in the coordinates of the axes."""

    def draw_model(self, ax: Axes) -> None:
        for trace in self.traces(self.scene.record):
            style = (
                {"color": trace.colour, "linewidth": 2} if trace.joined else dots(len(trace.x), trace.colour)
            )
            ax.plot(trace.x, trace.y, **style)

    def _draw_rows(
        self, ax: Axes, x: np.ndarray, y: np.ndarray, chosen: Any = ..., group: int | None = None
    ) -> Any:
        """The `chosen` rows, with any error bars. Returns their stand-in for a legend."""
        ink, shape = (SLATE, "o") if group is None else (colour(group), marker(group))
        sigma = self.scene.record.sigma
        if sigma and len(x) <= _MOST_ERROR_BARS:
            errors = self.scene.rows.column(sigma)[chosen]
            ax.errorbar(x[chosen], y[chosen], errors, fmt="none", ecolor=ink, elinewidth=0.9, alpha=0.6)
        crowd = min(len(x), 10 * len(x[chosen]))  # a rare group must not fade with the rest
        ax.plot(x[chosen], y[chosen], **dots(crowd, ink, shape))
        return Line2D([], [], **dots(30, ink, shape))

    def _draw_new(self, ax: Axes, x: np.ndarray, y: np.ndarray) -> None:
        """Stars, each with what is predicted there."""
        assert self.new is not None
        (stars,) = ax.plot(x, y, "*", markersize=15, color="white", markeredgecolor="black", zorder=5)
        self.entries.append((stars, "new"))
        if len(x) <= _MOST_NEW_NAMED:
            for *place, value in zip(x, y, prediction.predict(self.scene.record, self.new), strict=True):
                text = str(value) if self.scene.record.classes else figure(value)
                ax.annotate(
                    text, tuple(place), (8, 6), textcoords="offset points", fontsize="small", **AS_TYPED
                )
