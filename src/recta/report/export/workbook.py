"""A workbook whose formulas predict each row that is typed or pasted. Undefined is an error value.

The first sheet has the model's columns, the results, and then the steps in hidden columns. Levels,
notes and tables of numbers are cells of another sheet, so no formula holds any of the user's text.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import xlsxwriter
from xlsxwriter.utility import xl_col_to_name, xl_range_abs
from xlsxwriter.worksheet import Worksheet

from recta.design.arithmetic import table_values
from recta.design.levels import MISSING_LEVEL
from recta.design.syntax import Node
from recta.errors import RectaError
from recta.fitting.fitted import Fitted
from recta.messages import say
from recta.model.plan import level_value
from recta.report import cases
from recta.report.export.lowering import lowered
from recta.report.export.program import Program
from recta.report.export.translator import Code, Translator
from recta.report.numbers import level

#: In a formula, the number of its own row.
_ROW = "§"
_TABLES = "model"
#: Excel's limits, and the day from which its calendar is right.
_LONGEST_FORMULA, _MOST_COLUMNS, _MOST_ROWS, _LONGEST_TEXT = 8_192, 16_384, 1_048_576, 32_767
_EPOCH, _FIRST_DAY = 25_569, 61
_MOST_CELLS = 3_000_000
#: The rows that come with formulas: as many as so many letters of formulas allow.
_ROWS, _LETTERS = (100, 1_000), 8_000_000


class WorkbookTranslator(Translator):
    OPERATIONS = {  # noqa: RUF012
        "negate": "(-{0})",
        "divide": "({0}/{1})",
        "power": "POWER({0},{1})",
        "log": "LN({0})",
        **{name: name.upper() + "({0})" for name in ("log10", "sqrt", "exp", "abs", "sin", "cos")},
        "floor": "INT({0})",
        **{part: f"{part.upper()}(INT({{0}})+{_EPOCH})" for part in ("year", "month", "day")},
        "min": "MIN({0},{1})",
        "max": "MAX({0},{1})",
        ">": "IF({0}>{1},1,0)",
        ">=": "IF({0}>={1},1,0)",
        "==": "IF({0}={1},1,0)",
        "otherwise": "IFERROR({0},{1})",
        "rank": "SUMPRODUCT(--({1}<{0}))",
        "pick": "INDEX({1},{0}+1)",
    }
    UNDEFINED = "NA()"
    LONGEST = 6_000  # a row's number is longer than its mark

    def __init__(self, program: Program) -> None:
        results = [Node("variable", name) for name in program.results]
        super().__init__(program, [*results, *(test for test, _ in program.notes)])
        #: The hidden columns, each with its name, and the other sheet's columns.
        self.steps: list[tuple[str, str]] = []
        self.tables: list[Sequence[str | float]] = []
        self._ranges: dict[tuple[str | float, ...], Code] = {}
        self._first_step = len(program.columns) + len(results) + 1
        last = xl_col_to_name(max(len(program.columns) - 1, 0))
        self._is_blank = self.named(
            Code(f"COUNTA($A{_ROW}:${last}{_ROW})=0" if program.columns else "FALSE"), "blank"
        )
        self.results = [self._shown(self.code(node)) for node in results]
        self.results.append(self._shown(self._notes()))

    def bind(self, code: Code, name: str) -> Code:
        self.steps.append((name, code.text))
        return Code(f"${xl_col_to_name(self._first_step + len(self.steps) - 1)}{_ROW}")

    def literal(self, value: float) -> str:
        return repr(value).removesuffix(".0").upper()

    def code(self, node: Node) -> Code:
        return (
            self.listed(table_values(node).tolist()) if node.kind == "table" else super().code(node)
        )

    def listed(self, values: Sequence[str | float]) -> Code:
        if (key := tuple(values)) not in self._ranges:
            self._ranges[key] = self._block([values])
        return self._ranges[key]

    def cell(self, node: Node) -> Code:
        cell = self._input(node)
        return Code(f'IF(ISNUMBER({cell}),{cell},IF(TRIM({cell})="",NA(),VALUE({cell})))', depth=1)

    def clock(self, node: Node) -> Code:
        """Whole milliseconds, so that an hour's start does not fall into the hour before."""
        return self.fill(f"(ROUND(({{0}}-{_EPOCH})*86400000,0)/86400000)", self.cell(node))

    def offset(self, node: Node) -> Code:
        return Code(self.UNDEFINED)  # a spreadsheet's times have none

    def level(self, node: Node) -> Code:
        """MATCH would ignore case, and take * and ? for wildcards."""
        lookup = self.program.lookups[node.value]
        places = self.listed([at - lookup.other for at in lookup.places.values()])
        if lookup.key:
            key, matches = self.code(lookup.key), "({1}={0})"
        else:
            text = f'{self._input(node)}&""'
            key, matches = Code(f"TRIM({text})" if lookup.is_trimmed else text), 'EXACT({1}&"",{0})'
        found = f"{lookup.other}+SUMPRODUCT({matches}*{{2}})"
        template = f"IF(ISERROR({{0}}),{lookup.missing},{found})"
        return self.named(self.fill(template, key, self.listed([*lookup.places]), places))

    def norm(self, node: Node) -> Code:
        dense = [one for one in self.program.addends if one.place is None]
        keyed = [(one.value, one.place, one.rows) for one in self.program.addends if one.place]
        values = [self.code(one.value) for one in dense]
        cells = [self.bind(value, "column").text for value in values]  # side by side, for MMULT
        root = self._block(np.vstack([one.rows for one in dense]).T.tolist())
        terms = [f"MMULT({cells[0]}:{cells[-1]},{root.text})"]
        for value, place, rows in keyed:
            at, times = (self.repeated(self.code(one), 2).text for one in (place, value))
            terms.append(f"{times}*INDEX({self._block(rows.T.tolist()).text},{at}+1,0)")
        return self.named(Code(f"SUMPRODUCT(({'+'.join(terms)})^2)"), "norm")

    def _input(self, node: Node) -> str:
        return f"${xl_col_to_name(list(self.program.columns).index(node.value))}{_ROW}"

    def _block(self, columns: Sequence[Sequence[str | float]]) -> Code:
        start = len(self.tables)
        self.tables += columns
        cells = xl_range_abs(0, start, len(columns[0]) - 1, len(self.tables) - 1)
        return Code(f"{_TABLES}!{cells}")

    def _notes(self) -> Code:
        if not (notes := self.program.notes):
            return Code('""')
        texts = self.listed([f"; {text}" for _, text in notes])
        parts = [
            self.fill(f'IF(IFERROR({{0}},0)=1,INDEX({{1}},{at}),"")', self.code(test), texts)
            for at, (test, _) in enumerate(notes, 1)
        ]
        return self.fill("MID({0},3,2000)", self.joined(parts, "&" * (len(parts) - 1)))

    def _shown(self, code: Code) -> str:
        return self.fill('IF({0},"",IFERROR({1},""))', self._is_blank, code).text


