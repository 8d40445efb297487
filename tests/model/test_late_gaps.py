"""A long frame is summed before it is searched for gaps, and one that comes late still counts."""

import numpy as np
import pandas as pd
import pytest

import recta
from recta.data import source
from recta.passes import dataset

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
FORMULAS = ["y ~ x + z", "y ~ x + log(x) + z", "y ~ x * g + z", "y ~ x + I(z > 5)", "y ~ x:z"]


@pytest.fixture
def table(monkeypatch):
    monkeypatch.setattr(dataset, "THREADED_CELLS", 1_000)
    monkeypatch.setattr(source, "_BATCH_CELLS", 80_000)
    random = np.random.default_rng(0)
    x, z, noise = random.uniform(1, 9, (3, 100_000))
    return pd.DataFrame(
        {"x": x, "z": z, "y": x + z + noise, "g": random.choice(["a", "b"], len(x))}
    )


@pytest.mark.parametrize("formula", FORMULAS)
@pytest.mark.parametrize("columns", [["x"], ["y"], ["z"], ["x", "z"]], ids="+".join)
def test_a_late_gap_drops_its_row(table, formula, columns):
    expected = recta.fit(table.drop(index=99_990), formula)
    table.loc[99_990, columns] = np.nan
    fit = recta.fit(table, formula)
    assert fit.rows.missing == dict.fromkeys(columns, 1)
    for ours, theirs in zip(fit.coefficients, expected.coefficients, strict=True):
        assert ours.estimate == pytest.approx(theirs.estimate, rel=1e-12)
    assert fit.cv.rmse == pytest.approx(expected.cv.rmse, rel=1e-12)


@pytest.mark.parametrize("formula", FORMULAS)
def test_a_late_infinity_is_named(table, formula):
    table.loc[70_000, "z"] = np.inf
    with pytest.raises(recta.RectaError, match=r"`z` is infinite in row 70,?001"):
        recta.fit(table, formula)
