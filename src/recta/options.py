"""How an option is declared. The command line, the keywords and the checks all come from that.

A set of options is a frozen dataclass whose fields are made by `option`. Modules that declare
options import nothing heavy, so that `--help` is instant.
"""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Mapping
from dataclasses import field, fields
from functools import cache
from numbers import Integral, Real
from typing import Any, Self

from recta.errors import RectaError
from recta.messages import Message
from recta.structs import struct

#: From an option's flag and its value to the value that is kept, or an error.
Check = Callable[[str, Any], Any]

COLUMN, NAME = Message("COLUMN"), Message("NAME")


@struct
class Option:
    help: Message
    #: What stands for the value in `--help`. An option without it is a switch.
    value: str | Message | None = None
    group: Message | None = None  #: its heading in `--help`, if not that of its set
    parse: Callable[[str], Any] = str  #: from the word that was typed
    check: Check | None = None
    repeats: bool = False  #: whether it may be given several times; it is then a tuple
    #: For an option that names a column: the kinds that it takes, or () for any, read as labels.
    column: tuple[str, ...] | None = None
    may_be_expression: bool = False  #: whether arithmetic on columns will do for that column
    must_match: bool = False  #: whether models must agree on it to be merged


def option(help: Message, value: str | Message | None = None, **settings: Any) -> Any:
    """A dataclass field. `settings` are `default` and those of Option."""
    default = settings.pop("default", () if settings.get("repeats") else None)
    return field(default=default, metadata={"option": Option(help, value, **settings)})


@struct
class Options:
    """A set of options, checked as it is made. None is "not given"."""

    def __post_init__(self) -> None:
        for name, declared in self.declared().items():
            if (value := getattr(self, name)) is None:
                continue
            check = declared.check or (lambda flag, value: value)
            if declared.repeats:
                values = value if isinstance(value, list | tuple | set) else [value]
                self._settle(name, tuple(dict.fromkeys(check(flag(name), one) for one in values)))
            else:
                self._settle(name, check(flag(name), value))

    @classmethod
    @cache
    def declared(cls) -> Mapping[str, Option]:
        return {f.name: f.metadata["option"] for f in fields(cls) if "option" in f.metadata}

    @classmethod
    def keywords(cls) -> Mapping[str, Option]:
        """All that `among` takes."""
        return cls.declared()

    @classmethod
    def among(cls, keywords: Mapping[str, Any]) -> Self:
        """The set that these keywords give. Those of other sets are ignored."""
        return cls(**{n: keywords[n] for n in cls.declared() if keywords.get(n) is not None})

    def given(self) -> dict[str, Any]:
        """The options that differ from their defaults."""
        defaults = {f.name: f.default for f in fields(self)}
        return {n: getattr(self, n) for n in self.declared() if getattr(self, n) != defaults[n]}

    def _settle(self, name: str, value: object) -> None:
        object.__setattr__(self, name, value)


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def incompatible(first: str, second: str) -> RectaError:
    return RectaError("{first} cannot be used with {second}. Drop one.", first=first, second=second)


def number(text: str) -> float:
    """With a decimal point or a decimal comma, unless the comma could be marking thousands."""
    return float(text if re.fullmatch(r"[1-9]\d{0,2},\d{3}", text) else text.replace(",", "."))


def share(option: str, value: Any) -> float:
    if not (isinstance(value, Real) and 0 < float(value) < 1):
        raise RectaError(
            "{option} must be a share between 0 and 1, not {value}.", option=option, value=value
        )
    return float(value)


def whole(low: int, high: int) -> Check:
    def check(option: str, value: Any) -> int:
        if not (isinstance(value, Integral) and low <= int(value) <= high):
            raise RectaError(
                "{option} must be a whole number from {low:,} to {high:,}, not {value}.",
                option=option,
                low=low,
                high=high,
                value=value,
            )
        return int(value)

    return check


def within(low: float, high: float) -> Check:
    def check(option: str, value: Any) -> float:
        if not (isinstance(value, Real) and math.isfinite(value) and low <= float(value) <= high):
            raise RectaError(
                "{option} must be a number from {low:g} to {high:g}, not {value}.",
                option=option,
                low=low,
                high=high,
                value=value,
            )
        return float(value)

    return check


def one_of(*choices: str) -> Check:
    def check(option: str, value: Any) -> str:
        spelled = str(value).lower().replace("_", "-")
        if spelled not in choices:
            raise RectaError(
                "{option} cannot be {value!r}. The choices are {choices}.",
                option=option,
                value=value,
                choices=choices,
            )
        return spelled

    return check
