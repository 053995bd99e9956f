"""Rows among the data that are not data: blanks, comments, repeated headers, totals and footnotes."""

import re
from functools import partial

import numpy as np
import polars as pl

from fitline.notes import Note
from fitline.tables.layout import Layout, shown
from fitline.tables.numbers import parse_numbers
from fitline.tables.spellings import SPREADSHEET_ERROR, is_word
from fitline.tables.table import assume

_TOTAL = (
    r"(?i)^(.{1,30} (sub-?)?totals?|(sub-?)?total(s|e|es|t| .{1,30})?|sum|summe|gesamt(summe)?|insgesamt"
    r"|ergebnis|somme|suma|totaal|summa|razem|celkem|итого|всего|合计|总计|合計|합계) ?:?$"
)
_STATISTIC = (
    r"(?i)^(mean|average|avg|median|min(imum)?|max(imum)?|count|n|s\.?d|st(d|d?\.? ?dev)|mittelwert|moyenne)"
    r"\.? ?:?$"
)
_FOOTNOTE = r"(?i)^(```|\*|©|\x1a|\([0-9]+ rows?|(notes?|sources?|generated|exported|end)\b|[^:]+: )"
_FOOTER_ROWS = 30


def may_hold_asides(leading: pl.DataFrame, layout: Layout) -> bool:
    """A quick look at each row's first cell that is filled, which spares clean blocks the full inspection."""
    for name in leading.columns:
        if leading[name].dtype == pl.String:
            words = leading[name].unique().str.strip_chars()
            suspect = words.str.contains(f"^$|^#|{_TOTAL}|{_STATISTIC}|{_FOOTNOTE}")
            if (suspect | words.is_in(layout.header[:2])).any():
                return True
        leading = leading.filter(leading[name].is_null())
    return leading.height > 0


def may_end_in_sums(cells: pl.DataFrame, layout: Layout) -> bool:
    """Whether a number in the last row is as large as those just above it put together."""
    sizes = np.abs(np.nan_to_num(_numbers(cells.tail(20), layout)))
    return bool((sizes[-1:] > 0.999 * sizes[:-1].sum(axis=0)).any())


def data_rows(grid: pl.DataFrame, layout: Layout, notes: list[Note], *, whole: bool, last: bool) -> pl.Series:
    """Which rows of text cells are data. The grid may be the `whole` body, or its `last` block."""
    cells = grid.select(pl.all().str.strip_chars().replace("", None))
    rows = cells.select(
        label=pl.coalesce(pl.all()).fill_null(""),
        filled=pl.sum_horizontal(pl.all().is_not_null()),
        place=pl.coalesce(pl.when(pl.nth(at).is_not_null()).then(at) for at in range(cells.width)),
    )
    rows.insert_column(3, pl.Series("among_values", np.isin(rows["place"].to_numpy(), list(layout.valued))))
    blank = rows["filled"].to_numpy() == 0
    keep = ~(blank | _comments(rows) | _repeated_headers(cells, layout))
    totals = keep & _totals(cells, rows, keep, layout)
    footer = _footer(cells, rows, keep & ~totals, layout, whole) if last else np.zeros_like(keep)
    if (left_out := np.flatnonzero(totals | footer)).size:
        first = shown(cells.row(int(left_out[0])))
        rows_meant = f"the row {first}" if len(left_out) == 1 else f"{len(left_out):,} rows, from {first},"
        assume(notes, f"Left out {rows_meant} as totals or remarks, not data.")
    keep &= ~(totals | footer)
    if len(layout.columns) == 1 and keep.any():  # here a blank row is a missing value
        end = np.flatnonzero(keep)[-1] if last else len(keep)
        keep[:end] |= blank[:end]
    return pl.Series(keep)


def _comments(rows: pl.DataFrame) -> np.ndarray:
    if not rows["label"].str.starts_with("#").any():
        return np.zeros(rows.height, bool)
    label = pl.col("label")
    hashed = label.str.starts_with("#") & ~label.str.contains(f"^(?:{SPREADSHEET_ERROR})$")
    remark = pl.col("among_values") | label.str.contains(r"^#(\s|#|$)") | (pl.col("filled") == 1)
    return rows.select(hashed & remark & pl.col("place").eq_missing(0)).to_series().to_numpy()


def _repeated_headers(cells: pl.DataFrame, layout: Layout) -> np.ndarray:
    """Files joined end to end bring their headers with them."""
    if not layout.header or not (layout.valued or len(layout.columns) > 1):
        return np.zeros(cells.height, bool)
    first = min(layout.columns.values())
    if layout.header[first] and not (cells.to_series(first) == layout.header[first]).any():
        return np.zeros(cells.height, bool)
    same = [pl.nth(at).fill_null("") == layout.header[at] for at in layout.columns.values()]
    return cells.select(pl.all_horizontal(same)).to_series().to_numpy()


