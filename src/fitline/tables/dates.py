"""Dates and times as people write them, as days since 1970-01-01 UTC."""

import re

import numpy as np
import polars as pl

from fitline.errors import DataError
from fitline.tables.columns import MICROSECONDS_PER_DAY, Column

ORDERS = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}

_MONTH_NAMES = (
    "jan january januar janv janvier ene enero",
    "feb february februar févr février febrero",
    "mar march mär märz mrz mars marzo",
    "apr april avr avril abr abril",
    "may mai mayo",
    "jun june juni juin junio",
    "jul july juli juil juillet julio",
    "aug august août ago agosto",
    "sep sept september septembre septiembre",
    "oct october okt oktober octobre octubre",
    "nov november novembre noviembre",
    "dec december dez dezember déc décembre dic diciembre",
)
_MONTHS = {name: month for month, names in enumerate(_MONTH_NAMES, 1) for name in names.split()}
_GAP = r"(?:[-/年月]|[.,]? |\.)"
_PARTS = (
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    rf"(?:(?<a>[0-9]{{1,4}}|\p{{Latin}}+)(?:st|nd|rd|th)?(?<gap>{_GAP})"
    rf"(?:(?<b>[0-9]{{1,2}}|\p{{Latin}}+)(?:st|nd|rd|th)?{_GAP})?(?<c>[0-9]{{1,4}})日?)?"
    r"(?:(?:^|t|,? )(?<hour>[0-9]{1,3}):(?<minute>[0-5][0-9])(?::(?<second>[0-6][0-9](?:[.,][0-9]+)?))?"
    r" ?(?<half>am|pm)? ?(?:z|utc|gmt)?(?:(?<side>[+-])(?<zone_hour>[0-9]{2}):?(?<zone_minute>[0-9]{2})?)?)?$"
)
# How a date or time begins, unless it does so as a number.
OPENING = rf"(?i:^(?:mon|tue|wed|thu|fri|sat|sun|{'|'.join(_MONTHS)}|[t, ]*[0-9]+:).*[0-9])"
_ISO_FORMATS = ("%Y-%m-%d", "%Y-%m-%d %H:%M:%S%.f", "%Y-%m-%dT%H:%M:%S%.f", "%Y-%m-%dT%H:%M:%S%.fZ")


def to_days(moments: pl.Series) -> pl.Series:
    """Days in a Series of any temporal type."""
    if moments.dtype == pl.Date:
        return moments.to_physical().cast(pl.Float64)
    unit = getattr(moments.dtype, "time_unit", "ns")
    per_day = MICROSECONDS_PER_DAY * {"ms": 1e-3, "us": 1, "ns": 1e3}[unit]
    return pl.Series(moments.to_physical().to_numpy() / per_day, nan_to_null=True)


def may_be_serials(column: Column) -> bool:
    """Whether numbers under a name like "date" are what a spreadsheet stores for 1970 to 2070."""
    if column.kind != "number" or not re.search(r"(?i)(^|[\W_])(date|day|datum|fecha)($|[\W_])", column.name):
        return False
    values = column.values[~np.isnan(column.values)]
    return bool(len(values) and values.min() >= 25_569 and values.max() < 62_000)


def iso_days(text: pl.Series) -> pl.Series | None:
    """The days, if every cell is in one ISO format: the quick way through a long column."""
    first = text.drop_nulls().head(1)
    for form in _ISO_FORMATS if len(first) and re.match(r"[0-9]{4}-[0-9]{2}-", first[0]) else ():
        if not first.str.to_datetime(form, strict=False).has_nulls():
            moments = text.str.to_datetime(form, time_unit="us", strict=False)
            whole = moments.null_count() == text.null_count() and text.str.contains("^[0-9]{4}").all()
            return to_days(moments) if whole else None
    return None


