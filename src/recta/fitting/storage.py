"""The model file: JSON that holds the design and the summary, and no rows.

docs/model-file.md describes each field. Reading one parses formulas and numbers, and runs nothing.
"""

from __future__ import annotations

import hashlib
import json
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

import recta
from recta.core.pairs import Pair
from recta.core.summary import Summary
from recta.data.disk import reading
from recta.data.read_options import ReadOptions
from recta.data.source import ColumnFormat
from recta.data.writing import atomic
from recta.design.cell_sums import PAIR_BASE
from recta.design.design import Design
from recta.design.layout import Layout
from recta.design.screening import LeftOut
from recta.design.syntax import Formula
from recta.design.tally import Tally
from recta.errors import RectaError
from recta.fitting.fitted import Fitted, Origin
from recta.fitting.options import FitOptions
from recta.model.methods import Trained
from recta.model.model import Model, RowFacts, Sandwich
from recta.model.results import CrossScores, Finding, PinballScores, RowReport, TestScores
from recta.solvers.solution import Solution

FORMAT = "recta-model"
FORMAT_VERSION = 1
MAX_BYTES = 2_000_000_000

_MALFORMED = (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError)


def save(fitted: Fitted, path: str | Path) -> None:
    with atomic(path) as temporary:
        temporary.write_text(as_text(fitted), encoding="utf-8")


def load(path: str | Path) -> Fitted:
    with reading(str(path)), Path(path).open("rb") as file:
        is_object = file.read(64).lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"{")
        if not is_object or Path(path).stat().st_size > MAX_BYTES:
            raise _not_a_model(str(path))
        file.seek(0)
        return from_text(file.read(), str(path))


def as_text(fitted: Fitted) -> str:
    content = _content(fitted)
    head = {"format": FORMAT, "format_version": FORMAT_VERSION, "recta": recta.__version__}
    document = head | {"checksum": checksum(content)} | content
    lines = (f'"{key}": {json.dumps(value, allow_nan=False)}' for key, value in document.items())
    return "{\n" + ",\n".join(lines) + "\n}\n"


def from_text(text: str | bytes, name: str) -> Fitted:
    try:
        document = json.loads(text)
    except _MALFORMED:
        raise _damaged(name) from None
    if not isinstance(document, dict) or document.pop("format", None) != FORMAT:
        raise _not_a_model(name)
    version, stated = document.pop("format_version", None), document.pop("checksum", None)
    document.pop("recta", None)
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise RectaError(
            "{file} has format {version}, from a newer recta, and this one reads up to format "
            "{known}. Upgrade recta to open it.",
            file=name,
            version=version,
            known=FORMAT_VERSION,
        )
    try:
        if version != FORMAT_VERSION or stated != checksum(document):
            raise ValueError("checksum")
        return _fitted(document)
    except _MALFORMED:
        raise _damaged(name) from None


def checksum(content: dict[str, Any]) -> str:
    """Of the values alone, so that a file may be indented again or have its keys sorted."""
    values = json.loads(json.dumps(content), parse_int=float)
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()


def _not_a_model(name: str) -> RectaError:
    return RectaError("{file} is not a recta model. Make one with `recta fit --save`.", file=name)


def _damaged(name: str) -> RectaError:
    return RectaError(
        "The model file {file} is damaged or was edited. Restore it, or fit the model again.",
        file=name,
    )


def _content(fitted: Fitted) -> dict[str, Any]:
    model = fitted.model
    design, tally, trained, facts = model.design, model.tally, model.trained, model.facts
    solution, dense, sandwich = trained.solution, tally.dense, facts.sandwich
    content = {
        "formula": model.formula,
        "options": asdict(model.options),
        "design": {
            "formula": design.formula,
            "columns": {name: asdict(format) for name, format in design.formats.items()},
            "fill": design.fill,
            "ranges": model.ranges,
        },
        "summary": {
            "count": dense.count[0],
            "products": dense.products[0],
            **{key: getattr(dense, key) for key in ("shift", "minimum", "maximum", "rounding")},
            "log_weight": tally.log_weight[0],
            "cells": [{"term": term, "levels": levels} for term, levels in tally.keys],
            "cell_ranges": tally.ranges,
            "cell_sizes": tally.sizes[0],
            "cell_products": tally.cross[0],
            "cell_pairs": np.stack(np.divmod(tally.pairs, PAIR_BASE), axis=1),
            "pair_products": tally.among[0],
        },
        "solution": {
            "terms": model.layout.terms,
            "columns": [column.name for column in model.layout.columns],
            **vars(solution),
            "alpha": trained.alpha,
            "exact_search": trained.exact_search,
            "standard_errors": trained.standard_errors,
        },
        "from_rows": vars(facts) | {"sandwich": sandwich and asdict(sandwich)},
        "results": {
            "rows": vars(fitted.rows),
            "left_out": [asdict(left) for left in fitted.left_out],
            "cv": fitted.cv and asdict(fitted.cv) | {"fold_rmse": _without_rows(fitted)},
            "test": fitted.test and asdict(fitted.test),
            "pinball": fitted.pinball and asdict(fitted.pinball),
            "findings": [asdict(_anonymous(finding)) for finding in fitted.findings],
        },
        "origin": {
            "reading": asdict(fitted.origin.reading),
            "fingerprints": fitted.origin.fingerprints,
        },
    }
    return plain(content)


