"""The directions in which a linear classifier or count model can go on improving for ever.

Each row has margins: its own class's score less each other class's. A direction that raises some
margins and lowers none separates the data. Margins that must cancel one another are pinned at zero,
and the search goes on among the directions that leave them alone. Only the worst rows are gathered
from each pass, and a direction is returned only after a pass has found no row against it.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial

import numpy as np

from fitline.engines.problem import Problem, curvature_of
from fitline.engines.scores import evaluator, offset_of
from fitline.formula.derivatives import derivative
from fitline.formula.expression import ONE, ZERO, Expr, substitute, total
from fitline.formula.losses import F, Loss, Y
from fitline.kernels.rows import NO_MATRIX, Rows
from fitline.models.model import Model
from fitline.solvers.margin import widest_margin

_DOUBT = 1e-4  # a fit that leaves this chance to the wrong class has not separated it
_UNMOVED = 1e-8  # a margin's change, along a direction that changes the scores by about 1
_MOST_PASSES = 200

Evaluate = Callable[[Rows], np.ndarray]


@lru_cache(maxsize=64)
def _margins(loss: Loss) -> tuple[Expr, ...]:
    if loss.family == "counts":  # only a count of zero lets its rate fall for ever
        return -F, Y.call("gt", 0) * F
    if len(loss.scores) == 1:
        return ((2 * Y - 1) * F,)
    own = total(Y.call("eq", k) * score for k, score in enumerate(loss.scores, 1))
    return tuple(own - score for score in (ZERO, *loss.scores))


@lru_cache(maxsize=64)
def _overlap_probe(loss: Loss) -> Loss:
    """Its curvature is flat in just the directions that change no margin still in doubt."""
    doubted = [mean.call("gt", _DOUBT) for mean in loss.means]
    if loss.family == "counts":
        pairs = [doubted[0].call("max", Y.call("gt", 0))]
    else:
        live = [flag.call("max", Y.call("eq", k)) for k, flag in enumerate(doubted)]
        pairs = [
            live[k] * ((k == m) * total(live) - live[m]) for k in range(1, len(live)) for m in range(1, k + 1)
        ]
    return loss._replace(value=ZERO, slopes=(ZERO,) * len(loss.scores), curvatures=tuple(pairs))


def unsettled(problem: Problem, point: np.ndarray, axes: np.ndarray) -> np.ndarray:
    """The mixtures of `axes` that may separate, given where Newton's method ended on these rows."""
    probe = replace(problem, loss=_overlap_probe(problem.loss), weight=ONE)
    doubt, mixtures = np.linalg.eigh(axes @ curvature_of(probe.summarise(point), len(point)) @ axes.T)
    return mixtures.T[doubt < 1e-10 * problem.source.count]


