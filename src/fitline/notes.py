"""The verdict on a fit: a few coded notes, each a sentence that a user can act on."""

from typing import Literal, NamedTuple

Code = Literal[
    "rows_dropped",
    "input_assumed",
    "exact_fit",
    "undetermined",
    "at_bound",
    "separated",
    "outliers",
    "poor_fit",
    "start_improved",
    "not_converged",
    "diverged",
]

WARNING_CODES = frozenset({"undetermined", "poor_fit", "start_improved", "not_converged", "diverged"})


class Note(NamedTuple):
    """One finding about a fit."""

    code: Code
    message: str

    def __str__(self) -> str:
        return self.message
