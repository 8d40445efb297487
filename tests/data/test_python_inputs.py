"""Frames and arrays mean what their owners think that they mean."""

from datetime import date, datetime, timedelta, timezone
from zoneinfo import ZoneInfo

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from base import BASE

import recta

SLOPE = 66 / 35
TABLE = pd.DataFrame(BASE)
NAMED = TABLE.set_axis(list("abcdef"))


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, dict])
def test_a_constant_of_x_is_used(frame):
    fit = recta.fit(frame({"const": [1] * 6, "x": BASE["x"]}), TABLE.y + 100, intercept=False)
    assert fit.coef == pytest.approx({"const": 100.4, "x": SLOPE})


@pytest.mark.parametrize("intercept", [True, False])
def test_counters_and_booleans_of_x_are_used_as_in_an_array(intercept):
    X = pd.get_dummies(pd.DataFrame({"id": range(12), "g": list("abc" * 4)}), drop_first=intercept)
    y = np.random.default_rng(0).normal(size=12)
    fit = recta.fit(X, y, intercept=intercept)
    matrix = np.column_stack([X.to_numpy(float), *[np.ones(12)] * intercept])
    right = np.linalg.lstsq(matrix, y)[0]
    assert fit.coef == pytest.approx(dict(zip(X.columns, right, strict=False)))
    np.testing.assert_allclose(fit.predict(X)["prediction"], matrix @ right)


def test_a_boolean_of_x_is_predicted_however_it_is_spelled(tmp_path):
    X = TABLE[["x"]].assign(big=TABLE.z > 3)
    recta.fit(X, TABLE.y).save(tmp_path / "m.json")
    fit = recta.load(tmp_path / "m.json")
    X.to_csv(tmp_path / "new.csv", index=False)
    right = fit.intercept + X.to_numpy(float) @ list(fit.coef.values())
    for new in (X, X.astype(int), X.to_numpy(float), tmp_path / "new.csv"):
        np.testing.assert_allclose(fit.predict(new)["prediction"], right)
    assert fit.update(X[:4], TABLE.z[:4]).rows.used == 10


def test_a_column_of_x_that_holds_the_weights_is_no_predictor():
    assert list(recta.fit(TABLE[["x", "z"]], TABLE.y, weights="z").coef) == ["x"]


def test_reading_options_hold_for_x_and_y():
    days = {"day": [f"0{day}/02/2024" for day in BASE["x"]]}
    assert recta.fit(days, BASE["y"], date_format="dmy").coef["day"] == pytest.approx(SLOPE)
    fit = recta.fit([*BASE["x"], -999], [*BASE["y"], 0], na=-999)
    assert fit.coef["x1"] == pytest.approx(SLOPE)


def calls(table, y):
    earlier = recta.fit({"x": [1, 2, 3], "y": [0.4 + SLOPE * x for x in (1, 2, 3)]}, "y ~ x")
    return [
        lambda: recta.fit(table[["x"]], y),
        lambda: recta.fit(table.x, y.to_frame()),
        lambda: recta.fit({"x": table.x}, y),
        lambda: recta.fit({"x": table.x, "y": y, "one": 1}, "y ~ x"),
        lambda: earlier.update(table[["x"]], y),
        lambda: earlier.update({"x": table.x, "y": y}),
    ]


def test_labels_pair_the_rows():
    for call in calls(NAMED, NAMED.y.sort_values(ascending=False)):
        assert call().coef["x"] == pytest.approx(SLOPE)
    weighted = recta.fit(NAMED[["x"]], NAMED.y, weights=NAMED.z.sort_values())
    assert weighted.coef == recta.fit(NAMED, "y ~ x", weights="z").coef
    old, new = NAMED[:3], NAMED[3:]
    updated = recta.fit(old, "y ~ x", weights="z").update(new[["x"]], new.y, weights=new.z[::-1])
    assert updated.coef == pytest.approx(weighted.coef)


@pytest.mark.parametrize(
    ("table", "y"),
    [
        (TABLE, TABLE.y.sort_values(ascending=False)),
        (TABLE[::-1], pd.Series(BASE["y"][::-1])),
        (NAMED, NAMED.y.set_axis(list("abcdez"))),
        (NAMED.set_axis(list("aabbcc")), NAMED.y.set_axis(list("ccbbaa"))),
    ],
)
def test_indexes_that_do_not_settle_the_pairs_are_refused(table, y):
    for call in calls(table, y):
        with pytest.raises(recta.RectaError, match="different pandas indexes"):
            call()


