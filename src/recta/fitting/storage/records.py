"""The keys of each record in format 2."""

from __future__ import annotations

from typing import Any

from recta.data.read_options import ReadOptions
from recta.data.source import ColumnFormat
from recta.design.screening import LeftOut
from recta.fitting.forecasting.cadence import Cadence
from recta.fitting.forecasting.timeline import Timeline
from recta.fitting.scoring.baseline import Baseline
from recta.fitting.scoring.moments import ColumnMoments, Distribution
from recta.fitting.storage.fields import Each, Fields, Named, array, maybe, number, triangle
from recta.inference.importance import Importance
from recta.model.calibration import (
    Bounds,
    Calibration,
    Driver,
    Pile,
    Piles,
    SlopeDoubt,
    Smearing,
    Widening,
)
from recta.model.extrapolation import Ellipsoid, Extent, Relations
from recta.model.results import (
    CrossScores,
    Finding,
    OriginalScores,
    PinballScores,
    RowReport,
    SearchReport,
    SearchStep,
    TermScores,
    TestScores,
    TrainScores,
)
from recta.solvers.solution import Solution

_text, _float, _flag, _whole = maybe(str), maybe(float), maybe(bool), maybe(int)


def _kind(stored: str) -> str:
    return {kind: kind for kind in ("number", "text", "boolean", "date")}[stored]


COLUMN = Fields(
    ColumnFormat,
    kind=_kind,
    decimal=_text,
    date_format=_text,
    percent=_flag,
    na_is_missing=_flag,
    currency=_text,
    time_zone=_text,
    levels=maybe(Each(str, tuple)),
    codes=bool,
    unit=_text,
    last_year=_whole,
)
READING = Fields(
    ReadOptions,
    where=_text,
    table=_text,
    query=_text,
    sep=_text,
    decimal=_text,
    encoding=_text,
    skip=_whole,
    sheet=lambda name: name,
    header=_flag,
    na=Each(str, tuple),
    date_format=_text,
    blocks=_text,
    bad_cells=_text,
)
LINE = Fields(Solution, intercept=float, slopes=array, origin=array, at_origin=float, df=number)
_PILE = Fields(Pile, value=float, shares=array, inside=array)
CALIBRATION = Fields(
    Calibration,
    knots=maybe(array),
    spread=maybe(array),
    drivers=Each(Fields(Driver, column=str, knots=maybe(array), factors=array), tuple),
    slope_doubts=Each(Fields(SlopeDoubt, part=int, middle=float, norm=float), tuple),
    bounds=Fields(Bounds, levels=array, lower=array, upper=array),
    piles=Fields(Piles, breaks=array, floor=_PILE, ceiling=_PILE),
    smearing=Fields(Smearing, sizes=array, offsets=array, usual_size=float, follows_spread=bool),
    largest_leverage=_float,
)
EXTENT = Fields(
    Extent,
    ellipsoid=Fields(Ellipsoid, places=Each(int), origin=array, root=triangle, limit=float),
    relations=Fields(
        Relations, redundant=Each(int), origin=array, weights=array, offsets=array, tolerances=array
    ),
)
ROWS = Fields(
    RowReport,
    read=int,
    used=int,
    dropped=int,
    zero_weight=int,
    singletons=int,
    missing=lambda stored: {name: int(rows) for name, rows in stored.items()},
)
LEFT_OUT = Fields(LeftOut, column=str, reason=str, share=_float)
FINDING = Fields(Finding, code=str, severity=str, evidence=dict)
CV = Fields(
    CrossScores,
    folds=int,
    mse=_float,
    rmse=float,
    r2=_float,
    mse_sd=_float,
    rmse_sd=_float,
    r2_sd=_float,
    baseline_mse=_float,
    baseline_rmse=float,
    nested=bool,
    fold_rmse=Each(float),
    scheme=str,
    by=_text,
    later_rows=_whole,
)
_DISTRIBUTION = Fields(
    Distribution,
    centre=float,
    scale=float,
    moments=Named(Fields(ColumnMoments, n=float, mean=float, variance=float)),
    design_effect=float,
)
#: The results that took the rows to find.
FROM_ROWS: dict[str, Fields[Any]] = {
    "cv": CV,
    "test": Fields(
        TestScores, n=int, mse=_float, rmse=float, mae=float, r2=_float, baseline_rmse=float
    ),
    "pinball": Fields(PinballScores, loss=float, baseline_loss=float, below=float),
    "baseline": Fields(
        Baseline,
        errors=_DISTRIBUTION,
        columns=Named(_DISTRIBUTION),
        rmse=_float,
        mae=_float,
        bias=_float,
    ),
    "search": Fields(
        SearchReport,
        columns=Each(str),
        steps=Each(Fields(SearchStep, code=str, terms=Each(str), rmse=_float)),
        searched_rows=int,
        scored_rows=int,
    ),
    "timeline": Fields(
        Timeline,
        column=str,
        last=float,
        is_date=bool,
        cadence=Fields(Cadence, step=float, day=_whole, weekdays=_text),
        is_on_clock=bool,
        by=_text,
        widening=Fields(Widening, near=float, growth=float, df=float),
    ),
    "original": Fields(OriginalScores, rmse=float, baseline_rmse=float),
}
#: Those that follow from the sums, and are written only where the sums are not.
TRAIN = Fields(
    TrainScores,
    n=int,
    mse=_float,
    rmse=float,
    r2=_float,
    adj_r2=_float,
    residual_sd=_float,
    residual_df=number,
    r2_centred=bool,
    f_statistic=_float,
    f_df=_whole,
    f_p_value=_float,
    log_likelihood=_float,
    aic=_float,
    bic=_float,
    within_r2=_float,
)
TERM = Fields(
    TermScores,
    term=str,
    df=number,
    sum_of_squares=_float,
    f_statistic=_float,
    p_value=_float,
    vif=_float,
    vif_per_df=_float,
    robust_p_value=_float,
    share=_float,
)
IMPORTANCE = Fields(Importance, terms=Each(str), share=float)
