import numpy as np
import polars as pl
import pytest
from base import codes, flats

import recta
from recta.passes import sample, summary_pass


@pytest.fixture(autouse=True)
def small_limits(monkeypatch):
    monkeypatch.setattr(summary_pass, "sample_limit", lambda columns: 640)
    monkeypatch.setattr(sample, "SAMPLED_ROWS", 320)


def positions(data, **options):
    return recta.fit(data, "price ~ m2 + age", **options).fitted.evidence.rows.position.tolist()


def test_a_table_within_the_limit_is_its_own_sample():
    assert positions(flats(640).iter_slices(7)) == list(range(640))


@pytest.mark.parametrize("options", [{}, {"test_size": 0.3}])
def test_the_sample_depends_on_the_seed_and_not_on_the_batches(options):
    table = flats(3000)
    whole = positions(table, **options)
    assert 305 <= len(whole) <= 326
    assert positions(table.iter_slices(37), **options) == whole
    assert positions(table, seed=1, **options) != whole


def test_one_bad_row_in_a_long_table_is_named():
    table = flats(3000).with_columns(
        m2=pl.when(pl.int_range(3000) == 2222).then(1e5).otherwise("m2")
    )
    fit = recta.fit(table.iter_slices(500), "price ~ m2")
    assert "sampled" in codes(fit)
    found = fit.findings[codes(fit).index("influential_rows")]
    assert found.evidence["rows"][0]["row"] == 2223
    assert np.isin(2222, fit.fitted.evidence.rows.position)
