"""The options of a fit, checked."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from numbers import Integral
from typing import Any

from fitline.errors import FitlineError, listed, nearest

INTERVAL_METHODS = ("wald", "profile", "bootstrap")


@dataclass(slots=True)
class Options:
    """See `fitline.fit`."""

    loss: str | None = None
    sigma: str | None = None
    weights: str | None = None
    start: Mapping[str, float] = field(default_factory=dict)
    bounds: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    fixed: Mapping[str, float] = field(default_factory=dict)
    search: bool = True
    l1: float = 0.0
    l2: float = 0.0
    positive: Any = None
    solver: Any = None
    learning_rate: float | None = None
    epochs: int | None = None
    folds: int | None = None
    intervals: str = "wald"
    threads: int | None = None
    scheduler: str | None = None
    sheet: str | None = None
    decimal: str | None = None
    date_order: str | None = None

    @property
    def weighting(self) -> str | None:
        """The column that weights the rows."""
        return self.weights if self.sigma is None else self.sigma

    @property
    def penalised(self) -> bool:
        return self.l1 > 0 or self.l2 > 0

    @property
    def descends(self) -> bool:
        """Whether the user chose the way downhill."""
        return self.solver is not None or self.learning_rate is not None or self.epochs is not None


def read_options(given: Mapping[str, Any]) -> Options:
    """An option given as None keeps its default."""
    options = Options(**{name: _checked(name, value) for name, value in given.items() if value is not None})
    if options.sigma is not None and options.weights is not None:
        raise FitlineError("Give sigma or weights, not both: each says how much a row counts.")
    for name, (low, high) in options.bounds.items():
        value = options.fixed.get(name, options.start.get(name, low))
        if not low <= value <= high:
            role = "is fixed at" if name in options.fixed else "starts at"
            raise FitlineError(f"{name} {role} {value:g}, outside its bounds of {low:g} to {high:g}.")
        if low == high:
            options.fixed = {**options.fixed, name: low}
    return options


def _checked(name: str, value: Any) -> Any:
    match name:
        case "start" | "fixed" | "bounds":
            if not hasattr(value, "items"):
                example = '{"c": (0, None)}' if name == "bounds" else '{"a": 1.5}'
                raise FitlineError(f"{name} must map parameter names to values, such as {example}.")
            read = _bounds if name == "bounds" else _number
            return {key: read(item, name, key) for key, item in value.items()}
        case "sigma" | "weights" if not isinstance(value, str):
            raise FitlineError(
                f'{name} must name a column. Add the values to the table, and give {name}="its name".'
            )
        case "loss" if not isinstance(value, str):
            raise FitlineError('loss must be text, such as "huber" or "log(cosh(y - f))".')
        case "l1" | "l2" if _number(value, name) < 0:
            raise FitlineError(f"{name} cannot be negative.")
        case "l1" | "l2":
            return float(value)
        case "threads" | "folds":
            least = 1 if name == "threads" else 2
            if not isinstance(value, Integral) or int(value) < least:
                raise FitlineError(f"{name} must be a whole number, {least} or more.")
            return int(value)
        case "intervals" if value not in INTERVAL_METHODS:
            raise FitlineError(f"intervals must be one of {listed(INTERVAL_METHODS)}.")
        case "by" | "shared":
            raise FitlineError(f"{name} is an option of fit_many, which fits one curve for each group.")
        case _ if name not in Options.__slots__:
            known = [option.name for option in fields(Options)]
            close = nearest(name, known)
            raise FitlineError(
                f"Unknown option {name}. "
                + (f"Did you mean {close}?" if close else f"There are {listed(known, 30)}.")
            )
    return value


def _number(value: Any, option: str, key: Any = None, may_be_infinite: bool = False) -> float:
    try:
        number = float(value)
    except (TypeError, ValueError):
        number = math.nan
    if math.isfinite(number) or (may_be_infinite and math.isinf(number)):
        return number
    what = option if key is None else f"{option}[{key!r}]"
    raise FitlineError(f"{what} must be a finite number, not {value!r}.")


def _bounds(pair: Any, option: str, key: Any) -> tuple[float, float]:
    what = f"bounds of {key}"
    try:
        low, high = pair
    except (TypeError, ValueError):
        raise FitlineError(f"The {what} must be a pair (low, high), with None for no limit.") from None
    low = -math.inf if low is None else _number(low, option, key, True)
    high = math.inf if high is None else _number(high, option, key, True)
    if low > high or low == math.inf or high == -math.inf:
        raise FitlineError(f"The {what} leave no room: {low:g} to {high:g}. Give the lower one first.")
    return low, high