@dataclass(slots=True)
class Cone:
    """The separating directions. They lie in the span of `basis`, which narrows as rows rule some out."""

    problem: Problem
    sample: Problem  # looked through first
    axes: np.ndarray  # directions that give uncorrelated scores of mean square 1
    basis: np.ndarray  # orthonormal mixtures of the axes
    gathered: np.ndarray = field(default_factory=lambda: NO_MATRIX)  # each margin's change along the axes

    def direction(self, metric: np.ndarray | None = None) -> np.ndarray | None:
        """The shortest that raises by 1 every margin that can rise, or None if none can.

        The rows of `metric` are the mixtures of length 1, for a cone that is known to need no narrowing.
        """
        self.gathered = self.gathered.reshape(-1, len(self.axes))
        enough = 0.5 if metric is None else 1 - 1e-6
        for _ in range(_MOST_PASSES):
            direction = self._for_gathered(metric)
            if direction is None:
                return None
            short = self._short_margins(self.sample, direction, enough)
            if not len(short) and self.sample is not self.problem:
                short = self._short_margins(self.problem, direction, enough)
            if not len(short):
                return direction if direction.any() else None
            self.gathered = np.vstack((self.gathered, short @ self.axes.T))
        return None

    def _for_gathered(self, metric: np.ndarray | None) -> np.ndarray | None:
        while len(self.basis):
            moved = self.gathered[np.linalg.norm(self.gathered @ self.basis.T, axis=1) > _UNMOVED / 2]
            if not len(moved):
                return np.zeros(self.problem.model.size)
            units = self.basis if metric is None else metric
            mixture, tight = widest_margin(moved @ units.T, 1e-10 if metric is None else 1e-15)
            if mixture is not None:
                return mixture @ units @ self.axes
            if metric is not None:
                break
            _, sizes, turned = np.linalg.svd(tight)
            self.basis = turned[np.count_nonzero(sizes > 1e-8 * sizes[0]) :] @ self.basis
        return None

    def distance(self, point: np.ndarray, direction: np.ndarray, margin: float) -> tuple[float, int]:
        """How far to go until the least margin that `direction` moves is `margin`; and the rows moved."""
        problem = self.problem
        now = evaluator(problem, point, *_margins(problem.loss))
        measure = partial(_distance, now, self._changes(direction), margin)
        distances, counts = zip(*problem.source.map(measure, 8 * problem.model.size), strict=True)
        return max(distances), sum(counts)

    def _changes(self, direction: np.ndarray) -> Evaluate:
        loss, offset = self.problem.loss, offset_of(self.problem.model.predictor)
        bare = {score: score - offset for score in loss.scores}
        return evaluator(self.problem, direction, *(substitute(margin, bare) for margin in _margins(loss)))

    def _short_margins(self, part: Problem, direction: np.ndarray, enough: float) -> np.ndarray:
        """The derivatives of the least margins, among those that the span can move."""
        model, loss, most = part.model, part.loss, 100 + 4 * len(self.basis)
        mixture = np.random.default_rng(0).normal(size=len(self.basis))  # moves all that can
        anywhere = self._changes(mixture / np.linalg.norm(mixture) @ self.basis @ self.axes)
        signs = evaluator(part, direction, *(derivative(m, by) for m in _margins(loss) for by in loss.scores))
        gather = partial(_least, model, self._changes(direction), anywhere, signs, enough, most)
        margins, slopes = np.empty(0), np.empty((0, model.size))
        for more, their_slopes in part.source.map(gather, 8 * model.size, most * model.size):
            margins, slopes = np.append(margins, more), np.vstack((slopes, their_slopes))
            kept = margins.argsort(kind="stable")[: 8 * most]
            margins, slopes = margins[kept], slopes[kept]
        return slopes


def _least(
    model: Model, changes: Evaluate, anywhere: Evaluate, signs: Evaluate, enough: float, most: int, rows: Rows
) -> tuple[np.ndarray, np.ndarray]:
    margins = changes(rows)
    suspects = np.flatnonzero((margins < enough).any(axis=0))
    if len(suspects) < rows.count // 4:
        rows, margins = rows.take(suspects + rows.first), margins[:, suspects]
    margins, marks = margins.ravel(), anywhere(rows).ravel()
    short = np.flatnonzero((margins < enough) & (np.abs(marks) > _UNMOVED))
    if not len(short):
        return margins[:0], np.empty((0, model.size))
    short = short[np.unique(marks[short], return_index=True)[1]]  # rows that are alike within the span, once
    short = short[margins[short].argsort()[:most]]
    which, where = np.divmod(short, rows.count)
    chosen, each = rows.take(where + rows.first), np.arange(len(short))
    by_score = signs(chosen).reshape(-1, len(model.predictor.scores), len(short))[which, :, each]
    slopes = by_score[:, :, None] * model.jacobian(chosen, np.zeros(model.size))[:, None]
    return margins[short], slopes.reshape(len(short), -1)


def _distance(now: Evaluate, changes: Evaluate, margin: float, rows: Rows) -> tuple[float, int]:
    rates = changes(rows)
    moved = rates > 0.25
    return np.max((margin - now(rows)[moved]) / rates[moved], initial=-np.inf), int(moved.any(axis=0).sum())
