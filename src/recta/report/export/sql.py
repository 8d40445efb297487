"""One SELECT that SQLite, DuckDB and PostgreSQL all run. An undefined value is NULL.

PostgreSQL stops at the log of zero or an overflow, so each such function is guarded. Named steps
go in a subquery, which adds no column to the result.
"""

from __future__ import annotations

import textwrap
from collections import defaultdict
from itertools import pairwise

from recta.design.arithmetic import table_values
from recta.design.syntax import Node
from recta.errors import RectaError
from recta.fitting.fitted import Fitted
from recta.messages import printable, say
from recta.report.export.lowering import lowered
from recta.report.export.program import Lookup, Program
from recta.report.export.translator import Code, Translator

#: PostgreSQL allows 1,664 columns in a SELECT, and SQLite 64 tables in a join.
_MOST_STEPS, _MOST_JOINS = 1_600, 60
#: More levels than this are joined as a table, since CASE tries each in turn.
_MOST_CASES = 1_000
_REAL = "CAST({} AS DOUBLE PRECISION)"


def as_sql(fitted: Fitted, table_name: str) -> str:
    program = lowered(fitted, SqlTranslator.OPERATIONS)
    translator = SqlTranslator(program)
    source = ".".join(map(_identifier, table_name.split(".")))
    lines = [f"FROM {source} AS t", *translator.joins]
    about = [
        printable(program.formula),
        say(
            "Each row of the table with its predicted {target}, or NULL where the model has none. "
            "It runs on SQLite 3.35, DuckDB and PostgreSQL 12, or later.",
            target=printable(program.target),
        ),
    ]
    if any(form.kind == "date" for form in program.columns.values()):
        about.append(say("Dates that are stored as text must be written as in 2024-01-31 09:30."))
    comments = "".join(f"-- {line}\n" for text in about for line in textwrap.wrap(text, 96))
    return (
        f"{comments}SELECT t.*,\n  {translator.prediction} AS prediction\n"
        + "\n".join(lines)
        + "\n"
    )


