"""The calculator as its user sees it: the fields, their first values and the results' names."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from recta.fitting.fitted import Fitted
from recta.fitting.withholding import shareable
from recta.messages import Plural, number, printable, say
from recta.model import plan
from recta.model.model import Model
from recta.model.notes import shown_value
from recta.model.outputs import has_median
from recta.report import cases
from recta.report.numbers import figure, level
from recta.report.page import calculator

#: The fields of less important columns are folded away.
_OPEN_FIELDS = 10


@dataclass(frozen=True)
class Field:
    place: int  #: among the calculator's inputs
    label: str
    start: str = ""
    hint: str = ""
    type: str = "text"
    choices: list[str] = field(default_factory=list)


def form(fitted: Fitted) -> dict[str, Any]:
    model, public = fitted.model, shareable(fitted)
    if not calculator.fits_in_a_page(model):
        why = say(
            "This model is too large for a calculator in the page. Save it with --save, and use "
            "`recta predict`."
        )
        return {"about": why}
    names, choices, start = plan.inputs(model), plan.choices(model), _start(public)
    fields = [
        _field(model, place, name, start.get(name), choices.get(name))
        for place, name in enumerate(names)
    ]
    leading = {*cases.by_importance(fitted)[:_OPEN_FIELDS], *model.design.weight_columns}
    folded = [one for one in fields if names[one.place] not in leading]
    data = calculator.as_data(public.predictor())
    results = {"prediction": say("Predicted {target}", target=cases.own_name(model))}
    if has_median(model):
        results["median"] = say("Median")
    about = [say("Type a case to get what `recta predict` would say. It starts at typical values.")]
    if data["has_interval"]:
        share = level(model.options.level)
        results["lower"] = say("{level} low", level=share)
        results["upper"] = say("{level} high", level=share)
        about.append(say("About {level} of such cases should fall from low to high.", level=share))
    return {
        "about": " ".join(about),
        "model": data,
        "fields": [one for one in fields if names[one.place] in leading],
        "more_fields": folded,
        "more": str(Plural("{n:,} more column", "{n:,} more columns", len(folded))),
        "results": results,
    }


def _field(
    model: Model, place: int, name: str, start: float | str | None, choices: list[str] | None
) -> Field:
    label = printable(name)
    if start is None:
        return Field(place, label, hint=say("its weight, if known"))
    if choices or isinstance(start, str):
        chosen = start if isinstance(start, str) else str(start >= 0.5).lower()
        return Field(place, label, chosen, choices=choices or [])
    format, ends = model.design.formats[name], model.profile.ranges.get(name, (start, start))
    if format.kind != "date":
        low, high = (figure(end, grouped=False) for end in ends)
        hint = say("{low} to {high}", low=low, high=high)
        return Field(place, label, number(start, ".15g"), hint)
    low, high, day = (str(shown_value(value, format)) for value in (*ends, start))
    hint = say("{low} to {high}", low=low[:10], high=high[:10])
    if len(low + high) == 20:
        return Field(place, label, day, hint, "date")
    return Field(place, label, f"{day} 00:00:00"[:19].replace(" ", "T"), hint, "datetime-local")


def _start(fitted: Fitted) -> dict[str, float | str]:
    """The typical case, as round as it can be without becoming an extrapolation."""
    model, typical = fitted.model, cases.typical_case(fitted)
    if not typical:
        return typical

    def rounded(name: str, value: float | str, digits: int) -> float | str:
        low, high = model.profile.ranges.get(name, (0.0, 0.0))
        if isinstance(value, str) or not 0 < high - low < math.inf:
            return value
        if model.design.formats[name].kind == "date" and low % 1 == high % 1 == 0:
            return float(round(value))
        decimals = digits - 1 - math.floor(math.log10(high - low))
        return round(value, max(decimals, 0) if high - low < 1e4 else decimals) + 0.0

    tied = _tied_columns(fitted)
    tries = [
        {
            name: rounded(name, value, tight if name in tied else loose)
            for name, value in typical.items()
        }
        for loose, tight in ((2, 2), (2, 3), (2, 5), (2, 8), (4, 8))
    ]
    frame = cases.frame_of(model, {name: [case[name] for case in tries] for name in typical})
    notes = fitted.predictor().on(frame)["note"]
    return next((case for case, note in zip(tries, notes, strict=True) if not note), tries[0])


def _tied_columns(fitted: Fitted) -> set[str]:
    """Those in an exact relation, such as a total and its parts, which rounding would break."""
    if (relations := fitted.extent.relations) is None:
        return set()
    layout, tied = fitted.model.layout, np.flatnonzero(relations.weights.any(axis=1))
    return set(layout.design.predictors({layout.columns[j].term for j in tied}))
