"""The penalties of a term, built from those of its factors.

A surface is the sum of a curve along each of its axes and of what they do together, as in a
smoothing-spline ANOVA. Each of those is penalised apart, and left to the term that is just that
curve where the model has one.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import reduce
from itertools import product
from math import prod

import numpy as np

from recta.design.encoding import Encoder
from recta.design.entries import Entries
from recta.design.syntax import Node
from recta.design.terms import Term
from recta.design.transforms.base import Axis, Categorical
from recta.solvers.reml import PenaltyBlock

Levels = Mapping[Categorical, Sequence[str]]


def entries(term: Term, encoder: Encoder, levels: Levels) -> Entries:
    """A term's columns with every level, in the Layout's order. An unlisted level gets none."""

    def of_levels(category: Categorical) -> Entries:
        codes, names = encoder.levels(category)
        place = {level: at for at, level in enumerate(levels[category])}
        places = np.array([place.get(name, -1) for name in names], np.int32)[codes][None]
        return Entries(len(place), np.maximum(places, 0), (places >= 0).astype(float))

    numbers = (one.entries(encoder) for one in term.numbers)
    return Entries.product([*numbers, *map(of_levels, term.categories)])


def margin(term: Term) -> frozenset[Node]:
    """What a term varies with."""
    return frozenset(_labelled(term, [axis for one in term.numbers for axis in one.axes()]))


def blocks(
    term: Term, means: np.ndarray, others: Collection[frozenset[Node]]
) -> Iterator[PenaltyBlock]:
    """`means` are those of the term's columns, and `others` the margins of the other terms."""
    axes = [axis for one in term.numbers for axis in one.axes()]
    sizes = [len(axis.basis) for axis in axes]
    levels = len(means) // prod(sizes)
    if not axes:
        yield PenaltyBlock(None, np.ones((1, levels)))
        return
    shares = means.reshape(levels, *sizes[::-1]).T
    bases = [_centred(axes, shares, at) for at in range(len(axes))]
    for used in product(*([True, False] if axis.sums_to_one else [True] for axis in axes)):
        along = [axis for axis, is_used in zip(axes, used, strict=True) if is_used]
        varies_with = frozenset(_labelled(term, along))
        if not all(used) and (not varies_with or varies_with in others):
            continue
        sides = [
            b if is_used else np.ones((len(b), 1)) for b, is_used in zip(bases, used, strict=True)
        ]
        widths = [levels, *(side.shape[1] for side in reversed(sides))]
        weights = [np.ones(widths)]
        for at, axis in enumerate(axes):
            if used[at] and axis.roughness is not None and axis.roughness.any():
                weights.append(weights[0] * axis.roughness.reshape(-1, *[1] * at))
        if prod(widths):
            basis = reduce(np.kron, [np.eye(levels), *reversed(sides)])
            yield PenaltyBlock(basis, np.array([one.ravel() for one in weights]))


def _labelled(term: Term, axes: list[Axis]) -> list[Node]:
    categories = (Node("level", "", (one.expression,)) for one in term.categories)
    return [*(axis.over for axis in axes), *categories]


def _centred(axes: list[Axis], means: np.ndarray, at: int) -> np.ndarray:
    """An axis's shapes, each less its mean over the rows, so that the intercept keeps the level."""
    basis = axes[at].basis
    if not axes[at].sums_to_one:
        return basis
    shares = np.ones(len(basis))
    if all(axis.sums_to_one for axis in axes):  # otherwise the means do not tell the shares
        shares = np.moveaxis(means, at, 0).reshape(len(basis), -1).sum(axis=1)
        # A fold may lack the rows of the last knots. Its curve is then flat there, as a fit's is.
        met = np.flatnonzero(shares > 0)
        basis = basis[np.clip(np.arange(len(basis)), met[0], met[-1])]
    return basis - shares @ basis / shares.sum()
