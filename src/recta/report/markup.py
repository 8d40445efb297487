"""The terminal's paragraphs and tables as HTML, for notebooks and for the page."""

from __future__ import annotations

import re
from html import escape
from pathlib import Path

from recta.messages import language
from recta.report.notation import Equality
from recta.report.screen import BETWEEN_SUMMANDS, Screen
from recta.report.tables import TextTable

_QUOTED = re.compile(r"(?<!\w)`(.+?)`(?![\w`])")
_OPTION = re.compile(r"(?<![\w-])--[a-z][a-z0-9-]*")
_CLASSES = {"bold": "strong", "dim": "dim"}


def prose(text: str) -> str:
    """Escaped text, with the names that it has in backticks as code."""
    return _QUOTED.sub(r"<code>\1</code>", _with_whole_options(text))


def command_line(text: str) -> str:
    return f'<pre class="command">{_with_whole_options(text.strip())}</pre>'


def _with_whole_options(text: str) -> str:
    """Escaped, and so that no line breaks at the hyphens of an option."""
    return _OPTION.sub(r'<span class="option">\g<0></span>', escape(text))


def asset(name: str) -> str:
    return (Path(__file__).parent / "page" / name).read_text(encoding="utf-8")


class HtmlScreen(Screen):
    def gap(self) -> None:
        """Margins do this."""

    def heading(self, text: str) -> None:
        self._lines.append(f"<h3>{escape(text)}</h3>")

    def line(self, text: str, style: str = "") -> None:
        self._lines.append(command_line(text))

    def paragraph(
        self, text: str | None, style: str = "", mark: str = "", mark_style: str = ""
    ) -> None:
        if text:
            kind = "warning" if mark_style else _CLASSES.get(style, "plain")
            # A bold line is a formula or a title, whose backticks are the user's own.
            self._lines.append(
                f'<p class="{kind}">{escape(text) if style == "bold" else prose(text)}</p>'
            )

    def equation(self, text: str) -> None:
        terms = (f"<span>{_breakable(term)}</span>" for term in BETWEEN_SUMMANDS.split(text))
        self._lines.append(f'<p class="equation">{" ".join(terms)}</p>')

    def mathematics(self, equality: Equality) -> None:
        self._lines.append(f'<div class="mathematics">{equality.mathml()}</div>')

    def table(self, table: TextTable) -> None:
        def row(cells: list[str], tag: str) -> str:
            opening = [f'<{tag} class="label">'] * table.labels + [f"<{tag}>"] * len(cells)
            pairs = zip(opening, map(_breakable, cells), strict=False)
            return "<tr>" + "".join(f"{start}{cell}</{tag}>" for start, cell in pairs) + "</tr>"

        body = "".join(row(cells, "td") for cells in table.rows)
        self._lines.append(
            f'<div class="table"><table><thead>{row(table.headings, "th")}</thead>'
            f"<tbody>{body}</tbody></table></div>"
        )

    def for_notebook(self) -> str:
        # Those classes keep a notebook from typesetting what lies between two dollar signs.
        return (
            f'<div class="recta tex2jax_ignore mathjax_ignore" lang="{language()}">'
            f"<style>{asset('parts.css')}</style>{self}</div>"
        )


def _breakable(text: str) -> str:
    """Escaped text which, if too long for a phone, breaks between factors and not inside one."""
    return re.sub("(?<=[·:])", "<wbr>", escape(text)) if len(text) > 24 else escape(text)
