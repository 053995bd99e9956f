"""What is known of every curve, as arrays."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, get_args

import numpy as np

from fitline.errors import FitlineError
from fitline.notes import Code, Note
from fitline.results import Fit

BITS = {code: 1 << place for place, code in enumerate(get_args(Code))}
_FIGURES = {
    "rss": np.nan,
    "cost": np.nan,
    "n_used": 0,
    "missing": 0,
    "dof": 0,
    "converged": False,
    "codes": 0,
}


class Comparison(NamedTuple):
    """Shared parameters against separate fits. A small `pvalue` says that the groups differ in them."""

    statistic: float
    dof: tuple[int, ...]  # two for F, one for chi-square
    pvalue: float
    kind: str  # "F", or "chi-square" where the noise is known


@dataclass(eq=False)
class Answers:
    formula: str
    by: tuple[str, ...]
    keys: Sequence[Any]
    table_notes: list[Note]
    figures: dict[str, np.ndarray]  # see `_FIGURES`; "codes" holds the BITS of each curve's notes
    params: dict[str, np.ndarray] = field(default_factory=dict)
    stderr: dict[str, np.ndarray] = field(default_factory=dict)
    extras: dict[str, np.ndarray] = field(default_factory=dict)  # intervals and cross-validated figures
    notes: dict[int, list[Note]] = field(default_factory=dict)  # of the curves whose notes are written
    fit_of: Callable[[int], Fit] | None = None  # None once the rows are gone
    suspects: Callable[[], Sequence[int]] | None = None  # finds the curves whose codes only a Fit can tell
    shared: tuple[str, ...] = ()
    test: Comparison | None = None

    @classmethod
    def blank(cls, formula: str, by: tuple[str, ...], keys: Sequence[Any], notes: list[Note]) -> "Answers":
        return cls(
            formula, by, keys, notes, {name: np.full(len(keys), fill) for name, fill in _FIGURES.items()}
        )

    def column(self, columns: dict[str, np.ndarray], name: str) -> np.ndarray:
        """One of `params`, `stderr` or `extras`, which is NaN until it is filled."""
        if name not in columns:
            columns[name] = np.full(len(self.keys), np.nan)
        return columns[name]

    def enter(self, index: int, outcome: Fit | FitlineError) -> None:
        """Take a curve's answer from its fit alone."""
        for values in (*self.params.values(), *self.stderr.values()):
            values[index] = np.nan
        if isinstance(outcome, FitlineError):
            for name in _FIGURES:
                self.figures[name][index] = _FIGURES[name]
            self.write_notes(index, [Note("not_converged", f"This curve was not fitted. {outcome}")])
            return
        for name in ("rss", "n_used", "dof", "converged"):
            self.figures[name][index] = getattr(outcome, name)
        training = outcome._trained("a table")
        self.figures["cost"][index] = training.solution.cost
        self.figures["missing"][index] = training.task.dataset.missing
        extras = {
            f"validation_{name}": value for name, value in outcome.validation.items() if name != "folds"
        }
        for name, (low, high) in outcome._record.intervals.items():
            extras |= {f"{name}_low": low, f"{name}_high": high}
        for columns, given in (
            (self.params, outcome.params),
            (self.stderr, outcome.stderr),
            (self.extras, extras),
        ):
            for name, value in given.items():
                self.column(columns, name)[index] = value
        self.write_notes(index, outcome.notes)

    def write_notes(self, index: int, notes: list[Note]) -> None:
        self.notes[index] = notes
        self.figures["codes"][index] = sum({BITS[note.code] for note in notes})

    def codes(self) -> np.ndarray:
        """Every curve's, with those that were in doubt settled."""
        if self.suspects is not None and self.fit_of is not None:
            for index in self.suspects():
                if index not in self.notes:
                    self.write_notes(index, self.fit_of(index).notes)
            self.suspects = None
        return self.figures["codes"]

    def notes_of(self, index: int) -> list[Note]:
        if self.codes()[index] and index not in self.notes and self.fit_of is not None:
            self.write_notes(index, self.fit_of(index).notes)
        return list(self.notes.get(index, ()))

    def detach(self) -> "Answers":
        """Write every note, and let go of the rows. The result pickles."""
        for index in np.flatnonzero(self.codes()).tolist():
            self.notes_of(index)
        self.fit_of = None
        return self


def joined(parts: Sequence[Answers]) -> Answers:
    """Detached answers for different curves as one, sorted by key."""
    keys = [key for part in parts for key in part.keys]
    try:
        order = sorted(range(len(keys)), key=keys.__getitem__)
    except TypeError:  # one part's labels all looked like numbers, and another's did not
        order = sorted(range(len(keys)), key=lambda index: str(keys[index]))
    notes = list(dict.fromkeys(note for part in parts for note in part.table_notes))
    whole = Answers.blank(parts[0].formula, parts[0].by, [keys[index] for index in order], notes)
    edges = np.cumsum([len(part.keys) for part in parts])
    for part, places in zip(parts, np.split(np.argsort(order), edges), strict=False):
        for kind in ("figures", "params", "stderr", "extras"):
            for name, values in getattr(part, kind).items():
                whole.column(getattr(whole, kind), name)[places] = values
        whole.notes |= {int(places[index]): notes for index, notes in part.notes.items()}
    return whole
