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
    """The known name that `name` is most probably a misspelling of."""
    from difflib import get_close_matches

    by_folded = {folded(candidate): candidate for candidate in known}
    matches = get_close_matches(folded(name)[:200], by_folded, n=1)
    return by_folded[matches[0]] if matches else None


def folded(text: str) -> str:
    """Text without letter case, accents or padding, for comparing spellings."""
    from unicodedata import combining, normalize

    return "".join(c for c in normalize("NFKD", text.strip().casefold()) if not combining(c))


def unknown_column(column: str, known: Iterable[str]) -> RectaError:
    known = list(known)
    if close := nearest(column, known):
        return RectaError(
            "There is no column {column!r}. Did you mean {nearest!r}?", column=column, nearest=close
        )
    return RectaError(
        "There is no column {column!r}. The columns are {known!r}.", column=column, known=known
    )
