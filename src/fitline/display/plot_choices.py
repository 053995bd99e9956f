"""What may be asked of a plot. Checking needs no matplotlib, so it can come before a long fit."""

from os import PathLike
from pathlib import Path

from fitline.errors import FitlineError, listed

KINDS = ("fit", "residuals", "importance", "learning", "cost", "rates")
_SUFFIXES = (".png", ".svg", ".pdf", ".jpg", ".jpeg", ".webp", ".tif", ".tiff", ".eps")


def check_kind(kind: str) -> None:
    if kind not in KINDS:
        raise FitlineError(f"There is no plot of kind {kind!r}. The kinds are {listed(KINDS)}.")


def check_figure_name(path: str | PathLike[str]) -> None:
    if Path(path).suffix.lower() not in _SUFFIXES:
        raise FitlineError(f"Cannot write a plot as {path}. The suffixes are {listed(_SUFFIXES, 20)}.")
