"""Errors that allow for unequal variance and autocorrelation (Newey and West 1987).

With Bartlett's weights over L lags, the meat is the sum of the squares of every window of L + 1
scores, over L + 1. So its cost does not grow with L, and two stretches of a series join by the
L rows at their ends. A lag is one usable row, as in R's sandwich and fixest.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial, reduce
from operator import add
from typing import TYPE_CHECKING, Self

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from recta.design.arithmetic import numbers
from recta.design.levels import level_name
from recta.errors import RectaError
from recta.messages import Message, Plural
from recta.passes.dataset import Dataset
from recta.passes.rows import Rows, rows_at_once
from recta.solvers.row_limit import check_rows, most_rows
from recta.structs import struct
from recta.vcov.base import Scores, Vcov, in_pieces
from recta.vcov.by_group import GroupMeat, GroupScores
from recta.vcov.covariance import Covariance

if TYPE_CHECKING:
    from recta.model.options import FitOptions

_MOST_USUAL_LAGS = 200
#: A longer series has so many windows that its slow columns move no critical value.
_MOST_ROWS_FOR_SLOWNESS = 100_000

_RowValues = Callable[[Rows], np.ndarray]


@struct
class Windows:
    """Those of a stretch of a series, with the scores of its first and last `lags` rows."""

    lags: int
    squares: np.ndarray  #: of the windows, as if all other rows had scores of zero
    head: np.ndarray
    tail: np.ndarray
    #: The first and last moments, and the sign of each step. None where no column gives times.
    ends: tuple[float, float] | None = None
    directions: frozenset[float] = frozenset()

    @staticmethod
    def of(scores: np.ndarray, lags: int, times: np.ndarray | None = None) -> Windows:
        running = np.zeros((scores.shape[1], len(scores) + 2 * lags + 1))
        running[:, lags + 1 : lags + 1 + len(scores)] = scores.T
        np.cumsum(running, axis=1, out=running)
        windows = running[:, lags + 1 :] - running[:, : -lags - 1]
        stretch = Windows(lags, windows @ windows.T, scores[:lags].copy(), _last(scores, lags))
        if times is None:
            return stretch
        return replace(stretch, ends=(times[0], times[-1]), directions=_directions(times))

    def merge(self, later: Windows) -> Windows:
        # A window that has the last k rows of this stretch has the first L + 1 − k of the next.
        before = self.tail[::-1].cumsum(axis=0)
        after = later.head.cumsum(axis=0)
        k = np.arange(self.lags)
        across = before.take(k, axis=0, mode="clip").T @ after.take(k[::-1], axis=0, mode="clip")
        joined = Windows(
            self.lags,
            self.squares + later.squares + across + across.T,
            np.concatenate([self.head, later.head])[: self.lags],
            _last(np.concatenate([self.tail, later.tail]), self.lags),
        )
        if self.ends is None or later.ends is None:
            return joined
        step = _directions(np.array([self.ends[1], later.ends[0]]))
        return replace(
            joined,
            ends=(self.ends[0], later.ends[1]),
            directions=self.directions | step | later.directions,
        )

    @property
    def is_in_order(self) -> bool:
        """The meat is the same backwards, so the latest row may come first."""
        return self.directions in (set(), {1}, {-1})


@struct
class NeweyWest(Vcov):
    lags: int | None
    time: str | None

    @classmethod
    def of(cls, options: FitOptions) -> Self:
        return cls(options.lags, options.time)

    def covariance(self, scores: Scores, dataset: Dataset) -> Covariance:
        lags = usual_lags(scores.n) if self.lags is None else self._checked(self.lags, scores.n)
        factor = scores.n / scores.df if scores.df else 0.0
        df, slow = scores.df, 1.0
        if self.lags is None:
            if scores.n <= _MOST_ROWS_FOR_SLOWNESS:
                slow = self._squares(scores, dataset, lags, of_columns=True).trace()
                slow /= (lags + 1) ** 2
            df = float(_usual_df(scores.n, lags, scores.df, slow))
        meat = self._squares(scores, dataset, lags, of_columns=False) * (factor / (lags + 1))
        meat += scores.unseen_meat
        return replace(scores.covariance("hac", meat, df), lags=lags)

    def _squares(self, scores: Scores, dataset: Dataset, lags: int, of_columns: bool) -> np.ndarray:
        """Of the scores, or else of the orthonormal columns."""
        if scores.is_blocked and scores.n <= most_rows(scores.products_width):
            of = partial(_weighted_cases, scores) if of_columns else scores.compact
            blocks, values, order = self._in_order(scores, of, dataset, scores.products_width)
            values = values[order]
            return scores.window_squares(values, blocks[order], lags)
        of = partial(_weighted_regressors, scores) if of_columns else scores.of
        whole = scores.summed(dataset, partial(self._stretch, of, lags), Windows.merge)
        return (whole if whole.is_in_order else self._sorted(scores, of, dataset, lags)).squares

    def _stretch(self, of: _RowValues, lags: int, rows: Rows) -> Windows:
        times = None if self.time is None else numbers(rows.frame[self.time])
        return Windows.of(of(rows), lags, times)

    def _sorted(self, scores: Scores, of: _RowValues, dataset: Dataset, lags: int) -> Windows:
        """For a table that is not in the order of time, whose scores must all be held."""
        if scores.n > (most := most_rows(scores.layout.width)):
            raise RectaError(
                "--se hac needs each time once, and puts at most {most:,} rows in order. Sort the "
                "table by {column!r}.",
                most=most,
                column=self.time,
            )
        _, held, order = self._in_order(scores, of, dataset, scores.layout.width)
        step = rows_at_once(scores.layout.width)
        pieces = (held[order[at : at + step]] for at in range(0, len(held), step))
        return reduce(Windows.merge, (Windows.of(piece, lags) for piece in pieces))

    def _in_order(
        self, scores: Scores, of: _RowValues, dataset: Dataset, width: int
    ) -> tuple[pl.DataFrame, np.ndarray, np.ndarray]:
        """Every row's blocks and values, and the order of their times."""
        held = scores.summed(dataset, partial(self._held, scores, of), add, width)
        keys, values = zip(*held, strict=True)
        table = pl.concat(keys, how="vertical_relaxed")
        if self.time is None:
            return table, np.concatenate(values), np.arange(len(table))
        self._check_once(table["time"], table["time"].is_duplicated())
        return table, np.concatenate(values), table["time"].arg_sort().to_numpy()

    def _held(
        self, scores: Scores, of: _RowValues, rows: Rows
    ) -> list[tuple[pl.DataFrame, np.ndarray]]:
        times = {} if self.time is None else {"time": rows.frame[self.time]}
        return [(pl.DataFrame(times | scores.blocks(rows)), of(rows))]

    def by_group(self, scores: GroupScores, dataset: Dataset) -> GroupMeat:
        """Groups' rows may come in any order, so the scores are all held."""
        check_rows(int(scores.n.sum()), scores.layout.width)
        work = partial(in_pieces, partial(self._group_held, scores), add, scores.layout.width)
        keys, parts = zip(*dataset.reduce(work, add) or (), strict=True)
        table = pl.concat(keys, how="vertical_relaxed")
        if self.time is not None:
            self._check_once(table["time"], table.is_duplicated())
        order = table.with_row_index().sort(table.columns, maintain_order=True)["index"].to_numpy()
        groups, values = table["group"].to_numpy()[order], np.concatenate(parts, axis=1)[:, order]
        most = int(scores.n.max())
        lags = np.full(len(scores.n), self._checked(self.lags or 0, most))
        if self.lags is None:
            lags = np.array(list(map(usual_lags, scores.n.tolist())))
        # Each score with twice the weighted scores before it, whose products are then symmetrised.
        earlier = values.copy()
        for lag in range(1, lags.max() + 1):
            weights = 2 * np.maximum(1 - lag / (lags + 1), 0.0)[groups[lag:]]
            earlier[:, lag:] += values[:, :-lag] * (weights * (groups[lag:] == groups[:-lag]))
        (values, regressors), (earlier, their_earlier) = np.split(values, 2), np.split(earlier, 2)
        products = scores.products(groups, values, earlier)
        slow = np.bincount(groups, (regressors * their_earlier).sum(axis=0), len(lags)) / (lags + 1)
        df = scores.df if self.lags is not None else _usual_df(scores.n, lags, scores.df, slow)
        return GroupMeat(products * scores.per_df(scores.n), df)

    def _group_held(self, scores: GroupScores, rows: Rows) -> list[tuple[pl.DataFrame, np.ndarray]]:
        groups = scores.groups(rows)
        whitened, residuals = scores.of(rows, groups)
        times = {} if self.time is None else {"time": rows.frame[self.time]}
        values = np.vstack([whitened * residuals, whitened * np.sqrt(rows.precisions)])
        return [(pl.DataFrame({"group": groups, **times}), values)]

    def _checked(self, lags: int, rows: int) -> int:
        if lags >= rows:
            raise RectaError(
                "--lags must be fewer than the {rows:,} rows, not {lags:,}.", rows=rows, lags=lags
            )
        return lags

    def _check_once(self, times: pl.Series, is_repeated: pl.Series) -> None:
        if len(repeated := times.filter(is_repeated)):
            raise RectaError(
                "--se hac needs one row for each time, and {column!r} is {time} in {n:,} rows. For "
                "a panel, use --cluster with the column of its units instead.",
                column=self.time,
                time=level_name(repeated[0]),
                n=int((repeated == repeated[0]).sum()),
            )

    def group_description(self) -> Message:
        return Message("Within each group, standard errors are Newey-West's.")

    def description(self, covariance: Covariance) -> Message:
        lags = Plural("{n:,} lag", "{n:,} lags", covariance.lags or 0)
        if self.time is None:
            return Message(
                "Standard errors are Newey-West's, with {lags} in the table's order.", lags=lags
            )
        return Message(
            "Standard errors are Newey-West's, with {lags} in the order of {column!r}.",
            lags=lags,
            column=self.time,
        )


