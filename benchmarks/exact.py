"""Least squares in exact rational arithmetic, and tables that are hard for anything less."""

from fractions import Fraction
from math import isqrt

import numpy as np


def _whole_numbers(column):
    """A column's values times a power of two that makes them all integers, and that power."""
    values = column.tolist() if isinstance(column, np.ndarray) else column
    ratios = [value.as_integer_ratio() for value in values]
    scale = max(denominator for _, denominator in ratios)
    return [numerator * (scale // denominator) for numerator, denominator in ratios], scale


def _root(value):
    scale = 1 << 1400
    return float(Fraction(isqrt(value.numerator * scale * scale // value.denominator), scale))


def least_squares(columns, y, weights=None, intercept=True):
    """The coefficients and standard errors for the values exactly as stored."""
    n = len(y)
    columns, scales = zip(*map(_whole_numbers, [[1] * n] * intercept + [*columns, y]), strict=True)
    table = np.array(columns, dtype=object)
    weighted = table if weights is None else table * np.array(_whole_numbers(weights)[0], object)
    k = len(table) - 1
    rows = np.concatenate([weighted @ table.T, np.eye(k + 1, k, dtype=int).astype(object)], axis=1)
    determinant = 1
    for j in range(k):  # Bareiss's elimination divides exactly
        pivot = rows[j].copy()
        rows = (rows * pivot[j] - np.outer(rows[:, j], pivot)) // determinant
        rows[j], determinant = pivot, pivot[j]
    variance = Fraction(rows[k, k], determinant * max(n - k, 1))
    units = [Fraction(scale, scales[-1]) for scale in scales]
    estimates = [float(Fraction(rows[j, k], determinant) * units[j]) for j in range(k)]
    inverse = [Fraction(rows[j, k + 1 + j], determinant) for j in range(k)]
    errors = [_root(variance * inverse[j] * units[j] ** 2) for j in range(k)]
    return np.array(estimates), np.array(errors)


def digits(found, right):
    """The fewest correct digits among some values, up to 15. A right value of 0 counts decimals."""
    found, right = np.array(found, float), np.array(right, float)
    error = np.abs(found - right) / np.where(right == 0, 1, np.abs(right))
    return float(-np.log10(np.clip(np.nan_to_num(error, nan=1).max(), 1e-15, 1))) + 0.0


def hard_tables(rows, extra, seed=0):
    """(name, X, y) for each kind of trouble, with `extra` ordinary columns beside the hard ones."""
    random = np.random.default_rng(seed)

    def normal():
        return random.standard_normal(rows)

    def table(hard, signal, dtype=float, noise=1.0):
        others = random.standard_normal((rows, extra))
        ordinary = others @ random.uniform(1, 2, extra)
        if np.dtype(dtype).kind == "i":
            others = (others * 100).round()
        y = signal + noise * (normal() + ordinary)
        X = np.column_stack([np.column_stack(hard).astype(dtype), others.astype(dtype)])
        return X, y.astype(np.float32 if dtype == np.float32 else float)

    a, b = normal(), normal()
    seconds = random.uniform(0, 100, rows)
    yield "Unix seconds", *table([1.7e9 + seconds], 0.1 * seconds)
    ticks = random.integers(0, 10**9, rows)
    yield "Unix nanoseconds", *table([1_700_000_000 * 10**9 + ticks], ticks * 1e-8, np.int64)
    year = 2001.0 + np.arange(rows) % 20
    yield "year cubed", *table([year, year**2, year**3], (year - 2010) ** 3 / 100)
    yield "scales 1e12 apart", *table([a * 1e6, b * 1e-6], a + b)
    yield "near 1e160", *table([a * 1e160, b * 1e159], (a + b) * 1e160, noise=1e160)
    yield "near 1e-160", *table([a * 1e-160, b * 1e-159], (a + b) * 1e-160, noise=1e-160)
    yield "differ by 1e-8", *table([a + 1000, a + 1000 + 1e-8 * b], a + b)
    for place, row in (("first", 0), ("middle", rows // 2 + 1), ("last", -1)):
        spoiled = a + 50
        spoiled[row] = 999999999
        yield f"999999999 {place}", *table([spoiled, b], a + b)
    yield "float32", *table([a + 1000, a + 0.01 * b], a + b, np.float32)
    large = random.integers(-(2**62), 2**62, rows)
    yield "int64 that overflows", *table([large, large // 2 + ticks], large * 1e-18, np.int64)
    yield "close fit", *table([a, b], 1e4 * (a + b))
