import datetime as dt

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fitline.errors import DataError
from fitline.tables import open_table


@pytest.fixture
def read(saved, contents):
    """Read cells given as "a|b|c" from a column of a file."""

    def read(cells, separator=";", categories=(), **options):
        rows = "".join(f'{row}{separator}"{cell}"\n' for row, cell in enumerate(cells.split("|")))
        table = saved(f"i{separator}v\n{rows}", "i v", **options)
        return contents(table, ["v"], categories)["v"]

    return read


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ("1,5|-2|1,250", [1.5, -2, 1.25]),
        ("1.234,5|1.200", [1234.5, 1200]),
        ("1.234.567|1.200", [1234567, 1200]),
        ("1,234.5|1,200|12,34,567", [1234.5, 1200, 1234567]),
        ("1\xa0234,5|1\u202f200", [1234.5, 1200]),
        ("1'234.5|0.125|1.200", [1234.5, 0.125, 1.2]),
        ("−1|(2.5)|3-|+4|１２", [-1, -2.5, -3, 4, 12]),
        ("1,5E-3|2D2", [0.0015, 200]),
        ("$1.5|-$2|($3)|$-4|0", [1.5, -2, -3, -4, 0]),
        ("1.5×10^3|2 x 10^-2|3 x10^2|-4·10⁻¹²|5*10³", [1500, 0.02, 300, -4e-12, 5000]),
        ("2x10|2x12|4x104", ["2x10", "2x12", "4x104"]),
        ('=""1.5""|=""2""', [1.5, 2]),
        ("12 kg|7kg", [12, 7]),
        ("5%|12.5 %", [0.05, 0.125]),
        ("1|n/a|#DIV/0!|NA|-|None||#N/A|-inf", [1, *[None] * 7, float("-inf")]),
        ("None|Gas|NA|Na|n/a", ["None", "Gas", None, "Na", None]),
        ("EU|NA", ["EU", "NA"]),
        ("+|-", ["+", "-"]),
        ("1st|2nd|3rd", ["1st", "2nd", "3rd"]),
        ("1-5|6-10|1.2.10", ["1-5", "6-10", "1.2.10"]),
        ("TRUE|false|", [True, False, None]),
        (" North|north|North |Zu\u0308rich|Zürich", ["North"] * 3 + ["Zürich"] * 2),
        ("AA|Aa|aa", ["AA", "Aa", "aa"]),
        ("06:00|18:00:00", [0.25, 0.75]),
    ],
)
def test_spellings(read, cells, expected):
    assert read(cells) == expected


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ("1.200|3", "'1.200' in data row 1.*--decimal.*decimal="),
        ("3|1,200", "'1,200' in data row 2.*--decimal"),
        ("1.234|1.235|2,5", "--decimal"),
        ("01/02/2024|03/04/2024", "--date-order.*date_order="),
        ("13/01/2024|01/13/2024|14/01/2024", "data row 2 has '01/13/2024'"),
        ("2024-01-01|2024-02-30", "data row 2 has '2024-02-30'"),
        ("1|2|two|3", "data row 3 has 'two'"),
        ("1|<0.5|3", "data row 2 has '<0.5'"),
        ("3.1 ± 0.1|4.9+/-0.2", "data row 1: a value with its error"),
        ("3.14(2)|2.72(11)", "data row 1: a value with its error"),
        ("1|10²|3", "data row 2"),
        ("5 kg|300 g|6 kg", "data row 2 has '300 g'"),
    ],
)
def test_refusals(read, cells, message):
    with pytest.raises(DataError, match=message):
        read(cells)


def test_options_and_context_settle_ambiguity(read, saved, contents):
    assert [read("1.200", decimal=mark) for mark in ".,"] == [[1.2], [1200]]
    assert read("1,200", ",") == [1200]
    assert read("1.200", ",") == read("1.200", "\t") == [1.2]
    assert contents(saved("a\tb\n1.200\t2,5\n")) == {"a": [1200], "b": [2.5]}
    assert [read("01/02/1970", date_order=order) for order in ("dmy", "mdy")] == [[31], [1]]


def test_letter_case_is_never_passed_over_in_silence(saved):
    table = saved("g,h\nNorth,a\nnorth,A\n")
    table.read(["g", "h"])
    assert ["one level" in note.message for note in table.notes] == [True, False]


def test_spreadsheet_day_numbers_are_pointed_out(saved, contents):
    table = saved("date,day,price\n45294,1,45294\n")
    assert contents(table)["date"] == [45294]
    assert [note.message.split()[0] for note in table.notes] == ["date"]


@pytest.mark.parametrize(
    ("times", "passes"),
    [("22:00 23:30 01:00", True), ("01:00 23:30", False), ("09:00 08:00 23:00 01:00", False)],
)
def test_times_that_pass_midnight_are_pointed_out(saved, times, passes):
    table = saved("t,v\n" + "".join(f"{time},1\n" for time in times.split()))
    table.read(["t"])
    assert any("midnight" in note.message for note in table.notes) == passes


def test_forced_categories(read):
    assert read("10|2|2.0", categories=["v"]) == [10, 2, 2]
    assert read("007|7", categories=["v"]) == ["007", "7"]
    assert read("1.1|1.10", categories=["v"]) == ["1.1", "1.10"]
    assert read("1|2|4+", categories=["v"]) == ["1", "2", "4+"]


@pytest.mark.parametrize(
    "form",
    [
        "%Y-%m-%d",
        "%Y/%m/%d",
        "%d/%m/%Y",
        "%m/%d/%y",
        "%d.%m.%Y",
        "%d.%m.%y %H:%M",
        "%d %b %Y",
        "%d-%b-%y",
        "%B %d, %Y",
        "%a, %d %b %Y",
        "%m/%d/%Y %I:%M:%S %p",
        "%Y-%m-%dT%H:%M:%S.%f+00:00",
        "%y-%m-%d",
        "%Y年%m月%d日",
    ],
)
def test_date_spellings(read, form):
    moments = [dt.datetime(2024, 1, 31, 0, 30), dt.datetime(2024, 2, 3, 15, 45), dt.datetime(2024, 12, 9, 12)]
    if "%M" not in form:
        moments = [moment.replace(hour=0, minute=0) for moment in moments]
    expected = [(moment - dt.datetime(1970, 1, 1)) / dt.timedelta(1) for moment in moments]
    cells = "|".join(moment.strftime(form) for moment in moments)
    assert read(cells, date_order="ymd" if form.startswith("%y") else None) == expected


def test_a_year_first_date_of_two_digits_is_not_taken_for_day_first(read):
    with pytest.raises(DataError, match="year first"):
        read("24-01-15|24-01-16|24-01-17")


@given(st.lists(st.floats(-1e12, 1e12), min_size=1, max_size=5), st.sampled_from([",.", ".,", " ,", "'."]))
def test_grouped_numbers_read_back(contents, values, marks):
    cells = [f"{value:,.2f}".translate(str.maketrans(",.", marks)) for value in values]
    assert contents(open_table({"v": cells})) == {"v": [round(value, 2) for value in values]}
