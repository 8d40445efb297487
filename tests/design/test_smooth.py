"""Curves, surfaces, seasons and shrunk categories through each thing that a model does."""

import json
import pickle
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

import recta
from recta.errors import RectaError
from recta.inference.shapes import shapes

FORMULA = "y ~ s(x) + s(x, z) + shrink(g) + t + season(d) + s(z, k=4):h + h"


def table(n=500, seed=0):
    random = np.random.default_rng(seed)
    x, z, t = random.random(n), random.uniform(-1, 1, n), random.normal(size=n)
    level, days = random.integers(12, size=n), random.integers(1500, size=n)
    mean = np.sin(6 * x) + 2 * x * z + 0.3 * t + np.cos(level) / 2 + np.sin(days / 58.13)
    return pl.DataFrame(
        {
            "x": x,
            "z": z,
            "t": t,
            "g": [f"g{k}" for k in level],
            "h": random.choice(["u", "v"], n),
            "d": [date(2020, 1, 1) + timedelta(int(k)) for k in days],
            "mean": mean,
            "y": mean + random.normal(0, 0.2, n),
        }
    )


def predicted(fit, rows):
    return fit.predict(rows)["prediction"].to_numpy()


def test_it_finds_the_mean_and_validates_itself():
    fit, new = recta.fit(table(), FORMULA), table(2000, 1)
    found = fit.predict(new)
    assert (found["prediction"] - new["mean"]).std() < 0.08
    assert fit.cv.rmse == pytest.approx((found["prediction"] - new["y"]).std(), rel=0.1)
    assert 0.92 < found.select(pl.col("y").is_between("lower", "upper").mean()).item() < 0.98


def test_a_curve_is_flat_beyond_its_rows_and_says_so():
    rows = table()
    found = recta.fit(rows, "y ~ s(x)").predict(
        {"x": [rows["x"].max(), 50.0, rows["x"].min(), -9.0]}
    )
    assert found["prediction"][0] == found["prediction"][1]
    assert found["prediction"][2] == found["prediction"][3]
    assert [note is not None for note in found["note"]] == [False, True, False, True]


def test_later_rows_are_scored_by_a_curve_that_ends_flat():
    rows = {"time": np.arange(200.0), "y": np.arange(200.0) + np.sin(np.arange(200))}
    assert recta.fit(rows, "y ~ s(time)").cv.rmse > 5
    assert recta.fit(rows, "y ~ time + s(time)").cv.rmse < 1


def test_counts_are_repeated_rows_and_the_scale_of_weights_is_nothing():
    rows = table(200).with_columns(n=pl.int_range(200) % 3 + 1)
    repeated = rows[np.repeat(np.arange(200), rows["n"])]
    np.testing.assert_allclose(
        predicted(recta.fit(rows, FORMULA, counts="n"), rows),
        predicted(recta.fit(repeated, FORMULA), rows),
        atol=1e-6,
    )
    light, heavy = (recta.fit(rows, FORMULA, weights=w) for w in ("n", "n * 1e6"))
    np.testing.assert_allclose(predicted(light, rows), predicted(heavy, rows), atol=1e-6)
    assert np.abs(predicted(light, rows) - predicted(recta.fit(rows, FORMULA), rows)).max() > 0.01


def test_units_and_batches_make_no_difference():
    rows = table()
    right = predicted(recta.fit(rows, FORMULA), rows)
    moved = rows.with_columns(pl.col("x") * 1e-6, pl.col("t") * 1e120 + 1e123, pl.col("y") * 1e-80)
    np.testing.assert_allclose(predicted(recta.fit(moved, FORMULA), moved) * 1e80, right, atol=1e-5)
    batched = recta.fit(list(rows.iter_slices(37)), FORMULA)
    np.testing.assert_allclose(predicted(batched, rows), right, atol=1e-8)


def test_gaps_are_filled_and_a_new_level_gets_no_effect():
    rows = table().with_columns(pl.when(pl.int_range(500) % 9 > 0).then("x"))
    fit = recta.fit(rows, "y ~ s(x) + shrink(g)", missing="fill")
    assert fit.train.n == 500
    found = fit.predict({"x": [None, 0.5, 0.5], "g": ["g1", "g1", "new"]})
    assert "filled" in found["note"][0] and "average effect" in found["note"][2]
    assert found["prediction"][1] - found["prediction"][2] == pytest.approx(fit.coef["g[g1]"])
    widths = found["upper"] - found["lower"]
    assert widths[2] > widths[1]


def test_unseen_levels_may_be_averaged_in_least_squares_too():
    rows = {"g": list("aabbbbcc"), "y": [9, 11, 19, 21, 19, 21, 89, 91]}
    assert recta.fit(rows, "y ~ g").predict({"g": ["d"]})["prediction"][0] is None
    assert recta.fit(rows, "y ~ g", unseen="average").predict({"g": ["d"]})["prediction"][
        0
    ] == pytest.approx(35)


