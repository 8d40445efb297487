"""The searches of one table: the one that chooses, and those without a fold that score it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import count

import numpy as np

from recta.core.threads import on_cores
from recta.design.arithmetic import numbers
from recta.design.design import Design
from recta.fitting.auto.attempts import Bench, InnerFold
from recta.fitting.auto.candidates import candidates
from recta.fitting.auto.choice import Choice
from recta.fitting.auto.features import Features
from recta.fitting.auto.honesty import Outcome
from recta.fitting.auto.sampling import Drawn
from recta.fitting.auto.scales import scales_for
from recta.fitting.auto.search import Search
from recta.fitting.auto.simplifying import Simplifier
from recta.fitting.preparation import LATER_SHARE
from recta.fitting.series import Scheme
from recta.messages import Message
from recta.passes.dataset import on_progress

#: From so many rows, one fold is enough to score the search and the others to make it.
LONG_TABLE = 8_000
_INNER_FOLDS = 3
_LEAST_TO_TRAIN = 4


class Searches:
    def __init__(self, design: Design, drawn: Drawn, scheme: Scheme, leaks: Sequence[str]) -> None:
        self.drawn, self.scheme = drawn, scheme
        self.features = Features(drawn.frame, design, scheme.time)
        every = candidates(design, drawn.frame, scheme.time)
        self.candidates = [one for one in every if one.column not in leaks]
        self._progress, self._tried = on_progress.get(), count(1)
        self.scales = scales_for(drawn.least, drawn.target)
        self.times = numbers(drawn.frame[scheme.time]).astype(float) if scheme.time else None

    def columns(self, choice: Choice) -> list[str]:
        """Those that it uses, in the table's order."""
        used = {name for source in choice.terms for name in self.features[source].term.columns}
        return [name for name in self.features.design.predictors() if name in used]

    def run(self, is_scored: bool, threads: int) -> tuple[Choice, Choice, list[Outcome]]:
        """The plain model, the chosen one, and what the searches without a fold predict."""
        splits = list(self._outer_folds()) if is_scored else []
        is_long = len(self.drawn.target) >= LONG_TABLE
        every = np.arange(len(self.drawn.target))
        splits = splits[-1:] if is_long and splits else [(every, every[:0]), *splits]

        def searched(split: tuple[np.ndarray, np.ndarray]) -> tuple[Choice, Choice | Outcome]:
            bench = self._bench(split[0])
            search = Simplifier(Search(self.features, self.candidates, bench, self.scales))
            found = Outcome.of(search, split[1]) if len(split[1]) else search.choice()
            bench.clear()
            return search.plain, found

        results = on_cores(searched, splits, threads)
        plain, first = results[0]
        outcomes = [one for _, one in results if isinstance(one, Outcome)]
        return plain, first.choice if isinstance(first, Outcome) else first, outcomes

    def _outer_folds(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        fold = self.drawn.fold
        for number in np.unique(fold):
            trains = fold < number if self.scheme.time else fold != number
            if trains.sum() >= _LEAST_TO_TRAIN:
                yield np.flatnonzero(trains), np.flatnonzero(fold == number)

    def _bench(self, rows: np.ndarray) -> Bench:
        """Inside a search, rows are held out as they are outside it."""
        drawn, inner = self.drawn, []
        if self.times is not None:
            times = self.times[rows]
            starts = np.quantile(times, np.linspace(1 - LATER_SHARE, 1, _INNER_FOLDS + 1)[:-1])
            fold = np.searchsorted(starts, times)
            inner = [(fold < number, fold == number) for number in np.unique(fold)[1:]]
        elif self.scheme.cluster and len(present := np.unique(drawn.fold[rows])) > 1:
            inner = [(drawn.fold[rows] != one, drawn.fold[rows] == one) for one in present]
        folds = [InnerFold(*map(np.flatnonzero, sides)) for sides in inner]
        return Bench(rows, drawn, folds, self.features.trend, self.times, self._count_attempt)

    def _count_attempt(self) -> None:
        tried = next(self._tried)
        self._progress(tried, None, Message("{n:,} models tried", n=tried))
