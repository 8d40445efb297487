"""A column's levels: their names, and each row's place among them."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
import polars as pl

from recta.data.source import unnamed

MISSING_LEVEL = "(missing)"
#: Python sorts so many into levels in less time than polars takes to wake its threads.
_FEW_ROWS = 3_000

Spreader = Callable[[np.ndarray], np.ndarray]


def level_codes(column: pl.Series) -> tuple[np.ndarray, list[str]]:
    """Each row's level as a place in a sorted list of names. Missing is the last level."""
    column = unnamed(column)
    if column.dtype.is_signed_integer() and not column.has_nulls():
        if (values := column.to_numpy()).min(initial=0) >= 0:
            present, places = compressed(values)
            return places, list(map(str, present.tolist()))
    elif column.dtype == pl.String and len(column) <= _FEW_ROWS and not column.has_nulls():
        cells = column.to_list()
        place = {name: at for at, name in enumerate(sorted(set(cells)))}
        return np.fromiter(map(place.__getitem__, cells), np.int64, len(cells)), list(place)
    elif column.dtype == pl.String:
        return _text_codes(column)
    elif isinstance(column.dtype, pl.Categorical):
        if column.has_nulls():
            return level_codes(column.cast(pl.String))
        texts, spread = distinct_texts(column)
        ranks, names = level_codes(texts)
        return spread(ranks), names
    elif column.dtype.is_float():
        column = column.fill_nan(None) + 0.0  # −0 and 0 are one level
    distinct = column.unique().drop_nulls().sort()
    # A float32 is named as it was typed: 0.2, and not 0.200000003.
    shown = distinct.cast(pl.String).cast(pl.Float64) if column.dtype == pl.Float32 else distinct
    names = [level_name(value) for value in shown.to_list()]
    codes = column.replace_strict(distinct, range(len(names)), return_dtype=pl.Int64)
    if column.has_nulls():
        codes, names = codes.fill_null(len(names)), [*names, MISSING_LEVEL]
    return codes.to_numpy(), names


def _text_codes(column: pl.Series) -> tuple[np.ndarray, list[str]]:
    """Each cell is hashed once, and only the distinct ones are sorted."""
    categories = pl.Categories.random()
    coded = column.cast(pl.Categorical(categories))
    distinct = categories.to_series()
    order = distinct.arg_sort().to_numpy()
    names, places = distinct.gather(order).to_list(), np.empty(len(order) + 1, np.int64)
    places[order] = np.arange(len(order))
    if not column.has_nulls():
        return places.take(coded.to_physical().to_numpy()), names
    if MISSING_LEVEL not in names:
        names.append(MISSING_LEVEL)
    places[-1] = names.index(MISSING_LEVEL)
    return places.take(coded.to_physical().fill_null(len(order)).to_numpy()), names


def distinct_texts(column: pl.Series) -> tuple[pl.Series, Spreader]:
    """The texts of a Categorical without gaps, and how to give each row the value of its own."""
    codes = (physical := column.to_physical()).to_numpy().astype(np.intp)
    seen = np.zeros(codes.max(initial=0) + 1, bool)
    seen[codes] = True
    present = seen.nonzero()[0]

    def spread(values: np.ndarray) -> np.ndarray:
        by_code = np.empty(len(seen), values.dtype)
        by_code[present] = values
        return by_code.take(codes)

    return pl.Series(present, dtype=physical.dtype).cat.to(column.dtype).cast(pl.String), spread


def level_texts(column: pl.Series) -> pl.Series:
    """Each row's level by its name, in a column without gaps."""
    if isinstance(column.dtype, pl.String | pl.Categorical) or column.dtype.is_integer():
        return column.cast(pl.String)
    codes, names = level_codes(column)
    return pl.Series(column.name, names, pl.String)[codes]


def compressed(codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct values of some whole numbers that are not negative, and each one's place."""
    if codes.max(initial=0) > 4 * len(codes):
        return np.unique(codes, return_inverse=True)
    seen = np.bincount(codes) > 0
    return seen.nonzero()[0], (seen.cumsum() - 1).take(codes)


def level_name(value: object) -> str:
    """A level's name, the same whether its column came as integers or floats, dates or times."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**63:
        return str(int(value))
    return str(value).removesuffix(" 00:00:00")
