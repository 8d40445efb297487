"""The fit drawn through its rows: the line, the plane, and the effect of each column."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from recta.design.terms import find_column
from recta.design.transforms.numbered import Numbered
from recta.design.transforms.season import Season
from recta.fitting.fitted import Fitted
from recta.messages import say
from recta.model.model import Model
from recta.model.notes import shown_value
from recta.model.outputs import RESULTS, has_median
from recta.report import cases
from recta.report.charts import style
from recta.report.charts.panel import HEIGHT, ChartOptions, Panel, UnsuitedError, height_for
from recta.report.charts.points import Points, points_if_any
from recta.report.charts.style import short
from recta.report.numbers import figure, level
from recta.structs import struct

MOST_LEVELS = 14
_STEPS, _STEPS_OF_CYCLES = 80, 2_000
_ELEVATION = 20

#: True for the training rows, and False for the test rows.
Sets = tuple[bool, ...]


@struct
class _Curve:
    """The fit along one column: over a grid of its numbers, or at some of its levels."""

    model: Model
    column: str
    x: np.ndarray
    y: dict[str, np.ndarray]  #: the centre, and whichever bounds there are

    @staticmethod
    def along(
        fitted: Fitted,
        column: str,
        others: dict[str, Any],
        points: Points | None = None,
        within: tuple[float, float] | None = None,
    ) -> _Curve:
        """With `points`, it goes on past the training rows as far as the test rows do."""
        model = fitted.model
        if levels := cases.categories(model).get(column):
            shown = set(cases.commonest(model, column)[:MOST_LEVELS])
            x = np.array([name for name in levels if name in shown])
        else:
            x = _grid(model, column, _STEPS)
            if within:
                x = np.linspace(*within, _STEPS)
            elif _has_cycle(model, column):
                x = _moments(fitted, column)
            elif points and not points.trains.all():
                reached = np.append(x, points.numbers(column))
                x = np.linspace(np.nanmin(reached), np.nanmax(reached), _STEPS)
        found = _fitted_at(fitted, others | {column: x})
        y = {name: v for name, v in found.items() if name == "centre" or np.isfinite(v).any()}
        return _Curve(model, column, x, y)

    @property
    def has_levels(self) -> bool:
        return self.x.dtype.kind == "U"

    def in_own_units(self) -> _Curve:
        return replace(
            self, y={name: self.model.target_scale.own_units(v) for name, v in self.y.items()}
        )

    def values(self, points: Points) -> np.ndarray:
        return points.levels(self.column) if self.has_levels else points.numbers(self.column)

    def note(self, of_points: str | None) -> str | None:
        count = len(cases.categories(self.model).get(self.column, ()))
        if count <= MOST_LEVELS:
            return of_points
        ours = say("The {shown} commonest of {n:,} levels", shown=MOST_LEVELS, n=count)
        return "; ".join(filter(None, [ours, of_points]))

    def scatter(self, ax: Any, x: np.ndarray, y: np.ndarray, **look: Any) -> Any:
        if not self.has_levels:
            return style.dots(ax, x, y, **look)
        rows = {name: at for at, name in enumerate(self.x.tolist())}
        places = np.array([rows.get(name, np.nan) for name in x.tolist()])
        jitter = np.random.default_rng(0).uniform(-0.25, 0.25, len(x))
        return style.dots(ax, np.where(np.isnan(places), np.nan, y), places + jitter, **look)

    def trace(self, ax: Any, colour: str = style.INK, dashes: Any = "-") -> Any:
        centre = self.y["centre"]
        if self.has_levels:
            look = {"markersize": 11, "markeredgewidth": 2, "zorder": 3}
            return ax.plot(centre, range(len(centre)), "|", color=colour, **look)[0]
        width = 1.7 if len(centre) < 4 * _STEPS else 0.7  # many cycles would hide the rows
        return ax.plot(self.x, centre, color=colour, linestyle=dashes, linewidth=width, zorder=3)[0]

    def shade(self, ax: Any, low: str, high: str, colour: str, alpha: float) -> Any:
        if not self.has_levels:
            return style.band(ax, self.x, self.y[low], self.y[high], color=colour, alpha=alpha)
        look = {"color": colour, "alpha": alpha, "linewidth": 9, "zorder": 1}
        return ax.hlines(range(len(self.x)), self.y[low], self.y[high], **look)

    def label(self, ax: Any, target: str) -> None:
        if self.has_levels:
            style.name_rows(ax, self.x.tolist())
            style.label(ax, short(target), short(self.column))
        else:
            style.label(ax, short(self.column), short(target))
            _mark_dates(ax.xaxis, self.model, self.column, self.x)


def line(fitted: Fitted, request: ChartOptions) -> list[Panel]:
    model = fitted.model
    columns, levels = cases.input_columns(model), cases.categories(model)
    groups = [name for name in columns if 0 < len(levels.get(name, ())) <= len(style.COLOURS)]
    if len(columns) == 2 and len(levels) == len(groups) == 1:
        return _line_for_each_level(fitted, request, *sorted(columns, key=groups.__contains__))
    if len(columns) != 1:
        raise UnsuitedError(
            "The line needs one predictor, or a number and a category with few levels. "
            "Try --kind effects."
        )
    points, note = points_if_any(fitted)
    curve = _Curve.along(fitted, columns[0], {}, points).in_own_units()
    if "conf_low" in curve.y:
        caption = say(
            "The darker band is the doubt about the fit itself. The paler band is where a new row "
            "should fall."
        )
    elif "lower" in curve.y:
        caption = say("The band around the fit is where a new row should fall.")
    else:
        caption = say("The closer the rows lie to the fit, the better it describes them.")
    if model.estimator.is_off_centre:
        share = level(model.estimator.predicts_quantile or 0.5)
        caption = say(
            "The fit is a quantile: {share} of the rows should lie at or below it.", share=share
        )
        if "lower" in curve.y:
            caption += " " + say("The band is where a new row should fall.")
    height = max(HEIGHT, height_for(len(curve.x)) * curve.has_levels) + 0.3

    def panel(title: str, sets: Sets) -> Panel:
        draw = partial(_draw_line, curve, points, sets)
        return Panel(title, caption, draw, curve.note(note), height, shares_scales=sets == (False,))

    return [panel(*view) for view in _views(points, request, _against(model, columns[0]))]


def _views(points: Points | None, request: ChartOptions, title: str) -> list[tuple[str, Sets]]:
    """The training and the test rows apart if there is room for both, or else all the rows."""
    if points and not points.trains.all() and request.room > 1:
        return [(say("Training rows"), (True,)), (say("Test rows"), (False,))]
    return [(title, (True, False))]


def _draw_line(curve: _Curve, points: Points | None, sets: Sets, ax: Any) -> None:
    model, entries = curve.model, {}
    looks = {True: {}, False: {"colour": style.RED, "shape": "^"}}
    for trains in sets:
        if points and (among := points.trains == trains).any():
            x, y = curve.values(points), model.target_scale.own_units(points.figures.actual)
            drawn = curve.scatter(ax, x[among], y[among], **looks[trains])
            if not among.all() and len(sets) > 1:
                entries[drawn] = say("Training rows") if trains else say("Test rows")
    name = say("Fitted median") if has_median(model) else say("Fit")
    if model.estimator.is_off_centre:
        name = say("Quantile {quantile}", quantile=model.estimator.predicts_quantile)
    entries[curve.trace(ax)] = name
    share = level(model.options.level)
    if "conf_low" in curve.y:
        shaded = curve.shade(ax, "conf_low", "conf_high", style.BLUE, 0.28)
        entries[shaded] = say("{level} confidence", level=share)
    if "lower" in curve.y:
        shaded = curve.shade(ax, "lower", "upper", style.BLUE, 0.1)
        entries[shaded] = say("{level} prediction", level=share)
    curve.label(ax, cases.own_name(model))
    style.legend(ax, entries)


def _line_for_each_level(
    fitted: Fitted, request: ChartOptions, column: str, category: str
) -> list[Panel]:
    model = fitted.model
    points, note = points_if_any(fitted)

    def draw(sets: Sets, ax: Any) -> None:
        entries = {}
        looks = zip(style.COLOURS, style.DASHES, style.SHAPES, strict=True)
        for name, (colour, dashes, shape) in zip(
            cases.categories(model)[category], looks, strict=False
        ):
            own_range = model.profile.ranges.get((column, category, name))
            curve = _Curve.along(fitted, column, {category: name}, points, own_range).in_own_units()
            if "conf_low" in curve.y:
                curve.shade(ax, "conf_low", "conf_high", colour, 0.15)
            key = [curve.trace(ax, colour, dashes)]
            if points:
                among = (points.levels(category) == name) & np.isin(points.trains, sets)
                x, y = curve.values(points), model.target_scale.own_units(points.figures.actual)
                look = {"colour": colour, "shape": shape, "crowd": len(x)}
                key.append(curve.scatter(ax, x[among], y[among], **look))
            entries[tuple(key)] = short(name, 20)
        curve.label(ax, cases.own_name(model))
        style.legend(ax, entries)

    caption = say(
        "There is one line for each level of {column!r}. A band, where there is one, is the doubt "
        "about its line.",
        column=category,
    )
    return [
        Panel(
            title, caption, partial(draw, sets), note, HEIGHT + 0.3, shares_scales=sets == (False,)
        )
        for title, sets in _views(points, request, _against(model, column))
    ]


def plane(fitted: Fitted, request: ChartOptions) -> list[Panel]:
    model = fitted.model
    columns = cases.input_columns(model)
    if len(columns) != 2 or cases.categories(model):
        raise UnsuitedError("The plane needs exactly two numeric predictors. Try --kind effects.")
    points, note = points_if_any(fitted)
    mesh = np.meshgrid(*(_grid(model, name, 13) for name in columns))
    flat = {name: values.ravel() for name, values in zip(columns, mesh, strict=True)}
    surface = model.target_scale.own_units(_fitted_at(fitted, flat)["centre"]).reshape(
        mesh[0].shape
    )

    def draw(ax: Any) -> None:
        look = {"color": style.SKY, "edgecolor": style.BLUE, "linewidth": 0.2, "shade": False}
        ax.plot_surface(*mesh, surface, alpha=0.25, **look)
        if points:
            xyz = np.array(
                [*map(points.numbers, columns), model.target_scale.own_units(points.figures.actual)]
            )
            above = points.figures.residual >= 0
            under = style.dots(ax, *xyz[:, ~above], colour=style.RED, shape="v")
            over = style.dots(ax, *xyz[:, above])
            style.legend(ax, {over: say("Above the fit"), under: say("Below the fit")})
        ax.view_init(*request.view or _facing(surface, ax.get_zlim()))
        style.label(ax, *(short(name, 24) for name in (*columns, cases.own_name(model))))
        for axis, name in zip((ax.xaxis, ax.yaxis), columns, strict=True):
            _mark_dates(axis, model, name, flat[name])
        style.space_3d_labels(ax)

    caption = say(
        "The surface is the fit. Blue circles are rows above it, and orange triangles are rows "
        "below it."
    )
    title = _against(model, [short(name, 20) for name in columns])
    return [Panel(title, caption, draw, note, height=3.6, is_3d=True)]


def _facing(surface: np.ndarray, limits: tuple[float, float]) -> tuple[float, float]:
    """An elevation and an azimuth from which the surface is not seen edge on."""
    along_y, along_x = (
        np.nansum(np.diff(surface, axis=axis)) / len(surface) / np.ptp(limits) for axis in (0, 1)
    )
    azimuths = np.array([-55, -125, -35, -145])
    slope = along_x * np.cos(np.radians(azimuths)) + along_y * np.sin(np.radians(azimuths))
    return _ELEVATION, float(azimuths[np.abs(np.tan(np.radians(_ELEVATION)) - slope).argmax()])


def effects(fitted: Fitted, request: ChartOptions) -> list[Panel]:
    columns = cases.by_importance(fitted)
    if not columns:
        raise UnsuitedError("The model has no predictors, so it has no effects to draw.")
    if request.column is not None:
        columns = [find_column(request.column, columns)]
    typical = cases.typical_case(fitted)
    points, note = points_if_any(fitted)
    return [_effect(fitted, name, typical, points, note) for name in columns[: request.room]]


def _effect(
    fitted: Fitted, column: str, typical: dict[str, Any], points: Points | None, note: str | None
) -> Panel:
    """Partial residuals about the fit with the other columns held (Breheny and Burchett 2017)."""
    model, curve = fitted.model, _Curve.along(fitted, column, typical)

    def draw(ax: Any) -> None:
        if points:
            x, residuals = curve.values(points)[points.trains], points.figures.residual
            centre = _fitted_at(fitted, typical | {column: x})["centre"]
            curve.scatter(ax, x, centre + residuals[points.trains])
        if "conf_low" in curve.y:
            curve.shade(ax, "conf_low", "conf_high", style.INK, 0.16)
        curve.trace(ax)
        curve.label(ax, model.design.target.label)

    caption = " ".join(
        [
            *_held_sentences(model, column, typical),
            say("Each point is a row, as far from the fit as the model missed it by."),
        ]
    )
    height = max(HEIGHT, height_for(len(curve.x)) * curve.has_levels)
    title = say("The effect of {column}", column=short(column))
    return Panel(title, caption, draw, curve.note(note), height)


def _held_sentences(model: Model, column: str, typical: dict[str, Any]) -> list[str]:
    """Where the other columns stay. Those that change this one's effect are named."""
    said = [
        say(
            "The fit as {column!r} changes, with any other number at its average and any category "
            "at its commonest level.",
            column=column,
        )
    ]
    terms = (model.design.terms[i].columns for i in model.layout.terms)
    partners = dict.fromkeys(name for names in terms if column in names for name in names)
    held = [
        say("{name!r} is {value}", name=name, value=_held_value(model, name, typical[name]))
        for name in partners
        if name != column and name in typical
    ]
    if held:
        said.append(say("Here {held}; for other cases the effect differs.", held=held))
    return said


