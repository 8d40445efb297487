"""A real Dask scheduler with two worker processes, on loopback."""

import os
from functools import partial

import dask.array
import dask.dataframe
import numpy as np
import polars as pl
import pytest
from base import figures, flats
from distributed import Client, LocalCluster, WorkerPlugin
from panel_cases import assert_same_slopes, panel

import recta

pytestmark = pytest.mark.xdist_group("dask")

TABLE = (
    flats(2000)
    .sort("area", descending=True)
    .with_columns(pl.when(pl.int_range(2000) % 17 > 0).then("m2"))
)
FORMULA = "log(price + 100) ~ m2 + age*area + lift"


@pytest.fixture(scope="module")
def client():
    settings = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, processes=True, **settings) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "parts").mkdir()
    for at, part in enumerate(TABLE.iter_slices(171)):
        part.write_parquet(tmp_path / "parts" / f"{at:02}.parquet")
    return tmp_path / "parts"


def assert_same(found, right):
    np.testing.assert_allclose(figures(found), figures(right), rtol=1e-12)
    assert found.cv.fold_rmse == pytest.approx(right.cv.fold_rmse, rel=1e-12)
    assert found.rows == right.rows
    assert [f.code for f in found.findings] == [f.code for f in right.findings]
    if right.test:
        assert vars(found.test) == pytest.approx(vars(right.test), rel=1e-12)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"se": "hc3", "weights": "w", "test_size": 0.3, "missing": "fill"},
        {"cluster": "age", "split_by": "sold"},
        {"method": "lad"},
        {"method": "huber", "cluster": ["age", "w"]},
        {"lags": 300, "slopes": "m2"},
    ],
)
def test_a_cluster_gives_the_local_result(client, folder, options):
    found = recta.fit(folder, FORMULA, scheduler=client.scheduler.address, **options)
    assert_same(found, recta.fit(folder, FORMULA, **options))


def test_curves_and_their_search_on_a_cluster(client, folder):
    for run in (
        partial(recta.fit, folder, "price ~ s(m2) + ns(age, 3) + shrink(area)", missing="fill"),
        partial(recta.auto, folder, y="price", folds=2),
    ):
        there, here = run(scheduler=client.scheduler.address), run()
        assert there.formula == here.formula
        assert there.cv.rmse == pytest.approx(here.cv.rmse, rel=1e-7)
        np.testing.assert_allclose(
            there.predict(TABLE)["upper"], here.predict(TABLE)["upper"], rtol=1e-7
        )


def test_prediction_and_groups_on_a_cluster(client, folder):
    fit = recta.fit(folder, FORMULA)
    assert fit.predict(folder, scheduler=client).equals(fit.predict(folder))
    there, here = (
        recta.fit(folder, "price ~ m2", by="area", cluster="age", scheduler=s).table()
        for s in (client, None)
    )
    np.testing.assert_allclose(there.drop("area"), here.drop("area"), rtol=1e-12)


@pytest.mark.parametrize("on_cluster", [False, True])
def test_dask_frames_and_arrays(client, on_cluster):
    scheduler = client if on_cluster else None
    frame = dask.dataframe.from_pandas(TABLE.to_pandas(), npartitions=5)
    fit = recta.fit(frame, FORMULA, scheduler=scheduler, se="hc1")
    assert_same(fit, recta.fit(TABLE, FORMULA, se="hc1"))
    predicted = fit.predict(frame).compute(scheduler=scheduler)
    np.testing.assert_allclose(predicted["upper"], fit.predict(TABLE)["upper"], rtol=1e-13)
    X, y = TABLE.select("age", "w").to_numpy(), TABLE["price"].to_numpy()
    chunked = dask.array.from_array(X, chunks=(300, 1)), dask.array.from_array(y, chunks=700)
    fit = recta.fit(*chunked, scheduler=scheduler)
    assert_same(fit, recta.fit(X, y))
    assert fit.predict(chunked[0], scheduler=scheduler).equals(fit.predict(X))


def test_a_bad_row_on_a_worker_is_named(client, folder):
    TABLE.head(5).with_columns(age=pl.Series([1, 2, 3, np.inf, 5], dtype=float)).write_parquet(
        folder / "99.parquet"
    )
    with pytest.raises(recta.RectaError, match=r"`age` is infinite in row 4 of .*99\.parquet"):
        recta.fit(folder, FORMULA, scheduler=client)


def test_a_worker_that_dies_during_the_fit_changes_nothing(client, folder, tmp_path):
    class DiesOnce(WorkerPlugin):
        """Kills the first worker to start a merge, with the summaries that it holds."""

        def transition(self, key, start, finish, **details):
            if finish == "executing" and "merged" in str(key) and not (tmp_path / "died").exists():
                (tmp_path / "died").touch()
                os._exit(1)

    client.register_plugin(DiesOnce())
    assert_same(recta.fit(folder, FORMULA, scheduler=client), recta.fit(folder, FORMULA))
    assert (tmp_path / "died").exists()


def test_a_text_file_in_parts_keeps_its_line_numbers(client, write, monkeypatch):
    monkeypatch.setattr("recta.data.text.chunks.HEAD_BYTES", 2000)
    monkeypatch.setattr("recta.data.text.chunks.TAIL_BYTES", 500)
    monkeypatch.setattr("recta.data.sources.delimited.PART_BYTES", 6000)
    rows = "".join(f"{i},{i * i % 11}\n" for i in range(2000))
    whole = write(f"x,y\n{rows}\n{rows}")
    assert_same(recta.fit(whole, "y ~ x", scheduler=client), recta.fit(whole, "y ~ x"))
    with pytest.raises(recta.RectaError, match="row 4003 has `12O`"):
        recta.fit(write(f"x,y\n{rows}\n{rows}12O,1\n5,5\n"), "y ~ x", scheduler=client)


@pytest.mark.parametrize("options", [{"cluster": "town", "weights": "w"}, {"se": "hc1"}], ids=str)
def test_absorbed_effects_and_instruments(client, tmp_path, monkeypatch, options):
    monkeypatch.setattr("recta.fitting.econometric._LONG_TABLE", 0)
    table = panel().with_columns(town="T" + pl.col("town").cast(str))
    singleton = table.head(1).with_columns(worker=pl.lit(999, pl.Int64))
    for at, part in enumerate([*table.iter_slices(47), singleton]):
        part.write_parquet(tmp_path / f"{at}.parquet")
    formula = "y ~ x + shift | worker + firm + year"
    for text in (formula, f"{formula} | e ~ z + v"):
        found = recta.fit(tmp_path, text, scheduler=client, **options)
        assert_same_slopes(found, recta.fit(table, text, **options))
        assert found.rows.singletons == 1
    dummies = recta.fit(table, "y ~ x + shift + C(worker) + firm + C(year)", folds=0)
    assert_same_slopes(recta.fit(tmp_path, formula, scheduler=client), dummies)
