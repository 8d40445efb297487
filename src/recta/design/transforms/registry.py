"""The functions of a formula that make transforms."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from recta.design.syntax import Node
from recta.design.transforms.base import Transform
from recta.design.transforms.category import category
from recta.design.transforms.number import polynomial
from recta.design.transforms.numbered import DATE_LEVELS, cut, date_part
from recta.design.transforms.season import season
from recta.design.transforms.shrunk import shrunk
from recta.design.transforms.smooth import smooth
from recta.design.transforms.spline import spline

if TYPE_CHECKING:
    from recta.design.expansion import Expansion

#: From a call in a formula to its transforms, each of which is a term.
TRANSFORMS: dict[str, Callable[[Expansion, Node], list[Transform]]] = {
    "poly": polynomial,
    "C": category,
    "s": smooth,
    "season": season,
    "shrink": shrunk,
    "cut": cut,
    "ns": spline,
    "bs": spline,
    **dict.fromkeys(DATE_LEVELS, date_part),
}
