"""What the wordings of findings share."""

from __future__ import annotations

from collections.abc import Callable

from recta.design.syntax import Formula
from recta.estimators.registry import ESTIMATORS
from recta.fitting.fitted import Fitted
from recta.messages import Message
from recta.report.commands import command
from recta.solvers.row_limit import most_rows

#: A finding's sentences, and the command that acts on them.
Worded = tuple[Message, str | None]
#: For each code, a function of the fit and of the finding's evidence.
Wordings = dict[str, Callable[..., Worded]]


def rewritten(fitted: Fitted, left: str = "{}", added: str = "") -> str | None:
    """The command with the formula's left side wrapped, or something added to its right."""
    if not fitted.origin.name:
        return None
    formula = Formula(fitted.model.formula, max_length=float("inf"))
    target, terms = formula.source(formula.left), formula.source(formula.right)
    return command(fitted, f"{left.replace('{}', target)} ~ {terms}{added}")


def suits_log(fitted: Fitted) -> bool:
    return bool(fitted.model.design.target.column and fitted.model.profile.minimum[-1] > 0)


def with_log(fitted: Fitted) -> str | None:
    return rewritten(fitted, "log({})") if suits_log(fitted) else None


def with_method(fitted: Fitted, method: str) -> str | None:
    model, other = fitted.model, ESTIMATORS[method]
    too_long = other.needs_rows and fitted.rows.used > most_rows(model.layout.width)
    return (
        None if too_long or isinstance(model.estimator, other) else command(fitted, method=method)
    )


def only(message: Message) -> Callable[..., Worded]:
    """The wording of a finding that is one template, filled from its evidence."""
    return lambda fitted, **evidence: (Message(message.template, **evidence), None)
