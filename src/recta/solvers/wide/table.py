"""The rows of a table in memory, dense or sparse, with the scaling of `Marginals`."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from recta.core.pairs import Pair
from recta.core.sparse_summary import summarise_sparse
from recta.core.summarise import NotFinite, exceeds_float64, stored_rounding, summarise
from recta.core.summary import MAX_COLUMNS, Summary
from recta.errors import RectaError
from recta.solvers.ols import REDUNDANT, norms
from recta.solvers.penalised.moments import Marginals, Moments
from recta.solvers.wide.sparse_gram import sparse_gram
from recta.structs import struct

#: The most predictors of a table that is fitted from its rows.
MAX_WIDTH = 100_000
#: The most cells of a sparse table that are made dense at once.
MAX_DENSE_CELLS = 100_000_000
#: Sums of squares between this and its reciprocal can be multiplied and divided safely.
_LARGEST = 1e80


@struct(eq=False)
class Table:
    """Rows of positive weight. The caller's arrays are never modified, and seldom copied.

    The predictors u of `marginals` are `(values - mean) * scale`, which is formed only in parts.
    """

    X: Any  #: as it was given
    y: Pair  #: (rows, targets)
    weights: np.ndarray | None
    standardise: bool
    values: Any  #: X in float64, less an origin that subtracts exactly
    mean: np.ndarray  #: of `values`; 0 without an intercept
    scale: np.ndarray  #: powers of two, or 0 for a column that does not vary
    target: np.ndarray  #: the targets v of `marginals`
    marginals: Marginals
    is_extreme: bool  #: whether the penalty's units would overflow, so that only a Summary will do

    @staticmethod
    def of(
        X: Any, y: Any, weights: np.ndarray | None, *, intercept: bool, standardise: bool
    ) -> Table:
        """X is an array, a Pair or a SciPy sparse matrix; y has one target or a column for each."""
        if X.shape[1] > MAX_WIDTH:
            raise RectaError(
                "There are {columns:,} predictors, and the limit is {limit:,}.",
                columns=X.shape[1],
                limit=MAX_WIDTH,
            )
        y = Pair.of(y[:, None] if len(y.shape) == 1 else y)
        if not isinstance(X, np.ndarray | Pair):
            X = _canonical(X)
        if weights is not None and not weights.all():
            X, y, weights = X[weights > 0], y[weights > 0], weights[weights > 0]
        with np.errstate(over="ignore", invalid="ignore"):
            return Table._measured(X, y, weights, bool(intercept), standardise)

    @staticmethod
    def _measured(
        X: Any, y: Pair, weights: np.ndarray | None, intercept: bool, standardise: bool
    ) -> Table:
        shares = np.ones(len(y)) if weights is None else weights
        weight = float(shares.sum())
        values, origin = _in_float64(X, intercept)
        squares, power = _squares(values, weights), 0
        if extreme := not _is_moderate(values, squares):
            low, high = _ranges(values)
            if not np.isfinite(low + high * 0 + weight).all():
                raise NotFinite
            power = np.frexp(np.maximum(-low, high))[1]
            values = _by_column(np.ldexp, values, -power)
            squares = _squares(values, weights)
        mean = shares @ values / weight
        length = np.sqrt(squares)
        rounded = stored_rounding(X if isinstance(X, np.ndarray | Pair) else X.data) * length
        centred = squares - weight * mean * mean
        if (huddled := centred < squares / 16).any():
            shift = _exact_shift(values, np.flatnonzero(huddled))
            moved = _by_column(np.subtract, values, shift)
            nearer = shares @ moved / weight
            centred = _squares(moved, weights) - weight * nearer * nearer
            if intercept and origin.any():
                # A long integer has its origin already, to which a small shift would not add.
                shift[origin != 0] = 0.0
                moved = values - shift
                nearer = shares @ moved / weight
            if intercept:
                values, mean, origin = moved, nearer, origin + np.ldexp(shift, power)
        spread = np.sqrt(np.maximum(centred, 0.0))
        spread[spread <= rounded] = 0.0
        length, mean = (spread, mean) if intercept else (length, np.zeros(len(mean)))
        exponent = np.frexp(length)[1]
        scale = np.ldexp(length > 0, -exponent, dtype=float)
        unit = np.where(spread > 0, spread, length) / np.sqrt(weight) if standardise else 1.0

        target, target_mean, target_exponent = _targets(y, shares, weight, intercept)
        cross = (values.T @ (target * shares[:, None])) * scale[:, None]
        marginals = Marginals(
            cross=Pair(cross),
            exponent=exponent + power,
            target_exponent=target_exponent,
            cost=np.where(length > 0, unit * scale, 1.0),
            noise=REDUNDANT + rounded * scale,
            origin=origin,
            offset=np.ldexp(mean, power),
            target_mean=target_mean,
            weight=weight,
            intercept=intercept,
        )
        extreme &= not standardise
        return Table(X, y, weights, standardise, values, mean, scale, target, marginals, extreme)

    @property
    def rows(self) -> int:
        return len(self.target)

    @property
    def width(self) -> int:
        return len(self.scale)

    @property
    def is_wide(self) -> bool:
        """Whether there are more coefficients than rows."""
        return self.width + self.marginals.intercept > self.rows

    @property
    def is_sparse(self) -> bool:
        return not isinstance(self.values, np.ndarray)

    @cached_property
    def shares(self) -> np.ndarray:
        """(rows, 1): the weights, or ones."""
        return np.ones((self.rows, 1)) if self.weights is None else self.weights[:, None]

    def select(self, columns: np.ndarray) -> Table:
        """The table of some columns, in ascending order. It has no `X`, and so no `summary`."""
        if len(columns) == self.width:
            return self
        return replace(
            self,
            X=None,
            values=columns_of(self.values, columns),
            mean=self.mean[columns],
            scale=self.scale[columns],
            marginals=self.marginals.select(columns),
        )

    def of_target(self, places: int | list[int]) -> Table:
        """The table of one target, or of several in ascending order."""
        only = [places] if isinstance(places, int) else places
        if len(only) == self.target.shape[1]:
            return self
        marginals = self.marginals.target(only)
        part = replace(self, y=self.y[:, only], target=self.target[:, only], marginals=marginals)
        if "moments" in vars(self):
            vars(part)["moments"] = self.moments.target(only)
        return part

    def average(self, vectors: np.ndarray) -> np.ndarray:
        """What the intercept takes of each column of `vectors`."""
        return self.shares[:, 0] @ vectors * (self.marginals.intercept / self.marginals.weight)

    def fitted(self, coefficients: np.ndarray) -> np.ndarray:
        """u @ coefficients, for one line in each column."""
        slopes = coefficients * self.scale[:, None]
        return self.values @ slopes - self.mean @ slopes

    def products(self, vectors: np.ndarray) -> np.ndarray:
        """uᵀ @ vectors."""
        products = (vectors.T @ self.values).T - self.mean[:, None] * vectors.sum(axis=0)
        return products * self.scale[:, None]

    def centred(self, rows: slice) -> Any:
        """Some rows less the means, in the units of X; for a sparse table, an operator."""
        values, gain = self.values[rows], np.ldexp(self.scale, self.marginals.exponent)
        if not self.is_sparse:
            return (values - self.mean) * gain
        from scipy.sparse.linalg import LinearOperator

        def times(right: np.ndarray) -> np.ndarray:
            right = np.ascontiguousarray((right.T * gain).T)
            product = values @ right
            product -= self.mean @ right
            return product

        return LinearOperator(values.shape, times, matmat=times, dtype=float)

    def dense(self) -> np.ndarray:
        """u, with each row times the root of its weight."""
        if self.is_sparse and self.rows * self.width > MAX_DENSE_CELLS:
            raise too_hard()
        block = (self.values.toarray() if self.is_sparse else self.values) - self.mean
        block *= self.scale
        return block if self.weights is None else np.multiply(block, np.sqrt(self.shares), block)

    @cached_property
    def moments(self) -> Moments:
        """In float64 alone: the low halves of their pairs are zeros."""
        if self.width > MAX_COLUMNS:
            raise too_hard()
        values = self.values
        if self.weights is not None:
            root = np.sqrt(self.shares)
            values = values.multiply(root) if self.is_sparse else values * root
        gram = sparse_gram(values) if self.is_sparse else values.T @ values
        gram -= (self.marginals.weight * self.mean)[:, None] * self.mean
        gram *= self.scale
        gram *= self.scale[:, None]
        return Moments(**vars(self.marginals), gram=Pair(gram), ridge=np.zeros(self.width))

    def summary(self, columns: np.ndarray | None = None) -> Summary:
        """The Summary of some columns, or of all, and the targets."""
        X = self.X if columns is None else self.X[:, columns]
        if X.shape[1] + self.y.shape[1] > MAX_COLUMNS:
            raise too_hard()
        if self.is_sparse:
            return summarise_sparse(X, self.y.high, self.weights)
        y = self.y if self.y.low.any() else self.y.high
        return summarise([X, y], self.weights, targets=y.shape[1])


def too_hard() -> RectaError:
    return RectaError(
        "This fit needs more than {limit:,} columns to be solved together. Use a larger penalty, "
        "put the columns on similar scales, or use fewer of them.",
        limit=MAX_COLUMNS,
    )


def columns_of(values: Any, columns: np.ndarray) -> Any:
    # `take` is much the quicker along rows, but copies an array in any other order whole.
    by_rows = isinstance(values, np.ndarray) and values.flags.c_contiguous
    return values.take(columns, axis=1) if by_rows else values[:, columns]


def _canonical(X: Any) -> Any:
    from scipy import sparse

    X = sparse.csr_array(X)
    if not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    return X


def _in_float64(X: Any, intercept: bool) -> tuple[Any, np.ndarray]:
    origin = np.zeros(X.shape[1])
    if isinstance(X, Pair) or (isinstance(X, np.ndarray) and exceeds_float64(X)):
        X = Pair.of(X)
        if intercept:
            origin = np.where(X.low.any(axis=0), X.high[0], 0.0)
        return (X.high - origin) + X.low, origin
    if isinstance(X, np.ndarray) and not (X.flags.forc and X.flags.aligned):
        return X.astype(float), origin
    return X.astype(float, copy=False), origin


def _squares(values: Any, weights: np.ndarray | None) -> np.ndarray:
    if not isinstance(values, np.ndarray):
        squares = np.square(values.data)
        if weights is not None:
            squares *= weights.repeat(np.diff(values.indptr))
        return np.bincount(values.indices, squares, values.shape[1]).astype(float, copy=False)
    if weights is None:
        return np.einsum("ij,ij->j", values, values)
    return np.einsum("ij,ij,i->j", values, values, weights)


def _is_moderate(values: Any, squares: np.ndarray) -> bool:
    if not squares.max() < _LARGEST:
        return False
    is_small = squares < 1 / _LARGEST
    if not is_small.any():
        return True
    if isinstance(values, np.ndarray):
        return not columns_of(values, is_small.nonzero()[0]).any()
    return not values.data[is_small.take(values.indices)].any()


def _ranges(values: Any) -> tuple[np.ndarray, np.ndarray]:
    low, high = values.min(axis=0), values.max(axis=0)
    if isinstance(values, np.ndarray):
        return low, high
    return low.toarray().ravel(), high.toarray().ravel()


def _by_column(operation: np.ufunc, values: Any, operand: np.ndarray) -> Any:
    """The operation must leave a sparse matrix's zeros as they are."""
    if isinstance(values, np.ndarray):
        return operation(values, operand)
    data = operation(values.data, operand[values.indices])
    return type(values)((data, values.indices, values.indptr), values.shape)


def _exact_shift(values: Any, columns: np.ndarray) -> np.ndarray:
    """For some columns, a middle value within a factor of two of all the others (Sterbenz)."""
    low, high = _ranges(values if len(columns) == values.shape[1] else columns_of(values, columns))
    middle, shift = low / 2 + high / 2, np.zeros(values.shape[1])
    shift[columns] = np.where(high - low < np.abs(middle), middle, 0.0)
    return shift


def _targets(
    y: Pair, shares: np.ndarray, weight: float, intercept: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The targets centred and scaled, their means, and the exponents of their scales."""
    centred, mean = y.high, np.zeros(y.shape[1])
    if intercept:
        # The first row goes first, so that a constant target becomes exactly 0.
        centred = (y.high - y.high[0]) + y.low
        mean = shares @ centred / weight
        centred, mean = centred - mean, y.high[0] + mean
    length = np.sqrt(shares @ np.square(centred))
    if not 1 / _LARGEST < length.min() <= length.max() < _LARGEST:
        length = norms(centred.T * np.sqrt(shares))
        if not np.isfinite(length).all():
            raise NotFinite
    exponent = np.frexp(length)[1]
    return np.ldexp(centred, -exponent), mean, exponent
