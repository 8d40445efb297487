"""The scoring plan as the page carries it."""

from __future__ import annotations

from base64 import b64encode
from collections.abc import Iterator
from typing import Any

import numpy as np

from recta.design.transforms.base import Numeric
from recta.messages import number_marks, say
from recta.model.absorbed import plan_entries
from recta.model.model import Model
from recta.model.plan import plan
from recta.model.prediction import Predictor
from recta.vcov.packing import widest_category

#: The most numbers that an interval may take, which is about 1.3 MB of the page.
MOST_NUMBERS = 120_000


def fits_in_a_page(model: Model) -> bool:
    if model.design.penalised_terms:  # it has no interval of the mean, but a table for each knot
        return sum(len(one.names) ** 2 for one in _curves(model)) <= 10 * MOST_NUMBERS
    widest = len(widest_category(model.layout))
    others = model.layout.width - widest + 1
    # A level of an effect has a value, a doubt, and its name in the form and in the plan.
    return others * (others / 2 + widest) + 10 * plan_entries(model) <= MOST_NUMBERS


def _curves(model: Model) -> Iterator[Numeric]:
    return (one for term in model.design.penalised_terms for one in term.numbers)


def as_data(predictor: Predictor) -> dict[str, Any]:
    data = plan(predictor)
    for form in filter(None, (data["doubt"], data["ellipsoid"])):
        form["root"] = [b64encode(np.array(row, "<f8").tobytes()).decode() for row in form["root"]]
    for field in data["inputs"]:
        field["unread"] = say(
            "write {column!r} as a number without thousands separators, such as {example}",
            column=field["name"],
            example=1234.5,
        )
        if field["kind"] == "date":
            field["unread"] = say("{column!r} is not a date that exists", column=field["name"])
    return data | {"decimal": number_marks().decimal, "thousands": number_marks().group}
