"""The questions that a Fit answers, and the arrays from which to work out others."""

from __future__ import annotations

from collections.abc import Iterator
from copy import copy
from dataclasses import asdict
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import polars as pl

from recta.api.jobs import check_names
from recta.api.printable import Shown
from recta.core.threads import one_blas_thread
from recta.fitting.answers import Answers, answer, answers_to
from recta.fitting.fitted import Fitted
from recta.model.model import Model
from recta.model.options import FitOptions
from recta.report import records
from recta.report.answers import show_answers
from recta.report.screen import Screen

if TYPE_CHECKING:
    from recta.inference.contrasts import Contrast
    from recta.inference.hypotheses import HypothesisTest


class Answer(Shown):
    """A list of records, with the keys of `--json`. If there is one, its figures are attributes."""

    def __init__(self, model: Model, answers: Answers) -> None:
        self._model, self._answers = model, answers
        self._rows: list[Any] = [*answers.hypotheses, *answers.slopes, *answers.pairs]
        if len(self._rows) == 1:
            vars(self).update(vars(self._rows[0]))

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...

    def __len__(self) -> int:
        return len(self._rows)

    def __iter__(self) -> Iterator[Contrast | HypothesisTest]:
        return iter(self._rows)

    def __getitem__(self, which: int | str) -> Any:
        """By place, or by term."""
        if isinstance(which, str):
            return {getattr(row, "term", None): row for row in self._rows}[which]
        return self._rows[which]

    def table(self) -> pl.DataFrame:
        return records.frame(self._record())

    def _show(self, screen: Screen, full: bool) -> None:
        show_answers(screen, self._model, self._answers, full)

    def _record(self) -> list[dict[str, Any]]:
        return list(map(asdict, self._rows))


class Questions:
    """The part of a Fit that goes by its covariance, of whichever kind was asked for."""

    fitted: Fitted

    def hypothesis(self, text: str) -> Answer:
        """One joint F test, such as `"a = b, c = 0"`, with `f_statistic`, `df` and `p_value`."""
        return self._answer("hypothesis", text)

    def slopes(self, column: str) -> Answer:
        """The column's average marginal effect, through its interactions and transforms."""
        return self._answer("slopes", column)

    def pairs(self, column: str) -> Answer:
        """The difference between every two levels of a category, with Tukey's adjustment."""
        return self._answer("pairs", column)

    def asked(self, **questions: Any) -> Self:
        """The same Fit, but its text, report and JSON lead with the answers to these instead."""
        check_names(questions, [*FitOptions.questions()])
        with one_blas_thread():
            answers = answers_to(self.fitted, FitOptions.among(questions))
        if not answers:
            return self
        other = copy(self.fitted)
        other.answers = answers
        return type(self)(other)  # type: ignore[call-arg]

    @property
    def vcov(self) -> np.ndarray | None:
        """In the order of `coefficients`, with NaN for one that has no standard error."""
        from recta.inference.contrasts import check_complete

        if (covariance := self.fitted.model.covariance) is None:
            return None
        check_complete(covariance)
        has_error = np.array([c.std_error is not None for c in self.fitted.coefficients], bool)
        root = covariance.dense_root
        return np.where(np.outer(has_error, has_error), root @ root.T, np.nan)

    @property
    def fitted_values(self) -> np.ndarray:
        """For each training row, in the table's order. The data are read again, once."""
        return self._fitted_and_residuals[0].copy()

    @property
    def residuals(self) -> np.ndarray:
        """The target, as the formula has it, less `fitted_values`."""
        return self._fitted_and_residuals[1].copy()

    @cached_property
    def _fitted_and_residuals(self) -> np.ndarray:
        from recta.fitting.rereading import fitted_and_residuals

        return fitted_and_residuals(self.fitted)

    def _answer(self, option: str, question: str) -> Answer:
        with one_blas_thread():
            return Answer(self.fitted.model, answer(self.fitted, option, str(question)))
