"""The levels of a category that was read in parts."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from fitline.notes import Note
from fitline.tables.levels import merged_spellings


class LevelUnion:
    """Numbers the levels as they are met, and at the end puts them as one reading of the whole would."""

    def __init__(self) -> None:
        self._numbers: dict[Any, int] = {}
        self._rows: Counter[Any] = Counter()
        self._orders: dict[tuple[Any, ...], None] = {}

    def __len__(self) -> int:
        return len(self._numbers)

    def add(self, levels: Sequence[Any], rows: Sequence[int], order: tuple[Any, ...]) -> np.ndarray:
        """The numbers of one part's levels, given the rows of each and any `order` that a frame declared."""
        self._rows.update(dict(zip(levels, rows, strict=True)))
        if order:
            self._orders[order] = None
        return np.array([self._numbers.setdefault(level, len(self)) for level in levels], np.int32)

    def finish(self, name: str, notes: list[Note]) -> tuple[tuple[Any, ...], np.ndarray]:
        """The levels, and the code that each number stands for."""
        met = list(self._numbers)
        if not self._orders and any(isinstance(level, str) for level in met):
            words: Counter[str] = Counter()
            for level, rows in self._rows.items():
                words[str(level)] += rows
            spelling = merged_spellings(name, words, notes)
            met = [spelling.get(str(level), str(level)) for level in met]
        levels = sorted(set(met))
        # Partitions that each found their own categories sorted them, which declares nothing.
        if len(self._orders) == 1 or any(list(order) != sorted(order) for order in self._orders):
            declared = dict.fromkeys(level for order in self._orders for level in order)
            levels = [level for level in declared if level in self._numbers]
        codes = {level: code for code, level in enumerate(levels)}
        return tuple(levels), np.array([codes[level] for level in met], float)
