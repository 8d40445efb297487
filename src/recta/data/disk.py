"""Files as bytes: opening them, noticing that they changed, and scratch copies."""

from __future__ import annotations

import gzip
import hashlib
import shutil
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, cast

import polars as pl

from recta.data.temporaries import remove_at_exit
from recta.errors import RectaError

_GZIP = b"\x1f\x8b"
_FINGERPRINT_BLOCK = 1 << 16
_FINGERPRINT_BLOCKS = 16


@dataclass(frozen=True)
class File:
    """A file as it was when recta first saw it."""

    path: Path
    name: str
    size: int
    modified: int
    compressed: bool

    @classmethod
    def at(cls, path: Path, name: str) -> File:
        with reading(name), path.open("rb") as stream:
            status = path.stat()
            compressed = stream.read(2) == _GZIP
        return cls(path.absolute(), name, status.st_size, status.st_mtime_ns, compressed)

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """The file's content, decompressed."""
        opener = gzip.open if self.compressed else open
        with self.unchanged(), opener(self.path, "rb") as stream:
            yield cast("IO[bytes]", stream)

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
        EOFError,
        zlib.error,
        gzip.BadGzipFile,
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
