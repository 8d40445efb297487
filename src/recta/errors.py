"""The one exception that a user's input raises, and the one warning."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from recta.messages import Message
from recta.passwords import without_passwords


class RectaError(ValueError):
    """A problem with the data, a formula, an option or a file. It says where and what to do.

    The values in the message are also in `fields`, such as `error.fields["column"]`.
    """

    def __init__(self, message: str | Message, /, **fields: Any) -> None:
        # A database's URL may be typed where a file, a formula or any other value belongs.
        fields = {k: without_passwords(v) if type(v) is str else v for k, v in fields.items()}
        self.message = Message(message, **fields) if isinstance(message, str) else message
        self.fields = self.message.fields
        super().__init__(self.message)


class RectaWarning(UserWarning):
    """Something about a result that its user should know."""


def nearest(name: str, known: Iterable[str]) -> str | None:
    """The known name that `name` is probably a misspelling of, if there is one."""
    from difflib import get_close_matches

    by_folded, typed = {folded(candidate): candidate for candidate in known}, folded(name)[:200]
    close = get_close_matches(typed, by_folded, n=5)
    return next((by_folded[meant] for meant in close if _is_typo(typed, meant)), None)


def _is_typo(typed: str, meant: str) -> bool:
    """A slip of the keys, or a name cut short. `lag` is not `log`, nor `x1` `x2`."""
    short, long = sorted((typed, meant), key=len)
    if len(short) > 3 and long.startswith(short) and not long[len(short) :][:1].isalnum():
        return True
    typed, meant = ("".join(filter(str.isalnum, name)) for name in (typed, meant))
    digits = ["".join(filter(str.isdigit, name)) for name in (typed, meant)]
    if len(digits[0]) == len(digits[1]) and digits[0] != digits[1]:
        return False
    if len(short) <= 3 and len(typed) == len(meant):
        return sorted(typed) == sorted(meant)
    return _within_edits(typed, meant, 1 + (len(short) > 6))


def _within_edits(first: str, second: str, edits: int) -> bool:
    """An edit adds, drops or changes a letter, or swaps two neighbours."""
    while first[:1] == second[:1] != "":
        first, second = first[1:], second[1:]
    if first == second or not edits:
        return first == second
    swapped = first[1:2] + first[:1] + first[2:]
    rests = (first[1:], second), (first, second[1:]), (first[1:], second[1:]), (swapped, second)
    return any(_within_edits(*rest, edits - 1) for rest in rests)


def folded(text: str) -> str:
    """Text without letter case, accents or padding, for comparing spellings."""
    from unicodedata import combining, normalize

    if (text := text.strip().casefold()).isascii():
        return text
    return "".join(c for c in normalize("NFKD", text) if not combining(c))


def unknown_column(column: str, known: Iterable[str]) -> RectaError:
    known = list(known)
    if close := nearest(column, known):
        return RectaError(
            "There is no column {column!r}. Did you mean {nearest!r}?", column=column, nearest=close
        )
    return RectaError(
        "There is no column {column!r}. The columns are {known!r}.", column=column, known=known
    )