class _PlainSheet(Worksheet):
    def _prepare_formula(self, formula: str, expand_future_functions: bool = False) -> str:
        """No formula has a newer function, and looking for those takes most of the time."""
        return formula.removeprefix("=")


def write_workbook(fitted: Fitted, path: Path) -> None:
    program = lowered(fitted, WorkbookTranslator.OPERATIONS)
    translator = WorkbookTranslator(program)
    choices = {
        name: translator.listed(levels).text
        for name in program.lookups
        if (levels := _choices(program, name))
    }
    formulas = [*translator.results, *(text for _, text in translator.steps)]
    _check(fitted, program, formulas, translator.tables)
    rows = int(np.clip(_LETTERS // sum(map(len, formulas)) // 100 * 100, *_ROWS))
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet(say("predict"), _PlainSheet)
        _write_columns(book, sheet, fitted, program, choices, rows)
        _write_formulas(book, sheet, program, translator, rows)
        _write_about(book, book.add_worksheet(say("about")), program, rows)
        tables = book.add_worksheet(_TABLES)
        for column, values in enumerate(translator.tables):
            for row, value in enumerate(values):
                _write(tables, row, column, value)


def _choices(program: Program, name: str) -> Sequence[str | float]:
    lookup = program.lookups[name]
    if program.columns[name].kind == "date":
        return []
    return (
        [*lookup.places] if lookup.key else [one for one in lookup.levels if one != MISSING_LEVEL]
    )


def _check(
    fitted: Fitted, program: Program, formulas: list[str], tables: list[Sequence[str | float]]
) -> None:
    for name, form in program.columns.items():
        first = fitted.model.profile.ranges.get(name, (0.0, 0.0))[0]
        if form.kind == "date" and first + _EPOCH < _FIRST_DAY:
            raise RectaError(
                "{column!r} has dates before March 1900, which Excel cannot hold. "
                "Export the model as .sql or .py.",
                column=name,
            )
        if name in program.lookups and max(map(len, program.lookups[name].levels)) > _LONGEST_TEXT:
            raise RectaError("{column!r} has a level that is too long for a cell.", column=name)
    if (
        max(len(text) + 3 * text.count(_ROW) for text in formulas) >= _LONGEST_FORMULA
        or max(len(program.columns) + len(formulas), len(tables)) > _MOST_COLUMNS
        or max(map(len, tables), default=0) > _MOST_ROWS
        or sum(map(len, tables)) > _MOST_CELLS
    ):
        raise RectaError("This model is too large for a workbook. Export it as .sql or .py.")


def _write_columns(
    book: Any, sheet: Any, fitted: Fitted, program: Program, choices: Mapping[str, str], rows: int
) -> None:
    """Their names and lists, and a typical case to start from."""
    heading = book.add_format({"bold": True, "bottom": 1, "bg_color": "#FFF2CC"})
    example = cases.round_case(fitted)
    for at, (name, form) in enumerate(program.columns.items()):
        lookup = program.lookups.get(name)
        is_text = lookup is not None and lookup.key is None
        ends = fitted.model.profile.ranges.get(name, ())
        dates = "yyyy-mm-dd hh:mm" if any(end % 1 for end in ends) else "yyyy-mm-dd"
        spelling = "@" if is_text else dates if form.kind == "date" else "General"
        width = min(max(len(name) + 2, 16 if is_text or form.kind == "date" else 10), 32)
        sheet.set_column(at, at, width, book.add_format({"num_format": spelling}))
        sheet.write_string(0, at, name, heading)
        if name in choices:
            rule = {"validate": "list", "source": f"={choices[name]}", "error_type": "warning"}
            sheet.data_validation(1, at, rows, at, rule)
        if (value := example.get(name)) is None or value == MISSING_LEVEL:
            continue
        if is_text:
            value = value if isinstance(value, str) else str(value >= 0.5).lower()
        elif isinstance(value, str):
            value = level_value(fitted.model, name, value)
        _write(sheet, 1, at, value + _EPOCH if form.kind == "date" else value)  # type: ignore[operator]
    sheet.freeze_panes(1, 0)


def _write_formulas(
    book: Any, sheet: Any, program: Program, translator: WorkbookTranslator, rows: int
) -> None:
    heading = book.add_format({"bold": True, "bottom": 1, "bg_color": "#DDEBF7"})
    first, shown = len(program.columns), [*program.results, "note"]
    steps = [(f"recta_{name}", text) for name, text in translator.steps]
    for at, (name, text) in enumerate(
        [*zip(shown, translator.results, strict=True), *steps], first
    ):
        sheet.write_string(0, at, name, heading)
        for row in range(1, rows + 1):
            # Without a stored value, a spreadsheet works each one out as it opens the file.
            sheet.write_formula(row, at, text.replace(_ROW, str(row + 1)), None, "")
    last = first + len(shown) - 1
    sheet.set_column(first, last - 1, 14)
    sheet.set_column(last, last, 70)
    sheet.set_column(last + 1, last + len(steps), None, None, {"hidden": True})


def _write_about(book: Any, sheet: Any, program: Program, rows: int) -> None:
    lines = [
        program.formula[:_LONGEST_TEXT],
        say(
            "On the first sheet, type a case or paste rows under the yellow headings, in that "
            "order of columns. The blue columns then give the predicted {target}.",
            target=program.target,
        ),
        say(
            "The first case is made of typical values. An empty prediction means that the model "
            "has none for that row."
        ),
        say(
            "There are formulas for {n:,} rows. For more, copy a whole row, which has hidden "
            "columns too, and paste it below.",
            n=rows,
        ),
    ]
    if "lower" in program.results:
        about = say(
            "About {level} of such cases should fall from lower to upper.",
            level=level(program.level),
        )
        lines.insert(2, about)
    sheet.set_column(0, 0, 110, book.add_format({"text_wrap": True, "valign": "top"}))
    for row, line in enumerate(lines):
        sheet.write_string(2 * row, 0, line)


def _write(sheet: Any, row: int, column: int, value: str | float) -> None:
    if isinstance(value, str):
        sheet.write_string(row, column, value)
    elif math.isfinite(value):
        sheet.write_number(row, column, value)
    else:
        sheet.write_formula(row, column, "NA()", None, "#N/A")
