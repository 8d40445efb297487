"""The Program: a model's prediction as named steps of plain arithmetic on one row.

An undefined value spreads through every operation, as NaN, NULL or #N/A does. Besides numbers,
tables and the names of other steps, these nodes read the column that is their value:

    cell     its number
    clock    its date and time as written, in days since 1970
    offset   the offset from UTC that is written after that time, in days
    level    the place that the Lookup of that column gives it
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np

from recta.data.source import ColumnFormat
from recta.design.arithmetic import evaluate, expression, table_values
from recta.design.syntax import Node
from recta.structs import struct

READERS = ("cell", "clock", "offset", "level")


@struct
class Lookup:
    """From a column's values to places among `levels`."""

    levels: list[str]
    #: Each way of writing a level, or with a `key` each one's number.
    places: Mapping[str | float, int]
    missing: int
    other: int  #: the place of any value that is not listed
    key: Node | None = None

    @property
    def is_trimmed(self) -> bool:
        """Whether spare spaces can be dropped from a value without confusing two levels."""
        return all(level == " ".join(level.split()) for level in self.levels)


@struct
class Addend:
    """`value` times one of some `rows`: the only one, or that at `place`."""

    value: Node
    place: Node | None
    rows: np.ndarray


@dataclass
class Program:
    formula: str
    target: str
    level: float
    columns: dict[str, ColumnFormat]
    #: Those that a row may lack without losing its prediction: the weights.
    optional: list[str]
    lookups: dict[str, Lookup] = field(default_factory=dict)
    steps: dict[str, Node] = field(default_factory=dict)
    results: list[str] = field(default_factory=list)  #: the steps that a user sees
    #: The leaf `norm` is the squared norm of the sum of these.
    addends: list[Addend] = field(default_factory=list)
    #: Each remark, after the step that is 1 where it applies.
    notes: list[tuple[Node, str]] = field(default_factory=list)
    _names: dict[Node, Node] = field(default_factory=dict)
    _counts: Counter[str] = field(default_factory=Counter)

    def shared(self, node: Node, stem: str = "step") -> Node:
        """A name for a node, so that it is worked out once however often it is used."""
        if node.kind in ("number", "table", "variable"):
            return node
        if node not in self._names:
            self._counts[stem] += 1
            self._names[node] = self.named(f"{stem}_{self._counts[stem]}", node)
        return self._names[node]

    def named(self, name: str, node: Node) -> Node:
        self.steps[name] = node
        return Node("variable", name)

    def uses(self, roots: Iterable[Node]) -> Counter[str]:
        """How often each step is named by these nodes, and by the steps that they need."""
        counts, waiting = Counter[str](), list(roots)
        while waiting:
            for node in waiting.pop().walk():
                if node.kind == "variable":
                    counts[node.value] += 1
                    if counts[node.value] == 1:
                        waiting.append(self.steps[node.value])
                elif node.kind == "norm":
                    waiting += [
                        part for one in self.addends for part in (one.value, one.place) if part
                    ]
        return counts


def constant(value: float) -> Node:
    return Node("number", repr(float(value)))


def table(values: Iterable[float]) -> Node:
    return expression("values", values=values)


def call(name: str, *arguments: Node) -> Node:
    return Node("call", name, arguments)


def is_constant(node: Node, value: float | None = None) -> bool:
    return node.kind == "number" and value in (None, float(node.value))


def total(terms: Iterable[Node]) -> Node:
    return _chain("+", [term for term in terms if not is_constant(term, 0)], 0)


def product(factors: Iterable[Node]) -> Node:
    return _chain("*", [factor for factor in factors if not is_constant(factor, 1)], 1)


def _chain(operator: str, parts: list[Node], empty: float) -> Node:
    if len(parts) < 2:
        return parts[0] if parts else constant(empty)
    return Node("chain", operator * (len(parts) - 1), tuple(parts))


def simplified(node: Node) -> Node:
    """With what does not depend on the row worked out. Its children are already simplified."""
    children = node.children
    if node.kind in READERS or not children:
        return node
    if all(child.kind in ("number", "table") for child in children):
        value = float(evaluate(node, lambda leaf: np.array(math.nan)))
        return constant(value if math.isfinite(value) else math.nan)
    if node.kind == "chain" and {*node.value} in ({"*"}, {"+"}):
        return (product if "*" in node.value else total)(children)
    if node.kind == "power" and is_constant(base := children[0]) and float(base.value) > 0:
        return call("exp", product([constant(math.log(float(base.value))), children[1]]))
    if node.kind == "call" and node.value == "pick" and _is_pick(inner := children[0]):
        places, values = table_values(inner.children[1]), children[1]
        picked = evaluate(call("pick", Node("variable"), values), lambda leaf: places)
        return call("pick", inner.children[0], table(picked))
    return node


def _is_pick(node: Node) -> bool:
    return node.kind == "call" and node.value == "pick"
