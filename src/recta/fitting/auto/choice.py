"""A Choice: the scale and the terms of a model, as a formula would write them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import field

from recta.fitting.auto.attempts import Attempt, Bench
from recta.fitting.auto.candidates import Candidate
from recta.fitting.auto.features import Features
from recta.fitting.auto.limits import Limits
from recta.fitting.auto.scales import PLAIN, Scale
from recta.structs import struct


@struct
class Choice:
    scale: Scale
    mains: dict[Candidate, str]
    codes: tuple[str, ...] = ()
    pairs: tuple[str, ...] = ()
    trend: tuple[str, ...] = ()  #: the straight line of a series' time, if it has a curve too
    limits: Limits = field(default_factory=Limits)
    is_mean: bool = False  #: the terms are too many to fit, so the mean stands in for them

    @property
    def terms(self) -> list[str]:
        return [*self.trend, *self.mains.values(), *self.codes, *self.pairs]

    @staticmethod
    def plain(features: Features, candidates: Sequence[Candidate], bench: Bench) -> Choice:
        mains = {one: one.rigid for one in candidates if one.rigid and not one.is_calendar}
        width = sum(features[source].width for source in mains.values())
        return Choice(PLAIN, mains, is_mean=width > 0.8 * len(bench.rows))

    def attempted(self, features: Features, bench: Bench, near: Attempt | None) -> Attempt:
        """With the markers of gaps that `recta fit` would add."""
        terms = [] if self.is_mean else [features[source] for source in self.terms]
        read = {name for one in terms for f in one.term.factors for name in f.numeric_columns}
        gaps = features.gaps(read, any(one.term.is_penalised for one in terms))
        return bench.attempt([*terms, *gaps], self.scale, near)
