"""Newey-West's windows beside a large category, where a row has few scores that are not zero."""

from __future__ import annotations

import numpy as np
from scipy.sparse import csr_array


def window_squares(
    shared: np.ndarray, own: np.ndarray, places: np.ndarray, size: int, lags: int
) -> np.ndarray:
    """As `Windows.squares`, in time that grows with the lags and not with the levels.

    Each row has the `shared` coordinates, and `own` ones at its `places` among `size` more.
    """
    rows, parts = own.shape
    first, by_row = shared.shape[1], (own.ravel(), places.ravel(), parts * np.arange(rows + 1))
    half, own_columns = np.zeros((first + size, first + size)), csr_array(by_row, (rows, size)).T
    for at in range(first):
        # Rows that are l apart share L + 1 − l windows: a moving sum of a moving sum.
        weighted = _moving_sums(_moving_sums(np.pad(shared[:, at], lags), lags), lags)
        half[:first, at], half[first:, at] = weighted @ shared / 2, own_columns @ weighted
    places = places + first
    starts = places * len(half)
    for lag in range(lags + 1):
        weight = (lags + 1 - lag) / (1 if lag else 2)
        cells = starts[lag:, :, None] + places[: rows - lag, None]
        products = (weight * own[lag:, :, None]) * own[: rows - lag, None]
        np.add.at(half.reshape(-1), cells.ravel(), products.ravel())
    return half + half.T


def _moving_sums(values: np.ndarray, lags: int) -> np.ndarray:
    running = np.append(0.0, values).cumsum()
    return running[lags + 1 :] - running[: -lags - 1]
