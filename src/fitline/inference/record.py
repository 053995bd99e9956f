"""The plain record of a finished fit. It holds no rows, and is all that a saved model keeps."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from fitline.formula.bound import Formula
from fitline.formula.losses import Loss
from fitline.kernels.rows import Spread
from fitline.models.design import Design
from fitline.models.encoding import Variable
from fitline.models.model import Model
from fitline.notes import Note


class Statistics(NamedTuple):
    """The quality of a fit, by R's conventions. What does not apply to its loss is NaN."""

    n_used: int
    dof: int
    cost: float  # the mean loss
    rss: float  # weighted; with `sigma` it is chi-square
    r_squared: float  # McFadden's, for a classifier
    loglik: float
    aic: float
    bic: float
    scale: float  # the standard deviation of a row of weight 1; for counts, the root of the dispersion


class ClassScores(NamedTuple):
    """How well a classifier does on some rows."""

    confusion: list[list[int]]  # observed × predicted
    accuracy: float
    log_loss: float
    auc: float  # past two classes, the mean of each against the rest


@dataclass(slots=True, eq=False)
class Record:
    formula: Formula
    variables: tuple[Variable, ...]
    ranges: dict[str, Spread]  # of each column, as encoded
    response_spread: Spread
    classes: tuple[Any, ...]  # empty for a numeric response; of two, the second is positive
    design: Design | None  # of a list of terms
    model: Model
    loss: Loss
    point: np.ndarray  # in the model's own coordinates
    root: np.ndarray  # rootᵀ·root is the covariance of `point`
    values: np.ndarray  # the user's parameters, in the order of `model.names`
    errors: np.ndarray  # NaN where undefined
    error_dof: float  # of the t distribution that goes with the errors; infinite for the normal
    statistics: Statistics
    converged: bool
    notes: tuple[Note, ...]
    fixed: tuple[str, ...] = ()
    at_bound: tuple[str, ...] = ()
    sigma: str | None = None
    weights: str | None = None
    l1: float = 0.0
    l2: float = 0.0
    remarks: tuple[str, ...] = ()  # sentences for the summary that are no verdict
    class_scores: ClassScores | None = None  # on the training rows
    validation: dict[str, float] = field(default_factory=dict)  # "folds", then each cross-validated figure
    interval_method: str = "wald"
    intervals: dict[str, tuple[float, float]] = field(default_factory=dict)  # at 95%, unless by Wald
    importance: dict[str, float] | None = None  # worked out when first asked for

    @property
    def predictors(self) -> tuple[Variable, ...]:
        """The columns that a prediction needs."""
        used = set(self.model.predictor.columns)
        return tuple(variable for variable in self.variables if variable.members[0] in used)

    @property
    def covariance(self) -> np.ndarray:
        """Of the user's parameters, with NaN in the row and column of an undefined error."""
        root = self.model.user_values(self.root)
        return root.T @ root + 0 * np.add.outer(self.errors, self.errors)
