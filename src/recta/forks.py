"""Noticing a fork that left polars without its threads, for which it would wait for ever."""

import os
import sys

_had_threads = False
_lost_threads = False


def refuse_if_forked() -> None:
    if _lost_threads:
        from recta.errors import RectaError

        raise RectaError(
            "This process was forked from one that had already used recta or polars, and polars "
            "would hang in it. Start processes with spawn, as in "
            'multiprocessing.get_context("spawn"), or use threads.'
        )


def _polars_has_threads() -> bool:
    """It starts them when it first needs them. Only Linux can say whether it has."""
    if "polars" not in sys.modules:
        return False
    from contextlib import suppress
    from pathlib import Path

    names = []
    for thread in Path("/proc/self/task").glob("*"):
        with suppress(OSError):  # it has just ended
            names.append((thread / "comm").read_bytes())
    pools = (b"polars-0", b"async-executor", b"tokio-")
    return not names or any(name.startswith(pools) for name in names)


def _before_fork() -> None:
    global _had_threads
    _had_threads = _had_threads or _polars_has_threads()


def _in_child() -> None:
    global _lost_threads
    _lost_threads = _had_threads


def watch() -> None:
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(before=_before_fork, after_in_child=_in_child)
