"""Learning a model's Calibration from the residuals of its sample."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from recta.checks.variance import unequal_variance
from recta.core.distributions import t_critical
from recta.design.syntax import Node
from recta.fitting.piles import learn_piles
from recta.fitting.slope_doubt import slope_doubts
from recta.fitting.smearing import smearing
from recta.fitting.spread import Spread, learn_spread
from recta.model.calibration import Bounds, Calibration, Smearing
from recta.model.evidence import Evidence, in_proportion
from recta.model.extrapolation import Ellipsoid, Extent
from recta.model.model import Model
from recta.model.prediction import Predictor, StepValues
from recta.solvers.ols import norms

_LEVELS = (0.01, 0.25, 0.5, 0.6, 0.7, 0.8, 0.85, 0.9, 0.95, 0.975, 0.99, 0.999)
#: With fewer held-out rows, a spread or a shape learnt from them errs more than the textbook does.
LEAST_ROWS = 40
#: A knot's own quantile counts for half when so many errors around it lie beyond that quantile.
_ERRORS_FOR_HALF = 4
_MOST_CANDIDATES = 40
_FEW_PREDICTIONS = 30


def calibrate(evidence: Evidence, is_dependent: bool, exact_smearing: float | None) -> Calibration:
    """`is_dependent` says that rows were held out by time or by cluster, and not at random."""
    model, rows = evidence.model, evidence.rows
    ellipsoid = Ellipsoid.of(model)
    leverage = (
        ellipsoid.leverage(model.layout, rows.encoded)[evidence.trains] if ellipsoid else None
    )
    found = Calibration(largest_leverage=None if leverage is None else float(leverage.max()))
    if not evidence.has_errors and model.has_tests:
        return found
    if not model.has_tests:
        found = replace(found, slope_doubts=slope_doubts(evidence))
    values = Predictor(model, found, Extent(None, None)).values(rows.frame)
    places, centre, errors = _held_out_errors(evidence, values, is_dependent)
    spread = None
    if len(places) >= LEAST_ROWS and evidence.has_errors:
        candidates = _candidates(model, values, places)
        spread = learn_spread(centre, errors, *candidates, bool(unequal_variance(evidence)))
    if spread:
        found = replace(found, knots=spread.hats.knots, spread=spread.size, drivers=spread.drivers)
        found = replace(found, bounds=_bounds_by_knot(model, spread))
    elif len(places) > 1 and not (model.has_tests and _textbook_holds(model, errors, is_dependent)):
        levels = np.union1d(_LEVELS, [model.options.level])
        lower, upper = _quantiles(errors, levels)
        found = replace(found, bounds=Bounds(levels, lower[:, None], upper[:, None]))
    if found.bounds is not None:
        piles = learn_piles(
            values.height[places], evidence.figures.actual[places], model.target_scale
        )
        found = replace(found, piles=piles)
    if model.target_scale.bends and not model.estimator.predicts_quantile:
        found = replace(found, smearing=_smearing(evidence, found, exact_smearing))
    return found


def _held_out_errors(
    evidence: Evidence, values: StepValues, is_dependent: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Some rows' places, their held-out predictions, and those errors at a typical row's scale."""
    model, figures, rows = evidence.model, evidence.figures, evidence.rows
    variance = values["noise"]
    if model.has_tests and not is_dependent:
        # Least squares gives each row's error under the fit without it, and needs no folds.
        free = 1 - np.nan_to_num(figures.leverage)
        with np.errstate(divide="ignore", invalid="ignore"):
            residuals = np.where(free > 0, figures.residual / free, np.nan)
            variance = variance + model.typical_weight * values["doubt"] / free
    else:
        residuals = evidence.held_out_residuals
        variance = variance + (
            model.typical_weight * values["doubt"] if model.has_tests else values["slope_doubt"]
        )
    places = np.flatnonzero(
        evidence.sample.typical & np.isfinite(residuals) & np.isfinite(variance)
    )
    if model.design.are_counts and rows.weights is not None and len(places):
        places = in_proportion(places, rows.weights[places])
    centre = (figures.actual - residuals)[places]
    if model.has_tests and not is_dependent and _is_simple(model, values.height[places]):
        # Leaving a row out moves the line away from it. Among rows that are predicted alike, the
        # held-out predictions would then sort the errors, which no new row's prediction does.
        centre = values.height[places]
    return places, centre, (residuals / np.sqrt(variance))[places]


def _is_simple(model: Model, heights: np.ndarray) -> bool:
    """Whether it has too few coefficients to have fitted much noise, or gives few predictions."""
    return model.solution.df <= 0.1 * model.n or len(np.unique(heights)) <= _FEW_PREDICTIONS


def _candidates(
    model: Model, values: StepValues, places: np.ndarray
) -> tuple[dict[str, np.ndarray], dict[str, tuple[np.ndarray, int]]]:
    """The columns that the errors' size might follow."""
    inputs = model.layout.predictors
    if len(inputs) < 2 and not model.layout.categories and model.layout.width == 1:
        return {}, {}  # the prediction says all that the one column does
    names = [name for name in inputs if name in model.design.numeric_predictors][:_MOST_CANDIDATES]
    numbers = {name: values.leaf(Node("name", name))[places].astype(float) for name in names}
    levels = {
        category.column: (values.leaf(Node("level", category.column))[places], len(known))
        for category, known in list(model.layout.categories.items())[:_MOST_CANDIDATES]
        if category.column and category.column not in numbers
    }
    return numbers, levels


