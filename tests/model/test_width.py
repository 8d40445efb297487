"""A table that is plainly too wide is refused from some of its columns, and no other is."""

import numpy as np
import polars as pl
import pytest

import recta
from recta import RectaError
from recta.data import source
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


@pytest.mark.parametrize("gap", [None, np.nan])
def test_nor_do_those_whose_gaps_start_late(monkeypatch, gap):
    monkeypatch.setattr(source, "_MOST_BATCH_ROWS", 30)
    whole = table(100, 2_600)
    stopped = whole.tail(20).with_columns(
        pl.lit(gap, pl.Float64).alias(n) for n in whole.columns[9:-1]
    )
    assert len(recta.fit(pl.concat([whole.head(80), stopped]), y="y").coefficients) == 10


@pytest.mark.parametrize("formula", ["y ~ . - . + x1", "y ~ x1 + x2 - (. - x1)"])
def test_nor_those_that_are_subtracted(formula):
    assert len(recta.fit(table(40, 2_600), formula).coefficients) == 2
