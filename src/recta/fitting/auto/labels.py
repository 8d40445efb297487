"""Whole numbers that name things, such as shops, and so enter the search as text would."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import polars as pl

from recta.checks.times import times_among
from recta.data.source import Source
from recta.design.arithmetic import numbers
from recta.design.screening import ID_WORDS, words_of
from recta.design.syntax import Formula, quoted
from recta.fitting.auto.candidates import MOST_CODES
from recta.fitting.preparation import Settled, settle
from recta.fitting.series import first_rows, is_series
from recta.model.options import FitOptions

_POSTCODE_WORDS = {"zip", "zipcode", "postcode", "postal", "plz"}
#: Among more postcodes than this, neighbours may be alike, and a curve may be worth trying too.
_FEW_POSTCODES = 32
#: What often has a series of its own. An hour or a dose may tell rows apart too, but is a quantity.
_UNIT_WORDS = {
    *("shop", "store", "branch", "outlet", "site", "station", "plant", "firm", "company", "dept"),
    *("department", "product", "item", "sku", "code", "region", "state", "country", "customer"),
    *("tienda", "sucursal", "local", "planta", "empresa", "departamento", "producto", "articulo"),
    *("codigo", "cod", "estacion", "estado", "provincia", "pais", "cliente"),
}


def with_labels(source: Source, settled: Settled, options: FitOptions) -> Settled:
    """The same columns to choose from, with each such one as a category."""
    if not (labels := set(_labels(source, settled)) - {options.time, options.split_by}):
        return settled
    offered = {*settled.design.predictors(), *labels}
    terms = (
        f"C({quoted(name)})" if name in labels else quoted(name)
        for name in source.formats
        if name in offered
    )
    formula = Formula(f"{settled.design.target.source} ~ {' + '.join(terms)}", float("inf"))
    left_out = [left for left in settled.left_out if left.column not in labels]
    return replace(settle(source, formula, options), left_out=left_out)


def _labels(source: Source, settled: Settled) -> list[str]:
    """Identifiers that many rows share, a few postcodes, and what tells several series apart."""
    design = settled.design
    identifiers = [left.column for left in settled.left_out if left.reason == "identifier"]
    times = times_among(design.numeric_predictors, source.formats)
    words = {name: set(words_of(name)) for name in design.numeric_predictors}
    named = [name for name in words if words[name] & (ID_WORDS | _POSTCODE_WORDS | _UNIT_WORDS)]
    offered = [
        name
        for name in (*named, *identifiers)
        if source.formats[name].kind == "number" and name not in (*times, *design.weight_columns)
    ]
    if not offered or (head := first_rows(source, [*times, *offered])) is None:
        return []
    shared = [time for time in times if head[time].n_unique() < 0.75 * len(head)]

    def is_label(name: str) -> bool:
        count = _whole_values(head[name])
        if not 1 < count <= min(MOST_CODES, len(head) / 4):
            return False
        if name in identifiers or words[name] & ID_WORDS:
            return True
        if count <= _FEW_POSTCODES and words[name] & _POSTCODE_WORDS:
            return True
        return any(is_series(head, time, [name]) for time in shared)

    return list(filter(is_label, offered))


def _whole_values(column: pl.Series) -> int:
    """How many different values it has, or 0 if one has a fraction."""
    values = numbers(column).astype(float)
    values = np.unique(values[np.isfinite(values)])
    return 0 if (values % 1).any() else len(values)
