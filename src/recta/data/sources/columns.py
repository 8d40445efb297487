"""Tables held as separate columns: pandas frames, dicts of columns and structured arrays.

Each batch is converted on its own, so that the table is never copied whole. pyarrow is not needed.
"""

from __future__ import annotations

import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from functools import lru_cache
from numbers import Real
from types import NoneType
from typing import Any

import numpy as np
import polars as pl

from recta.data.infer.cells import LITERAL
from recta.data.periods import periods
from recta.data.source import ColumnFormat, Request, batch_rows, check_width
from recta.data.sources.frames import TypedSource, category_format
from recta.data.time_zones import held_as, instants_in, labelled, zone_name, zone_of
from recta.errors import RectaError


class ColumnsSource(TypedSource):
    """Columns of one length: NumPy arrays, lists, or Series of pandas or polars."""

    is_in_memory = True

    def __init__(self, columns: Mapping[str, Any], request: Request) -> None:
        check_width(len(columns))
        self._columns = {name: _sliceable(name, values) for name, values in columns.items()}
        self._height = common_length(self._columns)
        self._object_dtypes: dict[str, pl.DataType] = {}
        #: What the columns say of themselves beyond their dtypes in polars.
        self.declared: dict[str, ColumnFormat] = {}
        schema = {name: self._examined(name, values) for name, values in self._columns.items()}
        if self.declared:
            request = replace(request, known={**self.declared, **request.known})
        super().__init__(schema, request)

    def _examined(self, name: str, values: Any) -> pl.DataType:
        if _holds_objects(values):
            dtype, mostly_numbers = _object_dtype(values)
            self._object_dtypes[name] = dtype
            if mostly_numbers:
                self.declared[name] = ColumnFormat("number", ".")
            if not (zone := zone_of(dtype)):
                return dtype
            self.declared[name] = ColumnFormat("date", time_zone=zone)
        elif isinstance(values, np.ndarray):
            return numpy_dtype(values.dtype)
        elif is_pandas(values, "Categorical"):
            self.declared[name] = category_format(map(_level, values.categories.tolist()))
            return pl.Categorical()
        elif is_pandas(values.dtype, "StringDtype"):
            return pl.String()
        elif zone := _pandas_zone(values.dtype):
            self.declared[name] = ColumnFormat("date", time_zone=zone)
        return self.column(name, 0, 1).dtype

    def frames(self, columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        rows = batch_rows(len(columns))
        for start in range(0, self._height, rows):
            yield pl.DataFrame([self.column(name, start, start + rows) for name in columns])

    def estimated_rows(self) -> int:
        return self._height

    def column(self, name: str, start: int, stop: int) -> pl.Series:
        piece = self._columns[name][start:stop]
        if name in self._object_dtypes:
            return _from_objects(name, piece, self._object_dtypes[name])
        if isinstance(piece, np.ndarray):
            return from_numpy(piece, name)
        return (piece if isinstance(piece, pl.Series) else _from_pandas(piece)).alias(name)

    def _carried(self, stored: pl.Series, start: int) -> pl.Series:
        name = stored.name
        values, dtype = self._columns[name], self._object_dtypes.get(name)
        if dtype == pl.String:
            return stored.str.strip_prefix(LITERAL)
        if dtype == pl.Float64:
            exact = _exact_numbers(values[start : start + len(stored)])
            return stored if exact is None else exact.alias(name)
        if isinstance(values, np.ndarray) and values.dtype.kind == "f":
            # NaN is how pandas says that a value is missing, and polars says it with a null.
            has_gaps = np.isnan(values[start : start + len(stored)].min())
            return stored.fill_nan(None) if has_gaps else stored
        if is_pandas(values, "Categorical") and values.categories.dtype.kind in "biufmM":
            levels = ColumnsSource({name: values.categories}, Request())
            codes = values.codes[start : start + len(stored)]
            return _looked_up(levels.column(name, 0, len(values.categories)), codes)
        return stored


def is_pandas(data: object, *classes: str) -> bool:
    """Whether `data` is of one of these pandas classes, without importing pandas."""
    return "pandas" in sys.modules and isinstance(data, _pandas_classes(classes))


@lru_cache
def _pandas_classes(names: tuple[str, ...]) -> tuple[type, ...]:
    return tuple(getattr(sys.modules["pandas"], name) for name in names)


def columns_of_frame(frame: Any) -> dict[str, Any]:
    """A pandas DataFrame's columns, as its own arrays if it offers them.

    Making a Series of each is a tenth of a small fit.
    """
    if arrays := getattr(frame, "_iter_column_arrays", None):
        return named(list(zip(frame.columns.tolist(), arrays(), strict=True)))
    return named(list(frame.items()))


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


def unequal_indexes(first: str, second: str) -> RectaError:
    return RectaError(
        "{first!r} and {second!r} have different pandas indexes, so it is not clear which rows go "
        "together. To pair them by label, give both one index with .loc[]. To pair them by "
        "position, pass {second!r} with .to_numpy().",
        first=first,
        second=second,
    )


def from_numpy(values: np.ndarray, name: str = "") -> pl.Series:
    """With no copy, where the values are numbers or times that lie side by side."""
    if type(values) is not np.ndarray and isinstance(values, np.ma.MaskedArray):
        return _masked(from_numpy(values.data, name), np.ma.getmaskarray(values))
    if values.dtype == float and values.flags.c_contiguous:
        return pl.Series(name, values)
    kind, size = values.dtype.kind, values.dtype.itemsize
    if kind in "mM":
        unit = np.datetime_data(values.dtype)[0]
        unit = unit if unit in ("ms", "ns") or (kind, unit) == ("M", "D") else "us"
        return pl.Series(name, np.ascontiguousarray(values, dtype=f"={kind}8[{unit}]"))
    if kind in "SUT":
        return pl.Series(name, [_text(value) for value in values.tolist()], dtype=pl.String)
    if kind not in "biuf":
        return pl.Series(name, values.tolist(), dtype=pl.Object)
    if kind == "f":
        size = 4 if size <= 4 else 8
    return pl.Series(name, np.ascontiguousarray(values, dtype=f"={kind}{size}"))


@lru_cache
def numpy_dtype(dtype: np.dtype) -> pl.DataType:
    return from_numpy(np.empty(0, dtype)).dtype


def _sliceable(name: str, values: Any) -> Any:
    """A list, a polars Series, or an array. pandas' arrays slice faster than its Series."""
    if type(values) is np.ndarray and values.ndim == 1:
        return values
    if isinstance(values, pl.Series | list | tuple):
        return values
    if is_pandas(values, "Series"):
        return values.to_numpy() if isinstance(values.dtype, np.dtype) else values.array
    if is_pandas(values, "Categorical") or hasattr(values, "_pa_array"):
        return values
    if is_pandas(values, "Index") or hasattr(values, "isna"):
        return _sliceable(name, sys.modules["pandas"].Series(values))
    if hasattr(values, "__arrow_c_stream__") or hasattr(values, "__arrow_c_array__"):
        return _from_arrow(values)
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


#: The types whose values polars takes as they are.
_OWN_DTYPES: dict[type, pl.DataType] = {
    float: pl.Float64(),
    int: pl.Int64(),
    bool: pl.Boolean(),
    str: pl.String(),
    date: pl.Date(),
}


def _holds_objects(values: Any) -> bool:
    if isinstance(values, pl.Series):
        return False
    return isinstance(values, list | tuple) or (
        isinstance(values, np.ndarray) and values.dtype.kind == "O"
    )


def _is_missing(value: object) -> bool:
    if isinstance(value, float | np.floating | np.datetime64 | np.timedelta64):
        return bool(value != value)
    return value is None or type(value).__name__ in ("NAType", "NaTType")


def _object_dtype(values: Any) -> tuple[pl.DataType, bool]:
    """One dtype for all of a column of Python objects, and whether it is numbers with some text."""
    values = values.tolist() if hasattr(values, "tolist") else values
    types = set(map(type, values))
    if len(kinds := types - {NoneType}) == 1 and (dtype := _OWN_DTYPES.get(kinds.pop())):
        present = [value for value in values if value is not None] if NoneType in types else values
        is_huge = dtype == pl.Int64 and max(max(present), -min(present)) >= 2**63
        if not is_huge and any(value == value for value in present):
            return dtype, False
    others = [value for value in values if type(value) is not str and not _is_missing(value)]
    if not others:
        return (pl.String() if str in types else pl.Null()), False
    types = set(map(type, others)) | (types & {str})
    if types == {date}:
        return pl.Date(), False
    if types == {time} and not any(value.tzinfo for value in others):
        return pl.Time(), False
    if all(issubclass(kind, date | np.datetime64) for kind in types):
        zone = next(filter(None, (getattr(value, "tzinfo", None) for value in others)), None)
        return pl.Datetime("us", zone and zone_name(zone)), False
    candidates: list[tuple[Any, pl.DataType]] = [
        (bool | np.bool_, pl.Boolean()),
        (timedelta | np.timedelta64, pl.Duration("us")),
        (int | np.integer, pl.Int64()),
        (Real | Decimal, pl.Float64()),
    ]
    for classes, dtype in candidates:
        if all(issubclass(kind, classes) for kind in types):
            huge = dtype == pl.Int64 and any(not _is_missing(v) and abs(v) >= 2**63 for v in values)
            return (pl.Float64() if huge else dtype), False
    if any(issubclass(kind, list | tuple | dict | set | np.ndarray | complex) for kind in types):
        return pl.Object(), False
    numbers = sum(isinstance(value, Real) and not _is_missing(value) for value in values)
    return pl.String(), numbers > sum(isinstance(value, str) for value in values)


def _from_objects(name: str, values: Any, dtype: pl.DataType) -> pl.Series:
    values = values.tolist() if hasattr(values, "tolist") else values
    if {_OWN_DTYPES.get(kind) for kind in set(map(type, values)) - {NoneType}} == {dtype}:
        if dtype == pl.Float64:
            return pl.Series(name, np.array(values, float), nan_to_null=True)
        return pl.Series(name, values, dtype=dtype)
    convert = _CONVERTERS.get(dtype.base_type(), lambda value: value)
    cells = [v if type(v) is str else None if _is_missing(v) else convert(v) for v in values]
    if not (zone := zone_of(dtype)):
        return pl.Series(name, cells, dtype=dtype)
    times = pl.Series(name, cells, dtype=pl.Datetime("us"))
    has_zone = pl.Series([getattr(value, "tzinfo", None) is not None for value in values])
    return labelled(times.zip_with(has_zone, instants_in(zone, times)), zone)


def _exact_numbers(values: Any) -> pl.Series | None:
    """Decimals, or whole numbers beyond 64 bits, with every digit. None for other numbers."""
    if type(values[0]) is float and values[0] == values[0]:
        return None
    cells = [None if _is_missing(value) else value for value in values]
    if not set(map(type, cells)) <= {Decimal, int, NoneType}:
        return None
    cells = [None if cell is None or Decimal(cell).is_nan() else Decimal(cell) for cell in cells]
    try:
        return pl.Series(cells)
    except (pl.exceptions.PolarsError, RuntimeError, TypeError):  # over 38 digits, or infinite
        return pl.Series([None if cell is None else str(cell) for cell in cells])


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


_CONVERTERS: dict[Any, Any] = {
    pl.Boolean: bool,
    pl.Int64: int,
    pl.Float64: float,
    pl.String: _among_text,
    pl.Datetime: _utc,
    pl.Duration: lambda value: np.timedelta64(value, "us").item(),
}


def _masked(values: pl.Series, missing: np.ndarray) -> pl.Series:
    return (
        pl.select(pl.when(pl.Series(~missing)).then(values)).to_series()
        if missing.any()
        else values
    )


def _looked_up(levels: pl.Series, codes: np.ndarray) -> pl.Series:
    return levels.gather(_masked(pl.Series(codes), codes < 0))


def _pandas_zone(dtype: Any) -> str | None:
    if is_pandas(dtype, "DatetimeTZDtype"):
        return zone_name(dtype.tz)
    return getattr(getattr(dtype, "pyarrow_dtype", None), "tz", None)


def holdable(arrow_type: Any) -> Any:
    """An Arrow type that polars can take, with the same values."""
    zone = getattr(arrow_type, "tz", None)
    if zone == held_as(zone):
        return arrow_type
    return sys.modules["pyarrow"].timestamp(arrow_type.unit, held_as(zone))


def _from_arrow(values: Any) -> pl.Series:
    is_zoned = getattr(getattr(values, "type", None), "tz", None)
    return pl.Series(values.cast(holdable(values.type)) if is_zoned else values)


def _from_pandas(values: Any) -> pl.Series:
    """One of pandas' own arrays."""
    dtype = values.dtype
    if is_pandas(dtype, "CategoricalDtype"):
        levels = pl.Series(list(map(_level, dtype.categories.tolist())), dtype=pl.String)
        return _looked_up(levels.cast(pl.Categorical), values.codes)
    if hasattr(values, "_pa_array"):
        return _from_arrow(values.__arrow_array__())
    if is_pandas(dtype, "DatetimeTZDtype"):
        return labelled(from_numpy(values.tz_convert(None).to_numpy()), zone_name(dtype.tz))
    if is_pandas(dtype, "PeriodDtype"):
        if sys.modules.get("pyarrow"):
            values[:0].__arrow_array__()  # which teaches it the type, for a later `to_pandas`
        return periods(_masked(pl.Series(values.asi8), values.isna()), values.freqstr)
    if is_pandas(dtype, "SparseDtype") and dtype.kind != "O":
        return from_numpy(values.to_numpy())
    if dtype.kind in "biuf":
        filled = values.to_numpy(dtype=dtype.numpy_dtype, na_value=dtype.numpy_dtype.type(0))
        return _masked(from_numpy(filled), values.isna())
    return _from_objects("", values.to_numpy(dtype=object), pl.String())
