"""Tables for people: headings and cells as text, for the terminal, the page and exports."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from recta.data.source import ColumnFormat
from recta.design.layout import INTERCEPT
from recta.fitting.fitted import Fitted
from recta.inference.goodness import overall_f
from recta.messages import Plural, number, printable, say
from recta.model.model import Model
from recta.model.notes import shown_value
from recta.model.results import CrossScores
from recta.passes.splits import TimeFolds
from recta.report.numbers import UNDEFINED, figure, fixed, level, p_value, percent
from recta.report.records import term_records
from recta.structs import struct

if TYPE_CHECKING:
    from recta.fitting.describe import ColumnSummary, Described


@struct
class TextTable:
    """The first `labels` columns hold words, and the others numbers."""

    headings: list[str]
    rows: list[list[str]]
    labels: int = 1

    def without_empty_columns(self) -> TextTable:
        kept = [
            j
            for j in range(len(self.headings))
            if j <= self.labels or any(row[j] not in ("", UNDEFINED) for row in self.rows)
        ]
        rows = [[row[j] for j in kept] for row in self.rows]
        return TextTable([self.headings[j] for j in kept], rows, self.labels)


def coefficient_table(fitted: Fitted) -> TextTable:
    """Robust figures come before the plain ones, since a narrow screen shows only the first."""
    share, has_robust = level(fitted.model.options.level), fitted.robust is not None
    tests = (
        [say("Robust error"), "t", say("Robust p")] if has_robust else [say("Std. error"), "t", "p"]
    )
    headings = [say("Term"), say("Estimate"), *tests]
    headings += [say("{level} low", level=share), say("{level} high", level=share)]
    headings += [say("Plain error"), say("Plain p")]
    rows = [
        [
            coefficient_name(c.term),
            figure(c.estimate, 6),
            figure(trusted.std_error),
            "" if has_robust else _statistic(c.statistic),
            p_value(trusted.p_value),
            *interval(trusted.conf_low, trusted.conf_high),
            *([figure(c.std_error), p_value(c.p_value)] if has_robust else ["", ""]),
        ]
        for c, trusted in zip(fitted.coefficients, fitted.trusted_coefficients, strict=True)
    ]
    return TextTable(headings, rows).without_empty_columns()


def _statistic(t: float | None) -> str:
    return fixed(t, 2) if abs(t or 0) < 1e4 else figure(t, 3)


def coefficient_name(term: str) -> str:
    return say("(Intercept)") if term == INTERCEPT else printable(term)


def interval(low: float | None, high: float | None) -> list[str]:
    """With digits enough to tell the two ends apart."""
    digits = 4
    while digits < 12 and low != high and figure(low, digits - 1) == figure(high, digits - 1):
        digits += 1
    return [figure(low, digits), figure(high, digits)]


def margins(model: Model) -> list[int]:
    """The terms that are also part of an interaction."""
    terms = {i: model.design.terms[i] for i in model.layout.terms}
    crossed = [term for term in terms.values() if len(term.factors) > 1 and not term.is_penalised]
    return [i for i, term in terms.items() if any(term.key < other.key for other in crossed)]


def term_table(fitted: Fitted) -> TextTable:
    """From the largest share of the explained variance down. Terms that share one have a `&`."""
    layout, first = fitted.model.layout, fitted.model.design.intercept
    rank = {term: at for at, found in enumerate(fitted.importances) for term in found.terms}
    freedom = fitted.model.estimate.settled.get("freedom")
    leaders = {found.terms[0] for found in fitted.importances}
    rows, crossed = [], set(margins(fitted.model))
    records = zip(layout.terms, term_records(fitted), strict=True)
    for i, record in sorted(records, key=lambda pair: rank.get(pair[1]["term"], len(rank))):
        estimate, f, p, robust_p = (
            "",
            *map(record.get, ("f_statistic", "p_value", "robust_p_value")),
        )
        is_number = not layout.design.terms[i].categories
        if len(layout.spans[i]) == 1 and record["df"] and (is_number or i not in crossed):
            # Beside an estimate stands its own test, which for the margin of an interaction is
            # not the term's.
            own = fitted.coefficients[layout.spans[i].start + first]
            estimate = figure(own.estimate) if is_number else ""
            f = own.statistic and own.statistic * own.statistic
            p, robust_p = own.p_value, own.robust_p_value
        follows = record["term"] in rank and record["term"] not in leaders
        rows.append(
            [
                "& " * follows + printable(record["term"]),
                "" if follows else percent(record["share"]),
                estimate,
                p_value(robust_p),
                fixed(freedom[i], 1)
                if freedom and layout.design.terms[i].is_penalised
                else number(record["df"]),
                figure(f, 3),
                p_value(p),
                figure(record["vif_per_df"], 2),
            ]
        )
    headings = [say("Term"), say("Share"), say("Estimate"), say("Robust p"), say("df"), "F"]
    headings += [say("Plain p") if fitted.robust else "p", say("VIF")]
    return TextTable(headings, rows).without_empty_columns()


def score_table(fitted: Fitted) -> TextTable:
    if fitted.model.estimator.is_off_centre:
        return _pinball_table(fitted)
    train, cv, test = fitted.train, fitted.cv, fitted.test
    r2 = fixed(train.r2) if train.r2_centred else say("{r2} (uncentred)", r2=fixed(train.r2))
    rows = [[say("Training"), number(train.n, ","), figure(train.mse), figure(train.rmse), "", r2]]
    if cv:
        count = cv.later_rows if cv.scheme == TimeFolds.scheme else train.n
        scored = figure(fitted.search.scored_rows if fitted.search else count)
        rmse = figure(cv.rmse) + ("" if cv.rmse_sd is None else f" ± {figure(cv.rmse_sd, 2)}")
        rows.append([_folds_name(cv), scored, figure(cv.mse), rmse, "", fixed(cv.r2)])
    if test:
        errors = map(figure, (test.mse, test.rmse, test.mae))
        rows.append([say("Test"), number(test.n, ","), *errors, fixed(test.r2)])
    headings = ["", say("Rows"), say("MSE"), say("RMSE"), say("MAE"), "R²"]
    kept = [j for j in range(6) if test or j != 4]
    return TextTable([headings[j] for j in kept], [[row[j] for j in kept] for row in rows])


def _folds_name(cv: CrossScores) -> str:
    if cv.scheme == TimeFolds.scheme:
        return str(Plural("{n:,} later stretch", "{n:,} later stretches", cv.folds))
    if cv.folds == 1:
        return say("Held out")
    return say("{n:,} folds, nested", n=cv.folds) if cv.nested else say("{n:,} folds", n=cv.folds)


def _pinball_table(fitted: Fitted) -> TextTable:
    """A quantile misses the mean on purpose, so RMSE and R² would misjudge it."""
    headings = ["", say("At or below"), say("Pinball loss"), say("With a constant")]
    if not (pinball := fitted.pinball):
        return TextTable(headings, [])
    name = _folds_name(fitted.cv) if fitted.cv and not fitted.test else say("Test")
    losses = map(figure, (pinball.loss, pinball.baseline_loss))
    return TextTable(headings, [[name, percent(pinball.below), *losses]])


def statistics_line(fitted: Fitted) -> str:
    train = fitted.train
    if fitted.model.estimator.is_off_centre:
        return ""
    parts = [
        say(
            "Residual SD {sd} on {df} df",
            sd=figure(train.residual_sd),
            df=figure(train.residual_df),
        ),
        say("adjusted R² {r2}", r2=fixed(train.adj_r2)),
    ]
    if fitted.robust:
        if (test := overall_f(fitted.model, fitted.robust))[0] is not None:
            parts.append(say("robust F {f} (p {p})", f=figure(test[0]), p=p_value(test[1])))
    elif train.f_statistic is not None:
        parts.append(f"F {figure(train.f_statistic)} (p {p_value(train.f_p_value)})")
    if train.aic is not None:
        parts += [f"AIC {fixed(train.aic, 1)}", f"BIC {fixed(train.bic, 1)}"]
    return "; ".join(parts)


def column_table(described: Described) -> TextTable:
    headings = [
        say("Column"),
        say("Type"),
        say("Missing"),
        say("Mean"),
        say("SD"),
        say("Min"),
        say("Max"),
    ]
    return TextTable(headings, [_column_row(column) for column in described.columns], labels=2)


def _column_row(column: ColumnSummary) -> list[str]:
    kinds = {
        "number": say("number"),
        "date": say("date"),
        "boolean": say("yes/no"),
        "text": say("text"),
    }
    kind = say("unreadable") if column.problem else kinds[column.type]
    if column.type == "text" and column.levels:
        kind = str(Plural("text, {n:,} level", "text, {n:,} levels", column.levels))

    def shown(value: float | None, digits: int) -> str:
        if value is None or column.type != "date":
            return figure(value, digits)
        return str(shown_value(value, ColumnFormat("date")))[:10]

    is_noise = column.mean and column.sd and abs(column.mean) < 1e-12 * column.sd
    figures = [
        shown(0.0 if is_noise else column.mean, 4),
        figure(column.sd),
        shown(column.min, 4),
        shown(column.max, 4),
    ]
    missing = "" if column.missing is None else number(column.missing, ",")
    return [
        printable(column.name),
        kind,
        missing,
        *([""] * 4 if column.type == "text" else figures),
    ]


def correlation_table(described: Described) -> TextTable:
    """The lower triangle, with the columns numbered so that long names do not widen it."""
    names, matrix = described.numeric, described.correlations
    rows = [
        [
            f"{i + 1:>{len(str(len(names)))}} {printable(name)}",
            *(fixed(r, 2) if j < i else "" for j, r in enumerate(matrix[i, :-1])),
        ]
        for i, name in enumerate(names)
    ]
    return TextTable(["", *map(str, range(1, len(names)))], rows)


def strongest_pairs_table(described: Described, count: int) -> TextTable:
    first, second = np.triu_indices(len(described.numeric), 1)
    values = described.correlations[first, second]
    rows = [
        [
            printable(described.numeric[first[at]]),
            printable(described.numeric[second[at]]),
            fixed(values[at]),
        ]
        for at in np.argsort(-np.abs(values), kind="stable")[:count]
    ]
    return TextTable([say("Column"), say("Column"), say("Correlation")], rows, labels=2)


def ranking_table(described: Described) -> TextTable:
    rows = [[printable(name), fixed(r, 6)] for name, r in described.ranking]
    return TextTable(
        [say("Column"), say("Correlation with {target}", target=described.target)], rows
    )