def _held_value(model: Model, column: str, value: float | str) -> str:
    shown = value if isinstance(value, str) else shown_value(value, model.design.formats[column])
    return short(shown) if isinstance(shown, str) else figure(shown)


def _against(model: Model, columns: str | list[str]) -> str:
    named = short(columns) if isinstance(columns, str) else columns
    return say("{target} against {columns}", target=short(cases.own_name(model)), columns=named)


def _fitted_at(fitted: Fitted, columns: dict[str, Any]) -> dict[str, np.ndarray]:
    """The centre and the bounds, on the scale that was fitted."""
    model = fitted.model
    predictor = fitted.predictor(confidence=model.has_tests)
    values = predictor.values(cases.frame_of(model, columns))
    bounds = (name for name in RESULTS if f"fitted_{name}" in predictor.steps)
    return {"centre": values["centre"]} | {name: values[f"fitted_{name}"] for name in bounds}


def _has_cycle(model: Model, column: str) -> bool:
    factors = (one for one in model.design.transforms if column in one.numeric_columns)
    is_date = model.design.formats[column].kind == "date"
    return any(
        isinstance(one, Season) or (is_date and isinstance(one, Numbered)) for one in factors
    )


def _moments(fitted: Fitted, column: str) -> np.ndarray:
    """The rows' own, since a coarse grid would draw a weekly cycle as a slower one."""
    if (points := points_if_any(fitted)[0]) is None:
        return _grid(fitted.model, column, _STEPS_OF_CYCLES)
    moments = np.unique(points.numbers(column))
    return moments[np.isfinite(moments)]


def _grid(model: Model, column: str, steps: int) -> np.ndarray:
    return np.linspace(*model.profile.ranges.get(column, (0.0, 0.0)), steps)


def _mark_dates(axis: Any, model: Model, column: str, drawn: np.ndarray) -> None:
    if model.design.formats[column].kind == "date" and column in model.profile.ranges:
        style.date_ticks(axis, drawn.min(), drawn.max())
