"""One quiet style, set on each axes so that matplotlib's own settings stay as the user has them."""

from __future__ import annotations

import math
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.ticker import FixedFormatter, FixedLocator, Formatter, MaxNLocator
from matplotlib.transforms import offset_copy

from recta.messages import language, number, printable, speaking

#: From Okabe and Ito's palette for colour-blind readers. Dashes and shapes repeat what hues say.
BLUE, RED, SKY = "#0072b2", "#d55e00", "#56b4e9"
COLOURS = (BLUE, RED, "#009e73", "#e69f00", "#cc79a7", SKY)
DASHES = ("-", "--", "-.", ":", (0, (6, 1, 1, 1, 1, 1)), (0, (8, 2)))
SHAPES = "o^sDvP"
INK, MUTED, RULE, GRID = "#1f2933", "#5b6672", "#aab2bb", "#e9ecef"
LARGE, NORMAL, SMALL = 11, 9.5, 8.5

#: More points than this are one image inside a vector file, whose size then stops growing.
_MOST_VECTOR_POINTS = 500
_STEPS = (1, 2, 5, 10)
_ROUND_STEPS = {"Y": _STEPS, "M": (1, 2, 3, 6, 12), "m": (5, 15, 30, 60, 120, 180, 360, 720, 1440)}


def short(name: str, most: int = 30) -> str:
    """A name cut in the middle, as long names often differ only at their ends."""
    name = printable(name)
    return name if len(name) <= most else f"{name[: most // 2]}…{name[1 - (most + 1) // 2 :]}"


def dress(ax: Any) -> None:
    ax.tick_params(colors=RULE, labelcolor=MUTED, labelsize=SMALL, length=0, pad=4)
    for axis in axes_of(ax):
        axis.set_major_locator(MaxNLocator(5 if ax.name == "3d" else 6, steps=_STEPS))
        axis.set_major_formatter(_Numbers())
        if ax.name == "3d":
            axis.set_pane_color("#f8f9fa")
            axis.line.set_color(RULE)
    ax.tick_params(grid_color=GRID, grid_linewidth=0.7)
    ax.grid(True)
    ax.set_axisbelow(True)
    for side, spine in ax.spines.items():
        spine.set(visible=side in ("left", "bottom"), color=RULE, linewidth=0.8)


def axes_of(ax: Any) -> list[Any]:
    return [ax.xaxis, ax.yaxis, *([ax.zaxis] if ax.name == "3d" else [])]


