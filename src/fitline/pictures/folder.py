"""A folder of pictures -> one row for each."""

from __future__ import annotations

from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from fitline.errors import DataError, listed, missing_extra

if TYPE_CHECKING:
    import polars as pl

SUFFIXES = {
    ".avif",
    ".bmp",
    ".gif",
    ".jfif",
    ".jpeg",
    ".jpg",
    ".pgm",
    ".png",
    ".ppm",
    ".tif",
    ".tiff",
    ".webp",
}
# These cannot be decoded, but whoever put them there should hear that they were left out.
CAMERA_SUFFIXES = {".arw", ".cr2", ".cr3", ".dng", ".heic", ".heif", ".nef"}


def measure_folder(folder: str | Path) -> tuple[pl.DataFrame, list[str]]:
    """The table (`file`, `label`, `size`, `colour`), and one message for each picture skipped.

    A picture's label is the subfolder of `folder` that holds it, or null if it lies loose.
    """
    if find_spec("skimage") is None:
        raise missing_extra("images", "Measuring pictures")
    import polars as pl

    from fitline.pictures.measure import measure_picture

    rows, skipped = [], []
    for path in _picture_paths(Path(folder)):
        name = path.relative_to(folder).as_posix().encode(errors="replace").decode()
        try:
            size, colour = measure_picture(path)
        except DataError as error:
            skipped.append(f"Skipped {name!r}: {error}.")
        else:
            label = name.split("/")[0] if "/" in name else None
            rows.append((name, label, round(size, 1), round(colour, 3)))
    if not rows:
        raise DataError(f"No picture in {str(folder)!r} could be measured. {' '.join(skipped[:3])}")
    schema = {"file": pl.String, "label": pl.String, "size": pl.Float64, "colour": pl.Float64}
    return pl.DataFrame(rows, schema=schema, orient="row"), skipped


def _picture_paths(folder: Path) -> list[Path]:
    try:
        # Each entry is searched by itself because rglob would pass over a linked class folder.
        found = [path for entry in folder.iterdir() for path in (entry, *entry.rglob("*"))]
    except OSError as error:
        raise DataError(
            f"Cannot open the folder {str(folder)!r}: {error.strerror}. Give a folder that holds pictures."
        ) from error
    paths = sorted(
        path
        for path in found
        if path.suffix.lower() in SUFFIXES | CAMERA_SUFFIXES
        and not path.is_dir()
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
    )
    if not paths:
        raise DataError(
            f"There are no pictures in {str(folder)!r}. Put each class's pictures in a subfolder of it; "
            f"the suffixes read are {listed(sorted(SUFFIXES), most=len(SUFFIXES))}."
        )
    return paths
