"""From what a search kept to the simplest formula that predicts as well."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from recta.fitting.auto.attempts import Attempt
from recta.fitting.auto.candidates import Candidate
from recta.fitting.auto.choice import Choice
from recta.fitting.auto.features import Feature
from recta.fitting.auto.pruning import Pruning
from recta.fitting.auto.scales import PLAIN
from recta.fitting.auto.search import Search

#: The support that the bend of a curve needs, and that of a surface.
_BEND, _TWIST = 2.0, 3.0
#: A richer model must miss less by so many standard errors, or by this share of its squared error.
_GAIN, _LARGE_GAIN = 1.0, 0.1
#: Both limits rise by this over the rows. Penalties were tuned on the held-out rows too, which
#: flatters a curve when they are few.
_DOUBT = 40
#: The standard errors by which the plain fit must beat the mean, if the search found nothing.
_PLAIN_OVER_MEAN = 2.5
#: A column has a long tail if it is this skewed, or reaches so many SDs from its mean.
_SKEW, _REACH = 0.8, 5.0
#: A term is faint if its whole range is within this share of the target's SD.
_FAINT = 0.5
#: A category needs no shrinking if each level has so many rows, and keeps this share of its effect.
_COMMON, _COMMON_IN_A_CALENDAR, _KEPT = 10, 3, 0.8


class Simplifier:
    def __init__(self, search: Search) -> None:
        self._search, self._found = search, search.run()
        self.features, self.bench = search.features, search.bench
        self.plain = Choice.plain(self.features, search.candidates, self.bench)

    def attempt(self, choice: Choice) -> Attempt:
        return choice.attempted(self.features, self.bench, self._found)

    def choice(self) -> Choice:
        choice = self._with_best_trend(self._without_idle_penalties())
        for simpler in (choice, Choice(PLAIN, choice.mains, choice.codes)):
            if not self._is_worth(choice, straight := self._straightened(simpler)):
                choice = straight
        needed = _GAIN if choice.terms else _PLAIN_OVER_MEAN
        if self.attempt(self.plain).gain_over(self.attempt(choice)) > needed:
            choice = Choice(PLAIN, {}) if self.plain.is_mean else self.plain
        return replace(choice, limits=self.attempt(choice).limits)

    def _is_worth(self, choice: Choice, simpler: Choice) -> bool:
        fit, other = self.attempt(choice), self.attempt(simpler)
        doubt = _DOUBT / len(self.bench.rows)
        is_large = fit.loss * (1 + _LARGE_GAIN + doubt) < other.loss
        return is_large or fit.gain_over(other) > _GAIN + doubt

    def _straightened(self, choice: Choice) -> Choice:
        is_bare = not (choice.scale.function or choice.pairs)
        curves = (
            one for one in choice.mains if one.is_curve and (is_bare or self._may_be_a_line(one))
        )
        return replace(
            choice, mains=choice.mains | {one: str(one.rigid) for one in curves}, trend=()
        )

    def _without_idle_penalties(self) -> Choice:
        found, pruning = self._found, Pruning(self._found)
        mains = {
            one: one.rigid if one.rigid and self._needs_no_penalty(one, pruning) else one.flexible
            for one, main in self._search.mains.items()
            if main in found.spans
        }
        needed = {one for f in found.features for one in self._search.parents.get(f, ())}
        for one in [one for one in mains if one.is_curve and one not in needed]:
            # It may have been kept for its line and a faint bend together.
            main = self._search.mains[one]
            if mains[one] == one.rigid and pruning.support(main) < self._search.least:
                pruning.drop(main)
                del mains[one]
        added = {f: self._search.parents[f] for f in found.features if self._search.is_added(f)}
        pairs = (_pair(one, sides, mains, pruning) for one, sides in added.items() if sides)
        codes = (one.source for one, sides in added.items() if not sides)
        return Choice(found.scale, mains, tuple(codes), tuple(pairs))

    def _needs_no_penalty(self, one: Candidate, pruning: Pruning) -> bool:
        main = self._search.mains[one]
        if not one.is_curve:
            rows = np.bincount(main.entries.places[0, self.bench.rows], minlength=main.width)
            is_common = rows.min() >= (_COMMON_IN_A_CALENDAR if one.is_calendar else _COMMON)
            return bool(is_common and self._found.freedom[main].sum() >= _KEPT * (main.width - 1))
        if not self._may_be_a_line(one):
            return False
        return _is_straight(main, pruning, _BEND if self._search.is_bent else np.inf)

    def _may_be_a_line(self, one: Candidate) -> bool:
        """Not if it matters and has a long tail, in a model that is no plain line anyway.

        A new row may lie far out in that tail, where a curve would be flat.
        """
        attempt, main = self._found, self._search.mains[one]
        if main.width == 1 or not (self._search.is_bent or attempt.scale.function):
            return True
        column = self.features[str(one.rigid)].columns(self.bench.rows)[:, 0]
        column = (column - column.mean()) / (column.std() or 1.0)
        is_short = abs(np.mean(column**3)) < _SKEW and np.abs(column).max() < _REACH
        span = attempt.spans[main]
        effect = main.times(attempt.fit.slopes[span.start : span.stop], self.bench.rows)
        return bool(is_short or np.ptp(effect) < _FAINT * attempt.response.std())

    def _with_best_trend(self, choice: Choice) -> Choice:
        """A curve is flat after its last row, and a line goes on. Later rows tell which suits."""
        for one, source in choice.mains.items():
            if self._search.mains[one] is self.features.trend and source == one.flexible:
                line = str(one.rigid)
                rivals = (
                    replace(choice, mains=choice.mains | {one: line}),
                    replace(choice, trend=(line,)),
                    choice,
                )
                return min(rivals, key=lambda rival: self.attempt(rival).loss)
        return choice


def _pair(
    feature: Feature, sides: tuple[Candidate, ...], mains: dict[Candidate, str], pruning: Pruning
) -> str:
    """A plain product if its sides are plain, and it needs no more."""
    are_plain = all(mains[one] == one.rigid for one in sides) and any(one.is_curve for one in sides)
    has_code = any(f.source == one.as_code for one in sides for f in feature.term.factors)
    if are_plain and not has_code and _is_straight(feature, pruning, _TWIST):
        return ":".join(map(mains.__getitem__, sides))
    return feature.source


def _is_straight(feature: Feature, pruning: Pruning, least: float) -> bool:
    if is_straight := pruning.support(feature, bends_only=True) < least:
        pruning.drop(feature, bends_only=True)
    return is_straight