@pytest.mark.parametrize("target", ["y", "log(y)", "I(-y)", "sqrt(y + 1)"])
def test_predictions_stay_between_the_floor_and_the_ceiling(target):
    rows, new = {"x": [1, 2, 3, 4], "y": [2, 4.1, 5.9, 8]}, {"x": [-2, 2.5, 50]}
    free = predicted(recta.fit(rows, f"{target} ~ x"), new)
    found = recta.fit(rows, f"{target} ~ x", floor=1, ceiling=9).predict(new)
    assert found["prediction"].to_list() == pytest.approx([1, free[1], 9], rel=0.02)
    assert found["prediction"][2] <= 9 and found["lower"][2] < 9 < found["upper"][2]
    assert ["held at" in (note or "") for note in found["note"]] == [True, False, True]


def test_it_is_saved_whole_and_its_sums_stay_private(tmp_path):
    rows, path = table(), tmp_path / "m.json"
    fit = recta.fit(rows, FORMULA)
    companion = fit.save(path)
    assert json.loads(path.read_text())["sums"] is None
    for again in (recta.load(path), pickle.loads(pickle.dumps(fit))):
        assert again.predict(rows).equals(fit.predict(rows))
        assert again.text() == fit.text()
    companion.unlink()
    assert (
        recta.load(path)
        .predict(rows)["prediction", "lower"]
        .equals(fit.predict(rows)["prediction", "lower"])
    )


def test_update_and_merge_equal_one_fit_when_the_knots_are_the_same():
    rows = table(600).with_columns(pl.col("x").round(1), pl.col("z").round())
    formula = "y ~ s(x) + s(x, k=11):h + s(z) + shrink(g) + t"
    first, second = (recta.fit(part, formula) for part in (rows[:300], rows[300:]))
    right = predicted(recta.fit(rows, formula), rows)
    for joined in (first.update(rows[300:]), first.merge(second)):
        np.testing.assert_allclose(predicted(joined, rows), right, atol=1e-7)


def test_other_knots_refuse_to_merge_but_update_keeps_its_own():
    old, new = (table(seed=s).with_columns(pl.when(pl.col("t") < 1).then("x")) for s in (0, 1))
    first, second = (recta.fit(part, "y ~ s(x)", missing="fill") for part in (old, new))
    with pytest.raises(RectaError, match="different knots"):
        first.merge(second)
    updated = first.update(new)
    assert updated.train.n == 1000
    assert updated.predict(new)["lower"].null_count() == 0


def test_only_unpenalised_coefficients_are_tested():
    fit = recta.fit(table(), "y ~ t + s(x) + shrink(g)", se="hc1")
    assert [c.term for c in fit.coefficients if c.p_value is not None] == ["(Intercept)", "t"]
    textbook = recta.fit(table(), "y ~ t + s(x) + shrink(g)").coefficients[1]
    assert fit.coefficients[1].std_error == pytest.approx(textbook.std_error, rel=0.15)


def test_a_curves_band_covers_the_true_curve():
    inside = []
    for seed in range(30):
        random = np.random.default_rng(seed)
        x = random.random(200)
        fit = recta.fit({"x": x, "y": np.sin(6 * x) + random.normal(0, 0.3, 200)}, "y ~ x + s(x)")
        (shape,) = shapes(fit.fitted.model)
        truth = np.sin(6 * shape.sweeps[0].points) - np.sin(6 * x).mean()
        inside += list(np.abs(shape.heights - truth) <= shape.reach)
    assert 0.92 < np.mean(inside) < 0.995


def test_a_redundant_column_gets_no_estimate():
    fit = recta.fit(table(), "y ~ t + I(2 * t) + s(x)")
    assert fit.coef["I(2 * t)"] is None
    assert fit.coef["t"] == pytest.approx(recta.fit(table(), "y ~ t + s(x)").coef["t"])


@pytest.mark.parametrize(
    ("formula", "options", "words"),
    [
        ("y ~ s(x)", {"method": "lasso"}, "penalty of its own"),
        ("y ~ s(x)", {"select": "bic"}, "penalty of its own"),
        ("y ~ s(x) | g", {}, "penalty"),
        ("y ~ s(x)", {"by": "h"}, "penalty"),
        ("y ~ s(x) - 1", {}, "intercept"),
        ("y ~ s(x, 4)", {}, "k=12"),
        ("y ~ s(g)", {}, "holds text"),
        ("y ~ s(log(t))", {}, "no value in"),
        ("y ~ season(x)", {}, "dates"),
        ("y ~ shrink(log(x))", {}, "one column"),
    ],
)
def test_what_cannot_be_is_refused(formula, options, words):
    with pytest.raises(RectaError, match=words):
        recta.fit(table(), formula, **options)
