"""From evidence to formats: each column's kind, decimal mark and order of day and month.

An option comes first, then the column's own cells, then the rest of the table and what a model
learnt, and last the habit of that kind of file. What none of them settles stays None.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from recta.data.dates import DAY_FIRST, MONTH_FIRST
from recta.data.evidence import Evidence
from recta.data.source import ColumnFormat, Kind, ReadOptions

_MOST_DISTINCT_TYPOS = 3
_MOST_TYPOS = 0.1
_MOST_BANDED_LEVELS = 12


@dataclass(frozen=True)
class Judge:
    options: ReadOptions
    known: Mapping[str, ColumnFormat]
    #: Whether 95.500 is an ordinary decimal here when nothing says otherwise, as between commas.
    point_is_usual: bool

    def formats(self, table: Mapping[str, Evidence]) -> dict[str, ColumnFormat]:
        kinds = {
            name: self.known[name].kind if name in self.known else _kind(evidence)
            for name, evidence in table.items()
        }
        marks = {name: _own_mark(table[name]) for name in table if kinds[name] == "number"}
        orders = {name: _own_order(table[name]) for name in table if kinds[name] == "date"}
        other_marks = self._fallbacks(marks, {n: f.decimal for n, f in self.known.items()})
        other_orders = self._fallbacks(orders, {n: f.date_format for n, f in self.known.items()})
        point_shown = "." in marks.values()

        def judged(name: str, evidence: Evidence) -> ColumnFormat:
            if name in marks:
                return ColumnFormat("number", self._mark(evidence, other_marks[name], point_shown))
            if name in orders:
                return ColumnFormat("date", date_format=self._order(evidence, other_orders[name]))
            return ColumnFormat(kinds[name])

        return {name: judged(name, evidence) for name, evidence in table.items()}

    def wants_more(self, name: str, evidence: Evidence, judged: ColumnFormat) -> bool:
        """Whether rows further down could change the column's format."""
        if evidence.empty:
            return name not in self.known
        if judged.kind == "date":
            return evidence.doubtful_order > 0 and _own_order(evidence) is None
        if judged.kind != "number" or self.options.decimal or _own_mark(evidence):
            return False
        # Where the mark is taken as decimal, a later cell that disagrees is an error, not a guess.
        grouped = {".": evidence.doubtful_comma, ",": evidence.doubtful_point}
        return grouped.get(judged.decimal or "", evidence.doubtful_numbers) > 0

    def _fallbacks(
        self, own: Mapping[str, str | None], learnt: Mapping[str, str | None]
    ) -> dict[str, str | None]:
        """For each column, the spelling to assume where its own cells show none.

        That is the one that the other columns agree on, unless they show that the table is
        spelled as in training, where columns may have differed.
        """
        shown = {name: spelling for name, spelling in own.items() if spelling}
        spellings = set(shown.values())
        shared = spellings.pop() if len(spellings) == 1 else None
        if any(learnt.get(name) == spelling for name, spelling in shown.items()):
            return {name: learnt.get(name) or shared for name in own}
        return {name: shared or learnt.get(name) for name in own}

    def _mark(self, evidence: Evidence, fallback: str | None, point_shown: bool) -> str | None:
        own = _own_mark(evidence)
        if not evidence.doubtful_numbers:
            mixed = evidence.point and evidence.comma
            if mixed or (own and self.options.decimal not in (None, own)):
                return None  # Every cell so far speaks for itself.
        if chosen := self.options.decimal or own:
            return chosen
        if not evidence.doubtful_comma:
            # Money has two decimals, so 95.500 € is no ordinary decimal even between commas.
            money = (
                evidence.doubtful_point
                and evidence.numbers > evidence.undecorated + evidence.percents
            )
            return fallback or ("." if self.point_is_usual and not money else None)
        # Training on 0.25 does not show that 1,250 between semicolons is a thousand and more.
        unfounded = fallback == "." and not point_shown and not self.point_is_usual
        return None if unfounded else fallback

    def _order(self, evidence: Evidence, fallback: str | None) -> str | None:
        usual = DAY_FIRST if 0 < evidence.dotted == evidence.doubtful_order else None
        return self.options.date_format or _own_order(evidence) or fallback or usual


def is_ambiguous(evidence: Evidence, judged: ColumnFormat) -> bool:
    if judged.kind == "number":
        return judged.decimal is None and evidence.doubtful_numbers > 0
    return judged.kind == "date" and judged.date_format is None and evidence.doubtful_order > 0


def _kind(evidence: Evidence) -> Kind:
    """The kind that most cells have, if the others are few enough to be mistakes."""
    values = evidence.filled - evidence.markers - evidence.labels
    if not values:
        return "text" if evidence.labels else "number"
    counts: dict[Kind, int] = {
        "date": evidence.dates,
        "number": evidence.numbers,
        "boolean": evidence.booleans,
    }
    kind = max(counts, key=lambda kind: counts[kind])
    fitting, others = counts[kind], values - counts[kind]
    if not others:
        return "text" if evidence.labels > fitting else kind
    if kind == "boolean" or not fitting:
        return "text"
    if evidence.bands == others and evidence.distinct_numbers <= _MOST_BANDED_LEVELS:
        return "text"
    distinct_others = evidence.distinct_words + others - evidence.words
    measured = evidence.distinct_numbers >= 5 * distinct_others
    few_kinds = distinct_others <= _MOST_DISTINCT_TYPOS and (fitting > others or measured)
    return kind if few_kinds or others <= _MOST_TYPOS * values else "text"


def _own_mark(evidence: Evidence) -> str | None:
    if evidence.point or evidence.comma:
        return "." if evidence.point >= evidence.comma else ","
    return None


def _own_order(evidence: Evidence) -> str | None:
    if evidence.day_first or evidence.month_first:
        return DAY_FIRST if evidence.day_first >= evidence.month_first else MONTH_FIRST
    return None
