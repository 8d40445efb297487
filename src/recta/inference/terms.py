"""The table of terms."""

from __future__ import annotations

from recta.inference.anova import TermTest, inflation, term_tests
from recta.inference.importance import Importance
from recta.model.model import Model
from recta.model.results import TermScores
from recta.vcov.covariance import Covariance


def term_scores(
    model: Model, importances: list[Importance], robust: Covariance | None
) -> list[TermScores]:
    """Terms that are judged together each show the share of their group."""
    tests = term_tests(model, model.covariance) if model.has_tests else {}
    robust_tests = term_tests(model, robust) if robust else {}
    factors = {} if model.estimator.is_penalised else inflation(model)
    shares = {term: found.share for found in importances for term in found.terms}
    freedom, scores = model.estimate.settled.get("freedom"), []
    for i, span in model.layout.spans.items():
        label, test = (
            model.design.terms[i].label,
            tests.get(i, TermTest(len(span), None, None, None)),
        )
        df = freedom[i] if freedom and model.design.terms[i].is_penalised else test.df
        vif, vif_per_df = factors.get(i, (None, None))
        robust_p = robust_tests[i].p_value if robust else None
        scores.append(
            TermScores(
                label,
                **vars(test) | {"df": df},
                vif=vif,
                vif_per_df=vif_per_df,
                share=shares.get(label),
                robust_p_value=robust_p,
            )
        )
    return scores
