"""Levels that training never met, where a model gives them the average effect."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import product

import numpy as np

from recta.design.arithmetic import expression
from recta.design.syntax import Node
from recta.design.transforms.base import Categorical
from recta.messages import Message
from recta.model.model import Model

#: In a scoring plan, it stands for every level that is not listed.
OTHER_LEVEL = "(other)"


def is_averaged(model: Model, category: Categorical) -> bool:
    """A shrunk level with no rows has no effect, so a column that is shrunk anywhere needs none."""
    return model.options.unseen == "average" or any(
        one.is_penalised and one.expression == category.expression
        for one in model.layout.categories
    )


def keeps_number(model: Model, category: Categorical) -> bool:
    """Whether the column enters as a number too, which a new value still has."""
    terms = (model.design.terms[i] for i in model.layout.terms)
    return any(category.column in one.numeric_columns for term in terms for one in term.numbers)


def averaged_note(model: Model, category: Categorical, why: Message) -> Message:
    if keeps_number(model, category):
        return Message("{why}, so it has no effect of its own, but its number was used", why=why)
    return Message("{why}, so the average effect was used", why=why)


def other_note(model: Model, category: Categorical) -> Message:
    why = Message("training never saw this {column!r}", column=category.label)
    return averaged_note(model, category, why)


def average_effects(model: Model) -> Iterator[tuple[int, tuple[str, ...], float]]:
    """Each part and combination of levels that has OTHER_LEVEL among them, and its effect."""
    design, levels = model.design, model.layout.levels
    for term in (i for i in model.layout.terms if not design.terms[i].is_penalised):
        categories = design.terms[term].categories
        lists = [levels[one] + [OTHER_LEVEL] * is_averaged(model, one) for one in categories]
        cells = [cell for cell in product(*lists) if OTHER_LEVEL in cell]
        keys = [(part, cell) for part in design.parts_of[term] for cell in cells]
        for key, effect in zip(keys, model.line.unseen_effects(keys).tolist(), strict=True):
            yield *key, effect


def with_novelty(model: Model, noise: Node) -> Node:
    """A row's variance over the residual one, and for a new level that of the levels' effects."""
    layout = model.layout
    for i, span in layout.spans.items():
        category, *others = model.design.terms[i].factors
        if others or not isinstance(category, Categorical) or not category.column:
            continue
        if is_averaged(model, category) and model.residual_sd > 0:
            count = len(layout.levels[category])
            effects = np.pad(model.solution.slopes[span], (count - len(span), 0))
            extra = model.typical_weight * np.var(effects / model.residual_sd)
            noise = expression(
                "noise + k * (at == last)",
                noise=noise,
                k=extra,
                at=Node("level", category.column),
                last=count,
            )
    return noise
