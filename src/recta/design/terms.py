"""Terms, which are products of transforms, and their parts."""

from __future__ import annotations

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import product

from recta.core.summary import MAX_COLUMNS
from recta.design.transforms.base import Categorical, Numeric, Transform
from recta.errors import RectaError, unknown_column
from recta.structs import struct

#: The most columns of a table that has fewer rows, and so is fitted without a summary.
MAX_WIDTH = 100_000


@struct
class Part:
    """One column from each of a term's numeric transforms, multiplied, with its categories.

    A spline of four columns is a term of four parts.
    """

    term: int
    numbers: tuple[tuple[Numeric, int], ...]
    categories: tuple[Categorical, ...]


@struct(eq=False)
class Term:
    """A product of transforms. Their order shows in the label and nowhere else."""

    factors: tuple[Transform, ...]

    @cached_property
    def key(self) -> frozenset[Transform]:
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
    def categories(self) -> tuple[Categorical, ...]:
        return tuple(factor for factor in self.factors if isinstance(factor, Categorical))

    @cached_property
    def numbers(self) -> tuple[Numeric, ...]:
        return tuple(factor for factor in self.factors if isinstance(factor, Numeric))

    @cached_property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(name for factor in self.factors for name in factor.columns))

    @cached_property
    def is_simple(self) -> bool:
        """Whether it is one category or one column of numbers, and no power."""
        is_single = len(self.factors) == 1 and all(len(one.names) == 1 for one in self.numbers)
        return is_single and not self.is_penalised and getattr(self.factors[0], "power", 1) == 1

    @property
    def column(self) -> str | None:
        """The column, if the term is just that column of numbers."""
        return self.numbers[0].column if self.numbers and self.is_simple else None

    @property
    def marks_gaps(self) -> bool:
        return any(factor.marks_gaps for factor in self.numbers)

    @property
    def is_penalised(self) -> bool:
        return any(factor.is_penalised for factor in self.factors)

    def parts(self, place: int) -> list[Part]:
        choices = ([(one, at) for at in range(len(one.names))] for one in reversed(self.numbers))
        # The first transform varies fastest, as in R.
        return [Part(place, chosen[::-1], self.categories) for chosen in product(*choices)]

    def builds_on(self, other: Term) -> bool:
        """Whether `other` is a margin or a lower power of this term, as x is of x:z and x^2."""
        return self != other and all(
            any(mine.builds_on(theirs) for mine in self.factors) for theirs in other.factors
        )

    def needs(self, other: Term) -> bool:
        """Whether a model with this term should have `other`: a margin, or what marks its gaps."""
        marks_gaps = other.marks_gaps and other.columns[0] in self.columns
        return self != other and (marks_gaps or self.builds_on(other))


def requirements(terms: Sequence[Term]) -> list[list[int]]:
    """For each term, the places of those that it `needs`. They share a column with it."""
    having = defaultdict(list)
    for at, term in enumerate(terms):
        for column in term.columns:
            having[column].append(at)
    related = (sorted({at for column in term.columns for at in having[column]}) for term in terms)
    return [
        [at for at in places if term.needs(terms[at])]
        for term, places in zip(terms, related, strict=True)
    ]


def find_column(name: str, columns: Iterable[str]) -> str:
    """The column of that name, or the only one that differs from it in case or spacing alone."""
    if name in columns:
        return name
    words = unicodedata.normalize("NFC", name).casefold().split()
    alike = [column for column in columns if column.casefold().split() == words]
    if len(alike) != 1:
        raise unknown_column(name, columns)
    return alike[0]


def too_wide(limit: int = MAX_COLUMNS) -> RectaError:
    return RectaError(
        "The model would have more than {limit:,} columns, which is the limit. "
        "Use fewer predictors, levels or interactions.",
        limit=limit,
    )
