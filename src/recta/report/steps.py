"""The changes that `auto` made, in words."""

from __future__ import annotations

from recta.design.terms import Term
from recta.fitting.fitted import Fitted
from recta.inference.contributions import curved_column
from recta.messages import Message, Plural, printable
from recta.model.model import Model
from recta.model.results import SearchStep

_NAMED = 3
#: A curve that is worth fewer coefficients than this is straight to the eye.
_LEAST_BENT = 1.5


def change(step: SearchStep, model: Model) -> Message:
    design = model.design
    if step.code == "curves":
        return _curves(step.terms, straight_curves(model))
    pairs = {term.source: _pair_name(term) for term in design.terms if step.code == "pairs"}
    names, count = _few([pairs.get(name, name) for name in step.terms]), len(step.terms)
    wordings = {
        "plain": Message("Least squares on every column"),
        "mean": Message("The mean alone, as the columns outnumber the rows"),
        "left_out": Message("Leave out {names}", names=names),
        "calendar": Message("Add {names}", names=names),
        "shrunk": Message("Shrink the rare levels of {names}", names=names),
        "codes": Message("Give each value of {names} its own effect", names=names),
        "scale": Message("Fit {target} instead", target=printable(design.target.label)),
        "pairs": Plural("Add the pair {names}", "Add the pairs {names}", count, names=names),
    }
    return wordings.get(step.code) or Message("Change {names}", names=names)


def straight_curves(model: Model) -> list[str]:
    """The columns whose curve came out as a line, and only keeps a far value from running away."""
    terms = {i: model.design.terms[i] for i in model.layout.terms}
    lines = {term.column for term in terms.values()}
    return [
        column
        for i, term in terms.items()
        if (column := curved_column(term)) and column not in lines
        if model.estimate.settled["freedom"][i] < _LEAST_BENT
    ]


def _curves(columns: list[str], straight: list[str]) -> Message:
    bent = _few([name for name in columns if name not in straight])
    level = _few([name for name in columns if name in straight])
    if not level:
        return Message("Let {names} bend", names=bent)
    if not bent:
        return Message("Level off {names}", names=level)
    return Message("Let {bent} bend; level off {level}", bent=bent, level=level)


def _few(names: list[str]) -> list[object]:
    shown: list[object] = list(map(printable, names))
    if len(names) > _NAMED:
        shown[_NAMED - 1 :] = [Message("{n:,} more", n=len(names) - _NAMED + 1)]
    return shown


def _pair_name(term: Term) -> str:
    return " × ".join(side.label for factor in term.factors for side in factor.outline())


def step_records(fitted: Fitted) -> list[dict[str, object]] | None:
    if fitted.search is None:
        return None
    return [
        {"change": str(change(step, fitted.model)), **vars(step)} for step in fitted.search.steps
    ]
