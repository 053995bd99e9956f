"""The look that all plots share. It is set artist by artist, so the user's rcParams stay as they are."""

import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import ScalarFormatter

from fitline.display.digits import figure

Target = Figure | Axes

# Okabe and Ito's palette, then three of Paul Tol's: both are made for colour-blind readers.
COLOURS = (
    "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000",
    "#882255", "#999933", "#332288",
)  # fmt: skip
BLUE, ORANGE = COLOURS[:2]
SLATE, GREY = "#39424E", "#767F8B"
AS_TYPED: dict[str, Any] = {"parse_math": False, "usetex": False}
_MARKERS = "os^DvPX"
_DASHES = ("-", "--", "-.", ":")


def colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def marker(index: int) -> str:
    return _MARKERS[index % len(_MARKERS)]


def dashes(index: int) -> str:
    return _DASHES[index % len(_DASHES)]


def axes_in(target: Target) -> Axes:
    return tidy(target if isinstance(target, Axes) else target.add_subplot())


def tidy(ax: Axes) -> Axes:
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[:].set_color(GREY)
    ax.tick_params(which="both", color=GREY, labelsize="small")
    ax.grid(color=GREY, alpha=0.15, linewidth=0.6)
    ax.set_axisbelow(True)
    for axis in (ax.xaxis, ax.yaxis):
        axis.get_offset_text().set(fontsize="small", horizontalalignment="right")  # clear of the heading
        if isinstance(formatter := axis.get_major_formatter(), ScalarFormatter):
            formatter.set_powerlimits((-5, 7))
    return ax


def dots(count: int, ink: str = SLATE, shape: str = "o") -> dict[str, Any]:
    """For `plot`: the more points a picture has, the smaller and fainter each is."""
    crowding = np.log10(max(count, 1))
    return {
        "linestyle": "none",
        "marker": shape,
        "color": ink,
        "markeredgewidth": 0,
        "markersize": np.interp(crowding, (1, 2, 3, 4.5), (7, 5, 3.5, 1.8)),
        "alpha": np.interp(crowding, (1.5, 3, 4.5), (0.9, 0.55, 0.25)),
        "rasterized": count > 1000,
    }


def jitter(count: int, reach: float) -> np.ndarray:
    # Not a small seed, which users' own synthetic data would share, and so line up with.
    return np.random.default_rng(982_451_653).uniform(-reach, reach, count)


def _folded(name: object, width: int, lines: int = 2) -> str:
    """A very long name would leave no room for the plot."""
    return textwrap.fill(str(name), width, max_lines=lines, placeholder=" …")


def name_axes(ax: Axes, x: str, y: str) -> None:
    ax.set_xlabel(x, **AS_TYPED)
    ax.set_ylabel(y, **AS_TYPED)


def name_ticks(axis: Any, names: Sequence[Any], **text: Any) -> None:
    """Put a name at 0, 1, 2 and so on."""
    axis.set_ticks(range(len(names)), [_folded(name, 32) for name in names], **AS_TYPED, **text)
    axis.grid(False)


def title_room(ax: Axes) -> int:
    """Roughly how many letters of a title fit on one line, once the figure is laid out."""
    inches = ax.get_position().width * ax.figure.bbox.width / ax.figure.dpi
    return max(int(13 * inches), 20)


def heading(ax: Axes, title: str, *remarks: str) -> None:
    """A title, and small print below it."""
    room = title_room(ax)
    title, small = (
        _folded(title, room),
        textwrap.wrap(" · ".join(filter(None, remarks)), room * 4 // 3, max_lines=3),
    )
    ax.set_title(title, loc="left", fontsize="medium", fontweight="bold", pad=7 + 11 * len(small), **AS_TYPED)
    if small:
        place: dict[str, Any] = {"xycoords": "axes fraction", "textcoords": "offset points", "va": "bottom"}
        ax.annotate("\n".join(small), (0, 1), (0, 4), color=GREY, fontsize="small", **place, **AS_TYPED)


def legend(ax: Axes, entries: Sequence[tuple[Any, str]], title: str | None = None) -> None:
    """Entries are (artist, label). A long list goes beside the axes."""
    if not entries:
        return
    handles, labels = zip(*entries, strict=True)
    beside: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1), "ncols": 1 + len(labels) // 20}
    box = ax.legend(
        handles,
        ["?"] * len(labels),  # matplotlib would drop a label that starts with an underscore
        title=title,
        fontsize="small",
        title_fontsize="small",
        edgecolor="#D5D9DE",
        **(beside if len(labels) > 5 else {"loc": "best"}),
    )
    box.get_title().set(**AS_TYPED)
    for text, label in zip(box.get_texts(), labels, strict=True):
        text.set(text=_folded(label, 48, 3), **AS_TYPED)


def bars(ax: Axes, names: Sequence[str], lengths: Sequence[float]) -> None:
    """From the top down, each with its value."""
    drawn = ax.barh(range(len(names)), np.nan_to_num(lengths, posinf=0), height=0.62, color=BLUE)
    ax.bar_label(drawn, [figure(length, 3) for length in lengths], padding=4, fontsize="small")
    name_ticks(ax.yaxis, names)
    spare = max(4 - len(names), 0) / 2
    ax.set_ylim(len(names) - 0.4 + spare, -0.6 - spare)
    ax.margins(x=0.14)


def thinned(count: int, most: int) -> np.ndarray:
    """Up to `most` of a descent's steps: the first, the last, and early ones most densely."""
    if count <= most:
        return np.arange(count)
    return np.arange(most) + np.round((count - most) * np.linspace(0, 1, most) ** 4).astype(int)


def padded(values: np.ndarray, share: float = 0.05) -> tuple[float, float]:
    """The range of the finite values, with a margin that is never zero."""
    values = values[np.isfinite(values)]
    low, high = (values.min(), values.max()) if values.size else (0.0, 0.0)
    size = max(abs(low), abs(high))
    margin = share * (high - low if high - low > 1e-13 * size else size or 1.0)
    return low - margin, high + margin
