"""The elastic net: minimise Σ w (y − b₀ − x·b)² / 2W + l₁‖b‖₁ + l₂‖b‖²/2 (Zou and Hastie 2005).

b is in the units of `Moments.cost`, and may be held at or above zero. The method is an active set
(Lawson and Hanson 1974; Lee, Battle, Raina and Ng 2007): guess the signs, solve the linear system
that they give, and correct them. It ends at the optimum itself, not within a tolerance of it.
"""

from __future__ import annotations

from typing import Protocol

import numpy as np

from recta.core.factorisations import solve_positive
from recta.core.pairs import Pair, Sliced
from recta.solvers.penalised.lars import knots
from recta.solvers.penalised.moments import Marginals, Moments
from recta.solvers.penalised.tableau import Tableau


def solve_elastic_net(moments: Moments, l1: float, l2: float, positive: bool) -> np.ndarray:
    """The slopes, solved and checked in pairs."""
    ridged = moments.ridged(l2 * moments.weight)
    start = np.zeros(moments.width)
    if l1 > 0 and l2 == 0:
        # Only the path can exchange columns that depend on each other, which a ridge never needs.
        path = knots(moments, lasso=True, positive=positive, down_to=l1)
        start = moments.coefficients(path.at(np.array([l1]))[0])
    elif l2 > 0:
        rough = elastic_net_path(moments, np.array([l1]), np.array([l2]), positive)
        start = ridged.coefficients(rough[0])
    return ridged.slopes(_descend(_Exact(ridged), thresholds_of(ridged, l1), start, positive))


def elastic_net_path(
    moments: Moments, l1: np.ndarray, l2: np.ndarray, positive: bool
) -> np.ndarray:
    """(penalties, columns): the slopes in float64, each starting from those before."""
    start, rank = np.zeros(moments.width), moments.width
    return moments.slopes(descents(Rounded(moments), moments, l1, l2, start, positive, rank))


def descents(
    system: System,
    moments: Marginals,
    l1: np.ndarray,
    l2: np.ndarray,
    start: np.ndarray,
    positive: bool,
    rank: int,
) -> np.ndarray:
    """(penalties, columns): the coefficients. Without a ridge, at most `rank` can be active."""
    # For each penalty, its coefficients and then its correlations.
    found, cross = np.zeros((len(l1), 2, moments.width)), moments.cross.high[:, 0]
    levels, ridges = l1.tolist(), (l2 * moments.weight).tolist()
    each = thresholds_of(moments, l1[:, None])
    for at, (thresholds, clear) in enumerate(zip(each, each * (1 + 1e-9), strict=True)):
        system.set_ridge(ridges[at])
        signs, most = np.sign(start), None if ridges[at] else rank
        if at > 1 and levels[at - 2] > levels[at - 1] > levels[at]:
            # The path is nearly straight, so its last stretch foretells most changes of sign.
            ahead = min((levels[at - 1] - levels[at]) / (levels[at - 2] - levels[at - 1]), 1.0)
            expected = (1 + ahead) * found[at - 1] - ahead * found[at - 2]
            going = signs * expected[0] < 0
            _admit(signs, expected[1], clear, positive, most)
            signs[going] = 0.0
        elif not start.any():
            _admit(
                signs,
                cross,
                thresholds * (1 + 1e-14),
                positive,
                most,
                rank // 2 + 1 if rank < len(cross) else None,
            )
        start = found[at, 0] = _leap(system, cross, thresholds, signs, positive, most)
        found[at, 1] = system.correlations()[0]
    return found[:, 0]


def thresholds_of(moments: Marginals, l1: float | np.ndarray) -> np.ndarray:
    # No correlation exceeds 1, so a larger threshold acts as 2 does.
    with np.errstate(over="ignore"):
        return np.minimum(l1 / moments.alpha_unit * moments.cost, 2.0)


class _System(Protocol):
    def solve(self, columns: np.ndarray, pull: np.ndarray) -> np.ndarray:
        """The coefficients of some columns at which their correlations equal `pull`."""

    def correlations(self) -> tuple[np.ndarray, float]:
        """Each other column's product with the residual of the last solution, and its rounding."""


class System(_System, Protocol):
    def set_ridge(self, ridge: float) -> None:
        """Solve from now on with this α of ridge."""


def _leap(
    system: _System,
    cross: np.ndarray,
    thresholds: np.ndarray,
    signs: np.ndarray,
    positive: bool,
    most: int | None,
) -> np.ndarray:
    """Drop every column of the wrong sign at once, for as long as that lowers the objective.

    Where it does not, the round is tried again with fewer newcomers, and at last one at a time.
    """
    coefficients, best, limits = np.zeros(len(signs)), -np.inf, thresholds * (1 + 1e-14)
    newcomers = 0
    while True:
        columns = signs.nonzero()[0]
        if most is not None and len(columns) > most and newcomers:
            break
        guessed = signs[columns]
        pull = guessed * thresholds[columns]
        goal = system.solve(columns, pull)
        if len(wrong := (goal * guessed <= 0).nonzero()[0]):
            signs[columns[wrong]] = 0.0
        elif (gain := goal.dot(cross[columns] - pull)) > best:
            coefficients, best = np.zeros(len(signs)), gain
            coefficients[columns] = goal
            correlations, rounding = system.correlations()
            newcomers = _admit(signs, correlations, limits + rounding, positive, most)
            if not newcomers:
                return coefficients
        elif newcomers > 1:
            signs, fewer = np.sign(coefficients), (newcomers + 1) // 3
            newcomers = _admit(signs, correlations, limits + rounding, positive, most, fewer)
        else:
            break
    return _descend(system, thresholds, coefficients, positive, most)


