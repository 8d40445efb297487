"""A model's absorbed effects in use: listed, as steps of the scoring plan, and as notes."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import reduce

import numpy as np
import polars as pl

from recta.data.source import unnamed
from recta.design.arithmetic import expression
from recta.design.effects import Effects
from recta.design.labels import LevelIndex, is_interned
from recta.design.levels import level_codes
from recta.design.syntax import Node
from recta.design.transforms.base import Categorical
from recta.errors import RectaError
from recta.messages import Message
from recta.model.model import Model

#: In a plan, an effect has an entry for each combination of its columns' levels.
MOST_ENTRIES = 5_000_000
_MOST_PADDED = 20_000
APART = Message("no training rows connect these levels, so the sum of their effects is unknown")


def effects_table(model: Model) -> pl.DataFrame:
    """Each level's effect. A prediction is the sum of a row's effects and its slopes' parts.

    The first effect holds the intercept. In each later one the first level is 0, within each
    `group` of levels that the rows connect.
    """
    if (effects := model.effects) is None:
        raise RectaError("This model absorbs no effects. They go after a bar: `y ~ x | firm`.")
    values, line = [one.values.copy() for one in effects.each], model.solution
    values[0] += line.at_origin - line.origin @ line.slopes
    orders = [_in_order(one.index) for one in effects.each]
    groups = [np.zeros(len(one), int) for one in values]
    for at in range(len(values) - 1, 0, -1):
        earlier, theirs, own = 0, np.zeros(len(values[0]), int), np.zeros(len(values[at]), int)
        if pairs := [pair for pair in effects.components if pair.effects[1] == at]:
            pair = max(pairs, key=lambda one: one.count)
            earlier, (theirs, own) = pair.effects[0], pair.groups
        known = orders[at][~np.isnan(values[at][orders[at]])]
        present, first = np.unique(own[known], return_index=True)
        references = np.zeros(own.max() + 1)
        references[present] = values[at][known[first]]
        values[at] -= references[own]
        values[earlier] += references[theirs]
        rank = np.argsort(np.argsort(np.unique(own[orders[at]], return_index=True)[1]))
        for place, found in ((at, own), (earlier, theirs)):
            groups[place] = max(groups[place], rank[found], key=np.max)
    tables = (
        pl.DataFrame(
            {"level": _names(one.index.levels), "estimate": value, "group": group + 1},
            nan_to_null=True,
        )[order].select(pl.lit(term.label).alias("effect"), pl.all())
        for term, one, value, group, order in zip(
            model.design.absorbed, effects.each, values, groups, orders, strict=True
        )
    )
    return pl.concat(tables).drop([] if effects.components else ["group"])


def absorbed_levels(model: Model) -> dict[Categorical, list[str]]:
    """The names of the levels of each category in the effects."""
    found = {}
    for term, effect in zip(model.design.absorbed, _each(model).each, strict=True):
        for category, column in zip(term.categories, effect.index.levels, strict=True):
            if category not in found:
                own = model.layout.categories.get(category)
                found[category] = own or unnamed(column).unique().sort().cast(pl.String).to_list()
    return found


def padded_levels(model: Model) -> dict[Categorical, list[str]]:
    """Of codes such as 01001, which new rows may have as 1001, unless they are too many to try."""
    columns = (column for one in _each(model).each for column in one.index.levels)
    wanted = {c.name for c in columns if is_interned(c) and c.n_unique() <= _MOST_PADDED}
    levels = absorbed_levels(model) if wanted else {}
    return {category: names for category, names in levels.items() if category.label in wanted}


def heaviest_levels(model: Model) -> dict[str, str]:
    """For each category in the effects, its level in the effect that is best known."""
    found: dict[str, str] = {}
    for effect in sorted(_each(model).each, key=lambda one: one.index.levels.width):
        levels = effect.index.levels[int(effect.weights.argmax())]
        found |= levels.cast(pl.String).row(0, named=True)
    return found


def plan_entries(model: Model) -> int:
    """How many numbers each of the effects' steps takes."""
    sizes = ((column.n_unique() for column in one.index.levels) for one in _each(model).each)
    return sum(map(math.prod, sizes))


def effect_steps(model: Model, levels: Mapping[Categorical, list[str]]) -> dict[str, Node]:
    """`effects` and `effects_doubt`, as `Effects.total` and `Effects.doubt` give them."""
    effects = _each(model)
    if plan_entries(model) > MOST_ENTRIES:
        raise RectaError(
            "The absorbed effects have over {most:,} combinations of levels, too many to write "
            "out. Use `recta predict`, or write them to a table with --effects.",
            most=MOST_ENTRIES,
        )

    def picked(at: int, values: np.ndarray) -> Node:
        categories, entries, size = model.design.absorbed[at].categories, 0, 1
        places: list[Node] = []
        for category, column in zip(categories, effects.each[at].index.levels, strict=True):
            names, place = levels[category], category.place_expression(levels[category], np.nan)
            places.append(expression("place * k", place=place, k=size) if places else place)
            codes = unnamed(column).cast(pl.String).cast(pl.Enum(names)).to_physical().to_numpy()
            entries, size = entries + codes.astype(int) * size, size * len(names)
        table = np.full(size, np.nan)
        table[entries] = values
        return expression("pick(at, table)", at=_sum(places), table=table)

    total = [picked(at, one.values) for at, one in enumerate(effects.each)]
    for pair in effects.components:
        first, second = map(picked, pair.effects, pair.groups)
        total.append(expression("0 * log(1 - min(abs(a - b), 1))", a=first, b=second))
    doubt = [picked(at, 1 / one.weights) for at, one in enumerate(effects.each)]
    return {"effects": _sum(total), "effects_doubt": _sum(doubt)}


def unknown_note(effect: str, level: str | None = None) -> Message:
    if level is None:
        return Message("the effect of this level of {column!r} is unknown", column=effect)
    return Message(
        "{column!r} is {level!r}, whose effect is unknown: training never saw it, or too seldom",
        column=effect,
        level=level,
    )


def refusals(
    model: Model, labels: Sequence[pl.DataFrame], codes: Sequence[np.ndarray]
) -> Iterator[tuple[np.ndarray, list[Message | None]]]:
    """Why some rows have no effects: reasons, and each row's place among them."""
    effects = _each(model)
    for term, effect, rows, at in zip(
        model.design.absorbed, effects.each, labels, codes, strict=True
    ):
        if len(unknown := np.flatnonzero((at < 0) | np.isnan(effect.values[at]))):
            names, places = _names(rows[unknown]), np.zeros(len(at), int)
            if names.has_nulls() and model.design.fill is None:  # a gap has a note of its own
                unknown, names = unknown[names.is_not_null().to_numpy()], names.drop_nulls()
            among, distinct = level_codes(names.fill_null(""))
            places[unknown] = 1 + among
            yield places, [None, *(unknown_note(term.label, name or None) for name in distinct)]
    if effects.components:
        apart = np.any([effects.are_apart(pair, codes) for pair in effects.components], axis=0)
        yield apart.astype(int), [None, APART]


def _each(model: Model) -> Effects:
    return model.effects or Effects(())


def _names(labels: pl.DataFrame) -> pl.Series:
    return labels.select(level=pl.concat_str(pl.all().cast(pl.String), separator=":")).to_series()


def _in_order(index: LevelIndex) -> np.ndarray:
    levels = index.levels.cast({pl.Categorical: pl.String})
    return levels.select(pl.struct(pl.all()).arg_sort()).to_series().to_numpy()


def _sum(nodes: list[Node]) -> Node:
    return reduce(lambda first, second: expression("a + b", a=first, b=second), nodes)
