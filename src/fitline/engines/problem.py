"""What is to be minimised, and what a solver hands back."""

import math
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial, reduce
from operator import iadd
from typing import NamedTuple

import numpy as np

from fitline.engines.source import Source
from fitline.engines.threads import InMemory
from fitline.formula.expression import Expr
from fitline.formula.losses import SCALE, Loss
from fitline.kernels.passes import summarise_rows
from fitline.kernels.rows import NO_MATRIX, NO_VECTOR, Rows, Spread
from fitline.kernels.summary import GRADIENT, summary_length
from fitline.models.model import Model
from fitline.models.objective import Objective, for_rows, objective_for
from fitline.notes import Note
from fitline.solvers.newton import CONVERGED, HELD, L1, L2, LOWER, UPPER


@dataclass(slots=True, eq=False)
class Problem:
    """The sum over the source's rows of weight·loss(response, model), within `constraints`.

    Points and constraints are in the model's own coordinates. Vary one with `dataclasses.replace`.
    """

    model: Model
    loss: Loss
    source: Source
    response: Expr
    weight: Expr
    constraints: np.ndarray  # LOWER, UPPER, L1, L2, HELD × parameters; copy it before a change
    magnitude: float  # of weight·response², summed: it sets the level of rounding
    scale: float = 1.0  # the loss's SCALE
    variation: float = 0.0  # of the response about its mean, squared and summed, unweighted

    @property
    def objective(self) -> Objective:
        return objective_for(self.model.predictor, self.loss, self.response, self.weight)

    @property
    def quadratic(self) -> bool:
        """Whether one Newton step solves it."""
        return self.loss.family == "squared" and self.model.predictor.linear

    @property
    def penalised(self) -> bool:
        return not self._is_free and bool(self.constraints[L1 : L2 + 1].any())

    @property
    def _is_free(self) -> bool:
        """A quick test that most problems pass."""
        return self.constraints is unconstrained(self.constraints.shape[1])

    def inputs(self, point: np.ndarray) -> np.ndarray:
        return np.concatenate((point, self.model.settings, (self.scale,)))

    def within_bounds(self, points: np.ndarray) -> np.ndarray:
        if self._is_free:
            return points.copy()
        return np.minimum(np.maximum(points, self.constraints[LOWER]), self.constraints[UPPER])

    def holding(self, held: np.ndarray) -> "Problem":
        """The same, with more parameters held wherever they start."""
        constraints = self.constraints.copy()
        constraints[HELD, held] = 1
        return replace(self, constraints=constraints)

    def on_rows(self, rows: Rows) -> "Problem":
        """The same on other rows, with the penalty in proportion."""
        share = rows.count / self.source.count
        constraints = self.constraints.copy()
        constraints[[L1, L2]] *= share
        source = InMemory(rows, self.source.threads)
        magnitude, variation = self.magnitude * share, self.variation * share
        return replace(self, source=source, constraints=constraints, magnitude=magnitude, variation=variation)

    def on_sample(self, count: int) -> "Problem":
        whole = count >= self.source.count and self.source.rows is not None
        return self if whole else self.on_rows(self.source.sample(count))

    def summarise(
        self,
        point: np.ndarray,
        with_curvature: bool = True,
        basis: np.ndarray = NO_MATRIX,
        residuals: np.ndarray = NO_VECTOR,
    ) -> np.ndarray:
        """One pass over the rows. `residuals` may be given to be filled if they are in memory."""
        objective, length = self.objective, summary_length(len(point), with_curvature)
        summarise = partial(
            _summarise, objective, self.inputs(point), basis, with_curvature, length, residuals
        )
        return reduce(iadd, self.source.map(summarise, objective.work, length))

    def expressions(self, *parts: Expr) -> tuple[Expr, ...]:
        """`parts` may use the loss's `y`, `f` and SCALE."""
        return for_rows(parts, self.model.predictor, self.loss, self.response, self.weight)

    def spreads(self, point: np.ndarray, *parts: Expr) -> list[Spread]:
        return self.source.spreads(
            self.expressions(*parts), (*self.model.predictor.leaves, SCALE), self.inputs(point)
        )

    def values(self, rows: Rows, point: np.ndarray, *parts: Expr) -> np.ndarray:
        return rows.values(
            self.expressions(*parts), (*self.model.predictor.leaves, SCALE), self.inputs(point)
        )


def _summarise(
    objective: Objective,
    inputs: np.ndarray,
    basis: np.ndarray,
    with_curvature: bool,
    length: int,
    residuals: np.ndarray,
    rows: Rows,
) -> np.ndarray:
    tape, summary = objective.tape, np.empty(length)
    summarise_rows(
        tape.code, tape.workspace(), rows.sources(tape), inputs, rows.first, rows.stop,
        objective.layout, basis, with_curvature, summary, residuals,
    )  # fmt: skip
    return summary


def gradient_of(summary: np.ndarray, size: int) -> np.ndarray:
    return summary[GRADIENT : GRADIENT + size]


def curvature_of(summary: np.ndarray, size: int) -> np.ndarray:
    """As a full, symmetric matrix."""
    lower = np.tril(summary[GRADIENT + size : GRADIENT + size + size * size].reshape(size, size))
    return lower + np.tril(lower, -1).T


@lru_cache(maxsize=64)
def unconstrained(size: int) -> np.ndarray:
    """Problems share it, and know it by identity: copy it before a change."""
    constraints = np.zeros((HELD + 1, size))
    constraints[LOWER], constraints[UPPER] = -math.inf, math.inf
    return constraints


class History(NamedTuple):
    """One row per iteration or epoch, each taken before its step."""

    cost: np.ndarray
    params: np.ndarray


@dataclass(slots=True, eq=False)
class Solution:
    """Where a solver ended, in the model's own coordinates."""

    point: np.ndarray
    cost: float  # summed over the rows, with any penalty
    status: int
    root: np.ndarray  # rootᵀ·root inverts the curvature; a parameter that is not free has a zero column
    inflation: float  # the largest variance inflation; infinite if the curvature is singular
    history: History  # of summed costs, and points
    residuals: np.ndarray | None = None  # observed less predicted, if the rows are in memory
    null_space: np.ndarray = field(default_factory=lambda: NO_MATRIX)  # rows: moves that change no prediction
    unbounded: tuple[str, ...] = ()  # the user's parameters that have no finite estimate, and so no error
    notes: tuple[Note, ...] = ()
    remarks: tuple[str, ...] = ()  # sentences for the summary that are no verdict
    patterns: dict[Problem, str | None] = field(
        default_factory=dict, init=False
    )  # `residuals.pattern`'s memory

    @property
    def converged(self) -> bool:
        return self.status == CONVERGED
