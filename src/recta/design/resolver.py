"""From arithmetic as it was typed to an expression of a table's columns."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping
from datetime import datetime

from recta.data.source import ColumnFormat
from recta.design import calendar
from recta.design.arithmetic import FUNCTIONS, expression
from recta.design.syntax import COMPARISONS, Formula, Node
from recta.design.terms import find_column
from recta.errors import RectaError, nearest
from recta.messages import Message

_CONSTANTS = {"pi": math.pi, "true": 1.0, "TRUE": 1.0, "True": 1.0}
_CONSTANTS |= {"false": 0.0, "FALSE": 0.0, "False": 0.0}
_LOGIC = ("&", "|", "!")
_OTHER_NAMES = {"ln": "log", "factor": "C", "as.factor": "C", "te": "s", "wday": "weekday"}


def condition(text: str, formats: Mapping[str, ColumnFormat]) -> Node:
    """An expression that is 1 where `text` holds, 0 where not, and NaN where a gap hides it."""
    formula = Formula(text, is_condition=True)
    return Resolver(formula, formats).condition(formula.right)


class Resolver:
    """`terms` are the functions that make whole terms, and so cannot be part of arithmetic."""

    def __init__(
        self, formula: Formula, formats: Mapping[str, ColumnFormat], terms: Collection[str] = ()
    ) -> None:
        self.formats, self._terms = formats, terms
        self.error, self.source = formula.error, formula.source

    def name(self, node: Node) -> str:
        try:
            return find_column(node.value, self.formats)
        except RectaError as unknown:
            problem = unknown.message
            if node.kind == "number":
                problem = Message(
                    "A number cannot be a term. Put arithmetic inside I(), as in I(2 * x)."
                )
            raise self.error(node, problem) from None

    def arithmetic(self, node: Node) -> Node:
        """The node with its names resolved, and without the brackets that its shape now holds."""
        if self._is_constant(node):
            return expression("k", k=_CONSTANTS[node.value])
        if node.kind == "name":
            name = self.name(node)
            if self.formats[name].kind == "text":
                problem = Message(
                    "Column {column!r} holds text, and a number is needed here.", column=name
                )
                raise self.error(node, problem)
            return Node("name", name)
        if node.kind == "keyword":
            raise self.error(node, Message("To compare, write == with two signs."))
        if node.kind in ("dot", "text") or ":" in node.value:
            raise self.error(node, Message("This cannot be part of arithmetic."))
        if node.kind == "call":
            if node.value in COMPARISONS:
                return self._comparison(node)
            if node.value in _LOGIC:
                sides = tuple(map(self.condition, node.children))
                return _negated(*sides) if node.value == "!" else Node("call", node.value, sides)
            self._check_call(node)
            if node.value in calendar.PARTS:
                return calendar.part(node.value, self.clock(node))
        children = tuple(map(self.arithmetic, node.children))
        if node.kind == "group" or (node.kind, node.value) == ("call", "I"):
            return children[0]
        return Node(node.kind, node.value, children)

    def condition(self, node: Node) -> Node:
        if node.kind == "group":
            return self.condition(node.children[0])
        format = self._format(node)
        is_test = node.kind == "call" and node.value in (*COMPARISONS, *_LOGIC)
        if not (is_test or (format and format.kind == "boolean")):
            problem = Message(
                'A condition is needed here, such as age > 40 or city == "Lima". '
                "Each side of & and | is a whole condition."
            )
            raise self.error(node, problem)
        return self.arithmetic(node)

    def clock(self, call: Node) -> Node:
        """The first argument of a call, a column of dates, as its own zone's clocks showed it."""
        format = self._format(argument := call.children[0])
        if not format or format.kind != "date":
            problem = Message("{function!r} needs a column of dates.", function=call.value)
            raise self.error(argument, problem)
        return calendar.on_the_clock(self.arithmetic(argument), format.time_zone)

    def constant(self, node: Node, beside: Node) -> float:
        """A number or, to go with a column of dates, a date in quotes."""
        format = self._format(beside)
        is_date = format is not None and format.kind == "date"
        text = node.value if node.kind == "text" else self.source(node).replace(" ", "")
        try:
            if format and is_date and node.kind == "text":
                return calendar.days(datetime.fromisoformat(text), format.time_zone)
            if not is_date and math.isfinite(value := _number(text)):
                return value
        except ValueError:
            pass
        if is_date:
            raise self.error(node, Message('Write a date here, in quotes, as in "2024-12-31".'))
        raise self.error(node, Message("A number is needed here."))

    def _comparison(self, node: Node) -> Node:
        sign, (left, right) = node.value, node.children
        if sign in ("<", "<="):
            sign, left, right = sign.replace("<", ">"), right, left
        for column, other in ((left, right), (right, left)):
            if (format := self._format(column)) and format.kind == "text":
                return self._text_comparison(node, self.name(column), other)
        sides = self._side(left, right), self._side(right, left)
        if sign == "!=":
            return _negated(Node("call", "==", sides))
        return Node("call", sign, sides)

    def _side(self, node: Node, other: Node) -> Node:
        format = self._format(other)
        # Unquoted, 2024-12-31 would be a subtraction, and 2024 a day in 1975.
        is_bare_date = format and format.kind == "date" and not _names_a_column(node)
        if node.kind == "text" or is_bare_date:
            return expression("k", k=self.constant(node, other))
        return self.arithmetic(node)

    def _text_comparison(self, node: Node, column: str, other: Node) -> Node:
        if node.value not in ("==", "!=") or other.kind not in ("text", "number"):
            problem = Message(
                "Column {column!r} holds text. Compare it by == or != with a value in quotes.",
                column=column,
            )
            raise self.error(node, problem)
        equals = Node("equals", column, (Node("text", other.value),))
        return equals if node.value == "==" else _negated(equals)

    def _format(self, node: Node) -> ColumnFormat | None:
        if node.kind != "name" or self._is_constant(node):
            return None
        return self.formats[self.name(node)]

    def _is_constant(self, node: Node) -> bool:
        if node.kind != "name" or node.value not in _CONSTANTS:
            return False
        return node.value not in self.formats

    def _check_call(self, node: Node) -> None:
        simple = [*FUNCTIONS, "I", *calendar.PARTS]
        known = list(dict.fromkeys([*simple, *self._terms]))
        if node.value in simple:
            if len(node.children) == 1:
                return
            problem = Message("{function!r} takes one argument.", function=node.value)
        elif node.value in known:
            problem = Message("This cannot be part of arithmetic.")
        elif (meant := _OTHER_NAMES.get(node.value) or nearest(node.value, known)) in known:
            problem = Message(
                "There is no function {function!r}. Did you mean {nearest!r}?",
                function=node.value,
                nearest=meant,
            )
        else:
            problem = Message(
                "There is no function {function!r}. The functions are {known}. "
                "A name with brackets goes in backticks.",
                function=node.value,
                known=", ".join(known),
            )
        raise self.error(node, problem)


def _negated(test: Node) -> Node:
    return expression("1 - test", test=test)


def _number(text: str) -> float:
    return _CONSTANTS[text] if text in _CONSTANTS else float(text.replace("−", "-"))


def _names_a_column(node: Node) -> bool:
    return any(part.kind == "name" for part in node.walk())
