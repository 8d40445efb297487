"""No row twice: finding the rows of a table that a model already has."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Callable, Collection
from dataclasses import replace
from functools import partial

import numpy as np

from recta.core.summary import Summary
from recta.data.disk import fingerprint
from recta.data.source import Source
from recta.design.filtering import FilteredSource, filtered, unfiltered
from recta.design.syntax import Formula
from recta.design.tally import Tally
from recta.errors import RectaError
from recta.passes.dataset import Dataset
from recta.passes.rows import Rows
from recta.structs import struct

#: Fewer rows than this may well recur.
_LEAST_ROWS = 5
#: Of a model with many parts, only the longest are looked for, as each takes a summary.
_MOST_TRIED = 4


@struct
class Stretch:
    """Rows by their positions. As a TestSplit, it keeps them out of the training rows."""

    start: int
    stop: int

    def holds_out(self, frame: object, position: np.ndarray) -> np.ndarray:
        return (position >= self.start) & (position < self.stop)


def identity(dense: Summary) -> set[str]:
    """A fingerprint that knows some rows in any order and any format, unless they are very few."""
    if dense.count < _LEAST_ROWS:
        return set()
    figures = (f"{value:.9e}" for value in (*dense.spread(), *dense.minimum, *dense.maximum))
    return {f"{dense.count}-rows-{hashlib.sha256(' '.join(figures).encode()).hexdigest()[:32]}"}


def old_rows(dataset: Dataset, rows: int, fingerprints: Collection[str]) -> Stretch | None:
    """The longest start or end of a table of so many rows that is one of the model's parts."""
    counts = {int(found[1]) for one in fingerprints if (found := re.match(r"(\d+)-rows-", one))}
    stretches = [
        stretch
        for count in sorted((count for count in counts if count < rows), reverse=True)[:_MOST_TRIED]
        for stretch in (Stretch(0, count), Stretch(rows - count, rows))
    ]
    if not stretches:
        return None
    summaries = dataset.reduce(partial(_summaries, stretches), _merged) or []
    known = (
        s
        for s, dense in zip(stretches, summaries, strict=False)
        if dense is not None and identity(dense) & {*fingerprints}
    )
    return next(known, None)


def check_not_grown(source: Source, fingerprints: Collection[str]) -> None:
    """Refuse a file that starts with one of the model's, since its old rows were not found."""
    sizes = {int(found[1]) for one in fingerprints if (found := re.match(r"(\d+)-[0-9a-f]", one))}
    for path, own in zip(source.paths, source.fingerprint(), strict=False):
        shorter = sorted(size for size in sizes if size <= path.stat().st_size)[-_MOST_TRIED:]
        selection = "".join(own.partition("/")[1:])
        if any(fingerprint(path, size) + selection in fingerprints for size in shorter):
            raise RectaError(
                "{file} starts with rows that are already in the model, and they would count "
                "twice. Give only the new rows, or fit all the rows together.",
                file=path.name,
            )


def have_a_file_in_common(first: Collection[str], second: Collection[str]) -> bool:
    """Whether one has some rows that the other has too, or the whole of a file that it filtered."""
    wholes = ({_whole(one) for one in fingerprints} for fingerprints in (second, first))
    return any(
        one in others or one in whole
        for ones, others, whole in zip((first, second), (second, first), wholes, strict=True)
        for one in ones
    )


def check_conditions_apart(
    source: Source,
    where: str | None,
    fingerprints: Collection[str],
    identify: Callable[[Source], Collection[str]],
) -> None:
    """Refuse filtered rows that meet the model's own condition, if it read this same table."""
    if (whole := unfiltered(source)) is source:
        return
    both = source
    if where:
        both = FilteredSource(source, Formula(where, is_condition=True))
        both.allow_no_rows()
    if not (rows := sum(batch.frame.height for batch in both.batches([]))):
        return
    is_same_file = {*map(_whole, source.fingerprint())} & {*map(_whole, fingerprints)}
    if is_same_file or {*identify(filtered(whole, where))} & {*fingerprints}:
        raise RectaError(
            "The model already has {n:,} of the rows that --where keeps, and they would count "
            "twice. Choose only other rows.",
            n=rows,
        )


def _whole(fingerprint: str) -> str:
    return fingerprint.partition("/where-")[0]


def _summaries(stretches: list[Stretch], rows: Rows) -> list[Summary | None]:
    def summary(stretch: Stretch) -> Summary | None:
        some = rows.take(np.flatnonzero(stretch.holds_out(None, rows.position)))
        return (
            Tally.of(replace(some.encoded, cells={}), some.weights, None).dense[0]
            if len(some)
            else None
        )

    return list(map(summary, stretches))


def _merged(first: list[Summary | None], second: list[Summary | None]) -> list[Summary | None]:
    return [
        b if a is None else a if b is None else a.merge(b)
        for a, b in zip(first, second, strict=True)
    ]
