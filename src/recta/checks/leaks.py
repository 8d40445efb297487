"""A column that gives the target away, alone or by a step of arithmetic with others."""

from __future__ import annotations

import re
from collections.abc import Iterator

import numpy as np
import polars as pl

from recta.design.arithmetic import numbers
from recta.design.design import Design
from recta.errors import folded
from recta.model.evidence import Evidence
from recta.model.results import Finding, warning

#: The share of the variance that one column may leave: in general, and with a further sign.
ALONE = 0.02, 0.06
#: The same for a sum or a difference of columns, and for a product or a ratio.
BY_SUM, BY_PRODUCT = 1e-3, 1e-2
_ROWS = 2_000
_COLUMNS = 300

#: Some columns, by their places, and the share of the target's variance that they leave.
_Leak = tuple[list[int], float]


def leak_findings(evidence: Evidence) -> Iterator[Finding]:
    layout, frame = evidence.model.layout, evidence.rows.frame
    if found := leak_among(layout.design, frame, layout.predictors, evidence.typical):
        yield found


def leak_among(
    design: Design, frame: pl.DataFrame, predictors: list[str], rows: np.ndarray | None = None
) -> Finding | None:
    names = [name for name in predictors if name in design.numeric_predictors][:_COLUMNS]
    if len(predictors) < 2 or not names or len(design.target.columns) > 1:
        return None
    if not design.target.numeric_columns:  # a condition on text
        return None
    target, rows = design.target.columns[0], np.arange(len(frame)) if rows is None else rows
    rows = rows[:: 1 + len(rows) // _ROWS]
    table = np.array([numbers(frame[name])[rows] for name in (*names, target)], float)
    table = table[:, ~np.isnan(table).any(axis=0)]
    if table.shape[1] < 5:
        return None
    echoes = [_echoes(name, target) for name in names]
    with np.errstate(all="ignore"):
        plain = _centred(table / np.abs(table[-1]).max())
        logs = _centred(np.log(np.abs(table[:, table[-1] != 0])))
        found = (
            _alone(plain, logs, echoes)
            or _pair(logs, BY_PRODUCT)
            or _pair(plain, BY_SUM)
            or _longer_sum(plain)
        )
    if not found:
        return None
    places, remainder = found
    suspect, *others = (names[j] for j in sorted(places, key=lambda j: (not echoes[j], -j)))
    return warning("leakage", column=suspect, r2=1 - max(remainder, 0.0), together_with=others)


def _centred(table: np.ndarray) -> np.ndarray:
    return table - table.sum(axis=1, keepdims=True) / table.shape[1]


def _tightened(limit: float, rows: int) -> float:
    """A handful of rows can line up by chance."""
    return limit * min(1, rows / 30) ** 2


def _alone(plain: np.ndarray, logs: np.ndarray, echoes: list[bool]) -> _Leak | None:
    """A copy of the target makes useful columns useless. An honest main cause does not."""
    pairs = [(plain, plain), (logs, logs)]
    pairs += [(plain, logs)] if plain.shape == logs.shape else []
    r2 = np.nan_to_num([_r2(columns[:-1], response[-1]) for columns, response in pairs]).max(axis=0)
    best, rows = int(r2.argmax()), plain.shape[1]
    strict, loose = (_tightened(limit, rows) for limit in ALONE)
    if (remainder := 1 - float(r2[best])) >= loose:
        return None
    others = np.delete(plain[:-1], best, axis=0)
    own = plain[best] / np.abs(plain[best]).max()
    rest = plain - np.outer(plain @ own / (own @ own), own)
    without, beside = (
        np.nan_to_num(_r2(columns, response)).max(initial=0.0) - 4 / rows
        for columns, response in ((others, plain[-1]), (np.delete(rest[:-1], best, 0), rest[-1]))
    )
    displaces = without > 0.1 and beside < 0.1 - 2 / rows
    is_main_cause = without < 0.02 < beside
    if echoes[best] or displaces or (remainder < strict and not is_main_cause):
        return [best], remainder
    return None


def _r2(columns: np.ndarray, response: np.ndarray) -> np.ndarray:
    columns = columns / np.abs(columns).max(axis=1, keepdims=True, initial=0.0)
    return np.square(columns @ response) / np.square(columns).sum(axis=1) / (response @ response)


def _pair(centred: np.ndarray, limit: float) -> _Leak | None:
    """Two rows of which the last is the sum or the difference, and neither nearly so alone."""
    products = centred @ centred.T
    products /= products[-1, -1]
    own, cross, among = products.diagonal()[:-1], products[:-1, -1], products[:-1, :-1]
    for sign in (1, -1):
        left = 1 + own[:, None] + own - 2 * (cross[:, None] + sign * cross) + 2 * sign * among
        np.fill_diagonal(left, np.inf)
        left[~(np.minimum(own[:, None], own) > 10 * np.maximum(left, 1e-12))] = np.inf
        if left.min() < _tightened(limit, centred.shape[1]):
            return list(map(int, np.unravel_index(left.argmin(), left.shape))), float(left.min())
    return None


def _longer_sum(centred: np.ndarray) -> _Leak | None:
    """Least squares finds the signs, if the target is some columns added and subtracted."""
    products = centred @ centred.T
    if len(centred) < 4 or centred.shape[1] < 2 * len(centred) or not np.isfinite(products).all():
        return None
    ridge = np.diag(1e-10 * products.diagonal()[:-1] + 1e-300)
    signs = np.linalg.solve(products[:-1, :-1] + ridge, products[:-1, -1]).round()
    remainder = float(np.square(centred[-1] - signs @ centred[:-1]).sum() / products[-1, -1])
    # A column too small to matter has a sign by luck.
    places = np.flatnonzero(signs**2 * products.diagonal()[:-1] > 10 * remainder * products[-1, -1])
    is_sum = len(places) > 2 and (np.abs(signs[places]) == 1).all() and remainder < BY_SUM
    return (places.tolist(), remainder) if is_sum else None


def _echoes(name: str, target: str) -> bool:
    """Whether a name suggests that its column was worked out from the target."""
    name, target = folded(name), folded(target)
    hints = {target, "per", "por", "total"}
    return (len(target) > 2 and target in name) or bool(hints & {*re.findall(r"[^\W_]+", name)})
