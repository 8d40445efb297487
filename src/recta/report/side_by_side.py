"""Several models' coefficients in one table, as a paper prints them."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from recta.fitting.fitted import Fitted
from recta.inference.coefficients import Coefficient
from recta.messages import number, printable, say
from recta.report import wording
from recta.report.econometric import instruments_sentence
from recta.report.exports import as_latex, as_markdown, latex_text, markdown_text
from recta.report.numbers import UNDEFINED, figure, fixed
from recta.report.screen import Screen
from recta.report.tables import TextTable, coefficient_name
from recta.structs import struct

_STARS = {"***": 0.01, "**": 0.05, "*": 0.1}


@struct
class PaperCell:
    """A spreadsheet gets the value, in a format that shows it as the text does."""

    text: str = ""
    value: float | None = None
    sheet_format: str = "General"


class PaperTable:
    """In the present language."""

    def __init__(self, fits: Sequence[Fitted]) -> None:
        self.fits = fits
        self.headings = ["", *(f"({at})" for at in range(1, len(fits) + 1))]
        targets = [PaperCell(printable(fit.model.design.target.label)) for fit in fits]
        self.top = [(say("Target"), targets), *self._coefficients()]
        self.bottom = [row for row in self._facts() if any(cell.text for cell in row[1])]

    @property
    def text_table(self) -> TextTable:
        rows = [[label, *(cell.text for cell in cells)] for label, cells in self.top + self.bottom]
        return TextTable(self.headings, rows)

    @property
    def notes(self) -> list[str]:
        """On the brackets and stars, and on each method and kind of error with its models."""
        sources: dict[str, list[str]] = {}
        for heading, fit in zip(self.headings[1:], self.fits, strict=True):
            for source in filter(
                None, [_method(fit), instruments_sentence(fit), _source_of_errors(fit)]
            ):
                sources.setdefault(source, []).append(heading)
        notes = [
            source if len(models) == len(self.fits) else f"{', '.join(models)}: {source}"
            for source, models in sources.items()
        ]
        stars = "; ".join(f"{mark} p < {number(limit)}" for mark, limit in _STARS.items())
        key = say("Standard errors are in brackets. {stars}.", stars=stars)
        return [key, *notes] if any(fit.model.covariance for fit in self.fits) else notes

    def show(self, screen: Screen) -> None:
        table = self.text_table
        # Room for the stars keeps the digits in line.
        rows = [[label, *map(_padded, cells)] for label, *cells in [table.headings, *table.rows]]
        rows.insert(len(self.top) + 1, [""] * len(self.headings))
        screen.table(TextTable(rows[0], rows[1:]))
        for note in self.notes:
            screen.paragraph(note, "dim", "  ")

    def as_markdown(self) -> str:
        notes = " ".join(markdown_text(note.replace("`", "")) for note in self.notes)
        return f"{as_markdown(self.text_table)}\n{notes}".rstrip() + "\n"

    def as_latex(self) -> str:
        *lines, end = as_latex(self.text_table).splitlines()
        lines.insert(-1 - len(self.bottom), r"\hline")
        lines += [
            rf"\multicolumn{{{len(self.headings)}}}{{p{{0.7\linewidth}}}}"
            rf"{{\footnotesize {latex_text(note.replace('`', ''))}}} \\"
            for note in self.notes
        ]
        return re.sub(
            r"(?<=\d)(?:\{\*\})+(?= [&\\])",
            lambda stars: "$^{" + "*" * stars[0].count("*") + "}$",
            "\n".join([*lines, end, ""]),
        )

    def write_workbook(self, path: Path) -> None:
        from xlsxwriter import Workbook

        rows = [("", list(map(PaperCell, self.headings[1:]))), *self.top, *self.bottom]
        ruled = (0, len(self.top), len(rows) - 1)
        with path.open("wb") as file, Workbook(file, {"in_memory": True}) as book:
            sheet = book.add_worksheet()
            for at, (label, cells) in enumerate(rows):
                rule = {"bottom": int(at in ruled)}
                sheet.write_string(at, 0, label, book.add_format(rule))
                for column, cell in enumerate(cells, 1):
                    style = book.add_format(
                        {"align": "center", "num_format": cell.sheet_format, **rule}
                    )
                    if cell.value is None:
                        sheet.write_string(at, column, cell.text, style)
                    else:
                        sheet.write_number(at, column, cell.value, style)
            for at, note in enumerate(self.notes, len(rows)):
                sheet.write_string(at, 0, note.replace("`", ""))
            sheet.set_column(0, 0, 2 + min(max(len(label) for label, _ in rows), 60))
            sheet.set_column(1, len(self.fits), 16)

    def _coefficients(self) -> Iterator[tuple[str, list[PaperCell]]]:
        models = [{one.term: one for one in fit.coefficients} for fit in self.fits]
        for term in dict.fromkeys(term for model in models for term in model):
            found = [model.get(term) for model in models]
            yield coefficient_name(term), list(map(_estimate, found))
            if any(one and one.std_error is not None for one in found):
                yield "", list(map(_error, found))

    def _facts(self) -> Iterator[tuple[str, list[PaperCell]]]:
        absorbed = [{term.label for term in fit.model.design.absorbed} for fit in self.fits]
        labels = (term.label for fit in self.fits for term in fit.model.design.absorbed)
        for label in dict.fromkeys(labels):
            cells = [PaperCell(say("Yes") if label in some else say("No")) for some in absorbed]
            yield say("{column} effects", column=printable(label)), cells
        stages = [
            {
                one.term: one.robust_f_statistic or one.f_statistic
                for one in fit.instruments.first_stage
            }
            if fit.instruments
            else {}
            for fit in self.fits
        ]
        for term in dict.fromkeys(term for stage in stages for term in stage):
            cells = [_figure(stage[term]) if term in stage else PaperCell() for stage in stages]
            yield say("First-stage F of {term}", term=printable(term)), cells
        scores = [fit.train for fit in self.fits]
        yield say("Rows"), [PaperCell(number(one.n, ","), one.n, "#,##0") for one in scores]
        yield "R²", [_share(one.r2 if one.r2_centred else None) for one in scores]
        yield say("Uncentred R²"), [_share(None if one.r2_centred else one.r2) for one in scores]
        yield say("Within R²"), [_share(one.within_r2) for one in scores]


def _method(fit: Fitted) -> str | None:
    is_usual = fit.model.estimator.is_plain and not fit.instruments
    return None if is_usual else f"{wording.method_name(fit)}."


def _source_of_errors(fit: Fitted) -> str | None:
    if fit.robust:
        return say(
            "Standard errors are classical, though the errors are of unequal size. --se hc3 allows "
            "for that."
        )
    return wording.errors_name(fit)


def _estimate(coefficient: Coefficient | None) -> PaperCell:
    if coefficient is None:
        return PaperCell()
    p = 1.0 if coefficient.p_value is None else coefficient.p_value
    return _figure(coefficient.estimate, after=next((s for s in _STARS if p < _STARS[s]), ""))


def _error(coefficient: Coefficient | None) -> PaperCell:
    if coefficient is None or coefficient.std_error is None:
        return PaperCell()
    return _figure(coefficient.std_error, "(", ")")


def _figure(value: float | None, before: str = "", after: str = "") -> PaperCell:
    if value is None:
        return PaperCell(UNDEFINED)
    text = figure(value)
    decimals = max(3 - int(f"{value:e}".partition("e")[2]), 0)
    shape = "0.000E+00" if "e" in text else f"#,##0.{'0' * decimals}".rstrip(".")
    marks = [f'"{mark}"' if mark else "" for mark in (before, after)]
    return PaperCell(before + text + after, value, shape.join(marks))


def _share(value: float | None) -> PaperCell:
    return PaperCell() if value is None else PaperCell(fixed(value), value, "0.000")


def _padded(text: str) -> str:
    return text + " " * max(3 - (len(text) - len(text.rstrip("*)"))), 0)
