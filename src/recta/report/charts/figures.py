"""From panels to a figure, a file or a window."""

from __future__ import annotations

import io
import math
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine, TightLayoutEngine

from recta.data.writing import atomic
from recta.errors import RectaError
from recta.report.charts import lettering, style
from recta.report.charts.panel import WIDTH, Panel

#: What each format would otherwise stamp on a file, which would then differ from run to run.
_UNSTAMPED: dict[str, dict[str, None]] = {
    "png": {},
    "svg": dict.fromkeys(["Date", "Creator", "Format", "Type"]),
    "pdf": {"CreationDate": None},
}
_SETTINGS = {
    "svg.fonttype": "none",
    "svg.hashsalt": "recta",
    "pdf.fonttype": 42,
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
    "grid.color": style.GRID,
}


class Chart(Figure):
    """A figure that pyplot does not hold on to, and that still shows in a notebook or a window."""

    def show(self, warn: bool = True) -> None:
        pyplot = with_windows()
        pyplot.figure(FigureClass=lambda **unused: self)
        pyplot.show()

    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        self.savefig(image, format="png", dpi=110)
        return image.getvalue()


def with_windows() -> Any:
    """pyplot, if it can open a window here."""
    from matplotlib import pyplot
    from matplotlib.backends import BackendFilter, backend_registry

    try:
        pyplot.switch_backend(backend := pyplot.get_backend())
        can_show = backend.lower() not in backend_registry.list_builtin(
            BackendFilter.NON_INTERACTIVE
        )
    except ImportError:
        can_show = False
    if not can_show:
        raise RectaError(
            "There is no display to open a window on, or no toolkit such as Tk to draw it. "
            "Write the chart to a file, as in -o chart.png."
        )
    return pyplot


def format_of(path: str) -> str:
    if (suffix := Path(path).suffix.lower()[1:]) not in _UNSTAMPED:
        raise RectaError(
            "Cannot tell the format of {file} from its name. The known endings are {endings}.",
            file=path,
            endings=[f".{name}" for name in _UNSTAMPED],
        )
    return suffix


def figure_of(panels: Sequence[Panel], keep_glyphs: bool = False) -> Figure:
    columns = {1: 1, 2: 2, 4: 2}.get(len(panels), 3)
    rows = math.ceil(len(panels) / columns)
    heights = [
        max(panel.height for panel in panels[row * columns :][:columns]) + 0.4
        for row in range(rows)
    ]
    zoom = 1.35 if len(panels) == 1 else 1.05
    with _own_settings():
        layout = ConstrainedLayoutEngine(h_pad=0.12, w_pad=0.12)
        figure = Chart((zoom * WIDTH * columns, zoom * sum(heights)), layout=layout)
        grid = figure.add_gridspec(rows, columns, height_ratios=heights)
        axes = [
            figure.add_subplot(grid[at], projection="3d" if panel.is_3d else None)
            for at, panel in enumerate(panels)
        ]
        draw_on(axes, panels, keep_glyphs)
    return figure


def draw_on(axes: Sequence[Any], panels: Sequence[Panel], keep_glyphs: bool = False) -> Figure:
    """As many of the panels as there are axes for."""
    for at, (ax, panel) in enumerate(zip(axes, panels, strict=False)):
        if panel.is_3d != (ax.name == "3d"):
            raise RectaError('The plane needs axes made with projection="3d"; other charts do not.')
        if panel.shares_scales:
            ax.sharex(axes[at - 1])
            ax.sharey(axes[at - 1])
        _draw(ax, panel, panel.title, keep_glyphs)
    return axes[0].figure


def write(panels: Sequence[Panel], path: str) -> None:
    format = format_of(path)
    figure = figure_of(panels, keep_glyphs=format == "svg")
    with atomic(path) as temporary, _own_settings():
        figure.savefig(temporary, format=format, dpi=200, metadata=_UNSTAMPED[format])


def as_svg(panel: Panel) -> bytes:
    """One panel without its title, for a page."""
    image = io.BytesIO()
    with _own_settings():
        figure = Figure((WIDTH, panel.height), dpi=72)
        ax = figure.add_subplot(projection="3d" if panel.is_3d else None)
        _draw(ax, panel, "", keep_glyphs=True)
        # One measurement of the margins, where a layout engine would draw everything twice more.
        TightLayoutEngine(pad=0.5).execute(figure)
        # In 3D no layout counts the names of the axes, so the picture is cropped around them.
        names = [axis.label for axis in style.axes_of(ax)]
        crop: Any = {"bbox_inches": "tight", "bbox_extra_artists": names} if panel.is_3d else {}
        figure.savefig(image, format="svg", dpi=170, metadata=_UNSTAMPED["svg"], **crop)
    return image.getvalue()


def _draw(ax: Any, panel: Panel, title: str, keep_glyphs: bool) -> None:
    style.dress(ax)
    with np.errstate(all="ignore"):
        panel.draw(ax)
    style.thin_ticks(ax)
    lines = textwrap.wrap(panel.note or "", 56)
    if lines:
        ax.annotate(
            "\n".join(lines),
            (1, 1),
            (0, 4),
            xycoords="axes fraction",
            textcoords="offset points",
            ha="right",
            va="bottom",
            fontsize=style.SMALL - 1,
            color=style.MUTED,
        )
    if title:
        look = {"fontsize": style.LARGE, "fontweight": "bold", "color": style.INK}
        ax.set_title(textwrap.fill(title, 36), pad=8 + 10 * len(lines), **look)
    lettering.settle(ax, keep_glyphs)


@contextmanager
def _own_settings() -> Iterator[None]:
    with matplotlib.style.context(["default", _SETTINGS]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")
        yield
