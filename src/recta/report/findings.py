"""Findings in words: the evidence, what to do next, and the command that does it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from inspect import signature
from typing import Any

from recta.checks.influence import STRONG_COOKS_DISTANCE
from recta.checks.undefined import FEW_CLUSTERS
from recta.data.source import place
from recta.design.syntax import Formula
from recta.estimators.registry import ESTIMATORS
from recta.fitting.fitted import Fitted
from recta.messages import Message, Plural, Sentences, say
from recta.model.results import Finding
from recta.passes.held_rows import most_rows
from recta.report.commands import command
from recta.report.equation import combination
from recta.report.numbers import figure, fixed, level, percent

Worded = tuple[Message, str | None]


@dataclass(frozen=True)
class PhrasedFinding(Finding):
    """A finding with its sentences, in the language in force when it was phrased."""

    message: str
    command: str | None

    def __str__(self) -> str:
        return self.message


def phrased(fitted: Fitted) -> list[PhrasedFinding]:
    found = []
    for finding in fitted.findings:
        message, next_step = _worded(fitted, finding)
        found.append(PhrasedFinding(**vars(finding), message=str(message), command=next_step))
    return found


def _worded(fitted: Fitted, finding: Finding) -> Worded:
    """A model file of a later release may have findings, or evidence, that this one lacks."""
    if wording := _WORDING.get(finding.code):
        parameters, evidence = signature(wording).parameters, dict(finding.evidence)
        if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
            evidence = {key: value for key, value in evidence.items() if key in parameters}
        if fitted.kept:
            return wording(fitted, **evidence)
        with suppress(LookupError, TypeError):
            message, next_step = wording(fitted, **evidence)
            str(message)
            return message, next_step
    return Message(
        "The model has a finding, {code!r}, that only a later release of recta can explain.",
        code=finding.code,
    ), None


def in_brief(findings: list[PhrasedFinding]) -> list[PhrasedFinding]:
    """Without the reason for a figure that only tables show, and with redundancy said once."""
    findings = [finding for finding in findings if not finding.evidence.get("by_folds")]
    redundant = [finding for finding in findings if finding.code == "redundant"]
    if len(redundant) <= 3:
        return findings
    terms = [finding.evidence["term"] for finding in redundant]
    message = say(
        "{n:,} columns are redundant, and have no estimate: {terms!r}.",
        n=len(terms),
        terms=terms,
    )
    brief = PhrasedFinding("redundant", "note", {"terms": terms}, message, None)
    return [
        brief if f is redundant[0] else f
        for f in findings
        if f.code != "redundant" or f is redundant[0]
    ]


def _rewritten(fitted: Fitted, left: str = "{}", added: str = "") -> str | None:
    """The command with the formula's left side wrapped, or something added to its right."""
    if not fitted.origin.name:
        return None
    formula = Formula(fitted.model.formula, max_length=float("inf"))
    target, terms = formula.source(formula.left), formula.source(formula.right)
    return command(fitted, f"{left.replace('{}', target)} ~ {terms}{added}")


def _suits_log(fitted: Fitted) -> bool:
    return bool(fitted.model.design.target.column and fitted.model.profile.minimum[-1] > 0)


def _with_log(fitted: Fitted) -> str | None:
    return _rewritten(fitted, "log({})") if _suits_log(fitted) else None


def _with_method(fitted: Fitted, method: str) -> str | None:
    model, other = fitted.model, ESTIMATORS[method]
    too_long = other.needs_rows and fitted.rows.used > most_rows(model.layout.width)
    return (
        None if too_long or isinstance(model.estimator, other) else command(fitted, method=method)
    )


def _places(rows: list[Mapping[str, Any]]) -> list[Message]:
    files = dict.fromkeys(row["file"] for row in rows)
    return [place([row["row"] for row in rows if row["file"] == file], file) for file in files]


