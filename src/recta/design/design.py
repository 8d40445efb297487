"""The Design: a model's target, terms and weights, and what was learnt of their columns."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

import polars as pl

from recta.data.source import ColumnFormat
from recta.design.encoding import Cells, Encoded, Encoder
from recta.design.expansion import Expansion
from recta.design.resolver import Resolver
from recta.design.syntax import Formula, Node, quoted
from recta.design.terms import Part, Term
from recta.design.transforms.base import Transform
from recta.design.transforms.missing import Missing
from recta.design.transforms.number import Number
from recta.structs import struct


@struct
class Design:
    target: Number
    terms: tuple[Term, ...]
    intercept: bool
    formats: Mapping[str, ColumnFormat]
    #: What stands for a missing number, by column. None when rows with missing values are dropped.
    fill: Mapping[str, float] | None = None
    weights: Number | None = None
    are_counts: bool = False  #: whether the weights are repeats, and not precisions
    #: Products of categories whose levels each have an intercept. There is then no other.
    absorbed: tuple[Term, ...] = ()
    #: Places among the terms. The instruments have sums, but no coefficients.
    endogenous: tuple[int, ...] = ()
    instruments: tuple[int, ...] = ()

    @staticmethod
    def parse(
        formula: Formula,
        formats: Mapping[str, ColumnFormat],
        dot: Callable[[Number], Sequence[str]] = lambda target: (),
    ) -> Design:
        expansion = Expansion(formula, formats, dot)
        terms = (*expansion.endogenous, *expansion.terms, *expansion.instruments)
        design = Design(
            *(expansion.target, terms, expansion.intercept and not expansion.absorbed, formats),
            absorbed=tuple(expansion.absorbed),
            endogenous=tuple(range(len(expansion.endogenous))),
            instruments=tuple(range(len(terms) - len(expansion.instruments), len(terms))),
        )
        return replace(design, formats={name: formats[name] for name in design.columns})

    @property
    def formula(self) -> str:
        """The formula with every term written out."""

        def added(terms: Iterable[Term]) -> str:
            return " + ".join(term.source for term in terms if not term.marks_gaps)

        sides = self.endogenous, self.instruments
        own = added(t for i, t in enumerate(self.terms) if i not in sides[0] + sides[1]) or "1"
        parts = [own if self.is_centred else f"{own} - 1", added(self.absorbed)]
        if self.endogenous:
            parts.append(" ~ ".join(added(self.terms[i] for i in side) for side in sides))
        return f"{self.target.source} ~ {' | '.join(filter(None, parts))}"

    @property
    def is_econometric(self) -> bool:
        """Whether it has absorbed effects or instruments, and so is fitted for its slopes."""
        return bool(self.absorbed or self.endogenous)

    @property
    def is_centred(self) -> bool:
        """Whether it has an intercept, or one for each absorbed level."""
        return self.intercept or bool(self.absorbed)

    @cached_property
    def absorbed_columns(self) -> list[str]:
        return list(dict.fromkeys(name for term in self.absorbed for name in term.columns))

    @cached_property
    def columns(self) -> list[str]:
        of_terms = self.predictors(range(len(self.terms)))
        return list(dict.fromkeys([*self.target.columns, *of_terms, *self.weight_columns]))

    @property
    def weight_columns(self) -> list[str]:
        return self.weights.columns if self.weights else []

    def predictors(self, terms: Collection[int] | None = None) -> list[str]:
        """The columns that the terms, or some of them, and the absorbed effects are made from."""
        if terms is None:
            terms = range(len(self.terms) - len(self.instruments))
        chosen = [self.terms[i] for i in sorted(terms)]
        return list(dict.fromkeys(n for term in (*chosen, *self.absorbed) for n in term.columns))

    @cached_property
    def penalised_terms(self) -> list[Term]:
        return [term for term in self.terms if term.is_penalised]

    @cached_property
    def transforms(self) -> list[Transform]:
        return list(dict.fromkeys(factor for term in self.terms for factor in term.factors))

    @cached_property
    def numeric_predictors(self) -> Collection[str]:
        """The columns that are read as numbers or dates, and not just as levels."""
        factors = [*self.transforms, *(one for term in self.absorbed for one in term.factors)]
        # A dict keeps their order, and is quick to search however many they are.
        return dict.fromkeys(name for one in factors for name in one.numeric_columns)

    @cached_property
    def compared_texts(self) -> dict[str, list[str]]:
        """The columns of text that conditions test, each with the values that they look for."""
        found: dict[str, dict[str, None]] = {}
        for node in (node for one in self.transforms for node in one.expression.walk()):
            if node.kind == "equals":
                found.setdefault(node.value, {})[node.children[0].value] = None
        return {name: list(texts) for name, texts in found.items()}

    @cached_property
    def parts(self) -> list[Part]:
        """Sums are kept by part. Where each term has one, its place is the term's."""
        return [part for i, term in enumerate(self.terms) for part in term.parts(i)]

    @cached_property
    def parts_of(self) -> list[list[int]]:
        """For each term, the places of its parts."""
        places: list[list[int]] = [[] for _ in self.terms]
        for at, part in enumerate(self.parts):
            places[part.term].append(at)
        return places

    @cached_property
    def dense_parts(self) -> list[int]:
        return [at for at, part in enumerate(self.parts) if not part.categories]

    def dense_place(self, term: int) -> int:
        """Among the dense parts, that of a term of one column."""
        return self.dense_parts.index(self.parts_of[term][0])

    def indicator(self, column: str) -> int:
        """The term that marks a filled column's gaps."""
        return self.terms.index(Term((Missing.of(column),)))

    def weighted(self, text: str, are_counts: bool, formats: Mapping[str, ColumnFormat]) -> Design:
        """This design with the weights that a column, or an expression of columns, gives."""
        source = quoted(text) if text in formats else f"I({text})"
        if text not in formats:  # so that an error shows the expression as it was typed
            typed = Formula(text, is_condition=True)
            Resolver(typed, formats).arithmetic(typed.right)
        weights = replace(
            Expansion(Formula(f"{source} ~ 1"), formats, lambda _: ()).target, label=text
        )
        known = {**self.formats, **{name: formats[name] for name in weights.columns}}
        return replace(self, formats=known, weights=weights, are_counts=are_counts)

    def filling(self, means: Mapping[str, float]) -> Design:
        """This design with missing numbers replaced by `means`, and their indicators."""
        indicators = (Term((Missing.of(name),)) for name in self.numeric_predictors)
        return replace(self, terms=tuple(dict.fromkeys((*self.terms, *indicators))), fill=means)

    def replacing(self, learnt: Mapping[Transform, Transform]) -> Design:
        """This design with some transforms exchanged for others."""
        terms = (Term(tuple(learnt.get(one, one) for one in term.factors)) for term in self.terms)
        return replace(self, terms=tuple(terms))

    def encode(
        self, frame: pl.DataFrame, terms: Collection[int] | None = None, target: bool = True
    ) -> Encoded:
        return self.encoded(self.encoder(frame), terms, target)

    def encoder(self, frame: pl.DataFrame) -> Encoder:
        return Encoder(frame, self.fill, self._multiplied)

    def encoded(self, encoder: Encoder, terms: Collection[int] | None, target: bool) -> Encoded:
        dense, cells = {}, {}
        for i in range(len(self.terms)) if terms is None else sorted(terms):
            categories = self.terms[i].categories
            combinations = encoder.combinations(categories) if categories else None
            for at in self.parts_of[i]:
                values = encoder.product(self.parts[at])
                if combinations:
                    cells[at] = Cells(*combinations, values)
                elif values is not None:
                    dense[at] = values
        response = encoder.values(self.target)[0] if target else None
        labels = [encoder.labels(term.categories) for term in self.absorbed]
        return Encoded(encoder.frame.height, dense, cells, response, encoder.undefined, labels)

    @cached_property
    def _multiplied(self) -> set[Node]:
        return {f.expression for term in self.terms if not term.is_simple for f in term.numbers}
