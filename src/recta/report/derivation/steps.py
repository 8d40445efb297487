"""Choosing the steps that suit a fit, and showing them."""

from __future__ import annotations

from decimal import Decimal
from typing import Any

from recta.fitting.fitted import Fitted
from recta.messages import say
from recta.report.derivation.matrices import of_another_method, of_several
from recta.report.derivation.one_predictor import of_one_predictor
from recta.report.derivation.stages import of_stages
from recta.report.derivation.work import Step, Work, verbatim
from recta.report.notation import Equality, Fraction, Verbatim
from recta.report.screen import Screen
from recta.report.tables import TextTable


def derivation(fitted: Fitted, full: bool = False, with_rows: bool = True) -> list[Step]:
    """`with_rows` allows some of the table's own rows to be shown."""
    work, model = Work(fitted, full, with_rows), fitted.model
    if model.design.is_econometric:
        steps = of_stages(work)
    elif not (model.estimator.is_projection and model.sums):
        steps = of_another_method(work)
    elif model.design.intercept and model.layout.width == 1 and model.least_squares.rank == 2:
        steps = of_one_predictor(work)
    else:
        steps = of_several(work)
    # A quantile misses the mean on purpose, so MSE and R² would misjudge it.
    return steps if model.estimator.is_off_centre else [*steps, _scores(work)]


def show_derivation(screen: Screen, steps: list[Step]) -> None:
    for at, step in enumerate(steps, 1):
        screen.heading(f"{at}. {step.title}")
        for part in step.parts:
            if isinstance(part, str):
                screen.paragraph(part)
            elif isinstance(part, TextTable):
                screen.table(part)
            else:
                screen.mathematics(part)


def derivation_record(steps: list[Step]) -> list[dict[str, Any]]:
    def record(part: str | Equality | TextTable) -> dict[str, Any]:
        if isinstance(part, Equality):
            return {"formula": "\n".join(part.lines(10_000)), "mathml": part.mathml()}
        return {"text": part} if isinstance(part, str) else {"table": [part.headings, *part.rows]}

    return [{"title": step.title, "parts": list(map(record, step.parts))} for step in steps]


def _scores(work: Work) -> Step:
    model, train, total = work.model, work.fitted.train, work.sum
    missed = Decimal(model.profile.residual_norm) ** 2
    spread = Decimal(model.profile.total_norm(centred=model.design.is_centred)) ** 2
    squares = f"{total}(y − ŷ)²"
    if not spread:
        meaning = say("The target does not vary, so R² would divide by zero.")
    elif model.design.is_centred:
        meaning = say("R² compares those misses with the misses of always predicting the mean.")
    else:
        meaning = say("With no intercept, R² compares those misses with those of predicting 0.")
    baseline = f"{total}(y − ȳ)²" if model.design.is_centred else f"{total}y²"
    mse = Fraction(verbatim(missed), verbatim(work.weight))
    return Step(
        say("How well it fits"),
        [
            say("The mean squared error (MSE) is the average squared miss in training."),
            Equality(
                Verbatim(say("MSE")),
                Fraction(squares, work.n),
                mse,
                verbatim(missed / work.weight),
            ),
            meaning,
            Equality(
                "R²",
                ("1 − ", Fraction(squares, baseline)),
                ("1 − ", Fraction(verbatim(missed), verbatim(spread))),
                verbatim(train.r2, 6),
            ),
        ],
    )
