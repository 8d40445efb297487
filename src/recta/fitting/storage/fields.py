"""Writing and reading a record by a list of its keys, so that the format is what is listed."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, Generic, TypeVar

import numpy as np

from recta.core.pairs import Pair
from recta.fitting.json_values import plain

T = TypeVar("T")


class Fields(Generic[T]):
    """Each key is an attribute of the record, with what checks and converts its stored value.

    A key that is not listed is passed over, and one that is absent takes the record's default.
    So a later release may add keys without making a new format.
    """

    def __init__(self, make: Callable[..., T], /, **keys: Callable[[Any], Any]) -> None:
        self.make, self.keys = make, keys

    def written(self, record: T | None) -> dict[str, Any] | None:
        if record is None:
            return None
        values = {key: getattr(record, key) for key in self.keys}
        return {key: plain(_written(self.keys[key], value)) for key, value in values.items()}

    def __call__(self, stored: Mapping[str, Any] | None, /, **others: Any) -> Any:
        if stored is None:
            return None
        return self.make(
            **{key: read(stored[key]) for key, read in self.keys.items() if key in stored}, **others
        )


class Each:
    """A list, read as a list or a tuple."""

    def __init__(self, item: Callable[[Any], Any], collect: type = list) -> None:
        self.item, self.collect = item, collect

    def __call__(self, stored: list[Any]) -> Any:
        if not isinstance(stored, list):
            raise TypeError("not a list")
        return self.collect(map(self.item, stored))


class Named:
    """Records by name."""

    def __init__(self, item: Callable[[Any], Any]) -> None:
        self.item = item

    def __call__(self, stored: Mapping[str, Any]) -> dict[str, Any]:
        return {name: self.item(item) for name, item in stored.items()}


def _written(kind: Callable[[Any], Any], value: Any) -> Any:
    if isinstance(kind, Each):
        return [_written(kind.item, item) for item in value]
    if isinstance(kind, Named):
        return {name: _written(kind.item, item) for name, item in value.items()}
    return kind.written(value) if isinstance(kind, Fields) else value


def maybe(read: Callable[[Any], T]) -> Callable[[Any], T | None]:
    return lambda stored: None if stored is None else read(stored)


def number(stored: Any) -> float:
    """A whole number stays one."""
    return stored + 0


def array(stored: Any, *shape: int) -> np.ndarray:
    values = np.array(stored, float)
    if not np.isfinite(values).all():
        raise ValueError("not finite")
    return values.reshape(shape) if shape else values


def pair(stored: Mapping[str, Any], *shape: int) -> Pair:
    return Pair(array(stored["high"], *shape), array(stored["low"], *shape))


def triangle(stored: list[list[float]]) -> np.ndarray:
    """A matrix whose rows may lack the zeros at their ends."""
    matrix = np.zeros((len(stored), max(map(len, stored), default=0)))
    for row, values in zip(matrix, stored, strict=True):
        row[: len(values)] = array(values, len(values))
    return matrix
