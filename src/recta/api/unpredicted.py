"""Counting the rows that got no prediction, and why."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

import polars as pl

from recta.messages import Message, Plural, printable
from recta.model.notes import is_mere_doubt

_LISTED_REASONS = 5
#: Every row may have an unseen level of its own, so only so many reasons are counted.
_COUNTED_REASONS = 1_000


@dataclass
class Unpredicted:
    rows: int = 0
    lacking: int = 0
    reasons: Counter[str] = field(default_factory=Counter)
    #: Each reason before it was phrased, since the reader's language may not be the notes'.
    messages: dict[str, Message | str] = field(default_factory=dict)

    @classmethod
    def among(cls, predicted: pl.DataFrame, phrases: Mapping[str, Message]) -> Unpredicted:
        """`phrases` are the messages that the frame's notes were made from."""
        counted = cls(predicted.height, predicted["prediction"].null_count())
        if counted.lacking:
            notes = predicted["note"].filter(predicted["prediction"].is_null()).drop_nulls()
            for note, rows in notes.value_counts(sort=True).head(_COUNTED_REASONS).iter_rows():
                for part in [note] if note in phrases else note.split("; "):
                    if not is_mere_doubt(message := phrases.get(part, printable(part))):
                        counted.reasons[part] += rows
                        counted.messages[part] = message
        return counted

    def add(self, other: Unpredicted) -> None:
        self.rows += other.rows
        self.lacking += other.lacking
        for reason, rows in other.reasons.items():
            if reason in self.reasons or len(self.reasons) < _COUNTED_REASONS:
                self.reasons[reason] += rows
                self.messages[reason] = other.messages[reason]

    def lines(self) -> list[str]:
        """A sentence, then the commonest reasons. Nothing if every row has its prediction."""
        if not self.lacking:
            return []
        lead = Plural(
            "{n:,} row of {total:,} got no prediction:",
            "{n:,} rows of {total:,} got no prediction:",
            self.lacking,
            total=self.rows,
        )
        ranked = sorted(self.reasons.items(), key=lambda item: (-item[1], item[0]))
        reasons: list[Message] = [
            Plural("{reason} ({n:,} row)", "{reason} ({n:,} rows)", n, reason=self.messages[reason])
            for reason, n in ranked[:_LISTED_REASONS]
        ]
        if len(ranked) > _LISTED_REASONS:
            reasons.append(Message("and other reasons, which each row's `note` gives"))
        return [str(lead), *(f"  {reason}" for reason in reasons)]
