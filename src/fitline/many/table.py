"""`FitTable`: what `fitline.fit_many` returns."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np

from fitline.errors import FitlineError, counted, listed
from fitline.many.answers import Answers, Comparison
from fitline.notes import Note
from fitline.results import Fit

if TYPE_CHECKING:
    import polars as pl
    from matplotlib.figure import Figure

    from fitline.display.layout import Section

_MOST_PANELS = 36


class _Notes(Sequence[list[Note]]):
    """A list whose texts are written when they are first read."""

    def __init__(self, answers: Answers) -> None:
        self._answers = answers

    def __len__(self) -> int:
        return len(self._answers.keys)

    def __getitem__(self, index: Any) -> Any:
        chosen = range(len(self))[index]
        return [self[k] for k in chosen] if isinstance(chosen, range) else self._answers.notes_of(chosen)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and list(self) == list(other)

    def __repr__(self) -> str:
        return repr(list(self))


class FitTable:
    """One fit for each curve. Arrays are in the order of `keys`; iterating gives the keys."""

    def __init__(self, answers: Answers) -> None:
        self._answers = answers

    @cached_property
    def keys(self) -> list[Any]:
        """Each curve's value of `by`, a tuple if there are several; for arrays, its row."""
        return list(self._answers.keys)

    @cached_property
    def params(self) -> dict[str, np.ndarray]:
        """The fitted values, in formula order. NaN for a curve that was not fitted."""
        return {name: values.copy() for name, values in self._answers.params.items()}

    @cached_property
    def stderr(self) -> dict[str, np.ndarray]:
        """Standard errors; NaN where undefined."""
        return {name: values.copy() for name, values in self._answers.stderr.items()}

    @cached_property
    def rss(self) -> np.ndarray:
        """The (weighted) residual sums of squares."""
        return self._answers.figures["rss"].copy()

    @cached_property
    def converged(self) -> np.ndarray:
        return self._answers.figures["converged"].copy()

    @cached_property
    def n_used(self) -> np.ndarray:
        """The rows of each curve that took part."""
        return self._answers.figures["n_used"].copy()

    @property
    def notes(self) -> Sequence[list[Note]]:
        """Each curve's verdict."""
        return _Notes(self._answers)

    @property
    def table_notes(self) -> list[Note]:
        """What concerns no one curve: how the table was read, and rows that have no key."""
        return list(self._answers.table_notes)

    @property
    def test(self) -> Comparison | None:
        """With `shared`, the test against separate fits: `statistic`, `dof`, `pvalue` and `kind`."""
        return self._answers.test

    def __len__(self) -> int:
        return len(self._answers.keys)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._answers.keys)

    def __contains__(self, key: Any) -> bool:
        return self._place(key) is not None

    def __getitem__(self, key: Any) -> Fit:
        if (index := self._place(key)) is None:
            raise KeyError(
                f"No curve has the key {key!r}. The keys are {listed(map(repr, islice(self, 9)))}."
            )
        return self._fit(index)

    def _place(self, key: Any) -> int | None:
        if not self._answers.by:
            return (
                range(len(self))[key]
                if isinstance(key, int | np.integer) and -len(self) <= key < len(self)
                else None
            )
        return self._places.get(key, self._places.get(_spelt(key)))

    @cached_property
    def _places(self) -> dict[Any, int]:
        """By key, and by its text: a file's 7 may be asked for as "7", and a date as a date."""
        places = {key: index for index, key in enumerate(self)}
        return {_spelt(key): index for key, index in places.items()} | places

    def _fit(self, index: int) -> Fit:
        if self._answers.fit_of is None:
            raise FitlineError(
                "The rows were never in memory together, so no curve has a whole Fit. Use params and "
                "to_frame(), or select one curve's rows and fit them."
            )
        return self._answers.fit_of(index)

    def to_frame(self) -> pl.DataFrame:
        """One row for each curve: its key, parameters, errors, status and the codes of its notes."""
        from fitline.many.showing import frame_of

        return frame_of(self._answers)

    def to_dict(self) -> dict[str, Any]:
        """The same as plain lists and numbers, with the notes in full."""
        from fitline.many.showing import plain

        return plain(self._answers)

    def plot(self, keys: Sequence[Any] | None = None) -> Figure:
        """A grid of small plots: of the curves in `keys`, or of the first that could be fitted."""
        from fitline.display.plots import small_multiples

        fitted = np.flatnonzero(np.isfinite(self._answers.figures["rss"]))[:_MOST_PANELS]
        chosen = [self.keys[index] for index in fitted] if keys is None else keys
        fits = ((", ".join(_spelt(key)), self[key]) for key in chosen)
        panels = [(name, fit._record, fit._trained("a plot")) for name, fit in fits]
        return small_multiples(panels, len(self if keys is None else keys))

    def _sections(self) -> list[Section]:
        from fitline.many.showing import sections_of

        return sections_of(self._answers)

    def __str__(self) -> str:
        from fitline.display.layout import as_text

        return as_text(self._sections())

    def __repr__(self) -> str:
        return f"<FitTable of {counted(len(self), 'curve')}: {self._answers.formula}>"

    def _repr_html_(self) -> str:
        from fitline.display.layout import as_html

        return as_html(self._sections())


def _spelt(key: Any) -> tuple[str, ...]:
    return tuple(str(part).removesuffix(" 00:00:00") for part in (key if isinstance(key, tuple) else (key,)))
