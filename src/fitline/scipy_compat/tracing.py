"""Record a NumPy function's arithmetic, by calling it with stand-ins for its parameters.

`xdata` is passed as it is, so NumPy itself works out whatever depends on the data alone, by any means.
An array becomes a column where it first meets a parameter. A stand-in has no value to branch on.
"""

import math
import operator
import sys
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from fitline.formula.expression import leaves, parameter
from fitline.kernels.rows import Rows
from fitline.scipy_compat.curve import Curve
from fitline.scipy_compat.ufuncs import RULES, Step, expression_of
from fitline.solvers.newton import EPSILON

_MOST_STEPS, _MOST_CONSTANTS = 2000, 48  # past these, the function is probably looping over the rows
_MANY_ROWS = 100_000


class Trace:
    """The steps of one call. They hold no data, so what is made from them can serve the next fit too.

    That is why `constants`, which may differ from call to call, are further parameters.
    """

    def __init__(self, curve: Curve) -> None:
        self.curve, self.refused = curve, False
        self.steps: list[Step] = [("parameter", str(k)) for k in range(len(curve.first))]
        self.columns: dict[str, np.ndarray] = {}
        self.constants: list[float] = []
        self.tracers = [Tracer(self, k) for k in range(len(self.steps))]

    def refuse(self) -> NoReturn:
        self.refused = True  # the function may catch the error
        raise TypeError("fitline cannot trace this")

    def record(self, name: str, operands: tuple[Any, ...]) -> "Tracer":
        if self.refused or name not in RULES or len(self.steps) > _MOST_STEPS:
            self.refuse()
        self.steps.append((name, *map(self._step_for, operands)))
        self.tracers.append(Tracer(self, len(self.steps) - 1))
        return self.tracers[-1]

    def _step_for(self, operand: Any) -> int:
        if type(operand) is Tracer:
            return operand._step if operand._trace is self else self.refuse()
        if isinstance(operand, int | float):
            self.steps.append(self._scalar(float(operand)))
        else:
            array = np.asarray(operand)
            if array.size == 1 and array.dtype.kind in "Obiuf":
                return self._step_for(array.item()) if array.item() is not operand else self.refuse()
            if array.dtype.kind not in "biuf":
                self.refuse()
            self.steps.append(self._column(self.curve.flat(array)))
        return len(self.steps) - 1

    def _scalar(self, value: float) -> Step:
        """Small round numbers and multiples of pi stay in the formula. On many rows, any number may."""
        familiar = abs(value) <= 16 and not (value % 0.25 and value % (math.pi / 2))
        if familiar or not math.isfinite(value) or len(self.curve.y) >= _MANY_ROWS:
            return "number", value
        if value not in self.constants:
            if len(self.constants) == _MOST_CONSTANTS:
                self.refuse()
            self.constants.append(value)
        return "parameter", str(len(self.curve.first) + self.constants.index(value))

    def _column(self, values: np.ndarray) -> Step:
        for name, known in self.columns.items():
            if known[-1] == values[-1] and (known == values).all():
                return "column", name
        name = f"x{len(self.columns)}"
        self.columns[name] = values
        return "column", name

    def close(self) -> bool:
        """Whether the function let go of every tracer. Any that it stored becomes its value."""
        tracers, self.tracers = [Tracer(self, 0), *self.tracers], []
        unshared, *references = map(sys.getrefcount, tracers)
        stored = [tracer for tracer, count in zip(tracers[1:], references, strict=True) if count > unshared]
        for tracer in stored:
            tracer._value, tracer.__class__ = self._value_of(tracer._step), _Stored  # type: ignore[assignment]
        return not stored

    def _value_of(self, step: int) -> Any:
        point = np.append(self.curve.first, self.constants)
        expr = expression_of(tuple(self.steps[: step + 1]))
        inputs = tuple(parameter(str(k)) for k in range(len(point)))
        values = Rows(self.columns, len(self.curve.y)).values((expr,), inputs, point)[0]
        return values.reshape(self.curve.shape) if leaves("column", expr) else values[0]


class Tracer(NDArrayOperatorsMixin):
    """A stand-in for a number or an array."""

    __pandas_priority__ = 10_000
    _value: Any

    def __init__(self, trace: Trace, step: int) -> None:
        self._trace, self._step = trace, step

    def __mul__(self, other: Any) -> "Tracer":
        """Leaves the raising to a later step: NumPy's matmul of objects crashes if a product raises."""
        if not self._trace.refused:
            try:
                return self._trace.record("multiply", (self, other))
            except (TypeError, ValueError):
                self._trace.refused = True
        return self

    __rmul__ = __mul__

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **options: Any) -> "Tracer":
        options.pop("out", None)  # `y += ...` binds y to what we return
        if method != "__call__" or options:
            self._trace.refuse()
        return self._trace.record(ufunc.__name__, operands)

    def __array_function__(self, function: Any, types: Any, operands: tuple[Any, ...], options: Any) -> Any:
        if options:
            self._trace.refuse()
        if function is np.polyval:
            coefficients, at = operands
            return sum(factor * at**power for power, factor in enumerate(reversed(coefficients)))
        if function is np.clip:
            value, low, high = operands
            operands = (value, -math.inf if low is None else low, math.inf if high is None else high)
        return self._trace.record(function.__name__, operands)

    def _refuse(self, *_: Any) -> NoReturn:
        self._trace.refuse()

    __bool__ = __float__ = __int__ = __repr__ = __format__ = _refuse


def _by_value(use: Any) -> Callable[..., Any]:
    return lambda stored, *rest, **options: use(stored._value, *rest, **options)


class _Stored(NDArrayOperatorsMixin):
    """What a tracer turns into if the function keeps it, so that the function's own state stays usable."""

    _value: Any

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **options: Any) -> Any:
        def plain(items: tuple[Any, ...]) -> tuple[Any, ...]:
            return tuple(item._value if isinstance(item, _Stored) else item for item in items)

        out = plain(options.pop("out", ()))
        if out and isinstance(out[0], np.ndarray):
            options["out"] = out
        return getattr(ufunc, method)(*plain(operands), **options)

    __array__, __bool__, __float__, __int__, __len__ = map(_by_value, (np.asarray, bool, float, int, len))
    __getattr__, __repr__, __format__, __round__ = map(_by_value, (getattr, repr, format, round))
    __getitem__, __setitem__, __reduce_ex__ = map(
        _by_value, (operator.getitem, operator.setitem, lambda value, protocol: value.__reduce_ex__(protocol))
    )


def trace(curve: Curve) -> Trace | None:
    """None unless the function is arithmetic that keeps nothing from one call to the next."""
    if curve.keeps_parameters or curve.precision > EPSILON:
        return None
    made = Trace(curve)
    try:
        made.record("positive", (curve.call(made.tracers),))
    except Exception:  # whatever the cause, the function has just worked on real numbers
        made.refused = True
    return made if made.close() and not made.refused else None
