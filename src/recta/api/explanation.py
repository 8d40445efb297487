"""What `Fit.explain` returns."""

from __future__ import annotations

from typing import Any

from recta.api.printable import Shown
from recta.fitting.fitted import Fitted
from recta.report.derivation.steps import derivation, derivation_record, show_derivation
from recta.report.screen import Screen


class Explanation(Shown):
    """The derivation of a fit, which prints as text and shows in a notebook as mathematics."""

    def __init__(self, fitted: Fitted) -> None:
        self.fitted = fitted

    def _show(self, screen: Screen, full: bool) -> None:
        show_derivation(screen, derivation(self.fitted, full))

    def _record(self) -> list[dict[str, Any]]:
        return derivation_record(derivation(self.fitted))
