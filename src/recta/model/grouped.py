"""One least-squares model for each group of rows, all from one pass."""

from __future__ import annotations

from dataclasses import dataclass, fields
from functools import partial

import numpy as np

from recta.core.stacked import fit_each
from recta.design.design import level_codes
from recta.design.layout import Layout
from recta.design.screening import LeftOut
from recta.design.syntax import Formula
from recta.design.tally import Tally
from recta.design.terms import find_column
from recta.model.fitted import Origin
from recta.model.fitting import Job, row_report, too_few_rows
from recta.model.options import FitOptions, flag, incompatible
from recta.model.preparing import settle, with_columns_found
from recta.model.results import RowReport
from recta.passes.rows import Reader, Rows
from recta.passes.table import Table

_ALLOWED = ("weights", "counts", "level", "seed", "folds")


@dataclass(frozen=True)
class Grouped:
    """Arrays are (groups,) or (groups, terms), in the groups' sorted order. Undefined is NaN."""

    formula: str
    by: str
    level: float
    origin: Origin
    rows: RowReport
    left_out: list[LeftOut]
    groups: list[str]
    terms: list[str]
    n: np.ndarray
    estimates: np.ndarray
    std_errors: np.ndarray
    rmse: np.ndarray
    r2: np.ndarray
    residual_sd: np.ndarray
    residual_df: np.ndarray


@dataclass(frozen=True)
class _Tallies:
    names: list[str]
    tally: Tally

    def merge(self, other: _Tallies) -> _Tallies:
        if self.names == other.names:
            return _Tallies(self.names, self.tally.merge(other.tally))
        place = {name: at for at, name in enumerate(dict.fromkeys(self.names + other.names))}
        first, second = (
            side.tally.placed(np.array([place[name] for name in side.names]), len(place))
            for side in (self, other)
        )
        return _Tallies(list(place), first.merge(second))


def fit_groups(job: Job, formula: Formula, by: str, options: FitOptions) -> Grouped:
    for field in fields(options):
        given = getattr(options, field.name)
        if (field.name not in _ALLOWED and given != field.default) or (
            field.name == "folds" and given
        ):
            raise incompatible("--by", flag(field.name))
    by, options = find_column(by, job.source.formats), with_columns_found(options, job.source)
    job.source.prefer_text([by])
    settled = settle(job.source, formula, options, reserved=[by])
    design = settled.design
    # Each batch pays for every group that it meets, so the batches are made long.
    reader = Reader(design, options.row_weights, bool(options.counts), (by,), batch_size=50)
    table = Table(job.source, reader, job.engine)
    found = table.reduce(partial(_tallies, by, job.threads))
    if found is None:
        raise too_few_rows(table.counts, len(design.terms) + design.intercept)
    is_number = job.source.formats[by].kind == "number"
    order = np.argsort(np.array(found.names, float if is_number else object))
    layout = Layout(design, found.tally)
    stack = layout.summary(found.tally[order])
    fits = fit_each(stack, design.intercept)
    weight = stack.products.high[:, 0, 0]
    n = weight.round().astype(np.int64) if options.counts else stack.count
    df = n - np.isfinite(fits.estimates).sum(axis=1)
    # With more coefficients than rows, those that happen to come first would mean nothing.
    known = np.where((df == 0) & (n < len(layout.names)), np.nan, 1.0)
    residual = fits.residual_length * known
    sd = residual / np.sqrt(np.where(df > 0, df, np.nan))
    return Grouped(
        *(
            formula.text,
            by,
            options.level,
            job.origin(),
            row_report(table.counts),
            settled.left_out,
        ),
        groups=[found.names[at] for at in order.tolist()],
        terms=layout.names,
        n=n,
        estimates=fits.estimates * known[:, None],
        std_errors=fits.unit_errors * sd[:, None],
        rmse=residual / np.sqrt(weight),
        r2=1 - np.square(residual / np.where(fits.total_length > 0, fits.total_length, np.nan)),
        residual_sd=sd,
        residual_df=df,
    )


def _tallies(by: str, threads: int | None, rows: Rows) -> _Tallies:
    codes, names = level_codes(rows.frame[by])
    return _Tallies(names, Tally.of(rows.encoded, rows.weights, (codes, len(names)), threads))
