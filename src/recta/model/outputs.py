"""From the line's height to a prediction and its bounds, as arithmetic that any interpreter runs.

The steps are expressions of the row's columns, of earlier steps and of these variables:

    centre       the line's height, on the scale that was fitted
    doubt        the variance of that height, over the residual variance
    mean_doubt   the same for the interval of the mean, which may go by robust errors
"""

from __future__ import annotations

import math
from collections.abc import Iterator

from recta.core.distributions import t_critical
from recta.design.arithmetic import expression
from recta.design.syntax import Node
from recta.model.calibration import Calibration, Future, Piles
from recta.model.limits import within_limits
from recta.model.model import Model
from recta.model.unseen import with_novelty

#: The steps that a user sees, in their order.
RESULTS = ("prediction", "median", "lower", "upper", "conf_low", "conf_high")
_CENTRE = Node("variable", "centre")
#: It stands for infinity, which a spreadsheet lacks.
_FAR = 1e307


def steps(
    model: Model,
    calibration: Calibration,
    level: float,
    confidence: bool = False,
    future: Future | None = None,
) -> dict[str, Node]:
    """Each step by name. A bound that cannot be given is NaN."""
    scale, found = model.target_scale, {"noise": _noise(model), "driven": _driven(calibration)}
    if not model.has_tests:
        found["slope_doubt"] = _slope_doubt(model, calibration)
    found["prediction"] = _mean(model, calibration, found)
    if has_median(model):
        found["median"] = scale.undoing(_CENTRE)
    bounds = dict(zip(("lower", "upper"), _reaches(model, calibration, level, found), strict=True))
    if future:
        far = _far_ahead(model, future, level)
        bounds["lower"] = expression("otherwise(min(a, -far), a)", a=bounds["lower"], far=far)
        bounds["upper"] = expression("otherwise(max(a, far), a)", a=bounds["upper"], far=far)
    bounds = {name: expression("centre + reach", reach=reach) for name, reach in bounds.items()}
    if calibration.piles:
        bounds |= dict(_up_to_piles(calibration.piles, level, bounds))
    if confidence:
        unit = t_critical(level, model.test_df) * model.residual_sd
        bounds["conf_low"], bounds["conf_high"] = (
            expression("centre + k * sqrt(mean_doubt)", k=k) for k in (-unit, unit)
        )
    names = list(bounds)
    for name, other in zip(names, (names[at ^ 1] for at in range(len(names))), strict=True):
        found[f"fitted_{name}"] = bounds[other if scale.is_decreasing else name]
        found[name] = scale.undoing(Node("variable", f"fitted_{name}"))
    return within_limits(model, found) if model.options.has_limits else found


def _up_to_piles(piles: Piles, level: float, bounds: dict[str, Node]) -> Iterator[tuple[str, Node]]:
    """A bound is never held beyond the line, nor where the line leaves the bands of training."""
    sides = (("lower", "max", "min", -_FAR), ("upper", "min", "max", _FAR))
    for (name, holding, freeing, far), limits in zip(sides, piles.limits(level), strict=True):
        if limits is not None:
            template = f"{holding}(bound, {freeing}(pick(rank(centre, k), v), centre))"
            yield (
                name,
                expression(template, bound=bounds[name], k=piles.breaks, v=[far, *limits, far]),
            )


def has_median(model: Model) -> bool:
    """Whether undoing the target's function gives a median, to be shown as such."""
    return bool(model.target_scale.bends) and not model.estimator.is_off_centre


def has_interval(model: Model, calibration: Calibration) -> bool:
    if calibration.bounds is not None:
        return True
    has_variance = model.has_tests or model.estimator.penalises_terms
    return has_variance and math.isfinite(t_critical(0.5, model.test_df) * model.residual_sd)


def may_miss_the_line(model: Model, calibration: Calibration, level: float) -> bool:
    """Whether the bounds may leave out a quantile's line, which should be well inside them."""
    quantile = model.estimator.predicts_quantile or 0.5
    is_inside = min(quantile, 1 - quantile) > 1.99 * (1 - level)
    return is_inside and model.estimator.is_off_centre and calibration.bounds is not None


def needs_weight(model: Model) -> bool:
    """Whether a new row's interval depends on a weight that only the row can tell."""
    return bool(model.options.weights) and not model.profile.has_equal_weights


def _noise(model: Model) -> Node:
    """The variance of the row's own error, over that of a row of typical weight."""
    if not (weights := model.design.weights) or model.design.are_counts:
        return expression("1")
    # A weight that is missing, zero or negative has no logarithm, which leaves NaN.
    noise = expression(
        "typical / w + 0 * log(w)", typical=model.typical_weight, w=weights.expressions()[0]
    )
    return noise if needs_weight(model) else expression("otherwise(noise, 1)", noise=noise)


