"""Whatever scikit-learn accepts as X, y and weights, read without copying or rounding it."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.validation import check_array

from recta.core.pairs import Pair
from recta.core.sparse_summary import summarise_sparse
from recta.core.summarise import NotFinite, exceeds_float64, summarise
from recta.core.summary import MAX_COLUMNS, Summary
from recta.core.threads import one_blas_thread
from recta.errors import RectaError
from recta.sklearn.times import counted
from recta.solvers.penalised.penalty import Penalty
from recta.solvers.wide.fitting import Problem
from recta.structs import struct

DENSE_CELLS = 2_000_000
CACHED_CELLS = 50_000
#: With a greater share of values stored, making runs of rows dense is the quicker way.
VERY_SPARSE = 0.02
#: A table is short with at most this many cells, or this many rows for each column.
SHORT_CELLS, SHORT_ROWS = 500_000, 40
#: Up to this many cells, a dense copy is quicker than the overhead of sparse operations.
TINY_CELLS = 70_000
#: With fewer products in a fit, BLAS gets one thread.
THREADED_PRODUCTS = 30_000_000
SPARSE_FORMATS = ("csr", "csc")
NUMBERS = np.dtype(float)


@struct
class Columns:
    """A matrix as blocks side by side, each of its own type; or as one sparse matrix."""

    blocks: list[Any]
    names: list[Any] | None = None
    unit: np.dtype = NUMBERS  #: the type of an array of times

    @staticmethod
    def of(X: Any, unit: np.dtype | None = None) -> Columns:
        """`unit` is that of the columns that a model was fitted on."""
        if type(X) is np.ndarray and X.ndim == 2 and X.dtype.kind in "fiub" and X.shape[1]:
            return Columns([X])
        is_frame = hasattr(X, "get_columns") or hasattr(X, "iloc")
        names = list(X.columns) if is_frame and hasattr(X, "columns") else None
        if names and (block := _as_one_block(X)) is not None:
            return Columns([block], names)
        if names and X.shape[0] and not _is_one_block(X):
            series = X.get_columns() if hasattr(X, "get_columns") else (s for _, s in X.items())
            return Columns([_numbers(column)[:, None] for column in series], names)
        values, unit = _checked(X, "X", unit, accept_sparse=SPARSE_FORMATS)
        return Columns([values], names, unit)

    @property
    def rows(self) -> int:
        return self.blocks[0].shape[0]

    @property
    def width(self) -> int:
        return sum(block.shape[1] for block in self.blocks)

    @property
    def is_sparse(self) -> bool:
        return not isinstance(self.blocks[0], np.ndarray)

    def name(self, column: int) -> str:
        return f"x{column}" if self.names is None else str(self.names[column])

    def by_rows(self) -> Columns:
        """The same, with a sparse matrix in CSR, whose rows are quick to take."""
        return replace(self, blocks=[self.blocks[0].tocsr()]) if self.is_sparse else self

    def dense(self, rows: slice | np.ndarray) -> list[np.ndarray]:
        return (
            [self.blocks[0][rows].toarray()] if self.is_sparse else [b[rows] for b in self.blocks]
        )

    def joined(self) -> np.ndarray | Pair:
        """The blocks as one matrix."""
        if len(self.blocks) == 1:
            return self.blocks[0]
        if any(map(exceeds_float64, self.blocks)):
            return Pair.join([Pair.of(block) for block in self.blocks], axis=1)
        # Column by column, each is copied in one run.
        return np.concatenate([block.T for block in self.blocks]).T

    def shifted(
        self, origin: np.ndarray, checks: bool = True
    ) -> Iterator[tuple[slice, np.ndarray]]:
        """Runs of rows less an origin, in float64. With `checks`, NaN and infinity are refused."""
        step = max(CACHED_CELLS // self.width, 256 if len(self.blocks) == 1 else 4096)
        columns, origins, moves = self.by_rows(), None, origin.any()
        for start in range(0, self.rows, step):
            rows = slice(start, start + step)
            run = Columns(columns.dense(rows)).joined()
            if isinstance(run, Pair) or (moves and exceeds_float64(run)):
                run = (Pair.of(run) - origin).high
            elif moves:
                if origins is None:
                    # Broadcasting along short rows is several times slower.
                    origins = np.full_like(run, origin, float)
                run = run - origins[: len(run)]
            run = run.astype(float, copy=False)
            if checks and not np.isfinite(run).all():
                self.check_finite()
            yield rows, run

    def check_finite(self) -> None:
        first = 0
        for block in self.blocks:
            if found := _not_finite(block):
                row, column, value = found
                raise RectaError(
                    "Column {column!r} contains {value} in row {row:,}, counting from 0. "
                    "Remove that row or fill the value in.",
                    column=self.name(first + column),
                    row=row,
                    value="NaN" if np.isnan(value) else str(value),
                )
            first += block.shape[1]


@struct
class TrainingData:
    X: Columns
    y: np.ndarray  #: (rows, targets)
    weights: np.ndarray | None
    flat: bool  #: whether y came with one dimension
    threads: int | None
    unit: np.dtype  #: of y, as in `Columns`

    @staticmethod
    def of(
        X: Columns, y: Any, weights: Any, threads: int | None, unit: np.dtype | None = None
    ) -> TrainingData:
        y, unit = _checked(np.atleast_1d(y) if np.isscalar(y) else y, "y", unit, ensure_2d=False)
        if weights is not None:
            weights = np.full(X.rows, weights) if np.isscalar(weights) else weights
            weights = _checked(weights, "sample_weight", None, ensure_2d=False)[0].astype(
                float, copy=False
            )
        for name, values in ("y", y), ("sample_weight", weights):
            if values is not None and len(values) != X.rows:
                raise RectaError(
                    "X and {name} have inconsistent numbers of samples: {rows:,} and {length:,}.",
                    name=name,
                    rows=X.rows,
                    length=len(values),
                )
        if weights is not None:
            _check_weights(weights)
        return TrainingData(
            X.by_rows(), y[:, None] if y.ndim == 1 else y, weights, y.ndim == 1, threads, unit
        )

    @property
    def targets(self) -> int:
        return self.y.shape[1]

    @property
    def has_summary(self) -> bool:
        return self.X.width + self.targets <= MAX_COLUMNS

    @property
    def is_wide(self) -> bool:
        return self.X.width >= self.X.rows or not self.has_summary

    @property
    def is_short(self) -> bool:
        """Whether solving a Summary in pairs would take longer than going over the rows again."""
        rows, width = self.X.rows, self.X.width
        if self.X.is_sparse:
            return self.is_wide or self.X.blocks[0].nnz <= SHORT_CELLS or width > 200
        # The Summary's other merit is that it copies nothing, which matters once a table is large.
        per_column = SHORT_ROWS * (4 if rows * width <= 8 * SHORT_CELLS else 1)
        return self.is_wide or rows * width <= SHORT_CELLS or rows <= per_column * width

    @property
    def is_slow_in_pairs(self) -> bool:
        """Whether even least squares, which solves a Summary quickest, gains from the rows."""
        return self.X.width > 100 or (self.X.is_sparse and self.X.rows > 2_000)

    def blas_threads(self) -> AbstractContextManager[None]:
        """One thread, where a fit is so brief that waking the others would only delay it."""
        cells = self.X.rows * self.X.width
        is_brief = self.X.is_sparse or cells * min(self.X.rows, self.X.width) < THREADED_PRODUCTS
        return one_blas_thread() if is_brief and cells > 5_000 else nullcontext()

    def summary(self, groups: tuple[np.ndarray, int] | None = None) -> Summary:
        """The Summary of X and y; with groups, which need a dense X, a stack."""
        self.check_width()
        try:
            if self.X.is_sparse:
                return self._sparse_summary()
            return summarise(
                [*self.X.blocks, self.y],
                self.weights,
                groups=groups,
                targets=self.targets,
                threads=self.threads,
            )
        except NotFinite:
            raise self._not_finite() from None

    def problem(self, penalty: Penalty) -> Problem:
        """The table for the solvers that work from the rows."""
        X: Any = self.X.joined()
        if self.X.is_sparse and self.X.rows * self.X.width <= TINY_CELLS:
            X = X.toarray()
        try:
            return Problem(penalty, X, self.y, self.weights)
        except NotFinite:
            raise self._not_finite() from None

    def _not_finite(self) -> RectaError:
        self.check_finite()
        return RectaError("The weights are too large to add up. Scale them down.")

    def copy(self) -> TrainingData:
        blocks = [b.copy() if self.X.is_sparse else b.copy("K") for b in self.X.blocks]
        weights = None if self.weights is None else self.weights.copy()
        return replace(self, X=replace(self.X, blocks=blocks), y=self.y.copy(), weights=weights)

    def summary_of(self, rows: np.ndarray) -> Summary:
        """The Summary of some rows, which are copied a run at a time."""
        runs = 1 if self.X.is_sparse else 1 + len(rows) * self.X.width // DENSE_CELLS
        return reduce(Summary.merge, (self[run].summary() for run in np.array_split(rows, runs)))

    def check_width(self) -> None:
        if not self.has_summary:
            raise RectaError(
                "X and y have {columns:,} columns together, and the limit is {limit:,}.",
                columns=self.X.width + self.targets,
                limit=MAX_COLUMNS,
            )

    def check_finite(self) -> None:
        self.X.check_finite()
        names = ["y"] if self.flat else [f"y{target}" for target in range(self.targets)]
        Columns([self.y], names).check_finite()

    def __getitem__(self, rows: slice | np.ndarray) -> TrainingData:
        return replace(
            self,
            X=replace(self.X, blocks=[block[rows] for block in self.X.blocks]),
            y=self.y[rows],
            weights=None if self.weights is None else self.weights[rows],
        )

    def _sparse_summary(self) -> Summary:
        X = self.X.blocks[0]
        fits_float64 = not (exceeds_float64(X.data) or exceeds_float64(self.y))
        if X.nnz <= VERY_SPARSE * self.X.rows * self.X.width and fits_float64:
            return summarise_sparse(X, self.y, self.weights)
        step = max(DENSE_CELLS // self.X.width, 2 * self.X.width)
        runs = (self[at : at + step] for at in range(0, self.X.rows, step))
        summaries = (
            summarise([*run.X.dense(slice(None)), run.y], run.weights, threads=self.threads)
            for run in runs
        )
        return reduce(Summary.merge, summaries)


def _checked(values: Any, name: str, unit: np.dtype | None, **options: Any) -> tuple[Any, np.dtype]:
    # On a small table, scikit-learn's checks would take a quarter of the time of the fit.
    is_sparse = name == "X" and sparse.issparse(values) and values.format in SPARSE_FORMATS
    is_plain = (is_sparse or type(values) is np.ndarray) and values.dtype.kind in "fiub"
    if is_plain and all(values.shape) and values.ndim in ((2,) if name == "X" else (1, 2)):
        return values, NUMBERS
    array = check_array(
        values, input_name=name, ensure_all_finite=False, ensure_min_samples=0, **options
    )
    if array.dtype.kind not in "mM":
        return array, NUMBERS
    return counted(array, unit, name), array.dtype


def _as_one_block(frame: Any) -> np.ndarray | None:
    """A small or wide frame of one numeric type, which is quicker to copy than to take apart."""
    (rows, width), kinds = frame.shape, frame.dtypes
    if not rows or rows * width > max(SHORT_CELLS, SHORT_ROWS * width**2):
        return None
    kind, *others = set(kinds.tolist() if hasattr(frame, "iloc") else kinds)
    if others or (hasattr(frame, "iloc") and not isinstance(kind, np.dtype)):
        return None
    if not (kind.kind in "fiub" if isinstance(kind, np.dtype) else kind.is_float()):
        return None
    return frame.to_numpy()


def _is_one_block(frame: Any) -> bool:
    """Whether a pandas frame is sparse, or a view of one array of numbers."""
    if not hasattr(frame, "iloc"):
        return False
    if hasattr(frame, "sparse"):
        return True
    head = frame.iloc[:1].to_numpy()
    return head.dtype.kind in "fiub" and np.may_share_memory(head, frame.iloc[:, 0].to_numpy())


def _numbers(series: Any) -> np.ndarray:
    values = series.to_numpy()
    if values.dtype.kind in "fiub":
        return values
    if values.dtype.kind in "OU":
        try:
            if hasattr(series, "iloc"):
                return series.to_numpy(float, na_value=np.nan)
            return values.astype(float)
        except (TypeError, ValueError):
            pass
    raise RectaError(
        "Column {column!r} holds {kind}, not numbers. Encode it first, or use recta.fit.",
        column=series.name,
        kind=str(series.dtype),
    )


def _not_finite(block: Any) -> tuple[int, int, float] | None:
    """The row, column and value of the first NaN or infinity."""
    if sparse.issparse(block):
        if np.isfinite(block.data).all():
            return None
        block = block.tocsr()
        place = np.isfinite(block.data).argmin()
        row = int(np.searchsorted(block.indptr, place, side="right")) - 1
        return row, int(block.indices[place]), block.data[place]
    step = 1 + DENSE_CELLS // block.shape[1]
    for start in range(0, len(block), step):
        if (wrong := ~np.isfinite(block[start : start + step])).any():
            row, column = divmod(int(wrong.argmax()), block.shape[1])
            return start + row, column, block[start + row, column]
    return None


def _check_weights(weights: np.ndarray) -> None:
    if weights.ndim != 1:
        raise RectaError(
            "sample_weight must have one dimension. Its shape is {shape}.", shape=str(weights.shape)
        )
    if not 0 <= weights.min() <= weights.max() < np.inf:
        row = int(np.argmin((weights >= 0) & (weights < np.inf)))
        raise RectaError(
            "sample_weight is {value} in row {row:,}, counting from 0. "
            "Weights must be finite and not negative.",
            value=str(weights[row]),
            row=row,
        )
