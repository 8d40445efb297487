"""The shortcut for one case gives what the usual way does, or passes."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import recta

RNG = np.random.default_rng(0)
X = RNG.uniform(1, 9, 400)
TABLE = pl.DataFrame({"x": X, "z": X + RNG.normal(size=400), "w": RNG.uniform(1, 2, 400)})
TABLE = TABLE.with_columns(y=20 + X + TABLE["z"] + X * RNG.normal(size=400), twice=2 * X)
ORDINARY = [
    {"x": 5.0, "z": 5.5},
    {"id": 7, "z": 5, "x": 5},
    pl.DataFrame({"x": [5.1], "z": [5]}, {"x": pl.Float32, "z": pl.Int8}),
    pd.DataFrame({"z": [5.5], "x": [5.0]}, index=[12]),
    np.array([[5.0, 5.5]]),
]
OTHERS = [
    {"x": 1.5, "z": 8.5},
    {"x": 50.0, "z": 5.0},
    {"x": float("nan"), "z": 5.0},
    {"x": 5.0, "z": 5.0, "note": 1.0, "lower": 2.0},
    {"x": True, "z": 2.0},
    pd.DataFrame({"z": [5], "x": [5.0]}, index=pd.Index([12], name="id")),
    pd.DataFrame({"z": [5.0], "x": [5.0]}, index=["Ana"]),
    pd.DataFrame({"z": [5.0], "x": [5.0]}, index=pd.to_datetime(["2024-01-31"])),
    pd.DataFrame({"z": [5.0], "x": [5.0], "other": [np.nan]}),
]


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ x + z", {}),
        ("log(y + 10) ~ x + z", {}),
        ("y ~ x + z", {"folds": 0}),
        ("y ~ x + z", {"se": "hc3"}),
        ("y ~ x + z", {"weights": "w"}),
        ("y ~ x + z", {"na": "5"}),
        ("y ~ x + z", {"method": "ridge"}),
        ("y ~ x*z", {}),
    ],
)
def test_a_case_alone_is_as_in_a_table(formula, options):
    fit = recta.fit(TABLE, formula, **options)
    for case in ORDINARY + OTHERS:
        usual = pl.concat(fit.predict_batches(case))
        assert_frame_equal(fit.predict(case), usual, rel_tol=1e-14, abs_tol=0)


def test_ordinary_cases_take_the_shortcut():
    shortcut = recta.fit(TABLE, "y ~ x + z").fitted.single_case
    assert all(shortcut.predicted(case) is not None for case in ORDINARY)
    assert recta.fit(TABLE, "y ~ x + twice").fitted.single_case is None


def test_each_group_keeps_its_own_line():
    table = TABLE.with_columns(g=pl.int_range(400) % 2)
    alone = recta.fit(table.filter(g=1), "y ~ x").predict({"x": 5.0})["prediction"].item()
    predicted = recta.fit(table, "y ~ x", by="g").predict({"x": 5.0, "g": 1})
    assert predicted["prediction"].item() == pytest.approx(alone)