def _textbook_holds(model: Model, errors: np.ndarray, is_dependent: bool) -> bool:
    """Whether errors of one size everywhere are as a bell curve with the fit's own SD has them."""
    n, sd = len(errors), model.residual_sd / math.sqrt(model.typical_weight)
    if not sd > 0 or n < (LEAST_ROWS // 4 if is_dependent else LEAST_ROWS):
        return True
    outside = np.mean(np.abs(errors) > t_critical(0.95, model.prediction_df) * sd)
    if abs(outside - 0.05) > max(0.012, 3.5 * math.sqrt(0.05 * 0.95 / n)):
        return False
    if n < LEAST_ROWS:
        return True
    centred = (errors - errors.mean()) / sd
    centred /= centred.std() or 1.0
    skewness, excess = np.mean(centred**3), np.mean(centred**4) - 3
    is_skewed = abs(skewness) > max(0.5, 3.7 * math.sqrt(6 / n))
    is_heavy, is_light = (
        excess > max(1.0, 5 * math.sqrt(24 / n)),
        excess < -max(0.6, 2.7 * math.sqrt(24 / n)),
    )
    return not (is_skewed or is_heavy or is_light)


def _quantiles(errors: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """(2, levels): the bounds between which each share of new errors should fall."""
    tails, n = np.array([(1 - levels) / 2, (1 + levels) / 2]), len(errors)
    # A new error is equally likely to fall in each gap between these, or beyond either end.
    bounds = np.quantile(errors, tails, method="weibull")
    # Few errors do not reach so far into the tails, and there a normal law stands in.
    beyond, mean = tails[0] * (n + 1) < 1, errors.mean()
    reach = np.array([t_critical(level, n - 1) for level in levels[beyond].tolist()])
    reach *= norms((errors - mean)[None])[0] * math.sqrt((1 + 1 / n) / (n - 1))
    bounds[0, beyond] = np.minimum(bounds[0, beyond], mean - reach)
    bounds[1, beyond] = np.maximum(bounds[1, beyond], mean + reach)
    return bounds


def _bounds_by_knot(model: Model, spread: Spread) -> Bounds:
    """Each knot has the common shape, or its own as far as its rows can tell it."""
    levels, shapes, hats = np.union1d(_LEVELS, [model.options.level]), spread.shapes, spread.hats
    common, order = _quantiles(shapes, levels), np.argsort(shapes)
    tails = np.array([(1 - levels) / 2, (1 + levels) / 2])
    bounds = np.empty((2, len(levels), len(hats.knots)))
    for knot in range(len(hats.knots)):
        weights = hats.weights(knot)[order]
        near, weights = shapes[order][weights > 0], weights[weights > 0]
        rows = weights.sum()
        own = np.interp(tails * (rows + 1), np.cumsum(weights), near)
        trust = np.square(rows * tails[0]) / (np.square(rows * tails[0]) + _ERRORS_FOR_HALF**2)
        bounds[..., knot] = trust * own + (1 - trust) * common
    # The curves were fitted to these same errors, which new ones will therefore exceed a little.
    spent = len(hats.knots) * (1 + spread.middle.any()) + sum(
        min(len(d.factors), 5) for d in spread.drivers
    )
    lower, upper = spread.middle + spread.size * bounds * (1 + 1.5 * spent / len(shapes))
    lower, upper = np.minimum.accumulate(lower), np.maximum.accumulate(upper)
    if (
        not model.estimator.is_off_centre
    ):  # an interval that left out its own prediction would puzzle
        is_wide = levels[:, None] >= 0.8
        lower, upper = (
            np.where(is_wide, np.minimum(lower, 0), lower),
            np.where(is_wide, np.maximum(upper, 0), upper),
        )
    return Bounds(levels, lower, upper)


def _smearing(evidence: Evidence, found: Calibration, exact: float | None) -> Smearing | None:
    """Following the spread, unless that predicts the training rows worse than one factor does."""
    model, rows, base = evidence.model, evidence.rows, evidence.model.target_scale.base
    places = evidence.typical
    residuals, repeats = (
        evidence.figures.residual[places],
        np.broadcast_to(rows.repeats, len(rows))[places],
    )
    frame = rows.frame[places]
    actual = model.target_scale.own_units(evidence.figures.actual[places])

    def values(tried: Smearing | None) -> StepValues:
        return Predictor(model, replace(found, smearing=tried), Extent(None, None)).values(frame)

    def learnt(follows_spread: bool) -> Smearing | None:
        sizes = values(Smearing(np.ones(1), np.zeros((1, 1)), 1.0, follows_spread))["size"]
        return smearing(base, residuals, sizes, repeats, follows_spread)

    def error(tried: Smearing | None) -> float:
        misses = np.nan_to_num(values(tried)["prediction"] - actual, nan=1e300)
        return float(norms((misses * np.sqrt(repeats))[None])[0])

    plain = learnt(follows_spread=False)
    if exact:
        plain = Smearing(np.ones(1), np.full((1, 1), math.log(exact, base)))
    if found.spread is None or (following := learnt(follows_spread=True)) is None:
        return plain
    return following if error(following) <= 1.01 * error(plain) else plain
