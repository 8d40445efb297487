"""For the calculator: which of a plan's parts make up what each column adds."""

from __future__ import annotations

from typing import Any

from recta.messages import printable, say
from recta.model.model import Model


def contributions(model: Model) -> dict[str, Any]:
    """Each has its name, its places among the plan's parts, and its mean over the training rows."""
    layout, design = model.layout, model.design
    joined = {name: {name} for name in layout.predictors}
    for term in (design.terms[i] for i in layout.terms if not design.terms[i].is_penalised):
        # The margins of a plain product mean nothing apart from it.
        group = set().union(*(joined[name] for name in term.columns))
        joined |= dict.fromkeys(group, group)
    found: dict[tuple[str, ...], dict[str, Any]] = {}
    means, at = model.solution.slopes * model.profile.mean[:-1], 0
    for i, span in layout.spans.items():
        group = set().union(*(joined[name] for name in design.terms[i].columns))
        names = tuple(name for name in layout.predictors if name in group)
        blank = {"name": " × ".join(map(printable, names)), "parts": [], "mean": 0.0}
        entry = found.setdefault(names, blank)
        entry["parts"] += range(at, at := at + len(design.parts_of[i]))
        entry["mean"] += float(means[span].sum())
    return {
        "each": list(found.values()),
        "base": say("The average case"),
        "rest": say("The others"),
    }
