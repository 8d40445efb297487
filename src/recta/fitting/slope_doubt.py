"""The doubt about the slopes of a method that has no leverage of its own."""

from __future__ import annotations

import numpy as np

from recta.design.matrix import shifted
from recta.model.calibration import SlopeDoubt
from recta.model.evidence import Evidence
from recta.solvers.ols import norms

#: Each adds some arithmetic to every prediction.
_MOST_COLUMNS = 20


def slope_doubts(evidence: Evidence) -> tuple[SlopeDoubt, ...]:
    """For the numeric columns that move the prediction most.

    To give no row away, the figures are rounded, and a column of mostly one value has none.
    """
    model, dense = evidence.model, evidence.rows.encoded.dense
    design, effects = model.design, np.abs(model.solution.slopes) * model.profile.sd[:-1]
    found: list[SlopeDoubt] = []
    for place in np.argsort(-effects, kind="stable")[: np.count_nonzero(effects > 0)].tolist():
        part = model.layout.columns[place].part
        if part not in dense or design.terms[design.parts[part].term].is_penalised:
            continue
        values = shifted(dense[part], mean := model.profile.mean[place])[evidence.typical]
        if len(values) < 4 or np.ptp(np.quantile(values, [0.1, 0.9])) == 0:
            continue
        sd = float(f"{norms(values[None])[0] / np.sqrt(len(values)):.2g}")
        found.append(SlopeDoubt(part, round(10 * mean / sd) * (sd / 10), sd * np.sqrt(model.n)))
        if len(found) == _MOST_COLUMNS:
            break
    return tuple(found)
