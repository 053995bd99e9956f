"""What fitline raises, and the wording its messages share."""

from collections.abc import Iterable


class FitlineError(ValueError):
    """Something cannot be fitted. The message names the cause and what to do."""


class FormulaError(FitlineError):
    """The formula cannot be read, or does not suit the table."""


class DataError(FitlineError):
    """The table cannot be read, or does not suit the formula."""


class FitWarning(UserWarning):
    """A fit was returned, but it should not be trusted as it stands."""


def nearest(word: str, known: Iterable[str], cutoff: float = 0.6) -> str | None:
    """The known word that `word` most resembles, ignoring letter case."""
    from difflib import get_close_matches

    by_folded = {name.casefold(): name for name in known}
    matches = get_close_matches(word.casefold(), by_folded, n=1, cutoff=cutoff)
    return by_folded[matches[0]] if matches else None


def listed(items: Iterable[object], most: int = 8) -> str:
    """'a, b and c', cut short past `most` items."""
    items = list(items)
    words = [str(item) for item in items[:most]]
    if len(items) > most:
        words.append(f"{len(items) - most:,} more")
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def counted(count: int, noun: str) -> str:
    """'1 row', '1,200 rows'."""
    return f"{count:,} {noun}" + ("" if count == 1 else "s")


def missing_extra(extra: str, purpose: str) -> FitlineError:
    """The error for an optional dependency that is not installed."""
    return FitlineError(
        f'{purpose} needs the "{extra}" extra. In fitline\'s folder, run: pip install ".[{extra}]"'
    )
