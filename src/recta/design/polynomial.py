"""An expression multiplied out, so that two ways of writing a product can be told to be one."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable
from functools import reduce

from recta.design.syntax import Node

#: Each factor that arithmetic cannot take apart, such as a column or its log, with its power.
Monomial = frozenset[tuple[Hashable, int]]
Polynomial = dict[Monomial, float]

CONSTANT: Monomial = frozenset()
_MOST_TERMS = 30


def multiplied_out(node: Node) -> Polynomial:
    if node.kind == "number":
        return {CONSTANT: float(node.value)}
    whole = {frozenset({(node, 1)}): 1.0}
    if node.kind not in ("negate", "power", "chain"):
        return whole  # type: ignore[return-value]
    found, *others = map(multiplied_out, node.children)
    if node.kind == "negate":
        return _product(found, {CONSTANT: -1.0})
    for operator, other in zip(node.value or "^", others, strict=True):
        number = other[CONSTANT] if other.keys() == {CONSTANT} else None
        if operator in "+-":
            sign = 1 if operator == "+" else -1
            found = {key: found.get(key, 0.0) + sign * other.get(key, 0.0) for key in found | other}
        elif operator == "*" and len(found) * len(other) <= _MOST_TERMS**2:
            found = _product(found, other)
        elif operator == "/" and number:
            found = _product(found, {CONSTANT: 1 / number})
        elif operator == "^" and number in range(_MOST_TERMS) and len(found) <= 2:
            found = reduce(_product, [found] * int(number or 0), {CONSTANT: 1.0})
        else:
            return whole  # type: ignore[return-value]
    return found


def times(first: Monomial, second: Monomial) -> Monomial:
    return frozenset((Counter(dict(first)) + Counter(dict(second))).items())


def over(first: Monomial, second: Monomial) -> Monomial | None:
    """None unless the second divides the first."""
    left = frozenset((Counter(dict(first)) - Counter(dict(second))).items())
    return left if times(left, second) == first else None


def _product(first: Polynomial, second: Polynomial) -> Polynomial:
    found: Polynomial = defaultdict(float)
    for one, a in first.items():
        for other, b in second.items():
            found[times(one, other)] += a * b
    return dict(found)