def _without_rows(fitted: Fitted) -> list[float]:
    """The folds' errors, unless each is one row's."""
    assert fitted.cv is not None
    return fitted.cv.fold_rmse if fitted.cv.folds < fitted.model.summary.count else []


def _anonymous(finding: Finding) -> Finding:
    if not isinstance(rows := finding.evidence.get("rows"), list):
        return finding
    return replace(
        finding, evidence={**finding.evidence, "rows": [r | {"values": {}} for r in rows]}
    )


def plain(value: Any) -> Any:
    """What strict JSON can hold: lists for arrays, and None for a number that is not finite."""
    if isinstance(value, Pair):
        return {"high": value.high.tolist(), "low": value.low.tolist()}
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist() if np.isfinite(value).all() else plain(value.tolist())
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return None if isinstance(value, float) and not np.isfinite(value) else value


def _fitted(content: dict[str, Any]) -> Fitted:
    design = _design(content["design"])
    tally = _tally(content["summary"], design)
    facts = content["from_rows"]
    model = Model(
        str(content["formula"]),
        FitOptions(**content["options"]),
        tally,
        _trained(content["solution"], Layout.of(design, tally)),
        {
            name: (float(low), float(high))
            for name, (low, high) in content["design"]["ranges"].items()
        },
        RowFacts(
            smearing=_number(facts["smearing"]),
            margins=None if facts["margins"] is None else _array(facts["margins"], 3, -1),
            largest_leverage=_number(facts["largest_leverage"]),
            clusters=facts["clusters"] and int(facts["clusters"]),
        ),
    )
    if stored := facts["sandwich"]:
        rank = model.least_squares.rank
        unsupported = [range(len(model.estimates))[place] for place in stored["unsupported"]]
        sandwich = Sandwich(_array(stored["meat"], rank, rank), stored["df"] + 0, unsupported)
        model = replace(model, facts=replace(model.facts, sandwich=sandwich))
    results, origin = content["results"], content["origin"]
    options = ReadOptions(**origin["reading"] | {"na": tuple(map(str, origin["reading"]["na"]))})
    return Fitted(
        model,
        Origin("", options, tuple(map(str, origin["fingerprints"]))),
        RowReport(**results["rows"]),
        [LeftOut(**left) for left in results["left_out"]],
        results["cv"] and CrossScores(**results["cv"]),
        results["test"] and TestScores(**results["test"]),
        [Finding(**finding) for finding in results["findings"]],
        results["pinball"] and PinballScores(**results["pinball"]),
    )


def _design(stored: dict[str, Any]) -> Design:
    formats = {name: ColumnFormat(**format) for name, format in stored["columns"].items()}
    if any(format.kind not in ("number", "text", "boolean", "date") for format in formats.values()):
        raise ValueError("kind")
    design = Design.parse(Formula(stored["formula"], max_length=MAX_BYTES), formats)
    if (fill := stored["fill"]) is None:
        return design
    return design.filling({name: float(fill[name]) for name in design.numeric_predictors})


def _tally(stored: dict[str, Any], design: Design) -> Tally:
    width = len(design.dense_parts) + 1
    keys = tuple((int(cell["term"]), tuple(map(str, cell["levels"]))) for cell in stored["cells"])
    pairs = _array(stored["cell_pairs"], len(stored["cell_pairs"]), 2).astype(np.int64)
    dense = Summary(
        np.array([int(stored["count"])]),
        _pair(stored["products"], 1, width + 1, width + 1),
        *(_array(stored[key], width) for key in ("shift", "minimum", "maximum", "rounding")),
    )
    if not (dense.count[0] > 0 and dense[0].weight > 0 and np.isin(pairs, range(len(keys))).all()):
        raise ValueError("summary")
    return Tally(
        dense,
        _array(stored["log_weight"], 1),
        keys,
        _array(stored["cell_ranges"], len(keys), 2),
        _array(stored["cell_sizes"], 1, len(keys), 2),
        _pair(stored["cell_products"], 1, len(keys), width + 1),
        pairs[:, 0] * PAIR_BASE + pairs[:, 1],
        _pair(stored["pair_products"], 1, len(pairs)),
    )


def _trained(stored: dict[str, Any], layout: Layout) -> Trained:
    layout = layout.keeping([range(len(layout.design.terms))[term] for term in stored["terms"]])
    if stored["columns"] != [column.name for column in layout.columns]:
        raise ValueError("columns")
    solution = Solution(
        float(stored["intercept"]),
        _array(stored["slopes"], layout.width),
        _array(stored["origin"], layout.width),
        float(stored["at_origin"]),
        stored["df"] + 0,
    )
    errors = stored["standard_errors"]
    if errors is not None:
        errors = np.array(errors, float).reshape(len(layout.names))
    return Trained(layout, solution, _number(stored["alpha"]), stored["exact_search"], errors)


def _number(value: Any) -> float | None:
    return None if value is None else float(value)


def _array(values: Any, *shape: int) -> np.ndarray:
    array = np.array(values, float).reshape(shape)
    if not np.isfinite(array).all():
        raise ValueError("not finite")
    return array


def _pair(stored: dict[str, Any], *shape: int) -> Pair:
    return Pair(_array(stored["high"], *shape), _array(stored["low"], *shape))