def _curvature(
    fitted: Fitted, term: str | None, share: float, p_value: float, waves: bool
) -> Worded:
    if term is None:
        evidence = Message(
            "The residuals bend with the fitted values: a curve would explain {share} of them.",
            share=percent(share),
        )
        if _suits_log(fitted):
            advice = Message("Try a log of the target, or an interaction.")
        else:
            advice = Message("Try an interaction, or the square of a predictor.")
        return Sentences([evidence, advice]), _with_log(fitted)
    if waves:
        message = Message(
            "The relation with {term!r} is curved, and more than a square can follow: its rises "
            "and falls explain {share} of what the line misses. Try its bands or seasons as a "
            "category.",
            term=term,
            share=percent(share),
        )
        return message, None
    message = Message(
        "The relation with {term!r} is curved: a bend would explain {share} of what the line "
        "misses. Try adding its square, or taking its log.",
        term=term,
        share=percent(share),
    )
    terms = fitted.model.design.terms
    base = next(t for t in terms if t.label == term)
    power = 1 + max(
        getattr(t.factors[0], "power", 1)
        for t in terms
        if t == base or (len(t.factors) == 1 and t.builds_on(base))
    )
    return message, _rewritten(fitted, added=f" + {base.source}^{power}")


def _unequal_variance(fitted: Fitted, term: str | None, ratio: float, p_value: float) -> Worded:
    if term is None:
        evidence = Message(
            "The errors are {ratio:.1f} times as large for some fitted values as for others.",
            ratio=ratio,
        )
    else:
        evidence = Message(
            "The errors are {ratio:.1f} times as large for some values of {term!r} as for others.",
            ratio=ratio,
            term=term,
        )
    if fitted.model.has_classical_errors:
        advice = Message("The usual standard errors mislead there; use robust ones (--se hc3).")
        return Sentences([evidence, advice]), command(fitted, se="hc3")
    advice = Message("Prediction intervals will be too narrow there, and too wide elsewhere.")
    return Sentences([evidence, advice]), None


def _heavy_tails(fitted: Fitted, excess_kurtosis: float, beyond_three_sd: float) -> Worded:
    evidence = Message(
        "Large errors are more common than a bell curve allows: {share:.1%} of the rows lie beyond "
        "3 standard deviations of the curve that fits the middle ones, where 0.3% would (excess "
        "kurtosis {kurtosis:.1f}).",
        share=beyond_three_sd,
        kurtosis=excess_kurtosis,
    )
    advice = Message("Check those rows, or fit the median, which they cannot pull (--method lad).")
    if fitted.model.estimator.resists_outliers:
        advice = Message("They do not pull this fit, but check those rows.")
    return Sentences([evidence, advice]), _with_method(fitted, "lad")


def _autocorrelation(
    fitted: Fitted, correlation: float, p_value: float, order: str | None
) -> Worded:
    if order is None:
        evidence = Message(
            "The errors of neighbouring rows are correlated ({r:.2f}).", r=correlation
        )
    else:
        evidence = Message(
            "In the order of {column!r}, neighbouring errors are correlated ({r:.2f}).",
            column=order,
            r=correlation,
        )
    options = fitted.model.options
    if options.cluster:
        advice = Message("The clusters allow for that within each of them, but not between them.")
    elif options.split_by:
        advice = Message(
            "Standard errors and cross-validation assume that they are not, so go by the test "
            "rows. Add the missing trend, or name the groups with --cluster."
        )
    else:
        advice = Message(
            "Standard errors and cross-validation assume that they are not. Add the missing trend, "
            "name the groups with --cluster, or test on the latest rows with --split-by."
        )
    can_split = order and not options.split_by
    return Sentences([evidence, advice]), command(fitted, split_by=order) if can_split else None


def _interval_coverage(fitted: Fitted, **evidence: Any) -> Worded:
    shares = {"level": level(evidence["level"]), "coverage": percent(evidence["coverage"])}
    if term := evidence["term"]:
        low, high = (round(100 * share) for share in evidence["quantiles"])
        where = Message(
            "Between percentiles {low} and {high} of {term!r}, the {level} prediction interval "
            "holds only {coverage} of the rows. Do not rely on it there.",
            low=low,
            high=high,
            term=term,
            **shares,
        )
        return where, None
    where = Message(
        "For fitted values from {low} to {high}, the {level} prediction interval holds only "
        "{coverage} of the rows. Do not rely on it there.",
        low=figure(evidence["fitted_from"]),
        high=figure(evidence["fitted_to"]),
        **shares,
    )
    if not _suits_log(fitted) or evidence["quantiles"][1] < 1:
        return where, None
    return Sentences([where, Message("A log of the target often mends this.")]), _with_log(fitted)


