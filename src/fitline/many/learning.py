"""Starts learnt from the batch itself.

A few curves are searched alone, and their solutions seed a library. Each other curve starts from the
candidate that suits it best, and if it ends well joins the library. Curves that look doubtful try
larger libraries; the most doubtful are searched alone, for as long as that finds anything better.
"""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fitline.engines.batch import COST, DROP
from fitline.engines.problem import Solution
from fitline.engines.source import spread_out
from fitline.fitting.verdict import BARELY_DETERMINED
from fitline.many.batch import Batch, descend_each, store
from fitline.many.forms import folds
from fitline.many.library import Library
from fitline.many.screens import ROUNDING, STREAKY, is_noise, is_regular, significance, with_margin
from fitline.many.stacks import Stack
from fitline.search.draws import dice
from fitline.search.landscape import SAME_COST
from fitline.search.soundness import chance_gain
from fitline.solvers.newton import CONVERGED, NOT_FINITE

_PILOT = 768  # curves on which the library grows before the rest meet it
_SEEDS, _PATIENCE = 3, 6  # curves searched alone
_FEW, _MANY = 96, 384  # candidates
_WIDE_LIBRARIES = 2
_ROUGH_STEPS, _ROUGH_TOLERANCE = 12, 1e-6
_BLANK, _REAL, _CONVINCING = 20, 50, 100  # of significance


