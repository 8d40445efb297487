"""Every kind of chart by name, and the natural one for a fit."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress

from recta.errors import RectaError
from recta.fitting.fitted import Fitted
from recta.report.charts import KINDS, curves, misses, rivals, shapes, shrinking, terms
from recta.report.charts.panel import ChartOptions, Panel, UnsuitedError

Kind = Callable[[Fitted, ChartOptions], list[Panel]]

DIAGNOSTICS = (misses.residuals, misses.qq, misses.scale_location, misses.influence)
_OF_ECONOMETRIC_MODELS = (
    *("coefficients", "overview", "predicted"),
    *("diagnostics", "residuals", "qq", "scale-location"),
)


def panels_of(fitted: Fitted, kind: str | None, request: ChartOptions) -> list[Panel]:
    """Without a kind: the one that an option implies, or else the line, plane or overview."""
    for option, value, owner in (
        ("--column", request.column, "effects"),
        ("--view", request.view, "plane"),
    ):
        if value is not None and (kind := kind or owner) != owner:
            raise RectaError("{option} belongs to --kind {kind}.", option=option, kind=owner)
    if fitted.model.design.is_econometric:
        if kind is None:
            return suited(fitted, request, terms.coefficients, misses.residuals, misses.predicted)
        if kind in KINDS and kind not in _OF_ECONOMETRIC_MODELS:
            raise UnsuitedError(
                "--kind {kind} does not apply to a model with absorbed effects or instruments. "
                "Its charts are {kinds}.",
                kind=kind,
                kinds=list(_OF_ECONOMETRIC_MODELS),
            )
    if kind is None:
        return suited(fitted, request, curves.line, curves.plane) or _overview(fitted, request)
    if kind not in KINDS:
        raise RectaError(
            "{option} cannot be {value!r}. The choices are {choices}.",
            option="--kind",
            value=kind,
            choices=", ".join(KINDS),
        )
    return _BY_NAME[kind](fitted, request)


def suited(fitted: Fitted, request: ChartOptions, *kinds: Kind) -> list[Panel]:
    """The panels of those kinds that have something to show."""
    panels = []
    for kind in kinds:
        with suppress(UnsuitedError):
            panels += kind(fitted, request)
    return panels


def _overview(fitted: Fitted, request: ChartOptions) -> list[Panel]:
    kinds = (misses.predicted, misses.residuals, terms.importance, terms.coefficients)
    if fitted.model.design.penalised_terms:
        return suited(fitted, request, *kinds[:3], shapes.curves)[: request.room]
    return suited(fitted, request, *kinds) or terms.coefficients(fitted, request)


def _diagnostics(fitted: Fitted, request: ChartOptions) -> list[Panel]:
    return misses.residuals(fitted, request) + suited(fitted, request, *DIAGNOSTICS[1:])


def _path(fitted: Fitted, request: ChartOptions) -> list[Panel]:
    return shrinking.path(fitted, request) + suited(fitted, request, shrinking.validation)


_BY_NAME: dict[str, Kind] = {
    "line": curves.line,
    "plane": curves.plane,
    "lines": rivals.lines,
    "overview": _overview,
    "predicted": misses.predicted,
    "importance": terms.importance,
    "coefficients": terms.coefficients,
    "effects": curves.effects,
    "curves": shapes.curves,
    "correlations": terms.correlations,
    "path": _path,
    "validation": shrinking.validation,
    "diagnostics": _diagnostics,
    "residuals": misses.residuals,
    "qq": misses.qq,
    "scale-location": misses.scale_location,
    "influence": misses.influence,
}
