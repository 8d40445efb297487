"""How an export reads a row: each column's gaps, its number, and the place of its level."""

from __future__ import annotations

import math
from collections import Counter
from contextlib import suppress
from typing import Any

from recta.data.infer.cells import BOOLEANS
from recta.design.arithmetic import expression
from recta.design.calendar import on_the_clock
from recta.design.levels import MISSING_LEVEL
from recta.design.syntax import Node
from recta.model.model import Model
from recta.model.plan import Data, level_value
from recta.report.export.program import Lookup, Program, call, constant, table

_TEXT_MARKERS = ("", "?", "n/a", "N/A", "NaN", "nan", "null", "NULL")
_FLAGS = {**BOOLEANS, "t": True, "f": False, "1": True, "0": False, "1.0": True, "0.0": False}
_SECONDS = 86_400


class InputColumn:
    """One of the plan's inputs. `markers` are those that --na named."""

    def __init__(
        self, program: Program, model: Model, data: Data, markers: tuple[str, ...]
    ) -> None:
        self.program, self.model, self.data, self.markers = program, model, data, markers
        self.name: str = data["name"]
        self.format = model.design.formats[self.name]
        self.is_flag = self.format.kind == "boolean" or (
            self.format.kind == "number" and bool(self.format.levels)
        )

    def number(self) -> Node:
        fill = self.data.get("fill")
        if fill is None:
            return self.as_given()
        return self.program.shared(call("otherwise", self.as_given(), constant(fill)), "filled")

    def is_missing(self) -> Node:
        if self.format.kind == "text":
            return self._by_level({MISSING_LEVEL: 1.0}, 0.0)
        return expression("otherwise(0 * x, 1)", x=self.as_given())

    def equals(self, text: str) -> Node:
        gap = math.nan if self.model.design.fill is None else 0.0
        return self._by_level({MISSING_LEVEL: gap, text: 1.0}, 0.0)

    def place(self) -> Node:
        """Among the plan's levels."""
        levels = self.data["levels"]
        places: dict[str, float] = {level: at for at, level in enumerate(levels)}
        if self.model.design.fill is None:
            places[MISSING_LEVEL] = math.nan
        return self._by_level(places, len(levels) - 1 if self.data["has_other"] else math.nan)

    def is_new(self) -> Node:
        known = self.data["levels"][: -1 if self.data["has_other"] else None]
        return self._by_level(dict.fromkeys([*known, MISSING_LEVEL], 0.0), 1.0)

    def as_given(self) -> Node:
        """Its number, which is undefined in a gap."""
        if self.is_flag:
            return self._by_level({"false": 0.0, "true": 1.0}, math.nan)
        if self.format.kind == "date":
            return self.program.shared(self._instant(), "date")
        value = self.program.shared(Node("cell", self.name), "x")
        for marker in filter(math.isfinite, map(_as_number, self.markers)):
            is_marker = call("==", value, constant(marker))
            value = self.program.shared(expression("x / (1 - m)", x=value, m=is_marker), "x")
        return value

    def _instant(self) -> Node:
        """A time without an offset is a clock time in the zone that training had."""
        clock = self.program.shared(Node("clock", self.name), "clock")
        usual = clock
        for _ in range(2):  # the offset at a first guess, and then at the instant itself
            if (shown := on_the_clock(usual, self.format.time_zone)) == usual:
                break
            offset = expression("floor((a - b) * 1440 + 0.5) / 1440", a=shown, b=usual)
            usual = self.program.shared(expression("a - b", a=clock, b=offset))
        given = expression("a - b", a=clock, b=Node("offset", self.name))
        return call("otherwise", given, usual)

    def _by_level(self, values: dict[str, float], other: float) -> Node:
        lookup = self._lookup()
        level = Node("level", self.name, (lookup.key,) if lookup.key else ())
        picked = [*(values.get(one, other) for one in lookup.levels), other]
        return call("pick", level, table(picked))

    def _lookup(self) -> Lookup:
        if self.name not in self.program.lookups:
            listed = (self.data["levels"] or [])[: -1 if self.data["has_other"] else None]
            compared = self.model.design.compared_texts.get(self.name, [])
            flags = ["false", "true"] * self.is_flag
            levels = list(dict.fromkeys([*listed, *compared, *flags, MISSING_LEVEL]))
            key, places = self._keys(levels)
            missing = levels.index(MISSING_LEVEL)
            self.program.lookups[self.name] = Lookup(levels, places, missing, len(levels), key)
        return self.program.lookups[self.name]

    def _keys(self, levels: list[str]) -> tuple[Node | None, dict[Any, int]]:
        places = {level: at for at, level in enumerate(levels)}
        kind = self.format.kind
        if kind in ("number", "date") and not self.is_flag:
            values = {level_value(self.model, self.name, one): at for one, at in places.items()}
            numbers = {value: at for value, at in values.items() if not math.isnan(value)}
            if kind == "date":
                key = expression("floor(d * k + 0.5)", d=self.as_given(), k=_SECONDS)
                return key, {float(round(days * _SECONDS)): at for days, at in numbers.items()}
            if max(map(abs, numbers), default=0) < 2**53:
                return self.as_given(), numbers
        markers = [*_TEXT_MARKERS, *self.markers]
        markers += ["NA"] * bool(self.format.na_is_missing or kind != "text")
        spellings = dict.fromkeys(markers, places[MISSING_LEVEL])
        if self.is_flag:
            for word, value in _FLAGS.items():
                spellings |= dict.fromkeys(
                    (word, word.title(), word.upper()), places[str(value).lower()]
                )
        elif self.format.codes:
            spellings |= _code_spellings(places)
        return None, {**places, **{k: at for k, at in spellings.items() if k not in places}}


def _code_spellings(places: dict[str, int]) -> dict[str, int]:
    """What a column of numbers makes of 01001, 2 or 0.5, if no other level has that value."""
    values = {level: value for level in places if math.isfinite(value := _as_number(level))}
    sharing, found = Counter(values.values()), dict[str, int]()
    for level, value in values.items():
        if sharing[value] == 1 and abs(value) < 2**53:
            other = str(int(value)) if value.is_integer() else repr(value).replace(".", ",")
            found |= dict.fromkeys((repr(value), other), places[level])
    return found


def _as_number(text: str) -> float:
    with suppress(ValueError):
        return float(text)
    return math.nan
