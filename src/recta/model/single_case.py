"""One ordinary case, predicted without the machinery that a table needs.

That machinery takes several times as long as the arithmetic. This shortcut only ever says yes or
passes: a case that could need a note, and any model but a plain line, go the usual way.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np
import polars as pl

from recta.data.sources.columns import is_pandas
from recta.design.arithmetic import evaluate
from recta.design.syntax import Node
from recta.model import outputs
from recta.model.prediction import Predictor

_NO_NOTE = pl.Series("note", [None], pl.String)
_LARGEST_EXACT = 2**53


class SingleCase:
    def __init__(self, predictor: Predictor, names: list[str]) -> None:
        self._predictor, self._names = predictor, names
        model, ellipsoid = predictor.model, predictor.extent.ellipsoid
        line = model.solution
        ranges = (model.profile.ranges[name] for name in names)
        self._columns = list(zip(names, ranges, line.origin.tolist(), line.slopes, strict=True))
        self._most_doubt = ellipsoid.limit * (1 - 1e-3) if ellipsoid else math.inf
        self._results = [name for name in outputs.RESULTS if name in predictor.steps]

    @staticmethod
    def of(predictor: Predictor) -> SingleCase | None:
        """For least squares on numeric columns as they are."""
        model = predictor.model
        design = model.design
        names = [design.terms[at].column or "" for at in model.layout.terms]
        is_plain = (
            type(predictor) is Predictor  # and not that of several groups
            and predictor.doubt_bounds_leverage
            and not predictor.future
            and not (design.is_econometric or design.weights or design.fill)
            and len(names) == model.layout.width
            and names == design.predictors()
            and all(name in model.profile.ranges for name in names)
            and all(design.formats[name].kind == "number" for name in names)
            and not any(design.formats[name].levels for name in names)
        )
        return SingleCase(predictor, names) if is_plain and names else None

    def predicted(self, data: Any) -> pl.DataFrame | None:
        if (frame := self._frame(data)) is None:
            return None
        case, model = frame.row(0, named=True), self._predictor.model
        if "note" in case or not case.keys().isdisjoint(self._results):
            return None
        height = 0.0
        for name, (low, high), origin, slope in self._columns:
            if not (_is_number(value := case.get(name, math.nan)) and low <= value <= high):
                return None
            height += (value - origin) * slope
        assert model.covariance is not None
        shifted = np.array([[case[name] for name in self._names]]) - model.covariance.origin
        known = {
            "centre": np.array(model.solution.at_origin + height),
            "doubt": model.covariance.of_mean(shifted, model.residual_sd)[0],
        }
        if not known["doubt"] <= self._most_doubt:
            return None

        def leaf(node: Node) -> np.ndarray:
            if node.kind == "name":
                return np.array(case[node.value])
            if node.value not in known:
                known[node.value] = evaluate(self._predictor.steps[node.value], leaf)
            return known[node.value]

        figures = [float(leaf(Node("variable", name))) for name in self._results]
        if not all(map(math.isfinite, figures)):
            return None
        columns = map(pl.Series, self._results, np.array(figures)[:, None])
        return frame.hstack([*columns, _NO_NOTE])

    def _frame(self, data: Any) -> pl.DataFrame | None:
        """The case as the table that `predict` would give back, if it is one row of numbers."""
        if isinstance(data, pl.DataFrame):
            is_case = data.height == 1 and all(dtype.is_numeric() for dtype in data.dtypes)
            return data if is_case else None
        if is_pandas(data, "DataFrame") and data.shape[0] == 1:
            names = data.columns.tolist()
            if len({*names}) == len(names) and {*data.dtypes.tolist()} == {np.dtype(float)}:
                data = dict(zip(names, data.to_numpy()[0].tolist(), strict=True))
        elif type(data) is np.ndarray and data.shape == (1, len(self._names)):
            data = (
                dict(zip(self._names, data[0].tolist(), strict=True)) if data.dtype == float else {}
            )
        if type(data) is not dict or not data:
            return None
        is_case = all(type(name) is str and _is_number(value) for name, value in data.items())
        return pl.DataFrame([data]) if is_case else None


def _is_number(value: Any) -> bool:
    return (type(value) is float or type(value) is int) and abs(value) < _LARGEST_EXACT
