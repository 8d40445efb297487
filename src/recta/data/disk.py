"""Files as bytes: opening them, noticing that they changed, and scratch copies."""

from __future__ import annotations

import hashlib
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import IO, cast

import polars as pl

from recta.data.packing import PackingError, Unpacker, Unpacking, decoding
from recta.data.temporaries import remove_at_exit
from recta.errors import RectaError
from recta.structs import struct

_FINGERPRINT_BLOCK = 1 << 16
_FINGERPRINT_BLOCKS = 16


@struct
class File:
    """A file as it was when recta first saw it."""

    path: Path
    name: str
    size: int
    modified: int
    #: What leads from the bytes on disk to the table's: an archive's member, a compression.
    layers: tuple[Unpacker, ...] = ()

    @classmethod
    def at(cls, path: Path, name: str) -> File:
        with reading(name):
            status = path.stat()
        return cls(path.absolute(), name, status.st_size, status.st_mtime_ns)

    @property
    def compressed(self) -> bool:
        return bool(self.layers)

    def unpacked(self, layer: Unpacker) -> File:
        return replace(self, layers=(*self.layers, layer))

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """The file's content, unpacked."""
        with self.unchanged(), ExitStack() as stack:
            stream: IO[bytes] = stack.enter_context(self.path.open("rb"))
            on_disk = stream
            for layer in self.layers:
                with decoding():
                    content = stack.enter_context(layer(stream))
                stream = cast("IO[bytes]", Unpacking(content, on_disk, self.size, self.name))
            yield stream

    @contextmanager
    def unchanged(self) -> Iterator[None]:
        """Guard a read: the file must be the same before and after, and failures are explained."""
        with reading(self.name):
            self.check()
            try:
                yield
            except Exception:
                self.check()
                raise
            self.check()

    def check(self) -> None:
        with reading(self.name):
            status = self.path.stat()
        if (status.st_size, status.st_mtime_ns) != (self.size, self.modified):
            raise RectaError(
                "{file} changed while it was being read. Try again when nothing is writing to it.",
                file=self.name,
            )


@contextmanager
def reading(name: str) -> Iterator[None]:
    """Turn what the system and the decoders raise about a file into errors for its user."""
    try:
        yield
    except (
        PackingError,
        pl.exceptions.PolarsError,
        pl.exceptions.PanicException,
    ) as error:
        raise damaged(name, error) from error
    except OSError as error:
        if error.errno is None:
            raise damaged(name, error) from error
        raise RectaError("Cannot read {file}: {cause}.", file=name, cause=error.strerror) from error


def damaged(name: str, error: BaseException) -> RectaError:
    return RectaError(
        "{file} is damaged or cut short ({cause}). Copy or export it again.",
        file=name,
        cause=first_line(error),
    )


def first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0][:200]


def fingerprint(path: Path, size: int | None = None) -> str:
    """The size and a hash of evenly spaced blocks, which cover all of a file of up to 1 MiB.

    With a `size`, it is that of the file as it would be if it ended there.
    """
    digest = hashlib.sha256()
    with reading(str(path)), path.open("rb") as stream:
        size = path.stat().st_size if size is None else size
        step = max(_FINGERPRINT_BLOCK, size // _FINGERPRINT_BLOCKS)
        for offset in (*range(0, size, step), max(0, size - _FINGERPRINT_BLOCK)):
            stream.seek(offset)
            digest.update(stream.read(min(_FINGERPRINT_BLOCK, size - offset)))
    return f"{size}-{digest.hexdigest()[:32]}"


def qualified(fingerprint: str, by: str, *choices: str) -> str:
    """The fingerprint of the part of a file that some choices select."""
    if not choices:
        return fingerprint
    return f"{fingerprint}/{by}-{hashlib.sha256(ascii(choices).encode()).hexdigest()[:16]}"


def scratch_folder() -> Path:
    """A private folder, removed at exit, for data that arrives once and is read several times."""
    with spooling():
        return remove_at_exit(Path(tempfile.mkdtemp(prefix="recta-")))


@contextmanager
def spooling() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise RectaError(
            "Cannot keep a temporary copy of the data: {cause}. "
            "Free some space, or set TMPDIR to another folder.",
            cause=error.strerror or first_line(error),
        ) from error


def spool(stream: IO[bytes], name: str) -> File:
    path = scratch_folder() / "data"
    with spooling(), path.open("wb") as copy:
        shutil.copyfileobj(stream, copy)
    return File.at(path, name)
