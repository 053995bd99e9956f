"""Results go to standard output, and all else to standard error."""

import io
import json
import math
import os
import sys
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

from fitline.display.layout import Section, as_text, printable, show
from fitline.errors import FitWarning

if TYPE_CHECKING:
    import polars as pl

_COLOURS = {"Error": "red", "Warning": "yellow", "Note": "yellow"}


def tell(kind: str, message: str) -> None:
    """One message on standard error."""
    label = f"{kind}:" if os.environ.get("NO_COLOR") else typer.style(f"{kind}:", _COLOURS[kind], bold=True)
    lines = "\n".join(map(printable, message.split("\n")))
    typer.echo(f"{label} {lines}", err=True)


def print_sections(sections: Sequence[Section]) -> None:
    if sys.stdout.isatty():
        from rich.console import Console

        show(sections, Console())
    else:
        print(as_text(sections))


def print_json(content: dict[str, Any]) -> None:
    print(json.dumps(_strict(content), indent=2, allow_nan=False, default=str))


def _strict(value: Any) -> Any:
    """Plain containers, with null for whatever is not finite."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    elif hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, dict):
        return {str(key): _strict(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_strict, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value


def send_table(frames: Iterable["pl.DataFrame"], path: str | None, keep: Sequence[Path]) -> None:
    """To a file, or as CSV to standard output."""
    from fitline.tables.writing import write_table

    if path is None and sys.stdout.isatty():
        frames = map(_safe_to_show, frames)
    elif path is None and isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", newline="")  # another program reads it: lose no letter
    write_table(frames, path, keep)


def _safe_to_show(frame: "pl.DataFrame") -> "pl.DataFrame":
    import polars as pl

    def escaped(cells: pl.Series) -> pl.Series:
        if cells.dtype in (pl.String, pl.Categorical, pl.Enum):
            cells = cells.cast(pl.String).map_elements(printable, return_dtype=pl.String)
        return cells.alias(printable(cells.name))

    return pl.DataFrame(list(map(escaped, frame)))


@contextmanager
def gathered_warnings() -> Iterator[list[str]]:
    """Yields a list, which holds each distinct warning once the block has ended."""
    messages: list[str] = []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", FitWarning)
        yield messages
    messages += dict.fromkeys(str(warning.message) for warning in caught)


def warn(messages: Iterable[str], printed: str = "") -> None:
    """Skip what `printed` says already, if whoever reads the warnings sees standard output too."""
    together = False
    with suppress(OSError):
        together = os.path.sameopenfile(sys.stdout.fileno(), sys.stderr.fileno())
    for message in messages:
        if not (together and printable(message) in printed):
            tell("Warning", message)
