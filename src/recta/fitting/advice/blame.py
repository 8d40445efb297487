"""Whether a model loses to the mean only because of a few wild rows."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from recta.checks.wild import wild_rows
from recta.fitting.own_units import Misses
from recta.model.evidence import Evidence
from recta.model.results import Finding

#: Without those rows, the error must be under this share of the mean's.
_CLEARLY_BETTER = 0.95


def with_blame(findings: list[Finding], evidence: Evidence, misses: Misses | None) -> list[Finding]:
    """`no_gain` may gain the code of the finding that names the rows, and their count."""
    codes = [finding.code for finding in findings]
    if misses is None or not len(wild := wild_rows(evidence)):
        return findings
    others = misses.without(wild)
    if not 0 < len(others.places) < len(misses.places):
        return findings
    # The wild rows spoil the mean too, so the others are set against a mean of their own.
    mean = others.weights @ others.actual / others.weights.sum()
    scores = replace(others, baseline=np.full_like(others.baseline, mean)).scores
    if scores.rmse >= _CLEARLY_BETTER * scores.baseline_rmse:
        return findings
    blame = {
        "cause": "wild_rows" if "wild_rows" in codes else "influential_rows",
        "wild": len(wild),
    }
    return [
        replace(one, evidence={**one.evidence, **blame}) if one.code == "no_gain" else one
        for one in findings
    ]
