"""The command as a process: its standard streams and the signals that stop it."""

from __future__ import annotations

import os
import signal
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress


class Terminated(KeyboardInterrupt):
    """A signal other than Ctrl-C's, which clears up in the same way."""

    def __init__(self, number: int) -> None:
        self.status = 128 + number


def prepare_streams() -> None:
    """Python gives None for a stream that was closed, and the next file opened takes its number.

    A closed output is opened for reading, so that writing to it fails as it should.
    """
    closed = {
        "stdin": (os.O_RDONLY, "r"),
        "stdout": (os.O_RDONLY, "w"),
        "stderr": (os.O_WRONLY, "w"),
    }
    for name, (access, mode) in closed.items():
        if getattr(sys, name) is None:
            setattr(sys, name, os.fdopen(os.open(os.devnull, access), mode))
    for stream in (sys.stdout, sys.stderr):
        if reconfigure := getattr(stream, "reconfigure", None):
            reconfigure(errors="backslashreplace")


@contextmanager
def stopping_cleanly() -> Iterator[None]:
    """SIGTERM and a closed terminal raise Terminated, unless they are ignored, as under nohup."""

    def stop(number: int, frame: object) -> None:
        signal.signal(number, signal.SIG_IGN)  # a second one would cut the clearing up short
        raise Terminated(number)

    with ExitStack() as stack:
        for name in ("SIGTERM", "SIGHUP"):
            number = getattr(signal, name, None)
            if number and signal.getsignal(number) is signal.SIG_DFL:
                with suppress(ValueError):  # only the main thread may
                    stack.callback(signal.signal, number, signal.signal(number, stop))
        yield
