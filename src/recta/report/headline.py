"""The first thing said of a fit: how far it misses on unseen rows, in the target's own units."""

from __future__ import annotations

from recta.fitting.fitted import Fitted
from recta.messages import Plural, say
from recta.model.results import CrossScores, OriginalScores, TestScores
from recta.passes.splits import TimeFolds
from recta.report.cases import own_name
from recta.report.numbers import figure, fixed, level, percent

#: An error within this ratio of the baseline's is called no better, and not worse.
_AS_BAD = 1.02


def sentences(fitted: Fitted) -> list[str]:
    is_quantile = fitted.model.estimator.is_off_centre
    errors = _pinball_sentences(fitted) if is_quantile else _rmse_sentences(fitted)
    said = [failure(fitted), _quantile_sentence(fitted), *errors, _scheme_sentence(fitted)]
    return list(filter(None, said))


def figures(fitted: Fitted) -> dict[str, str]:
    """The same figures by name. All are in one unit, and of the same rows."""
    if pinball := fitted.pinball:
        return {
            say("Unseen rows at or below it"): percent(pinball.below),
            say("Pinball loss"): figure(pinball.loss),
            say("With a constant instead"): figure(pinball.baseline_loss),
        }
    if fitted.model.estimator.is_off_centre:
        return {}
    scores, name = _scores(fitted)
    rmse = say("RMSE") if name == own_name(fitted.model) else say("RMSE of {target}", target=name)
    if scores is None:
        r2 = "R²" if fitted.train.r2_centred else say("Uncentred R²")
        return {rmse: figure(fitted.train.rmse), r2: fixed(fitted.train.r2)}
    shown = {}
    if fitted.usual_miss is not None:
        shown[say("Usual miss")] = figure(fitted.usual_miss)
    shown[rmse] = figure(scores.rmse)
    shown[say("RMSE without a model")] = figure(scores.baseline_rmse)
    # R² is on the fitted scale and has a baseline of its own, so it may seem to disagree.
    if (share := getattr(scores, "r2", None) or 0) > 0 and not failure(fitted):
        shown["R²"] = fixed(share, 2 + (share > 0.99))
    return shown


def failure(fitted: Fitted) -> str | None:
    """Says so if the model does no better on unseen rows than a constant."""
    if not (fitted.model.layout.width and fitted.model.profile.spread[-1]):
        return None
    if fitted.model.estimator.is_off_centre:
        fails = fitted.pinball and fitted.pinball.loss >= fitted.pinball.baseline_loss
        return say("This model predicts no better than a constant.") if fails else None
    scores, _ = _scores(fitted)
    if scores is None or scores.rmse < scores.baseline_rmse:
        return None
    if wild := next((f.evidence.get("wild") for f in fitted.findings if f.code == "no_gain"), None):
        blamed = Plural(
            "One wild row spoils this model's RMSE. On the other rows it beats the mean.",
            "{n:,} wild rows spoil this model's RMSE. On the other rows it beats the mean.",
            wild,
        )
        return str(blamed)
    if scores.rmse < _AS_BAD * scores.baseline_rmse:
        return say("This model predicts no better than the mean.")
    return say("This model predicts worse than the mean.")


def _scores(fitted: Fitted) -> tuple[OriginalScores | TestScores | CrossScores | None, str]:
    """The held-out errors, and what they are errors of."""
    if fitted.original:
        return fitted.original, own_name(fitted.model)
    return fitted.held_out, fitted.model.design.target.label


def _rmse_sentences(fitted: Fitted) -> list[str]:
    scores, target = _scores(fitted)
    if scores is None:
        return [
            say(
                "On the rows that it was fitted to, its root mean squared error (RMSE) in "
                "{target!r} is {error}.",
                target=target,
                error=figure(fitted.train.rmse),
            )
        ]
    errors = {"error": figure(scores.rmse), "baseline": figure(scores.baseline_rmse)}
    if fitted.usual_miss is None:
        return [
            say(
                "On unseen rows, its root mean squared error (RMSE) in {target!r} is {error}. "
                "Always predicting the mean gives {baseline}.",
                target=target,
                **errors,
            )
        ]
    return [
        say(
            "On unseen rows, half its predictions of {target!r} are within {miss} of the truth.",
            target=target,
            miss=figure(fitted.usual_miss),
        ),
        say(
            "Its root mean squared error (RMSE), in which large misses count for more, is {error}. "
            "Always predicting the mean gives {baseline}.",
            **errors,
        ),
    ]


def _quantile_sentence(fitted: Fitted) -> str | None:
    estimator, target = fitted.model.estimator, own_name(fitted.model)
    if (quantile := estimator.predicts_quantile) is None:
        return None
    if not estimator.is_off_centre:
        return say("It predicts the median of {target!r}, not its mean.", target=target)
    return say(
        "It predicts the {quantile} quantile of {target!r}, not its mean: {share} of rows should "
        "fall at or below the fit.",
        quantile=quantile,
        target=target,
        share=level(quantile),
    )


def _pinball_sentences(fitted: Fitted) -> list[str]:
    if not (pinball := fitted.pinball):
        return []
    return [
        say("Of unseen rows, {below} do.", below=percent(pinball.below)),
        say(
            "Its pinball loss in {target!r} is {loss}, and that of a constant is {baseline}. The "
            "lower that score, the better the quantile.",
            loss=figure(pinball.loss),
            target=fitted.model.design.target.label,
            baseline=figure(pinball.baseline_loss),
        ),
    ]


def _scheme_sentence(fitted: Fitted) -> str | None:
    """Which rows were unseen, unless they were drawn at random."""
    options, cv = fitted.model.options, fitted.cv
    is_forward = cv is not None and cv.scheme == TimeFolds.scheme
    time = options.split_by or (cv.by if cv and is_forward else None)
    if fitted.test and time:
        return say("The unseen rows were the latest by {column!r}.", column=time)
    if is_forward:
        return say(
            "The table is a series, so the unseen rows were later ones by {column!r}, each "
            "predicted from earlier rows only.",
            column=time,
        )
    if cv and cv.by:
        return say("The unseen rows were whole clusters of {column!r}.", column=cv.by)
    return None
