"""Each coefficient's standard error, test and interval."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import InitVar, dataclass, fields, replace
from functools import cache, partial
from typing import Any

import numpy as np

from recta.core.t_tests import t_tests
from recta.model.model import Model
from recta.model.results import defined
from recta.vcov.covariance import Covariance

_Figures = tuple[float | None, float | None]


@dataclass(frozen=True)
class Coefficient:
    # The slot keeps the way to the robust figures out of `vars`, which is the plain record.
    __slots__ = ("__dict__", "_robust")

    term: str
    estimate: float | None
    std_error: float | None
    statistic: float | None
    p_value: float | None
    conf_low: float | None
    conf_high: float | None
    #: Finding unequal variance takes the residuals, so that waits until it is asked for.
    robust: InitVar[Callable[[], _Figures]]

    def __post_init__(self, robust: Callable[[], _Figures]) -> None:
        object.__setattr__(self, "_robust", robust)

    def __reduce__(self) -> tuple[Any, ...]:
        values = (getattr(self, field.name) for field in fields(self))
        return Coefficient, (*values, partial(tuple, (self.robust_std_error, self.robust_p_value)))

    @property
    def robust_std_error(self) -> float | None:
        """HC3's, if unequal variance was found and no kind of error was asked for."""
        return self._robust()[0]  # type: ignore[attr-defined]

    @property
    def robust_p_value(self) -> float | None:
        return self._robust()[1]  # type: ignore[attr-defined]


def coefficients(model: Model, robust: Callable[[], Covariance | None]) -> list[Coefficient]:
    """`robust` gives the covariance that stands beside the classical one, if there is one."""

    @cache
    def robust_tests() -> dict[str, np.ndarray]:
        return _tests(model, robust())

    def robust_figures(at: int) -> _Figures:
        return defined(robust_tests()["std_error"][at]), defined(robust_tests()["p_value"][at])

    figures = np.array(list(_tests(model, model.covariance).values())).T.tolist()
    return [
        Coefficient(name, *map(defined, values), robust=partial(robust_figures, at))  # type: ignore[arg-type, misc]
        for at, (name, values) in enumerate(zip(model.layout.names, figures, strict=True))
    ]


def by_covariance(model: Model, covariance: Covariance) -> list[Coefficient]:
    """The coefficients as they would be if this covariance were the model's own."""
    return coefficients(replace(model, covariance=covariance), lambda: None)


def _tests(model: Model, covariance: Covariance | None) -> dict[str, np.ndarray]:
    errors, df = np.full(len(model.estimates), np.nan), 0.0
    if covariance and min(covariance.df, model.residual_df) > 0:
        errors, df = covariance.standard_errors, covariance.df
    tests = t_tests(model.estimates, errors, df, model.options.level)
    if model.design.penalised_terms:  # a coefficient that is drawn towards zero has no fair test
        terms = [model.design.terms[column.term] for column in model.layout.columns]
        is_shrunk = np.array([False, *(term.is_penalised or term.marks_gaps for term in terms)])
        tests |= {key: np.where(is_shrunk, np.nan, tests[key]) for key in ("statistic", "p_value")}
    return tests
