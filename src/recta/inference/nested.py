"""The F test of one model against another that contains it."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from recta.core.distributions import f_tail
from recta.inference.anova import places
from recta.inference.wald import zero_f
from recta.model.model import Model
from recta.model.results import defined
from recta.vcov.covariance import CLASSICAL, Covariance

Untested = Literal["targets", "method", "not_nested", "same_size", "undefined"]


@dataclass(frozen=True)
class NestedTest:
    f_statistic: float | None = None
    p_value: float | None = None
    untested: Untested | None = None  #: why there is none


def nested_test(small: Model, large: Model, covariance: Covariance | None) -> NestedTest:
    """`covariance` is that of the larger model. A robust one gives Wald's test."""
    if small.design.target != large.design.target:
        return NestedTest(untested="targets")
    if not (large.has_tests and covariance) or small.design.endogenous or large.design.endogenous:
        return NestedTest(untested="method")
    if not _contains(large, small):
        return NestedTest(untested="not_nested")
    if not (gained := round(small.residual_df - large.residual_df)):
        return NestedTest(untested="same_size")
    f = math.nan
    if large.residual_sd > 0 and covariance.kind == CLASSICAL:
        excess = max((small.profile.residual_norm / large.profile.residual_norm) ** 2 - 1, 0.0)
        f = excess * large.residual_df / gained
    elif len(added := _added(small, large)) == gained:
        f = zero_f(large, covariance, np.array(added))
    if math.isnan(f):
        return NestedTest(untested="undefined")
    return NestedTest(f, defined(f_tail(f, gained, covariance.df)))


def _contains(large: Model, small: Model) -> bool:
    """Their rows differ if one has dropped more singletons."""
    outer, inner = large.design, small.design
    has_terms = {*inner.terms} <= {*outer.terms} and {*inner.absorbed} <= {*outer.absorbed}
    return has_terms and inner.is_centred <= outer.is_centred and small.n == large.n


def _added(small: Model, large: Model) -> list[int]:
    """The places of the estimates that only the larger model has."""
    terms = [i for i in large.layout.terms if large.design.terms[i] not in small.design.terms]
    added = [0] * (large.design.intercept > small.design.intercept)
    added += [place for i in terms for place in places(large, i).tolist()]
    return [place for place in added if not np.isnan(large.estimates[place])]
