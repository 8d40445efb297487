"""The way from the plain fit to a search's choice, as a few changes."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from recta.fitting.auto.candidates import Candidate
from recta.fitting.auto.choice import Choice
from recta.fitting.auto.scales import PLAIN


def steps(plain: Choice, chosen: Choice) -> Iterator[tuple[str, list[str], Choice]]:
    """Each kind of change, what it applies to, and the model after it. Many apply to nothing."""
    yield "mean" if plain.is_mean else "plain", [], plain
    mains = {one: source for one, source in plain.mains.items() if one in chosen.mains}
    now = Choice(PLAIN, mains)
    coded = {one for one in plain.mains if one.as_code in chosen.codes}
    used = {one.column for one in (*chosen.mains, *coded)}
    yield "left_out", [one.column for one in plain.mains if one.column not in used], now

    def changed(which: list[Candidate]) -> Choice:
        return replace(now, mains=now.mains | {one: chosen.mains[one] for one in which})

    calendar = [one for one in chosen.mains if one.is_calendar]
    yield "calendar", [one.rigid or one.flexible for one in calendar], (now := changed(calendar))
    flexible = [one for one in mains if chosen.mains[one] != mains[one]]
    shrunk = [one for one in flexible if not one.is_curve]
    yield "shrunk", [one.column for one in shrunk], (now := changed(shrunk))
    curves = [one for one in flexible if one.is_curve]
    yield (
        "curves",
        [one.column for one in curves],
        (now := replace(changed(curves), trend=chosen.trend)),
    )
    codes = [one.column for one in plain.mains if one in coded]
    yield "codes", codes, (now := replace(now, codes=chosen.codes))
    function = chosen.scale.function
    yield "scale", [function] if function else [], replace(now, scale=chosen.scale)
    yield "pairs", list(chosen.pairs), chosen
