"""A table that is plainly too wide is refused from a corner of it, and no other is."""

import numpy as np
import polars as pl
import pytest

import recta
from recta import RectaError
from recta.fitting import preparation


def table(rows, columns, constant=0):
    values = np.random.default_rng(0).normal(size=(rows, columns)).round(4)
    values[:, :constant] = 1.5
    return pl.DataFrame(values, schema=[*(f"x{j}" for j in range(columns - 1)), "y"])


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_too_few_rows_are_told_before_the_columns_are_screened(tmp_path, monkeypatch, suffix):
    getattr(table(40, 2_600), f"write_{suffix}")(path := tmp_path / f"t.{suffix}")
    monkeypatch.delattr(preparation, "screen")
    with pytest.raises(RectaError, match=r"40 rows for 2,600 columns of numbers. --method ridge"):
        recta.fit(path, y="y")


def test_so_are_too_many_columns(monkeypatch):
    monkeypatch.delattr(preparation, "screen")
    with pytest.raises(RectaError, match="more than 5,000 columns"):
        recta.fit(table(40, 5_200), y="y", select="bic")


def test_columns_that_are_left_out_do_not_count():
    assert len(recta.fit(table(40, 2_600, constant=2_590), y="y").coefficients) == 10


def test_a_wide_table_is_still_fitted_on_a_few_columns_or_with_a_penalty():
    wide = table(40, 2_600)
    assert len(recta.fit(wide, "y ~ x1 + x2").coefficients) == 3
    assert len(recta.fit(wide, y="y", method="ridge", alpha=1).coefficients) == 2_600
