"""Laying out paragraphs and tables for a terminal. Nothing in the text is read as markup."""

from __future__ import annotations

import re
import shutil
import textwrap
from typing import TYPE_CHECKING

from rich.cells import cell_len

from recta.report.tables import TextTable

if TYPE_CHECKING:
    from recta.report.notation import Equality

WIDEST_PARAGRAPH = 100
_WIDEST_LABEL = 44
_GAP = "  "
#: Before a sign and a coefficient, or a sign and a term that has none, such as `s(x)`.
BETWEEN_SUMMANDS = re.compile(r" (?=[+-] (?:[0-9]|\w+\())")


class Screen:
    """Lines for a terminal. A table is never cropped or folded: that would falsify its numbers."""

    def __init__(self, colour: bool = False) -> None:
        self.colour = colour
        self.width = max(min(shutil.get_terminal_size((100, 24)).columns, WIDEST_PARAGRAPH), 40)
        self._lines: list[str] = []

    def __str__(self) -> str:
        return "\n".join(self._lines).strip("\n")

    def gap(self) -> None:
        if self._lines and self._lines[-1]:
            self._lines.append("")

    def line(self, text: str, style: str = "") -> None:
        self._lines.append(self._styled(text, style))

    def heading(self, text: str) -> None:
        self.gap()
        self.line(text, "bold")

    def paragraph(
        self, text: str | None, style: str = "", mark: str = "", mark_style: str = ""
    ) -> None:
        """`mark` starts the first line, and the others are indented to match."""
        lines = textwrap.wrap(
            text or "", self.width - len(mark), break_long_words=False, break_on_hyphens=False
        )
        for at, line in enumerate(lines):
            lead = " " * len(mark) if at else self._styled(mark, mark_style)
            self._lines.append(lead + self._styled(line, style))

    def equation(self, text: str) -> None:
        """Wrapped between terms only."""
        first, *others = BETWEEN_SUMMANDS.split(text)
        lines = ["  " + first]
        for term in others:
            if cell_len(f"{lines[-1]} {term}") > self.width:
                lines.append("     ")
            lines[-1] += f" {term}"
        for line in lines:
            self.line(line, "bold cyan")

    def mathematics(self, equality: Equality) -> None:
        self.gap()
        for line in equality.lines(self.width - len(_GAP)):
            self.line(_GAP + line, "cyan")
        self.gap()

    def table(self, table: TextTable) -> None:
        rows = [table.headings, *table.rows]
        widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
        widths[0] = min(widths[0], _WIDEST_LABEL)
        self.gap()
        for at, row in enumerate(rows):
            if table.labels and cell_len(row[0]) > widths[0]:
                self.line(_GAP + row[0])
                row = ["", *row[1:]]
            pads = (" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True))
            cells = (
                cell + pad if j < table.labels else pad + cell
                for j, (cell, pad) in enumerate(zip(row, pads, strict=True))
            )
            self.line((_GAP + _GAP.join(cells)).rstrip(), "" if at else "bold")
        self.gap()

    def _styled(self, text: str, style: str) -> str:
        if not (self.colour and style):
            return text
        from rich.style import Style

        return Style.parse(style).render(text)
