"""From census to formats: each column's kind, decimal mark and order of day and month.

An option comes first, then the column's own cells, then the rest of the table and what a model
learnt, and last the habit of that kind of file. What none of them settles stays None.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from recta.data.infer.census import Census
from recta.data.infer.dates import DAY_FIRST, MONTH_FIRST
from recta.data.read_options import ReadOptions
from recta.data.source import ColumnFormat, Kind

_MOST_DISTINCT_TYPOS = 3
_MOST_TYPOS = 0.1
_MOST_BANDED_LEVELS = 12


@dataclass(frozen=True)
class Judge:
    options: ReadOptions
    known: Mapping[str, ColumnFormat]
    #: The decimal mark that goes with this kind of file: a point between commas, a comma between
    #: semicolons. Only a point is usual enough to be assumed.
    usual_mark: str | None
    #: Whether text is quoted and a missing value is not, as R writes them.
    quotes_text: bool = False

    def formats(self, table: Mapping[str, Census]) -> dict[str, ColumnFormat]:
        kinds = {
            name: self.known[name].kind if name in self.known else _kind(census)
            for name, census in table.items()
        }
        marks = {name: _own_mark(table[name]) for name in table if kinds[name] == "number"}
        orders = {name: _own_order(table[name]) for name in table if kinds[name] == "date"}
        other_marks = self._fallbacks(marks, {n: f.decimal for n, f in self.known.items()})
        other_orders = self._fallbacks(orders, {n: f.date_format for n, f in self.known.items()})
        shown_marks = set(marks.values())
        uses_na = any(census.na and kinds[name] != "text" for name, census in table.items())

        def judged(name: str, census: Census) -> ColumnFormat:
            learnt = self.known.get(name, ColumnFormat(kinds[name]))
            if name in marks:
                mark = self._mark(census, other_marks[name], shown_marks)
                percent = _percent(census, learnt)
                currency = learnt.currency or next(iter(census.currencies), None)
                return ColumnFormat("number", mark, percent=percent, currency=currency)
            if learnt.codes:
                return learnt
            if kinds[name] == "text":
                missing = self.quotes_text or _na_is_missing(census, learnt, uses_na)
                return ColumnFormat("text", na_is_missing=missing)
            if name in orders:
                return ColumnFormat("date", date_format=self._order(census, other_orders[name]))
            return ColumnFormat(kinds[name])

        return {name: judged(name, census) for name, census in table.items()}

    def may_not_be_text(self, name: str, census: Census) -> bool:
        """Whether a column's few words could yet prove to be strays among numbers or dates."""
        return name not in self.known and census.distinct_words <= _MOST_DISTINCT_TYPOS

    def may_miss_na(self, name: str, census: Census) -> bool:
        """Whether NA in a column of text would be missing if some number were NA too."""
        learnt = self.known.get(name, ColumnFormat("text"))
        return bool(_na_is_missing(census, learnt, uses_na=True))

    def wants_more(self, name: str, census: Census, judged: ColumnFormat) -> bool:
        """Whether rows further down could change the column's format."""
        if census.empty:
            return name not in self.known
        if judged.kind == "date":
            return census.doubtful_order > 0 and _own_order(census) is None
        if judged.kind != "number" or self.options.decimal or _own_mark(census):
            return False
        # Where the mark is taken as decimal, a later cell that disagrees is an error, not a guess.
        grouped = {".": census.doubtful_comma, ",": census.doubtful_point}
        return grouped.get(judged.decimal or "", census.doubtful_numbers) > 0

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

    def _mark(self, census: Census, fallback: str | None, shown: set[str | None]) -> str | None:
        own = _own_mark(census)
        if not census.doubtful_numbers:
            mixed = census.point and census.comma
            if mixed or (own and self.options.decimal not in (None, own)):
                return None  # Every cell so far speaks for itself.
        if chosen := self.options.decimal or own:
            return chosen
        if fallback and fallback not in shown:
            # Only training speaks for this mark. It does not overrule the file's own habit about
            # 2.125, nor show that 1,250 is a thousand and more, anywhere but between commas.
            against_habit = census.doubtful_point and self.usual_mark not in (fallback, None)
            as_thousands = census.doubtful_comma and fallback == "."
            if against_habit or (as_thousands and self.usual_mark != "."):
                return None
        # Money has two decimals, so $1,200 is over a thousand, and 95.500 € no ordinary decimal.
        if census.doubtful_comma:
            return fallback or ("." if census.currencies and self.usual_mark == "." else None)
        money = census.doubtful_point and census.numbers > census.undecorated + census.percents
        return fallback or ("." if self.usual_mark == "." and not money else None)

    def _order(self, census: Census, fallback: str | None) -> str | None:
        usual = DAY_FIRST if 0 < census.dotted == census.doubtful_order else None
        return self.options.date_format or _own_order(census) or fallback or usual


def is_ambiguous(census: Census, judged: ColumnFormat) -> bool:
    if judged.kind == "number":
        return judged.decimal is None and census.doubtful_numbers > 0
    return judged.kind == "date" and judged.date_format is None and census.doubtful_order > 0


def _kind(census: Census) -> Kind:
    """The kind that most cells have, if the others are few enough to be mistakes."""
    values = census.filled - census.markers - census.labels
    if not values:
        return "text" if census.labels else "number"
    counts: dict[Kind, int] = {
        "date": census.dates,
        "number": census.numbers,
        "boolean": census.booleans,
    }
    kind = max(counts, key=lambda kind: counts[kind])
    fitting, others = counts[kind], values - counts[kind]
    if not others:
        return "text" if census.labels > fitting else kind
    if census.dates and census.dates + census.serials == values:
        return "date"
    if kind == "boolean" or not fitting:
        return "text"
    if census.bands == others and census.distinct_numbers <= _MOST_BANDED_LEVELS:
        return "text"
    distinct_others = census.distinct_words + others - census.words
    measured = census.distinct_numbers >= 5 * distinct_others
    few_kinds = distinct_others <= _MOST_DISTINCT_TYPOS and (fitting > others or measured)
    return kind if few_kinds or others <= _MOST_TYPOS * values else "text"


def _percent(census: Census, learnt: ColumnFormat) -> bool | None:
    if learnt.percent is not None or not (census.percents or census.beyond_one):
        return learnt.percent
    return census.percents >= census.beyond_one


def _na_is_missing(census: Census, learnt: ColumnFormat, uses_na: bool) -> bool | None:
    """In text, NA is missing if the table's numbers use it, unless among codes such as EU."""
    if learnt.na_is_missing is not None or not (uses_na or census.na):
        return learnt.na_is_missing
    return uses_na and not 0 < census.words == census.codes


def _own_mark(census: Census) -> str | None:
    if census.point or census.comma:
        return "." if census.point >= census.comma else ","
    return None


def _own_order(census: Census) -> str | None:
    if census.day_first or census.month_first:
        return DAY_FIRST if census.day_first >= census.month_first else MONTH_FIRST
    return None
