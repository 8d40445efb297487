"""Compressed files and archives: what is inside them, and a limit on how far they may expand."""

from __future__ import annotations

import io
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from importlib import import_module
from typing import IO, Any

from recta.errors import RectaError
from recta.structs import struct

#: From packed bytes to what they hold. It can be pickled, for workers on other machines.
Unpacker = Callable[[IO[bytes]], AbstractContextManager[IO[bytes]]]

#: Content of more than so many bytes may be at most so many times as large as it is packed.
FREE_BYTES, MOST_EXPANSION = 256 << 20, 200
#: A decoder may read this far ahead of what it has given.
_BUFFER = 1 << 17


@struct
class Compression:
    starts: tuple[bytes, ...]
    suffix: str
    module: str

    def __call__(self, packed: IO[bytes]) -> AbstractContextManager[IO[bytes]]:
        return import_module(self.module).open(packed, "rb")


_ZSTD = "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd"
COMPRESSIONS = (
    Compression((b"\x1f\x8b",), ".gz", "gzip"),
    Compression(tuple(b"BZh%d1AY&SY" % level for level in range(1, 10)), ".bz2", "bz2"),
    Compression((b"\xfd7zXZ\x00",), ".xz", "lzma"),
    Compression((b"\x28\xb5\x2f\xfd", b"\x50\x2a\x4d\x18"), ".zst", _ZSTD),
)


@struct
class Member:
    size: int
    unpack: Unpacker


def zip_members(packed: IO[bytes], name: str) -> dict[str, Member]:
    from zipfile import ZipFile

    with decoding(), ZipFile(packed) as archive:
        files = [file for file in archive.infolist() if not file.is_dir()]
    if any(file.flag_bits & 1 for file in files):
        raise RectaError("{file} is protected by a password. Unpack it first.", file=name)
    return {f.filename: Member(f.file_size, partial(_from_zip, f.filename)) for f in files}


def tar_members(packed: IO[bytes], name: str) -> dict[str, Member]:
    from tarfile import TarFile

    with decoding(), TarFile(fileobj=packed) as archive:
        files = [file for file in archive if file.isfile()]
    return {f.name.removeprefix("./"): Member(f.size, partial(_from_tar, f.name)) for f in files}


@contextmanager
def _from_zip(member: str, packed: IO[bytes]) -> Iterator[IO[bytes]]:
    from zipfile import ZipFile

    with ZipFile(packed) as archive, archive.open(member) as content:
        yield content


@contextmanager
def _from_tar(member: str, packed: IO[bytes]) -> Iterator[Any]:
    from tarfile import TarFile

    with TarFile(fileobj=packed) as archive:
        yield archive.extractfile(member)


class PackingError(Exception):
    """Packed bytes that cannot be unpacked."""


@contextmanager
def decoding() -> Iterator[None]:
    """Each decoder has errors of its own."""
    try:
        yield
    except (RectaError, PackingError, MemoryError):
        raise
    except NotImplementedError as error:
        raise RectaError(
            "The archive is packed in a way that recta cannot undo. Unpack it first."
        ) from error
    except Exception as error:
        raise PackingError(error) from error


def check_expansion(unpacked: int, packed: int, name: str) -> None:
    if unpacked > max(FREE_BYTES, MOST_EXPANSION * packed):
        raise RectaError(
            "{file} expands to over {megabytes:,} MB, and over {times} times its size, which is "
            "the limit. If you trust it, unpack it first.",
            file=name,
            megabytes=FREE_BYTES >> 20,
            times=MOST_EXPANSION,
        )


class Unpacking(io.BufferedIOBase):
    """Unpacked bytes, until they outgrow the part of the file on disk that they came from."""

    def __init__(self, content: IO[bytes], on_disk: IO[bytes], size: int, name: str) -> None:
        self._content, self._on_disk, self._size, self._name = content, on_disk, size, name

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def read(self, size: int | None = -1) -> bytes:
        if size is None or size < 0:
            return b"".join(iter(partial(self.read, 1 << 22), b""))
        return self._checked(self._content.read, size)

    read1 = read

    def readline(self, size: int | None = -1) -> bytes:
        longest = FREE_BYTES + 1 if size is None or size < 0 else size
        return self._checked(self._content.readline, longest)

    def tell(self) -> int:
        return self._content.tell()

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        if whence == io.SEEK_END:
            while self.read(1 << 22):
                pass
        check_expansion(offset, self._size, self._name)
        with decoding():
            return self._content.seek(offset, whence)

    def probe(self) -> None:
        """Read on while it expands beyond the limit, which is quicker than parsing it would be."""
        while self.read(1 << 18) and self.tell() > MOST_EXPANSION * (
            self._on_disk.tell() - _BUFFER
        ):
            pass

    def _checked(self, read: Callable[[int], bytes], size: int) -> bytes:
        with decoding():
            data = read(size)
        check_expansion(self.tell(), self._on_disk.tell(), self._name)
        return data
