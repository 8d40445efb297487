"""Tables as Markdown and LaTeX. Users' text stays text in both."""

from __future__ import annotations

import re

from recta.report.tables import TextTable

_LATEX = {
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "*": "{*}",
    "—": "---",
    "\u00a0": "~",
    **{sign: "\\" + sign for sign in "&%$#_{}"},
}


def markdown_text(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|$&~!]", r"\\\g<0>", text)


def latex_text(text: str) -> str:
    return text.translate(str.maketrans(_LATEX))


def as_markdown(table: TextTable) -> str:
    def line(cells: list[str]) -> str:
        return "| " + " | ".join(map(markdown_text, cells)) + " |\n"

    rule = [":---" if j < table.labels else "---:" for j in range(len(table.headings))]
    return "".join(map(line, [table.headings, rule, *table.rows]))


def as_latex(table: TextTable) -> str:
    def line(cells: list[str]) -> str:
        escaped = list(map(latex_text, cells))
        signed = [re.sub("^-(?=[0-9])", "$-$", cell) for cell in escaped[table.labels :]]
        return " & ".join(escaped[: table.labels] + signed) + " \\\\\n"

    alignment = "l" * table.labels + "r" * (len(table.headings) - table.labels)
    parts = [line(table.headings), "".join(map(line, table.rows))]
    return "\\hline\n".join([f"\\begin{{tabular}}{{{alignment}}}\n", *parts, "\\end{tabular}\n"])
