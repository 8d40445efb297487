"""The answers to the questions that were put to a fit: hypotheses, slopes and pairs."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import field
from functools import partial
from typing import TYPE_CHECKING, Any

from recta.errors import RectaError
from recta.structs import struct

if TYPE_CHECKING:
    from recta.fitting.fitted import Fitted
    from recta.inference.contrasts import Contrast
    from recta.inference.hypotheses import HypothesisTest
    from recta.model.options import FitOptions


@struct
class Answers:
    hypotheses: list[HypothesisTest] = field(default_factory=list)
    slopes: list[Contrast] = field(default_factory=list)
    pairs: list[Contrast] = field(default_factory=list)
    #: The options of the first fit that an updated, merged or withheld model cannot answer.
    unanswered: list[str] = field(default_factory=list)

    def __bool__(self) -> bool:
        return any(vars(self).values())

    def __add__(self, other: Answers) -> Answers:
        return Answers(*(mine + vars(other)[name] for name, mine in vars(self).items()))


def answers_to(
    fitted: Fitted, options: FitOptions, here: bool = True, strict: bool = True
) -> Answers:
    """Unless `strict`, a question that cannot be answered is listed and not refused."""
    found = Answers()
    for option in QUESTIONS:
        for question in getattr(options, option):
            one = Answers(unanswered=[f"--{option} {question}"])
            with suppress(*() if strict else (RectaError,)):
                one = answer(fitted, option, str(question), here)
            found += one
    return found


def answer(fitted: Fitted, option: str, question: str, here: bool = True) -> Answers:
    if fitted.search:
        raise RectaError(
            "A search chose this model, and a test would ignore that. Fit its formula with "
            "`recta fit`, best on other rows, to ask {option}.",
            option=f"--{option}",
        )
    return QUESTIONS[option](fitted, question, partial(_over_rows, fitted, option, question, here))


def _over_rows(fitted: Fitted, option: str, column: str, here: bool, work: Any) -> list[Any]:
    from recta.fitting.rereading import over_training_rows

    if fitted.kept is None:
        raise RectaError(
            "--{option} {column} needs the rows, and this model no longer has them. Ask for it "
            "when you fit; the answer is then saved with the model.",
            option=option,
            column=column,
        )
    return over_training_rows(fitted, work, here)


def _hypothesis(fitted: Fitted, text: str, over_rows: Any) -> Answers:
    from recta.inference.hypotheses import hypothesis_test

    return Answers(hypotheses=[hypothesis_test(fitted.model, fitted.robust, text)])


def _slopes(fitted: Fitted, column: str, over_rows: Any) -> Answers:
    from recta.inference.slopes import slopes

    saved = _saved(fitted, "slopes", column)
    return Answers(slopes=saved or slopes(fitted.model, fitted.robust, column, over_rows))


def _pairs(fitted: Fitted, column: str, over_rows: Any) -> Answers:
    from recta.inference.pairs import pairs

    saved = _saved(fitted, "pairs", column)
    return Answers(pairs=saved or pairs(fitted.model, fitted.robust, column, over_rows))


def _saved(fitted: Fitted, kind: str, column: str) -> list[Contrast]:
    known: Sequence[Contrast] = getattr(vars(fitted).get("answers"), kind, ())
    return [one for one in known if one.column == column]


#: By the name of the option that asks.
QUESTIONS: dict[str, Callable[[Fitted, str, Any], Answers]] = {
    "hypothesis": _hypothesis,
    "slopes": _slopes,
    "pairs": _pairs,
}
