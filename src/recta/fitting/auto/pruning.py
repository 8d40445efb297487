"""How much the rows support each part of an attempt, as other parts are taken away."""

from __future__ import annotations

import numpy as np

from recta.fitting.auto.attempts import Attempt, Bench
from recta.fitting.auto.features import Feature
from recta.solvers.reml import inverse_of_upper

#: Prior variances to try in a quick look, each over that of a typical column's estimate.
STRENGTHS = np.array([0.15, 1.5, 15.0, 300.0], np.float32)


def lone_support(feature: Feature, bench: Bench, residuals: np.ndarray) -> float:
    """A quick look at a feature, as if its columns were orthogonal. `residuals` have an SD of 1."""
    if feature.term.numbers:
        columns = feature.columns(bench.rows)
        sums, sizes = (residuals * bench.roots) @ columns, bench.weights @ np.square(columns)
    else:
        codes = feature.entries.places[0, bench.rows]
        sums, sizes = (np.bincount(codes, of) for of in (residuals * bench.roots, bench.weights))
    priors = STRENGTHS[:, None] / (sizes.mean() or 1.0)
    spreads = 1 + priors * sizes
    return float((priors * sums**2 / spreads - np.log(spreads)).sum(axis=1).max() / 2)


class Pruning:
    """The posterior of an attempt's penalised columns, in units of their prior.

    With `bends_only`, the straight lines among a feature's columns are left alone.
    """

    def __init__(self, attempt: Attempt) -> None:
        posterior, ends = attempt.fit.posterior, attempt.fit.ends.tolist()
        scale = np.sqrt(posterior.precision)
        root = posterior.root * scale[:, None]
        self._covariance = root @ root.T
        self._mean = posterior.mean * scale / np.sqrt(posterior.variance)
        self._is_left = np.ones(len(scale), bool)
        self._ends = {one: ends[at : at + 2] for at, one in enumerate(attempt.penalised)}

    def support(self, feature: Feature, bends_only: bool = False) -> float:
        """The log of the Bayes factor: the prior's density at zero over the posterior's."""
        own, inverse = self._part(feature, bends_only)
        whitened = inverse @ self._mean[own]
        return float(whitened @ whitened / 2 - np.log(inverse.diagonal()).sum())

    def drop(self, feature: Feature, bends_only: bool = False) -> None:
        """Of two columns that say the same, the second gains support once the first is gone."""
        own, inverse = self._part(feature, bends_only)
        self._is_left[own] = False
        if np.abs(inverse.diagonal() - 1).sum() < 0.01:
            return  # the penalty has already taken it away
        shared = inverse @ self._covariance[own]
        self._mean -= inverse @ self._mean[own] @ shared
        self._covariance -= shared.T @ shared

    def _part(self, feature: Feature, bends_only: bool) -> tuple[np.ndarray, np.ndarray]:
        own = np.arange(*self._ends[feature])
        if bends_only and feature.weights is not None:
            own = own[feature.weights[1:].any(axis=0)]
        own = own[self._is_left[own]]
        block = self._covariance[own[:, None], own]
        return own, inverse_of_upper(np.linalg.cholesky(block + 1e-13 * np.eye(len(block))).T).T
