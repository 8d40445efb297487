"""Of all the least-squares solutions on redundant columns, the one with the least norm.

Elimination decides, whatever the units, which columns are redundant, and writes each as a
combination N of the kept ones. Giving them coefficients t and the kept ones c − N t leaves the fit
as it is, so t is the solution of a second, small least-squares problem.
"""

from __future__ import annotations

import numpy as np

from recta.core.elimination import Elimination
from recta.core.pairs import Pair, Sliced

#: Columns whose norms differ by more than this factor are taken from the largest down.
GRADED = 1e4


def least_norm(elimination: Elimination, cost: np.ndarray, targets: int) -> Pair:
    """(predictors, targets): the coefficients c with the least ‖cost·c‖.

    A cost is a power of two where every digit matters, and 0 for the intercept.
    """
    if len(elimination.rest) == targets:
        return elimination.coefficients
    size = np.sqrt(np.abs(elimination.gram.high.diagonal()[: len(cost)]))
    with np.errstate(over="ignore"):
        size = np.divide(size, cost, np.full(len(cost), np.inf), where=cost > 0)
    varying = size[(size > 0) & (cost > 0)]
    if len(varying) and varying.max() / GRADED > varying.min():
        # Large columns written in terms of small ones would have coefficients that swamp the rest.
        order = np.argsort(-size, kind="stable")
        if len((other := elimination.reordered(order)).kept) == len(elimination.kept):
            return _shared(other, cost[order], targets)[np.argsort(order)]
    return _shared(elimination, cost, targets)


def _shared(elimination: Elimination, cost: np.ndarray, targets: int) -> Pair:
    basic, redundant = elimination.coefficients[:, -targets:], elimination.rest[:-targets]
    moves = -elimination.relations()
    moves.high[redundant, np.arange(len(redundant))] = 1.0
    involved = np.flatnonzero(moves.high.any(axis=1) & (cost > 0))
    table = Pair.join([moves, -basic], axis=1)[involved].scaled(cost[involved, None])
    scale = np.ldexp(1.0, -np.frexp(np.abs(table.high).max(axis=0, initial=0.0))[1])
    gram = Sliced(table.scaled(scale).T).gram()
    noise = 2.0**-50 * np.sqrt(gram.high.diagonal()[: len(redundant)])
    amounts = Elimination(gram, len(redundant), noise).coefficients[:, -targets:]
    return basic + moves.scaled(scale[:-targets]) @ amounts.scaled(1 / scale[-targets:])
