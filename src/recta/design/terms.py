"""From a formula's tree to its terms, by R's rules."""

from __future__ import annotations

import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

from recta.core.summary import MAX_COLUMNS
from recta.data.source import ColumnFormat
from recta.design.arithmetic import FUNCTIONS
from recta.design.syntax import Formula, Node, quoted
from recta.errors import RectaError, nearest, unknown_column
from recta.messages import Message

MAX_POWER = 30
#: Crossing is refused before it starts if it would compare more pairs of terms than this.
MAX_CROSSINGS = 100_000


@dataclass(frozen=True)
class Factor:
    """One multiplicand of a term: a number to a power, a category, or "this column is missing"."""

    expression: Node
    kind: Literal["number", "category", "missing"]
    power: int = 1
    label: str = field(default="", compare=False)
    source: str = field(default="", compare=False)  #: as a formula writes it
    reference: str | None = field(default=None, compare=False)

    @staticmethod
    def missing(column: str) -> Factor:
        return Factor(Node("name", column), "missing", label=f"{column}[missing]")

    @property
    def columns(self) -> list[str]:
        return [node.value for node in self.expression.walk() if node.kind == "name"]

    @property
    def column(self) -> str | None:
        """The column, if the factor is just that column."""
        return self.expression.value if self.expression.kind == "name" and self.power == 1 else None


@dataclass(frozen=True, eq=False)
class Term:
    """A product of factors. Their order shows in the label and nowhere else."""

    factors: tuple[Factor, ...]

    @cached_property
    def key(self) -> frozenset[Factor]:
        return frozenset(self.factors)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Term) and self.key == other.key

    def __hash__(self) -> int:
        return hash(self.key)

    @property
    def label(self) -> str:
        return ":".join(factor.label for factor in self.factors)

    @property
    def source(self) -> str:
        return ":".join(factor.source for factor in self.factors)

    @cached_property
    def categories(self) -> tuple[Factor, ...]:
        return tuple(factor for factor in self.factors if factor.kind == "category")

    @cached_property
    def numbers(self) -> tuple[Factor, ...]:
        return tuple(factor for factor in self.factors if factor.kind != "category")

    @cached_property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(name for factor in self.factors for name in factor.columns))

    @property
    def is_simple(self) -> bool:
        """Whether it is neither an interaction nor a power."""
        return len(self.factors) == 1 and self.factors[0].power == 1

    def builds_on(self, other: Term) -> bool:
        """Whether `other` is a margin or a lower power of this term, as x is of x:z and x^2."""
        return self != other and all(
            any(
                (mine.expression, mine.kind) == (theirs.expression, theirs.kind)
                and mine.power >= theirs.power
                for mine in self.factors
            )
            for theirs in other.factors
        )

    def needs(self, other: Term) -> bool:
        """Whether a model with this term should have `other`: a margin, or what marks its gaps."""
        first = other.factors[0]
        marks_gaps = first.kind == "missing" and first.columns[0] in self.columns
        return self != other and (marks_gaps or self.builds_on(other))


def find_column(name: str, columns: Iterable[str]) -> str:
    """The column of that name, or the only one that differs from it in case or spacing alone."""
    if name in columns:
        return name
    words = unicodedata.normalize("NFC", name).casefold().split()
    alike = [column for column in columns if column.casefold().split() == words]
    if len(alike) != 1:
        raise unknown_column(name, columns)
    return alike[0]


def too_wide() -> RectaError:
    return RectaError(
        "The model would have more than {limit:,} columns, which is the limit. "
        "Use fewer predictors, levels or interactions.",
        limit=MAX_COLUMNS,
    )


