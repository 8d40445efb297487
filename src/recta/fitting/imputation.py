"""Moving the value that fills a column, without the rows.

A filled column plus δ times its indicator is that column filled with a value δ higher. So each
training fold, and a merged model, can have its own mean in the gaps.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from recta.design.design import Design
from recta.design.layout import Layout
from recta.design.tally import Tally
from recta.solvers.solution import Solution


def movable(design: Design) -> dict[str, tuple[int, int]]:
    """The filled columns that enter only as they are: each one's term and its indicator's."""
    found = {}
    for name in design.fill or ():
        indicator = design.indicator(name)
        uses = [i for i, term in enumerate(design.terms) if name in term.columns and i != indicator]
        if len(uses) == 1 and design.terms[uses[0]].column:
            found[name] = uses[0], indicator
    return found


def steps_to_mean(design: Design, tally: Tally) -> dict[str, float]:
    """How far each movable fill value is from the mean of what a tally's rows do have."""
    steps = {}
    if design.fill:
        means = tally.dense.total().mean()
        for name, terms in movable(design).items():
            mean, absent = means[list(map(design.dense_place, terms))]
            if (present := 1 - absent) > 1e-12:
                steps[name] = float((mean - design.fill[name]) / present)
    return steps


def refilled(design: Design, tally: Tally, steps: Mapping[str, float]) -> Tally:
    terms = movable(design) if steps else {}
    for name, step in steps.items():
        column, indicator = map(design.dense_place, terms[name])
        if tally.dense.maximum[indicator] > 0:
            tally = tally.adding(column, indicator, step)
    return tally


def for_design_fill(layout: Layout, solution: Solution, steps: Mapping[str, float]) -> Solution:
    """A solution found on refilled columns, as one for columns filled as the design fills them."""
    slopes, at_origin = np.array(solution.slopes), solution.at_origin
    for name, terms in movable(layout.design).items():
        column, indicator = (layout.spans.get(term, [None])[0] for term in terms)
        if name in steps and column is not None and indicator is not None:
            slopes[indicator] += steps[name] * slopes[column]
            at_origin += steps[name] * slopes[column] * solution.origin[indicator]
    return replace(solution, slopes=slopes, at_origin=at_origin)
