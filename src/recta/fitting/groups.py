"""One least-squares model for each group of rows, all from one pass."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np

from recta.design.arithmetic import numbers
from recta.design.design import Design
from recta.design.layout import Layout
from recta.design.levels import level_codes
from recta.design.screening import LeftOut
from recta.design.syntax import Formula
from recta.design.tally import Tally
from recta.design.terms import find_column
from recta.errors import RectaError
from recta.fitting.exposure import exposed_summaries
from recta.fitting.fit import row_report, too_few_rows
from recta.fitting.job import Job, Origin
from recta.fitting.preparation import Settled, is_wide, settle, with_columns_found
from recta.fitting.width import refuse_plainly_too_wide
from recta.model.group_lines import GroupLines, GroupModels, Shared, blanked
from recta.model.options import FitOptions
from recta.model.profile import cell_sizes
from recta.model.results import RowReport
from recta.options import flag, incompatible
from recta.passes.dataset import Dataset, Pass
from recta.passes.preliminary import learnt
from recta.passes.rows import Reader, Rows
from recta.solvers.ols import norms
from recta.solvers.stacked import StackedFits, fit_each
from recta.structs import struct
from recta.vcov.by_group import GroupMeat, GroupScores

_ALLOWED = ("weights", "counts", "level", "seed", "se", "lags", "cluster")


@struct
class Grouped:
    """Arrays are (groups,) or (groups, terms), in the groups' sorted order. Undefined is NaN."""

    models: GroupModels
    origin: Origin
    rows: RowReport
    left_out: list[LeftOut]
    std_errors: np.ndarray
    rmse: np.ndarray
    r2: np.ndarray
    rebased: np.ndarray  #: whether a group lacks some category's reference level

    def shareable(self) -> Grouped:
        """Itself, or a copy without what would give rows away."""
        if (public := self.models.withheld()) is self.models:
            return self
        return replace(
            self, models=public, std_errors=blanked(self.std_errors, self.models.lines.is_private)
        )


@struct
class _Tallies:
    names: list[str]
    tally: Tally
    #: (2, measured columns, groups): the greatest of −x, and of x.
    extremes: np.ndarray

    def merge(self, other: _Tallies) -> _Tallies:
        if self.names == other.names:
            extremes = np.maximum(self.extremes, other.extremes)
            return _Tallies(self.names, self.tally.merge(other.tally), extremes)
        place = {name: at for at, name in enumerate(dict.fromkeys(self.names + other.names))}
        return _Tallies.merge(self._placed(place), other._placed(place))

    def _placed(self, place: dict[str, int]) -> _Tallies:
        places = np.array([place[name] for name in self.names])
        extremes = np.full((*self.extremes.shape[:2], len(place)), -np.inf)
        extremes[..., places] = self.extremes
        return _Tallies(list(place), self.tally.placed(places, len(place)), extremes)