@dataclass(eq=False)
class Learner:
    batch: Batch
    found: np.ndarray  # every curve's best record so far, improved in place
    search: Callable[[int], Solution | None]  # fits one curve alone

    def __post_init__(self) -> None:
        self.searched, self.improved = np.zeros((2, len(self.found)), dtype=bool)
        self._seeds = itertools.count(1)

    def improve(self, wanted: np.ndarray, pinned: np.ndarray) -> None:
        """Find the best fit of the `wanted` curves, from starts that keep what is not NaN in `pinned`."""
        self._pinned, indices = pinned, np.flatnonzero(wanted)
        pilot = np.zeros_like(wanted)
        pilot[indices[spread_out(len(indices), _PILOT)]] = True
        if not len(self._learnt()):
            self._search(indices[spread_out(len(indices), _SEEDS)])
        for scope in (pilot, wanted & ~pilot):
            untried, count = scope, _PATIENCE
            while untried.any():
                doubtful = self._sweep(untried)
                again = self._search(self._most_doubtful(doubtful & ~self._settled(), count))
                untried, count = doubtful & again, 2 * count

    def _settled(self) -> np.ndarray:
        """Curves that are doubtful by too little to repay a search."""
        found = self.found
        chance = np.minimum(math.sqrt(2 * math.log(len(found) + 10)), 0.55 * np.sqrt(self.batch.used))
        plain = (found["streak"] < chance) & (found["status"] == CONVERGED)
        return (
            plain & (significance(found, self.batch.dof) > _REAL) & (found["inflation"] < BARELY_DETERMINED)
        )

    def is_doubtful(self, chosen: np.ndarray) -> np.ndarray:
        found = self.found
        weak = ~(significance(found, self.batch.dof) > _CONVINCING)
        streaky = (found["streak"] > 1.8) & (found["rss"] > ROUNDING * found["variation"])
        return chosen & ~self.searched & (weak | streaky | ~is_regular(found))

    def _learnt(self) -> np.ndarray:
        """Which curves have a solution worth copying: the soundest kind that there is."""
        found, finite = self.found, self.found["status"] != NOT_FINITE
        real = finite & (significance(found, self.batch.dof) > _REAL)
        regular = real & is_regular(found)
        sound = regular & (self.searched | (found["streak"] < STREAKY))
        return np.flatnonzero(
            next((kind for kind in (sound, regular, real) if kind.any()), self.searched & finite)
        )

    def _sweep(self, chosen: np.ndarray) -> np.ndarray:
        """Try ever wider libraries, and again while that teaches much. Returns the curves still in doubt."""
        while learnt := len(self._learnt()):
            for count in (_FEW, _MANY):
                if chosen.any() and (count == _FEW or len(self._learnt()) > _FEW):
                    self._try(self._examples(count), chosen)
                    chosen = self.is_doubtful(chosen)
            # Where a full library finds nothing at all, there is seldom anything to find.
            blank = is_noise(self.found, self.batch.dof, _BLANK) & (learnt > _FEW)
            for _ in range(_WIDE_LIBRARIES):
                if (chosen & ~blank).any():
                    self._try(_around(self._examples(_PILOT), next(self._seeds)), chosen & ~blank)
                    chosen = self.is_doubtful(chosen)
            if not chosen.any() or learnt > _MANY or len(self._learnt()) < 1.1 * learnt:
                break
        return self.is_doubtful(chosen)

    def _examples(self, count: int) -> np.ndarray:
        learnt = self._learnt()
        return self.found["point"][learnt[spread_out(len(learnt), count)]]

    def _try(self, candidates: np.ndarray, chosen: np.ndarray) -> None:
        batch = self.batch
        candidates = np.where(np.isnan(self._pinned), batch.problem.within_bounds(candidates), self._pinned)
        # A wave faster than any that the search itself has found may only be an alias.
        fastest = folds(batch, self.found["point"][self.searched]).max(axis=1, keepdims=True, initial=0)
        plain = (folds(batch, candidates) <= fastest).all(axis=0)
        library = Library(batch.problem, batch.grid, candidates[plain] if plain.any() else candidates)
        batch.each(lambda stack: self._attempt(stack, library.best_for(stack)), chosen & ~self.searched)

    def _standing(self, stack: Stack) -> dict[str, np.ndarray]:
        """What an attempt has to beat. Whole records are slow to copy."""
        return {name: self.found[name][stack.members] for name in ("cost", "status", "inflation")}

    def _attempt(self, stack: Stack, starts: np.ndarray) -> None:
        """Most second attempts lead nowhere better, and a few rough steps show it."""
        before = self._standing(stack)
        if np.isfinite(before["cost"]).any():
            starts, outcomes, *_ = descend_each(
                self.batch.problem, stack, starts, _ROUGH_STEPS, _ROUGH_TOLERANCE
            )
            allowance = np.where(is_regular(before), 1 - SAME_COST, 1 + chance_gain(stack.points))
            promising = outcomes[:, COST] - outcomes[:, DROP] < before["cost"] * allowance
            stack, starts = stack.take(promising), starts[promising]
        if len(starts):
            self._offer(stack, starts)

    def _offer(self, stack: Stack, starts: np.ndarray) -> np.ndarray:
        """Keep what these starts lead to, where it is better; and return which curves gained."""
        records, members = self.batch.polish(stack, starts), stack.members
        before = self._standing(stack)
        # An irregular minimum must beat a regular one by more than an accident could.
        handicap = (1 + chance_gain(stack.points)) ** (is_regular(before).astype(int) - is_regular(records))
        better = with_margin(records["cost"] * handicap, records["variation"]) < before["cost"]
        store(self.found, members, records, better)
        self.improved[members[better]] = True
        return better

    def _most_doubtful(self, doubtful: np.ndarray, count: int) -> np.ndarray:
        """By turns, those with the longest streaks and the largest costs."""
        indices = np.flatnonzero(doubtful)
        ranks = [(-self.found[name][indices]).argsort(kind="stable").argsort() for name in ("streak", "cost")]
        return indices[np.minimum(*ranks).argsort(kind="stable")[:count]]

    def _search(self, indices: np.ndarray) -> bool:
        """Fit some curves alone. Returns whether that found any real curve that the library had missed."""
        starts, chosen = np.empty_like(self.found["point"]), np.zeros_like(self.searched)
        for index in indices.tolist():
            if (solution := self.search(index)) is not None:
                starts[index], chosen[index] = solution.point, True
        self.searched[indices] = True
        gained = self.batch.flags(lambda stack: self._offer(stack, starts[stack.members]), chosen)
        records, dof = self.found[gained], self.batch.dof[gained]
        return bool(((significance(records, dof) > _REAL) & (records["status"] == CONVERGED)).any())


def _around(points: np.ndarray, seed: int) -> np.ndarray:
    """Draws from a box somewhat wider than `points` fill: by turns on a log scale and an even one."""
    low, middle, high = np.quantile(points, (0.01, 0.5, 0.99), axis=0)
    rolls = 1.6 * dice(len(low), _MANY, seed).T - 0.3
    one_sign = low * high > 0
    with np.errstate(all="ignore"):
        ratio = np.abs(np.log(high / low)).clip(min=1)
        geometric = np.sign(middle) * np.sqrt(low * high) * np.exp(ratio * (rolls - 0.5))
    even = low + (high - low) * rolls
    return np.where(one_sign & ((seed % 2 == 1) | (even * middle <= 0)), geometric, even)
