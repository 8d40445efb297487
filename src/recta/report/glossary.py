"""What the functions of a formula mean, for a reader who did not write them."""

from __future__ import annotations

import re

from recta.messages import Message

_MEANINGS = {
    "s": Message("`s()` is a smooth curve, learnt from the rows."),
    "ns": Message("`ns()` is a smooth curve; the larger its number, the more it can bend."),
    "season": Message("`season()` is a smooth cycle that repeats."),
    "shrink": Message(
        "`shrink()` gives each value its own effect, nearer the average if it has few rows."
    ),
    "C": Message("`C()` gives each value its own effect."),
    "sin": Message("The sines and cosines make a wave that repeats."),
}
_CALL = re.compile(r"`[^`]*`|(?<![\w.])(\w+)\(")


def meanings(terms: str) -> list[Message]:
    """One for each unfamiliar function that some terms call."""
    return [_MEANINGS[name] for name in dict.fromkeys(_CALL.findall(terms)) if name in _MEANINGS]
