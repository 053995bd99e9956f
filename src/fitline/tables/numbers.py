"""Numbers as people write them: either decimal mark, thousands marks, accountants' signs, units."""

import polars as pl

from fitline.errors import DataError
from fitline.tables.spellings import CURRENCY

# A unit may touch its number only if it is a usual one: "10mg" is a number, "1st" and "4a" are not.
_TOUCHING_UNIT = rf"[%‰]|°[CF]?|{CURRENCY}|[kcmμunpMG]?(?:g|m|s|Hz|V|W|Pa|mol|Ω)|[mμu][lLAM]|min|h|lbs?|ft"
# Superscripts arrive with a caret before each digit: 10⁻¹² is 10-^1^2.
_EXPONENT = r"(?:[eEdD](?<exponent>[+-]?[0-9]+)| ?[x×*·] ?10(?<power>\^[+-]?[0-9]+|[+-]?(?:\^[0-9])+))"
_PARTS = (
    rf"^(?<open>\()?(?<sign>[+-])?(?<currency>{CURRENCY})? ?(?<inner>[+(-])?"
    rf"(?<digits>[.,]?[0-9](?:[0-9.,' ]*[0-9.,])?){_EXPONENT}?(?<minus>-)?"
    rf"(?:(?<touching>{_TOUCHING_UNIT})| (?<unit>[\p{{L}}%‰°\p{{Sc}}][^\s()]{{0,9}}))?(?<close>\))?$"
)
OPENING = rf"^[(+−–-]*(?:{CURRENCY})?[ (+−–.,-]*[0-9]"  # how any number with a digit begins
TWO_WAY = r"^[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}$"  # 1.200 and 1,200
WITH_ERROR = r"^[+−-]?[0-9][0-9.,]* ?(?:±|\+/?-) ?[0-9.,]+%?$|^[+−-]?[0-9]+[.,][0-9]+\([0-9]+\)$"  # 3.14(2)
_PROVES_MARK = (
    pl.first().str.contains("[.,][0-9]") & ~pl.first().str.strip_chars().str.contains(TWO_WAY)
).any()


def cast_plain(text: pl.Series, mark: str) -> pl.Series | None:
    """The values, if every cell is a bare number with this decimal mark: the quick way through a column."""
    if mark == ",":
        text = text.str.replace_many({",": ".", ".": ","})
    values = text.cast(pl.Float64, strict=False)
    return values if values.count() == text.count() else None


def parse_numbers(text: pl.Series) -> pl.DataFrame:
    """Each cell's value with a decimal "." and with a decimal ",", its `digits` and its `unit`."""
    parts = text.str.replace_all("[−–]", "-").str.replace_all("’", "'").str.extract_groups(_PARTS)
    bracket = pl.col("open").is_not_null() | pl.col("inner").eq_missing("(")
    minus = pl.any_horizontal(pl.col("sign", "inner", "minus").eq_missing("-"))
    sign = pl.when(bracket == pl.col("close").is_not_null()).then(1 - 2 * (bracket | minus).cast(pl.Int8))
    plain = pl.lit(text).cast(pl.Float64, strict=False)  # infinity, above all
    return parts.struct.unnest().select(
        pl.coalesce(sign * _magnitude(".", ","), plain).alias("."),
        pl.coalesce(sign * _magnitude(",", "."), pl.when(plain.is_infinite()).then(plain)).alias(","),
        "digits",
        unit=pl.coalesce("currency", "touching", "unit"),
    )


def _magnitude(mark: str, other: str) -> pl.Expr:
    group = f"[{other}' ]"
    whole = f"[0-9]*|[1-9][0-9]{{0,2}}({group}[0-9]{{3}})+|[1-9][0-9]?(,[0-9]{{2}})+,[0-9]{{3}}"  # lakhs last
    digits = pl.col("digits")
    plain = digits.str.replace_all(group, "").str.replace(mark, ".", literal=True)
    power = pl.col("power").str.replace_all("^", "", literal=True)
    spelt = plain + "e" + pl.coalesce("exponent", power, pl.lit("0"))
    return pl.when(digits.str.contains(f"^({whole})([{mark}][0-9]*)?$")).then(
        spelt.cast(pl.Float64, strict=False)
    )


def two_way(parsed: pl.DataFrame) -> pl.Series:
    """Which cells have a different value under each decimal mark."""
    return (parsed["."] != parsed[","]).fill_null(False)


def proves_mark(plain: pl.Series) -> bool:
    """Whether numbers with one mark at most include one, such as 2.5, where it cannot mark thousands."""
    return plain.to_frame().select(_PROVES_MARK).item()


def evident_mark(parsed: pl.DataFrame) -> str | None:
    """The decimal mark that the cells themselves prove, if any."""
    proofs = {
        mark: parsed["digits"].filter(parsed[mark].is_not_null() & parsed[other].is_null())
        for mark, other in (".,", ",.")
    }
    proven = [mark for mark, cells in proofs.items() if len(cells)]
    if len(proven) != 1:
        return None
    # One slip such as 2,5 must not turn a column of 1.234s into thousands.
    doubtful, proof = parsed["digits"].filter(two_way(parsed)), proofs[proven[0]]
    for symbol in ".,":
        rivals = doubtful.str.contains(symbol, literal=True).sum()
        if rivals >= len(proof) and not proof.str.contains(symbol, literal=True).any():
            return None
    return proven[0]


def ambiguous_number(name: str, row: int, cell: str) -> DataError:
    return DataError(
        f"{name} is {cell!r} in data row {row:,}, where the mark could be a decimal mark or a thousands "
        'mark. Say which is the decimal mark: --decimal . or --decimal , (in Python, decimal="." or ",").'
    )
