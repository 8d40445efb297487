"""What to know before trusting the coefficients of a model with absorbed effects or instruments."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from recta.checks.summary import lost_row_findings
from recta.checks.undefined import undefined_findings
from recta.estimators.stages import Stages
from recta.model.instrument_tests import InstrumentTests
from recta.model.model import Model
from recta.model.results import Finding, RowReport, note, warning

#: Below this first-stage F, the bias may pass a tenth of least squares' (Staiger and Stock 1997).
WEAK_F = 10
_REJECTED = 0.05


def identification_findings(
    model: Model, stages: Stages, rows: RowReport, tests: InstrumentTests | None
) -> list[Finding]:
    """Warnings first. Nothing here is about prediction."""
    found = [*_without_estimates(model, stages), *_of_effects(model)]
    if tests:
        found += [*_idle_instruments(stages), *_of_instruments(tests)]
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


def _of_effects(model: Model) -> Iterator[Finding]:
    if (effects := model.effects) is None:
        return
    terms = model.design.absorbed
    for pair in effects.components:
        labels = [terms[at].label for at in pair.effects]
        yield note("disconnected", effects=labels, groups=pair.count)
    largest = max(range(len(terms)), key=lambda at: len(effects.each[at].index))
    column = terms[largest].factors[0].column
    is_many = len(effects.each[largest].index) >= 20 and len(terms[largest].factors) == 1
    if model.has_classical_errors and model.layout.width and column and is_many:
        yield note("unclustered", column=column)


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
