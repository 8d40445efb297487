"""The shape of a term: what it adds to the line along its one or two axes."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce

import numpy as np

from recta.core.distributions import t_critical
from recta.design.arithmetic import evaluate, substituted
from recta.design.syntax import Node
from recta.design.terms import Term
from recta.design.transforms.base import Categorical, Numeric
from recta.design.transforms.number import Number
from recta.design.transforms.season import Season
from recta.design.transforms.smooth import Smooth
from recta.model.model import Model

_POINTS_OF_A_CYCLE, _POINTS_OF_A_LINE = 147, 7


@dataclass(frozen=True, eq=False)
class Sweep:
    """One axis of a shape."""

    name: str
    column: str | None  #: of the table, if the axis is just that
    points: np.ndarray | list[str]  #: numbers, or levels
    columns: np.ndarray  #: (points, the factor's columns along this axis)
    period: float | None = None


@dataclass(frozen=True, eq=False)
class Shape:
    label: str
    sweeps: list[Sweep]
    heights: np.ndarray  #: with an axis for each sweep; NaN where no training row was near
    reach: np.ndarray | None  #: half the width of the confidence band, for one axis


def shapes(model: Model) -> Iterator[Shape]:
    """Of each curve, cycle, shrunk category and pair. A curve includes its own straight line."""
    terms = model.design.terms
    for i in model.layout.terms:
        term = terms[i]
        if not (term.is_penalised or len(term.factors) == 2 or _is_derived(term)):
            continue
        if (sweeps := _sweeps(model, i)) is None or len(sweeps) > 2:
            continue
        rows = np.zeros((int(np.prod([len(one.points) for one in sweeps])), model.layout.width))
        rows[:, model.layout.spans[i]] = reduce(np.kron, [one.columns for one in reversed(sweeps)])
        if len(sweeps) == 1:
            yield _curve(model, i, sweeps[0], rows)
        else:
            yield _map(model, i, sweeps, rows)


def _is_derived(term: Term) -> bool:
    return any(one.column is None for one in term.categories)


def _curve(model: Model, i: int, sweep: Sweep, rows: np.ndarray) -> Shape:
    layout, term, means = model.layout, model.design.terms[i], model.profile.mean[:-1]
    if not term.is_penalised:
        rows[:, layout.spans[i]] -= means[layout.spans[i]]
    for other in layout.terms if isinstance(term.factors[0], Smooth) else ():
        if model.design.terms[other].column == sweep.column is not None:
            place = layout.spans[other].start
            rows[:, place] = np.array(sweep.points) - means[place]
    reach = None
    if covariance := model.covariance:
        errors = np.linalg.norm(rows @ covariance.dense_root[model.design.intercept :], axis=1)
        reach = t_critical(model.options.level, covariance.df) * errors
    return Shape(term.label, [sweep], rows @ model.solution.slopes, reach)


def _map(model: Model, i: int, sweeps: list[Sweep], rows: np.ndarray) -> Shape:
    term, sizes = model.design.terms[i], [len(one.points) for one in reversed(sweeps)]
    heights = (rows @ model.solution.slopes).reshape(sizes).T
    if not term.is_penalised:  # without what each column does alone
        heights = heights - heights.mean(axis=0)
        heights -= heights.mean(axis=1, keepdims=True)
    elif model.sums is not None and heights.size == len(span := model.layout.spans[i]):
        heights = np.where(model.profile.mean[span].reshape(sizes).T != 0, heights, np.nan)
    return Shape(term.label, sweeps, heights, None)


def _sweeps(model: Model, i: int) -> list[Sweep] | None:
    """In the order of the term's columns, the fastest first. None for a kind that has no chart."""
    term, sweeps = model.design.terms[i], []
    for number in term.numbers:
        if (own := _of_number(model, number)) is None:
            return None
        sweeps += own
    return sweeps + [_of_category(model, i, at, one) for at, one in enumerate(term.categories)]


def _of_number(model: Model, number: Numeric) -> list[Sweep] | None:
    if isinstance(number, Smooth):
        sides = zip(number.arguments, number.knots, strict=True)
        return [Sweep(x.label, x.column, np.array(k), np.eye(len(k))) for x, k in sides]
    if isinstance(number, Season) and number.argument:
        points = np.linspace(0, number.period, _POINTS_OF_A_CYCLE)
        waves = (
            substituted(one, number.expression, Node("variable")) for one in number.expressions()
        )
        columns = np.array([evaluate(wave, lambda _: points) for wave in waves]).T
        return [
            Sweep(number.argument.label, number.argument.column, points, columns, number.period)
        ]
    if isinstance(number, Number) and (ends := model.profile.ranges.get(number.column or "")):
        points = np.linspace(*ends, _POINTS_OF_A_LINE)
        return [Sweep(number.label, number.column, points, points[:, None])]
    return None


def _of_category(model: Model, i: int, at: int, category: Categorical) -> Sweep:
    layout, levels = model.layout, model.layout.levels[category]
    listed = {layout.columns[j].levels[at] for j in layout.spans[i]}
    has_column = np.array([level in listed for level in levels])
    return Sweep(category.label, category.column, levels, np.eye(len(levels))[:, has_column])