def usual_lags(rows: int) -> int:
    """The rule of Lazarus, Lewis, Stock and Watson (2018). Shorter ones cover too little."""
    return min(max(math.ceil(1.3 * math.sqrt(rows)) - 1, 0), _MOST_USUAL_LAGS, rows - 1)


def _usual_df(rows: ArrayLike, lags: ArrayLike, df: ArrayLike, slow: ArrayLike) -> np.ndarray:
    """With these, Student's t has about the fixed-b critical values that so long a window needs.

    `slow` counts the columns that hardly move within a window, such as the intercept and a trend.
    Each absorbs some of the errors' own slow movement, so they share the windows between them.
    """
    windows = np.divide(rows, np.add(lags, 1)) / np.maximum(slow, 1)
    return np.minimum(df, np.maximum(np.floor(0.8 * windows) + 1, 2))


def _weighted_regressors(scores: Scores, rows: Rows) -> np.ndarray:
    return scores.regressors(rows) * np.reshape(np.sqrt(rows.precisions), (-1, 1))


def _weighted_cases(scores: Scores, rows: Rows) -> np.ndarray:
    cases = scores.layout.case_coordinates(rows.encoded, scores.least_squares)
    return cases * np.reshape(np.sqrt(rows.precisions), (-1, 1))


def _last(scores: np.ndarray, count: int) -> np.ndarray:
    return scores[max(len(scores) - count, 0) :].copy()


def _directions(times: np.ndarray) -> frozenset[float]:
    earlier, later = times[:-1], times[1:]
    steps = {1: later > earlier, 0: later == earlier, -1: later < earlier}
    return frozenset(sign for sign, found in steps.items() if found.any())