class SqlTranslator(Translator):
    OPERATIONS = {  # noqa: RUF012
        "negate": "(- {0})",
        "divide": "({0} / NULLIF({1}, 0))",
        "power": None,
        "log": "CASE WHEN {0} > 0 THEN LN({0}) END",
        "log10": "CASE WHEN {0} > 0 THEN LOG10({0}) END",
        "sqrt": "CASE WHEN {0} >= 0 THEN SQRT({0}) END",
        "exp": "CASE WHEN {0} < -708 THEN 0 WHEN {0} < 709.78 THEN EXP("
        + _REAL.format("{0}")
        + ") END",
        "abs": "ABS({0})",
        "sin": "SIN({0})",
        "cos": "COS({0})",
        "floor": "FLOOR({0})",
        "min": "CASE WHEN {0} < {1} THEN {0} WHEN {0} >= {1} THEN {1} END",
        "max": "CASE WHEN {0} > {1} THEN {0} WHEN {0} <= {1} THEN {1} END",
        ">": "CASE WHEN {0} > {1} THEN 1e0 WHEN {0} <= {1} THEN 0e0 END",
        ">=": "CASE WHEN {0} >= {1} THEN 1e0 WHEN {0} < {1} THEN 0e0 END",
        "==": "CASE WHEN {0} = {1} THEN 1e0 WHEN {0} <> {1} THEN 0e0 END",
        "otherwise": "COALESCE({0}, {1})",
        "interp": None,
        "rank": None,
        "pick": None,
    }
    UNDEFINED = _REAL.format("NULL")
    MOST_REPEATED = 400

    def __init__(self, program: Program) -> None:
        result = Node("variable", "prediction")
        super().__init__(program, [result])
        self.joins: list[str] = []
        self._stages: dict[int, list[str]] = defaultdict(list)
        self.prediction = self._with_steps(_REAL.format(self.code(result).text))

    def _with_steps(self, result: str) -> str:
        if sum(map(len, self._stages.values())) > _MOST_STEPS:
            raise RectaError(
                "This model has too many curved terms for one query. Export it as .py."
            )
        if not self._stages:
            return result
        stages = [
            f"  stage_{at} AS MATERIALIZED (SELECT{' *,' if at > 1 else ''}\n    "
            + ",\n    ".join(steps)
            + (f"\n  FROM stage_{at - 1})" if at > 1 else ")")
            for at, steps in sorted(self._stages.items())
        ]
        return "(WITH\n" + ",\n".join(stages) + f"\n  SELECT {result} FROM stage_{len(stages)})"

    def bind(self, code: Code, name: str) -> Code:
        # The prefix keeps a step from being taken for one of the table's own columns.
        self._stages[code.stage + 1].append(f"{code.text} AS recta_{name}")
        return Code(f"recta_{name}", code.stage + 1)

    def literal(self, value: float) -> str:
        """Without an exponent, DuckDB would take it for a decimal of few digits."""
        return text if "e" in (text := repr(value)) else text.removesuffix(".0") + "e0"

    def joined(self, codes: list[Code], operators: str) -> Code:
        if len(codes) > 2 and {*operators} == {"+"}:
            codes = [code._replace(text=f"{code.text}\n     ") for code in codes[:-1]] + codes[-1:]
        return super().joined(codes, operators)

    def cell(self, node: Node) -> Code:
        """The test leaves out NaN and infinity, and the text that SQLite allows among numbers."""
        column, largest = _column(node), _REAL.format("1e308")
        text = f"CASE WHEN {column} < {largest} THEN {_REAL.format(column)} END"
        return Code(text, depth=1)

    def clock(self, node: Node) -> Code:
        """From the date's text, which is the one form that all three engines have."""
        text = self._date_text(node)
        year, month, day, hour, minute = (
            _REAL.format(f"SUBSTR({{0}}, {start}, {size})")
            for start, size in ((1, 4), (6, 2), (9, 2), (12, 2), (15, 2))
        )
        # Years start in March, so that the leap day comes last.
        months = self.repeated(self.fill(f"(12 * {year} + {month} - 3)", text), 6)
        years = self.repeated(self.fill("FLOOR({0} / 12)", months), 5)
        second = _REAL.format("RTRIM(SUBSTR({0}, 18, LENGTH({0}) - 17 - {3}), 'Z')")
        template = (
            "((86400 * (365 * {1} + FLOOR({1} / 4) - FLOOR({1} / 100) + FLOOR({1} / 400)"
            f" + FLOOR((153 * ({{2}} - 12 * {{1}}) + 2) / 5) + {day} - 719469)"
            f" + CASE WHEN LENGTH({{0}}) >= 16 THEN 3600 * {hour} + 60 * {minute} ELSE 0 END"
            f" + CASE WHEN SUBSTR({{0}}, 17, 1) = ':' THEN {second} ELSE 0 END) / 86400)"
        )
        return self.fill(template, text, years, months, self._offset_length(text))

    def offset(self, node: Node) -> Code:
        text = self._date_text(node)
        start = "LENGTH({0}) - {1}"
        hours, minutes = (_REAL.format(f"SUBSTR({{0}}, {start} + {at}, 2)") for at in (2, 5))
        template = (
            f"CASE WHEN {{0}} LIKE '%Z' THEN 0 WHEN {{1}} > 0 THEN"
            f" CASE SUBSTR({{0}}, {start} + 1, 1) WHEN '-' THEN -1 ELSE 1 END"
            f" * (60 * {hours} + CASE WHEN {{1}} = 6 THEN {minutes} ELSE 0 END) / 1440 END"
        )
        return self.fill(template, text, self._offset_length(text))

    def _date_text(self, node: Node) -> Code:
        text = f"CAST({_column(node)} AS TEXT)"
        whole = f"CASE WHEN {text} LIKE '____-__-__%' THEN {text}"
        return self.named(Code(f"{whole} WHEN {text} LIKE '____-__' THEN {text} || '-01' END"))

    def _offset_length(self, text: Code) -> Code:
        sign = "SUBSTR({0}, LENGTH({0}) - %d, 1) IN ('+', '-')"
        template = (
            f"CASE WHEN LENGTH({{0}}) < 19 THEN 0 WHEN {sign % 5} THEN 6 WHEN {sign % 2} THEN 3"
        )
        return self.named(self.fill(template + " ELSE 0 END", text))

    def power(self, base: Node, exponent: Node) -> Code:
        template = "POWER({0}, {1})"
        if not (exponent.kind == "number" and float(exponent.value) in range(1, 1_000)):
            is_defined = "{0} > 0 OR ({0} = 0 AND {1} >= 0) OR ({0} < 0 AND {1} = FLOOR({1}))"
            template = f"CASE WHEN {is_defined} THEN {template} END"
        return self.fill(template, self.code(base), self.code(exponent))

    def interp(self, x: Node, knots: Node, values: Node) -> Code:
        points = list(zip(*(table_values(one).tolist() for one in (knots, values)), strict=True))

        def text(value: float) -> str:
            return self.number(value).text

        cases = [f"WHEN {{0}} <= {text(points[0][0])} THEN {text(points[0][1])}"]
        for (left, low), (right, high) in pairwise(points):
            if right > left:
                line = (
                    f"{text(low)} + {text((high - low) / (right - left))} * ({{0}} - {text(left)})"
                )
                cases.append(f"WHEN {{0}} <= {text(right)} THEN {line}")
        cases.append(f"WHEN {{0}} IS NOT NULL THEN {text(points[-1][1])}")
        return self.fill(f"CASE {' '.join(cases)} END", self.code(x))

    def rank(self, x: Node, breaks: Node) -> Code:
        ends = self.numbers(breaks)
        cases = " ".join(f"WHEN {{0}} <= {end} THEN {at}e0" for at, end in enumerate(ends))
        return self.fill(
            f"CASE {cases} WHEN {{0}} IS NOT NULL THEN {len(ends)}e0 END", self.code(x)
        )

    def pick(self, place: Node, values: Node) -> Code:
        texts = self.numbers(values)
        if place.kind != "level":
            cases = {str(at): text for at, text in enumerate(texts)}
            return self._case(self.code(place), cases, self.UNDEFINED)
        lookup = self.program.lookups[place.value]
        missing, other = texts[lookup.missing], texts[lookup.other]
        cases = {self._key_text(key): texts[at] for key, at in lookup.places.items()}
        cases = {key: text for key, text in cases.items() if text != other}
        is_long = len(cases) > _MOST_CASES and len(self.joins) < _MOST_JOINS
        key = self._key(place, lookup, for_joining=is_long)
        write = self._joined_table if is_long and not key.stage else self._case
        found = write(key, cases, other)
        if missing == other or not lookup.key:
            return found
        return self.fill(f"CASE WHEN {{0}} IS NULL THEN {missing} ELSE {{1}} END", key, found)

    def _key(self, place: Node, lookup: Lookup, for_joining: bool = False) -> Code:
        if lookup.key is None:
            text = f"COALESCE(CAST({_column(place)} AS TEXT), '')"
            return Code(f"TRIM({text})" if lookup.is_trimmed else text, depth=1)
        # A join cannot see the steps, so it reads the column itself.
        step = self.program.steps.get(lookup.key.value, lookup.key)
        return self.cell(step) if for_joining and step.kind == "cell" else self.code(lookup.key)

    def _key_text(self, key: str | float) -> str:
        return _quoted(key, "'") if isinstance(key, str) else self.literal(key)

    def _case(self, key: Code, cases: dict[str, str], other: str) -> Code:
        # DuckDB works the key out again for each case.
        key = self.repeated(key, len(cases) // 2)
        listed = "".join(f" WHEN {k} THEN {text}" for k, text in cases.items() if text != other)
        if not listed:
            return Code(other, depth=1)
        ending = "" if other == self.UNDEFINED else f" ELSE {other}"
        return Code(f"CASE {key.text}{listed}{ending} END", key.stage, key.depth + 1)

    def _joined_table(self, key: Code, cases: dict[str, str], other: str) -> Code:
        name, ((level, value), *rest) = f"recta_levels_{len(self.joins) + 1}", cases.items()
        rows = ",\n  ".join(f"({level}, {value})" for level, value in rest)
        first = f"SELECT {level} AS recta_level, {_REAL.format(value)} AS recta_value"
        self.joins.append(
            f"LEFT JOIN ({first} UNION ALL VALUES\n  {rows}\n) AS {name}"
            f" ON {name}.recta_level = {key.text}"
        )
        text = f"CASE WHEN {name}.recta_level IS NULL THEN {other} ELSE {name}.recta_value END"
        return Code(text, depth=1)


def _column(node: Node) -> str:
    """SQLite would take a bare name that it does not know for a piece of text."""
    return f"t.{_identifier(node.value)}"


def _identifier(name: str) -> str:
    if not name:
        raise RectaError("SQL cannot name a table or a column with no name.")
    return _quoted(name, '"')


def _quoted(text: str, mark: str) -> str:
    if "\0" in text:
        raise RectaError("{name!r} has a NUL character, which SQL cannot hold.", name=text)
    return mark + text.replace(mark, mark * 2) + mark
