"""A chart that is ready to be drawn, and what may be asked of one."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from recta.errors import RectaError
from recta.structs import struct

#: In inches. At this size the lettering is still legible when a phone's screen scales it.
WIDTH, HEIGHT = 4.7, 3.3


@struct
class Panel:
    title: str
    caption: str  #: how to read it
    draw: Callable[[Any], None]  #: given matplotlib axes
    note: str | None = None  #: what it leaves out, written on the chart itself
    height: float = HEIGHT
    is_3d: bool = False
    shares_scales: bool = False  #: with the panel before it, when they are in one figure


@struct
class ChartOptions:
    column: str | None = None  #: the one whose effect is wanted
    view: tuple[float, float] | None = None  #: of the plane: elevation and azimuth, in degrees
    room: int = 9  #: the most panels that there is room for


class UnsuitedError(RectaError):
    """This kind of chart has nothing to show of this fit."""


def height_for(bars: int) -> float:
    return max(1.2 + 0.21 * bars, 2.2)
