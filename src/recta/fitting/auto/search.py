"""One search: from the candidates and some rows to the features and the scale that suit them.

It starts with every column as a curve or a shrunk category, picks the scale, drops what the rows do
not support, and adds pairs while they lower the error on held-out rows. Support is the log of a
Bayes factor.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable, Sequence

import numpy as np

from recta.fitting.auto.attempts import Attempt, Bench
from recta.fitting.auto.candidates import Candidate
from recta.fitting.auto.features import Feature, Features
from recta.fitting.auto.pairs import Addition, PairScreen
from recta.fitting.auto.pruning import Pruning, lone_support
from recta.fitting.auto.scales import PLAIN, Scale

#: The support that a pair or a code needs, once the table is known to bend.
_PAIR = 3.0
#: The bounds on what any other term needs.
_LEAST = 1.0, 3.0
#: However many the rows, a pair must take away this share of the RMSE.
_PAIR_SHARE = 0.002
#: The standard errors by which a round of pairs must lower the held-out error, and the share of
#: the rows whose gains are drawn in first, so that it must help more than a few.
_PAIR_GAIN, _TRIMMED = 2.0, 0.01
_ROUNDS, _PAIRS_A_ROUND = 3, 5
#: Limits on the columns of the first attempt, of one round's pairs, and of the model.
_FIRST_WIDTH, _ROUND_WIDTH, _MODEL_WIDTH = 1_200, 500, 1_500
_ROWS_A_COLUMN, _NARROW = 4, 200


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
        self.mains = {one: features[one.flexible] for one in self.candidates}
        #: For each pair, code and marker of gaps, the candidates that it needs beside it.
        self.parents: dict[Feature, tuple[Candidate, ...]] = {
            gap: (one,)
            for one in self.candidates
            if one.is_curve
            for gap in features.gaps([one.column])
        }
        # With many rows, dropping a faint term costs next to nothing.
        self.least = min(max(bench.n / 200, _LEAST[0]), _LEAST[1])
        self._least_of_pair = max(_PAIR, _PAIR_SHARE * bench.n)
        #: The support that a column gains just by having been among the best of too many.
        self._luck = 0.0
        #: Whether the rows have shown that no plain line will do.
        self.is_bent = False

    def run(self) -> Attempt:
        attempt = self._on_best_scale(first := self._first())
        pruning, mean = Pruning(attempt), Attempt(self.bench, [], PLAIN)
        mains = {one: main for one, main in self.mains.items() if main in attempt.spans}
        support = {one: pruning.support(one) for one in attempt.features}
        bends = [pruning.support(mains[one], bends_only=True) for one in mains if one.is_curve]
        self.is_bent = _beyond_chance(bends, self._luck)
        # Columns that say the same have little support each, and much together.
        together = first.evidence - mean.evidence - self._luck * math.sqrt(len(support))
        is_real = _beyond_chance(support.values(), self._luck) or together > _chance(len(support))
        attempt = self._pruned(attempt, pruning) if is_real else mean
        paired = self._with_pairs(attempt, sorted(mains, key=lambda one: -support[mains[one]]))
        if paired is attempt:
            return attempt
        return self._pruned(self._on_best_scale(self._with_late_mains(paired, mains.values())))

    def is_added(self, feature: Feature) -> bool:
        """Whether it is a pair or a code."""
        return feature in self.parents and not feature.term.marks_gaps

    def _first(self) -> Attempt:
        """With every candidate, or with those that explain most alone if they are too many."""
        mains = list(self.mains.values())
        most = max(len(self.bench.rows) // _ROWS_A_COLUMN, 10)
        if len(mains) > most or sum(one.width for one in mains) > _FIRST_WIDTH:
            left = Attempt(self.bench, [], PLAIN).residuals
            left = left / (left.std() or 1.0)
            ranked = sorted(mains, key=lambda one: -lone_support(one, self.bench, left))[:most]
            widths = np.cumsum([min(one.width, _FIRST_WIDTH // 4) for one in ranked])
            kept = set(ranked[: np.searchsorted(widths, _FIRST_WIDTH, "right")])
            self._luck = math.log(len(mains) / len(kept))
            self.least += self._luck
            mains = [one for one in mains if one in kept]
        gaps = [gap for gap, (one,) in self.parents.items() if self.mains[one] in mains]
        return Attempt(self.bench, [*mains, *gaps], PLAIN)

    def _on_best_scale(self, attempt: Attempt) -> Attempt:
        """The scale on which the rows are likeliest, unless another clearly predicts better.

        The error in the target's own units is what counts, but a few large misses make it noisy.
        """
        if not self.scales:
            return attempt
        others = (scale for scale in (PLAIN, *self.scales) if scale is not attempt.scale)
        # A wide model's penalties are tuned again only for the scale that wins.
        is_narrow = len(attempt.places) <= _NARROW
        rivals = (Attempt(self.bench, attempt.features, one, attempt, is_narrow) for one in others)
        attempts = [attempt, *rivals]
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
        for one, main in self.mains.items():
            if not self.is_bent and one.is_curve and main in attempt.spans:
                pruning.drop(main, bends_only=True)  # it must earn its place as a line

        def margin(feature: Feature) -> float:
            least = self._least_of_pair if self.is_added(feature) else self.least
            return pruning.support(feature) - least

        while True:
            needed = {self.mains[one] for f in kept for one in self.parents.get(f, ())}
            margins = {one: margin(one) for one in kept if one not in needed}
            weak = sorted((one for one in margins if margins[one] < 0), key=margins.__getitem__)
            if not weak:
                break
            for feature in weak:
                if margin(feature) < 0:
                    pruning.drop(feature)
                    kept.remove(feature)
        if len(kept) == len(attempt.features):
            return attempt
        return self.bench.attempt(kept, attempt.scale, attempt)

    def _with_pairs(self, attempt: Attempt, ranked: list[Candidate]) -> Attempt:
        sides = [one for one in ranked if self.mains[one] is not self.features.trend]
        screen, tried = PairScreen(self.features, sides, self.bench), set[str]()
        for _ in range(_ROUNDS):
            # Among so many pairs some look good by chance, and a plain line should stay one.
            least = self._least_of_pair + (0 if self.is_bent else math.log(screen.count) + 1)
            room = _MODEL_WIDTH - len(attempt.places)
            if not (new := self._next(screen, screen.additions(attempt, least / 2), tried, room)):
                break
            parents = [self.mains[one] for feature in new for one in self.parents[feature]]
            every = list(dict.fromkeys([*attempt.features, *parents, *new]))
            tamed = Attempt(self.bench, every, attempt.scale, attempt, values=attempt.tamed)
            pruning = Pruning(tamed)
            if max(map(pruning.support, new)) < least:
                break
            wider = self._pruned(tamed, pruning)
            if wider is tamed:
                wider = self.bench.attempt(every, attempt.scale, tamed)
            if wider.loss >= attempt.loss or wider.gain_over(attempt, _TRIMMED) < _PAIR_GAIN:
                break
            attempt, self.is_bent = wider, True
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
                new[one], self.parents[feature] = feature, one.parents
                tried.add(one.source)
        return list(new.values())

    def _with_late_mains(self, attempt: Attempt, mains: Iterable[Feature]) -> Attempt:
        """With the dropped columns that show, now that pairs have taken some of the noise away."""
        left = attempt.tamed_residuals / (attempt.residuals.std() or 1.0)
        dropped = (one for one in mains if one not in attempt.spans)
        late = [one for one in dropped if lone_support(one, self.bench, left) > self._least_of_pair]
        return (
            self.bench.attempt([*attempt.features, *late], attempt.scale, attempt)
            if late
            else attempt
        )


def _beyond_chance(supports: Collection[float], luck: float) -> bool:
    """Whether the best of some terms, or all together, are more than noise would give."""
    if not (count := len(supports)):
        return False
    supports = [one - luck for one in supports]
    together = sum(max(one, 0.0) for one in supports)
    return max(supports) > math.log(count) + 3 or together > _chance(count)


def _chance(count: int) -> float:
    """The total support that so many terms of noise would rarely reach."""
    return 0.25 * count + 1.5 * math.sqrt(count) + 3
