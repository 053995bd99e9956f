"""Tables with known answers, kept outside the project and found through FITLINE_REFERENCE."""

import json
import os
from pathlib import Path

import pytest

ROOT = Path(os.environ.get("FITLINE_REFERENCE", Path(__file__).parents[2] / "shared"))
ABSENT = f"no reference data in {ROOT}: set FITLINE_REFERENCE"

if os.environ.get("CI") and not (ROOT / "reference").is_dir():
    raise FileNotFoundError(ABSENT)


def path(name):
    """A reference file, such as "reference/real/cars.csv". Skips the test where it is absent."""
    if not (ROOT / name).exists():
        pytest.skip(ABSENT)
    return ROOT / name


def cases(index, keep=lambda case: True):
    """The entries of a JSON index as pytest parameters, each with the `path` of its table."""
    if not (ROOT / index).exists():
        return [pytest.param(None, marks=pytest.mark.skip(reason=ABSENT))]
    return [
        pytest.param(case | {"path": (ROOT / index).parent / case["file"]}, id=case.get("id") or case["name"])
        for case in json.loads((ROOT / index).read_text())
        if keep(case)
    ]


def real_table(case):
    """The rows of a real table that an entry of answers.json was fitted to."""
    import polars as pl

    table = pl.read_csv(case["path"], try_parse_dates=True, infer_schema_length=None)
    for name, values in case["options"].get("where", {}).items():
        table = table.filter(pl.col(name).is_in(values))
    return table
