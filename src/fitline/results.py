"""`Fit`: what `fitline.fit` returns."""

from __future__ import annotations

from functools import partial
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np

from fitline.errors import FitlineError, listed
from fitline.fitting.options import INTERVAL_METHODS
from fitline.inference import prediction
from fitline.inference.wald import p_values, wald_intervals
from fitline.tables import open_table

if TYPE_CHECKING:
    from pathlib import Path

    import polars as pl
    from matplotlib.figure import Figure

    from fitline.engines.problem import History
    from fitline.fitting.training import Training
    from fitline.inference.estimates import Estimate
    from fitline.inference.record import Record
    from fitline.notes import Note


def _statistic(name: str, meaning: str) -> Any:
    return property(lambda fit: getattr(fit._record.statistics, name), doc=meaning)


class Fit:
    """A fitted formula. `print` it for a summary."""

    def __init__(self, record: Record, training: Training | None = None, name: str | None = None) -> None:
        self._record, self._training = record, training
        self.name = name or record.formula.text

    rss: float = _statistic("rss", "The (weighted) residual sum of squares; chi-square if `sigma` was given.")
    r_squared: float = _statistic(
        "r_squared", "The share of variation explained; McFadden's for a classifier."
    )
    loglik: float = _statistic("loglik", "The log-likelihood; NaN for a loss that is not one.")
    aic: float = _statistic("aic", "Akaike's information criterion.")
    bic: float = _statistic("bic", "The Bayesian information criterion.")
    cost: float = _statistic("cost", "The mean loss, without any penalty.")
    n_used: int = _statistic("n_used", "The rows that took part.")
    dof: int = _statistic("dof", "The residual degrees of freedom.")

    def _by_name(self, values: np.ndarray) -> dict[str, float]:
        return dict(zip(self._record.model.names, values.tolist(), strict=True))

    @property
    def params(self) -> dict[str, float]:
        """The fitted values, in formula order."""
        return self._by_name(self._record.values)

    @property
    def stderr(self) -> dict[str, float]:
        """Standard errors; NaN where undefined."""
        return self._by_name(self._record.errors)

    @property
    def pvalues(self) -> dict[str, float]:
        """Two-sided, for each parameter being zero."""
        return self._by_name(p_values(self._record))

    @property
    def cov(self) -> np.ndarray:
        """The covariance of the parameters."""
        return self._record.covariance

    @property
    def converged(self) -> bool:
        return self._record.converged

    @property
    def notes(self) -> list[Note]:
        """The verdict. A good fit has none."""
        return list(self._record.notes)

    @property
    def classes(self) -> list[Any]:
        """A classifier's labels, in the order of `predict_proba`. Of two, the second is the positive one."""
        return list(self._record.classes)

    @property
    def validation(self) -> dict[str, float]:
        """The cross-validated figures, if `folds` was given."""
        return dict(self._record.validation)

    @property
    def residuals(self) -> np.ndarray:
        """Observed less predicted, for each row used."""
        return self._trained("residuals").residuals()

    @property
    def history(self) -> History:
        """`.cost` and `.params` at each epoch or iteration, before its step."""
        return self._trained("history").history

    @property
    def importance(self) -> dict[str, float]:
        """How far each column moves the right side as it varies over the data, in any units of its own."""
        from fitline.inference.importance import importance_of

        record = self._record
        if record.importance is None:
            record.importance = importance_of(record, self._trained("importance").sample)
        return dict(record.importance)

    def conf_int(self, level: float = 0.95, method: str = "wald") -> dict[str, tuple[float, float]]:
        """Intervals by `"wald"`, `"profile"` likelihood or seeded `"bootstrap"`."""
        record = self._record
        if method == "wald":
            return wald_intervals(record, level)
        if method not in INTERVAL_METHODS:
            raise FitlineError(f"method must be one of {listed(INTERVAL_METHODS)}.")
        if (level, method) == (0.95, record.interval_method):
            return dict(record.intervals)
        training = self._trained(f"a {method} interval")
        if record.l1 or record.l2 or not record.converged:
            raise FitlineError(f"A {method} interval needs a fit that converged, with no penalty.")
        from fitline.fitting.bootstrap import bootstrap_intervals
        from fitline.fitting.profile import profile_intervals

        if method == "profile":
            task = training.checked()
            return task.dataset.source.run(partial(profile_intervals, record, task, level))
        return bootstrap_intervals(record, training.checked(), training.solution, level)

    def _rows(self, new: Any, reading: dict[str, Any], with_weights: bool = False) -> prediction.NewRows:
        mentioned = frozenset(variable.source for variable in self._record.variables)
        rows = prediction.new_rows(
            self._record, open_table(new, mentioned=mentioned, **reading), with_weights
        )
        prediction.warn_if_extrapolating(self._record, rows)
        return rows

    def predict(self, new: Any, **reading: Any) -> np.ndarray:
        """One value or label per row of `new`, NaN where an input is missing.

        `reading` takes `sheet`, `decimal` and `date_order`, for a file.
        """
        return prediction.predict(self._record, self._rows(new, reading))

    def predict_proba(self, new: Any, **reading: Any) -> np.ndarray:
        """Rows × `classes` of probabilities."""
        if not self._record.classes:
            raise FitlineError(
                'Only a classifier has probabilities. Use predict, or fit with loss="logistic".'
            )
        return prediction.evaluate(self._record, self._rows(new, reading), self._record.loss.means).T

    def interval(
        self, new: Any, kind: str = "confidence", level: float = 0.95, **reading: Any
    ) -> tuple[np.ndarray, np.ndarray]:
        """`(low, high)` for the curve at each row, or with `kind="prediction"` for one new observation."""
        return prediction.interval(self._record, self._rows(new, reading, kind == "prediction"), kind, level)

    def derive(self, expression: str, level: float = 0.95) -> Estimate:
        """A quantity made from the parameters, such as `"log(2)/k"`, with its error."""
        from fitline.inference.estimates import derive

        return derive(self._record, expression, level)

    def solve(self, y: float, level: float = 0.95) -> list[Estimate]:
        """Each x in the data's range that gives `y`, with limits from the prediction band."""
        from fitline.inference.estimates import solve

        return solve(self._record, y, level)

    @property
    def equation(self) -> str:
        """The formula with the fitted numbers in it."""
        from fitline.display.equation import equation_of

        return equation_of(self._record)

    def summary(self) -> str:
        """The verdict, the equation, the parameters and the quality of the fit, as text."""
        from fitline.display.summary import summary_text

        return summary_text(self._record)

    def to_frame(self) -> pl.DataFrame:
        """One row per parameter."""
        from fitline.display.summary import parameter_frame

        return parameter_frame(self._record)

    def plot(self, kind: str = "fit", ax: Any = None, **options: Any) -> Figure:
        """Draw `"fit"`, `"residuals"`, `"importance"`, `"learning"`, `"cost"` or `"rates"`."""
        from fitline.display.plots import plot

        return plot(self._record, self._training, kind, ax, **options)

    def report(self, path: str | PathLike[str]) -> None:
        """Write one self-contained HTML file."""
        from fitline.display.report import write_report

        write_report(self._record, self._trained("a report"), path)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model as JSON, without its rows. `fitline.load` reads it."""
        from fitline.inference.saving import save

        inputs: tuple[Path, ...] = ()
        if self._training is not None:
            inputs, self._record.importance = self._training.task.dataset.paths, self.importance
        save(self._record, path, inputs)

    def _trained(self, need: str) -> Training:
        if self._training is None:
            raise FitlineError(
                f"A loaded model keeps no training rows, which {need} needs. Fit the data again."
            )
        return self._training

    def __str__(self) -> str:
        return self.summary()

    def __repr__(self) -> str:
        return f"<Fit {self.equation}>"

    def _repr_html_(self) -> str:
        from fitline.display.summary import summary_html

        return summary_html(self._record)
