"""What to know before trusting the coefficients of a model with absorbed effects or instruments."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from recta.checks.summary import lost_row_findings
from recta.checks.undefined import FEW_CLUSTERS, undefined_findings
from recta.checks.variance import unequal_variance
from recta.model.evidence import Evidence
from recta.model.instrument_tests import InstrumentTests
from recta.model.model import Model
from recta.model.results import Finding, RowReport, note, warning

if TYPE_CHECKING:
    from recta.estimators.stages import Stages

#: Below this first-stage F, the bias may pass a tenth of least squares' (Staiger and Stock 1997).
WEAK_F = 10
_REJECTED = 0.05


def identification_findings(
    evidence: Evidence, stages: Stages, rows: RowReport, tests: InstrumentTests | None
) -> list[Finding]:
    """Warnings first. Nothing here is about prediction."""
    model = evidence.model
    found = [*_without_estimates(model, stages), *_disconnected(model)]
    if tests:
        found += [*_idle_instruments(stages), *_of_instruments(tests)]
    # The residuals of a wild estimate show faults that the errors do not have.
    is_weak = any(finding.code == "weak_instruments" for finding in found)
    if model.has_classical_errors and stages.equation.fit.rank and not is_weak:
        found += _against_classical_errors(evidence)
    found += [f for f in undefined_findings(model, None, False) if f.code != "intercept_only"]
    found += lost_row_findings(model, rows)
    return sorted(found, key=lambda finding: finding.severity != "warning")


def _without_estimates(model: Model, stages: Stages) -> Iterator[Finding]:
    names, fit = model.layout.names, stages.equation.fit
    absorbed = []
    for place in np.flatnonzero(~fit.estimable).tolist():
        tie = fit.relation(place)
        relation = {names[other]: float(tie[other]) for other in np.flatnonzero(tie)}
        if not model.effects:
            yield note("redundant", term=names[place], relation=relation)
        elif relation:
            yield note("redundant_within", term=names[place], others=list(relation))
        else:
            absorbed.append(names[place])
    if absorbed:
        yield warning("absorbed", terms=absorbed)


def _disconnected(model: Model) -> Iterator[Finding]:
    for pair in model.effects.components if model.effects else ():
        labels = [model.design.absorbed[at].label for at in pair.effects]
        yield note("disconnected", effects=labels, groups=pair.count)


def _against_classical_errors(evidence: Evidence) -> Iterator[Finding]:
    """Clusters allow for unequal variance too, so they are advised where a panel has units."""
    model = evidence.model
    each = zip(model.design.absorbed, model.effects.each if model.effects else (), strict=True)
    units = {one.factors[0].column: len(e.index) for one, e in each if len(one.factors) == 1}
    column = max(units, key=units.__getitem__, default=None)
    if column and units[column] >= FEW_CLUSTERS:
        yield note("unclustered", column=column)
    elif unequal := unequal_variance(evidence):
        yield warning("not_robust", ratio=unequal.evidence["ratio"])


def _idle_instruments(stages: Stages) -> Iterator[Finding]:
    if idle := stages.idle_instruments:
        yield note("idle_instruments", terms=idle)


def _of_instruments(tests: InstrumentTests) -> Iterator[Finding]:
    for stage in tests.first_stage:
        f = stage.f_statistic if stage.robust_f_statistic is None else stage.robust_f_statistic
        joint = stage.conditional_f_statistic
        if f is not None and f < WEAK_F:
            yield warning("weak_instruments", term=stage.term, f_statistic=f, conditional=False)
        elif joint is not None and joint < WEAK_F:
            yield warning("weak_instruments", term=stage.term, f_statistic=joint, conditional=True)
    if test := tests.overidentification:
        p_value = test.p_value if test.robust_p_value is None else test.robust_p_value
        if p_value is not None and p_value < _REJECTED:
            yield warning("instruments_disagree", p_value=p_value)
