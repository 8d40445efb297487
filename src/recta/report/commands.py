"""The command line that gives a fit, or a variation on it."""

from __future__ import annotations

import re
import shlex
import sys
from dataclasses import asdict
from typing import Any

from recta.data.read_options import ReadOptions
from recta.fitting.fitted import Fitted
from recta.fitting.options import FitOptions
from recta.messages import printable
from recta.options import flag

_OF_A_METHOD = ("alpha", "l1_ratio", "quantile", "variance_ratio", "select", "se")


def command(fitted: Fitted, formula: str | None = None, **changes: Any) -> str | None:
    """None if the rows came from memory, or from several tables."""
    if not fitted.origin.name:
        return None
    options = asdict(fitted.model.options)
    if "method" in changes:
        options |= dict.fromkeys(_OF_A_METHOD)
    options |= asdict(fitted.origin.reading) | changes
    defaults = asdict(FitOptions()) | asdict(ReadOptions())
    words = ["recta", "fit", fitted.origin.name, formula or fitted.model.formula]
    for name, value in options.items():
        if name == "header":
            words += {None: [], False: ["--no-header"], True: ["--header"]}[value]
        elif value != defaults[name]:
            for item in map(str, value if name == "na" else [value]):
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
