"""Words for findings about the error on unseen rows."""

from __future__ import annotations

from recta.fitting.fitted import Fitted
from recta.messages import Message
from recta.report.commands import command
from recta.report.findings.base import (
    Worded,
    Wordings,
    only,
)
from recta.report.numbers import figure


def _overfitting(fitted: Fitted, **evidence: float) -> Worded:
    # The figures are on the fitted scale, where they would seem to dispute the headline's.
    return Message(
        "The model fits its own rows better than unseen ones, where its RMSE in {target!r} is "
        "{ratio} times as large.",
        target=fitted.model.design.target.label,
        ratio=figure(evidence["held_out_rmse"] / evidence["train_rmse"], 3),
    ), None


def _no_cross_validation(fitted: Fitted) -> Worded:
    if fitted.model.estimator.is_tuned and fitted.model.options.folds == 2:
        message = Message(
            "There is no cross-validated error: choosing again inside each fold takes at least "
            "three folds."
        )
        return message, command(fitted, folds=None)
    return Message(
        "There is no cross-validated error: without a fold, too little is left to fit."
    ), None


def _constant_held_out(fitted: Fitted, by_folds: bool) -> Worded:
    if by_folds:
        return Message(
            "A fold with one value of the target has no R², so the spread of R² is undefined."
        ), None
    return Message("The test rows have one value of the target, so their R² is undefined."), None


WORDINGS: Wordings = {
    "overfitting": _overfitting,
    "no_gain": only(Message("On unseen rows the model does no better than predicting the mean.")),
    "no_cross_validation": _no_cross_validation,
    "constant_held_out": _constant_held_out,
}
