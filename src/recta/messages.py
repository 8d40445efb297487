"""Sentences that wait for a language: an English template and the values that go in it."""

from __future__ import annotations

import os
import re
import string
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from numbers import Integral, Real
from pathlib import Path
from typing import Any, NamedTuple

LANGUAGES = ("en", "es")
LONGEST_LIST = 8

_chosen: ContextVar[str | None] = ContextVar("language", default=None)
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_phrases: ContextVar[dict[str, Message] | None] = ContextVar("phrases", default=None)
_SPANISH_REGION = re.compile(r"\bes[_-]([A-Z]{2}|[0-9]{3})(?![A-Za-z0-9])")
_LANGUAGE_SETTINGS = ("LANGUAGE", "LC_ALL", "LC_MESSAGES", "LANG")
_NUMBER_SETTINGS = ("LC_ALL", "LC_NUMERIC", "LANG", "LC_MESSAGES", "LANGUAGE")


class NumberMarks(NamedTuple):
    decimal: str
    group: str
    percent: str  #: the sign, with the space that goes before it


_ENGLISH_MARKS = NumberMarks(".", ",", "%")
#: For a reader whose country is unknown, a space between thousands cannot be misread.
_SPANISH_MARKS = NumberMarks(",", "\u00a0", "\u00a0%")


class Message:
    """A template in `str.format` syntax, phrased by `str()` in the language then in force.

    Numbers follow the language (`{n:,}`, `{share:.0%}`), a list is joined and cut short, `{name!r}`
    puts a name in backticks, and a field may be another Message.
    """

    def __init__(self, template: str, /, **fields: Any) -> None:
        self.template = template
        self.fields = fields

    def __str__(self) -> str:
        text = self._phrased()
        if (phrases := _phrases.get()) is not None:
            phrases[text] = self
        return text

    def __repr__(self) -> str:
        return f"Message({str(self)!r})"

    def _phrased(self) -> str:
        template = self._translated()
        if language() != "en":  # the catalogue's own figures have a decimal comma
            template = re.sub(r"(?<=\d),(?=\d)", number_marks().decimal, template)
        return _Phraser().vformat(template, (), self.fields)

    def _translated(self) -> str:
        return _catalogue(language()).get(self.template, (self.template,))[0]


class Remembered(Message):
    """A Message that is said very often, and so is phrased once for each kind of reader."""

    def __init__(self, message: Message) -> None:
        super().__init__(message.template, **message.fields)
        self._message = message
        self._texts: dict[tuple[str, NumberMarks], str] = {}

    def _phrased(self) -> str:
        if (reader := (language(), number_marks())) not in self._texts:
            self._texts[reader] = self._message._phrased()
        return self._texts[reader]


class Plural(Message):
    """A Message whose wording depends on the count `n`."""

    def __init__(self, one: str, many: str, n: float, /, **fields: Any) -> None:
        super().__init__(one, n=n, **fields)
        self.many = many

    def _translated(self) -> str:
        forms = _catalogue(language()).get(self.template, ())
        return (forms if len(forms) == 2 else (self.template, self.many))[self.fields["n"] != 1]


class Sentences(Message):
    """Whole sentences, one after another."""

    def __init__(self, parts: Sequence[Message]) -> None:
        super().__init__("", **{k: v for part in parts for k, v in part.fields.items()})
        self.parts = parts

    def __str__(self) -> str:
        return " ".join(map(str, self.parts))


def say(template: str, /, **fields: Any) -> str:
    """Phrase a template now."""
    return str(Message(template, **fields))


def language() -> str:
    """The language chosen by `speaking`, or else the locale's."""
    if chosen := _chosen.get():
        return chosen
    settings = filter(None, map(os.environ.get, _LANGUAGE_SETTINGS))
    return "es" if (next(settings, "") or _windows_locales()[0]).startswith("es") else "en"


def number_marks() -> NumberMarks:
    """How the reader writes numbers. Spanish has a decimal point in Mexico and a comma in Spain."""
    if language() == "en":
        return _ENGLISH_MARKS
    return _spanish_marks(*map(os.environ.get, _NUMBER_SETTINGS), _windows_locales()[1])


