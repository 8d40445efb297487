"""Findings: what to know before trusting a fit.

A check of the rows needs an effect of some size as well as a small p-value, so that a million rows
do not trip them all. Together they raise a false warning on a few percent of sound tables.
"""

from __future__ import annotations

from recta.checks.codes import code_findings
from recta.checks.influence import row_findings
from recta.checks.leaks import leak_findings
from recta.checks.ranking import ranked
from recta.checks.residuals import residual_findings
from recta.checks.seasons import season_findings
from recta.checks.skew import skew_findings
from recta.checks.summary import gain_findings, score_findings, summary_findings
from recta.checks.undefined import undefined_findings
from recta.model.evidence import Evidence
from recta.model.model import Model
from recta.model.results import CrossScores, Finding, OriginalScores, RowReport, TestScores, note

_OF_ROWS = (
    leak_findings,
    code_findings,
    skew_findings,
    row_findings,
    season_findings,
    residual_findings,
)


def findings(
    model: Model,
    rows: RowReport,
    held_out: CrossScores | TestScores | None,
    evidence: Evidence | None,
    unequal_variance: Finding | None = None,
    original: OriginalScores | None = None,
) -> list[Finding]:
    """Without `evidence`, only what the summary can show."""
    found: list[Finding] = []
    if evidence:
        for check in _OF_ROWS:
            found += check(evidence)
    found += filter(None, [unequal_variance])
    named = any(finding.code == "full_leverage" for finding in found)
    found += undefined_findings(model, held_out, named)
    wild = bool(evidence and evidence.has_wild_row) or any(
        finding.code == "wild_rows" for finding in found
    )
    found += [*summary_findings(model), *score_findings(model, rows, held_out, wild)]
    found += gain_findings(model, original or held_out)
    if evidence and not evidence.sample.complete:
        found.append(note("sampled", rows=int(evidence.sample.typical.sum()), of=rows.used))
    return ranked(found)