def _totals(cells: pl.DataFrame, rows: pl.DataFrame, keep: np.ndarray, layout: Layout) -> np.ndarray:
    """Rows labelled as totals. Among words the label may be a real level, so the sums must bear it out."""
    labelled = rows["label"].str.contains(_TOTAL).to_numpy() & keep
    if not labelled.any() or not layout.valued:
        return np.zeros_like(keep)
    plain = keep & ~labelled
    values = _numbers(cells, layout)
    running = np.cumsum(np.where(plain[:, None], np.nan_to_num(values), 0), axis=0)
    stated, sums = values[labelled], running[labelled]
    sections = np.diff(sums, axis=0, prepend=0)
    borne_out = (_agrees(stated, sections) | _agrees(stated, sums) | _agrees(stated, running[-1])).any(axis=1)
    certain = rows["among_values"].to_numpy() & (rows["filled"].to_numpy() > 1)
    return labelled & (certain | (borne_out.mean() > 0.5))


def _footer(
    cells: pl.DataFrame, rows: pl.DataFrame, keep: np.ndarray, layout: Layout, whole: bool
) -> np.ndarray:
    """Summaries and remarks at the very end, found from the bottom up."""
    footer = np.zeros_like(keep)
    for at in np.flatnonzero(keep)[:0:-1][:_FOOTER_ROWS].tolist():
        label, filled, _, among_values = rows.row(at)
        matches = partial(_matches, label)
        apart = at > 0 and not keep[at - 1]
        misplaced = among_values and is_word(label)
        footnote = matches(_FOOTNOTE)  # "(5 rows)" is one, though it also reads as a number with a unit
        if filled == 1 and len(layout.columns) > 1 and (footnote or is_word(label)):
            aside = misplaced or apart or footnote
        elif matches(_TOTAL) or matches(_STATISTIC):
            gappy = filled < rows["filled"][:at].filter(keep[:at]).median()
            alone = (rows["label"] == label).sum() == 1 and bool(layout.valued)
            aside = misplaced or (
                alone and (apart or gappy or matches(_TOTAL) or _sums_up(cells, at, keep, layout, mean=True))
            )
        else:
            aside = matches("^```") or (whole and _sums_up(cells, at, keep, layout))
        if not aside:
            break
        footer[at] = True
    return footer


def _matches(label: str, pattern: str) -> bool:
    return re.search(pattern, label) is not None


def _sums_up(cells: pl.DataFrame, at: int, keep: np.ndarray, layout: Layout, mean: bool = False) -> bool:
    """Whether a row holds the sums, or the means, of the rows above, beyond coincidence."""
    if not layout.valued or keep[:at].sum() < 3:
        return False
    rows = cells[: at + 1].filter(keep[: at + 1])
    if not (mean or may_end_in_sums(rows, layout)):
        return False
    values = _numbers(rows, layout)
    above, stated = values[:-1], values[-1]
    expected = np.nansum(above, axis=0) / (np.isfinite(above).sum(axis=0).clip(1) if mean else 1)
    terms = np.count_nonzero(np.nan_to_num(above), axis=0)
    agree = _agrees(stated, expected, 2e-3 if mean else 1e-9) & (terms > 2)
    if mean or not agree.any():
        return bool(agree.any())
    first = min(layout.columns.values())
    label = cells[at, first]
    set_apart = (
        (is_word(label) and first in layout.valued) if label else cells[:at, first].count() >= len(above)
    )
    unrelated = len(np.unique(np.round(above[0, agree] / stated[agree], 9))) > 1
    # Beside an ordinary label, only a sum of four digits or more is no accident.
    precise = any(len(f"{value:.12g}".replace(".", "").strip("-0")) > 3 for value in stated[agree])
    return bool(
        set_apart
        or (precise and first not in layout.valued)
        or (unrelated and agree.sum() >= np.isfinite(stated).sum() - 1)
    )


def _numbers(cells: pl.DataFrame, layout: Layout) -> np.ndarray:
    """The columns of values, each under whichever decimal mark reads more of it."""
    columns = []
    for at in sorted(layout.valued & set(range(cells.width))):
        text = cells.to_series(at)
        values = text.cast(pl.Float64, strict=False)
        if values.count() < text.count():
            parsed = parse_numbers(text.str.normalize("NFKC"))
            values = max(parsed["."], parsed[","], key=pl.Series.count)
        columns.append(values.to_numpy())
    table = np.array(columns).reshape(len(columns), cells.height).T
    return np.where(np.abs(table) < 1e290, table, np.nan)


def _agrees(stated: np.ndarray, expected: np.ndarray, tolerance: float = 2e-3) -> np.ndarray:
    return (np.abs(stated - expected) <= tolerance * np.abs(stated)) & (stated != 0)
