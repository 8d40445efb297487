"""HC3's covariance, to stand beside the classical one when unequal variance is found."""

from __future__ import annotations

import math
from contextlib import suppress
from functools import partial, reduce

import numpy as np

from recta.errors import RectaError
from recta.model.evidence import Evidence
from recta.model.model import Model
from recta.passes.dataset import Dataset
from recta.passes.rows import Rows
from recta.vcov.base import Scores
from recta.vcov.covariance import Covariance
from recta.vcov.hc import HC, Meat

_HC3 = HC("hc3")
#: The products of the scores, and the sum of the squared residuals over their variance.
_Sums = tuple[Meat, float]


def robust_covariance(evidence: Evidence, dataset: Dataset) -> Covariance | None:
    """From every row. If the table has changed or gone since the fit, the sample stands for it."""
    model = evidence.model
    assert model.sums is not None
    if (scores := model.estimator.scores(model.sums, model.estimate)) is None:
        return None
    work = partial(_sums, model, scores)
    if not evidence.sample.complete:
        with suppress(RectaError):
            meat, squares = scores.summed(dataset, work, _merged, scores.products_width)
            if math.isclose(squares, model.residual_df, rel_tol=1e-6):
                return scores.covariance(
                    _HC3.kind, meat.products, scores.df, None, meat.unsupported
                )
    rows = evidence.rows_at(evidence.typical)
    meat, _ = reduce(_merged, map(work, rows.in_pieces(scores.products_width)))
    products = meat.products * (model.profile.rows / len(rows))
    return scores.covariance(_HC3.kind, products, scores.df, None, meat.unsupported)


def _sums(model: Model, scores: Scores, rows: Rows) -> _Sums:
    squares = np.square(model.layout.residuals(rows.encoded, model.solution) / model.residual_sd)
    return _HC3.meat(scores, rows), float((squares * rows.repeats * rows.precisions).sum())


def _merged(first: _Sums, second: _Sums) -> _Sums:
    return first[0].merge(second[0]), first[1] + second[1]
