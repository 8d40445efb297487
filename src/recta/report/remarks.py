"""What a reader must know of the tables: of coefficients, terms, scores and predictions."""

from __future__ import annotations

from recta.checks.summary import INFLATION_LIMIT
from recta.fitting.fitted import Fitted
from recta.messages import Plural, say
from recta.model.model import Model
from recta.model.outputs import has_median
from recta.passes.splits import TimeFolds
from recta.report.numbers import UNDEFINED, level
from recta.report.tables import TextTable, margins
from recta.report.wording import errors_name, reference_sentence


def of_coefficients(fitted: Fitted) -> list[str | None]:
    return [reference_sentence(fitted), _margin_remark(fitted), *of_errors(fitted)]


def of_errors(fitted: Fitted, has_intervals: bool = True) -> list[str]:
    if not fitted.robust:
        return list(filter(None, [errors_name(fitted)]))
    if any(one.code == "autocorrelation" for one in fitted.findings):
        lead = say(
            "The robust figures (HC3) allow for misses of unequal size, but not for the pattern "
            "in the misses of neighbouring rows. So they too are in doubt."
        )
    else:
        lead = say("The misses are of unequal size, so go by the robust figures (HC3).")
    remarks = [lead]
    if has_intervals:
        remarks.append(say("The intervals are the robust ones."))
    if fitted.robust.unsupported:
        remarks.append(say("A coefficient that rests on a single row has no robust figures."))
    return [" ".join(remarks)]


def _margin_remark(fitted: Fitted) -> str | None:
    terms = [fitted.model.design.terms[i].label for i in margins(fitted.model)]
    if not terms:
        return None
    remark = Plural(
        "{terms!r} is also in an interaction (a term with a colon). So its own estimate is its "
        "effect in one case only: when its partner is 0 or, for a category, at the base level.",
        "{terms!r} are also in an interaction (a term with a colon). So each one's estimate "
        "is its effect in one case only: when its partner is 0 or, for a category, at the "
        "base level.",
        len(terms),
        terms=terms,
    )
    return str(remark)


def of_predictions(model: Model) -> list[str]:
    """What a prediction is, where it is not simply the value to expect."""
    quantile = model.estimator.predicts_quantile
    if quantile and model.estimator.is_off_centre:
        return [
            say(
                "The answer is a quantile: {share} of such cases should be at or below it.",
                share=level(quantile),
            )
        ]
    if has_median(model) and not quantile:
        return [say("The prediction is the average of such cases; half fall below the median.")]
    return []


def score_legend(fitted: Fitted) -> str | None:
    said, cv = [], fitted.cv
    if cv and cv.scheme != TimeFolds.scheme and cv.folds > 1:
        said.append(say("Folds are parts of the table, each predicted by a fit to the others."))
    if fitted.model.estimator.is_off_centre:
        return " ".join(said)
    if cv and cv.rmse_sd is not None:
        said.append(say("± is how much the RMSE varies from one part to another."))
    said.append(say("MSE is the RMSE squared."))
    if fitted.train.r2_centred:
        said.append(say("R² is 1 for perfect predictions, and 0 for ones no better than the mean."))
    return " ".join(said)


def term_legend(table: TextTable) -> str:
    """What each column that the table has means."""
    meanings = {
        say("Share"): say("Share is a term's part of what the model explains."),
        say("df"): say(
            "df is how many coefficients it takes, or for a curve how many it is worth; a "
            "straight line takes 1."
        ),
        "F": say("A large F, and so a small p, says that the term's effect is more than luck."),
        say("VIF"): say("A VIF over 10 says that the other terms nearly determine this one."),
    }
    return " ".join(text for heading, text in meanings.items() if heading in table.headings)


def term_caveats(fitted: Fitted, table: TextTable) -> str | None:
    """Why some of the table's figures are absent, or look alarming."""
    model, said = fitted.model, []
    if any(len(found.terms) > 1 for found in fitted.importances):
        said.append(say("A term marked & is counted in the share above it."))
    crossed = [model.design.terms[i] for i in margins(model)]
    if slopes := [term.label for term in crossed if term.is_simple and term.numbers]:
        said.append(
            say(
                "For {terms!r}, the estimate and any test are not those of the whole term. They "
                "hold when its partner in the interaction is 0, or at the base level.",
                terms=slopes,
            )
        )
    if "F" in table.headings:
        at = table.headings.index("F")
        if not model.has_tests and any(row[at] == UNDEFINED for row in table.rows):
            said.append(say("A dash stands for a test of a whole term, which this method lacks."))
    terms = [model.design.terms[i] for i in model.layout.terms]
    inflated = {one.term for one in fitted.terms if (one.vif_per_df or 0) > INFLATION_LIMIT}
    if any(
        {one.label, base.label} <= inflated and one.builds_on(base)
        for one in terms
        if not one.is_simple
        for base in terms
        if base is not one
    ):
        said.append(
            say(
                "An interaction or a power resembles the columns that it is made of. That raises "
                "their VIFs, and does no harm."
            )
        )
    return " ".join(said) or None
