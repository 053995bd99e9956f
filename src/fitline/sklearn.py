"""`Regressor` and `Classifier`: fitline as scikit-learn estimators."""

import math
import warnings
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from scipy.special import expit, softmax

from fitline.api import solved
from fitline.errors import DataError, FitlineError, FitWarning, FormulaError, counted, missing_extra
from fitline.fitting.loading import load_whole
from fitline.fitting.options import Options, read_options
from fitline.fitting.task import open_and_bind, pose, task_for
from fitline.formula.parser import parse_formula
from fitline.inference.prediction import evaluate, mean_of, new_rows
from fitline.models.design import INTERCEPT
from fitline.models.row_space import equally_spread, row_space
from fitline.notes import WARNING_CODES
from fitline.results import Fit
from fitline.tables import Column
from fitline.tables.arrays import ArrayTable

try:
    from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d, validate_data
except ImportError as error:

    class _MissingExtra(FitlineError, ImportError):
        pass

    raise _MissingExtra(*missing_extra("sklearn", "fitline.sklearn").args) from error

__all__ = ["Classifier", "Regressor"]

_WEIGHTS = "sample weight"
_MISSING = "Input X contains NaN in a column that the formula uses. Put an imputer before this step."


class _Table(ArrayTable):
    """Also takes a column that is already coded."""

    def __init__(self, columns: Mapping[str, Any]) -> None:
        super().__init__(columns, None, None)

    def _convert(self, name: str, values: Any, category: bool) -> Column:
        return values if isinstance(values, Column) else super()._convert(name, values, category)


class _Estimator(BaseEstimator):
    def __init__(
        self,
        formula: str | None = None,
        *,
        loss: str | None = None,
        l1: float = 0.0,
        l2: float = 0.0,
        fit_intercept: bool = True,
        start: Mapping[str, float] | None = None,
        bounds: Mapping[str, tuple[float | None, float | None]] | None = None,
        fixed: Mapping[str, float] | None = None,
        threads: int | None = None,
    ) -> None:
        self.formula, self.loss, self.l1, self.l2, self.fit_intercept = formula, loss, l1, l2, fit_intercept
        self.start, self.bounds, self.fixed, self.threads = start, bounds, fixed, threads

    def __getstate__(self) -> dict[str, Any]:
        """The training rows stay behind."""
        state = dict(super().__getstate__())
        return state | {"fit_": Fit(self.fit_._record)} if "fit_" in state else state

    def _columns(self, X: Any, reset: bool) -> dict[str, Any]:
        """One block for a linear model. For a formula, a frame's own columns, or else x0, x1, ..."""
        names = list(getattr(X, "columns", ())) if self.formula is not None else []
        if names and all(isinstance(name, str) for name in names):
            validate_data(self, X, reset=reset, skip_check_array=True)
            columns = [X[name] for name in names]
        else:
            is_ready = _is_finite_array(X, 2) and X.dtype == float
            X = validate_data(self, X, reset=reset, skip_check_array=is_ready, dtype=float)
            if self.formula is None:
                return {"X": X}
            columns = X.T
        default = [f"x{j}" for j in range(len(columns))]
        return dict(zip(getattr(self, "feature_names_in_", default), columns, strict=True))

    def _targets(self, y: Any, dtype: type | None) -> np.ndarray:
        if y is None:
            raise DataError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        if _is_finite_array(y, 1):
            return y
        return column_or_1d(check_array(y, ensure_2d=False, dtype=dtype, input_name="y"), warn=True)

    def _fit(self, columns: dict[str, Any], y: Any, sample_weight: Any, **given: Any) -> np.ndarray:
        """Sets `fit_`. Returns the intercept and then the coefficients, in a row for each score."""
        given |= {name: getattr(self, name) for name in ("l1", "l2", "start", "bounds", "fixed", "threads")}
        if sample_weight is not None:
            count = len(next(iter(columns.values())))
            columns[_WEIGHTS], given["weights"] = _checked_weights(sample_weight, count), _WEIGHTS
        options, axes = read_options(given), None
        if self.formula is None:
            self.fit_, axes = self._fit_linear(columns | {"y": y}, options)
        else:
            text, response = _with_response(self.formula, columns)
            task = pose(text + " - 1" * (not self.fit_intercept), _Table(columns | {response: y}), options)
            if task.dataset.missing:
                raise DataError(_MISSING)
            if task.design is None and not self.fit_intercept:
                raise FormulaError(
                    "A formula with parameters has no intercept to drop. Leave fit_intercept out."
                )
            self.fit_ = solved(task)
        record = self.fit_._record
        for note in record.notes:  # whoever chose no formula expects a plane to miss something
            if note.code in WARNING_CODES and (self.formula is not None or note.code != "poor_fit"):
                warnings.warn(note.message, FitWarning, stacklevel=3)
        values = record.values.reshape(len(record.loss.scores), -1)
        if record.design is None or record.design.labels[0] != INTERCEPT:
            values = np.hstack((np.zeros((len(values), 1)), values))
        return values if axes is None else np.hstack((values[:, :1], values[:, 1:] @ axes.T))

    def _fit_linear(self, columns: dict[str, Any], options: Options) -> tuple[Fit, np.ndarray | None]:
        """If the columns are dependent, the fit is of X along the axes that are returned with it."""

        def fitted(X: np.ndarray) -> Fit:
            text = "y ~ " + ("X" if X.size else "1") + " - 1" * (not self.fit_intercept)
            table, formula = open_and_bind(text, _Table(columns | {"X": X}), options)
            return solved(task_for(formula, load_whole(table, formula, options), options))

        X, weights = columns["X"], columns.get(_WEIGHTS)
        if options.penalised or options.bounds or options.fixed:
            return fitted(X), None
        options.start = {}  # none is needed, and its names would not suit the axes
        count = len(X) if weights is None else np.count_nonzero(weights)
        fit = fitted(X) if count >= X.shape[1] + self.fit_intercept else None
        if fit and not any(note.code == "undetermined" for note in fit.notes):
            return fit, None
        used = X if weights is None else X[weights > 0]
        axes = row_space(used, self.fit_intercept)
        if fit and axes.shape[1] == X.shape[1]:
            return fit, None
        if isinstance(self, Classifier):  # separated classes get the widest margin in standardised units
            axes = equally_spread(used, axes)
        message = (
            f"X has {counted(X.shape[1], 'column')} but rank {axes.shape[1]}, so many coefficients fit "
            "equally well. These are the minimum-norm ones. Consider a penalty, such as l2=0.01."
        )
        warnings.warn(message, FitWarning, stacklevel=4)
        return fitted(X @ axes), axes

    def _scores(self, X: Any) -> np.ndarray:
        """The right side: one value for each row, or for softmax a row of them for each class."""
        check_is_fitted(self, "fit_")
        columns, record = self._columns(X, reset=False), self.fit_._record
        if self.formula is None:
            scores = self.coef_ @ columns["X"].T + np.asarray(self.intercept_)[..., None]
        else:
            scores = _for_each_class(evaluate(record, new_rows(record, _Table(columns)), record.loss.scores))
            if np.isnan(scores).any():
                raise DataError(_MISSING + " Else the formula is undefined on some row.")
        return scores[0] if scores.shape[:-1] == (1,) else scores


