"""What every result can do: print itself, and be written as a table."""

from __future__ import annotations

import os
from abc import ABC, abstractmethod
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import polars as pl

from recta.core.threads import one_blas_thread
from recta.data.writing import atomic, refuse_overwrite, write_table
from recta.messages import speaking
from recta.report.exports import as_latex, as_markdown
from recta.report.screen import Screen
from recta.report.tables import TextTable

FilePath = str | os.PathLike[str]


class Shown(ABC):
    def text(self, lang: str | None = None, *, full: bool = False, colour: bool = False) -> str:
        """What the command prints. `full` lists everything, however long."""
        screen = Screen(colour)
        with speaking(lang), one_blas_thread():
            self._show(screen, full)
        return str(screen)

    def __repr__(self) -> str:
        return self.text()

    def _repr_html_(self) -> str:
        from recta.report.markup import HtmlScreen

        screen = HtmlScreen()
        with one_blas_thread():
            self._show(screen, False)
        return screen.for_notebook()

    def to_dict(self, lang: str = "en") -> Any:
        """What `--json` prints."""
        with speaking(lang), one_blas_thread():
            return self._record()

    @abstractmethod
    def _show(self, screen: Screen, full: bool) -> None: ...

    @abstractmethod
    def _record(self) -> Any: ...


def export(
    path: FilePath, frames: Iterable[pl.DataFrame], text: TextTable | None, inputs: Iterable[Path]
) -> None:
    """Markdown and LaTeX get the table as people read it; other formats get every digit."""
    path = os.fspath(path)
    refuse_overwrite(path, inputs)
    render = {".md": as_markdown, ".tex": as_latex}.get(Path(path).suffix.lower())
    if render and text:
        with atomic(path) as temporary:
            temporary.write_text(render(text), encoding="utf-8")
    else:
        write_table(frames, path)
