"""The fitted line as text, with digits enough to type into a calculator."""

from __future__ import annotations

import math
from collections.abc import Iterable

import numpy as np

from recta.design.layout import INTERCEPT
from recta.messages import printable
from recta.model.model import Model
from recta.report.numbers import figure

#: The printed line stays within this share of the target's standard deviation of the true one.
TOLERANCE = 2e-5


def digits_needed(model: Model) -> list[int]:
    """For each coefficient. Terms that cancel, as a year's and the intercept do, need more."""
    profile = model.profile
    largest = np.maximum(-profile.minimum, profile.maximum)
    spread = profile.sd[-1] or largest[-1] or 1.0
    sizes = (
        np.abs(np.nan_to_num(model.estimates))
        * np.append(1.0, largest[:-1])[-len(model.estimates) :]
    )
    with np.errstate(divide="ignore"):
        digits = np.ceil(np.log10(sizes / spread * len(sizes) / TOLERANCE))
    return np.clip(digits, 4, 17).astype(int).tolist()


def summands(model: Model) -> list[tuple[str, float, int]]:
    """Each name, coefficient and its digits. A curve or a shrunk category stands as a whole."""
    found = list(
        zip(model.layout.names, model.estimates.tolist(), digits_needed(model), strict=True)
    )
    for i, span in reversed(model.layout.spans.items()):
        if (term := model.design.terms[i]).is_penalised:
            found[1 + span.start : 1 + span.stop] = [(term.source.replace("`", ""), 1.0, 1)]
    return [one for one in found if one[1] and not math.isnan(one[1])]


def equation(model: Model) -> str:
    return f"{printable(model.design.target.label)} = {combination(summands(model))}"


def combination(terms: Iterable[tuple[str, float, int]]) -> str:
    """`3 + 2·x - z` from names, coefficients and digits. Those that are 0 or NaN are left out."""
    text = ""
    for name, value, digits in terms:
        if value and not math.isnan(value):
            part = figure(abs(value), digits, grouped=False)
            if name != INTERCEPT:
                part = printable(name) if part == "1" else f"{part}·{printable(name)}"
            sign = "-" if value < 0 else "+"
            text += f" {sign} {part}" if text else sign.strip("+") + part
    return text or "0"


def brief_formula(formula: str) -> str:
    """Without the middle of a sum that would fill the screen."""
    summands = formula.split(" + ")
    return " + ".join([*summands[:5], "…", summands[-1]]) if len(summands) > 100 else formula
