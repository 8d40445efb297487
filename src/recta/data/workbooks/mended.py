"""A sheet as it is handed to the parser, and what must be done to its cells afterwards."""

from __future__ import annotations

import io
import zipfile
from collections.abc import Mapping, Sequence

import numpy as np

from recta.structs import struct

#: Stands for a formula that was saved without its value.
UNSAVED = "#UNSAVED!"
#: Parts a cell's value from the text that shows it, where the two differ: 1.0625 and 25:30.
SHOWN_AS = "\u2064"


@struct
class Mended:
    #: The workbook to parse, if the original will not do.
    content: bytes | None = None
    #: Cells merged down a column: that column among those in use, and the first and last rows,
    #: all counted from 0.
    merged: Sequence[tuple[int, int, int]] = ()
    #: The number that each row has in the original, if empty stretches were closed up.
    lines: np.ndarray | None = None


def repacked(archive: zipfile.ZipFile, parts: Mapping[str, bytes | None]) -> bytes:
    """The archive with some parts replaced, and without those that are None."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as copy:
        for name in archive.namelist():
            if (data := parts[name] if name in parts else archive.read(name)) is not None:
                copy.writestr(name, data)
    return buffer.getvalue()


def clock(seconds: float, *, with_seconds: bool) -> str:
    """An elapsed time, whose hours may pass 24."""
    minutes, rest = divmod(round(abs(seconds)), 60)
    text = f"{'-' * (seconds < 0)}{minutes // 60}:{minutes % 60:02}"
    return f"{text}:{rest:02}" if rest or with_seconds else text
