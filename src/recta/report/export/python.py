"""A Python file that needs only the standard library."""

from __future__ import annotations

import ast
import re
import textwrap
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from recta.design.syntax import Node
from recta.fitting.fitted import Fitted
from recta.messages import printable, say
from recta.report.export.lowering import lowered
from recta.report.export.program import Program
from recta.report.export.translator import Code, Translator
from recta.report.numbers import level

_FILE = """\
{about}

from __future__ import annotations

import math
import operator
import re
from bisect import bisect_left
from datetime import date, datetime, timedelta

COLUMNS = {columns}


def predict(row):
    {predict_about}
    try:
{predict_steps}
    except OverflowError:
        return None


def details(row):
    {details_about}
    try:
{details_steps}
    except OverflowError:
        return dict.fromkeys({results})


{runtime}


{tables}
"""


def as_python(fitted: Fitted) -> str:
    program = lowered(fitted, PythonTranslator.OPERATIONS)
    tables, markers = dict[str, str](), fitted.origin.reading.na
    results = {name: Node("variable", name) for name in program.results}
    brief = PythonTranslator(program, [results["prediction"]], tables, markers)
    brief.lines.append(f"return _finite({brief.code(results['prediction']).text})")
    full = PythonTranslator(
        program, [*results.values(), *(test for test, _ in program.notes)], tables, markers
    )
    shown = [f"{name!r}: _finite({full.code(node).text})" for name, node in results.items()]
    notes = [f"({full.code(test).text}, {text!r})" for test, text in program.notes]
    shown.append("'note': '; '.join(text for applies, text in notes if applies == 1) or None")
    full.lines += [f"notes = [{_listed(notes)}]", f"return {{{_listed(shown)}}}"]
    about = say("This model was exported by recta, and needs only Python's standard library.")
    predict_about = say(
        "The predicted {target} for a dict of COLUMNS, or None where the model has none.",
        target=printable(program.target),
    )
    details_about = say(
        "A dict of the prediction, the ends of its {level} interval, and a note on any doubt.",
        level=level(program.level),
    )
    return (
        _FILE.format(
            about="\n".join(
                f"# {line}"
                for text in (about, "", printable(program.formula))
                for line in textwrap.wrap(text, 96) or [""]
            ),
            columns=list(program.columns),
            predict_about=repr(predict_about),
            predict_steps=textwrap.indent("\n".join(brief.lines), " " * 8),
            details_about=repr(details_about),
            details_steps=textwrap.indent("\n".join(full.lines), " " * 8),
            results=[*results, "note"],
            runtime="\n\n\n".join(_needed("\n".join(full.lines))),
            tables="\n".join(f"{name} = {text}" for text, name in tables.items()),
        ).rstrip()
        + "\n"
    )


class PythonTranslator(Translator):
    OPERATIONS = {  # noqa: RUF012
        "negate": "(-{0})",
        "divide": "_apply(operator.truediv, {0}, {1})",
        "power": "_apply(math.pow, {0}, {1})",
        **{
            name: f"_apply(math.{name}, {{0}})"
            for name in ("log", "log10", "log1p", "sqrt", "exp", "expm1", "sin", "cos", "floor")
        },
        **{part: f"_apply(_date_part, {{0}}, '{part}')" for part in ("year", "month", "day")},
        "abs": "abs({0})",
        "min": "_apply(min, {0}, {1})",
        "max": "_apply(max, {0}, {1})",
        ">": "_apply(operator.gt, {0}, {1})",
        ">=": "_apply(operator.ge, {0}, {1})",
        "==": "_apply(operator.eq, {0}, {1})",
        "otherwise": "_otherwise({0}, {1})",
        "interp": "_interp({0}, {1}, {2})",
        "rank": "_apply(bisect_left, {1}, {0})",
        "pick": "_pick({0}, {1})",
    }
    UNDEFINED = "math.nan"
    LONGEST = 4_000

    def __init__(
        self, program: Program, roots: list[Node], tables: dict[str, str], markers: tuple[str, ...]
    ) -> None:
        super().__init__(program, roots)
        self.lines: list[str] = []
        self._tables, self._markers = tables, markers

    def bind(self, code: Code, name: str) -> Code:
        self.lines.append(f"{name} = {code.text}")
        return Code(name)

    def code(self, node: Node) -> Code:
        if node.kind == "table":
            return self._table("TABLE", _tuple(self.numbers(node)))
        return super().code(node)

    def cell(self, node: Node) -> Code:
        has_comma = self.program.columns[node.value].decimal == ","
        spelling = f", {has_comma}, {self._markers!r}" if has_comma or self._markers else ""
        return self.named(Code(f"_number({self._value(node)}, {node.value!r}{spelling})"))

    def clock(self, node: Node) -> Code:
        return self.fill("_clock({0})", self._moment(node))

    def offset(self, node: Node) -> Code:
        return self.fill("_offset({0})", self._moment(node))

    def level(self, node: Node) -> Code:
        lookup = self.program.lookups[node.value]
        text = Code(f"_text({self._value(node)}, {lookup.is_trimmed})")
        key = self.code(lookup.key) if lookup.key else text
        places = self._table("LEVELS", repr(lookup.places))
        return self.named(
            self.fill(f"_place({{0}}, {{1}}, {lookup.missing}, {lookup.other})", key, places)
        )

    def norm(self, node: Node) -> Code:
        addends = []
        for one in self.program.addends:
            rows = _tuple(_tuple(self.numbers(np.trim_zeros(row, "b"))) for row in one.rows)
            place = self.code(one.place).text if one.place else "0"
            addends.append(
                f"({self.code(one.value).text}, {place}, {self._table('ROOT', rows).text})"
            )
        return self.named(Code(f"_norm({_listed(addends)})"), "norm")

    def _value(self, node: Node) -> str:
        is_optional = node.value in self.program.optional
        return f"row.get({node.value!r})" if is_optional else f"row[{node.value!r}]"

    def _moment(self, node: Node) -> Code:
        pattern = self.program.columns[node.value].date_format
        return self.named(Code(f"_moment({self._value(node)}, {node.value!r}, {pattern!r})"))

    def _table(self, stem: str, text: str) -> Code:
        return Code(self._tables.setdefault(text, f"_{stem}_{len(self._tables) + 1}"))


def _tuple(items: Iterable[str]) -> str:
    texts = list(items)
    return f"({', '.join(texts)}{',' * (len(texts) == 1)})"


def _listed(items: list[str]) -> str:
    return "".join(f"\n    {item}," for item in items) + "\n"


def _needed(steps: str) -> list[str]:
    """The source of the runtime's functions that the steps call, directly or through others."""
    source = Path(__file__).with_name("runtime.py").read_text(encoding="utf-8")
    lines = source.splitlines()
    functions = {
        node.name: "\n".join(lines[node.lineno - 1 : node.end_lineno])
        for node in ast.parse(source).body
        if isinstance(node, ast.FunctionDef)
    }
    used = set(re.findall(r"\b_\w+", steps))
    used |= {
        word for name in used & {*functions} for word in re.findall(r"\b_\w+", functions[name])
    }
    return [text for name, text in functions.items() if name in used]
