"""Keeping predictions between a floor and a ceiling, which are in the target's own units."""

from __future__ import annotations

import math

import numpy as np

from recta.design.arithmetic import evaluate, expression, substituted
from recta.design.syntax import Node
from recta.messages import Message
from recta.model.model import Model

AT_A_LIMIT = Message("the prediction was held at the model's floor or ceiling")
_CENTRE, _CLIPPED = Node("variable", "centre"), Node("variable", "clipped")


def within_limits(model: Model, steps: dict[str, Node]) -> dict[str, Node]:
    """The line itself is held, so that the interval stays around the prediction."""
    steps = {name: substituted(node, _CENTRE, _CLIPPED) for name, node in steps.items()}
    clipped, scale = _CENTRE, model.target_scale
    for side, limit in enumerate((model.options.floor, model.options.ceiling)):
        if limit is None:
            continue
        own, fitted = (("max", "min")[side ^ flip] for flip in (False, scale.is_decreasing))
        steps["prediction"] = expression(f"{own}(a, k)", a=steps["prediction"], k=limit)
        target = substituted(
            model.design.target.expressions()[0], scale.own, expression("k", k=limit)
        )
        # A floor of 0 has no logarithm, and needs none.
        if math.isfinite(height := float(evaluate(target, lambda _: np.array(np.nan)))):
            clipped = expression(f"{fitted}(a, k)", a=clipped, k=height)
    return {"clipped": clipped} | steps
