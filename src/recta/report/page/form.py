"""The calculator as its user sees it: the fields, their first values and the results' names."""

from __future__ import annotations

from dataclasses import field
from typing import Any

from recta.fitting.fitted import Fitted
from recta.fitting.withholding import shareable
from recta.messages import Plural, number, printable, say
from recta.model import plan
from recta.model.model import Model
from recta.model.notes import shown_value
from recta.model.outputs import has_median
from recta.report import cases, remarks
from recta.report.numbers import figure, level
from recta.report.page import calculator
from recta.report.page.contributions import contributions
from recta.structs import struct

#: The fields of less important columns are folded away.
_OPEN_FIELDS = 10


@struct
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
    names, choices, start = plan.inputs(model), plan.choices(model), cases.round_case(public)
    fields = [
        _field(model, place, name, start.get(name), choices.get(name))
        for place, name in enumerate(names)
    ]
    leading = {*cases.by_importance(fitted)[:_OPEN_FIELDS], *model.design.weight_columns}
    folded = [one for one in fields if names[one.place] not in leading]
    data = calculator.as_data(public.predictor())
    if (fitted.search or model.design.penalised_terms) and model.layout.terms:
        data["contributions"] = contributions(model)
    results = {"prediction": _result_name(model)}
    if has_median(model):
        results["median"] = say("Median")
    about = [say("Type a case to get what `recta predict` would say. It starts at typical values.")]
    about += remarks.of_predictions(model)
    if data["has_interval"]:
        share = level(model.options.level)
        results["lower"] = say("{level} low", level=share)
        results["upper"] = say("{level} high", level=share)
        about.append(say("About {level} of such cases should fall from low to high.", level=share))
    about.append(
        say(
            "A note of extrapolation means that the case is unlike the table's rows, so "
            "these figures may be far off."
        )
    )
    return {
        "about": " ".join(about),
        "model": data,
        "adds": say("What each column adds to this prediction"),
        "fields": [one for one in fields if names[one.place] in leading],
        "more_fields": folded,
        "more": str(Plural("{n:,} more column", "{n:,} more columns", len(folded))),
        "results": results,
    }


def _result_name(model: Model) -> str:
    target, quantile = cases.own_name(model), model.estimator.predicts_quantile
    if model.estimator.is_off_centre:
        return say("The {quantile} quantile of {target}", quantile=quantile, target=target)
    if quantile:
        return say("The median of {target}", target=target)
    return say("Predicted {target}", target=target)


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
