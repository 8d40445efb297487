"""Pairing the rows of pandas objects that were passed separately."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from recta.data.sources.columns import is_pandas, unequal_indexes, unequal_lengths


def aligned(parts: Mapping[str, Any]) -> dict[str, Any]:
    """The parts, with those that have a pandas index in the order of the first that has one.

    Labels pair the rows only where position cannot be what is meant. It can be with an index of
    0, 1, 2, which pandas also gives to a column just made from an array, and beside an array.
    """
    indexed = {name: part for name, part in parts.items() if is_pandas(part, "Series", "DataFrame")}
    paired = dict(parts)
    if len(indexed) < 2:
        return paired
    (first, leader), *others = indexed.items()
    index = leader.index
    for name, part in others:
        if part.index.equals(index):
            continue
        if len(part) != len(index):
            raise unequal_lengths(first, len(index), name, len(part))
        may_be_positional = len(indexed) < len(parts) or _counts(index) or _counts(part.index)
        places = None if may_be_positional else _places(index, part.index)
        if places is None:
            raise unequal_indexes(first, name)
        paired[name] = part.iloc[places]
    return paired


def _counts(index: Any) -> bool:
    return index.dtype.kind in "iu" and np.array_equal(index, np.arange(len(index)))


def _places(wanted: Any, index: Any) -> np.ndarray | None:
    """Where each wanted label is in the index, if each is there exactly once."""
    if not (wanted.is_unique and index.is_unique and wanted.names == index.names):
        return None
    places = index.get_indexer(wanted)
    return places if (places >= 0).all() else None
