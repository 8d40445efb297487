"""The notes of a batch of predictions. Most rows have none, so only the others are worked on."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import polars as pl

from recta.design.levels import compressed
from recta.messages import Message

_NO_NOTE = pl.Series("note", [None], pl.String)
#: Below this share of the rows, setting their notes is quicker than looking up every row's.
_RARE = 0.02


class RowNotes:
    def __init__(self, rows: int) -> None:
        #: The rows that get no prediction.
        self.refused = np.zeros(rows, bool)
        #: Some rows' indices, each one's place among some messages, and those messages.
        self._parts: list[tuple[np.ndarray, np.ndarray | int, Sequence[Message | None]]] = []

    def add(self, rows: np.ndarray, message: Message) -> None:
        self.add_at(rows.nonzero()[0], 0, [message])

    def add_at(
        self, indices: np.ndarray, places: np.ndarray | int, messages: Sequence[Message | None]
    ) -> None:
        """Each of some rows gets the message at its place."""
        if len(indices):
            self._parts.append((indices, places, messages))

    def refuse(self, rows: np.ndarray, message: Message) -> None:
        self.add(rows, message)
        self.refused |= rows

    def add_by_level(self, codes: np.ndarray, messages: Sequence[Message | None]) -> np.ndarray:
        """Gives the rows that got a note."""
        noted = np.array([message is not None for message in messages], bool)[codes]
        self.add_at(noted.nonzero()[0], codes[noted] % max(len(messages), 1), messages)
        return noted

    def column(self) -> pl.Series:
        """Each row's notes in the order they were added. Each combination is phrased once."""
        empty = _NO_NOTE.new_from_index(0, len(self.refused))
        if not self._parts:
            return empty
        texts: list[str | None] = [None]
        chosen = np.zeros(len(self.refused), np.uint32)
        for indices, places, messages in self._parts:
            pairs = chosen[indices].astype(np.int64) * len(messages) + places
            distinct, combination = compressed(pairs)
            chosen[indices] = len(texts) + combination
            for before, place in (divmod(pair, len(messages)) for pair in distinct.tolist()):
                text = str(messages[place])
                texts.append(f"{texts[before]}; {text}" if before else text)
        phrased, noted = pl.Series("note", texts, pl.String), (chosen > 0).nonzero()[0]
        is_rare = len(noted) < len(chosen) * _RARE
        return empty.scatter(noted, phrased[chosen[noted]]) if is_rare else phrased[chosen]
