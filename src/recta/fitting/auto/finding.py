"""`auto` from end to end: draw the rows, search, score the search, and fit its choice."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count

import numpy as np

from recta.checks.leaks import leak_among
from recta.core.threads import core_count, on_cores
from recta.design.arithmetic import numbers
from recta.design.design import Design
from recta.design.screening import MOST_MISSING, LeftOut
from recta.design.syntax import Formula
from recta.errors import RectaError
from recta.fitting.auto import honesty
from recta.fitting.auto.attempts import Bench, InnerFold
from recta.fitting.auto.candidates import candidates
from recta.fitting.auto.features import Features
from recta.fitting.auto.honesty import Outcome
from recta.fitting.auto.sampling import Drawn, draw
from recta.fitting.auto.scales import scales_for
from recta.fitting.auto.search import Choice, Search
from recta.fitting.fit import fit_model
from recta.fitting.fitted import Fitted
from recta.fitting.job import Job
from recta.fitting.preparation import LATER_SHARE, prepare, settle, with_columns_found
from recta.fitting.series import Scheme, scheme_for
from recta.messages import Message
from recta.model.options import FitOptions
from recta.model.results import SearchReport
from recta.options import flag
from recta.passes.dataset import on_progress

LEAST_ROWS = 8
FOLDS, MOST_FOLDS = 5, 20
#: From so many rows, one fold is enough to score the search and the others to make it.
LONG_TABLE = 8_000
_INNER_FOLDS = 3


def find_model(job: Job, formula: Formula, options: FitOptions) -> Fitted:
    """`formula` has the target and the columns to choose from."""
    _check(options)
    options = replace(with_columns_found(options, job.source), missing="fill", unseen="average")
    settled = settle(job.source, formula, options)
    scheme = scheme_for(job.source, [settled.design], options)
    dataset = prepare(job, settled.design, replace(options, folds=options.folds or FOLDS), scheme)
    drawn, design = draw(dataset, options.seed), dataset.reader.design
    if drawn is None or drawn.rows < LEAST_ROWS:
        raise RectaError(
            "A search needs at least {least} rows that have the target, and this table has {n}. "
            "Name a predictor or two yourself, with `recta fit`.",
            least=LEAST_ROWS,
            n=drawn.rows if drawn else 0,
        )
    leaks = _leaks(design, drawn, design.predictors())
    while True:
        searches = _Searches(design, drawn, scheme, leaks)
        plain, chosen, outcomes = searches.run(options.folds != 0, job.threads or core_count())
        used = [name for name in design.predictors() if name in searches.columns(chosen)]
        if not (more := _leaks(design, drawn, used)):
            break
        leaks += more

    terms = " + ".join(chosen.terms) or "1"
    found = Formula(f"{chosen.scale.of(design.target.source)} ~ {terms}", float("inf"))
    options = replace(options, clip=chosen.is_clipped or None)
    fitted = fit_model(job, found, _reproducing(job, found, options, scheme), scheme=scheme)
    scored = sum(len(one.held_out) for one in outcomes)
    offered = {*design.predictors(), *(left.column for left in settled.left_out)}
    report = SearchReport(
        [name for name in job.source.formats if name in offered],
        honesty.scored_steps(drawn, plain, chosen, outcomes),
        len(drawn.target),
        scored,
    )
    known: dict[str, object] = {"search": report, "test": fitted.test}
    if outcomes and (folds := dataset.reader.folds):
        known["cv"] = honesty.nested_scores(fitted.model, folds, drawn, chosen.scale, outcomes)
        if not fitted.test:
            misses = honesty.misses(drawn, outcomes)
            known["usual_miss"] = misses.median
            known["original"] = misses.scores if chosen.scale.function else None
    left_out = [*settled.left_out, *(LeftOut(name, "leak") for name in leaks)]
    return Fitted(fitted.model, fitted.origin, fitted.rows, left_out, fitted.kept, known)


def _check(options: FitOptions) -> None:
    taken = {*options.keywords_of_search(), "missing", "unseen"}
    if fixed := [name for name in options.given() if name not in taken]:
        raise RectaError(
            "`recta auto` chooses the model and gives no tests, so it does not take {option}. "
            "Use that with `recta fit`.",
            option=flag(fixed[0]),
        )
    if (options.folds or 0) > MOST_FOLDS:
        raise RectaError(
            "`recta auto` searches again for each fold, and takes at most {n}.", n=MOST_FOLDS
        )


def _leaks(design: Design, drawn: Drawn, columns: list[str]) -> list[str]:
    """The check needs rows that lack nothing, so it also looks without the sparse columns."""
    frame, found = drawn.frame, list[str]()
    for most_missing in (MOST_MISSING, 1.0):
        among = [name for name in columns if frame[name].null_count() <= most_missing * len(frame)]
        while leak := leak_among(design, frame, [name for name in among if name not in found]):
            found.append(leak.evidence["column"])
    return found


def _reproducing(job: Job, formula: Formula, options: FitOptions, scheme: Scheme) -> FitOptions:
    """The options with which `recta fit` would hold out the same rows for this formula."""
    if scheme_for(job.source, [settle(job.source, formula, options).design], options) == scheme:
        return options
    return replace(options, time=scheme.time) if scheme.time else replace(options, shuffle=True)


class _Searches:
    def __init__(self, design: Design, drawn: Drawn, scheme: Scheme, leaks: Sequence[str]) -> None:
        self.drawn, self.scheme = drawn, scheme
        self.features = Features(drawn.frame, design, scheme.time)
        every = candidates(design, drawn.frame, scheme.time)
        self.candidates = [one for one in every if one.column not in leaks]
        self._progress, self._tried = on_progress.get(), count(1)
        self.scales = scales_for(drawn.least, drawn.target)
        self.times = numbers(drawn.frame[scheme.time]).astype(float) if scheme.time else None

    def columns(self, choice: Choice) -> set[str]:
        return {name for source in choice.terms for name in self.features[source].term.columns}

    def run(self, is_scored: bool, threads: int) -> tuple[Choice, Choice, list[Outcome]]:
        """The plain model, the chosen one, and what the searches without a fold predict."""
        splits = list(self._outer_folds()) if is_scored else []
        is_long = len(self.drawn.target) >= LONG_TABLE
        every = np.arange(len(self.drawn.target))
        splits = splits[-1:] if is_long and splits else [(every, every[:0]), *splits]

        def searched(split: tuple[np.ndarray, np.ndarray]) -> tuple[Choice, Choice | Outcome]:
            search = Search(self.features, self.candidates, self._bench(split[0]), self.scales)
            found = Outcome.of(search, split[1]) if len(split[1]) else search.choice()
            return search.plain(), found

        results = on_cores(searched, splits, threads)
        plain, first = results[0]
        outcomes = [one for _, one in results if isinstance(one, Outcome)]
        return plain, first.choice if isinstance(first, Outcome) else first, outcomes

    def _outer_folds(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        fold = self.drawn.fold
        for number in np.unique(fold):
            trains = fold < number if self.scheme.time else fold != number
            if trains.sum() >= LEAST_ROWS / 2:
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
