"""From census to formats: each column's kind, decimal mark and order of day and month.

An option comes first, then the column's own cells, then the rest of the table and what a model
learnt, and last the habit of that kind of file. What none of them settles stays None.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import field, replace

from recta.data.infer import dates, units
from recta.data.infer.census import Census
from recta.data.infer.dates import DAY_FIRST, MONTH_FIRST
from recta.data.read_options import ReadOptions
from recta.data.source import ColumnFormat, Kind
from recta.structs import struct

_MOST_DISTINCT_TYPOS = 3
_MOST_TYPOS = 0.1
_MOST_BANDED_LEVELS = 12
#: So many different numbers are not all dates by chance.
_LEAST_BASIC_DATES = 3


@struct
class Judge:
    options: ReadOptions
    known: Mapping[str, ColumnFormat]
    #: The decimal mark that goes with this kind of file: a point between commas, a comma between
    #: semicolons. Only a point is usual enough to be assumed.
    usual_mark: str | None
    #: Whether text is quoted and a missing value is not, as R writes them.
    quotes_text: bool = False
    #: The known formats that the table's other files settled, and not a model.
    pooled: frozenset[str] = frozenset()
    #: Columns that the user named, and those that only label rows.
    wanted: frozenset[str] = frozenset()
    labels: frozenset[str] = frozenset()
    #: Kinds that may change no more, because a pass has begun.
    kinds: Mapping[str, Kind] = field(default_factory=dict)

    def formats(self, table: Mapping[str, Census]) -> dict[str, ColumnFormat]:
        kinds = {name: self.kind(name, census) for name, census in table.items()}
        codes = {name for name, census in table.items() if self._holds_codes(name, census)}
        marks = {name: _own_mark(table[name]) for name in table if kinds[name] == "number"}
        orders = {name: _own_order(table[name]) for name in table if kinds[name] == "date"}
        other_marks = self._fallbacks(marks, {n: f.decimal for n, f in self.known.items()})
        other_orders = self._fallbacks(orders, {n: f.date_format for n, f in self.known.items()})
        shown_marks = set(marks.values())
        uses_na = any(census.na and kinds[name] != "text" for name, census in table.items())

        def judged(name: str, census: Census) -> ColumnFormat:
            learnt = self.known.get(name, ColumnFormat(kinds[name]))
            if learnt.codes:
                return learnt
            if name in codes:
                return ColumnFormat("text", codes=True)
            if name in marks:
                mark = self._mark(census, other_marks[name], shown_marks)
                if name in self.pooled and not (self.options.decimal or _own_mark(census)):
                    mark = other_marks[name] or mark
                percent = _percent(census, learnt)
                currency = learnt.currency or next(iter(census.currencies), None)
                unit = learnt.unit if name in self.known else _own_unit(census)
                return ColumnFormat("number", mark, percent=percent, currency=currency, unit=unit)
            if kinds[name] == "text":
                return replace(learnt, na_is_missing=self._na(name, census, learnt, uses_na))
            if name in orders:
                dated = learnt if name in self.known else self._calendar(census)
                return replace(dated, date_format=self._order(census, other_orders[name]))
            return ColumnFormat(kinds[name])

        return {name: judged(name, census) for name, census in table.items()}

    def needs_every_cell(self, name: str, census: Census) -> bool:
        """Whether a sample is too mixed to show what the whole column would be judged."""
        if name in self.known:
            return False
        counts = (census.numbers, census.dates, census.measures, census.words)
        others = len(census.distinct_words) + len(census.units)
        close = (
            others <= _MOST_DISTINCT_TYPOS or census.words + census.measures < census.filled * 0.7
        )
        mixed = sum(map(bool, counts)) > 1 and close
        return mixed or 0 < census.basic_dates == census.numbers or self._century_in_doubt(census)

    def may_not_be_text(self, name: str, census: Census) -> bool:
        """Whether a column's words could yet prove to be strays among numbers or dates."""
        few = len(census.distinct_words) <= _MOST_DISTINCT_TYPOS
        return name not in self.known and (few or name in self.wanted)

    def may_miss_na(self, name: str, census: Census) -> bool:
        """Whether NA in a column of text would be missing if some number were NA too."""
        learnt = self.known.get(name, ColumnFormat("text"))
        return not learnt.codes and bool(self._na(name, census, learnt, uses_na=True))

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

    def kind(self, name: str, census: Census) -> Kind:
        if name in self.known:
            return self.known[name].kind
        insist = name in self.wanted or self.options.bad_cells == "missing"
        return self.kinds.get(name) or _kind(census, insist=insist)

    def _holds_codes(self, name: str, census: Census) -> bool:
        if name not in self.labels or name in self.known:
            return False
        kind = self.kind(name, census)
        return kind == "number" or (kind == "date" and not census.dates)

    def _na(self, name: str, census: Census, learnt: ColumnFormat, uses_na: bool) -> bool | None:
        """In text, NA is missing if the table's numbers use it, unless among codes such as EU."""
        if self.quotes_text:
            return True
        if learnt.na_is_missing is not None or not (uses_na or census.na):
            return learnt.na_is_missing
        return uses_na and (name in self.pooled or not 0 < census.words == census.codes)

    def _century_in_doubt(self, census: Census) -> bool:
        return "%y" not in (self.options.date_format or "") and dates.is_near_the_turn(
            census.short_years
        )

    def _calendar(self, census: Census) -> ColumnFormat:
        # A pattern with %y asks for strptime's own reading.
        asked = "%y" in (self.options.date_format or "")
        zone = min(census.offsets) if len(census.offsets) == 1 else None
        last_year = None if asked else dates.last_year(census.short_years)
        return ColumnFormat("date", time_zone=zone or None, last_year=last_year)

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
        money = money and bool(census.currencies)
        return fallback or ("." if self.usual_mark == "." and not money else None)

    def _order(self, census: Census, fallback: str | None) -> str | None:
        usual = DAY_FIRST if 0 < census.dotted == census.doubtful_order else None
        return self.options.date_format or _own_order(census) or fallback or usual


