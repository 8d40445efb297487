"""Words and tables for a model with absorbed effects or instruments."""

from __future__ import annotations

from dataclasses import replace

from recta.fitting.fitted import Fitted
from recta.messages import Plural, number, printable, say
from recta.model.instrument_tests import InstrumentTest
from recta.report import wording
from recta.report.numbers import figure, fixed, p_value
from recta.report.records import absorbed_records
from recta.report.screen import Screen
from recta.report.tables import TextTable, coefficient_table

#: An event study has one for each period, and all of them are wanted.
MOST_COEFFICIENTS = 60


def title(fitted: Fitted) -> str:
    model = fitted.model
    asked = model.design.endogenous or model.layout.terms
    target, terms = model.design.target.label, [model.design.terms[i].label for i in asked]
    if not 0 < len(terms) <= 3:
        return say("What goes with {target}", target=printable(target))
    return say("How {target} goes with {terms}", target=printable(target), terms=terms)


def effects_sentence(fitted: Fitted) -> str | None:
    if not (absorbed := absorbed_records(fitted)):
        return None
    each = [
        Plural("{column!r} ({n:,} level)", "{column!r} ({n:,} levels)", n, column=column)
        for column, n in (one.values() for one in absorbed)
    ]
    return say("Absorbed effects: {effects}.", effects=each)


def instruments_sentence(fitted: Fitted) -> str | None:
    design = fitted.model.design
    if not design.endogenous:
        return None
    return say(
        "Instrumented: {terms!r}, by {instruments!r}.",
        terms=[design.terms[i].label for i in design.endogenous],
        instruments=[design.terms[i].label for i in design.instruments],
    )


def fit_figures(fitted: Fitted) -> dict[str, str]:
    train = fitted.train
    figures = {say("Rows"): number(train.n, ",")}
    if tests := fitted.instruments:
        strengths = [one.robust_f_statistic or one.f_statistic for one in tests.first_stage]
        if len(strengths) == 1:
            figures[say("First-stage F")] = figure(strengths[0])
        return figures
    return figures | {"R²": fixed(train.r2), say("Within R²"): fixed(train.within_r2)}


def statistics_line(fitted: Fitted) -> str:
    train = fitted.train
    parts = [f"R² {fixed(train.r2)}" if train.r2_centred else None]
    if train.within_r2 is not None:
        parts.append(say("within R² {r2}", r2=fixed(train.within_r2)))
    sd, df = figure(train.residual_sd), number(train.residual_df, ",")
    parts.append(say("residual SD {sd} on {df} df", sd=sd, df=df))
    if train.f_statistic is not None:
        f, p = figure(train.f_statistic), p_value(train.f_p_value)
        parts.append(say("F of the slopes {f} (p {p})", f=f, p=p))
    return "; ".join(filter(None, parts))


def instrument_table(fitted: Fitted) -> TextTable | None:
    if (tests := fitted.instruments) is None:
        return None
    named: dict[str, InstrumentTest] = {}
    for stage in tests.first_stage:
        term, robust = printable(stage.term), (stage.robust_f_statistic, stage.robust_p_value)
        test = InstrumentTest(stage.f_statistic, stage.df, stage.p_value, *robust)
        named[say("First-stage F of {term}", term=term)] = test
    if tests.overidentification:
        named[say("Over-identification, χ²")] = tests.overidentification
    named[say("Endogeneity, F")] = tests.endogeneity
    rows = [
        [
            *(name, number(test.df), figure(test.statistic, 5), p_value(test.p_value)),
            *(figure(test.robust_statistic, 5), p_value(test.robust_p_value)),
        ]
        for name, test in named.items()
    ]
    headings = [say("Test"), say("df"), say("Statistic"), "p", say("Robust"), say("Robust p")]
    return TextTable(headings, rows).without_empty_columns()


def instrument_remark(fitted: Fitted) -> str | None:
    if (tests := fitted.instruments) is None:
        return None
    remarks = [say("A small p for endogeneity says that least squares would be biased.")]
    if tests.overidentification:
        remarks.append(say("A small p for over-identification says that the instruments disagree."))
    else:
        remarks.append(say("With no instrument to spare, their validity cannot be tested."))
    if fitted.model.options.vcov:
        remarks.append(say("Go by the robust tests, which allow for what the standard errors do."))
    return " ".join(remarks)


def show_coefficients(screen: Screen, fitted: Fitted, full: bool) -> None:
    if not (count := len(fitted.coefficients)):
        return
    table = coefficient_table(fitted)
    screen.table(table if full else replace(table, rows=table.rows[:MOST_COEFFICIENTS]))
    remarks = [wording.reference_sentence(fitted), wording.errors_name(fitted)]
    if count > MOST_COEFFICIENTS and not full:
        remarks.insert(0, say("--full lists all {n:,} coefficients.", n=count))
    for remark in remarks:
        screen.paragraph(remark, "dim", "  ")
    joint = [
        [printable(one.term), number(one.df), figure(one.f_statistic), p_value(one.p_value)]
        for one in fitted.terms
        if one.df > 1 and one.f_statistic is not None
    ]
    if joint:
        screen.table(TextTable([say("Term as a whole"), say("df"), "F", "p"], joint))


def show_identification(screen: Screen, fitted: Fitted) -> None:
    """What follows the coefficients."""
    screen.gap()
    for sentence in (effects_sentence(fitted), instruments_sentence(fitted)):
        screen.paragraph(sentence, "", "  ")
    screen.paragraph(statistics_line(fitted), "dim", "  ")
    if table := instrument_table(fitted):
        screen.table(table)
        screen.paragraph(instrument_remark(fitted), "dim", "  ")
