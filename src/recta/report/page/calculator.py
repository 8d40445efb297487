"""A model as the data from which calculator.js predicts."""

from __future__ import annotations

import math
from base64 import b64encode
from typing import Any

import numpy as np

from recta.core.distributions import t_critical
from recta.design.syntax import Node
from recta.inference.coefficients import test_df
from recta.messages import number_marks, say
from recta.model import prediction
from recta.model.extrapolation import relation_tests
from recta.model.model import Model
from recta.model.results import defined
from recta.model.target_scale import logarithm_base, mean_offset, undone_function
from recta.report import cases
from recta.solvers.ols import lengths

#: The most numbers that an interval may take, which is about 1.3 MB of the page.
MOST_NUMBERS = 120_000


def fits_in_a_page(model: Model) -> bool:
    widest = len(_widest_category(model))
    others = model.layout.width - widest + 1
    return others * (others / 2 + widest) <= MOST_NUMBERS


def choices(model: Model) -> dict[str, list[str]]:
    """The inputs that are picked from a list: categories, and yes/no columns used as numbers."""
    formats = model.design.formats
    flags = (name for name in cases.input_columns(model) if formats[name].kind == "boolean")
    return {name: ["false", "true"] for name in flags} | cases.categories(model)


def inputs(model: Model) -> list[str]:
    """The columns that a case has, with the weight last if it is not also a predictor."""
    return list(
        dict.fromkeys([*cases.input_columns(model), *filter(None, [model.options.weights])])
    )


def as_data(model: Model) -> dict[str, Any]:
    solution, target, names = model.trained.solution, model.design.target, inputs(model)
    predictor, listed = prediction.Predictor(model), choices(model)
    offset = mean_offset(model) if undone_function(target) else 0.0
    offset = offset if math.isfinite(offset) else 1e308
    return {
        "inputs": [_input(model, name, listed.get(name)) for name in names],
        "terms": [_term(model, i, names, listed) for i in model.layout.terms],
        "origin": solution.origin.tolist(),
        "at_origin": solution.at_origin,
        "slopes": solution.slopes.tolist(),
        "undo": undone_function(target),
        "offset_before": offset if logarithm_base(target) else 0.0,
        "offset_after": 0.0 if logarithm_base(target) else offset,
        "weight_input": names.index(model.options.weights) if model.options.weights else None,
        "typical_weight": model.typical_weight,
        "interval": _interval(predictor),
        "leverage": _leverage(predictor),
        "relations": _relations(model),
        "notes": {
            "mix": str(prediction.UNUSUAL_MIX),
            "relation": str(prediction.BROKEN_RELATION),
            "too_large": str(prediction.TOO_LARGE),
        },
        "decimal": number_marks().decimal,
        "thousands": number_marks().group,
    }


def _input(model: Model, name: str, levels: list[str] | None) -> dict[str, Any]:
    design = model.design
    unread = say(
        "write {column!r} as a number without thousands separators, such as {example}",
        column=name,
        example=1234.5,
    )
    if name not in design.numeric_predictors or name not in cases.input_columns(model):
        return {"unread": unread}
    fill = None if design.fill is None else defined(design.fill.get(name))
    data: dict[str, Any] = {
        "unread": unread,
        "fill": fill,
        "gap": str(prediction.gap_note(name, filled=design.fill is not None)),
    }
    if levels:
        data["numbers"] = [defined(cases.level_value(model, name, level)) for level in levels]
    if bounds := model.ranges.get(name):
        below, above = map(str, prediction.range_notes(name, design.formats[name], bounds))
        data["range"] = {"low": bounds[0], "high": bounds[1], "below": below, "above": above}
    return data


def _term(model: Model, i: int, names: list[str], listed: dict[str, list[str]]) -> dict[str, Any]:
    """`places` gives the term's column for each combination of choices that has one."""
    term, layout = model.design.terms[i], model.layout

    def tree(node: Node) -> list[Any]:
        value = names.index(node.value) if node.kind in ("name", "missing") else node.value
        return [node.kind, value, *map(tree, node.children)]

    ranks = [{level: str(at) for at, level in enumerate(listed[f.label])} for f in term.categories]
    return {
        "numbers": [
            {
                "tree": tree(factor.expression),
                "power": getattr(factor, "power", 1),
                "marks_gap": factor.marks_gaps,
                "note": str(prediction.undefined_note(factor.label)),
            }
            for factor in term.numbers
        ],
        "note": str(prediction.undefined_note(":".join(f.label for f in term.numbers))),
        "categories": [names.index(factor.label) for factor in term.categories],
        "places": {
            ",".join(map(dict.__getitem__, ranks, layout.columns[j].levels)): j
            for j in layout.spans[i]
        },
    }


def _interval(predictor: prediction.Predictor) -> dict[str, Any] | None:
    model = predictor.model
    if not model.options.is_plain:
        margins = predictor.margins()
        return {"margins": list(map(float, margins))} if np.isfinite(margins).all() else None
    unit = t_critical(predictor.level, test_df(model)) * model.residual_sd
    if not math.isfinite(unit):
        return None
    fit, sandwich = model.least_squares, model.facts.sandwich
    root = fit.root @ sandwich.root if sandwich else fit.root
    if not fit.has_intercept:
        root = np.vstack([np.zeros(root.shape[1]), root])
    return {"unit": unit, **_packed(root, fit.summary.shift[:-1], _widest_category(model))}


def _leverage(predictor: prediction.Predictor) -> dict[str, Any] | None:
    leverage = predictor.leverage
    if (fit := leverage.fit) is None:
        return None
    return {
        "places": leverage.places,
        "limit": leverage.limit,
        **_packed(fit.root, fit.summary.shift[:-1], range(0)),
    }


def _relations(model: Model) -> dict[str, Any]:
    if not np.isnan(model.estimates).any():
        return {"origin": [], "tests": []}
    weights, offsets, tolerances = relation_tests(model)
    tests = [
        {
            "weights": [[j, column[j]] for j in np.flatnonzero(column).tolist()],
            "offset": offset,
            "tolerance": tolerance,
        }
        for column, offset, tolerance in zip(weights.T, offsets, tolerances, strict=True)
    ]
    return {"origin": model.least_squares.summary.shift[:-1].tolist(), "tests": tests}


def _widest_category(model: Model) -> range:
    spans = (span for i, span in model.layout.spans.items() if model.design.terms[i].categories)
    return max(spans, key=len, default=range(0))


def _packed(root: np.ndarray, origin: np.ndarray, exclusive: range) -> dict[str, Any]:
    """Short rows that give `[1, x - origin] @ root` the same length.

    A rotation makes the rows triangular. A case has at most one of the `exclusive` columns, so
    what each of those has outside the span of the others needs only one more coordinate.
    """
    root, origin, own = root.copy(), origin.copy(), np.array(exclusive, int)
    root[0] -= origin[own] @ root[own + 1]
    origin[own] = 0.0
    sizes = lengths(root)
    shared = np.setdiff1d(np.flatnonzero(sizes), own + 1)
    basis = np.linalg.qr((root[shared] / sizes[shared, None]).T)[0]
    inside = root @ basis
    outside = lengths(root - inside @ basis.T)
    rows = [np.zeros(0)] * len(root)
    for at, j in enumerate(shared.tolist()):
        rows[j] = inside[j, : at + 1]
    for j in (own + 1).tolist():
        rows[j] = np.append(inside[j], outside[j])
    encoded = [b64encode(row.astype("<f8").tobytes()).decode() for row in rows]
    return {"root": encoded, "origin": origin.tolist()}
