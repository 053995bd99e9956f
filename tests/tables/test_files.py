import bz2
import datetime as dt
import gzip
import io
from contextlib import suppress

import polars as pl
import pytest
import xlsxwriter
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from fitline.errors import DataError
from fitline.tables import open_table

HEADER, BODY = "x,g,y\n", "1.5,a,10\n2.5,b,25\n4,a,31\n5,b,47\n"
CLEAN = HEADER + BODY
EXPECTED = {"x": [1.5, 2.5, 4, 5], "g": ["a", "b", "a", "b"], "y": [10, 25, 31, 47]}
UNREMARKABLE = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "padding tabs": CLEAN.replace(",", "\t\t").replace("1.5\t", "1.5"),
    "bars": CLEAN.replace(",", " | "),
    "spaces": "# a comment, with commas\n"
    + CLEAN.replace(",", "   ").replace("25\n", '25 # 5" gap\n# more\n'),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "doubled cr": CLEAN.replace("\n", "\r\r\n"),
    "bom": "\ufeff" + CLEAN,
    "utf-16": CLEAN.encode("utf-16"),
    "gzip": gzip.compress(CLEAN.encode()),
    "blank rows": "\n" + CLEAN.replace("25\n", "25\n\n  \n,,\n") + ",,\n\n",
    "trailing commas": HEADER + BODY.replace("\n", ",\n"),
    "empty columns": "".join(f",{line},,\n" for line in CLEAN.split()),
    "spaced quotes": CLEAN.replace(",a,", ', "a" ,'),
    "repeated header": CLEAN.replace("25\n", "25\n" + HEADER),
    "commented row": CLEAN.replace("25\n", "25\n#3,a,9,old,row\n"),
}
REMARKABLE = {
    "title": "Yield by dose, 2024\n\n" + CLEAN,
    "details": "Operator,Ann\nRuns,4\nDate,2024-01-01\n\n" + CLEAN,
    "groups": "Input,,Output\n" + CLEAN,
    "units": HEADER + "mg,,1/s\n" + BODY,
    "bracketed units": HEADER + "[mg],[-],[m]\n" + BODY,
    "decimal commas": "Yield, by dose, 2024\n" + CLEAN.replace(",", ";").replace(".", ","),
    "decimal commas between spaces": CLEAN.replace(",", " ").replace(".", ","),
    "total": CLEAN + "Total,,113\n",
    "total in a text column": CLEAN + "13,Sum,113\n",
    "unlabelled total": CLEAN + ",,113\n",
    "subtotals": CLEAN.replace("25\n", "25\nSubtotal,,35\n") + "Subtotal,,78\nGrand total,,113\n",
    "statistics": CLEAN + "\nMean,,28.25\nSD,,15.3\n",
    "count of rows": CLEAN.replace(",", " | ") + "(4 rows)\n",
    "footnote": CLEAN + "\nSource: synthetic\n",
}


@pytest.mark.parametrize("mentioned", ["", "Y x a b"])
@pytest.mark.parametrize("form", UNREMARKABLE | REMARKABLE)
def test_forms(saved, contents, form, mentioned):
    table = saved((UNREMARKABLE | REMARKABLE)[form], mentioned)
    assert contents(table) == EXPECTED
    assert {note.code for note in table.notes} == ({"input_assumed"} if form in REMARKABLE else set())
    assert table.frame().height == 4


