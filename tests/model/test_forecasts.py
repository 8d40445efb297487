"""`predict --horizon`: the calendar that a series follows, and the intervals of its future."""

import json
import pickle
from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pytest

import recta
from recta.cli import main


def series(times, seed=0):
    return pd.DataFrame(
        {
            "t": times,
            "y": np.arange(len(times)) + np.random.default_rng(seed).normal(size=len(times)),
        }
    )


@pytest.mark.parametrize("zone", [None, "Europe/Madrid"])
@pytest.mark.parametrize(
    "frequency", ["MS", "ME", "QS", "QE", "YS", "W", "2W", "D", "2D", "B", "h", "15min"]
)
def test_it_continues_as_pandas_does(frequency, zone):
    times = pd.date_range("2020-02-10", periods=60, freq=frequency, tz=zone)
    fit = pickle.loads(pickle.dumps(recta.fit(series(times[:40]).iloc[::-1], "y ~ t")))
    ahead = fit.predict(horizon=20)
    assert ahead["t"].cast(pl.Datetime).to_list() == list(times[40:].tz_localize(None))
    same = fit.predict(pd.DataFrame({"t": times[40:]}))["prediction"]
    assert ahead["prediction"].to_list() == pytest.approx(same.to_list(), rel=1e-12)
    assert ahead["note"].is_null().all()


@pytest.mark.parametrize(
    ("times", "following"),
    [
        (range(2015, 2023), [2023, 2024]),
        (range(1950, 2021, 10), [2030, 2040]),
        (np.round(1949 + np.arange(48) / 12, 3), [1953, 1953 + 1 / 12]),
        ([*range(10), *range(12, 30)], [30, 31]),
    ],
)
def test_numbers(times, following):
    ahead = recta.fit(series(list(times)), "y ~ t").predict(horizon=2)
    assert ahead["t"].to_list() == pytest.approx(following, abs=1e-3)


def test_holidays_test_rows_and_updates_do_not_move_the_start():
    days = pd.bdate_range("2024-01-01", "2024-03-29").delete([5, 20])
    after = [date(2024, 4, 1), date(2024, 4, 2)]
    assert (
        recta.fit(series(days), "y ~ t", test_size=0.3).predict(horizon=2)["t"].to_list() == after
    )
    updated = recta.fit(series(days)[:40], "y ~ t").update(series(days)[40:])
    assert updated.predict(horizon=2)["t"].to_list() == after


def test_a_table_too_long_to_be_its_own_sample():
    times = pd.date_range("2010-01-01", periods=120_002, freq="h")
    fit = recta.fit(series(times[:-2]).sample(frac=1, random_state=0), "y ~ t", time="t")
    assert fit.predict(horizon=2)["t"].to_list() == list(times[-2:])


def test_each_level_of_a_panel_and_the_future_of_other_predictors():
    rows = pd.concat([series(range(30), k).assign(shop=name) for k, name in enumerate("ab")])
    fit = recta.fit(rows.assign(price=np.arange(60) % 7), "y ~ t + shop + price")
    with pytest.raises(recta.RectaError, match="The future of `price` is unknown"):
        fit.predict(horizon=2)
    with pytest.raises(recta.RectaError, match="3 cases for 2 periods"):
        fit.predict({"price": [1, 2, 3]}, horizon=2)
    ahead = fit.predict({"price": [1, 2]}, horizon=2)
    assert ahead[:, :3].rows() == [(30, 1, "a"), (30, 1, "b"), (31, 2, "a"), (31, 2, "b")]
    assert len(fit.plot_forecast(2, future={"price": [1]}).axes) == 2


def test_what_cannot_be_continued():
    uneven = np.cumsum(np.random.default_rng(0).integers(1, 9, 40))
    with pytest.raises(recta.RectaError, match="`t` are not evenly spaced"):
        recta.fit(series(uneven), "y ~ t").predict(horizon=3)
    with pytest.raises(recta.RectaError, match="needs a model of a series"):
        recta.fit("diabetes", y="Y").predict(horizon=3)
    with pytest.raises(recta.RectaError, match="--horizon must be a whole number"):
        recta.fit(series(range(30)), "y ~ t").predict(horizon=0)


@pytest.mark.parametrize("persistence", [0, 0.8, 1])
def test_intervals_hold_when_errors_run_together(persistence):
    from scipy.signal import lfilter

    random, inside = np.random.default_rng(0), []
    for _ in range(40):
        y = np.arange(144) / 2 + lfilter([1], [1, -persistence], random.normal(size=144))
        ahead = recta.fit({"t": np.arange(120), "y": y[:120]}, "y ~ t").predict(horizon=24)
        inside.append((ahead["lower"].to_numpy() < y[120:]) & (y[120:] < ahead["upper"].to_numpy()))
    assert 0.9 < np.mean(inside) < 0.995


def test_the_command_and_its_chart(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    series(pd.date_range("2020-01-01", periods=36, freq="MS")).to_csv("past.csv", index=False)
    recta.fit("past.csv", "y ~ t + month(t)").save("m.json")
    command = ["predict", "m.json", "--horizon", "2"]
    assert main([*command, "--json"]) == 0
    assert [row["t"] for row in json.loads(capsys.readouterr().out)] == ["2023-01-01", "2023-02-01"]
    assert (
        main([*command, "-o", "a.svg"])
        == main([*command, "-o", "b.svg", "--history", "past.csv"])
        == 0
    )
    assert "2023-02-01" in capsys.readouterr().out
    assert "The model, in the past" in (tmp_path / "a.svg").read_text(encoding="utf-8")
    assert "History" in (tmp_path / "b.svg").read_text(encoding="utf-8")


@pytest.mark.parametrize("names", ["Jan Feb Mar Apr", "ene. febrero abril diciembre"])
def test_months_by_name_come_in_their_order(names):
    months, at = names.split(), np.arange(80)
    table = {"year": 2000 + at // 4, "month": months * 20, "y": at + np.sin(at)}
    assert recta.fit(table, "y ~ year + month").predict(horizon=1)["month"].to_list() == months
