"""Words for what goes with a method, whatever the data."""

from __future__ import annotations

from recta.fitting.fitted import Fitted
from recta.messages import Message, Sentences
from recta.report.findings.base import (
    Worded,
    Wordings,
    only,
)


def _selected(fitted: Fitted, criterion: str, terms: list[str], exact: bool | None) -> Worded:
    name = criterion.upper()
    if exact is None:
        search = Message("The terms are those that {criterion} chose earlier.", criterion=name)
    elif exact:
        search = Message("These terms are the best of all subsets by {criterion}.", criterion=name)
    else:
        search = Message(
            "There are too many subsets to search them all, so these terms come from a stepwise "
            "search by {criterion}, and a better subset may exist.",
            criterion=name,
        )
    caveat = Message("P-values and standard errors are not given, as they would ignore the search.")
    return Sentences([search, caveat]), None


def _needs_rows(fitted: Fitted, **unavailable: bool) -> Worded:
    parts = {
        "standard_errors": Message("So are its standard errors."),
        "intervals": Message("So are its prediction intervals."),
        "smearing": Message(
            "Predicted means now assume normal errors, as smearing needs the rows too."
        ),
        "kept_choice": Message("What cross-validation chose earlier is kept."),
        "screening": Message(
            "Columns were left out as constant or mostly missing in the first rows alone. "
            "Fit all the rows together to see whether they matter now."
        ),
    }
    lead = Message(
        "The model was put together from summaries, so the error on unseen rows and the checks of "
        "the residuals are unavailable."
    )
    return Sentences([lead, *(part for key, part in parts.items() if unavailable[key])]), None


WORDINGS: Wordings = {
    "selected": _selected,
    "deming_units": only(
        Message(
            "A variance ratio of 1 says that the target and the predictors have errors of the same "
            "size, so the line depends on their units. Set the true ratio with --variance-ratio."
        )
    ),
    "no_inference": only(
        Message(
            "A penalty shrinks the coefficients on purpose, so they have no standard errors or "
            "p-values. Prediction intervals come from held-out residuals."
        )
    ),
    "needs_rows": _needs_rows,
}