def _influential_rows(fitted: Fitted, rows: list[Mapping[str, Any]], count: int) -> Worded:
    def described(row: Mapping[str, Any]) -> Message:
        values = (
            say("{name} = {value}", name=k, value=v)
            for k, v in row["values"].items()
            if v is not None
        )
        distance = say("Cook's distance {value}", value=figure(row["cooks_distance"]))
        return Message(
            "{place} ({about})", place=_places([row]), about="; ".join([*values, distance])
        )

    worst = [described(row) for row in rows[:3]]
    if rows[0]["cooks_distance"] > STRONG_COOKS_DISTANCE:
        evidence = Plural(
            "One row pulls the fit strongly: {rows}.",
            "{n:,} rows pull the fit, above all {rows}.",
            count,
            rows=worst,
        )
    else:
        evidence = Plural(
            "One row lies far from the fit, and pulls it a little: {rows}.",
            "{n:,} rows lie far from the fit, and pull it a little, above all {rows}.",
            count,
            rows=worst,
        )
    advice = Message("Check for mistakes, or compare with a fit of the median (--method lad).")
    return Sentences([evidence, advice]), _with_method(fitted, "lad")


def _full_leverage(
    fitted: Fitted, rows: list[Mapping[str, Any]], count: int, terms: list[str]
) -> Worded:
    evidence = Plural(
        "One row has a coefficient to itself (leverage 1), so it is fitted exactly whatever its "
        "value: {rows}.",
        "{n:,} rows each have a coefficient to themselves (leverage 1), so they are fitted exactly "
        "whatever their values, such as {rows}.",
        count,
        rows=_places(rows[:5]),
    )
    if not terms:
        return evidence, None
    lacking = Message("So there is no robust standard error for {terms!r}.", terms=terms)
    return Sentences([evidence, lacking]), None


def _collinearity(fitted: Fitted, terms: list[str], vif: float) -> Worded:
    message = Plural(
        "{terms!r} is nearly determined by the other terms (VIF {vif}), so its coefficient is "
        "unstable, though predictions are not. Drop it, or use --method ridge.",
        "{terms!r} are nearly determined by the other terms (VIF up to {vif}), so their "
        "coefficients are unstable, though predictions are not. Drop one, or use --method ridge.",
        len(terms),
        terms=terms,
        vif=figure(vif, 3),
    )
    return message, _with_method(fitted, "ridge")


def _leakage(fitted: Fitted, column: str, r2: float, together_with: list[str]) -> Worded:
    if not together_with:
        evidence = Message(
            "{column!r} all but gives the target away: alone it explains {share}.",
            column=column,
            share=percent(r2),
        )
    else:
        evidence = Message(
            "{column!r} all but gives the target away: simple arithmetic with {others!r} "
            "explains {share}.",
            column=column,
            others=together_with,
            share=percent(r2),
        )
    advice = Message("If it is worked out from the target, or known only afterwards, leave it out.")
    terms = fitted.model.design.terms
    uses = (t.source for t in terms if column in t.columns and not t.marks_gaps)
    return Sentences([evidence, advice]), _rewritten(fitted, added="".join(f" - {u}" for u in uses))


def _skewed_target(fitted: Fitted, column: str, skewness: float, gain: float) -> Worded:
    message = Message(
        "{column!r} has a long upper tail (skewness {skewness:.1f}), and its log fits better. "
        "Model the log; predictions still come in the original units.",
        column=column,
        skewness=skewness,
    )
    return message, _with_log(fitted)


def _rows_lost(
    fitted: Fitted, lost: int, share: float, columns: list[str], fillable: bool
) -> Worded:
    evidence = Message(
        "{share} of the rows were dropped for missing values, most of them in {column!r}. "
        "Those that remain may not be typical.",
        share=percent(share),
        column=columns[0],
    )
    if not fillable or fitted.model.options.missing == "fill":
        return evidence, None
    advice = Message("Leave that column out, or keep the rows with --missing fill.")
    return Sentences([evidence, advice]), command(fitted, missing="fill")


def _overfitting(fitted: Fitted, **evidence: float) -> Worded:
    message = Message(
        "The model fits its own rows better than new ones: RMSE {train_rmse} against "
        "{held_out_rmse}, and R² {train} against {held_out}. Use fewer terms, more rows, or a "
        "penalty (--method lasso).",
        train_rmse=figure(evidence["train_rmse"]),
        held_out_rmse=figure(evidence["held_out_rmse"]),
        train=fixed(evidence["train_r2"], 2),
        held_out=fixed(evidence["held_out_r2"], 2),
    )
    return message, _with_method(fitted, "lasso")