class Regressor(RegressorMixin, _Estimator):
    """A linear model of every column, or any `formula`: `"a*exp(-k*x0) + c"`, `"area + district"`.

    A formula names a frame's columns, or an array's as x0, x1, ... Other options are as for `fitline.fit`.
    Once fitted it has `intercept_`, `coef_` (the other parameters, in formula order) and `fit_`, the `Fit`.
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        if self.loss == "logistic":
            raise FitlineError("The logistic loss is for classes. Use fitline.sklearn.Classifier.")
        columns = self._columns(X, reset=True)
        (values,) = self._fit(columns, self._targets(y, float), sample_weight, loss=self.loss)
        self.intercept_, self.coef_ = float(values[0]), values[1:].copy()
        return self

    def predict(self, X: Any) -> np.ndarray:
        scores = self._scores(X)
        return mean_of(self.fit_._record, scores)


class Classifier(ClassifierMixin, _Estimator):
    """Logistic regression, or softmax past two classes. Its options and attributes are as for `Regressor`.

    As in scikit-learn, `coef_` has one row for two classes. Past two it has one for each, summing to zero.
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        if self.loss not in (None, "logistic"):
            raise FitlineError("A Classifier has the logistic loss. For another, use a Regressor.")
        columns, y = self._columns(X, reset=True), self._targets(y, None)
        if y.dtype.kind != "i":
            check_classification_targets(y)
        counted_rows = slice(None) if sample_weight is None else _checked_weights(sample_weight, len(y)) > 0
        classes = np.unique(y[counted_rows])
        if len(classes) < 2:
            raise DataError(f"y has only one class ({classes[0]}), so there is no boundary to find.")
        labels = (classes.astype(int) if classes.dtype.kind == "f" else classes).tolist()
        codes = np.minimum(classes.searchsorted(y), len(classes) - 1)  # another class's rows have no weight
        response = Column("y", codes.astype(float), "category", tuple(labels))
        values = self._fit(columns, response, sample_weight, positive=labels[1] if len(labels) == 2 else None)
        self.classes_, values = classes, _for_each_class(values)
        self.intercept_, self.coef_ = values[:, 0].copy(), values[:, 1:].copy()
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        return self._scores(X).T

    def predict_proba(self, X: Any) -> np.ndarray:
        scores = self._scores(X)
        return (expit(np.array((-scores, scores))) if scores.ndim == 1 else softmax(scores, axis=0)).T

    def predict_log_proba(self, X: Any) -> np.ndarray:
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    def predict(self, X: Any) -> np.ndarray:
        scores = self._scores(X)
        return self.classes_[scores.argmax(axis=0) if scores.ndim == 2 else (scores > 0).astype(np.intp)]


def _is_finite_array(given: Any, dimensions: int) -> bool:
    """The usual case, in which scikit-learn's own check would be much of a small fit's time."""
    if type(given) is not np.ndarray or given.ndim != dimensions or given.dtype.kind not in "fi":
        return False
    return given.size > 0 and math.isfinite(np.einsum(given, range(dimensions), []))


def _for_each_class(scores: np.ndarray) -> np.ndarray:
    """Our softmax holds the first class at zero. scikit-learn's has the classes sum to zero."""
    if len(scores) == 1:
        return scores
    scores = np.vstack((np.zeros(scores.shape[1]), scores))
    return scores - scores.mean(axis=0)


def _with_response(formula: str, columns: Mapping[str, Any]) -> tuple[str, str]:
    """The whole formula, and the name that it gives to y."""
    if "~" not in formula:
        response = "y"
        while response in columns:
            response += "_"
        return f"{response} ~ {formula}", response
    left, _ = parse_formula(formula)
    if left.op != "name":
        raise FormulaError(
            "Left of ~ there can only be a name for y. To transform y, use TransformedTargetRegressor."
        )
    return formula, left.value


def _checked_weights(given: Any, count: int) -> np.ndarray:
    weights = check_array(given, ensure_2d=False, dtype=float, input_name="sample_weight")
    if weights.shape != (count,) or weights.min() < 0 or not weights.any():
        raise DataError("sample_weight must hold one weight for each row: none negative, and not all zero.")
    return weights
