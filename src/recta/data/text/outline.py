"""Where a chunk's rows begin and how many cells each has, found without parsing it."""

from __future__ import annotations

import numpy as np

from recta.structs import struct

_NEWLINE, _RETURN, _QUOTE, _SPACE = b'\n\r" '


@struct(eq=False)
class Outline:
    starts: np.ndarray  #: the lines before each row
    widths: np.ndarray
    ends: np.ndarray  #: the bytes up to each row's end


def outline(data: bytes, delimiter: str, width: int, quoted: bool = True) -> Outline | None:
    """None unless quotes are only around whole cells. If not `quoted`, they are mere characters."""
    array = np.frombuffer(data if data.endswith(b"\n") else data + b"\n", np.uint8)
    separator, quoted = ord(delimiter), quoted and b'"' in data
    is_mark = (array == separator) | (array == _NEWLINE)
    at = np.flatnonzero(is_mark | (array == _QUOTE) if quoted else is_mark)
    marks = array.take(at)
    breaks = np.flatnonzero(marks == _NEWLINE)
    if not quoted:
        return Outline(np.arange(len(breaks)), np.diff(breaks, prepend=-1), at[breaks] + 1)
    quotes = marks == _QUOTE
    inside, places = np.logical_xor.accumulate(quotes), at[quotes]
    if inside[-1] or not _is_among(array.take(places[::2] - 1), separator, _NEWLINE, _QUOTE).all():
        return None
    if not _is_among(array.take(places[1::2] + 1), separator, _NEWLINE, _QUOTE, _RETURN).all():
        return None
    goes_on = inside[breaks]
    starts = np.flatnonzero(np.append(True, ~goes_on[:-1]))
    if goes_on.any() and _may_hide_rows(marks[~quotes], starts, width):
        return None
    return Outline(starts, _cells_on_each_line(marks[~(inside | quotes)]), at[breaks[~goes_on]] + 1)


def may_open_a_cell(data: bytes, delimiter: str) -> bool:
    """Whether some quote starts a cell, as that of 5" does not."""
    if (first := data.find(b'"')) < 0:
        return False
    array, edges = np.frombuffer(data, np.uint8), (ord(delimiter), _NEWLINE, _RETURN, _SPACE)
    if first == 0 or data[first - 1] in edges:
        return True
    return bool(_is_among(array[:-1][array[1:] == _QUOTE], *edges).any())


def _is_among(array: np.ndarray, *wanted: int) -> np.ndarray:
    return np.isin(np.arange(256), wanted).take(array)


def _cells_on_each_line(marks: np.ndarray) -> np.ndarray:
    return np.diff(np.flatnonzero(marks == _NEWLINE), prepend=-1)


def _may_hide_rows(marks: np.ndarray, starts: np.ndarray, width: int) -> bool:
    """Whether two lines of one row could each be a whole row, which `records` must judge."""
    is_full = _cells_on_each_line(marks) >= width
    return bool((np.add.reduceat(is_full, starts, dtype=int) > 1).any())