def _redundant(fitted: Fitted, term: str, relation: Mapping[str, float] | None) -> Worded:
    if relation is None:
        return Message("{term!r} is redundant and has no estimate.", term=term), None
    if not relation:
        return Message(
            "{term!r} is 0 in every training row, so it has no estimate.", term=term
        ), None
    parts = [(name, value, 9) for name, value in relation.items()]
    message = Message(
        "{term!r} is redundant and has no estimate: {term} = {relation}.",
        term=term,
        relation=combination(parts[:8]) + (" + …" if len(parts) > 8 else ""),
    )
    return message, None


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


def _few_clusters(fitted: Fitted, clusters: int, slopes: int) -> Worded:
    if clusters == 1:
        message = Message(
            "{column!r} has one value throughout. With a single cluster, standard errors, tests "
            "and intervals are undefined.",
            column=fitted.model.options.cluster,
        )
        return message, command(fitted, cluster=None)
    rough = Message(
        "With only {n:,} clusters, cluster-robust errors may be too small. Read the p-values "
        "as rough.",
        n=clusters,
    )
    parts = [rough] if clusters < FEW_CLUSTERS else []
    if slopes >= clusters and fitted.model.estimator.is_plain:
        parts.append(Message("An F test of {n:,} or more coefficients is undefined.", n=clusters))
    return Sentences(parts), None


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


def _only(message: Message) -> Callable[..., Worded]:
    """The wording of a finding that is one template, filled from its evidence."""
    return lambda fitted, **evidence: (Message(message.template, **evidence), None)


_WORDING: dict[str, Callable[..., Worded]] = {
    "autocorrelation": _autocorrelation,
    "collinearity": _collinearity,
    "constant_held_out": _constant_held_out,
    "curvature": _curvature,
    "few_clusters": _few_clusters,
    "full_leverage": _full_leverage,
    "heavy_tails": _heavy_tails,
    "influential_rows": _influential_rows,
    "interval_coverage": _interval_coverage,
    "leakage": _leakage,
    "needs_rows": _needs_rows,
    "no_cross_validation": _no_cross_validation,
    "overfitting": _overfitting,
    "redundant": _redundant,
    "rows_lost": _rows_lost,
    "selected": _selected,
    "skewed_target": _skewed_target,
    "unequal_variance": _unequal_variance,
    "constant_target": _only(
        Message(
            "{column!r} is the same in every row. With nothing to explain, R² and the tests "
            "are undefined."
        )
    ),
    "deming_units": _only(
        Message(
            "A variance ratio of 1 says that the target and the predictors have errors of the same "
            "size, so the line depends on their units. Set the true ratio with --variance-ratio."
        )
    ),
    "intercept_only": _only(
        Message("The model has no predictor, so it has no F test and explains nothing.")
    ),
    "no_gain": _only(Message("On unseen rows the model does no better than predicting the mean.")),
    "no_inference": _only(
        Message(
            "A penalty shrinks the coefficients on purpose, so they have no standard errors or "
            "p-values. Prediction intervals come from held-out residuals."
        )
    ),
    "no_residual_df": _only(
        Message(
            "There are as many coefficients as rows, so the line passes through every row. "
            "Standard errors and intervals are undefined. Add rows, or use fewer terms."
        )
    ),
    "no_robust_error": _only(
        Message(
            "There is no robust standard error or test for {terms!r}: each rests on rows or "
            "clusters whose residuals the fit forces to zero."
        )
    ),
    "perfect_fit": _only(
        Message("The fit is exact: standard errors are 0, so t, F, p, AIC and BIC are undefined.")
    ),
    "rare_levels": _only(
        Message(
            "Some levels have fewer than {fewer_than} rows, so their effects are poorly known: "
            "{levels!r}. Merge each with a similar level, or use --method ridge."
        )
    ),
    "sampled": _only(
        Message(
            "The residuals were checked on a seeded sample of {rows:,} of the {of:,} rows, and on "
            "the most extreme ones."
        )
    ),
    "similar_levels": _only(
        Message(
            "In {column!r}, the levels {levels!r} differ only in case, accents or punctuation, "
            "and are fitted apart. If they are one level, spell them alike."
        )
    ),
    "squares_out_of_range": _only(
        Message(
            "The target's squares are too large or too small to hold, so MSE and sums of squares "
            "may be undefined. RMSE and the rest are unaffected."
        )
    ),
}
