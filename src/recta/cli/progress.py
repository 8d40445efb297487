"""A progress bar on standard error, for work that lasts, and only on a terminal."""

from __future__ import annotations

import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from recta.messages import Message
from recta.passes.dataset import on_progress

PATIENCE_SECONDS = 0.7


@contextmanager
def progress_bar() -> Iterator[None]:
    if not sys.stderr.isatty():
        yield
        return
    started = time.monotonic()
    bar: Any = None

    def report(done: float, total: float | None, doing: Message | None = None) -> None:
        nonlocal bar
        if bar is None and time.monotonic() - started > PATIENCE_SECONDS:
            from rich.console import Console
            from rich.progress import Progress

            bar = stack.enter_context(Progress(console=Console(stderr=True), transient=True))
            bar.add_task("")
        if bar is not None:
            # The total is an estimate, which the rows may outrun.
            total = total and max(total, done + 1)
            said = str(doing or Message("{n:,} rows read", n=done))
            bar.update(0, completed=done, total=total, description=said)

    with ExitStack() as stack:
        stack.callback(on_progress.reset, on_progress.set(report))
        yield
