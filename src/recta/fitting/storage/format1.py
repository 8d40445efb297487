"""The migration from format 1 to format 2."""

from __future__ import annotations

import math

import numpy as np

from recta.design.layout import Layout
from recta.fitting.json_values import plain
from recta.fitting.storage.fields import array
from recta.fitting.storage.sums import Stored, design_read, sums_read
from recta.solvers.ols import LeastSquares

#: Format 1 kept a robust covariance in the basis that least squares found under this setting.
_GROWTH_LIMIT = 1e7
#: What format 1 knew of each method: whether it drops redundant columns, and its errors' source.
_METHODS = {"ols": (True, None), "lad": (True, "powell"), "deming": (True, "jackknife")}


def migrated(old: Stored) -> Stored:
    options, summary, solution, facts = (
        old[key] for key in ("options", "summary", "solution", "from_rows")
    )
    design, training = _design(old["design"], options), _training(old["design"], summary)
    parsed = design_read(design)
    tally = sums_read(summary, training, parsed)
    layout = Layout(parsed, tally.keys, [range(len(parsed.terms))[i] for i in solution["terms"]])
    drops, source = _METHODS.get(options["method"], (False, None))
    fit = (
        LeastSquares(
            layout.summary(tally)[0], intercept=parsed.intercept, growth_limit=_GROWTH_LIMIT
        )
        if drops
        else None
    )
    n = round(tally.dense[0].weight) if parsed.are_counts else training["rows"]
    df = n - solution["df"]
    if fit and facts["sandwich"]:
        covariance = _sandwich(facts["sandwich"], fit, df, options)
    elif solution["standard_errors"] is not None:
        covariance = _errors_alone(
            solution["standard_errors"], layout, str(source), df, facts["clusters"]
        )
    else:
        is_classical = drops and not (
            source or options["select"] or options["se"] or options["cluster"]
        )
        covariance = "classical" if is_classical else None  # type: ignore[assignment]
    results = old["results"]
    if results["cv"] and options["cluster"]:
        results = results | {"cv": results["cv"] | {"scheme": "clusters", "by": options["cluster"]}}
    return plain(
        {
            "formula": old["formula"],
            "options": options,
            "design": design,
            "training": training,
            "estimate": solution
            | {
                # Format 1 gave two columns one name where a column was named like a level.
                "columns": [column.name for column in layout.columns],
                "redundant": fit and np.flatnonzero(~fit.estimable),
                "settled": {
                    key: solution[key]
                    for key in ("alpha", "exact_search")
                    if solution[key] is not None
                },
            },
            "covariance": covariance,
            "robust_covariance": None,
            "calibration": _calibration(facts, parsed.target.expression.value),
            "sums": summary,
            "results": results,
            "origin": old["origin"] | {"sketch": None},
        }
    )


def _design(old: Stored, options: Stored) -> Stored:
    weights = options["weights"] or options["counts"]
    return {
        "formula": old["formula"],
        "columns": ({weights: {"kind": "number"}} if weights else {}) | old["columns"],
        "fill": old["fill"],
        "weights": weights,
        "are_counts": bool(options["counts"]),
        "learnt": {},
    }


def _training(design: Stored, summary: Stored) -> Stored:
    cells = zip(summary["cells"], summary["cell_sizes"], strict=True)
    return {
        "rows": summary["count"],
        "log_weight": summary["log_weight"],
        # Each term had one part.
        "cells": [
            {"part": cell["term"], "levels": cell["levels"], "rows": rows, "weight": weight}
            for cell, (rows, weight) in cells
        ],
        "ranges": design["ranges"],
        "level_ranges": [],
    }


def _sandwich(old: Stored, fit: LeastSquares, residual_df: float, options: Stored) -> Stored:
    values, vectors = np.linalg.eigh(array(old["meat"], fit.rank, fit.rank))
    inner = vectors * np.sqrt(np.where(values > 1e-13 * values.max(initial=0.0), values, 0.0))
    inner *= float(fit.residual_norm[0]) / math.sqrt(residual_df) if residual_df > 0 else 0.0
    return {
        "kind": "cluster" if options["cluster"] else options["se"],
        "df": old["df"],
        "root": fit.coefficient_root @ inner,
        "at_origin": fit.root[0] @ inner if fit.has_intercept else np.zeros(fit.rank),
        "origin": fit.summary.shift[:-1],
        "own": None,
        "unsupported": old["unsupported"],
        "clusters": round(old["df"]) + 1 if options["cluster"] else None,
        "is_complete": True,
    }


def _errors_alone(
    errors: list[float | None], layout: Layout, kind: str, df: float, clusters: int | None
) -> Stored:
    return {
        "kind": "cluster" if clusters else kind,
        "df": clusters - 1 if clusters else df,
        "root": [[] for _ in errors],
        "at_origin": [],
        "origin": np.zeros(layout.width),
        "own": [error or 0.0 for error in errors],
        "unsupported": [place for place, error in enumerate(errors) if error is None],
        "clusters": clusters,
        "is_complete": False,
    }


def _calibration(facts: Stored, function: str) -> Stored:
    """`function` is the one around the target, a logarithm if there is a smearing factor."""
    bounds = smearing = None
    if facts["margins"] is not None:
        levels, lower, upper = array(facts["margins"], 3, -1)
        bounds = {"levels": levels, "lower": lower[:, None], "upper": upper[:, None]}
    if factor := facts["smearing"]:
        offset = math.log10(factor) if function == "log10" else math.log(factor)
        smearing = {"sizes": [1.0], "offsets": [[offset]]}
    return {"bounds": bounds, "smearing": smearing, "largest_leverage": facts["largest_leverage"]}
