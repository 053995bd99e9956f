"""Files appear whole or not at all, and never take the place of an input."""

import os
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, TextIO

from fitline.errors import FitlineError

if TYPE_CHECKING:
    import polars as pl

_SEPARATORS = {".csv": ",", ".tsv": "\t", ".txt": "\t"}
_STARTS_FORMULA = r"^\s*[=+\-@]"
_HARMLESS = r"^\s*[+-]?[\d.,' ]*([eE][+-]?\d+)?%?\s*$"  # a signed number, or a lone sign


def check_target(path: str | Path, keep: Iterable[Path] = ()) -> None:
    """Refuse a path that cannot be written, or that is one of the input files in `keep`."""
    with _explained(path):
        target = _resolved(path)
        if str(path).endswith(("/", os.sep)) or (target.exists() and not target.is_file()):
            raise FitlineError(f"Cannot write {path}: it is a folder or a device. Give a file name.")
        if not target.parent.is_dir():
            raise FitlineError(f"Cannot write {path}: the folder {target.parent} does not exist.")
        if target.exists() and any(source.exists() and target.samefile(source) for source in map(Path, keep)):
            raise FitlineError(f"Writing {path} would replace the input. Choose another name.")
        if not all(os.access(place, os.W_OK) for place in (target, target.parent) if place.exists()):
            raise FitlineError(f"Cannot write {path}: permission denied. Choose another place.")


@contextmanager
def replacing(path: str | Path, keep: Iterable[Path] = ()) -> Iterator[Path]:
    """Yield a temporary path with the same suffix, and move it to `path` if the block succeeds."""
    check_target(path, keep)
    target = _resolved(path)
    with _explained(path), TemporaryDirectory(prefix=".fitline-", dir=target.parent) as folder:
        draft = Path(folder, Path(path).name)
        yield draft
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)


def check_table_name(path: str | Path) -> None:
    if Path(path).suffix.lower() not in (".parquet", *_SEPARATORS):
        raise FitlineError(f"Cannot write a table as {path}. End the name in .csv, .tsv or .parquet.")


def write_table(
    frames: "pl.DataFrame | Iterable[pl.DataFrame]", path: str | Path | None, keep: Iterable[Path] = ()
) -> None:
    """Write frames one after another as CSV, TSV or Parquet, by suffix. No path means CSV on stdout."""
    import polars as pl

    stream = iter([frames] if isinstance(frames, pl.DataFrame) else frames)
    if path is None:
        _write_text(stream, sys.stdout, ",")
        return
    check_table_name(path)
    suffix = Path(path).suffix.lower()
    with replacing(path, keep) as draft:
        if suffix == ".parquet":
            _write_parquet(stream, draft)
        else:
            with draft.open("w", encoding="utf-8", newline="") as file:
                _write_text(stream, file, _SEPARATORS[suffix])


def _write_text(frames: Iterator["pl.DataFrame"], file: TextIO, separator: str) -> None:
    import polars as pl

    for index, frame in enumerate(frames):
        if nested := [
            name for name, dtype in frame.schema.items() if dtype.is_nested() or dtype == pl.Binary
        ]:
            raise FitlineError(f"{nested[0]} holds lists or bytes, which CSV cannot. Write a .parquet file.")
        if index == 0:
            header = _inert(pl.Series(frame.columns, dtype=pl.String)).to_frame().transpose()
            file.write(header.write_csv(separator=separator, include_header=False))
        safe = pl.DataFrame([_inert(cells) for cells in frame])
        for rows in safe.iter_slices(100_000):
            file.write(rows.write_csv(separator=separator, include_header=False))


def _inert(cells: "pl.Series") -> "pl.Series":
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    import polars as pl

    if cells.dtype == pl.Duration:
        return cells.dt.to_string("iso")
    if cells.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return cells
    text = cells.cast(pl.String)
    runs = text.str.contains(_STARTS_FORMULA) & ~text.str.contains(_HARMLESS)
    return text.zip_with(~runs.fill_null(False), "'" + text) if runs.any() else text


def _write_parquet(frames: Iterator["pl.DataFrame"], draft: Path) -> None:
    import polars as pl

    # polars cannot append to a Parquet file, so the frames wait on disk rather than in memory.
    pieces = []
    for index, frame in enumerate(chain([next(frames, pl.DataFrame())], frames)):
        pieces.append(draft.with_suffix(f".{index}"))
        frame.write_parquet(pieces[-1])
    if len(pieces) == 1:
        pieces[0].replace(draft)
    else:
        scans = [pl.scan_parquet(piece, glob=False) for piece in pieces]
        pl.concat(scans, how="vertical_relaxed").sink_parquet(draft)


def _resolved(path: str | Path) -> Path:
    return Path(os.path.realpath(os.path.expanduser(path)))  # noqa: PTH111  (Path's raises for an unknown user)


@contextmanager
def _explained(path: str | Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise FitlineError(f"Cannot write {path}: {error.strerror or error}.") from None
