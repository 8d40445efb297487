"""From a transformed target back to its own units."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from recta.design.transforms.number import Number
from recta.model.model import Model

_BASES = {"log": math.e, "log1p": math.e, "log10": 10.0}
_INVERSES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "log": np.exp,
    "log1p": np.expm1,
    "log10": lambda values: 10.0**values,
    "sqrt": lambda values: np.square(np.maximum(values, 0.0)),
}


def undone_function(target: Number) -> str | None:
    """The function of the target that predictions undo, if it has one."""
    node = target.expression
    return (
        node.value
        if node.kind == "call" and target.power == 1 and node.value in _INVERSES
        else None
    )


def has_own_median(model: Model) -> bool:
    """Whether undoing the target's function gives a median, to be shown as such."""
    return bool(undone_function(model.design.target)) and not model.options.is_off_centre


def logarithm_base(target: Number) -> float:
    """0 unless the target is a logarithm."""
    return _BASES.get(undone_function(target) or "", 0.0)


def own_units(target: Number, values: np.ndarray) -> np.ndarray:
    function = undone_function(target)
    with np.errstate(over="ignore"):
        return _INVERSES[function](values) if function else values


def mean_offset(model: Model) -> float:
    """For a log, what to add before undoing it to get the mean; for a root, what to add after.

    Without the rows there is no smearing factor, and normal errors are assumed instead.
    """
    if model.options.method == "lad":
        return 0.0  # a quantile passes through the function as it is
    variance = model.residual_length**2 / model.summary.weight
    if not (base := logarithm_base(model.design.target)):
        return variance
    smearing = model.facts.smearing
    return math.log(smearing, base) if smearing else variance * math.log(base) / 2


def mean_in_own_units(model: Model, values: np.ndarray) -> np.ndarray:
    target = model.design.target
    if logarithm_base(target):
        return own_units(target, values + mean_offset(model))
    return own_units(target, values) + mean_offset(model) if undone_function(target) else values
