"""The training scores and the tests of terms, for a model with absorbed effects or instruments."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from recta.core.distributions import f_tail
from recta.estimators.stages import Stages
from recta.inference.anova import places
from recta.inference.goodness import likelihood_scores, train_scores
from recta.inference.wald import zero_f
from recta.model.model import Model
from recta.model.results import TermScores, TrainScores, defined, explained


def within_scores(model: Model, stages: Stages) -> TrainScores:
    """F tests the slopes alone, as the effects are not what is asked about."""
    design, residual, df = model.design, model.profile.residual_norm, model.residual_df
    is_centred = design.is_centred
    r2 = explained(residual, model.profile.total_norm(is_centred))
    count, f, p_value = _tested(model, np.arange(design.intercept, len(model.estimates)))
    left = float(stages.system.summary.spread(centred=False)[-1])
    return replace(
        train_scores(model),
        r2=r2,
        adj_r2=1 - (1 - r2) * (model.n - is_centred) / df if r2 is not None and df > 0 else None,
        within_r2=explained(residual, left) if design.absorbed else None,
        r2_centred=is_centred,
        f_statistic=f,
        f_df=count,
        f_p_value=p_value,
        **likelihood_scores(model, applies=not design.endogenous),
    )


def within_terms(model: Model) -> list[TermScores]:
    """A term that an interaction contains has no test: it would depend on the reference."""
    terms, scores = [model.design.terms[i] for i in model.layout.terms], []
    for i, term in zip(model.layout.terms, terms, strict=True):
        df, f, p_value = _tested(model, places(model, i))
        if any(term.key < other.key for other in terms):
            f = p_value = None
        scores.append(TermScores(term.label, df, None, f, p_value, None, None, None))
    return scores


def _tested(model: Model, among: np.ndarray) -> tuple[int, float | None, float | None]:
    among = among[~np.isnan(model.estimates[among])]
    f = zero_f(model, model.covariance, among)
    return len(among), defined(f), defined(f_tail(f, len(among), model.test_df))
