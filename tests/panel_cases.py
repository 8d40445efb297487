"""Invented panels for the tests of absorbed effects and instruments."""

import numpy as np
import polars as pl
import pytest


def panel(workers=60, years=6, seed=0):
    """Connected, with no singleton. `e` is endogenous, and `z` and `v` are its instruments."""
    random = np.random.default_rng(seed)
    worker, year = np.indices((workers, years)).reshape(2, -1)
    firm, shift = random.integers(0, 5, len(worker)), random.integers(0, 3, len(worker))
    x, z, v, shock, noise = random.standard_normal((5, len(worker)))
    skill = random.standard_normal(workers)[worker]
    x, e = x + skill, z + v / 2 + shock + noise
    return pl.DataFrame(
        {
            "y": x + e / 2 + skill + np.sin(firm) + year / 3 + shift + shock,
            "x": x,
            "z": z,
            "v": v,
            "e": e,
            "worker": worker,
            "year": 2001 + year,
            "firm": [f"F{at}" for at in firm],
            "town": worker // 3,
            "shift": np.array(["day", "late", "night"])[shift],
            "w": random.uniform(0.2, 3, len(worker)),
            "k": random.integers(1, 4, len(worker)),
        }
    )


def chain(firms=450):
    """Firms in a line, each joined to the next by three workers who moved."""
    random = np.random.default_rng(0)
    worker, spell = np.indices((3 * firms, 2)).reshape(2, -1)
    firm, (x, noise) = worker // 3 + spell, random.standard_normal((2, len(worker)))
    return pl.DataFrame({"y": x + firm / 9 + noise, "x": x + firm, "worker": worker, "firm": firm})


def assert_same_slopes(found, right):
    """To ten digits, for each coefficient of the first fit."""
    theirs = {one.term: one for one in right.coefficients}
    assert found.coefficients
    for one in found.coefficients:
        for key in ("estimate", "std_error"):
            assert getattr(one, key) == pytest.approx(getattr(theirs[one.term], key), rel=1e-10)