def _driven(calibration: Calibration) -> Node:
    product = expression("1")
    for driver in calibration.drivers:
        if driver.knots is None:
            factor = expression(
                "pick(at, f)", at=Node("level", driver.column), f=[*driver.factors, 1.0]
            )
        else:
            factor = expression(
                "interp(x, k, f)", x=Node("name", driver.column), k=driver.knots, f=driver.factors
            )
        product = expression("a * b", a=product, b=factor)
    return product


def _slope_doubt(model: Model, calibration: Calibration) -> Node:
    terms = []
    for one in calibration.slope_doubts:
        factors = tuple(f.expressions()[at] for f, at in model.design.parts[one.part].numbers)
        value = Node("chain", "*" * (len(factors) - 1), factors) if factors[1:] else factors[0]
        terms.append(expression("((x - m) / s)^2", x=value, m=one.middle, s=one.norm))
    return Node("chain", "+" * len(terms), (expression("0"), *terms)) if terms else expression("0")


def _reaches(
    model: Model, calibration: Calibration, level: float, found: dict[str, Node]
) -> list[Node]:
    """What to add to the centre for each bound. It adds the step that they share to `found`."""
    if not has_interval(model, calibration):
        return [expression("k", k=math.nan)] * 2
    variance = with_novelty(model, expression("noise"))
    if model.has_tests:
        variance = expression("v + k * doubt", v=variance, k=model.typical_weight)
    elif calibration.bounds is None:  # the doubt of an average row
        variance = expression("v + k", v=variance, k=model.solution.df / model.n)
    elif calibration.slope_doubts:
        variance = expression("v + slope_doubt", v=variance)
    found["width"] = expression("sqrt(v)", v=variance)
    if calibration.bounds is None:
        unit = (
            t_critical(level, model.prediction_df)
            * model.residual_sd
            / math.sqrt(model.typical_weight)
        )
        return [expression("k * width", k=k) for k in (-unit, unit)]
    sides = (_along(calibration, side) for side in calibration.bounds.at(level))
    return [expression("side * width * driven", side=side) for side in sides]


def error_scale(model: Model) -> Node:
    """The SD that a row's error would have if errors were independent."""
    return expression(
        f"typical * sqrt(noise + w * {'doubt' if model.has_tests else 0}) * driven",
        typical=model.profile.residual_norm / math.sqrt(model.profile.weight),
        w=model.typical_weight,
    )


def _far_ahead(model: Model, future: Future, level: float) -> Node:
    """How far the bounds must reach after the last row. It has no value for an earlier one."""
    widening = future.widening
    return expression(
        "k * sd * sqrt(near + growth * ahead) + 0 * log(ahead)",
        k=t_critical(level, widening.df),
        sd=error_scale(model),
        near=widening.near,
        growth=widening.growth,
        ahead=expression("t - last", t=Node("name", future.column), last=future.last),
    )


def _along(calibration: Calibration, values: object) -> Node:
    if calibration.knots is None:
        return expression("k", k=values[0])  # type: ignore[index]
    return expression("interp(centre, k, v)", k=calibration.knots, v=values)  # type: ignore[arg-type]


def _mean(model: Model, calibration: Calibration, found: dict[str, Node]) -> Node:
    """The prediction in the target's own units. It may add steps of its own to `found`."""
    scale, smearing = model.target_scale, calibration.smearing
    if not scale.bends or model.estimator.predicts_quantile:
        return scale.undoing(_CENTRE)  # a quantile passes through the function as it is
    size = expression("sqrt(noise)")
    if smearing and smearing.follows_spread:
        size = expression(
            "a * driven * b",
            a=size,
            b=_along(calibration, calibration.spread if calibration.spread is not None else [1.0]),
        )
    found["size"] = expression(
        "otherwise(a, b)", a=size, b=smearing.usual_size if smearing else 1.0
    )
    sd = model.profile.residual_norm / math.sqrt(model.n * model.typical_weight)
    if smearing:
        offsets = [
            expression("interp(size, k, v)", k=smearing.sizes, v=step) for step in smearing.offsets
        ]
    elif scale.base:  # without the rows, the errors are taken to be normal
        offsets = [expression("k * size^2", k=min(sd * sd * math.log(scale.base) / 2, 1e308))]
    else:
        offsets = [expression("k * size", k=k) for k in (-sd, sd)]
    if scale.bends == ("sqrt",):
        # The mean of a square is the square of the mean plus the variance, whatever the shape.
        return scale.undoing(expression("sqrt(max(centre, 0)^2 + (k * size)^2)", k=sd))
    if not scale.base:
        # A step must not leave the values that the inverse is known to make sense of.
        low, high = model.profile.minimum[-1], model.profile.maximum[-1]
        template = "min(max(centre + step, min(centre, low)), max(centre, high))"
        heights = [expression(template, step=step, low=low, high=high) for step in offsets]
    else:
        heights = [expression("centre + step", step=step) for step in offsets]
    undone = tuple(map(scale.undoing, heights))
    if len(undone) == 1:
        return undone[0]
    return expression(
        "total / k", total=Node("chain", "+" * (len(undone) - 1), undone), k=len(undone)
    )
