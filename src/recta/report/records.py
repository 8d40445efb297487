"""Results as plain records and data frames. Their keys and codes are never translated."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import polars as pl

from recta.fitting.fitted import Fitted
from recta.fitting.json_values import plain
from recta.fitting.paired import have_one_scale
from recta.inference.importance import standardised
from recta.model.results import defined
from recta.report.findings import phrased
from recta.report.steps import step_records

if TYPE_CHECKING:
    from recta.fitting.compare import Compared
    from recta.fitting.describe import Described

Record = dict[str, Any]

_ANSWERS = ("hypotheses", "slopes", "pairs")


def fit_record(fitted: Fitted) -> Record:
    model = fitted.model
    findings = [
        {
            "code": f.code,
            "severity": f.severity,
            "message": f.message,
            "command": f.command,
            **f.evidence,
        }
        for f in phrased(fitted)
    ]
    record = {
        "formula": model.formula,
        "method": model.estimator.name,
        "alpha": model.estimate.alpha,
        "rows": vars(fitted.rows) | {"removed": fitted.origin.removed},
        "coefficients": coefficient_records(fitted),
        "train": asdict(fitted.train),
        "test": fitted.test and asdict(fitted.test),
        "cv": fitted.cv and asdict(fitted.cv),
        "original": fitted.original and asdict(fitted.original),
        "usual_miss": fitted.usual_miss,
        "pinball": fitted.pinball and asdict(fitted.pinball),
        "steps": step_records(fitted),
        "options": model.options.given() | fitted.origin.reading.given(),
        "path": path_records(fitted) if model.estimator.has_path else None,
        **econometric_record(fitted),
        **{key: list(map(asdict, getattr(fitted.answers, key))) for key in _ANSWERS},
        "terms": term_records(fitted),
        "importance": [asdict(importance) for importance in fitted.importances],
        "left_out": [asdict(left) for left in fitted.left_out],
        "reading": [str(note) for note in fitted.origin.notes],
        "findings": findings,
    }
    return plain(record)


def econometric_record(fitted: Fitted) -> Record:
    tests = asdict(fitted.instruments) if fitted.instruments else {}
    return {
        "absorbed": absorbed_records(fitted),
        "first_stage": tests.get("first_stage", []),
        **{key: tests.get(key) for key in ("overidentification", "endogeneity")},
    }


def absorbed_records(fitted: Fitted) -> list[Record]:
    model = fitted.model
    each = model.effects.each if model.effects else ()
    return [
        {"column": term.label, "levels": len(effect.index)}
        for term, effect in zip(model.design.absorbed, each, strict=True)
    ]


def path_records(fitted: Fitted) -> list[Record]:
    return [{"term": term, "action": action} for term, action in fitted.path]


def coefficient_records(fitted: Fitted) -> list[Record]:
    scaled = [None] * fitted.model.design.intercept + list(map(defined, standardised(fitted.model)))
    return [
        vars(c)
        | {
            "standardised": s,
            "robust_std_error": c.robust_std_error,
            "robust_p_value": c.robust_p_value,
        }
        for c, s in zip(fitted.coefficients, scaled, strict=True)
    ]


def term_records(fitted: Fitted) -> list[Record]:
    return [dict(vars(term)) for term in fitted.terms]


def model_record(fitted: Fitted) -> Record:
    model = fitted.model
    record = {
        "formula": model.formula,
        "method": model.estimator.name,
        "alpha": model.estimate.alpha,
    }
    record |= asdict(fitted.train)
    for prefix, scores in (("cv", fitted.cv), ("test", fitted.test)):
        record |= {
            f"{prefix}_{k}": v
            for k, v in (asdict(scores) if scores else {}).items()
            if k != "fold_rmse"
        }
    return record


def comparison_records(compared: Sequence[Compared]) -> list[Record]:
    one_scale = have_one_scale([one.fitted for one in compared])
    return [
        {
            "formula": one.fitted.model.formula,
            "n": one.fitted.train.n,
            "removed": one.fitted.origin.removed,
            "parameters": one.fitted.model.solution.df,
            **_compared_scores(one, one_scale),
            "error": one.error,
            "gap_std_error": one.gap_std_error,
            **asdict(one.test),
            "robust_p_value": one.robust_p_value,
            "best": one.is_best,
        }
        for one in compared
    ]


def _compared_scores(one: Compared, one_scale: bool) -> Record:
    """Between different targets, only the held-out error in their own units can be compared."""
    fitted = one.fitted
    scores = {key: getattr(fitted.train, key) for key in ("r2", "adj_r2", "aic", "bic")} | {
        "cv_rmse": fitted.cv and fitted.cv.rmse,
        "cv_r2": fitted.cv and fitted.cv.r2,
        "test_rmse": fitted.test and fitted.test.rmse,
        "pinball_loss": fitted.pinball and fitted.pinball.loss,
    }
    if one_scale:
        return scores
    ranking = "pinball_loss" if fitted.pinball else "test_rmse" if fitted.test else "cv_rmse"
    return dict.fromkeys(scores) | {ranking: one.error}


def description_record(described: Described) -> Record:
    names, matrix = described.numeric, described.correlations.tolist()
    record = {
        "description": described.about and str(described.about),
        "reading": [str(note) for note in described.notes],
        "rows": described.rows,
        "removed": described.removed,
        "columns": [vars(c) | {"problem": c.problem and str(c.problem)} for c in described.columns],
        "correlations": {
            name: dict(zip(names, row, strict=True))
            for name, row in zip(names, matrix, strict=True)
        },
        "target": described.target,
        "ranking": [{"column": name, "correlation": r} for name, r in described.ranking],
    }
    return plain(record)


def frame(records: Sequence[Record]) -> pl.DataFrame:
    """A column with nothing defined in it is still one of numbers."""
    table = pl.DataFrame(plain(list(records)), infer_schema_length=None)
    return table.with_columns(pl.selectors.by_dtype(pl.Null).cast(pl.Float64))
