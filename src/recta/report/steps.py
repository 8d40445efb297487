"""The changes that `auto` made, in words."""

from __future__ import annotations

from recta.fitting.fitted import Fitted
from recta.messages import Message, Plural, speaking
from recta.model.results import SearchStep

_NAMED = 3


def change(step: SearchStep) -> Message:
    terms, count = step.terms, len(step.terms)
    names: list[object] = [f"`{name}`" for name in terms]
    if count > _NAMED:
        names[_NAMED - 1 :] = [Message("{n:,} more", n=count - _NAMED + 1)]
    wordings = {
        "plain": Message("Least squares on every column"),
        "mean": Message("The mean alone, as the columns outnumber the rows"),
        "left_out": Message("Leave out {names}", names=names),
        "calendar": Message("Add {names}", names=names),
        "shrunk": Message("Shrink the rare levels of {names}", names=names),
        "curves": Message("Let {names} bend", names=names),
        "codes": Message("Give each value of {names} its own effect", names=names),
        "scale": Message("Fit {names} of the target", names=names),
        "pairs": Plural("Add the pair {names}", "Add the pairs {names}", count, names=names),
    }
    return wordings.get(step.code) or Message("Change {names}", names=names)


def step_records(fitted: Fitted) -> list[dict[str, object]] | None:
    if fitted.search is None:
        return None
    with speaking("en"):
        return [{"change": str(change(step)), **vars(step)} for step in fitted.search.steps]
