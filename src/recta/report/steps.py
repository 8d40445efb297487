"""The changes that `auto` made, in words."""

from __future__ import annotations

from recta.design.design import Design
from recta.design.terms import Term
from recta.fitting.fitted import Fitted
from recta.messages import Message, Plural, printable
from recta.model.results import SearchStep

_NAMED = 3


def change(step: SearchStep, design: Design) -> Message:
    pairs = {term.source: _pair_name(term) for term in design.terms if step.code == "pairs"}
    names: list[object] = [printable(pairs.get(name, name)) for name in step.terms]
    count = len(names)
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
        "scale": Message("Fit {target} instead", target=printable(design.target.label)),
        "pairs": Plural("Add the pair {names}", "Add the pairs {names}", count, names=names),
    }
    return wordings.get(step.code) or Message("Change {names}", names=names)


def _pair_name(term: Term) -> str:
    return " × ".join(side.label for factor in term.factors for side in factor.outline())


def step_records(fitted: Fitted) -> list[dict[str, object]] | None:
    if fitted.search is None:
        return None
    design = fitted.model.design
    return [{"change": str(change(step, design)), **vars(step)} for step in fitted.search.steps]
