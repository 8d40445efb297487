"""The Job, which is a table and the means to read it, and the Origin that a fit keeps of it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import field, replace
from pathlib import Path
from typing import Any

from recta.data.read_options import ReadOptions
from recta.data.source import Source
from recta.messages import Message
from recta.passes.dataset import Engine
from recta.passwords import without_passwords
from recta.structs import struct


@struct
class Origin:
    """Where a model's rows came from."""

    name: str = ""  #: as the user typed it; empty for data in memory, or for several models merged
    reading: ReadOptions = field(default_factory=ReadOptions)
    fingerprints: tuple[str, ...] = ()  #: so that no file is added twice
    notes: tuple[Message, ...] = ()  #: how it was read; not saved
    paths: tuple[Path, ...] = ()  #: which no output may overwrite; not saved
    removed: int = 0  #: the rows that --where removed
    #: Those of a file's options that this release does not know. They are saved again as they are.
    unknown_options: Mapping[str, Any] = field(default_factory=dict)


@struct
class Job:
    source: Source
    reading: ReadOptions = field(default_factory=ReadOptions)
    threads: int | None = None
    engine: Engine | None = None

    def origin(self) -> Origin:
        source = self.source
        fingerprints, notes = tuple(source.fingerprint()), tuple(source.notes())
        reading = self.reading
        if reading.query:  # it may reach another server
            reading = replace(reading, query=without_passwords(reading.query))
        return Origin(source.name, reading, fingerprints, notes, source.paths, source.removed_rows)
