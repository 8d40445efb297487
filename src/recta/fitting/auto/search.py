"""One search: from the candidates and some rows to the terms and the scale that suit them.

It starts with every column as a curve or a shrunk category, picks the scale, drops what the rows do
not support, and adds pairs while they lower the error on held-out rows. Last, it takes the penalty
off each term that does not need one. Support is the log of a Bayes factor.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from recta.fitting.auto.attempts import Attempt, Bench
from recta.fitting.auto.candidates import Candidate
from recta.fitting.auto.features import Feature, Features
from recta.fitting.auto.pairs import Addition, PairScreen
from recta.fitting.auto.pruning import Pruning, lone_support
from recta.fitting.auto.scales import PLAIN, Scale

#: The support that a bend needs, and that a pair or a code needs once the table is known to bend.
_BEND, _PAIR = 2.0, 3.0
#: However many the rows, a pair must take away this share of the RMSE.
_PAIR_SHARE = 0.002
#: The standard errors by which pairs, and curves, must lower the held-out error.
_PAIR_GAIN, _CURVE_GAIN = 0.5, 1.0
_ROUNDS, _PAIRS_A_ROUND = 3, 5
#: Limits on the columns of the first attempt, of one round's pairs, and of the model.
_FIRST_WIDTH, _ROUND_WIDTH, _MODEL_WIDTH = 1_200, 500, 1_500
_ROWS_A_COLUMN, _NARROW = 4, 200
#: A column has a long tail if it is this skewed, or reaches so many SDs from its mean.
_SKEW, _REACH = 0.8, 5.0
#: A term is faint if its whole range is within this share of the target's SD.
_FAINT = 0.5


@dataclass(frozen=True)
class Choice:
    """What a search found. Each term is its source in a formula."""

    scale: Scale
    mains: dict[Candidate, str]
    codes: tuple[str, ...] = ()
    pairs: tuple[str, ...] = ()
    trend: tuple[str, ...] = ()  #: the straight line of a series' time, if it has a curve too
    is_clipped: bool = False
    is_mean: bool = False  #: the terms are too many to fit, so the mean stands in for them

    @property
    def terms(self) -> list[str]:
        return [*self.trend, *self.mains.values(), *self.codes, *self.pairs]


class Search:
    def __init__(
        self,
        features: Features,
        candidates: Sequence[Candidate],
        bench: Bench,
        scales: Sequence[Scale],
    ) -> None:
        self.features, self.bench, self.scales = features, bench, scales
        self.candidates = [one for one in candidates if features[one.flexible].width]
        self._mains = {one: features[one.flexible] for one in self.candidates}
        #: For each pair, code and marker of gaps, the candidates that it needs beside it.
        self._parents: dict[Feature, tuple[Candidate, ...]] = {
            gap: (one,)
            for one in self.candidates
            if one.is_curve
            for gap in features.gaps([one.column])
        }
        # With many rows, dropping a faint term costs next to nothing.
        self._least = min(max(bench.n / 200, 1.0), 3.0)
        self._least_of_pair = max(_PAIR, _PAIR_SHARE * bench.n)
        #: The support that a column gains just by having been among the best of too many.
        self._luck = 0.0
        self._is_bent = False
        self.last: Attempt | None = None

    def choice(self) -> Choice:
        attempt = self._on_best_scale(self._first())
        pruning = Pruning(attempt)
        mains = {one: main for one, main in self._mains.items() if main in attempt.spans}
        support = {one: pruning.support(main) for one, main in mains.items()}
        bends = [
            pruning.support(main, bends_only=True) for one, main in mains.items() if one.is_curve
        ]
        self._is_bent = _beyond_chance(bends, self._luck)
        gaps = [pruning.support(one) for one in attempt.features if one.term.marks_gaps]
        is_noise = not _beyond_chance([*support.values(), *gaps], self._luck)
        attempt = Attempt(self.bench, [], PLAIN) if is_noise else self._pruned(attempt, pruning)
        ranked = sorted(support, key=lambda one: -support[one])
        if (paired := self._with_pairs(attempt, ranked)) is not attempt:
            attempt = self._pruned(self._on_best_scale(paired))
        self.last = attempt
        choice = self._with_best_trend(self._simplified(attempt))
        if not self._is_worth(choice, straight := self._straightened(choice)):
            choice = straight
        plain = self.plain()
        if choice.terms and self.attempt(plain).gain_over(self.attempt(choice)) > 1:
            choice = Choice(PLAIN, {}) if plain.is_mean else plain
        return replace(choice, is_clipped=self.attempt(choice).is_clipped)

    def _straightened(self, choice: Choice) -> Choice:
        is_bare = not (choice.scale.function or choice.pairs)
        curves = (
            one for one in choice.mains if one.is_curve and (is_bare or self._may_be_a_line(one))
        )
        return replace(
            choice, mains=choice.mains | {one: str(one.rigid) for one in curves}, trend=()
        )

    def _is_worth(self, choice: Choice, simpler: Choice) -> bool:
        fit, other = self.attempt(choice), self.attempt(simpler)
        return fit.gain_over(other) > _CURVE_GAIN or fit.loss < 0.9 * other.loss

    def plain(self) -> Choice:
        mains = {one: one.rigid for one in self.candidates if one.rigid and not one.is_calendar}
        width = sum(self.features[source].width for source in mains.values())
        return Choice(PLAIN, mains, is_mean=width > 0.8 * len(self.bench.rows))

    def attempt(self, choice: Choice) -> Attempt:
        terms = [self.features[source] for source in choice.terms if not choice.is_mean]
        read = {name for one in terms for f in one.term.factors for name in f.numeric_columns}
        is_additive = any(one.term.is_penalised for one in terms)
        gaps = self.features.gaps(read, is_additive)
        return self.bench.attempt([*terms, *gaps], choice.scale, self.last)

    def _first(self) -> Attempt:
        """With every candidate, or with those that explain most alone if they are too many."""
        mains = list(self._mains.values())
        most = max(len(self.bench.rows) // _ROWS_A_COLUMN, 3)
        if len(mains) > most or sum(one.width for one in mains) > _FIRST_WIDTH:
            left = Attempt(self.bench, [], PLAIN).residuals
            left = left / (left.std() or 1.0)
            ranked = sorted(mains, key=lambda one: -lone_support(one, self.bench, left))[:most]
            widths = np.cumsum([min(one.width, _FIRST_WIDTH // 4) for one in ranked])
            kept = set(ranked[: np.searchsorted(widths, _FIRST_WIDTH, "right")])
            self._luck = math.log(len(mains) / len(kept))
            self._least += self._luck
            mains = [one for one in mains if one in kept]
        gaps = [gap for gap, (one,) in self._parents.items() if self._mains[one] in mains]
        return Attempt(self.bench, [*mains, *gaps], PLAIN)

    def _on_best_scale(self, attempt: Attempt) -> Attempt:
        """The scale on which the rows are likeliest, unless another clearly predicts better.

        The error in the target's own units is what counts, but a few large misses make it noisy.
        """
        others = (scale for scale in (PLAIN, *self.scales) if scale is not attempt.scale)
        # A wide model's penalties are tuned again only for the scale that wins.
        is_narrow = len(attempt.places) <= _NARROW
        rivals = (Attempt(self.bench, attempt.features, one, attempt, is_narrow) for one in others)
        attempts = [attempt, *rivals]
        if len(attempts) == 1:
            return attempt
        plain = next(one for one in attempts if one.scale is PLAIN)
        likeliest = max(attempts, key=lambda one: one.evidence + 3 * (one is plain))
        closest = min(attempts, key=lambda one: one.loss)
        is_clear = closest.gain_over(likeliest) > (2.5 if likeliest is plain else 1.0)
        best = closest if is_clear else likeliest
        best = best if best.loss <= plain.loss else closest
        if best is attempt or is_narrow:
            return best
        return Attempt(self.bench, attempt.features, best.scale, attempt)

    def _pruned(self, attempt: Attempt, pruning: Pruning | None = None) -> Attempt:
        pruning, kept = pruning or Pruning(attempt), list(attempt.features)
        for one, main in self._mains.items():
            if not self._is_bent and one.is_curve and main in attempt.spans:
                pruning.drop(main, bends_only=True)  # it must earn its place as a line

        def margin(feature: Feature) -> float:
            is_added = feature in self._parents and not feature.term.marks_gaps
            return pruning.support(feature) - (self._least_of_pair if is_added else self._least)

        while True:
            needed = {self._mains[one] for f in kept for one in self._parents.get(f, ())}
            margins = {one: margin(one) for one in kept if one not in needed}
            if not (
                weak := sorted((f for f in margins if margins[f] < 0), key=margins.__getitem__)
            ):
                break
            for feature in weak:
                if margin(feature) < 0:
                    pruning.drop(feature)
                    kept.remove(feature)
        return (
            self.bench.attempt(kept, attempt.scale, attempt)
            if len(kept) < len(attempt.features)
            else attempt
        )

    def _with_pairs(self, attempt: Attempt, ranked: list[Candidate]) -> Attempt:
        sides = [one for one in ranked if self._mains[one] is not self.features.trend]
        screen, tried = PairScreen(self.features, sides, self.bench), set[str]()
        for _ in range(_ROUNDS):
            # Among so many pairs some look good by chance, and a plain line should stay one.
            least = self._least_of_pair + (0 if self._is_bent else math.log(screen.count) + 1)
            room = _MODEL_WIDTH - len(attempt.places)
            if not (new := self._next(screen, screen.additions(attempt, least / 2), tried, room)):
                break
            parents = [self._mains[one] for feature in new for one in self._parents[feature]]
            wider = Attempt(
                self.bench,
                list(dict.fromkeys([*attempt.features, *parents, *new])),
                attempt.scale,
                attempt,
            )
            pruning = Pruning(wider)
            if max(map(pruning.support, new)) < least:
                break
            if (wider := self._pruned(wider, pruning)).gain_over(attempt) <= _PAIR_GAIN:
                break
            attempt, self._is_bent = wider, True
        return attempt

    def _next(
        self, screen: PairScreen, additions: list[Addition], tried: set[str], room: int
    ) -> list[Feature]:
        """One round's worth, with only the best of those that are alike."""
        new: dict[Addition, Feature] = {}
        untried = [one for one in additions if one.source not in tried]
        # The best code goes first: it is cheap to score, and strong pairs would crowd it out.
        for one in dict.fromkeys([*[one for one in untried if not one.parents][:1], *untried]):
            if len(new) == _PAIRS_A_ROUND or (new and one.support < untried[0].support / 20):
                break
            if any(screen.are_alike(one, other) for other in new):
                continue
            feature, spent = self.features[one.source], sum(f.width for f in new.values())
            if spent + feature.width <= (min(room, _ROUND_WIDTH) if new else room):
                new[one], self._parents[feature] = feature, one.parents
                tried.add(one.source)
        return list(new.values())

    def _simplified(self, attempt: Attempt) -> Choice:
        pruning, mains = Pruning(attempt), {}
        for one, main in self._mains.items():
            if main in attempt.spans:
                is_rigid = one.rigid and self._needs_no_penalty(one, attempt, pruning)
                mains[one] = str(one.rigid) if is_rigid else one.flexible
        codes, pairs = [], []
        for feature in (
            f for f in attempt.features if f in self._parents and not f.term.marks_gaps
        ):
            if not (parents := self._parents[feature]):
                codes.append(feature.source)
                continue
            is_product = all(mains[one] == one.rigid for one in parents) and any(
                one.is_curve for one in parents
            )
            has_code = any(f.source == one.as_code for one in parents for f in feature.term.factors)
            if is_product and not has_code and _is_straight(feature, pruning, _PAIR):
                pairs.append(":".join(str(one.rigid) for one in parents))
            else:
                pairs.append(feature.source)
        return Choice(attempt.scale, mains, tuple(codes), tuple(pairs))

    def _needs_no_penalty(self, one: Candidate, attempt: Attempt, pruning: Pruning) -> bool:
        main = self._mains[one]
        if not one.is_curve:
            rows = np.bincount(main.entries.places[0, self.bench.rows], minlength=main.width)
            is_common = rows.min() >= (3 if one.is_calendar else 10)
            return bool(is_common and attempt.freedom[main].sum() >= 0.8 * (main.width - 1))
        if not self._may_be_a_line(one):
            return False
        return not self._is_bent or _is_straight(main, pruning, _BEND)

    def _may_be_a_line(self, one: Candidate) -> bool:
        """Not if it matters and has a long tail, in a model that is no plain line anyway.

        A new row may lie far out in that tail, where a curve would be flat.
        """
        attempt, main = self.last, self._mains[one]
        assert attempt is not None
        if main.width == 1 or not (self._is_bent or attempt.scale.function):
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
            if self._mains[one] is self.features.trend and source == one.flexible:
                line = str(one.rigid)
                rivals = (
                    replace(choice, mains=choice.mains | {one: line}),
                    replace(choice, trend=(line,)),
                    choice,
                )
                return min(rivals, key=lambda rival: self.attempt(rival).loss)
        return choice


def _is_straight(feature: Feature, pruning: Pruning, least: float) -> bool:
    if is_straight := pruning.support(feature, bends_only=True) < least:
        pruning.drop(feature, bends_only=True)
    return is_straight


def _beyond_chance(supports: Collection[float], luck: float) -> bool:
    """Whether the best of some terms, or all together, are more than noise would give."""
    if not (count := len(supports)):
        return False
    supports = [one - luck for one in supports]
    together = sum(max(one, 0.0) for one in supports)
    return (
        max(supports) > math.log(count) + 3 or together > 0.25 * count + 1.5 * math.sqrt(count) + 3
    )
