"""The predictor, in the coordinates that the solvers use."""

from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from fitline.formula.bound import Formula
from fitline.formula.derivatives import derivative, overflow_safe
from fitline.formula.expression import ZERO, Expr, leaves, parameter, walk
from fitline.kernels.rows import NO_VECTOR, Rows


@dataclass(frozen=True, eq=False)
class Predictor:
    """What does not depend on the data's values, and so is shared between fits."""

    scores: tuple[Expr, ...]  # the right side; for softmax, one for each class but the first
    dense: tuple[Expr, ...]  # its derivatives by the parameters that are not levels of a category
    categories: tuple[tuple[Expr, Expr], ...]  # each one's slot (negative at the baseline) and multiplier
    parameters: tuple[Expr, ...]  # score by score; within one, the categories' first
    settings: tuple[Expr, ...] = ()

    @cached_property
    def width(self) -> int:
        return len(self.parameters) // len(self.scores)

    @cached_property
    def leaves(self) -> tuple[Expr, ...]:
        return self.parameters + self.settings

    @cached_property
    def columns(self) -> tuple[str, ...]:
        return leaves("column", *self.scores)

    @cached_property
    def linear(self) -> bool:
        only_compared = ZERO in self.dense and self.kinked
        return not leaves("parameter", *self.dense) and not only_compared

    @cached_property
    def kinked(self) -> bool:
        """Whether the cost can have its minimum at a corner, where the gradient is not zero."""
        parts = walk(*self.scores)
        return any(
            part.op in ("abs", "min", "max", "lt", "le", "gt", "ge") and leaves("parameter", part)
            for part in parts
        )


@dataclass(slots=True, eq=False)
class Model:
    """A predictor with its settings. The solvers' `point` maps linearly to the user's parameters."""

    predictor: Predictor
    names: tuple[str, ...]
    settings: np.ndarray
    to_user: Any = None  # a matrix, sparse if it is large; None where the two are the same
    places: np.ndarray | None = None  # for each name, its own coordinate in the point
    size: int = field(init=False)

    def __post_init__(self) -> None:
        self.size = len(self.names)

    def user_values(self, points: np.ndarray) -> np.ndarray:
        """The user's parameters, for one point or for each row of a matrix."""
        return points if self.to_user is None else (self.to_user @ points.T).T

    def point_for(self, values: np.ndarray) -> np.ndarray:
        """The inverse of `user_values`, for one set of values."""
        if self.to_user is None:
            return values.astype(float)
        return np.linalg.solve(self.to_user @ np.eye(self.size), values)

    def own_coordinate(self, name: str) -> tuple[int, float]:
        """Where a parameter is in the point, and the positive factor from there to the user's value.

        That is all there is to it only if the model was built to keep this parameter apart.
        """
        index = self.names.index(name)
        if self.places is None:
            return index, 1.0
        return int(self.places[index]), float(self.to_user[index, self.places[index]])

    def values(self, outputs: tuple[Expr, ...], rows: Rows, point: np.ndarray) -> np.ndarray:
        return rows.values(outputs, self.predictor.leaves, np.concatenate((point, self.settings)))

    def jacobian(self, rows: Rows, point: np.ndarray) -> np.ndarray:
        """Rows × parameters of one score, with categories written out: for a modest number of rows."""
        predictor = self.predictor
        dense = len(predictor.dense)
        values = self.values(predictor.dense + sum(predictor.categories, ()), rows, point)
        if not predictor.categories:
            return values.T
        matrix = np.zeros((rows.count, predictor.width))
        matrix[:, predictor.width - dense :] = values[:dense].T
        for slots, multipliers in zip(values[dense::2], values[dense + 1 :: 2], strict=True):
            used = np.flatnonzero(slots >= 0)
            matrix[used, slots[used].astype(int)] = multipliers[used]
        return matrix


@lru_cache(maxsize=512)
def _arithmetic_predictor(formula: Formula) -> Predictor:
    assert formula.predictor is not None
    score = overflow_safe(formula.predictor)
    parameters = tuple(map(parameter, formula.parameters))
    return Predictor((score,), tuple(derivative(score, by) for by in parameters), (), parameters)


def arithmetic_model(formula: Formula) -> Model:
    """The model of a formula with parameters."""
    return Model(_arithmetic_predictor(formula), formula.parameters, NO_VECTOR)