def parse_dates(text: pl.Series) -> pl.DataFrame:
    """Each cell's days under each of `ORDERS`, and what decides between them.

    `shaped` marks cells that have the form of a date, valid or not; `clock` those with only a time.
    """
    parts = text.str.to_lowercase().str.extract_groups(_PARTS).struct.unnest()
    a, b, c = pl.col("a"), pl.col("b"), pl.col("c")
    year_leads = a.str.contains("^[0-9]{4}$")
    versioned = pl.col("gap").eq(".") & (a + b + c).str.contains("^[0-9]{4,5}$")  # 1.2.10 is no date
    one = pl.lit("1")
    fixed = (
        pl.when(b.is_null() & year_leads & pl.col("gap").is_in(["-", "/"]) & (c.str.len_chars() == 2))
        .then(_date(a, c, one))
        .when(b.is_null() & (c.str.len_chars() == 4) & (a.is_in(list(_MONTHS)) | pl.col("gap").eq("/")))
        .then(_date(c, a, one))
        .when(year_leads)
        .then(_date(a, b, c))
        .when(a.is_in(list(_MONTHS)))
        .then(_date(c, a, b))
        .when(b.is_in(list(_MONTHS)))
        .then(_date(c, b, a))
    )
    clock = a.is_null() & pl.col("hour").is_not_null()
    readings = {"dmy": _date(c, b, a), "mdy": _date(c, a, b), "ymd": _date(a, b, c)}
    days = {
        order: pl.when(clock).then(0).when(~versioned.fill_null(False)).then(pl.coalesce(fixed, reading))
        for order, reading in readings.items()
    }
    return parts.select(
        "a",
        "c",
        **{order: (day * MICROSECONDS_PER_DAY + _microseconds()) for order, day in days.items()},
        shaped=(a + b + c).str.contains("^[0-9]{6,8}$").fill_null(False) & pl.col("gap").ne_missing(" "),
        clock=clock,
    ).with_columns(pl.col(*ORDERS).map_batches(lambda us: to_days(us.cast(pl.Duration("us"))), pl.Float64))


def _date(year: pl.Expr, month: pl.Expr, day: pl.Expr) -> pl.Expr:
    """Whole days, or null where there is no such date. Two-digit years run from 1969 to 2068."""
    century = pl.when(year.str.len_chars() == 4).then(pl.lit("")).when(year < "69").then(pl.lit("20"))
    full = pl.when(year.str.contains("^([0-9]{2}|[12][0-9]{3})$")).then(
        century.otherwise(pl.lit("19")) + year
    )
    text = full + "-" + month.replace({name: str(number) for name, number in _MONTHS.items()}) + "-" + day
    return text.str.to_date("%Y-%m-%d", strict=False).cast(pl.Int64)


def _microseconds() -> pl.Expr:
    def number(part: str) -> pl.Expr:
        return pl.col(part).str.replace(",", ".").cast(pl.Float64).fill_null(0)

    half = pl.col("half")
    hour = pl.when(half.is_null()).then(number("hour")).otherwise(number("hour") % 12 + 12 * half.eq("pm"))
    zone = (number("zone_hour") * 60 + number("zone_minute")) * (1 - 2 * pl.col("side").eq_missing("-"))
    return (((hour * 60 + number("minute") - zone) * 60 + number("second")) * 1e6).round().cast(pl.Int64)


def possible_orders(parsed: pl.DataFrame) -> list[str]:
    """The orders that read the most cells. Two-digit years come first only if that field varies least."""
    short = parsed.filter(pl.col("a").str.len_chars() <= 2)
    counts = {order: parsed[order].count() for order in ORDERS}
    if short["a"].n_unique() >= short["c"].n_unique() and counts["ymd"] <= max(counts["dmy"], counts["mdy"]):
        del counts["ymd"]
    return [order for order, count in counts.items() if count == max(counts.values())]


def ambiguous_date(name: str, row: int, cell: str, orders: list[str]) -> DataError:
    return DataError(
        f"{name} is {cell!r} in data row {row:,}, and its dates read both {ORDERS[orders[0]]} and "
        f"{ORDERS[orders[1]]}. Say which: --date-order {orders[0]} or --date-order {orders[1]} "
        f'(in Python, date_order="{orders[0]}").'
    )
