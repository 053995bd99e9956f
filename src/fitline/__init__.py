"""Fit lines, curves and decision boundaries to tables.

>>> import fitline
>>> print(fitline.fit("signal ~ a*exp(-k*t) + c", "decay.csv"))
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from fitline.errors import DataError, FitlineError, FitWarning, FormulaError
from fitline.notes import Note

if TYPE_CHECKING:
    from fitline.api import fit, load
    from fitline.inference.estimates import Estimate
    from fitline.many import FitTable, fit_many
    from fitline.ranking import Ranking, compare, suggest
    from fitline.results import Fit
    from fitline.scipy_compat import curve_fit
    from fitline.solvers.gradient_descent import GradientDescent
    from fitline.solvers.grid import GridSearch
    from fitline.teaching import cost, explain

# Imported when first used, so that `import fitline` loads neither Numba nor polars.
_HOMES = {
    "Estimate": "inference.estimates",
    "Fit": "results",
    "FitTable": "many",
    "GradientDescent": "solvers.gradient_descent",
    "GridSearch": "solvers.grid",
    "Ranking": "ranking",
    "compare": "ranking",
    "cost": "teaching",
    "curve_fit": "scipy_compat",
    "explain": "teaching",
    "fit": "api",
    "fit_many": "many",
    "load": "api",
    "suggest": "ranking",
}

__all__ = [
    "DataError", "Estimate", "Fit", "FitTable", "FitWarning", "FitlineError", "FormulaError",
    "GradientDescent", "GridSearch", "Note", "Ranking",
    "compare", "cost", "curve_fit", "explain", "fit", "fit_many", "load", "suggest",
]  # fmt: skip


def __getattr__(name: str) -> Any:
    if name == "sklearn":
        return import_module("fitline.sklearn")
    if name not in _HOMES:
        raise AttributeError(f"module 'fitline' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"fitline.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
