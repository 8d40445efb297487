"""One least-squares model for each group of rows, all from one pass."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from recta.design.layout import Layout
from recta.design.levels import level_codes
from recta.design.screening import LeftOut
from recta.design.syntax import Formula
from recta.design.tally import Tally
from recta.design.terms import find_column
from recta.errors import RectaError
from recta.fitting.fit import row_report, too_few_rows
from recta.fitting.job import Job, Origin
from recta.fitting.preparation import Settled, settle, with_columns_found
from recta.model.options import FitOptions
from recta.model.results import RowReport
from recta.options import flag, incompatible
from recta.passes.dataset import Dataset, Pass
from recta.passes.preliminary import learnt
from recta.passes.rows import Reader, RowCounts, Rows
from recta.solvers.stacked import fit_each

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
    rebased: np.ndarray  #: whether a group lacks some category's reference level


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
    if formula.after_bars:
        raise RectaError(
            "--by does not apply to a formula with absorbed effects or instruments. Fit each "
            "group with --where, or give each its own slopes, as in `y ~ x:group | firm`."
        )
    for name, value in options.given().items():
        if name not in _ALLOWED or (name == "folds" and value):
            raise incompatible("--by", flag(name))
    by, options = find_column(by, job.source.formats), with_columns_found(options, job.source)
    settled, found, counts = _read(job, formula, by, options)
    design = settled.design
    if found is None:
        raise too_few_rows(counts, len(design.terms) + design.intercept)
    places = {name: at for at, name in enumerate(found.names)}
    order = np.array([places[name] for name in job.source.formats[by].in_order(places)])
    layout, tally = Layout.of(design, found.tally), found.tally[order]
    stack, references = layout.summary(tally), _own_references(layout, tally)
    if references.any():
        kept = np.pad(~references, ((0, 0), (1, 1)), constant_values=True)
        stack = replace(stack, products=stack.products.scaled(kept[:, None] & kept[:, :, None]))
    fits = fit_each(stack, design.intercept)
    weight = stack.products.high[:, 0, 0]
    n = weight.round().astype(np.int64) if options.counts else stack.count
    df = n - np.isfinite(fits.estimates).sum(axis=1)
    # With more coefficients than rows, those that happen to come first would mean nothing.
    known = np.where((df == 0) & (n < len(layout.names)), np.nan, 1.0)
    residual = fits.residual_norm * known
    sd = residual / np.sqrt(np.where(df > 0, df, np.nan))
    return Grouped(
        *(
            formula.text,
            by,
            options.level,
            job.origin(),
            row_report(counts),
            settled.left_out,
        ),
        groups=[found.names[at] for at in order.tolist()],
        terms=layout.names,
        n=n,
        estimates=fits.estimates * known[:, None],
        std_errors=fits.unit_errors * sd[:, None],
        rmse=residual / np.sqrt(weight),
        r2=1 - np.square(residual / np.where(fits.total_norm > 0, fits.total_norm, np.nan)),
        residual_sd=sd,
        residual_df=df,
        rebased=references.sum(axis=1) > 0,
    )


def _read(
    job: Job, formula: Formula, by: str, options: FitOptions
) -> tuple[Settled, _Tallies | None, RowCounts]:
    settled = settle(job.source, formula, options, reserved=[by])
    # Each batch pays for every group that it meets, so the batches are made long.
    dataset = Dataset(
        job.source, Reader(settled.design, (by,), batch_size=50), job.engine, job.threads
    )
    dataset = dataset.reading(design=learnt(dataset))
    settled = replace(settled, design=dataset.reader.design)
    return settled, *dataset.run(Pass.mapping(partial(_tallies, by, job.threads)))


def _own_references(layout: Layout, tally: Tally) -> np.ndarray:
    """(groups, columns): those of a group's first level, where it lacks the common reference."""
    references = np.zeros((len(tally), layout.width), bool)
    for i, span in layout.spans.items():
        for at, factor in enumerate(layout.design.terms[i].categories):
            rank = {level: n for n, level in enumerate(layout.levels[factor])}
            ranks = np.array([rank[layout.columns[place].levels[at]] for place in span])
            if 0 not in ranks:
                part = layout.design.parts_of[i][0]
                own = {k: rank[levels[at]] for k, (p, levels) in enumerate(tally.keys) if p == part}
                present = tally.sizes[:, list(own), 0] > 0
                first = np.where(present, list(own.values()), len(rank)).min(axis=1)
                references[:, span] |= first[:, None] == ranks
    return references


def _tallies(by: str, threads: int | None, rows: Rows) -> _Tallies:
    codes, names = level_codes(rows.frame[by])
    return _Tallies(names, Tally.of(rows.encoded, rows.weights, (codes, len(names)), threads))