@pytest.mark.parametrize(
    ("text", "mentioned", "expected"),
    [
        ("1,2\n3,4\n", "x y", {"x": [1, 3], "y": [2, 4]}),
        ("1,5;2\n3,5;4\n", "x y", {"x": [1.5, 3.5], "y": [2, 4]}),
        ("a 1 NA\nb 3 4\n", "x3 x2 a b", {"x1": ["a", "b"], "x2": [1, 3], "x3": [None, 4]}),
        ("# my data\n1 2\n3 4\n", "x y", {"x": [1, 3], "y": [2, 4]}),
        ("# t v\n1 2\n3 4\n", "t v", {"t": [1, 3], "v": [2, 4]}),
        ("# y x\n1,2\n3,4\n", "x y", {"y": [1, 3], "x": [2, 4]}),
        ("y x\n1,2.5\n3,4\n", "x y", {"y": [1, 3], "x": [2.5, 4]}),
        ("y,x\n1 2\n3 4\n", "x y", {"y": [1, 3], "x": [2, 4]}),
        ("# y,x\n1\t2\n3\t4\n", "x y", {"y": [1, 3], "x": [2, 4]}),
        ("# y against x\n1,2\n3,4\n", "x y", {"x": [1, 3], "y": [2, 4]}),
        ("Data:  y  x\n 1 2\n 3 4\n", "x y", {"y": [1, 3], "x": [2, 4]}),
        ("x\n1,5\n\n2,5\n\n", "x", {"x": [1.5, None, 2.5]}),
        ("flow rate\n1\n2\n", "", {"flow rate": [1, 2]}),
        ("g\nNew York\nOslo\n", "g", {"g": ["New York", "Oslo"]}),
        ("land,2020\nA,1\nB,2\n", "land 2020", {"land": ["A", "B"], "2020": [1, 2]}),
        ("t v\n1970-01-02 12:00 5\n", "t v", {"t": [1.5], "v": [5]}),
        ("city      n\nNew York  1\nOslo      2\n", "n", {"city": ["New York", "Oslo"], "n": [1, 2]}),
        (
            "a   b   c\n1   2   3\n4       6\n7   8   9\n",
            "a",
            {"a": [1, 4, 7], "b": [2, None, 8], "c": [3, 6, 9]},
        ),
        ('"v"\n"1" 2.5\n"2" 3.5\n"3" 4.5\n', "v", {"column_1": [1, 2, 3], "v": [2.5, 3.5, 4.5]}),
        ('g,y\nbolt 5",1\n"a,\nb",2\n"open,3\n', "", {"g": ['bolt 5"', "a, b", '"open'], "y": [1, 2, 3]}),
        ("x,y\n#N/A,1\n2,3\n4\n", "", {"x": [None, 2, 4], "y": [1, 3, None]}),
        ("#,g\n1,a\n2,b\n", "g", {"#": [1, 2], "g": ["a", "b"]}),
        ("g,y\n#ff0,1\n#0f0,2\n", "", {"g": ["#ff0", "#0f0"], "y": [1, 2]}),
        ("g,y\nBP,1\nTotal,7\nEni,3\n", "", {"g": ["BP", "Total", "Eni"], "y": [1, 7, 3]}),
        ("g,y\npoor,1\ngood,9\naverage,4\n", "", {"g": ["poor", "good", "average"], "y": [1, 9, 4]}),
        ("x,y\n1,2\n2,4\n3,6\n4,8\n10,20\n", "", {"x": [1, 2, 3, 4, 10], "y": [2, 4, 6, 8, 20]}),
        ("x,y\n1,7\n2,4\n3,6\n6,17\n", "", {"x": [1, 2, 3], "y": [7, 4, 6]}),
        ("g,y\na,1.5\nb,2.25\nc,9\nAlles,12.75\n", "", {"g": ["a", "b", "c"], "y": [1.5, 2.25, 9]}),
        ("% from a logger\n1 2\n3 4\n", "x y", {"x": [1, 3], "y": [2, 4]}),
        ("Points,2\n\n1,2\n3,4\n", "x y", {"x": [1, 3], "y": [2, 4]}),
        ("g,y\na|b,1\nc|d,2\n", "", {"g": ["a|b", "c|d"], "y": [1, 2]}),
    ],
)
def test_layouts(saved, contents, text, mentioned, expected):
    assert contents(saved(text, mentioned)) == expected


@pytest.mark.parametrize(
    ("content", "kind"),
    [
        (bz2.compress(CLEAN.encode()), "compressed"),
        ('[\n {"x": 1, "y": 2},\n {"x": 2, "y": 3}\n]', "JSON"),
        ('{"x": 1, "y": 2}\n{"x": 2, "y": 3}\n', "JSON"),
        ("<!DOCTYPE html>\n<p>Sign in</p>", "HTML"),
        ("{\\rtf1\\ansi\nx,y\\\n1,2}", "rich text"),
    ],
)
def test_other_formats_are_named(saved, content, kind):
    with pytest.raises(DataError, match=f"it is {kind}"):
        saved(content, "x y")


