"""Putting the page together."""

from __future__ import annotations

from base64 import b64encode
from pathlib import PurePath

from recta.checks.variance import LEAST_DF, LEAST_ROWS
from recta.fitting.fitted import Fitted
from recta.messages import Plural, printable, say
from recta.report import cases, econometric, headline, wording
from recta.report.charts import curves, misses, rivals, shapes, shrinking, terms
from recta.report.charts.figures import as_svg
from recta.report.charts.kinds import DIAGNOSTICS, Kind, suited
from recta.report.charts.panel import ChartOptions, Panel
from recta.report.charts.style import short
from recta.report.findings import in_brief, phrased
from recta.report.markup import asset
from recta.report.page import sections
from recta.report.page.form import form
from recta.report.page.frame import rendered

_MOST_EFFECTS, _MOST_CURVES = 4, 60


def page(fitted: Fitted) -> str:
    model, (lead, groups) = fitted.model, _panels(fitted)
    headings = {
        "care": say("What to be careful of"),
        **({"search": say("How it was found")} if fitted.search else {}),
        "calculator": say("Predict a new case"),
        "model-charts": say("The model in charts"),
        "error-charts": say("What it misses"),
        "tables": say("Tables"),
        "data": say("The data"),
        "derivation": say("Where the numbers come from"),
    }
    rows = Plural("{n:,} row", "{n:,} rows", fitted.rows.used)
    method = say("{method}, {rows}", method=wording.method_name(fitted), rows=rows)
    source = printable(PurePath(fitted.origin.name).name)
    findings, lesser = in_brief(phrased(fitted))
    return rendered(
        "page.html",
        "".join(map(asset, ("interpreter.js", "contributions.js", "calculator.js"))),
        title=_title(fitted),
        subtitle=" · ".join(filter(None, [source, short(model.formula, 120), method])),
        headings={name: text for name, text in headings.items() if groups.get(name, True)},
        answer=sections.answer(fitted),
        lead=lead and _chart(lead),
        findings=findings,
        lesser_findings=lesser,
        more_findings=str(Plural("{n:,} lesser finding", "{n:,} lesser findings", len(lesser))),
        all_clear=_all_clear(fitted),
        search=sections.searched(fitted),
        calculator=form(fitted),
        no_script=say("The calculator needs JavaScript, which is turned off here."),
        charts={name: list(map(_chart, panels)) for name, panels in groups.items() if panels},
        sections={
            "tables": sections.figures_in_full(fitted),
            "data": sections.data(fitted),
            "derivation": sections.worked(fitted),
        },
    )


def _all_clear(fitted: Fitted) -> str:
    if fitted.model.design.is_econometric:
        return say(
            "Nothing was found against these estimates. Single rows and curves were not checked."
        )
    if failure := headline.failure(fitted):
        return failure
    if fitted.model.n < LEAST_ROWS or fitted.model.residual_df < LEAST_DF:
        return say("There are too few rows to check the misses for curves and other patterns.")
    if fitted.search:
        return say(
            "The checks found nothing to warn of. Those that bear on p-values are left out, as a "
            "search gives none."
        )
    return say("The checks found nothing to warn of.")


def _title(fitted: Fitted) -> str:
    target, columns = short(cases.own_name(fitted.model), 80), cases.input_columns(fitted.model)
    if fitted.model.design.is_econometric:
        return econometric.title(fitted)
    if (estimator := fitted.model.estimator).is_off_centre:
        quantile = estimator.predicts_quantile
        target = say("the {quantile} quantile of {target}", quantile=quantile, target=target)
    if not columns:
        return say("Predicting {target} with a constant", target=target)
    if len(columns) > 3:
        return say("Predicting {target} from {n:,} columns", target=target, n=len(columns))
    names = [short(name, 80) for name in columns]
    return say("Predicting {target} from {columns}", target=target, columns=names)


def _panels(fitted: Fitted) -> tuple[Panel | None, dict[str, list[Panel]]]:
    """The chart that goes beside the answer, and the others by section."""

    def of(*kinds: Kind) -> list[Panel]:
        return suited(fitted, ChartOptions(room=_MOST_EFFECTS), *kinds)

    if fitted.model.design.is_econometric:
        slopes, checks = of(terms.coefficients), of(misses.predicted, *DIAGNOSTICS)
        return slopes[0] if slopes else None, {"model-charts": [], "error-charts": checks}
    whole = suited(fitted, ChartOptions(room=1), curves.line, curves.plane)
    sets = of(curves.line) if fitted.test else []
    model = [*(sets if len(sets) > 1 else []), *of(shrinking.path, shrinking.validation)]
    drawn = suited(fitted, ChartOptions(room=_MOST_CURVES), shapes.curves)
    if fitted.model.design.penalised_terms:
        model += of(terms.importance) + drawn
    elif len(cases.input_columns(fitted.model)) > 1:
        model += of(terms.importance, terms.coefficients, curves.effects)
        model += drawn if fitted.search else []
    if not fitted.model.design.penalised_terms and len(fitted.model.design.numeric_predictors) > 1:
        model += of(terms.correlations)
    model += of(rivals.lines)
    predicted = of(misses.predicted)
    first = whole or predicted or model
    lead = first.pop(0) if first else None
    return lead, {"model-charts": model + predicted, "error-charts": of(*DIAGNOSTICS)}


def _chart(panel: Panel) -> dict[str, str]:
    image = b64encode(as_svg(panel)).decode()
    return {"title": panel.title, "caption": panel.caption, "image": image}
