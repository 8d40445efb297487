"""The answers to hypotheses, slopes and pairs in a model file. Some took the rows to find."""

from __future__ import annotations

from recta.fitting.answers import Answers
from recta.fitting.storage.fields import Each, Fields, maybe, number
from recta.inference.contrasts import Contrast
from recta.inference.hypotheses import HypothesisTest

_FIGURES = dict.fromkeys(
    ("estimate", "std_error", "p_value", "conf_low", "conf_high", "robust_p_value"), maybe(float)
)
_CONTRAST = Fields(
    Contrast,
    term=str,
    column=str,
    **_FIGURES,
    statistic=maybe(float),
    robust_std_error=maybe(float),
    robust_conf_low=maybe(float),
    robust_conf_high=maybe(float),
    note=maybe(str),
)
_HYPOTHESIS = Fields(
    HypothesisTest, hypothesis=str, f_statistic=maybe(float), df=int, residual_df=number, **_FIGURES
)
ANSWERS = Fields(
    Answers,
    hypotheses=Each(_HYPOTHESIS),
    slopes=Each(_CONTRAST),
    pairs=Each(_CONTRAST),
    unanswered=Each(str),
)
