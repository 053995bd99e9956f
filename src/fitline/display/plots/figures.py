"""Where figures come from, how long pyplot holds them, and how they are saved."""

import threading
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fitline.display.plot_choices import check_figure_name
from fitline.errors import FitlineError
from fitline.tables.writing import replacing

_LAYOUT: dict[str, Any] = {"figsize": (7.2, 4.8), "layout": "constrained"}
_MOST_WINDOWS = 16
_held: deque[Figure] = deque()  # by pyplot, oldest first


class _CellFigure(Figure):
    """A notebook shows a cell's value and then its open figures, which would be this one twice."""

    def _repr_html_(self) -> None:
        _release(self)


def private_figure() -> Figure:
    """One that pyplot never hears of."""
    return Figure(**_LAYOUT)


@contextmanager
def drawing(ax: Any) -> Iterator[Figure]:
    """The figure that `ax` belongs to, or else a new one, which is dropped if drawing fails."""
    if ax is not None and not isinstance(ax, Axes):
        raise FitlineError(f"ax must be one matplotlib Axes, not a {type(ax).__name__}.")
    figure = _new_figure() if ax is None else ax.figure.figure
    try:
        yield figure
    except BaseException:
        if ax is None:
            _release(figure)
        raise


def _new_figure() -> Figure:
    """It is pyplot's current figure, for `plt.show()`. Our oldest are let go, so a loop piles none up."""
    if threading.current_thread() is not threading.main_thread():  # pyplot is not safe there
        return private_figure()
    import matplotlib.pyplot as plt

    if "inline" in plt.get_backend():  # it lets go of every figure when the cell ends
        return plt.figure(FigureClass=_CellFigure, **_LAYOUT)
    figure = plt.figure(**_LAYOUT)
    _held.append(figure)
    while len(_held) > (_MOST_WINDOWS if figure.canvas.required_interactive_framework else 1):
        _release(_held.popleft())
    return figure


def _release(figure: Figure) -> None:
    """The figure can still be changed and saved."""
    if figure.canvas.manager is not None:
        import matplotlib.pyplot as plt

        plt.close(figure)


def save_figure(figure: Figure, path: str | PathLike[str], keep: Iterable[Path] = ()) -> None:
    """Write it whole or not at all, and never over a file in `keep`."""
    _release(figure)
    check_figure_name(path)
    with replacing(Path(path), keep) as draft:
        figure.savefig(draft, dpi=150)