def is_ambiguous(census: Census, judged: ColumnFormat) -> bool:
    if judged.kind == "number":
        return judged.decimal is None and census.doubtful_numbers > 0
    return judged.kind == "date" and judged.date_format is None and census.doubtful_order > 0


def _kind(census: Census, *, insist: bool) -> Kind:
    """The kind that most cells have, if the others are few enough to be mistakes.

    With `insist`, a majority of varied numbers is enough.
    """
    values = census.filled - census.markers - census.labels
    if not values:
        return "text" if census.labels else "number"
    measures = _true_measures(census)
    counts: dict[Kind, int] = {
        "date": census.dates,
        "number": census.numbers + measures,
        "boolean": census.booleans,
    }
    kind = max(counts, key=lambda kind: counts[kind])
    fitting, others = counts[kind], values - counts[kind]
    if _has_basic_dates(census, values):
        return "date"
    if not others:
        return "text" if census.labels > fitting else kind
    if census.dates and census.dates + census.serials == values:
        return "date"
    if kind == "boolean" or not fitting:
        return "text"
    numbers = census.distinct_numbers | (census.distinct_measures if measures else frozenset())
    if census.bands >= others and len(numbers) <= _MOST_BANDED_LEVELS:
        return "text"
    words = census.words + census.measures - measures
    stray = census.distinct_words | (census.distinct_measures - numbers)
    distinct_others = len(stray) + others - words
    # 2WD and 4WD beside AWD are names, however many rows have them.
    are_names = census.numbers < measures and len(numbers) <= 2 * len(stray)
    majority = fitting + (not census.words) > others and not are_names
    measured = len(numbers) >= 5 * distinct_others
    few_kinds = distinct_others <= _MOST_DISTINCT_TYPOS and (majority or measured)
    insisted = insist and majority and len(numbers) >= len(stray)
    return kind if few_kinds or insisted or others <= _MOST_TYPOS * values else "text"


def is_mostly_numbers(census: Census) -> bool:
    return _kind(census, insist=True) == "number"


def _has_basic_dates(census: Census, values: int) -> bool:
    enough = census.dates or len(census.distinct_numbers) >= _LEAST_BASIC_DATES
    all_of_them = 0 < census.basic_dates == census.numbers
    return bool(enough) and all_of_them and census.basic_dates + census.dates >= 0.9 * values


def _true_measures(census: Census) -> int:
    """How many cells are a number and its unit, as `8GB` is, and the seat `8C` is not."""
    if not census.units:
        return 0
    known = sum(n for unit, n in census.units.items() if units.is_well_known(unit))
    commonest = units.normal(_commonest_unit(census))
    same = sum(n for unit, n in census.units.items() if units.normal(unit) == commonest)
    if known >= (1 - _MOST_TYPOS) * census.measures:
        return known
    spelled_out = len(census.units) <= _MOST_DISTINCT_TYPOS and min(map(len, census.units)) > 2
    if spelled_out and len(census.distinct_measures) > _MOST_BANDED_LEVELS:
        return census.measures
    is_one = same >= (1 - _MOST_TYPOS) * census.measures and len(census.distinct_measures) > 1
    return same if is_one and same > census.numbers else 0


def _commonest_unit(census: Census) -> str:
    return max(sorted(census.units), key=census.units.__getitem__)


def _own_unit(census: Census) -> str | None:
    return _commonest_unit(census) if _true_measures(census) > census.numbers else None


def _percent(census: Census, learnt: ColumnFormat) -> bool | None:
    if learnt.percent is not None or not (census.percents or census.beyond_one):
        return learnt.percent
    return census.percents >= census.beyond_one


def _own_mark(census: Census) -> str | None:
    if census.point or census.comma:
        return "." if census.point >= census.comma else ","
    return None


def _own_order(census: Census) -> str | None:
    if census.day_first or census.month_first:
        return DAY_FIRST if census.day_first >= census.month_first else MONTH_FIRST
    return None