def fit_groups(job: Job, formula: Formula, by: str, options: FitOptions) -> Grouped:
    if formula.after_bars:
        raise RectaError(
            "--by does not apply to a formula with absorbed effects or instruments. Fit each "
            "group with --where, or give each its own slopes, as in `y ~ x:group | firm`."
        )
    allowed = {*_ALLOWED, *["time"] * (options.se == "hac")}
    for name, value in options.given().items():
        if name not in allowed and (name, value) != ("folds", 0):
            raise incompatible("--by", flag(name))
    by, options = find_column(by, job.source.formats), with_columns_found(options, job.source)
    if by in options.cluster:  # each group would be a single cluster
        raise incompatible(f"--by {by}", f"--cluster {by}")
    settled, dataset = _prepared(job, formula, by, options)
    found, counts = dataset.run(Pass.mapping(partial(_tallies, by, job.threads)))
    design = dataset.reader.design
    if found is None or is_wide(dataset, options):
        raise too_few_rows(counts, len(design.terms) + design.intercept)
    places = {name: at for at, name in enumerate(found.names)}
    by_format = job.source.formats[by]
    names = by_format.in_order(places)
    order = np.array([places[name] for name in names])
    by_format = replace(by_format, levels=tuple(names)) if by_format.codes else by_format
    design = replace(design, formats={**design.formats, by: by_format})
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
    is_open = (df == 0) & (n < len(layout.names))
    residual = blanked(fits.residual_norm, is_open)
    sd = residual / np.sqrt(np.where(df > 0, df, np.nan))
    roots, errors, test_df = fits.roots, fits.unit_errors, df
    if vcov := options.vcov:
        scores = GroupScores(
            layout, by, {name: at for at, name in enumerate(names)}, fits, n, df, sd
        )
        roots, errors, test_df = _robust(fits, vcov.by_group(scores, dataset))
    ends = np.stack([-found.extremes[0], found.extremes[1]], axis=2)[:, order]
    ranges = dict(zip(_measured(design), ends, strict=True))
    shared = Shared(
        *(
            formula.text,
            options,
            by,
            layout,
            fits.origin,
            cell_sizes(tally.total()) if tally.keys else {},
        ),
        *(int(n.sum()), int(stack.count.sum()), float(weight.sum()), float(tally.log_weight.sum())),
        (float(stack.minimum[-1]), float(stack.maximum[-1])),
        {
            name: (float(ranges[name].min()), float(ranges[name].max()))
            for name in design.target.columns
            if name in ranges
        },
    )
    lines = GroupLines(
        blanked(fits.at_origin, is_open),
        roots * sd[:, None, None],
        {name: ranges[name] for name in design.numeric_predictors},
        tally.sizes[:, :, 0] > 0,
        exposed_summaries(design, tally),
    )
    return Grouped(
        GroupModels(shared, names, n, blanked(fits.estimates, is_open), sd, df, test_df, lines),
        *(job.origin(), row_report(counts), settled.left_out),
        std_errors=errors * sd[:, None],
        rmse=residual / np.sqrt(weight),
        r2=1 - np.square(residual / np.where(fits.total_norm > 0, fits.total_norm, np.nan)),
        rebased=references.sum(axis=1) > 0,
    )


def _prepared(job: Job, formula: Formula, by: str, options: FitOptions) -> tuple[Settled, Dataset]:
    refuse_plainly_too_wide(job.source, formula, options)
    settled = settle(job.source, formula, options, reserved=[by])
    if smooth := settled.design.penalised_terms:
        raise RectaError(
            "--by fits least squares, and {term!r} has a penalty. Use a spline such as ns(x, 4), "
            "or one model with a curve for each group, as in s(x):g + g.",
            term=smooth[0].source,
        )
    labels = (by, *options.cluster, *filter(None, [options.time]))
    # Each batch pays for every group that it meets, so the batches are made long.
    reader = Reader(settled.design, labels, batch_size=50)
    dataset = Dataset(job.source, reader, job.engine, job.threads)
    if options.vcov:
        dataset.expect_passes()
    return settled, dataset.reading(design=learnt(dataset))


def _robust(fits: StackedFits, meat: GroupMeat) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For a residual SD of 1: the covariances' roots and the errors. Then the tests' df."""
    values, vectors = np.linalg.eigh(meat.products)
    factors = blanked(vectors * np.sqrt(np.maximum(values, 0.0))[:, None], meat.df < 1)
    whole = fits.coefficient_roots @ factors
    errors = norms(whole.reshape(-1, whole.shape[2])).reshape(whole.shape[:2])
    # A cluster's own mean has residuals that sum to zero. Its "error" would be only rounding.
    lacks = ~(errors > 1e-7 * fits.unit_errors) & (fits.residual_norm > 0)[:, None]
    lacks |= meat.unsupported | np.isnan(fits.estimates)
    return fits.roots @ factors, np.where(lacks, np.nan, errors), meat.df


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


def _measured(design: Design) -> list[str]:
    """The columns whose ranges are kept. A transformed target's say if it can be undone."""
    target = [] if design.target.column else design.target.numeric_columns
    return list(dict.fromkeys([*design.numeric_predictors, *target]))


def _tallies(by: str, threads: int | None, rows: Rows) -> _Tallies:
    codes, names = level_codes(rows.frame[by])
    extremes = np.full((2, len(measured := _measured(rows.design)), len(names)), -np.inf)
    for at, name in enumerate(measured):
        values = numbers(rows.frame[name]).astype(float, copy=False)
        np.maximum.at(extremes[0, at], codes, -values)
        np.maximum.at(extremes[1, at], codes, values)
    return _Tallies(
        names, Tally.of(rows.encoded, rows.weights, (codes, len(names)), threads), extremes
    )
