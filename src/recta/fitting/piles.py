"""Finding the ends of the target's range at which rows pile up, such as earnings of zero."""

from __future__ import annotations

import numpy as np

from recta.model.calibration import Pile, Piles
from recta.model.target_scale import TargetScale

#: An end is a pile if so many rows, and such a share of them, have exactly its value.
_LEAST_ROWS, _LEAST_SHARE = 10, 0.02
_ROWS_A_BAND, _MOST_BANDS = 300, 20
#: The share of a band's other rows that lie between a pile and the bound that leaves it out.
_MARGIN = 0.003


def learn_piles(centre: np.ndarray, actual: np.ndarray, scale: TargetScale) -> Piles | None:
    ends = actual.min(), actual.max()
    least = max(_LEAST_ROWS, _LEAST_SHARE * len(actual))
    are_piles = [np.count_nonzero(actual == end) >= least for end in ends]
    if not any(are_piles) or ends[0] == ends[1]:
        return None
    count = int(np.clip(len(actual) // _ROWS_A_BAND, 1, _MOST_BANDS))
    inner = np.unique(np.quantile(centre, np.arange(1, count) / count, method="inverted_cdf"))
    inner = inner[inner < centre.max()]
    bands, slack = (
        np.searchsorted(inner, centre),
        0.05 * np.ptp(centre) + 1e-9 * np.abs(centre).max(),
    )
    by_band = [actual[bands == band] for band in range(len(inner) + 1)]
    floor, ceiling = (
        _pile(end, side, by_band, scale) if is_pile else None
        for end, side, is_pile in zip(ends, (-1, 1), are_piles, strict=True)
    )
    return Piles(np.r_[centre.min() - slack, inner, centre.max() + slack], floor, ceiling)


def _pile(value: float, side: int, by_band: list[np.ndarray], scale: TargetScale) -> Pile:
    margin = _MARGIN if side < 0 else 1 - _MARGIN
    others = [band[band != value] for band in by_band]
    shares = [np.mean(band == value) for band in by_band]
    inside = [np.quantile(band, margin) if len(band) else value for band in others]
    # Undoing the target's function rounds, which must not put the pile outside the interval.
    slack = 1e-14 * abs(value) * scale.is_transformed
    return Pile(float(value + side * slack), np.array(shares), np.array(inside))