def test_an_array_beside_indexes_in_two_orders_is_refused():
    with pytest.raises(recta.RectaError, match="`y` and `weights` have different"):
        recta.fit(BASE["x"], NAMED.y, weights=NAMED.z[::-1])


LEVELS = ["low", "mid", "high"]
GRADED = TABLE.assign(g=pd.Categorical(np.repeat(LEVELS, 2), ["none", *LEVELS], ordered=True))
ORDERED = {
    "pandas": lambda: GRADED,
    "polars": lambda: pl.DataFrame(BASE).with_columns(
        g=pl.Series(np.repeat(LEVELS, 2), dtype=pl.Enum(LEVELS))
    ),
    "arrow": lambda: pa.table(GRADED),
    "dask": lambda: dd.from_pandas(GRADED, 2),
    "batches": lambda: [GRADED[:3], GRADED[3:]],
    "iterator": lambda: iter([GRADED[:3], GRADED[3:]]),
}


@pytest.mark.parametrize("make", ORDERED.values(), ids=ORDERED)
def test_a_declared_order_sets_the_reference(make, tmp_path):
    recta.fit(make(), "y ~ g").save(tmp_path / "m.json")
    for fit in recta.fit(make(), "y ~ g"), recta.load(tmp_path / "m.json"):
        assert list(fit.coef) == ["g[mid]", "g[high]"]
        assert [fit.intercept, *fit.coef.values()] == pytest.approx([4, 2, 7])


def test_a_declared_order_holds_in_x_and_among_clusters():
    assert list(recta.fit(pa.table(GRADED[["g"]]), BASE["y"]).coef) == ["g[mid]", "g[high]"]
    assert list(recta.fit(GRADED, "y ~ g", cluster="g", folds=0).coef) == ["g[mid]", "g[high]"]


ZONES = [ZoneInfo("Europe/Madrid"), *(timezone(timedelta(hours=h)) for h in (5.5, -3))]
HOLDERS = {
    "pandas": pd.DataFrame,
    "lists": dict,
    "arrow": lambda columns: pa.table(pd.DataFrame(columns)),
    "dask": lambda columns: dd.from_pandas(pd.DataFrame(columns), 2),
}


@pytest.mark.parametrize("hold", HOLDERS.values(), ids=HOLDERS)
@pytest.mark.parametrize("zone", ZONES, ids=str)
def test_a_time_without_a_zone_is_in_that_of_training(zone, hold, tmp_path):
    times = [datetime(2024, 7, 1, hour, tzinfo=zone) for hour in range(6)]
    table = hold({"t": times, "y": [time.timestamp() / 3600 for time in times]})
    recta.fit(table, "y ~ t").save(tmp_path / "m.json")
    fit = recta.load(tmp_path / "m.json")

    def predicted(values):
        return pytest.approx(fit.predict({"t": values})["prediction"].to_list(), abs=1e-3)

    # Madrid's clocks skipped the second of these, and showed the third twice.
    clock = [datetime(2024, 7, 1, 9), datetime(2024, 3, 31, 2, 30), datetime(2024, 10, 27, 2, 30)]
    right = [time.replace(tzinfo=zone).timestamp() / 3600 for time in clock]
    assert predicted(clock) == right
    assert predicted(pd.Series(clock, dtype="M8[ns]")) == right
    assert predicted([date(2024, 7, 1)]) == [times[0].timestamp() / 3600]
    assert predicted([times[0].astimezone(ZoneInfo("Asia/Tokyo"))]) == [times[0].timestamp() / 3600]


def test_a_float32_level_is_the_number_that_was_typed():
    doses = np.repeat([0.1, 0.2, 0.3], 2)
    for trained, asked in (("f4", "f8"), ("f8", "f4"), ("f4", "f4")):
        fit = recta.fit({"d": doses.astype(trained), "y": BASE["y"]}, "y ~ C(d)")
        assert list(fit.coef) == ["d[0.2]", "d[0.3]"]
        assert fit.predict({"d": np.array([0.2], asked)})["prediction"][0] == pytest.approx(6)


def test_columns_of_numbers_are_not_copied():
    from recta.data.opening import open_source

    values = np.arange(1000.0)
    for data in (
        {"x": values},
        pd.DataFrame({"x": values}, copy=False),
        pl.DataFrame({"x": values}),
    ):
        (batch,) = open_source(data).batches(["x"])
        assert np.shares_memory(batch.frame["x"].to_numpy(), values)
