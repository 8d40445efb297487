"""A comparison of formulas in words: its table, its tests and its verdict."""

from __future__ import annotations

from collections.abc import Sequence

from recta.fitting.compare import Compared
from recta.fitting.fitted import Fitted
from recta.fitting.paired import have_one_scale
from recta.messages import Message, Plural, printable, say
from recta.passes.splits import TimeFolds
from recta.report import wording
from recta.report.findings import phrased
from recta.report.numbers import figure, fixed, p_value
from recta.report.records import comparison_records
from recta.report.screen import Screen
from recta.report.side_by_side import PaperTable
from recta.report.tables import TextTable

_UNTESTED = {
    "targets": Message("the targets differ"),
    "method": Message("this method has no F test"),
    "not_nested": Message("neither formula contains the other"),
    "same_size": Message("the two fit the same line"),
    "undefined": Message("the larger formula lacks the standard errors that it takes"),
}


def show_comparison(screen: Screen, compared: Sequence[Compared]) -> None:
    if not any(one.is_best for one in compared):
        _show_side_by_side(screen, [one.fitted for one in compared])
        return
    first = next(one.fitted for one in compared if one.is_best)
    title = say("{n:,} formulas on the same {rows:,} rows", n=len(compared), rows=first.rows.used)
    screen.paragraph(title, "bold")
    for sentence in (*map(str, first.origin.notes), *wording.rows_sentences(first.rows)):
        screen.paragraph(sentence, "dim")
    screen.table(comparison_table(compared))
    for remark in (*_scale_remarks(compared), *_test_remarks(compared)):
        screen.paragraph(remark, "dim", "  ")
    screen.gap()
    screen.paragraph(" ".join(_verdict(compared)))


def _show_side_by_side(screen: Screen, fits: Sequence[Fitted]) -> None:
    table = PaperTable(fits)
    for heading, fitted in zip(table.headings[1:], fits, strict=True):
        screen.paragraph(printable(fitted.model.formula), "bold", f"{heading} ")
    fullest = max(fits, key=lambda fitted: fitted.rows.used)
    for sentence in (*map(str, fullest.origin.notes), *wording.rows_sentences(fullest.rows)):
        screen.paragraph(sentence, "dim")
    if any(fitted.rows.used < fullest.rows.used for fitted in fits):
        screen.paragraph(say("A model with fewer rows has dropped more singletons."), "dim")
    table.show(screen)
    for heading, fitted in zip(table.headings[1:], fits, strict=True):
        for finding in phrased(fitted) if fitted.model.design.is_econometric else ():
            if finding.severity == "warning" and finding.code != "rows_lost":
                screen.gap()
                screen.paragraph(finding.message, "", f"! {heading} ", "bold yellow")


def comparison_table(compared: Sequence[Compared]) -> TextTable:
    """Only the held-out error that ranks the formulas is shown, so that no other disputes it."""
    estimator = compared[0].fitted.model.estimator
    error = say("Test RMSE") if compared[0].fitted.test else say("Fold RMSE")
    headings = [say("Formula"), say("Coef."), say("Adj. R²"), "AIC", "BIC"]
    headings += [say("Pinball loss") if estimator.is_off_centre else error, "p", say("Robust p")]
    rows = [
        [
            printable(record["formula"]),
            figure(record["parameters"], 3),
            "" if estimator.is_off_centre else fixed(record["adj_r2"]),
            *(fixed(record[key], 1) for key in ("aic", "bic")),
            figure(record["error"]),
            *(p_value(record[key]) if at else "" for key in ("p_value", "robust_p_value")),
        ]
        for at, record in enumerate(comparison_records(compared))
    ]
    return TextTable(headings, rows).without_empty_columns()


def _scale_remarks(compared: Sequence[Compared]) -> list[str]:
    model = compared[0].fitted.model
    if not have_one_scale([one.fitted for one in compared]):
        return [
            say(
                "The errors are all in the units of {target!r}. R², AIC and BIC are left out, as "
                "they cannot be compared between targets.",
                target=model.target_scale.label,
            )
        ]
    if model.target_scale.is_transformed:
        return [say("The errors are those of {target!r}.", target=model.design.target.label)]
    return []


def _test_remarks(compared: Sequence[Compared]) -> list[str]:
    remarks, model = list[str | None](), compared[0].fitted.model
    if any(one.test.p_value is not None for one in compared):
        remarks.append(say("p is from the F test against the formula above."))
        remarks.append(wording.errors_name(compared[-1].fitted) if model.options.vcov else None)
    if any(one.robust_p_value is not None for one in compared):
        remarks.append(
            say("Go by the robust p where there is one: the misses there are of unequal size.")
        )
    for code, reason in _UNTESTED.items():
        if formulas := [one.fitted.model.formula for one in compared if one.test.untested == code]:
            untested = Plural(
                "{formulas!r} has no test against the formula above it: {reason}.",
                "{formulas!r} have no test against the formula above each: {reason}.",
                len(formulas),
                formulas=formulas,
                reason=reason,
            )
            remarks.append(str(untested))
    return list(filter(None, remarks))


def _verdict(compared: Sequence[Compared]) -> list[str]:
    first = next(one.fitted for one in compared if one.is_best)
    formula = first.model.formula
    if not first.held_out:
        return [say("{formula!r} has the lowest BIC.", formula=formula)]
    is_forward = first.cv and first.cv.scheme == TimeFolds.scheme
    if time := first.model.options.split_by or (first.cv and is_forward and first.cv.by):
        verdict = say(
            "{formula!r} does best on later rows, by {column!r}.", formula=formula, column=time
        )
    else:
        verdict = say("{formula!r} does best on unseen rows.", formula=formula)
    if not (close := [one.fitted.model.formula for one in compared if one.is_close]):
        return [verdict]
    if first.test:
        luck = say(
            "Its lead over {formulas!r} is within the luck of the test rows.", formulas=close
        )
    else:
        luck = say("Its lead over {formulas!r} is within the luck of the folds.", formulas=close)
    return [verdict, luck]
