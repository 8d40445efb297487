"""From a transformed target back to its own units."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from recta.design.arithmetic import evaluate, expression, substituted
from recta.design.syntax import Node
from recta.design.transforms.number import Number
from recta.structs import struct

#: In an inverse, the value on the scale that was fitted.
FITTED = Node("variable", "fitted")
_INVERSES = {
    "log": "exp(v)",
    "log1p": "expm1(v)",
    "log10": "10^v",
    "sqrt": "max(v, 0)^2",
    "exp": "log(v)",
}
_BASES = {"log": math.e, "log1p": math.e, "log10": 10.0}


@struct
class TargetScale:
    """How far a target can be undone: `log(y + 1)` down to y, and `log(a / b)` down to a / b."""

    own: Node  #: what is left then
    label: str  #: its name
    inverse: Node = FITTED
    #: The steps undone that are not straight lines, from the outside in: functions, or "power".
    bends: tuple[str, ...] = ()
    is_decreasing: bool = False
    #: For a logarithm with nothing but straight lines around it: the ratio for each fitted unit.
    base: float = 0.0

    @staticmethod
    def of(target: Number, ranges: Mapping[Any, tuple[float, float]]) -> TargetScale:
        node, inverse, bends = target.expressions()[0], FITTED, list[str]()
        is_single = len(target.columns) == 1
        ends = np.array(ranges.get(target.columns[0], (math.nan, math.nan)))
        outside = FITTED
        while (is_single or node.kind == "call") and (step := _undone(node, inverse, ends)):
            if step[2] and not bends:
                outside = inverse
            bends += [step[2]] * bool(step[2])
            node, inverse = step[:2]
        if is_single and node.kind != "name":  # halfway would be a scale that nobody asked for
            return TargetScale(target.expressions()[0], target.label)
        if inverse == FITTED:
            return TargetScale(node, target.label)
        label = node.value if is_single else target.label.partition("(")[2][:-1]
        turn = np.diff(evaluate(target.expressions()[0], lambda _: ends))[0] if is_single else 1.0
        slope = np.diff(evaluate(outside, lambda _: np.arange(2.0)))[0]
        base = _BASES[bends[0]] ** slope if len(bends) == 1 and bends[0] in _BASES else 0.0
        return TargetScale(node, label, inverse, tuple(bends), bool(turn < 0), float(base))

    @property
    def is_transformed(self) -> bool:
        return self.inverse != FITTED

    def undoing(self, fitted: Node) -> Node:
        return substituted(self.inverse, FITTED, fitted)

    def own_units(self, values: np.ndarray) -> np.ndarray:
        return evaluate(self.inverse, lambda _: values)


def _undone(node: Node, value: Node, ends: np.ndarray) -> tuple[Node, Node, str] | None:
    """If `node` equals `value`: its inner part, what that equals, and the bend between them."""
    if node.kind == "call" and node.value in _INVERSES:
        return node.children[0], expression(_INVERSES[node.value], v=value), node.value
    if node.kind == "negate":
        return node.children[0], expression("-v", v=value), ""
    varying = [at for at, child in enumerate(node.children) if _has_columns(child)]
    if node.kind not in ("chain", "power") or len(varying) != 1:
        return None
    inner = node.children[at := varying[0]]
    low, high = np.sort(evaluate(inner, lambda _: ends))
    if node.kind == "power":
        constant = float(evaluate(node.children[1 - at], lambda _: ends))
        if at == 1:
            usable = constant > 0 and constant != 1
            return (
                (inner, expression("log(v) / k", v=value, k=math.log(constant)), "exp")
                if usable
                else None
            )
        if constant == 0.5:
            return inner, expression(_INVERSES["sqrt"], v=value), "sqrt"
        usable = constant != 0 and low >= 0
        return (
            (inner, expression("max(v, 0)^k", v=value, k=1 / constant), "power") if usable else None
        )
    # With the inner part as 0 in a sum or as 1 in a product, the chain gives the constant.
    is_sum = node.value[0] in "+-"
    constant = float(
        evaluate(substituted(node, inner, Node("number", str(int(not is_sum)))), lambda _: ends)
    )
    operator = ("+" if is_sum else "*") if at == 0 else node.value[at - 1]
    if (
        not math.isfinite(constant)
        or not (is_sum or constant)
        or (operator == "/" and not low * high > 0)
    ):
        return None
    template = {"+": "v - k", "-": "k - v", "*": "v / k", "/": "k / v"}[operator]
    return inner, expression(template, v=value, k=constant), "power" * (operator == "/")


def _has_columns(node: Node) -> bool:
    return any(part.kind == "name" for part in node.walk())
