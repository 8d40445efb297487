"""Giving findings the remedies that worked, and tying together those that one remedy cures."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import asdict, replace
from typing import Any

from recta.fitting.advice.changes import Change
from recta.fitting.advice.remedies import REMEDIES
from recta.fitting.advice.trials import LEAST_GAIN, Trial, Trials
from recta.fitting.fitted import Fitted
from recta.model.evidence import Evidence
from recta.model.results import Finding

#: The findings that a wrong form of the model can cause.
_SYMPTOMS = ("curvature", "unequal_variance", "heavy_tails", "autocorrelation", "wild_rows")


def advised(fitted: Fitted, evidence: Evidence, findings: list[Finding]) -> list[Finding]:
    """A finding may gain `advice`, or the code of its `cause`."""
    findings, trials = list(findings), Trials(fitted, evidence)
    places = {finding.code: at for at, finding in enumerate(findings)}
    advisers: dict[Change, str] = {}

    def add(code: str, **more: Any) -> None:
        finding = findings[places[code]]
        findings[places[code]] = replace(finding, evidence={**finding.evidence, **more})

    def is_open(code: str) -> bool:
        return code in places and not {"cause", "advice"} & {*findings[places[code]].evidence}

    for code in filter(is_open, REMEDIES):
        changes = REMEDIES[code](fitted, evidence, **findings[places[code]].evidence)
        trial, tried = _best(filter(None, map(trials.of, changes)), code)
        if trial is None:
            add(code, tried_in_vain=len(tried), tried=list(map(_record, tried)))
            continue
        if advisers.setdefault(trial.change, code) != code:
            add(code, cause=advisers[trial.change])
            continue
        symptoms = [other for other in filter(is_open, _SYMPTOMS) if other != code]
        cured = [other for other in symptoms if other not in trial.symptoms]
        add(code, advice=_advice(fitted, trial) | {"cures": cured, "added": trial.change.added})
        for other in cured:
            add(other, cause=code)
    return list(map(_weighed, findings))


def _weighed(finding: Finding) -> Finding:
    """Some findings are faults of the model only if another does better."""
    if finding.code in ("skewed_target", "no_gain"):
        return replace(finding, severity="warning" if "advice" in finding.evidence else "note")
    # Many coefficients always fit their own rows better, even if every one of them is needed.
    if finding.code == "overfitting" and finding.evidence.get("tried_in_vain"):
        return replace(finding, severity="note")
    return finding


def _best(trials: Iterable[Trial], code: str) -> tuple[Trial | None, list[Change]]:
    """The best of those that help, and the changes that were tried.

    A later one is less simple, so it must be clearly better, and is not made after a cure.
    """
    best, tried = None, []
    for trial in trials:
        tried.append(trial.change)
        if trial.helps and (best is None or trial.gain > best.gain + LEAST_GAIN):
            best = trial
            if code in _SYMPTOMS and code not in trial.symptoms:
                break
    return best, tried


def _record(change: Change) -> dict[str, Any]:
    return asdict(change) | {"removed": list(change.removed)}


def _advice(fitted: Fitted, trial: Trial) -> dict[str, Any]:
    return {
        "formula": trial.change.formula(fitted.model.formula),
        "method": trial.change.method,
        "error": trial.after.overall,
        "error_before": trial.before.overall,
        "gain": trial.gain,
        "rows": trial.fitted.rows.used,
    }