class Expansion:
    """A formula's target, terms and intercept. `dot` gives the columns that `.` stands for."""

    def __init__(
        self,
        formula: Formula,
        formats: Mapping[str, ColumnFormat],
        dot: Callable[[Factor], Sequence[str]],
    ) -> None:
        self._formula, self._formats, self._dot = formula, formats, dot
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
        if not self.terms and not self.intercept:
            problem = Message("The formula has neither a predictor nor an intercept.")
            raise formula.error(formula.right, problem)

    def _target(self, node: Node) -> Factor:
        if node.kind in ("chain", "dot"):
            problem = Message(
                "The left side takes one target. Put arithmetic inside I(), as in I(y / x), "
                "and a name with signs in backticks."
            )
            raise self._formula.error(node, problem)
        return self._number(node)

    def _sum(self, node: Node, top: bool = False) -> list[Term]:
        is_sum = node.kind == "chain" and node.value[0] in "+-"
        signs, parts = ("+" + node.value, node.children) if is_sum else ("+", (node,))
        terms: dict[Term, None] = {}
        for sign, part in zip(signs, parts, strict=True):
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
            if len(terms) > MAX_COLUMNS:
                raise too_wide()
        return list(terms)

    def _product(self, node: Node) -> list[Term]:
        if node.kind == "chain":
            if "/" in node.value:
                problem = Message("To divide, put the arithmetic inside I(), as in I(a / b).")
                raise self._formula.error(node, problem)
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
        if node.kind == "call" and node.value == "poly":
            return self._polynomial(node)
        if node.kind == "call" and node.value == "C":
            return [Term((self._category(node),))]
        if node.kind in ("name", "number", "text"):
            return [Term((self._column(self._name(node)),))]
        return [Term((self._number(node),))]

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
            return [Term((self._number(node),))]
        crossed = terms
        for _ in range(self._whole(exponent) - 1):
            crossed = _distinct(crossed + self._crossed(crossed, terms))
        return crossed

    def _polynomial(self, node: Node) -> list[Term]:
        given = [
            child for child in node.children if (child.kind, child.value) != ("keyword", "raw")
        ]
        if len(given) != 2:
            problem = Message("poly takes a column and a degree, as in poly(x, 3).")
            raise self._formula.error(node, problem)
        base, degree = self._number(given[0]), given[1]
        if (degree.kind, degree.value) == ("keyword", "degree"):
            degree = degree.children[0]
        is_flag = base.column and self._formats[base.column].kind == "boolean"
        if is_flag or given[0].kind not in ("name", "call", "number", "text"):
            base = replace(base, label=f"I({base.label})", source=f"I({base.source})")
        elif base.power > 1:
            raise self._formula.error(node, Message("Give poly a column, not a power of one."))
        powers = [
            self._number(Formula(f"y ~ {base.source}^{power}").right, f"{base.source}^{power}")
            for power in range(2, self._whole(degree) + 1)
        ]
        return [Term((factor,)) for factor in (base, *powers)]

    def _whole(self, node: Node) -> int:
        power = _small_power(node)
        if power is None:
            problem = Message("This must be a whole number from 1 to {limit}.", limit=MAX_POWER)
            raise self._formula.error(node, problem)
        return power

    def _category(self, node: Node) -> Factor:
        column, *options = node.children
        reference = None
        if len(options) == 1 and (options[0].kind, options[0].value) == ("keyword", "ref"):
            level = options.pop().children[0]
            reference = (
                level.value if level.kind in ("text", "name") else self._formula.source(level)
            )
        if options or column.kind not in ("name", "number", "text"):
            problem = Message('C takes a column and perhaps a level: C(x) or C(x, ref="b").')
            raise self._formula.error(node, problem)
        name = self._name(column)
        return Factor(
            Node("name", name), "category", 1, name, self._formula.source(node), reference
        )

    def _name(self, node: Node) -> str:
        try:
            return find_column(node.value, self._formats)
        except RectaError as unknown:
            problem = unknown.message
            if node.kind == "number":
                problem = Message(
                    "A number cannot be a term. Put arithmetic inside I(), as in I(2 * x)."
                )
            raise self._formula.error(node, problem) from None

    def _column(self, name: str) -> Factor:
        is_number = self._formats[name].kind in ("number", "date")
        return Factor(
            Node("name", name), "number" if is_number else "category", 1, name, quoted(name)
        )

    def _number(self, node: Node, source: str | None = None) -> Factor:
        if node.kind in ("number", "text"):
            node = replace(node, kind="name")
        expression, power = self._arithmetic(node), 1
        if expression.kind == "power" and (whole := _small_power(expression.children[1])):
            expression, power = expression.children[0], whole
        if not any(part.kind == "name" for part in expression.walk()):
            raise self._formula.error(node, Message("This term uses no column."))
        if node.kind == "name":
            return Factor(expression, "number", 1, expression.value, quoted(expression.value))
        source = source or self._formula.source(node)
        return Factor(expression, "number", power, source.replace("`", ""), source)

    def _arithmetic(self, node: Node) -> Node:
        """The node with its names resolved, and without the brackets that its shape now holds."""
        if node.kind == "name":
            name = self._name(node)
            if self._formats[name].kind == "text":
                problem = Message(
                    "Column {column!r} holds text, and a number is needed here.", column=name
                )
                raise self._formula.error(node, problem)
            return Node("name", name)
        if node.kind == "call":
            self._check_call(node)
        elif node.kind in ("dot", "text", "keyword") or ":" in node.value:
            raise self._formula.error(node, Message("This cannot be part of arithmetic."))
        children = tuple(self._arithmetic(child) for child in node.children)
        if node.kind == "group" or (node.kind, node.value) == ("call", "I"):
            return children[0]
        return Node(node.kind, node.value, children)

    def _check_call(self, node: Node) -> None:
        known = [*FUNCTIONS, "I", "poly", "C"]
        meant = {"ln": "log", "factor": "C", "as.factor": "C"}.get(node.value)
        if node.value in ("poly", "C"):
            problem = Message("This cannot be part of arithmetic.")
        elif node.value in known:
            if len(node.children) == 1:
                return
            problem = Message("{function!r} takes one argument.", function=node.value)
        elif meant := meant or nearest(node.value, known):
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
        raise self._formula.error(node, problem)


def _small_power(node: Node) -> int | None:
    whole = node.kind == "number" and float(node.value) in range(1, MAX_POWER + 1)
    return int(float(node.value)) if whole else None


def _distinct(terms: Iterable[Term]) -> list[Term]:
    distinct = list(dict.fromkeys(terms))
    if len(distinct) > MAX_COLUMNS:
        raise too_wide()
    return distinct
