"""Tables held as separate columns: pandas frames, dicts of columns and structured arrays.

Each batch is converted on its own, so that the table is never copied whole. pyarrow is not needed.
"""

from __future__ import annotations

import sys
from collections.abc import Iterator, Mapping, Sequence
from datetime import date, datetime, timedelta
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import polars as pl

from recta.data.infer.cells import LITERAL
from recta.data.source import ColumnFormat, Request, batch_rows, check_width
from recta.data.sources.frames import TypedSource
from recta.errors import RectaError


class ColumnsSource(TypedSource):
    """Columns of one length: NumPy arrays, lists, or Series of pandas or polars."""

    def __init__(self, columns: Mapping[str, Any], request: Request) -> None:
        check_width(len(columns))
        self._columns = {name: _sliceable(name, values) for name, values in columns.items()}
        self._height = common_length(self._columns)
        self._object_dtypes: dict[str, pl.DataType] = {}
        mixed = {}
        for name, values in self._columns.items():
            if _holds_objects(values):
                self._object_dtypes[name], mostly_numbers = _object_dtype(values)
                if mostly_numbers:
                    mixed[name] = ColumnFormat("number", ".")
        schema = {name: self.column(name, 0, 1).dtype for name in self._columns}
        super().__init__(schema, Request(request.options, {**mixed, **request.known}))

    def frames(self, columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        rows = batch_rows(len(columns))
        for start in range(0, self._height, rows):
            yield pl.DataFrame([self.column(name, start, start + rows) for name in columns])

    def estimated_rows(self) -> int:
        return self._height

    def column(self, name: str, start: int, stop: int) -> pl.Series:
        values = self._columns[name]
        piece = values.iloc[start:stop] if is_pandas(values, "Series") else values[start:stop]
        if name in self._object_dtypes:
            return _from_objects(piece, self._object_dtypes[name]).alias(name)
        if isinstance(piece, np.ndarray):
            return from_numpy(piece).alias(name)
        return (piece if isinstance(piece, pl.Series) else _from_pandas(piece)).alias(name)


def is_pandas(data: object, *classes: str) -> bool:
    """Whether `data` is of one of these pandas classes, without importing pandas."""
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(data, tuple(getattr(pandas, name) for name in classes))


def named(items: Sequence[tuple[Any, Any]]) -> dict[str, Any]:
    """Columns under text names. The levels of a nested name are joined by spaces."""
    columns = {}
    for key, values in items:
        name = " ".join(map(str, key)).strip() if isinstance(key, tuple) else str(key)
        if name in columns:
            raise RectaError("Two columns are called {column!r}. Rename one.", column=name)
        columns[name] = values
    return columns


def common_length(columns: Mapping[str, Any]) -> int:
    lengths = {name: len(values) for name, values in columns.items()}
    first, length = next(iter(lengths.items()), ("", 0))
    for name, other in lengths.items():
        if other != length:
            raise unequal_lengths(first, length, name, other)
    return length


def unequal_lengths(first: str, length: int, second: str, other: int) -> RectaError:
    return RectaError(
        "{first!r} has {length:,} rows and {second!r} has {other:,}. They must be the same length.",
        first=first,
        length=length,
        second=second,
        other=other,
    )


def from_numpy(values: np.ndarray) -> pl.Series:
    if isinstance(values, np.ma.MaskedArray):
        return _masked(from_numpy(values.data), np.ma.getmaskarray(values))
    kind, size = values.dtype.kind, values.dtype.itemsize
    if kind in "mM":
        return pl.Series(values.astype(f"{kind}8[us]"))
    if kind in "SUT":
        return pl.Series([_text(value) for value in values.tolist()], dtype=pl.String)
    if kind not in "biuf":
        return pl.Series(values.tolist(), dtype=pl.Object)
    if kind == "f":
        size = 4 if size <= 4 else 8
    return pl.Series(np.ascontiguousarray(values, dtype=f"={kind}{size}"))


def _sliceable(name: str, values: Any) -> Any:
    if isinstance(values, pl.Series | list | tuple) or is_pandas(values, "Series"):
        return values
    if is_pandas(values, "Index", "Categorical") or hasattr(values, "isna"):
        return sys.modules["pandas"].Series(values)
    if hasattr(values, "__arrow_c_stream__") or hasattr(values, "__arrow_c_array__"):
        return pl.Series(values)
    array = np.asanyarray(values)
    if array.ndim == 2 and array.shape[1] == 1:
        return array[:, 0]
    if array.ndim != 1:
        raise RectaError(
            "Column {column!r} must be a list or an array of one dimension, with a value for "
            "each row.",
            column=name,
        )
    return array


def _holds_objects(values: Any) -> bool:
    if isinstance(values, pl.Series):
        return False
    return isinstance(values, list | tuple) or str(values.dtype) == "object"


def _is_missing(value: object) -> bool:
    if isinstance(value, float | np.floating | np.datetime64 | np.timedelta64):
        return bool(value != value)
    return value is None or type(value).__name__ in ("NAType", "NaTType")


def _object_dtype(values: Any) -> tuple[pl.DataType, bool]:
    """One dtype for all of a column of Python objects, and whether it is numbers with some text."""
    values = values.tolist() if hasattr(values, "tolist") else values
    others = [value for value in values if type(value) is not str and not _is_missing(value)]
    if not others:
        return (pl.String() if str in map(type, values) else pl.Null()), False
    types = set(map(type, others)) | ({str} if str in map(type, values) else set())
    candidates: list[tuple[Any, pl.DataType]] = [
        (bool | np.bool_, pl.Boolean()),
        (timedelta | np.timedelta64, pl.Duration("us")),
        (int | np.integer, pl.Int64()),
        (Real | Decimal, pl.Float64()),
        (date | np.datetime64, pl.Datetime("us")),
    ]
    for classes, dtype in candidates:
        if all(issubclass(kind, classes) for kind in types):
            huge = dtype == pl.Int64 and any(not _is_missing(v) and abs(v) >= 2**63 for v in values)
            return (pl.Float64() if huge else dtype), False
    if any(issubclass(kind, list | tuple | dict | set | np.ndarray | complex) for kind in types):
        return pl.Object(), False
    numbers = sum(isinstance(value, Real) and not _is_missing(value) for value in values)
    return pl.String(), numbers > sum(isinstance(value, str) for value in values)


def _from_objects(values: Any, dtype: pl.DataType) -> pl.Series:
    converters: dict[Any, Any] = {
        pl.Boolean: bool,
        pl.Int64: int,
        pl.Float64: float,
        pl.String: _among_text,
        pl.Datetime: _utc,
        pl.Duration: lambda value: np.timedelta64(value, "us").item(),
    }
    convert = converters.get(dtype.base_type(), lambda value: value)
    values = values.tolist() if hasattr(values, "tolist") else values
    cells = [v if type(v) is str else None if _is_missing(v) else convert(v) for v in values]
    return pl.Series(cells, dtype=dtype)


def _text(value: object) -> str:
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def _among_text(value: object) -> str:
    """A real number is marked, so that 1.125 is not read again beside `2,5` as 1125."""
    return (
        LITERAL + str(value) if isinstance(value, float | np.floating | Decimal) else _text(value)
    )


def _level(value: object) -> str:
    """A declared level, named as it would be if it arrived in a plain column."""
    if isinstance(value, bool):
        return str(value).lower()
    return str(value).removesuffix(".0") if isinstance(value, float) else _text(value)


def _utc(value: Any) -> object:
    if isinstance(value, datetime) and (offset := value.utcoffset()) is not None:
        value = value.replace(tzinfo=None) - offset
    return np.datetime64(value, "us").item()


def _masked(values: pl.Series, missing: np.ndarray) -> pl.Series:
    return pl.select(pl.when(pl.Series(~missing)).then(values)).to_series()


def _from_pandas(values: Any) -> pl.Series:
    dtype = values.dtype
    if isinstance(dtype, np.dtype):
        return from_numpy(values.to_numpy())
    if is_pandas(dtype, "CategoricalDtype"):
        levels = pl.Series(list(map(_level, dtype.categories.tolist())), dtype=pl.String)
        codes = values.cat.codes.to_numpy()
        return levels.cast(pl.Categorical).gather(_masked(pl.Series(codes), codes < 0))
    if hasattr(values.array, "_pa_array"):
        return pl.Series(values.array.__arrow_array__())
    if is_pandas(dtype, "DatetimeTZDtype"):
        return from_numpy(values.dt.tz_convert(None).to_numpy())
    if is_pandas(dtype, "PeriodDtype"):
        return from_numpy(values.dt.to_timestamp().to_numpy())
    if is_pandas(dtype, "SparseDtype"):
        return from_numpy(values.to_numpy())
    if dtype.kind in "biuf":
        filled = values.to_numpy(dtype=dtype.numpy_dtype, na_value=dtype.numpy_dtype.type(0))
        return _masked(from_numpy(filled), values.isna().to_numpy())
    return _from_objects(values.to_numpy(dtype=object), pl.String())
