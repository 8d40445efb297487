"""The summary pass of a design with penalised terms, which has hundreds of mostly empty columns.

One pass over the design's outline finds the levels, the ranges and the sample. A second takes the
products as sparse matrices, in double precision: a penalty is far larger than their rounding.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import product
from math import prod
from operator import add

import numpy as np

from recta.core.pairs import Pair
from recta.core.summary import MAX_COLUMNS, Summary
from recta.design.cell_sums import PAIR_BASE
from recta.design.design import Design
from recta.design.entries import Entries
from recta.design.layout import Layout
from recta.design.matrix import shifted
from recta.design.penalties import Levels, entries
from recta.design.tally import Key, Tally, check_size
from recta.design.terms import Term, too_wide
from recta.passes.dataset import Dataset
from recta.passes.rows import RowCounts, Rows
from recta.passes.sample import sample_limit
from recta.passes.summary_pass import Gathered, gather
from recta.structs import struct

#: Rows are encoded so many at a time, to keep memory flat.
_PIECE = 10_000


def summary_pass(
    design: Design,
) -> Callable[[Dataset, int, int | None], tuple[Gathered | None, RowCounts]]:
    return _gather_penalised if design.penalised_terms else gather


def _gather_penalised(
    dataset: Dataset, seed: int, threads: int | None
) -> tuple[Gathered | None, RowCounts]:
    design = dataset.reader.design
    outline = _outline(design)
    found, counts = gather(dataset.reading(design=outline), seed, threads)
    if found is None or found.tally is None:
        return found, counts
    columns = _Columns.of(design, outline, found.tally)
    work = partial(columns.products, len(found.tally))
    products = dataset.reduce(work, add)
    assert products is not None
    limit = min(found.reservoir.limit, 2 * sample_limit(len(design.parts) + 1))
    tally = columns.tally(products, found.tally)
    return Gathered(tally, found.ranges, replace(found.reservoir, limit=limit)), counts


def _outline(design: Design) -> Design:
    terms: list[Term] = []
    for term in design.terms:
        if not term.is_penalised:
            terms.append(term)
            continue
        numbers = [narrow for one in term.numbers for narrow in one.outline()]
        terms += [Term((number,)) for number in numbers]
        if term.categories:
            terms += [Term(term.categories), *(Term((one, *term.categories)) for one in numbers)]
    return replace(design, terms=tuple(dict.fromkeys(terms)))


@struct
class _Columns:
    """The full columns (the ones, the plain numbers and the target), and then the sparse ones."""

    design: Design
    levels: Levels
    plain: list[int]  #: the terms that are full columns
    shift: np.ndarray  #: of the full columns but the first
    exponent: np.ndarray
    keys: list[Key]  #: of the sparse columns
    #: Where the outline's tally has each of `keys`, its levels alone, or each full column.
    places: list[int]
    plain_places: list[int]

    @staticmethod
    def of(design: Design, outline: Design, tally: Tally) -> _Columns:
        levels = Layout(outline, tally.keys, ()).levels
        known = {key: at for at, key in enumerate(tally.keys)}
        plain: list[int] = []
        plain_places: list[int] = []
        keys: list[Key] = []
        places: list[int] = []
        for i, term in enumerate(design.terms):
            if not (term.is_penalised or term.categories):
                plain.append(i)
                parts = outline.parts_of[outline.terms.index(term)]
                plain_places += map(outline.dense_parts.index, parts)
                continue
            lists = [levels[one] for one in reversed(term.categories)]
            if len(keys) + prod(map(len, lists)) * len(design.parts_of[i]) > 2 * MAX_COLUMNS:
                raise too_wide()
            twin = Term(term.categories) if term.is_penalised else term
            first = outline.parts_of[outline.terms.index(twin)][0] if lists else -1
            order = [*map(term.categories.index, outline.parts[first].categories)] if lists else []
            for backwards in product(*lists):
                cell = backwards[::-1]
                keys += [(part, cell) for part in design.parts_of[i]]
                place = known.get((first, tuple(cell[at] for at in order)), -1)
                places += [place] * len(design.parts_of[i])
        plain_places.append(tally.dense.width - 1)
        check_size(len(tally), len(plain_places) + len(keys), 0)
        dense = tally.dense.total().select(plain_places)
        return _Columns(
            design, levels, plain, dense.mean(), dense.exponent, keys, places, plain_places
        )

    def products(self, folds: int, rows: Rows) -> np.ndarray:
        size = 1 + len(self.shift) + len(self.keys)
        products = np.zeros((folds, size, size))
        for fold in range(folds):
            own = np.arange(len(rows)) if rows.fold is None else np.flatnonzero(rows.fold == fold)
            for start in range(0, len(own), _PIECE):
                self._add(rows.take(own[start : start + _PIECE]), products[fold])
        return products

    def _add(self, rows: Rows, products: np.ndarray) -> None:
        design, split = self.design, 1 + len(self.shift)
        encoder = design.encoder(rows.frame)
        encoded = design.encoded(encoder, self.plain, target=True)
        assert encoded.target is not None
        full = np.ones((len(rows), split))
        for j, values in enumerate([*encoded.dense.values(), encoded.target]):
            full[:, j + 1] = np.ldexp(shifted(values, self.shift[j]), -self.exponent[j])
        others = (term for i, term in enumerate(design.terms) if i not in self.plain)
        sparse = Entries.beside([entries(term, encoder, self.levels) for term in others])
        if rows.weights is not None:
            full *= (roots := np.sqrt(rows.weights))[:, None]
            sparse = replace(sparse, values=sparse.values * roots)
        matrix = sparse.sparse()
        products[:split, :split] += full.T @ full
        products[split:, :split] += (cross := matrix.T @ full)
        products[:split, split:] += cross.T
        products[split:, split:] += (matrix.T @ matrix).toarray()

    def tally(self, products: np.ndarray, outline: Tally) -> Tally:
        design, split = self.design, 1 + len(self.shift)
        column = {key: split + at for at, key in enumerate(self.keys)}
        plain = [part for i in self.plain for part in design.parts_of[i]]
        column |= {(part, ()): 1 + at for at, part in enumerate(plain)}
        dense = np.array([0, *(column[part, ()] for part in design.dense_parts), split - 1])
        met = sorted(
            (at for at, place in enumerate(self.places) if place >= 0),
            key=lambda at: self.keys[at][0],
        )
        sparse = split + np.array(met, int)

        def laid(of_full: np.ndarray, of_sparse: float) -> np.ndarray:
            return np.append(of_full, np.full(len(self.keys), of_sparse))[dense[1:] - 1]

        known = outline.dense.select(self.plain_places)
        summary = Summary(
            outline.dense.count,
            Pair(products[:, dense[:, None], dense]),
            *(laid(self.shift, 0.0), laid(known.minimum, 0.0), laid(known.maximum, 1.0)),
            laid(known.rounding, 0.0),
        )
        among = products[:, sparse[:, None], sparse]
        first, second = np.nonzero(np.triu(among.any(axis=0)))
        return Tally(
            summary,
            outline.log_weight,
            tuple(self.keys[at] for at in met),
            np.tile([0.0, 1.0], (len(met), 1)),
            outline.sizes[:, [self.places[at] for at in met]],
            Pair(products[:, sparse[:, None], dense]),
            first * PAIR_BASE + second,
            Pair(among[:, first, second]),
        )
