"""Anything that holds one column becomes a polars Series."""

import datetime as dt
import re
from collections.abc import Mapping, Set
from contextlib import suppress
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import polars as pl

from fitline.errors import DataError
from fitline.tables.numbers import TWO_WAY


def to_series(name: str, values: Any) -> pl.Series:
    """Declared categories become an Enum; objects of mixed types become text."""
    if isinstance(values, pl.Series):
        return values.alias(name)
    if isinstance(values, Mapping | Set):
        raise DataError(f"{name} is a {type(values).__name__}. Pass its values as a list, in row order.")
    library = type(values).__module__.partition(".")[0]
    if library == "pyarrow":
        return _from_arrow(name, values)
    if library == "pandas" and hasattr(values, "dtype"):
        return _from_pandas(name, values)
    array = np.atleast_1d(values if hasattr(values, "dtype") else np.array(values, object))
    if np.ma.isMaskedArray(array):
        return to_series(name, np.asarray(array)).scatter(np.flatnonzero(np.ma.getmaskarray(array)), None)
    if array.dtype.kind in "Mm":
        array = array.astype(f"{array.dtype.kind}8[us]")
    if array.dtype.kind in "fiubMm":
        return pl.Series(name, array.astype(array.dtype.newbyteorder("="), copy=False))
    return _from_objects(name, array.tolist())


def _declared(name: str, codes: np.ndarray, levels: list[Any]) -> pl.Series:
    labels = list(map(str, levels))
    return pl.Series(name, [*labels, None], pl.Enum(list(dict.fromkeys(labels)))).gather(
        codes.astype(np.int64)
    )


def _from_arrow(name: str, values: Any) -> pl.Series:
    if hasattr(values.type, "index_type"):  # a dictionary, whose order polars would not keep
        values = values.combine_chunks() if hasattr(values, "chunks") else values
        codes = pl.Series(values.indices).cast(pl.Int64).fill_null(-1).to_numpy()
        return _declared(name, codes, values.dictionary.to_pylist())
    return pl.Series(name, values)


def _from_pandas(name: str, values: Any) -> pl.Series:
    array = getattr(values, "array", values)
    if values.dtype.name == "category":
        return _declared(name, array.codes, array.categories.tolist())
    if values.dtype.name.startswith("period"):
        return _from_pandas(name, array.to_timestamp())
    if hasattr(array, "__arrow_array__") and getattr(values.dtype, "storage", None) == "pyarrow":
        return _from_arrow(name, array.__arrow_array__())
    if values.dtype.kind == "M":
        return to_series(name, values.to_numpy("M8[us]"))
    if values.dtype.kind in "fiubm" and isinstance(values.dtype, np.dtype):
        return to_series(name, values.to_numpy())
    if hasattr(values.dtype, "numpy_dtype") and values.dtype.kind in "fiub":
        filled = values.to_numpy(values.dtype.numpy_dtype, na_value=0)
        return to_series(name, np.ma.array(filled, mask=np.asarray(array.isna())))
    return _from_objects(name, values.to_numpy(object, na_value=None).tolist())


def _from_objects(name: str, items: list[Any]) -> pl.Series:
    types = set(map(type, items)) - {type(None)}
    if types <= {str}:
        return pl.Series(name, items, pl.String)
    items = [None if _is_missing(item) else item for item in items]
    types = {type(item) for item in items if item is not None}
    if types <= {bool, np.bool_}:
        return pl.Series(name, [None if item is None else bool(item) for item in items], pl.Boolean)
    if types == {int} and all(abs(item) < 2**63 for item in items if item):
        return pl.Series(name, items, pl.Int64)
    if types == {dt.date}:
        return pl.Series(name, items, pl.Date)
    if all(issubclass(kind, dt.timedelta) for kind in types):
        return pl.Series(name, items, pl.Duration("us"))
    if all(issubclass(kind, Real | Decimal) for kind in types):
        with suppress(OverflowError, ValueError):
            return pl.Series(name, [None if item is None else float(item) for item in items], pl.Float64)
    return pl.Series(name, [_as_text(name, item) for item in items], pl.String)


def _is_missing(item: Any) -> bool:
    """NaN, and the NA, NaT and masked constants."""
    if isinstance(item, float | np.floating | np.datetime64):
        return bool(item != item)
    return type(item).__name__ in ("NAType", "NaTType", "MaskedConstant")


def _as_text(name: str, item: Any) -> str | None:
    if isinstance(item, bytes):
        return item.decode(errors="replace")
    if item is None or isinstance(item, str):
        return None if item is None else str(item)
    if isinstance(item, complex) or hasattr(item, "__iter__"):
        raise DataError(f"{name} holds a {type(item).__name__} in a cell. Use numbers, text or dates.")
    return re.sub(TWO_WAY, r"\g<0>0", str(item))  # the number 1.234 must not read as thousands