def test_json_above_a_header_is_a_title(saved, contents):
    assert contents(saved('{"run": 1}\n' + CLEAN, "x y")) == EXPECTED


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16", "utf-16-le", "utf-32"])
def test_encodings(saved, contents, encoding):
    table = saved("größe,°C\nGenève,1\nSão Paulo,2\n".encode(encoding))
    assert contents(table) == {"größe": ["Genève", "São Paulo"], "°C": [1, 2]}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN + "6,a,1,200\n", "data row 5.*more cells"),
        ("x,y\n1,2,5\n2,3,5\n3,4,5\n", "more cells"),
        ("x g y\n1 a 2\n10 3\n4 b 5\n", "data row 2.*fewer cells"),
        ("x,y\n1,oops\n2,3\n4,5\n", "data row 1 has 'oops'"),
        ("x,y,y\n1,2,3\n", "more than one column named 'y'"),
        ("\n\n", "empty"),
        (gzip.compress(CLEAN.encode())[:-12], "Cannot read"),
        (b"PK\x03\x04junk", "damaged"),
        (b"PAR1\x15\x00junk", "Cannot read"),
    ],
)
def test_refusals(saved, contents, content, message):
    with pytest.raises(DataError, match=message):
        contents(saved(content, "x y"))


def test_paths(tmp_path, saved, contents, monkeypatch):
    assert contents(saved(CLEAN, name="run [1].csv")) == EXPECTED
    saved("y;x;g\n5;6;c\n", name="run 2.csv")
    table = open_table(tmp_path / "run*.csv")
    assert contents(table)["x"] == [6, *EXPECTED["x"]]
    assert len(table.paths) == len(list(table.parts())) == 2
    for path, message in {
        tmp_path: "folder",
        tmp_path / "run2.csv": "Did you mean",
        "x://y": "no file",
    }.items():
        with pytest.raises(DataError, match=message):
            open_table(path)
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(CLEAN.encode()))))
    assert contents(open_table("-")) == EXPECTED


def test_frame_keeps_cells_as_typed(saved):
    assert saved("id,x\n007,1.50\n008,n/a\n").frame().rows() == [("007", "1.50"), ("008", "n/a")]


def test_parquet(tmp_path, contents):
    pl.DataFrame(EXPECTED).write_parquet(tmp_path / "t.parquet")
    assert contents(open_table(tmp_path / "t.parquet")) == EXPECTED


def test_workbook(tmp_path, contents):
    path = tmp_path / "book.xlsx"
    with xlsxwriter.Workbook(path, {"default_date_format": "dd/mm/yy"}) as book:
        book.add_worksheet("Notes").write(0, 0, "Synthetic")
        sheet = book.add_worksheet("Data")
        rows = [
            ["A title"],
            ["day", "x", "mixed", "ok"],
            [dt.date(1970, 1, 2), 1 / 3, 1.234, True],
            [dt.datetime(1970, 1, 3, 12), 4.5e-12, "2,5", False],
            ["Total", 1 / 3],
        ]
        for at, row in enumerate(rows):
            sheet.write_row(at + 1, 1, row)
    expected = {"day": [1, 2.5], "x": [1 / 3, 4.5e-12], "mixed": [1.234, 2.5], "ok": [True, False]}
    for options in {}, {"sheet": "data"}, {"sheet": 2, "decimal": ","}:
        assert contents(open_table(path, **options)) == expected
    with pytest.raises(DataError, match="'Notes' and 'Data'"):
        open_table(path, sheet="Results")


FRAGMENTS = [
    *',;\t\n\n\n\r "#.-12xy\0é',
    "Total",
    "NA",
    "1,200",
    "01/02/2024",
    "12:30",
    "1e999",
    "x,y\n",
    "3,4\n",
]


@settings(max_examples=150, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.binary(max_size=60) | st.lists(st.sampled_from(FRAGMENTS), max_size=40).map("".join))
def test_any_bytes_give_columns_or_a_data_error(saved, content):
    with suppress(DataError):
        table = saved(content, "x y")
        assert {len(column.values) for column in table.read(table.names).values()} == {table.frame().height}
