"""`X` and `y` as a table."""

from __future__ import annotations

import copy
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
import polars as pl

from recta.data.source import ColumnFormat, Mapper, Request, Source, batch_rows, check_width
from recta.data.sources.alignment import aligned
from recta.data.sources.columns import (
    ColumnsSource,
    from_numpy,
    is_pandas,
    named,
    numpy_dtype,
    unequal_lengths,
)
from recta.data.sources.frames import TypedSource
from recta.data.sources.memory import Unopened, is_dask, open_frame
from recta.errors import RectaError

#: An array that is stored by rows is turned so many cells at a time, which stay in the cache.
_TURNED_CELLS = 16_384
_BIT = ColumnFormat("number", levels=("0", "1"))


def from_arrays(
    X: Any,
    y: Any = None,
    *,
    names: Sequence[str] | None = None,
    target: str | None = None,
    extras: Mapping[str, Any] | None = None,
) -> Unopened:
    """Predictors, a target and `extras` such as weights. Those that are None are absent.

    `names` and `target` are those that a model already has for a plain array's columns and for y.
    """
    extras = {name: values for name, values in (extras or {}).items() if values is not None}
    return Unopened(partial(ArraySource, X, y, extras, names, target))


class ArraySource(TypedSource):
    """`features` names the columns of X, and `target` names y."""

    is_in_memory = True

    def __init__(
        self,
        X: Any,
        y: Any,
        extras: Mapping[str, Any],
        names: Sequence[str] | None,
        target: str | None,
        request: Request,
    ) -> None:
        X, y, extras = _in_step(X, y, extras)
        #: Plain arrays, in which NaN is an error; `_positions` are the columns of the 2-D one.
        self._arrays: dict[str, Any] = {}
        self._positions: dict[str, int] = {}
        #: Columns that came in a frame or a Series, in which NaN is a missing value.
        framed, declared = _frame_columns(X)
        self._array: Any = None
        if framed is None:
            framed, self._array = {}, _numeric("X", X, dimensions=2)
            check_width(self._array.shape[1])
            if names is None:
                names = [f"x{i + 1}" for i in range(self._array.shape[1])]
            elif len(names) > 1 and np.shape(X) == (len(names),):
                self._array = self._array.T  # one case
            if len(names) != self._array.shape[1]:
                raise RectaError(
                    "The model takes the columns {names!r}, and the array's shape is {shape}. "
                    "Give it one column for each, or pass a table with names.",
                    names=list(names),
                    shape=str(self._array.shape),
                )
            self._positions = {name: i for i, name in enumerate(names)}
        self.features = [*framed, *self._positions]
        self._height = len(self._array if self._positions else next(iter(framed.values()), ()))
        self.target = target or _target_name(y, [*self.features, *extras])

        for name, values in ({**extras} if y is None else {self.target: y, **extras}).items():
            if name in self.features:
                raise RectaError("Two columns are called {column!r}. Rename one.", column=name)
            if (series := _as_series(values, labels=name in extras)) is not None:
                framed[name] = values = series
            else:
                self._arrays[name] = values = _numeric(name, values, dimensions=1)
            if len(values) != self._height:
                raise unequal_lengths("X", self._height, name, len(values))

        self._framed = ColumnsSource(framed, replace(request, known={**declared, **request.known}))
        schema = dict(self._framed.schema)
        if self._positions:
            schema |= dict.fromkeys(self._positions, _dtype_of(self._array))
        schema |= {name: _dtype_of(values) for name, values in self._arrays.items()}
        in_order = {name: schema[name] for name in self.features} | schema
        # A boolean of X is 0 or 1, as in an array, and not a category with a reference level.
        bits = {name: _BIT for name in self.features if schema[name] == pl.Boolean}
        known = {**bits, **self._framed.request.known}
        super().__init__(in_order, replace(request, known=known))
        self._span = (0, self._height)

    def frames(self, columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        rows = batch_rows(len(columns))
        for start, stop in self._blocks():
            block = np.asarray(self._array[start:stop]) if self._positions else None
            arrays = {
                name: np.asarray(self._arrays[name][start:stop])
                for name in columns
                if name in self._arrays
            }
            wanted = [name for name in columns if name in self._positions]
            places = [self._positions[name] for name in wanted]
            for first in range(start, stop, rows):
                last = min(first + rows, stop)
                span = slice(first - start, last - start)
                pieces = {name: values[span] for name, values in arrays.items()}
                if block is not None:
                    pieces |= zip(wanted, _columns_at(block[span], places), strict=True)
                yield pl.DataFrame(
                    [
                        _without_nan(name, pieces[name], first)
                        if name in pieces
                        else self._framed.column(name, first, last)
                        for name in columns
                    ]
                )

    def _carried(self, stored: pl.Series, start: int) -> pl.Series:
        if stored.name in self._framed.schema:
            return self._framed._carried(stored, self._span[0] + start)
        return stored

    def estimated_rows(self) -> int:
        return self._span[1] - self._span[0]

    def parts(self, on_workers: Mapper = map) -> Sequence[Source]:
        """The row chunks of a Dask array. Each part computes its own chunk when it is read."""
        parts = []
        for span in self._blocks():
            part = copy.copy(self)
            part._span, part.first_row = span, span[0] + 1
            parts.append(part)
        return parts

    def _blocks(self) -> list[tuple[int, int]]:
        start, stop = self._span
        if not is_dask(self._array, "Array"):
            return [self._span]
        edges = accumulate(self._array.chunks[0], initial=0)
        return [(a, b) for a, b in pairwise(edges) if start <= a < b <= stop]


def _in_step(X: Any, y: Any, extras: Mapping[str, Any]) -> tuple[Any, Any, dict[str, Any]]:
    """X, y and the further columns, with their rows paired. X may be a dict of Series."""
    names = [f"X[{key}]" for key in X] if isinstance(X, Mapping) else []
    own = dict(zip(names, X.values(), strict=True)) if names else {"X": X}
    paired = aligned(own | ({} if y is None else {"y": y}) | dict(extras))
    X = dict(zip(X, map(paired.pop, names), strict=True)) if names else paired.pop("X")
    return X, None if y is None else paired.pop("y"), paired


def _columns_at(block: np.ndarray, places: Sequence[int]) -> list[np.ndarray]:
    """Taking each column by itself from rows would read all their memory once for each."""
    if block.strides[0] == block.itemsize or 4 * len(places) < block.shape[1] or not places:
        return [block[:, place] for place in places]
    turned = np.empty(block.shape[::-1], block.dtype)
    step = max(_TURNED_CELLS // block.shape[1], 64)
    for at in range(0, len(block), step):
        turned[:, at : at + step] = block[at : at + step].T
    return [turned[place] for place in places]


def _frame_columns(X: Any) -> tuple[dict[str, Any] | None, Mapping[str, ColumnFormat]]:
    """X's columns, or None if it is a plain array, and the formats that they alone do not show."""
    if is_dask(X, "DataFrame"):
        raise RectaError("Pass a Dask DataFrame with a formula, as in fit(frame, 'y ~ .').")
    if isinstance(X, pl.Series) or is_pandas(X, "Series"):
        return {"x1" if X.name in (None, "") else str(X.name): X}, {}
    if is_pandas(X, "DataFrame"):
        return named(list(X.items())), {}
    if isinstance(X, pl.LazyFrame):
        X = X.collect()
    if isinstance(X, pl.DataFrame):
        return X.to_dict(), {}
    if (table := open_frame(X, Request())) is None:
        return None, {}
    frames = list(table.frames(list(table.schema))) or [pl.DataFrame(schema=table.schema)]
    return pl.concat(frames, rechunk=False).to_dict(), table.request.known


def _target_name(y: Any, taken: Sequence[str]) -> str:
    if _is_single_column_frame(y):
        own = y.columns[0]
    else:
        own = y.name if isinstance(y, pl.Series) or is_pandas(y, "Series") else None
    name = own if isinstance(own, str) and own and own not in taken else "y"
    while name in taken:
        name += "_"
    return name


def _is_single_column_frame(values: Any) -> bool:
    is_frame = isinstance(values, pl.DataFrame) or is_pandas(values, "DataFrame")
    return is_frame and values.shape[1] == 1


def _as_series(values: Any, *, labels: bool) -> Any:
    """The values if they keep a frame's rules, as do `labels` that are text; else None."""
    if _is_single_column_frame(values):
        return values[values.columns[0]]
    if isinstance(values, pl.Series) or is_pandas(values, "Series"):
        return values
    if labels and not is_dask(values, "Array") and np.asarray(values).dtype.kind in "OSUT":
        return values
    return None


def _numeric(name: str, values: Any, dimensions: int) -> Any:
    """A NumPy or Dask array of real numbers with this many dimensions, without copying one."""
    if isinstance(values, np.ma.MaskedArray):
        raise RectaError(
            "{name!r} is a masked array. Remove the masked rows, or pass a DataFrame, whose "
            "missing values are handled.",
            name=name,
        )
    if hasattr(values, "toarray"):
        raise RectaError("{name!r} is a sparse matrix. Pass its toarray() instead.", name=name)
    if is_dask(values, "Series"):
        values = values.to_dask_array(lengths=True)
    if not is_dask(values, "Array"):
        values = _as_numpy(name, values)
    elif np.isnan(values.shape).any():
        values = values.copy().compute_chunk_sizes()
    if values.dtype.kind == "c":
        raise RectaError("{name!r} holds complex numbers, and recta fits real ones.", name=name)
    if values.dtype.kind not in "biuf":
        raise _not_numbers(name)
    if dimensions == 2 and values.ndim == 1:
        values = values[:, None]
    elif dimensions == 1 and values.ndim == 2 and values.shape[1] == 1:
        values = values[:, 0]
    if values.ndim != dimensions or 0 in values.shape[1:]:
        raise RectaError(
            "{name!r} has shape {shape}. X must have a row for each observation and a column for "
            "each predictor, and the others one value for each row.",
            name=name,
            shape=str(values.shape),
        )
    return values


def _as_numpy(name: str, values: Any) -> np.ndarray:
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise RectaError("The rows of {name!r} are not all the same length.", name=name) from error
    if array.dtype.kind != "O":
        return array
    try:
        return array.astype(np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise _not_numbers(name) from error


def _not_numbers(name: str) -> RectaError:
    return RectaError(
        "{name!r} must hold only numbers. For text or dates, pass a DataFrame.", name=name
    )


def _dtype_of(values: Any) -> pl.DataType:
    return pl.UInt8() if values.dtype.kind == "b" else numpy_dtype(values.dtype)


def _without_nan(name: str, values: np.ndarray, offset: int) -> pl.Series:
    column = from_numpy(values.view(np.uint8) if values.dtype.kind == "b" else values, name)
    # The least value is NaN if any is, and finding it takes no memory.
    if values.dtype.kind == "f" and np.isnan(values.min(initial=0)):
        raise RectaError(
            "Column {column!r} has NaN in row {row}. Remove or fill that row, or pass a DataFrame, "
            "whose missing values are handled.",
            column=name,
            row=offset + int(np.isnan(values).argmax()) + 1,
        )
    return column
