"""Findings in words: the evidence, what to do next, and the command that does it.

Each file words some codes, in its `WORDINGS`. A new file is added to `_FILES`.
"""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass
from inspect import signature

from recta.fitting.fitted import Fitted
from recta.messages import Message, say
from recta.model.results import Finding
from recta.report.findings import (
    advice,
    columns,
    identification,
    methods,
    residuals,
    rows,
    scores,
    undefined,
)
from recta.report.findings.base import Worded, Wordings

MOST_WARNINGS = 3
_FILES = (
    columns,
    identification,
    methods,
    residuals,
    rows,
    scores,
    undefined,
)
WORDINGS: Wordings = {code: words for file in _FILES for code, words in file.WORDINGS.items()}


@dataclass(frozen=True)
class PhrasedFinding(Finding):
    """A finding with its sentences, in the language in force when it was phrased."""

    message: str
    command: str | None

    def __str__(self) -> str:
        return self.message


def phrased(fitted: Fitted) -> list[PhrasedFinding]:
    found = []
    for finding in fitted.findings:
        message, next_step = _worded(fitted, finding)
        found.append(PhrasedFinding(**vars(finding), message=str(message), command=next_step))
    return found


def _worded(fitted: Fitted, finding: Finding) -> Worded:
    """A model file of a later release may have findings, or evidence, that this one lacks."""
    if wording := WORDINGS.get(finding.code):
        parameters, evidence = signature(wording).parameters, dict(finding.evidence)
        if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
            evidence = {key: value for key, value in evidence.items() if key in parameters}
        if fitted.kept:
            return advice.added(fitted, finding, wording(fitted, **evidence))
        with suppress(LookupError, TypeError):
            message, next_step = advice.added(fitted, finding, wording(fitted, **evidence))
            str(message)
            return message, next_step
    return Message(
        "The model has a finding, {code!r}, that only a later release of recta can explain.",
        code=finding.code,
    ), None


def in_brief(findings: list[PhrasedFinding]) -> tuple[list[PhrasedFinding], list[PhrasedFinding]]:
    """Those to read first, which have three warnings at most, and the others."""
    shown, others = list[PhrasedFinding](), list[PhrasedFinding]()
    for finding in findings:
        is_extra = finding.severity == "warning" and len(shown) == MOST_WARNINGS
        (others if is_extra or _is_minor(finding) else shown).append(finding)
    return _with_redundancy_once(shown), others


def _is_minor(finding: Finding) -> bool:
    """A symptom of another finding, or a note on what the headline or only a table shows."""
    evidence = finding.evidence
    if "cause" in evidence or evidence.get("by_folds"):
        return True
    is_bare_note = finding.severity == "note" and "advice" not in evidence
    return is_bare_note and finding.code in (
        "no_gain",
        "skewed_target",
        "overfitting",
        "heavy_tails",
    )


def _with_redundancy_once(findings: list[PhrasedFinding]) -> list[PhrasedFinding]:
    redundant = [finding for finding in findings if finding.code == "redundant"]
    if len(redundant) <= 3:
        return findings
    terms = [finding.evidence["term"] for finding in redundant]
    message = say(
        "{n:,} columns are redundant, and have no estimate: {terms!r}.",
        n=len(terms),
        terms=terms,
    )
    brief = PhrasedFinding("redundant", "note", {"terms": terms}, message, None)
    return [
        brief if f is redundant[0] else f
        for f in findings
        if f.code != "redundant" or f is redundant[0]
    ]
