"""The order of findings: the most consequential first, and one cause counted once."""

from __future__ import annotations

from dataclasses import replace

from recta.model.results import Finding

#: Whatever is not listed ranks with the faults that put the standard errors in doubt.
_RANKS: dict[str, float] = {
    **dict.fromkeys(("constant_target", "no_residual_df", "leakage"), 0),
    "wild_rows": 0.5,
    **dict.fromkeys(("code_as_number", "similar_levels", "seasonality"), 2),
    **dict.fromkeys(("overfitting", "rows_lost", "influential_rows"), 4),
    **dict.fromkeys(("curvature", "unequal_variance"), 5),
    **dict.fromkeys(("collinearity", "rare_levels", "heavy_tails"), 6),
}
_ADVISED, _UNLISTED = 1, 3
#: Where both of a pair are found, the first is the second seen another way.
_CAUSES = {"heavy_tails": ("wild_rows", "influential_rows"), "full_leverage": ("rare_levels",)}
_SETTLED_BY_SEARCH = (
    *("skewed_target", "code_as_number", "intercept_only", "overfitting"),
    *("collinearity", "unequal_variance", "heavy_tails", "autocorrelation", "few_clusters"),
)


def ranked(findings: list[Finding]) -> list[Finding]:
    """Warnings first. Among those with advice, the larger gain comes first."""
    codes = {finding.code for finding in findings}

    def tied(finding: Finding) -> Finding:
        # A lost standard error needs its own explanation.
        cause = next((code for code in _CAUSES.get(finding.code, ()) if code in codes), None)
        if cause is None or finding.evidence.get("terms"):
            return finding
        return replace(finding, evidence={"cause": cause, **finding.evidence})

    blamed = {finding.evidence.get("cause") for finding in findings if finding.code == "no_gain"}
    return sorted(map(tied, findings), key=lambda one: _rank(one, one.code in blamed))


def after_search(findings: list[Finding]) -> list[Finding]:
    """Without those that the search has weighed, or that bear only on tests.

    A curve or a season that is left in the misses stays, since the charts show it.
    """
    return [finding for finding in findings if finding.code not in _SETTLED_BY_SEARCH]


def _rank(finding: Finding, spoils_fit: bool) -> tuple[bool, bool, float, float]:
    is_note, is_symptom = finding.severity != "warning", "cause" in finding.evidence
    if spoils_fit:
        return is_note, is_symptom, _RANKS["wild_rows"], 0.0
    if advice := finding.evidence.get("advice"):
        return is_note, is_symptom, _ADVISED, -advice["gain"]
    return is_note, is_symptom, _UNLISTED if is_note else _RANKS.get(finding.code, _UNLISTED), 0.0