def thin_ticks(ax: Any) -> None:
    """Fewer ticks along x when their labels are long."""
    locator = ax.xaxis.get_major_locator()
    if isinstance(locator, MaxNLocator) and ax.name != "3d":
        locator.set_params(nbins=min(max(46 // (_longest_tick(ax.xaxis) + 2), 2), 6))


def space_3d_labels(ax: Any) -> None:
    """In 3D, matplotlib places ticks and names without measuring them."""
    for axis in axes_of(ax):
        longest = min(_longest_tick(axis), 12)
        reach = 1.6 * longest if axis is ax.zaxis else 0.8 * longest
        axis.set_tick_params(pad=reach - 2)
        axis.labelpad = 2.2 * reach - 2
        if longest > 5 and axis is not ax.zaxis and isinstance(axis.major.locator, MaxNLocator):
            axis.major.locator.set_params(nbins=3)
    ax.zaxis.set_rotate_label(False)
    ax.zaxis.label.set_rotation(90)
    ax.set_box_aspect(None, zoom=1 - 0.02 * min(_longest_tick(ax.zaxis), 12))


def _longest_tick(axis: Any) -> int:
    return max(map(len, axis.major.formatter.format_ticks(axis.major.locator())), default=0)


def label(ax: Any, *names: str) -> None:
    """Name the axes, x first."""
    for axis, name, width in zip(axes_of(ax), names, (44, 36, 30), strict=False):
        axis.set_label_text(textwrap.fill(name, width), color=INK, fontsize=NORMAL)


def name_ticks(axis: Any, names: Sequence[str], places: Any = None) -> None:
    axis.set_major_locator(FixedLocator(range(len(names)) if places is None else places))
    axis.set_major_formatter(FixedFormatter(list(names)))


def name_rows(ax: Any, names: Sequence[str]) -> None:
    """One row for each name, from the top down."""
    name_ticks(ax.yaxis, [short(name, 27) for name in names])
    ax.set_ylim(len(names) - 0.4, -0.6)
    ax.tick_params(axis="y", labelcolor=INK, grid_alpha=0)


def date_ticks(axis: Any, low: float, high: float) -> None:
    """Ticks for days since 1970, at whole years, months, days or minutes."""
    ends = np.array([low * 86_400, high * 86_400]).astype("datetime64[s]")
    for unit in ("Y", "M", "D", "m", "s"):
        first, last = ends.astype(f"datetime64[{unit}]").astype(int).tolist()
        if last - first >= 3:
            break
    step = max(math.ceil((last - first) / {"Y": 6, "M": 4}.get(unit, 3)), 1)
    step = next((round_ for round_ in _ROUND_STEPS.get(unit, ()) if round_ >= step), step)
    start = (first // step + 1) * step if last > first else first
    ticks = np.arange(start, last + 1, step).astype(f"datetime64[{unit}]")
    days = ticks.astype("datetime64[s]").astype(int) / 86_400
    name_ticks(axis, [str(tick).replace("T", "\n") for tick in ticks], days)


def dots(
    ax: Any, *coordinates: np.ndarray, colour: str = BLUE, shape: str = "o", crowd: int = 0
) -> Any:
    """A scatter whose points get smaller and fainter as they get more numerous.

    `crowd` counts the points of all the scatters that should look alike.
    """
    count = crowd or len(coordinates[0])
    size, alpha = (5, 0.8) if count <= 100 else (3.6, 0.5) if count <= 1000 else (2.6, 0.35)
    return ax.plot(
        *coordinates,
        linestyle="",
        marker=shape,
        markersize=size,
        markeredgewidth=0,
        color=colour,
        alpha=alpha,
        rasterized=count > _MOST_VECTOR_POINTS,
    )[0]


def band(ax: Any, x: np.ndarray, low: np.ndarray, high: np.ndarray, **look: Any) -> Any:
    return ax.fill_between(x, low, high, linewidth=0, zorder=1, **look)


def guide() -> dict[str, Any]:
    """The look of a line that is there to compare with."""
    return {"color": MUTED, "linewidth": 0.9, "linestyle": "--", "zorder": 2.5}


def legend(ax: Any, entries: Mapping[Any, str]) -> None:
    """Below the axes, where it hides no point. `entries` gives the name of each artist."""
    below = offset_copy(ax.transAxes, ax.figure, y=-34, units="points")
    box = ax.legend(
        list(entries),
        # Named afterwards, as matplotlib would drop a name that starts with an underscore.
        ["-"] * len(entries),
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        bbox_transform=below,
        ncols=3 if sum(sorted(map(len, entries.values()))[-3:]) <= 36 else 2,
        frameon=False,
        fontsize=SMALL,
        labelcolor=INK,
        borderpad=0,
        columnspacing=1.0,
        handlelength=1.7,
        handletextpad=0.5,
    )
    for text, name in zip(box.get_texts(), entries.values(), strict=True):
        text.set_text(name)


class _Numbers(Formatter):
    """Tick labels in the language of the chart, whenever it is drawn."""

    def __init__(self) -> None:
        self.language = language()

    def __call__(self, x: float, pos: int | None = None) -> str:
        return self._written(x, ".6g")

    def format_ticks(self, values: Any) -> list[str]:
        if len(values) < 2 or values[0] == values[1]:
            return [self(value) for value in values]
        step, size = abs(values[1] - values[0]), max(map(abs, values))
        last, first = (math.floor(math.log10(value) + 0.01) for value in (step, size))
        spec = f"z{',' * (first >= 4)}.{max(-last, 0)}f"  # a year has no separator
        if first < -4 or last > 7:
            spec = f"z.{first - last + 1}g"
        return [self._written(value * (abs(value) > step / 1e6), spec) for value in values]

    def _written(self, value: float, spec: str) -> str:
        with speaking(self.language):
            return number(float(value), spec).replace("-", "−")
