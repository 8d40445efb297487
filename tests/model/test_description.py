import numpy as np
import polars as pl
from base import flats
from pytest import approx

import recta


def test_diabetes():
    described = recta.describe("diabetes", y="Y")
    assert list(described.ranking)[:2] == ["bmi", "s5"]
    found = [described.ranking[name] for name in ("bmi", "s5", "s3")]
    assert found == approx([0.586450, 0.565883, -0.394789], abs=1e-6)
    assert "Efron" in described.text()


def test_gaps_and_batches_agree_with_pandas():
    row = pl.int_range(300)
    table = (
        flats()
        .sort("m2")
        .with_columns(pl.when(row % 7 > 0).then("age"), pl.when(row > 90).then("price"))
    )
    described = recta.describe(table.iter_slices(40))
    right = table.select("m2", "age", "w", "price").to_pandas()
    found = described.columns.filter(type="number").select("mean", "sd", "min", "max")
    np.testing.assert_allclose(found, right.agg(["mean", "std", "min", "max"]).T, rtol=1e-13)
    matrix = described.correlations.filter(pl.col("column").is_in(list(right))).select(list(right))
    np.testing.assert_allclose(matrix, right.corr(), rtol=1e-11)
    assert described.columns["missing"].to_list() == [0, 43, 0, 0, 0, 0, 91]
    assert described.columns.filter(name="area")["levels"][0] == 4


def test_extreme_and_empty_columns():
    x = np.arange(1.0, 10)
    columns = {
        "big": x + 99999990,
        "huge": x * 1e160,
        "tiny": x * 1e-160,
        "zero": x * 0,
        "none": x * np.nan,
    }
    record = recta.describe(columns).to_dict()
    assert [c["sd"] for c in record["columns"]] == [
        *(approx(7.5**0.5 * u, rel=1e-14, abs=0) for u in (1, 1e160, 1e-160, 0)),
        None,
    ]
    assert list(record["correlations"]["big"].values()) == [
        1,
        approx(1, abs=1e-15),
        approx(1, abs=1e-15),
        None,
        None,
    ]


def test_an_ambiguous_column_is_named_and_the_others_described(write):
    described = recta.describe(write("m2;precio\n50;95.500\n70;128.000\n"))
    m2, precio = described.to_dict()["columns"]
    assert m2["mean"] == 60
    assert "--decimal" in precio["problem"]
