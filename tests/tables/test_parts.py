"""Files too long for the head to show, read whole and in parts. The sizes are scaled down."""

import gzip
import pickle

import polars as pl
import pytest

from fitline.errors import DataError
from fitline.tables import open_table

ROWS = 3_000


@pytest.fixture(autouse=True)
def small_parts(monkeypatch):
    for module in "source", "text":
        monkeypatch.setattr(f"fitline.tables.{module}.HEAD_BYTES", 2**10)
    monkeypatch.setattr("fitline.tables.source.PIECE_BYTES", 2**12)
    monkeypatch.setattr("fitline.tables.frames.PART_BYTES", 2**13)


@pytest.fixture
def in_parts(contents):
    def read(table):
        parts = [contents(pickle.loads(pickle.dumps(part))) for part in table.parts()]
        assert len(parts) > 1
        return {name: [value for part in parts for value in part[name]] for name in table.names}

    return read


EXPECTED = {"x": list(range(ROWS)), "g": ["a b"] * (ROWS - 1) + ["z"], "y": [7] * (ROWS - 1) + [7.6]}
TEXT = "x,g,y\n" + "".join(f'{x},"{g}",{y}\n' for x, g, y in zip(*EXPECTED.values(), strict=True))
FORMS = {
    "plain": TEXT,
    "quoted newlines": TEXT.replace("a b", "a\nb"),
    "title and total": "Report\n\n" + TEXT + "Total,,21000.6\n",
    "blanks and comments": TEXT.replace("\n1500,", "\n\n,,\n# pause\n1500,"),
    "decimal commas": TEXT.replace(",", ";").replace(".", ","),
    "spaces": TEXT.replace(",", "  "),
    "cr": TEXT.replace("\n", "\r"),
    "crlf": TEXT.replace("\n", "\r\n"),
    "utf-16": TEXT.encode("utf-16"),
    "gzip": gzip.compress(TEXT.encode()),
}


@pytest.mark.parametrize("form", FORMS)
def test_whole_and_parts_agree(saved, contents, in_parts, form):
    table = saved(FORMS[form])
    assert contents(table) == in_parts(table) == EXPECTED
    assert table.frame().height == ROWS


def test_parquet_and_lazy_frames(tmp_path, in_parts):
    frame = pl.DataFrame(EXPECTED, strict=False)
    frame.write_parquet(tmp_path / "t.parquet")
    assert in_parts(open_table(tmp_path / "t.parquet")) == in_parts(open_table(frame.lazy())) == EXPECTED


def test_a_fraction_after_many_whole_numbers(saved, contents):
    assert contents(saved("x,y\n" + "1,8\n" * 25_000 + "1,7.6\n"))["y"][-2:] == [8, 7.6]


def test_conventions_hold_for_every_part(saved, in_parts):
    rows = "1.200;01/02/1970;north\n" * ROWS
    read = in_parts(
        saved("n;day;g\n" + "1.200;01/02/1970;North\n" * 9 + rows + "1.002,5;13/02/1970;North\n" * ROWS)
    )
    assert (set(read["n"]), set(read["day"]), len(set(read["g"]))) == ({1200, 1002.5}, {31, 43}, 1)


def test_late_faults_are_found_in_a_few_columns(saved):
    table = saved(TEXT.replace('\n2500,"a b",7', '\n2500,"a b",seven'))
    with pytest.raises(DataError, match="data row 2,501 has 'seven'"):
        table.read(["y"])
    with pytest.raises(DataError, match=r"data row 2,501 .* more cells"):
        saved(TEXT.replace("\n2500,", "\n2,500,")).read(["x"])


def test_accents_first_seen_late(saved, contents):
    assert contents(saved(TEXT.replace('"z"', "Zürich").encode("cp1252")))["g"][-1] == "Zürich"
