"""How people spell missing values, numbers and dates, as regular expressions."""

import re
from functools import lru_cache

SPREADSHEET_ERROR = (
    r"#(?:N/A|NV|NA|[A-ZÄÖÜ¡/0]+[!?]|#{2,})|Err:\d{3}"  # #DIV/0!, #WERT!, a cell too narrow for its number
)
# Missing in any column. Letter case matters here: Na is sodium, and Nan is a name.
MISSING = rf"(?:|NA|NaN|nan|NAN|NaT|<NA>|NULL|null|\\N|\?|\.|[-–—]|(?i:n/a|n\.a\.?)|{SPREADSHEET_ERROR})"
# Missing among numbers or dates, but real levels among words.
MISSING_VALUE = rf"(?:{MISSING}|(?i:na|[-+]?nan|null|none|nil|missing|n\.?d\.?|k\.a\.?|\(blank\)|-+))"

INVISIBLE = r"\x1b\[[0-9;]*m|[\x00\u200b\ufeff]"  # terminal colours, padding, zero-width marks

CURRENCY = r"(?:[A-Z]{0,2}\$|[€£¥₹₩₽₺₪]|USD|EUR|GBP|CHF)"

_INNER_SPACE = r"\s(?=\d{3}(?!\d)|\d\d?:)"  # before thousands or a time of day
_POWER = r"[eEdD][+\-−]?\d+|\s?[x×*·]\s?10(?:\^[+\-−]?\d+|[⁺⁻]?[⁰¹²³⁴-⁹]+)"
_DIGITS = rf"(?:[.,]?\d(?:[\d.,:/'’+\-−]|{_INNER_SPACE})*(?:{_POWER})?|(?i:inf(?:inity)?))"
_VALUE = re.compile(
    rf"[(+\-−–]?{CURRENCY}?\s?[+\-−]?{_DIGITS}(?:T[\d:.,+\-]+Z?|\s?(?:[^\W\d]|[%°€£$/]){{1,6}})?\)?"
    r"|(?:\w+,? )?(?:\d\d?\.?[ \-/])?[^\W\d]{3,9}\.?[ \-/](?:\d\d?,? )?(?:19|20)\d\d\b.*"
    r"|\d\d?[ \-/][^\W\d]{3}[ \-/]\d\d\b.*"
)
_MISSING_VALUE = re.compile(MISSING_VALUE)


@lru_cache(maxsize=4096)
def is_value(cell: str) -> bool:
    """Whether a cell resembles a number or a date. Loose: it serves to tell data from headings."""
    return len(cell) < 50 and _VALUE.fullmatch(cell) is not None and not re.fullmatch(r"1/[^\W\d]+", cell)


@lru_cache(maxsize=4096)
def is_word(cell: str) -> bool:
    """Whether a cell holds something other than a value or the lack of one."""
    return not (is_value(cell) or _MISSING_VALUE.fullmatch(cell))
