"""Findings that name rows: those that pull the fit, are missed wildly, or cannot be missed."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from recta.checks.wild import miss_sizes, wild_rows
from recta.core.distributions import t_critical
from recta.design.levels import level_name
from recta.design.matrix import shifted
from recta.model.evidence import FALSE_ALARM, Evidence
from recta.model.results import Finding, defined, note, warning

NAMED_ROWS = 10
STRONG_COOKS_DISTANCE = 0.5
#: In standard deviations from the mean.
_FAR = 4


def row_findings(evidence: Evidence) -> Iterator[Finding]:
    model, figures = evidence.model, evidence.figures
    if not evidence.has_errors:
        return
    if len(exact := np.flatnonzero(figures.leverage == 1)):
        terms = [model.layout.names[place] for place in model.unsupported]
        rows = _named(evidence, exact[:NAMED_ROWS])
        speak = warning if terms else note
        yield speak("full_leverage", rows=rows, count=len(exact), terms=terms)
    if len(worst := influential(evidence)):
        rows = _named(evidence, worst[:NAMED_ROWS])
        yield warning("influential_rows", rows=rows, count=len(worst))
    if len(wild := wild_rows(evidence)) and wild[0] not in worst[:NAMED_ROWS]:
        sizes = miss_sizes(evidence)
        usual = float(np.median(sizes[evidence.typical]))
        ratio = float(sizes[wild[0]]) / usual if usual > 1e-12 else None
        yield warning("wild_rows", rows=_named(evidence, wild), count=len(wild), ratio=ratio)


def influential(evidence: Evidence) -> np.ndarray:
    """The places of rows that pull hard, or pull a little and miss by more than luck allows."""
    model, figures = evidence.model, evidence.figures
    if model.residual_df < 3:
        return np.zeros(0, int)
    places = np.flatnonzero(figures.cooks_distance > 0.025)
    cooks, size = figures.cooks_distance[places], np.abs(figures.studentised[places])
    # In a small table an ordinary miss is often enough for a distance of 0.5.
    notable = (cooks > 1) | ((cooks > STRONG_COOKS_DISTANCE) & (size > 2))
    if (size > 3.5).any():
        notable |= size > t_critical(1 - FALSE_ALARM / model.n, model.residual_df - 1)
    return places[notable][np.argsort(-cooks[notable], kind="stable")]


def _named(evidence: Evidence, places: np.ndarray) -> list[dict[str, Any]]:
    """Where some rows are, how far they pull, and a few of their values to know them by."""
    design, rows = evidence.model.design, evidence.rows
    predictors = design.predictors(evidence.model.layout.terms)[:2]
    shown = dict.fromkeys([*predictors, *_far_column(evidence, places[0]), *design.target.columns])
    return [
        origin
        | {"cooks_distance": defined(evidence.figures.cooks_distance[place])}
        | {"values": {name: _plain(rows.frame[name][place]) for name in shown}}
        for origin, place in zip(rows.origin(places).to_dicts(), places.tolist(), strict=True)
    ]


def _far_column(evidence: Evidence, place: int) -> list[str]:
    """The predictor in which a row is farthest out, if that is far enough to be its mistake."""
    layout, means, sds = (
        evidence.model.layout,
        evidence.model.profile.mean,
        evidence.model.profile.sd,
    )
    dense, distances = evidence.rows.encoded.dense, {}
    for j, column in enumerate(layout.columns):
        name = layout.design.terms[column.term].column
        if name and not column.levels and sds[j]:
            value = shifted(dense[column.part][place : place + 1], means[j])[0]
            distances[name] = abs(value) / sds[j]
    farthest = max(distances, key=distances.__getitem__, default=None)
    return [farthest] if farthest and distances[farthest] > _FAR else []


def _plain(value: object) -> object:
    if isinstance(value, float):
        return defined(value)
    return value if value is None or isinstance(value, int | str) else level_name(value)
