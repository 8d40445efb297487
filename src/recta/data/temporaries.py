"""Temporary files and folders, removed however the process ends, short of SIGKILL."""

from __future__ import annotations

import atexit
import os
import shutil
import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_paths: set[Path] = set()


def remove_at_exit(path: Path) -> Path:
    _paths.add(path)
    # By default SIGTERM ends Python with no clearing up. A program's own handler is left alone.
    _swap_handler(signal.SIG_DFL, _terminate)
    return path


@contextmanager
def temporary(path: Path) -> Iterator[Path]:
    """Whatever is at `path` is removed when the block ends."""
    try:
        yield remove_at_exit(path)
    finally:
        _remove(path)


def _remove(path: Path) -> None:
    shutil.rmtree(path, ignore_errors=True)
    with suppress(OSError):
        path.unlink()
    _paths.discard(path)
    if not _paths:
        _swap_handler(_terminate, signal.SIG_DFL)


@atexit.register
def _remove_all() -> None:
    for path in list(_paths):
        _remove(path)


def _terminate(number: int, frame: object) -> None:
    _remove_all()
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)


def _swap_handler(old: object, new: object) -> None:
    if signal.getsignal(signal.SIGTERM) is old:
        with suppress(ValueError):  # only the main thread may
            signal.signal(signal.SIGTERM, new)  # type: ignore[arg-type]


def _disown() -> None:
    """The files are the parent's, which may still be using them when a forked child ends."""
    _paths.clear()
    _swap_handler(_terminate, signal.SIG_DFL)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_disown)
