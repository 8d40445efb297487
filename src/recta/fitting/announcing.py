"""Telling a source how some formulas will use its columns, before anything is read."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from recta.data.source import Source
from recta.design.syntax import Formula, Node
from recta.errors import folded


def announce(source: Source, formulas: Sequence[Formula]) -> None:
    source.look_for([name for formula in formulas for name in formula.names])
    if any(node.kind == "dot" for formula in formulas for node in formula.right.walk()):
        source.expect(source.formats)
    computed = {
        folded(name)
        for formula in formulas
        for side in filter(
            None, (formula.left, formula.right, formula.endogenous, formula.instruments)
        )
        for name in _computed(side, side is formula.left)
    }
    source.prefer_numbers([name for name in source.formats if folded(name) in computed])


def _computed(node: Node, in_arithmetic: bool) -> Iterator[str]:
    """The names that can only stand for numbers."""
    if node.kind == "name" and in_arithmetic:
        yield node.value
    is_function = node.kind == "call" and node.value.isidentifier()
    if not (is_function and node.value == "C") and all(c.kind != "text" for c in node.children):
        for child in node.children:
            is_base = node.kind == "power" and child.kind == "name"
            yield from _computed(child, in_arithmetic or is_function or is_base)
