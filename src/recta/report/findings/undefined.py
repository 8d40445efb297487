"""Words for why a statistic has no value."""

from __future__ import annotations

from recta.checks.undefined import FEW_CLUSTERS
from recta.fitting.fitted import Fitted
from recta.messages import Message, Sentences
from recta.report.commands import command
from recta.report.findings.base import (
    Worded,
    Wordings,
    only,
)


def _few_clusters(fitted: Fitted, clusters: int, slopes: int) -> Worded:
    if clusters == 1:
        message = Message(
            "{column!r} has one value throughout. With a single cluster, standard errors, tests "
            "and intervals are undefined.",
            column=(columns := fitted.model.options.cluster)[0],
        )
        if len(columns) > 1:
            message = Message(
                "One of {columns!r} has one value throughout. With a single cluster, standard "
                "errors, tests and intervals are undefined.",
                columns=list(columns),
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


WORDINGS: Wordings = {
    "few_clusters": _few_clusters,
    "constant_target": only(
        Message(
            "{column!r} is the same in every row. With nothing to explain, R² and the tests "
            "are undefined."
        )
    ),
    "extreme_quantile": only(
        Message(
            "Too few rows lie beyond the {quantile} quantile to say how well it is known, so the "
            "coefficients have no standard errors or intervals. Those take {needed:,} rows."
        )
    ),
    "intercept_only": only(
        Message("The model has no predictor, so it has no F test and explains nothing.")
    ),
    "no_residual_df": only(
        Message(
            "There are as many coefficients as rows, so the line passes through every row. "
            "Standard errors and intervals are undefined. Add rows, or use fewer terms."
        )
    ),
    "no_robust_error": only(
        Message(
            "There is no robust standard error or test for {terms!r}: each rests on rows or "
            "clusters whose residuals the fit forces to zero."
        )
    ),
    "perfect_fit": only(
        Message("The fit is exact: standard errors are 0, so t, F, p, AIC and BIC are undefined.")
    ),
    "squares_out_of_range": only(
        Message(
            "The target's squares are too large or too small to hold, so MSE and sums of squares "
            "may be undefined. RMSE and the rest are unaffected."
        )
    ),
}