@cache
def _spanish_marks(*locales: str | None) -> NumberMarks:
    from babel import Locale, localedata, numbers

    for region in _SPANISH_REGION.findall(" ".join(filter(None, locales))):
        if localedata.exists(f"es_{region}"):
            locale = Locale("es", region)
            return NumberMarks(
                numbers.get_decimal_symbol(locale),
                numbers.get_group_symbol(locale),
                locale.percent_formats[None].suffix[0],
            )
    return _SPANISH_MARKS


@cache
def _windows_locales() -> tuple[str, str]:
    """Windows has no LANG. These are the user's display language and regional format."""
    if sys.platform != "win32":
        return "", ""
    import ctypes
    from locale import windows_locale

    system = ctypes.windll.kernel32
    region = ctypes.create_unicode_buffer(85)  # LOCALE_NAME_MAX_LENGTH
    system.GetUserDefaultLocaleName(region, len(region))
    return windows_locale.get(system.GetUserDefaultUILanguage() & 0xFFFF, ""), region.value


@contextmanager
def speaking(lang: str | None) -> Iterator[None]:
    """Phrase messages in `lang` inside the block; None keeps the present language."""
    if lang not in (None, *LANGUAGES):
        raise ValueError(f"lang must be one of {', '.join(LANGUAGES)}, not {lang!r}")
    token = _chosen.set(lang or language())
    try:
        yield
    finally:
        _chosen.reset(token)


@contextmanager
def noting_phrases() -> Iterator[dict[str, Message]]:
    """Each text phrased inside the block, with its Message, to say it again in another language."""
    phrases: dict[str, Message] = {}
    token = _phrases.set(phrases)
    try:
        yield phrases
    finally:
        _phrases.reset(token)


def number(value: float, spec: str = "") -> str:
    """A number as prose writes it for the reader."""
    if not isinstance(value, Integral) and spec in ("", ","):
        whole = abs(value) < 1e15 and (abs(value) >= 1e5 or value == int(value))
        spec += ".0f" if whole else ".6g"
    text = format(value, spec)
    if (marks := number_marks()) == _ENGLISH_MARKS:
        return text
    return text.translate(dict(zip(b".,%", marks, strict=True)))


def printable(text: str) -> str:
    """Users' text with its control characters spelled out, so that it cannot drive a terminal."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)


class _Phraser(string.Formatter):
    def convert_field(self, value: Any, conversion: str | None) -> Any:
        if conversion != "r":
            return value
        if isinstance(value, list | tuple):
            return [f"`{item}`" for item in value]
        return f"`{value}`"

    def format_field(self, value: Any, format_spec: str) -> str:
        if isinstance(value, Message):
            return str(value)
        if isinstance(value, list | tuple):
            return self._joined(value, format_spec)
        if isinstance(value, Real) and not isinstance(value, bool):
            return number(value, format_spec)  # type: ignore[arg-type]
        return printable(str(value))

    def _joined(self, items: list[Any] | tuple[Any, ...], format_spec: str) -> str:
        named = items if len(items) <= LONGEST_LIST + 1 else items[:LONGEST_LIST]  # not "1 more"
        shown = [self.format_field(item, format_spec) for item in named]
        if len(items) > len(named):
            shown.append(say("{n:,} more", n=len(items) - len(named)))
        if len(shown) < 2:
            return "".join(shown)
        return say("{first} and {last}", first=", ".join(shown[:-1]), last=shown[-1])


@cache
def _catalogue(lang: str) -> Mapping[str, tuple[str, ...]]:
    """Each English template's translation: one form, or the singular and the plural."""
    if lang == "en":
        return {}
    from babel.messages.pofile import read_po

    def forms(text: Any) -> tuple[str, ...]:
        return (text,) if isinstance(text, str) else tuple(text)

    entries: list[Any] = []
    for path in (Path(__file__).parent / "locales" / lang).glob("*.po"):
        with path.open("rb") as file:
            entries += read_po(file)
    return {forms(m.id)[0]: forms(m.string) for m in entries if all(forms(m.string))}
