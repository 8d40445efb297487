"""Format 2, field by field."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from recta.core.summary import MAX_COLUMNS
from recta.design.layout import Layout
from recta.design.terms import MAX_WIDTH
from recta.errors import RectaError
from recta.estimators.base import Estimate
from recta.estimators.ols import LeastSquaresEstimator
from recta.estimators.registry import ESTIMATORS
from recta.estimators.training import Training
from recta.estimators.unknown import UnknownEstimator
from recta.fitting.fitted import Fitted
from recta.fitting.job import Origin
from recta.fitting.json_values import plain
from recta.fitting.overlap import COUNTERS
from recta.fitting.storage import records
from recta.fitting.storage.answers import ANSWERS
from recta.fitting.storage.econometric import INSTRUMENTS, effects_read, effects_written
from recta.fitting.storage.fields import array, maybe, number, triangle
from recta.fitting.storage.sums import (
    Stored,
    cells_read,
    design_read,
    design_written,
    sums_read,
    sums_written,
)
from recta.messages import Message
from recta.model.model import Model, residual_norm
from recta.model.options import FitOptions
from recta.model.profile import Profile
from recta.model.results import Finding
from recta.passes.summary_pass import Ranges
from recta.vcov.covariance import Covariance, RootFactors

_MOMENTS = ("mean", "spread", "minimum", "maximum")


def written(fitted: Fitted) -> Stored:
    model, origin = fitted.model, fitted.origin
    # With the sums there, the classical covariance is σ²(XᵀWX)⁻¹ whatever solves for it.
    follows_from_sums = model.sums is not None and model.has_classical_errors
    content = {
        "formula": model.formula,
        "options": {
            "method": model.options.estimator.name,
            **model.options.given(),
            **origin.unknown_options,
        },
        "design": design_written(model.design),
        "training": _training_written(model),
        "estimate": _estimate_written(model.estimate),
        "covariance": "classical" if follows_from_sums else _covariance_written(model.covariance),
        "robust_covariance": _covariance_written(fitted.robust),
        "calibration": records.CALIBRATION.written(fitted.calibration),
        "sums": None if model.sums is None else sums_written(model.sums.tally),
        "extent": records.EXTENT.written(fitted.extent) if model.sums is None else None,
        "results": _results_written(fitted),
        "origin": {
            "reading": records.READING.written(origin.reading),
            "fingerprints": origin.fingerprints,
            "removed": origin.removed,
            "sketch": fitted.sketch,
        },
    }
    return plain(content)


def read(content: Stored) -> Fitted:
    design, training, results = (
        design_read(content["design"]),
        content["training"],
        content["results"],
    )
    options, unknown = _options_read(content["options"])
    stored = content["estimate"]
    terms = [range(len(design.terms))[term] for term in stored["terms"]]
    limit = MAX_WIDTH if content["sums"] is None else MAX_COLUMNS
    estimate = _estimate_read(stored, Layout(design, cells_read(training["cells"]), terms, limit))
    sums = None
    if content["sums"] is not None:
        sums = Training(estimate.layout, sums_read(content["sums"], training, design))
    if content["covariance"] == "classical":
        assert sums is not None
        covariance = LeastSquaresEstimator().covariance(sums, estimate, None)
    else:
        covariance = _covariance_read(content["covariance"], estimate.layout)
    profile = _profile_read(training, options, estimate, sums)
    model = Model(str(content["formula"]), options, estimate, covariance, profile, sums)
    origin, known = (
        content["origin"],
        {key: fields(results.get(key)) for key, fields in records.FROM_ROWS.items()},
    )
    known |= {
        "usual_miss": maybe(float)(results.get("usual_miss")),
        "answers": ANSWERS(results.get("answers") or {}),
        "instruments": INSTRUMENTS(results.get("instruments")),
        "findings": list(map(records.FINDING, results["findings"])),
        "robust": _covariance_read(content["robust_covariance"], estimate.layout),
        "calibration": records.CALIBRATION({**content["calibration"]}),
        "sketch": None
        if origin["sketch"] is None
        else array(origin["sketch"], COUNTERS + 1).astype(np.int64),
    }
    if sums is None:
        known |= {
            "extent": records.EXTENT({**content["extent"]}),
            "train": records.TRAIN({**results["train"]}),
            "terms": list(map(records.TERM, results["terms"])),
            "importances": list(map(records.IMPORTANCE, results["importance"])),
            "path": [(str(term), str(action)) for term, action in results["path"]],
        }
    fingerprints = tuple(map(str, origin["fingerprints"]))
    reading, removed = records.READING({**origin["reading"]}), int(origin.get("removed", 0))
    only = Message("It has only the rows where {where!r}.", where=reading.where)
    return Fitted(
        model,
        Origin("", reading, fingerprints, (only,) if reading.where else (), (), removed, unknown),
        records.ROWS({**results["rows"]}),
        list(map(records.LEFT_OUT, results["left_out"])),
        None,
        known,
    )


def _options_read(stored: Stored) -> tuple[FitOptions, Stored]:
    """The options that this release takes, and the others."""
    method = str(stored["method"])
    known, unknown = {"method": method} if method in ESTIMATORS else {}, {}
    for name, value in stored.items():
        if name != "method" and value is not None:
            try:
                FitOptions.among(known | {name: value})
            except RectaError:
                unknown[name] = value
            else:
                (known if name in FitOptions.keywords() else unknown)[name] = value
    options = FitOptions.among(known)
    if method not in ESTIMATORS:
        errors = {name: value for name, value in options.given().items() if name in ("se", "lags")}
        unknown |= options.estimator.given() | errors
        options = replace(options, estimator=UnknownEstimator(method), se=None, lags=None)
    return options, unknown


def _training_written(model: Model) -> Stored:
    profile = model.profile
    written = {
        "rows": profile.rows,
        "log_weight": profile.log_weight,
        "cells": [
            {"part": part, "levels": levels, "rows": round(rows), "weight": weight}
            for (part, levels), (rows, weight) in profile.cells.items()
        ],
        "ranges": {name: ends for name, ends in profile.ranges.items() if isinstance(name, str)},
        "level_ranges": [
            [*key, *ends] for key, ends in profile.ranges.items() if isinstance(key, tuple)
        ],
    }
    if model.sums is None:
        written |= {
            key: getattr(profile, key) for key in ("n", "weight", "residual_norm", *_MOMENTS)
        }
    return written


def _profile_read(
    stored: Stored, options: FitOptions, estimate: Estimate, sums: Training | None
) -> Profile:
    ranges: Ranges = {
        name: (float(low), float(high)) for name, (low, high) in stored["ranges"].items()
    }
    for column, category, level, low, high in stored["level_ranges"]:
        ranges[str(column), str(category), str(level)] = float(low), float(high)
    if sums is not None:
        return Profile.of(sums, residual_norm(options.estimator, sums, estimate), ranges)
    figures: dict[str, Any] = {key: int(stored[key]) for key in ("n", "rows")}
    figures |= {key: float(stored[key]) for key in ("weight", "log_weight", "residual_norm")}
    figures |= {key: array(stored[key], estimate.layout.width + 1) for key in _MOMENTS}
    return Profile(**figures, cells=cells_read(stored["cells"]), ranges=ranges)


def _estimate_written(estimate: Estimate) -> Stored:
    estimable = estimate.estimable
    return {
        "terms": estimate.layout.terms,
        "columns": [column.name for column in estimate.layout.columns],
        **(records.LINE.written(estimate.solution) or {}),
        "redundant": None if estimable is None else np.flatnonzero(~estimable),
        "settled": estimate.settled,
        **({"effects": effects_written(estimate.effects)} if estimate.effects else {}),
    }


def _estimate_read(stored: Stored, layout: Layout) -> Estimate:
    line, estimable = records.LINE(stored), None
    if stored["columns"] != [column.name for column in layout.columns]:
        raise ValueError("columns")
    if not line.slopes.shape == line.origin.shape == (layout.width,):
        raise ValueError("slopes")
    if stored["redundant"] is not None:
        estimable = np.ones(len(layout.names), bool)
        estimable[list(stored["redundant"])] = False
    effects = effects_read(stored.get("effects"), layout.design)
    return Estimate(layout, line, estimable, dict(stored["settled"]), effects=effects)


def _covariance_written(covariance: Covariance | None) -> Stored | None:
    if covariance is None:
        return None
    keys: tuple[str, ...] = (
        "kind",
        "df",
        "origin",
        "own",
        "unsupported",
        "clusters",
        "is_complete",
    )
    keys += ("lags", "was_indefinite")
    written = {key: getattr(covariance, key) for key in keys}
    if covariance.factors:
        return written | {"at_origin": [], "root": [], "factors": vars(covariance.factors)}
    rows = np.nan_to_num(np.vstack([covariance.at_origin, covariance.root]))
    root = [np.trim_zeros(row, "b") if at else row for at, row in enumerate(rows)]
    return written | {"at_origin": root[0], "root": root[1:]}


def _covariance_read(stored: Stored | None, layout: Layout) -> Covariance | None:
    if stored is None:
        return None
    size = len(layout.names)
    factors = None
    if found := stored.get("factors"):
        left, right = array(found["left"], size + 1, -1), array(found["right"])
        if right.shape[1] > 2 * size:
            raise ValueError("factors")
        factors = RootFactors(left, right, np.array(found["cells"], int), array(found["values"]))
        rows = factors.multiplied()
    else:
        rows = triangle([stored["at_origin"], *stored["root"]])
        rows = rows.reshape(size + 1, len(stored["at_origin"]))
    return Covariance(
        kind=str(stored["kind"]),
        df=number(stored["df"]),
        root=rows[1:],
        at_origin=rows[0],
        origin=array(stored["origin"], layout.width),
        own=None if stored["own"] is None else array(stored["own"], size),
        unsupported=tuple(range(size)[place] for place in stored["unsupported"]),
        clusters=maybe(int)(stored["clusters"]),
        is_complete=bool(stored["is_complete"]),
        lags=maybe(int)(stored.get("lags")),
        was_indefinite=bool(stored.get("was_indefinite")),
    ).made_of(factors)


def _results_written(fitted: Fitted) -> Stored:
    results: Stored = {
        "rows": records.ROWS.written(fitted.rows),
        "left_out": list(map(records.LEFT_OUT.written, fitted.left_out)),
        **{key: fields.written(getattr(fitted, key)) for key, fields in records.FROM_ROWS.items()},
        "usual_miss": fitted.usual_miss,
        "answers": ANSWERS.written(fitted.answers or None),
        "instruments": INSTRUMENTS.written(fitted.instruments),
        "findings": [records.FINDING.written(_anonymous(finding)) for finding in fitted.findings],
    }
    if fitted.cv and fitted.cv.folds >= fitted.model.profile.rows:  # each fold's error is one row's
        results["cv"] = records.CV.written(replace(fitted.cv, fold_rmse=[]))
    if fitted.model.sums is None:
        results |= {
            "train": records.TRAIN.written(fitted.train),
            "terms": list(map(records.TERM.written, fitted.terms)),
            "importance": list(map(records.IMPORTANCE.written, fitted.importances)),
            "path": fitted.path,
        }
    return results


def _anonymous(finding: Finding) -> Finding:
    """Without the values of the rows that it names."""
    if not isinstance(rows := finding.evidence.get("rows"), list):
        return finding
    named: list[Any] = [row | {"values": {}} if isinstance(row, dict) else row for row in rows]
    return replace(finding, evidence={**finding.evidence, "rows": named})
