"""A change of formula or of method, as an edit of the text that the user typed."""

from __future__ import annotations

from recta.design.syntax import Formula
from recta.structs import struct


@struct
class Change:
    target: str | None = None
    added: str | None = None
    removed: tuple[str, ...] = ()
    method: str | None = None

    def formula(self, text: str) -> str:
        if not (self.target or self.added or self.removed):
            return text
        formula = Formula(text, max_length=float("inf"))
        target = self.target or formula.source(formula.left)
        return f"{target} ~ {self._terms(formula)}{formula.text[formula.right.span[1] :]}"

    def _terms(self, formula: Formula) -> str:
        """A term that is written out is replaced where it stands. Any other is subtracted."""
        right = formula.right
        terms = [(sign, formula.source(node)) for sign, node in right.signed_terms()]
        has_dot, place = any(node.kind == "dot" for node in right.walk()), None
        for source in self.removed:
            if ("+", source) in terms and not has_dot:
                del terms[place := terms.index(("+", source))]
            else:
                terms.append(("-", source))
        if self.added:
            terms.insert(len(terms) if place is None else place, ("+", self.added))
        return " ".join(word for term in terms for word in term).removeprefix("+ ") or "1"
