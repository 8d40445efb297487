"""The Translator: from a Program's nodes to a target's text."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from typing import ClassVar, NamedTuple

import numpy as np

from recta.design.arithmetic import table_values
from recta.design.syntax import Node
from recta.report.export.program import READERS, Program, constant, is_constant

#: A long sum is split into groups of so many terms, since parsers limit an expression's depth.
_GROUP = 40
_DEEPEST = 10


class Code(NamedTuple):
    """Text that can stand beside any operator."""

    text: str
    stage: int = 0  #: how many rounds of named steps must come before it
    depth: int = 0  #: of its brackets


class Translator(ABC):
    #: Each operation's text, with {0} and {1} for its arguments. None is the method of that name,
    #: which is given the nodes. `negate`, `power` and `divide` are operations too.
    OPERATIONS: ClassVar[Mapping[str, str | None]]
    UNDEFINED: ClassVar[str]
    #: A value is given a name if repeating it would take more letters than this.
    MOST_REPEATED: ClassVar[int] = 0
    LONGEST: ClassVar[float] = math.inf

    def __init__(self, program: Program, roots: Iterable[Node]) -> None:
        self.program, self.uses = program, program.uses(roots)
        self._steps: dict[str, Code] = {}
        self._bound: dict[str, Code] = {}

    @abstractmethod
    def bind(self, code: Code, name: str) -> Code:
        """Have the target work `code` out once, and give what then stands for it."""

    def literal(self, value: float) -> str:
        return repr(value)

    def code(self, node: Node) -> Code:
        if node.kind == "number":
            return self.number(float(node.value))
        if node.kind == "variable":
            if (name := node.value) not in self._steps:
                code = self.code(self.program.steps[name])
                self._steps[name] = self.repeated(code, self.uses[name], name)
            return self._steps[name]
        if node.kind == "chain":
            return self._chain(node)
        if node.kind in (*READERS, "norm"):
            return getattr(self, node.kind)(node)
        name = node.value if node.kind == "call" else node.kind
        if (template := self.OPERATIONS[name]) is None:
            return getattr(self, name)(*node.children)
        return self.fill(template, *map(self.code, node.children))

    def number(self, value: float) -> Code:
        if not math.isfinite(value):
            return Code(self.UNDEFINED)
        text = self.literal(abs(value))
        return Code(f"(-{text})" if value < 0 else text)

    def numbers(self, values: Node | np.ndarray) -> list[str]:
        found = table_values(values) if isinstance(values, Node) else values
        return [
            self.literal(value) if math.isfinite(value) else self.UNDEFINED
            for value in found.tolist()
        ]

    def repeated(self, code: Code, times: int, name: str = "") -> Code:
        is_worth_it = code.depth and len(code.text) * (times - 1) > self.MOST_REPEATED
        return self.named(code, name) if is_worth_it else code

    def named(self, code: Code, name: str = "") -> Code:
        if code.text not in self._bound:
            self._bound[code.text] = self.bind(code, name or f"part_{len(self._bound) + 1}")
        return self._bound[code.text]

    def fill(self, template: str, *arguments: Code) -> Code:
        codes = [self.named(code) if code.depth >= _DEEPEST else code for code in arguments]
        codes = [self.repeated(code, template.count(f"{{{at}}}")) for at, code in enumerate(codes)]
        longest_first = sorted(range(len(codes)), key=lambda at: -len(codes[at].text))
        while len(text := template.format(*(code.text for code in codes))) > self.LONGEST:
            if not longest_first:
                break
            at = longest_first.pop(0)
            codes[at] = self.named(codes[at])
        stage = max((code.stage for code in codes), default=0)
        return Code(text, stage, 1 + max((code.depth for code in codes), default=0))

    def joined(self, codes: list[Code], operators: str) -> Code:
        """`operators` has one for each code after the first."""
        if len(codes) == 1:
            return codes[0]
        if len(codes) > _GROUP and len({*operators}) == 1 and operators[0] in "+*&":
            groups = [codes[at : at + _GROUP] for at in range(0, len(codes), _GROUP)]
            codes = [self.joined(group, operators[: len(group) - 1]) for group in groups]
            return self.joined(codes, operators[: len(codes) - 1])
        rest = "".join(f" {operator} {{{at}}}" for at, operator in enumerate(operators, 1))
        return self.fill(f"({{0}}{rest})", *codes)

    def _chain(self, node: Node) -> Code:
        if "/" not in node.value:
            return self.joined([*map(self.code, node.children)], node.value)
        result = self.code(node.children[0])
        for operator, child in zip(node.value, node.children[1:], strict=True):
            is_safe = operator != "/" or (is_constant(child) and child != constant(0))
            template = f"({{0}} {operator} {{1}})" if is_safe else self.OPERATIONS["divide"]
            result = self.fill(str(template), result, self.code(child))
        return result
