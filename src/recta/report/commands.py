"""The command line that gives a fit, or a variation on it."""

from __future__ import annotations

import re
import shlex
import sys
from typing import Any

from recta.fitting.fitted import Fitted
from recta.messages import printable
from recta.options import flag


def command(fitted: Fitted, formula: str | None = None, **changes: Any) -> str | None:
    """None if the rows came from memory, or from several tables."""
    if not fitted.origin.name:
        return None
    reading = fitted.origin.reading.given()
    options = fitted.model.options.changed(**changes).given() | reading
    words = ["recta", "fit", fitted.origin.name, formula or fitted.model.formula]
    for name, value in options.items():
        if isinstance(value, bool):
            words.append(flag(name if value else f"no_{name}"))
            continue
        for item in map(str, value if isinstance(value, tuple) else [value]):
            words += [f"{flag(name)}={item}"] if item.startswith("-") else [flag(name), item]
    return printable(" ".join(quoted(word.replace("\t", "\\t")) for word in words))


def quoted(word: str) -> str:
    """One argument, as this system's shell takes it. cmd.exe knows only double quotes."""
    if sys.platform != "win32":
        return shlex.quote(word)
    if re.fullmatch(r"[\w+:./\\-]+", word):
        return word
    # Backslashes are doubled only before a quote. So is a quote: after \\" cmd.exe would obey &.
    return '"' + re.sub(r'(\\+)(?="|$)', r"\1\1", word).replace('"', '""') + '"'
