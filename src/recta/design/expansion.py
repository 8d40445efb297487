"""From a formula's tree to its terms, by R's rules."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from recta.core.summary import MAX_COLUMNS
from recta.data.source import ColumnFormat
from recta.design.arithmetic import columns_of
from recta.design.bars import absorbed_terms, check_roles
from recta.design.resolver import Resolver
from recta.design.syntax import Formula, Node, quoted
from recta.design.terms import MAX_WIDTH, Term, too_wide
from recta.design.transforms.base import Transform
from recta.design.transforms.category import Category
from recta.design.transforms.number import Number
from recta.design.transforms.registry import TRANSFORMS
from recta.errors import RectaError
from recta.messages import Message

MAX_POWER = 30
#: Crossing is refused before it starts if it would compare more pairs of terms than this.
MAX_CROSSINGS = 100_000


class Expansion(Resolver):
    """A formula's target, terms and intercept. `dot` gives the columns that `.` stands for.

    A transform reads its arguments through `name`, `measure`, `constant` and `whole`.
    """

    def __init__(
        self,
        formula: Formula,
        formats: Mapping[str, ColumnFormat],
        dot: Callable[[Number], Sequence[str]],
    ) -> None:
        super().__init__(formula, formats, TRANSFORMS)
        self._dot = dot
        self._crossings = 0
        self.intercept = True
        self.target = self._target(formula.left)
        self.terms = self._sum(formula.right, top=True)
        itself = Term((self.target,))
        if itself in self.terms and any(term.columns != itself.columns for term in self.terms):
            raise RectaError(
                "{target!r} is the target, so it cannot be a predictor too. Leave it out.",
                target=self.target.label,
            )
        self.absorbed = absorbed_terms(self, formula.absorbed)
        self.endogenous, self.instruments = list[Term](), list[Term]()
        if formula.endogenous and formula.instruments:
            self.endogenous, named = self._sum(formula.endogenous), self._sum(formula.instruments)
            check_roles(itself, self.terms, self.endogenous, named)
            self.instruments = [term for term in named if term not in self.terms]
        if not (self.terms or self.intercept or formula.after_bars):
            problem = Message("The formula has neither a predictor nor an intercept.")
            raise formula.error(formula.right, problem)

    def _target(self, node: Node) -> Number:
        if node.kind in ("chain", "dot"):
            problem = Message(
                "The left side takes one target. Put arithmetic inside I(), as in I(y / x), "
                "and a name with signs in backticks."
            )
            raise self.error(node, problem)
        if node.kind == "name" and self.formats[name := self.name(node)].kind == "text":
            problem = Message(
                "The target {column!r} holds text, and a regression predicts a number. For the "
                "chance of one level, give `recta fit` a formula whose left side is {condition}.",
                column=name,
                condition=f'I({quoted(name)} == "…")',
            )
            raise self.error(node, problem)
        return self.number(node)

    def _sum(self, node: Node, top: bool = False) -> list[Term]:
        terms: dict[Term, None] = {}
        for sign, part in node.signed_terms():
            adding = sign == "+"
            while part.kind == "negate":
                adding, part = not adding, part.children[0]
            if top and part.kind == "number" and part.value in ("0", "1"):
                self.intercept = adding == (part.value == "1")
            elif adding:
                terms.update(dict.fromkeys(self._product(part)))
            else:
                for term in self._product(part):
                    terms.pop(term, None)
            if len(terms) > MAX_WIDTH:
                raise too_wide(MAX_WIDTH)
        return list(terms)

    def _product(self, node: Node) -> list[Term]:
        if node.kind == "chain":
            if "/" in node.value:
                problem = Message("To divide, put the arithmetic inside I(), as in I(a / b).")
                raise self.error(node, problem)
            terms = self._sum(node.children[0])
            for child in node.children[1:]:
                right = self._sum(child)
                crossed = self._crossed(terms, right)
                terms = _distinct(terms + right + crossed) if node.value[0] == "*" else crossed
            return terms
        if node.kind == "group":
            return self._sum(node.children[0])
        if node.kind == "dot":
            return [Term((self._column(name),)) for name in self._dot(self.target)]
        if node.kind == "power":
            return self._power(node)
        if node.kind == "call" and node.value in TRANSFORMS:
            return [Term((transform,)) for transform in TRANSFORMS[node.value](self, node)]
        if node.kind in ("name", "number", "text"):
            return [Term((self._column(self.name(node)),))]
        return [Term((self.number(node),))]

    def _crossed(self, left: list[Term], right: list[Term]) -> list[Term]:
        self._crossings += len(left) * len(right)
        if self._crossings > MAX_CROSSINGS:
            raise too_wide()
        return _distinct(
            Term(tuple(dict.fromkeys(a.factors + b.factors))) for a in left for b in right
        )

    def _power(self, node: Node) -> list[Term]:
        base, exponent = node.children
        terms = self._sum(base)
        is_sum = any(part.kind == "dot" for part in base.walk()) or len(terms) != 1
        if not is_sum and len(terms[0].factors) == 1 and not terms[0].categories:
            return [Term((self.number(node),))]
        crossed = terms
        for _ in range(self.whole(exponent) - 1):
            crossed = _distinct(crossed + self._crossed(crossed, terms))
        return crossed

    def terms_of(self, node: Node) -> list[Term]:
        return self._sum(node)

    def whole(self, node: Node, least: int = 1, most: int = MAX_POWER) -> int:
        if node.kind != "number" or float(node.value) not in range(least, most + 1):
            problem = Message(
                "This must be a whole number from {least} to {most}.", least=least, most=most
            )
            raise self.error(node, problem)
        return int(float(node.value))

    def naming(self, call: Node) -> dict[str, Any]:
        """The label and the source of the transform that a call makes."""
        return {"label": self.source(call).replace("`", ""), "source": self.source(call)}

    def measure(self, node: Node) -> Node:
        """Arithmetic that uses some column."""
        if node.kind in ("number", "text"):
            node = replace(node, kind="name")
        if not columns_of(expression := self.arithmetic(node)):
            raise self.error(node, Message("This term uses no column."))
        return expression

    def _column(self, name: str) -> Transform:
        kind = Number if self.formats[name].kind in ("number", "date") else Category
        return kind(Node("name", name), label=name, source=quoted(name))

    def number(self, node: Node, source: str | None = None) -> Number:
        expression, power = self.measure(node), 1
        if node.kind in ("name", "number", "text"):
            return Number(expression, label=expression.value, source=quoted(expression.value))
        if expression.kind == "power" and (whole := _small_power(expression.children[1])):
            expression, power = expression.children[0], whole
        source = source or self.source(node)
        if node.kind == "call" and not node.value[0].isalpha():
            source = f"I({source})"  # a condition in plain brackets
        return Number(expression, power, label=source.replace("`", ""), source=source)


def _small_power(node: Node) -> int | None:
    whole = node.kind == "number" and float(node.value) in range(1, MAX_POWER + 1)
    return int(float(node.value)) if whole else None


def _distinct(terms: Iterable[Term]) -> list[Term]:
    distinct = list(dict.fromkeys(terms))
    if len(distinct) > MAX_COLUMNS:
        raise too_wide()
    return distinct
