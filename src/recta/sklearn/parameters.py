"""The values that each parameter may take. A name means the same in every estimator."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from recta.errors import RectaError
from recta.messages import Message


class Rule(NamedTuple):
    allows: Callable[[Any], Any]
    expected: Message

    def or_none(self) -> Rule:
        return Rule(
            lambda value: value is None or self.allows(value),
            Message("None or {expected}", expected=self.expected),
        )


def _number(test: Callable[[Any], Any], expected: Message) -> Rule:
    return Rule(lambda value: isinstance(value, Real) and test(value), expected)


def one_of(*choices: Any) -> Rule:
    return Rule(
        lambda value: (value is None or np.isscalar(value)) and value in choices,
        Message("one of {choices!r}", choices=choices),
    )


def _are_penalties(value: Any) -> bool:
    values = np.asarray(value)
    if values.dtype.kind not in "fiu" or values.ndim > 1 or not values.size:
        return False
    return bool(((values >= 0) & (values < np.inf)).all())


FLAG = Rule(lambda value: isinstance(value, bool | np.bool_), Message("True or False"))
COUNT = _number(lambda n: isinstance(n, Integral) and int(n) > 0, Message("a whole number above 0"))
SIZE = _number(lambda x: 0 <= x < np.inf, Message("a finite number, 0 or more"))
POSITIVE = _number(lambda x: 0 < x < np.inf, Message("a finite number above 0"))
PROPER_SHARE = _number(lambda x: 0 < x < 1, Message("a number above 0 and below 1"))
PENALTIES = Rule(_are_penalties, Message("one or more finite numbers, each 0 or more"))
SHARES = Rule(
    lambda value: _are_penalties(value) and np.max(value) <= 1,
    Message("one or more numbers from 0 to 1"),
)

RULES: Mapping[str, Rule] = {
    "alpha": SIZE,
    "alpha_per_target": FLAG,
    "alphas": PENALTIES,
    "copy_X": FLAG,
    "eps": POSITIVE,
    "fit_intercept": FLAG,
    "fit_path": FLAG,
    "gcv_mode": one_of(None, "auto", "svd", "eigen"),
    "jitter": Rule(lambda value: value is None, Message("None, as ties need no noise here")),
    "l1_ratio": _number(lambda x: 0 <= x <= 1, Message("a number from 0 to 1")),
    "level": PROPER_SHARE,
    "max_iter": COUNT.or_none(),
    "n_jobs": _number(
        lambda n: isinstance(n, Integral) and n != 0, Message("a whole number other than 0")
    ).or_none(),
    "n_nonzero_coefs": COUNT,
    "positive": FLAG,
    "precompute": one_of("auto", True, False),
    "quantile": PROPER_SHARE,
    "selection": one_of("cyclic", "random"),
    "solver_options": Rule(lambda value: not value, Message("None, as there are no such options")),
    "store_cv_results": FLAG,
    "tol": SIZE,
    "variance_ratio": POSITIVE,
    "verbose": Rule(lambda value: not value, Message("False, as there is no progress to report")),
    "warm_start": FLAG,
}


def check_parameters(values: Mapping[str, Any], rules: Mapping[str, Rule] = RULES) -> None:
    for name, value in values.items():
        if name in rules and not rules[name].allows(value):
            raise RectaError(
                "{parameter!r} must be {expected}. It is {value}.",
                parameter=name,
                expected=rules[name].expected,
                value=" ".join(repr(value).split())[:80],
            )
