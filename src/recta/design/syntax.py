"""A formula's text as a tree. The tree is data: nothing in it is ever run as code."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import field
from functools import partial

from recta.errors import RectaError
from recta.messages import Message
from recta.passwords import without_passwords
from recta.structs import struct

MAX_LENGTH = 100_000
MAX_DEPTH = 32

_WORD = r"""[^\s\x00-\x1f+\-−*/^:~(),=`"'<>|&!;{}\[\]%$@\\]"""
_NUMBER = r"(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"
_TOKEN = re.compile(
    rf"""\s*(?:(?P<number>{_NUMBER}(?!{_WORD}))|(?P<word>{_WORD}+)|(?P<name>`(?:[^`]|``)+`)
    |(?P<text>"[^"]*"|'[^']*')|(?P<sign>\*\*|[<>=!]=|&&|\|\||[+\-−*/^:~(),=<>&|!])
    |(?P<other>\S)|(?P<end>\Z))""",
    re.VERBOSE,
)
_LEVELS = (("+", "-"), ("*", "/"), (":",))
_SYNONYMS = {"**": "^", "−": "-", "&&": "&", "||": "|"}
COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")


@struct
class Node:
    """`kind` is name, number, text, dot, call, keyword, negate, power, chain or group.

    `value` is the name, the function, or a chain's operators, one between each two children.
    A comparison or a logical operator is a call of its sign.
    """

    kind: str
    value: str = ""
    children: tuple[Node, ...] = ()
    span: tuple[int, int] = field(default=(0, 0), compare=False)

    def walk(self) -> Iterator[Node]:
        yield self
        for child in self.children:
            yield from child.walk()

    def signed_terms(self) -> list[tuple[str, Node]]:
        """A sum's terms, each with its + or -. Anything else is one term."""
        if self.kind == "chain" and self.value[0] in "+-":
            return list(zip("+" + self.value, self.children, strict=True))
        return [("+", self)]


def quoted(name: str) -> str:
    """A column's name as a formula writes it."""
    plain = re.fullmatch(f"{_WORD}+", name) and not re.fullmatch(rf"{_NUMBER}|\.", name)
    return name if plain else "`" + name.replace("`", "``") + "`"


class Formula:
    """`target ~ terms | absorbed | endogenous ~ instruments`, parsed. `right` has the terms.

    A condition has no `~`, and is its `right` alone.
    """

    absorbed: Node | None = None
    endogenous: Node | None = None
    instruments: Node | None = None

    def __init__(
        self, text: str, max_length: float = MAX_LENGTH, is_condition: bool = False
    ) -> None:
        if len(text) > max_length:
            raise RectaError(
                "The formula is longer than the limit of {limit:,} characters. "
                "Write `.` for all the columns.",
                limit=MAX_LENGTH,
            )
        self.text = unicodedata.normalize("NFC", text).strip()
        self._tokens = list(self._read_tokens())
        self._at = self._depth = 0
        if is_condition:
            self.left = self.right = self._argument()
            self._expect("end")
            return
        if not any(token.kind == "~" for token in self._tokens):
            raise RectaError(
                "The formula {formula!r} has no `~`. Write the target, `~` and the predictors, "
                'as in "price ~ m2".',
                formula=without_passwords(self.text)[:80],
            )
        self.left = self._chain()
        self._expect("~")
        self.right = self._chain()
        self._read_bars()
        self._expect("end")

    @property
    def after_bars(self) -> list[Node]:
        return [side for side in (self.absorbed, self.endogenous, self.instruments) if side]

    def adding(self, terms: str) -> str:
        """The text with more after its terms, such as " + x"."""
        end = self.right.span[1]
        return self.text[:end] + terms + self.text[end:]

    @property
    def names(self) -> list[str]:
        """The words that may name columns."""
        sides = self.left, self.right, *self.after_bars
        return [n.value for side in sides for n in side.walk() if n.kind == "name"]

    def source(self, node: Node) -> str:
        return self.text[slice(*node.span)]

    def error(self, node: Node, problem: Message) -> RectaError:
        """An error that shows the formula, with a mark under the node."""
        start, stop = node.span
        first = max(start - 40, 0)
        return RectaError(
            "{problem}\n  {formula}\n  {mark}",
            problem=problem,
            formula=re.sub(r"\s", " ", self.text[first : first + 76]),
            mark=" " * (start - first) + "^" * min(max(stop - start, 1), 36),
            position=start + 1,
            **{k: v for k, v in problem.fields.items() if k in ("column", "nearest")},
        )

    def _read_bars(self) -> None:
        while self._next.kind == "|":
            bar, part = self._take(), self._chain()
            if self._next.kind == "~" and not self.endogenous:
                self._take()
                self.endogenous, self.instruments = part, self._chain()
            elif self.after_bars:
                problem = Message(
                    "The parts of a formula come once each, in this order: "
                    "`y ~ x | effects | endogenous ~ instruments`."
                )
                raise self.error(bar, problem)
            elif (part.kind, part.value) != ("number", "0"):  # which is how R's lfe writes none
                self.absorbed = part

    def _read_tokens(self) -> Iterator[Node]:
        for found in _TOKEN.finditer(self.text):
            kind = str(found.lastgroup)
            value, span = found[kind], found.span(kind)
            if kind == "sign":
                kind = _SYNONYMS.get(value, value)
            elif kind == "name":
                value = value[1:-1].replace("``", "`")
            elif kind == "text":
                value = value[1:-1]
            yield Node(kind, value, span=span)

    @property
    def _next(self) -> Node:
        return self._tokens[self._at]

    def _take(self) -> Node:
        self._at += 1
        return self._tokens[self._at - 1]

    def _node(self, kind: str, value: str, children: list[Node], start: Node) -> Node:
        span = (start.span[0], self._tokens[self._at - 1].span[1])
        return Node(kind, value, tuple(children), span)

    def _expect(self, kind: str) -> None:
        if self._next.kind == kind:
            self._at += 1
        elif self._next.kind == "end":
            raise self.error(self._next, Message("The formula lacks a closing `)`."))
        elif self._next.kind in ("word", "name", "number"):
            problem = Message(
                "An operator such as `+` is missing here. A name with spaces goes in backticks."
            )
            raise self.error(self._next, problem)
        else:
            raise self._unexpected()

    def _unexpected(self) -> RectaError:
        if self._next.kind == "=":
            return self.error(self._next, Message("To compare, write == with two signs."))
        if self._next.kind in COMPARISONS:
            problem = Message(
                "A comparison goes in I(), as in I(age > 40), and two are joined by & or |. "
                "A name with such signs goes in backticks."
            )
            return self.error(self._next, problem)
        if self._next.kind == "end":
            return self.error(self._next, Message("The formula ends where a column was expected."))
        problem = Message(
            "{found!r} was not expected here. A name with such signs goes in backticks.",
            found=self.source(self._next),
        )
        return self.error(self._next, problem)

    def _condition(self, sign: str = "|") -> Node:
        """Inside brackets, where `|` means "or" and does not part the formula."""
        operand = self._comparison if sign == "&" else partial(self._condition, "&")
        children = [operand()]
        while self._next.kind == sign:
            self._take()
            children.append(operand())
        return self._joined(sign, children)

    def _joined(self, sign: str, nodes: list[Node]) -> Node:
        """In halves, so that a long list of alternatives stays shallow."""
        if not (half := len(nodes) // 2):
            return nodes[0]
        sides = self._joined(sign, nodes[:half]), self._joined(sign, nodes[half:])
        return Node("call", sign, sides, (nodes[0].span[0], nodes[-1].span[1]))

    def _comparison(self) -> Node:
        negation = self._take() if self._next.kind == "!" else None
        node = self._chain()
        if self._next.kind in COMPARISONS:
            node = self._node("call", self._take().kind, [node, self._chain()], node)
        return self._node("call", "!", [node], negation) if negation else node

    def _chain(self, level: int = 0) -> Node:
        if level == len(_LEVELS):
            return self._signed()
        children, operators = [self._chain(level + 1)], []
        while self._next.kind in _LEVELS[level]:
            operators.append(self._take().kind)
            children.append(self._chain(level + 1))
        if not operators:
            return children[0]
        return self._node("chain", "".join(operators), children, children[0])

    def _signed(self) -> Node:
        self._depth += 1
        if self._depth > MAX_DEPTH:
            problem = Message("The formula nests deeper than {limit} levels.", limit=MAX_DEPTH)
            raise self.error(self._next, problem)
        if self._next.kind in ("+", "-"):
            sign, node = self._take(), self._signed()
            node = self._node("negate", "", [node], sign) if sign.kind == "-" else node
        else:
            node = self._atom()
            if self._next.kind == "^":
                self._take()
                node = self._node("power", "", [node, self._signed()], node)
        self._depth -= 1
        return node

    def _atom(self) -> Node:
        if self._next.kind not in ("(", "word", "name", "number", "text"):
            raise self._unexpected()
        token = self._take()
        if token.kind == "(":
            inner = self._condition()
            self._expect(")")
            return self._node("group", "", [inner], token)
        if token.kind != "word":
            return token
        if self._next.kind != "(":
            return Node("dot" if token.value == "." else "name", token.value, span=token.span)
        self._take()
        arguments = [self._argument()]
        while self._next.kind == ",":
            self._take()
            arguments.append(self._argument())
        self._expect(")")
        return self._node("call", token.value, arguments, token)

    def _argument(self) -> Node:
        if self._next.kind == "word" and self._tokens[self._at + 1].kind == "=":
            name, _ = self._take(), self._take()
            return self._node("keyword", name.value, [self._chain()], name)
        return self._condition()
