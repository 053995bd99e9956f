"""Words become the levels of a category."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from fitline.errors import listed
from fitline.notes import Note
from fitline.tables.columns import plain_number
from fitline.tables.table import assume

# Words that usually mean "missing", but are levels in this company.
LEVELS_BESIDE = {"NA": {"EU", "EMEA", "APAC", "LATAM"}, "-": {"+"}}

_PLAIN_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,14})(\.[0-9]+)?")


def typed_levels(words: Sequence[str]) -> list[Any]:
    """Booleans or numbers where all the words are such, so that a file and a frame give the same levels."""
    if all(word.lower() in ("true", "false") for word in words):
        return [word.lower() == "true" for word in words]
    if all(map(_PLAIN_NUMBER.fullmatch, words)):
        numbers = [plain_number(float(word)) for word in words]
        fractions = [number for number in numbers if isinstance(number, float)]
        if len(set(fractions)) == len(fractions):  # 1.1 and 1.10 are two labels
            return numbers
    return list(words)


def _case_variants(counts: Mapping[str, int]) -> list[list[str]]:
    """Groups of words that differ only in letter case, each with its commonest spelling first."""
    groups = defaultdict(list)
    for word in counts:
        groups[word.casefold()].append(word)
    return sorted(
        sorted(group, key=lambda word: (-counts[word], word.isupper(), word))
        for group in groups.values()
        if len(group) > 1
    )


def _one_word(spellings: Sequence[str]) -> bool:
    """Whether case is an accident of typing (North, north) and not the meaning (Aa, aa; mPa, MPa)."""
    usual = all(word in (word.lower(), word.upper(), word.title(), word.capitalize()) for word in spellings)
    return usual and (sum(map(str.isalpha, spellings[0])) > 2 or spellings[0].lower() == "no")


def merged_spellings(name: str, counts: Mapping[str, int], notes: list[Note]) -> dict[str, str]:
    """The spelling to use for each word that is another in a different letter case."""
    groups = _case_variants(counts)
    same = [group for group in groups if _one_word(group)]
    apart = [group for group in groups if not _one_word(group)]
    for found, outcome in (same, "were read as one level"), (apart, "were kept as separate levels"):
        if found:
            spellings = listed((" / ".join(map(repr, group)) for group in found), most=3)
            assume(notes, f"In {name}, {spellings} differ only in letter case, and {outcome}.")
    return {word: group[0] for group in same for word in group}