def _admit(
    signs: np.ndarray,
    correlations: np.ndarray,
    limits: np.ndarray,
    positive: bool,
    most: int | None,
    room: int | None = None,
) -> int:
    """Give signs to the strongest columns whose correlations pass their limits, and count them.

    With a `most`, they fill at most half of what is left of it. Of equals only the first enters.
    """
    size = correlations if positive else np.abs(correlations)
    # Booleans compare as numbers: this is a limit passed, and no sign yet.
    entering = ((size > limits) > signs.astype(bool)).nonzero()[0]
    if not len(entering):
        return 0
    if most is not None and len(entering) > 1:
        room = min(max((most - int(np.count_nonzero(signs)) + 1) // 2, 1), room or most + 1)
    if room is not None and len(entering) > 1:
        weakness = ((limits[entering] + 1e-30) / size[entering]).astype(np.float32)
        if len(entering) > room or len(set(weakness.tolist())) < len(entering):
            entering = entering[np.unique(weakness, return_index=True)[1][:room]]
    signs[entering] = np.sign(correlations[entering])
    return len(entering)


def _descend(
    system: _System,
    thresholds: np.ndarray,
    start: np.ndarray,
    positive: bool,
    most: int | None = None,
) -> np.ndarray:
    coefficients, signs = start.copy(), np.sign(start)
    seen = set()
    while True:
        # Newcomers go last, so that of two equal columns it is they that are redundant.
        columns = np.flatnonzero(signs)
        columns = columns[np.argsort(coefficients[columns] == 0, kind="stable")]
        now, goal = coefficients[columns], system.solve(columns, (signs * thresholds)[columns])
        wrong = np.flatnonzero(goal * signs[columns] <= 0)
        if len(wrong):
            reach = np.divide(
                now[wrong], now[wrong] - goal[wrong], np.zeros(len(wrong)), where=now[wrong] != 0
            )
            coefficients[columns] = now + reach.min() * (goal - now)
            stopped = columns[wrong[reach == reach.min()]]
            coefficients[stopped] = signs[stopped] = 0.0
            continue
        coefficients[columns] = goal
        correlations, rounding = system.correlations()
        # Each round lowers the objective, so signs can come back only through rounding.
        pattern, limits = signs.astype(np.int8).tobytes(), thresholds * (1 + 1e-14) + rounding
        if pattern in seen or not _admit(signs, correlations, limits, positive, most):
            return coefficients
        seen.add(pattern)


class _Exact:
    def __init__(self, moments: Moments) -> None:
        self._moments, self._gram = moments, Sliced(moments.gram)

    def solve(self, columns: np.ndarray, pull: np.ndarray) -> np.ndarray:
        right = self._moments.cross[columns] - pull[:, None]
        self._solution = Pair(np.zeros((self._moments.width, 1)))
        self._solution[columns] = self._moments.eliminate(columns, right).coefficients[:, -1:]
        return self._solution.high[columns, 0]

    def correlations(self) -> tuple[np.ndarray, float]:
        correlations = self._gram.taken_from(self._moments.cross, self._solution).high[:, 0]
        return correlations, 1e-28 * np.abs(self._solution.high).sum()


class Rounded:
    """The system in float64."""

    _alpha: float | None = None

    def __init__(self, moments: Moments) -> None:
        self._gram, self._cross, self._cost = (
            moments.gram.high,
            moments.cross.high[:, 0],
            moments.cost,
        )

    def set_ridge(self, ridge: float) -> None:
        # The floor keeps Cholesky going on dependent columns, and the ceiling keeps it finite.
        if ridge != self._alpha:
            root = np.minimum(np.maximum(ridge**0.5 * self._cost, 1e-7), 1e150)
            self._alpha, self._ridge = ridge, root * root

    def solve(self, columns: np.ndarray, pull: np.ndarray) -> np.ndarray:
        self._solution = np.zeros(len(self._cross))
        self._correlations: tuple[np.ndarray, float] | None = None
        if not len(columns):
            return pull
        system = self._gram.take(columns, 0).take(columns, 1)
        solution = solve_positive(system, self._ridge[columns], self._cross[columns] - pull)
        if solution is None:
            self._alpha, self._ridge = None, np.maximum(self._ridge, 100 * self._ridge.min())
            return self.solve(columns, pull)
        self._solution[columns] = solution
        return solution

    def correlations(self) -> tuple[np.ndarray, float]:
        if self._correlations is None:
            rounding = 2e-14 * float(self._solution.dot(np.sign(self._solution)))
            self._correlations = self._cross - self._gram.dot(self._solution), rounding
        return self._correlations


class Swept(Rounded):
    """For a path without a ridge, on which a large system changes by a few columns at a time."""

    _tableau: Tableau | None = None
    _worthwhile = True

    def solve(self, columns: np.ndarray, pull: np.ndarray) -> np.ndarray:
        if len(columns) < 100 or not self._worthwhile:
            return super().solve(columns, pull)
        active, right = np.zeros(len(self._cross), bool), np.zeros(len(self._cross))
        active[columns], right[columns] = True, self._cross[columns] - pull
        if self._tableau is None or (active != self._tableau.in_base).sum() > 50 + len(columns) / 5:
            self._tableau = Tableau.of(self._gram, columns)
            self._worthwhile = self._tableau is not None
        if self._tableau is None or (found := self._tableau.solve(active, right)) is None:
            return super().solve(columns, pull)
        self._solution, products = found
        self._correlations = self._cross - products, 1e-12 * np.abs(self._solution).sum()
        return self._solution[columns]
