"""Prediction intervals hold on new rows, and transformed targets come back in their own units."""

import runpy

import numpy as np
import polars as pl
import pytest
import statsmodels.formula.api as smf
from scipy.signal import lfilter

import recta


def covered_by_fifth(fit, new, target="y"):
    rows = fit.predict(new).sort("prediction")
    inside = rows[target].is_between(rows["lower"], rows["upper"]).to_numpy()
    return np.array([fifth.mean() for fifth in np.array_split(inside, 5)])


def table(errors, rows, seed):
    random = np.random.default_rng(seed)
    x, z, g = random.uniform(1, 10, rows), random.normal(size=rows), random.choice(["a", "b"], rows)
    return pl.DataFrame({"x": x, "z": z, "g": g, "y": 2 * x + errors(random, x, z, g)})


ERRORS = {
    "growing": lambda random, x, z, g: 0.1 * x**2 * random.normal(size=len(x)),
    "skewed": lambda random, x, z, g: random.exponential(2, len(x)),
    "light": lambda random, x, z, g: random.uniform(-2, 2, len(x)),
    "bent": lambda random, x, z, g: 0.2 * x**2 + 0.5 * random.normal(size=len(x)),
}


@pytest.mark.parametrize(
    "options", [{}, {"method": "lad"}, {"method": "ridge", "alpha": 1}], ids=str
)
@pytest.mark.parametrize("kind", ERRORS)
def test_intervals_hold_in_every_fifth(kind, options, tmp_path):
    fit = recta.fit(table(ERRORS[kind], 3000, 0), "y ~ x", **options)
    new = table(ERRORS[kind], 10_000, 1)
    assert (np.abs(covered_by_fifth(fit, new) - 0.955) < 0.035).all()
    fit.save(tmp_path / "m.json")
    assert recta.load(tmp_path / "m.json").predict(new).equals(fit.predict(new))


@pytest.mark.parametrize("driver", ["g", "z"])
def test_intervals_follow_a_column_that_does_not_move_the_prediction(driver):
    def errors(random, x, z, g):
        return np.where(g == "a" if driver == "g" else z > 0, 3, 1) * random.normal(size=len(x))

    rows = recta.fit(table(errors, 3000, 0), "y ~ x + z + g").predict(table(errors, 8000, 1))
    wide = pl.col("g") == "a" if driver == "g" else pl.col("z") > 0
    shares = rows.group_by(wide).agg(inside=pl.col("y").is_between("lower", "upper").mean())
    assert shares["inside"].is_between(0.92, 0.98).all()


def test_the_textbook_interval_stays_where_its_assumptions_stand():
    data = table(lambda random, x, z, g: random.normal(size=len(x)), 800, 0).to_pandas()
    theirs = smf.ols("y ~ x + z + g", data).fit().get_prediction(data).conf_int(obs=True)
    ours = recta.fit(data, "y ~ x + z + g").predict(data)
    np.testing.assert_allclose(ours["lower", "upper"].to_numpy(), theirs, rtol=1e-9, atol=1e-9)


def weighted(scale=1.0, rows=4000):
    random = np.random.default_rng(0)
    x, w = random.random(rows), random.choice([1.0, 9.0], rows)
    return {"x": x, "w": w * scale, "y": np.exp(1 + x + random.normal(size=rows) / np.sqrt(w))}


@pytest.mark.parametrize("scale", [1.0, 1000.0])
def test_smearing_follows_the_weight(scale):
    data = weighted(scale)
    rows = recta.fit(data, "log(y) ~ x", weights="w").predict(data)
    means = rows.group_by("w").agg(pl.col("prediction").mean()).sort("w")["prediction"]
    exact = np.e * (np.e - 1) * np.exp([1 / 2, 1 / 18])
    assert means.to_list() == pytest.approx(exact, rel=0.04)


def test_a_row_without_its_weight_has_no_interval_and_says_why():
    row = recta.fit(weighted(), "y ~ x", weights="w").predict({"x": [0.5]}).row(0, named=True)
    assert (row["prediction"] > 0, row["lower"], row["upper"]) == (True, None, None)
    assert "weight" in row["note"]


def test_equal_weights_of_any_size_change_nothing():
    data = weighted(rows=30) | {"w": np.full(30, 1000.0)}
    plain, heavy = (recta.fit(data, "y ~ x", weights=w).predict({"x": [0.5]}) for w in (None, "w"))
    assert heavy.drop("note").row(0) == pytest.approx(plain.drop("note").row(0), rel=1e-12)


def test_weights_as_an_expression_are_remembered_for_new_rows(tmp_path):
    x = np.repeat([1.0, 2, 5, 10, 20, 50], 3)
    data = pl.DataFrame(
        {"x": x, "w": 1 / x**2, "y": x * np.random.default_rng(0).normal(2, 0.05, 18)}
    )
    recta.fit(data, "y ~ x", weights="1/x^2").save(tmp_path / "m.json")
    theirs = smf.wls("y ~ x", data.to_pandas(), weights=1 / x**2).fit()
    expected = theirs.get_prediction(data[-1:].to_pandas(), weights=1 / 2500).conf_int(obs=True)[0]
    found = recta.load(tmp_path / "m.json").predict({"x": [50]})
    assert found["lower", "upper"].row(0) == pytest.approx(expected, rel=1e-10)


POSITIVE = weighted(rows=35)


@pytest.mark.parametrize(
    ("target", "same"),
    [
        ("log(y + 1)", "log1p(y)"),
        ("log(y / 1000)", "log(y)"),
        ("I(2 - 3 * log10(y))", "log(y)"),
        ("I(y^0.5)", "sqrt(y)"),
        ("I(y / 1000)", "y"),
        ("I(5 - y)", "y"),
    ],
)
def test_targets_that_differ_by_a_straight_line_predict_alike(target, same):
    first, second = (recta.fit(POSITIVE, f"{one} ~ x").predict(POSITIVE) for one in (target, same))
    assert first.columns == second.columns
    np.testing.assert_allclose(first.drop("note"), second.drop("note"), rtol=1e-9)


@pytest.mark.parametrize(
    "target", ["I(1 / y)", "I(y^2)", "I(y^(1/3))", "log(log(y))", "exp(y / 9)"]
)
def test_any_invertible_target_is_predicted_in_its_own_units(target):
    random = np.random.default_rng(0)
    x = random.random(600)
    data = {"x": x, "y": 10 + x + 0.2 * random.normal(size=600)}
    fit = recta.fit(data, f"{target} ~ x")
    row = fit.predict({"x": [0.5]}).row(0, named=True)
    assert (row["lower"], row["prediction"], row["upper"]) == pytest.approx(
        (10.1, 10.5, 10.9), abs=0.05
    )
    assert fit.original.rmse == pytest.approx(0.2, rel=0.1)


def test_a_target_that_cannot_be_undone_stays_as_it_is():
    fit = recta.fit({"x": [1, 2, 3, 4], "y": [-1, 2, -3, 4]}, "I(y^2) ~ x")
    assert fit.original is None
    assert fit.predict({"x": [2]})["prediction"][0] == pytest.approx(5)


def test_errors_in_the_original_units_are_those_of_the_test_rows():
    fit = recta.fit(POSITIVE, "log(y) ~ x", test_size=0.3)
    rows = fit.predict(POSITIVE).with_columns(fit.table("rows")["set"])
    train, test = (rows.filter(set=name) for name in ("train", "test"))
    misses = (test["y"] - test["prediction"]).to_numpy()
    assert fit.original.rmse == pytest.approx(np.sqrt(np.mean(misses**2)))
    assert fit.original.baseline_rmse == pytest.approx(
        ((test["y"] - train["y"].mean()) ** 2).mean() ** 0.5
    )
    assert fit.usual_miss == pytest.approx(np.median(np.abs(misses)))


def test_robust_errors_stand_beside_the_classical_ones_under_unequal_variance():
    data = table(ERRORS["growing"], 500, 0)
    fit, robust = recta.fit(data, "y ~ x + z"), recta.fit(data, "y ~ x + z", se="hc3")
    classical = smf.ols("y ~ x + z", data.to_pandas()).fit()
    assert [c.std_error for c in fit.coefficients] == pytest.approx(list(classical.bse))
    assert [(c.robust_std_error, c.robust_p_value) for c in fit.coefficients] == [
        pytest.approx((c.std_error, c.p_value)) for c in robust.coefficients
    ]
    assert robust.coefficients[1].robust_std_error is None


def test_a_value_outside_its_level_s_own_range_is_noted():
    data = {"g": ["a"] * 5 + ["b"] * 5, "x": range(10), "y": [1, 3, 2, 5, 4, 9, 7, 8, 6, 9]}
    notes = recta.fit(data, "y ~ x * g").predict({"g": ["b", "b"], "x": [2, 6]})["note"]
    assert notes.to_list() == ["extrapolation: where `g` was `b`, `x` ran from 5 to 9", None]


def test_a_fit_does_not_change_when_its_arrays_do():
    X, y = np.random.default_rng(0).normal(size=(200, 2)), np.random.default_rng(1).normal(size=200)
    expected, fit = recta.fit(X.copy(), y.copy()).to_dict(), recta.fit(X, y)
    X[:], y[:] = 0.0, np.arange(200) ** 2
    assert fit.to_dict() == expected


@pytest.mark.parametrize("formula", ["y ~ 1", "y ~ g", "shifted ~ g", "y ~ dose"])
def test_intervals_hold_where_many_rows_are_predicted_alike(formula):
    def rows(seed):
        random = np.random.default_rng(seed)
        y, dose = random.normal(size=1_000), random.integers(0, 3, 1_000)
        g = np.where(dose, "a", "b")
        return pl.DataFrame({"y": y, "dose": dose, "g": g, "shifted": y + 5 * (g == "a")})

    found, target = recta.fit(rows(0), formula).predict(rows(1)), formula.split()[0]
    assert found[target].is_between(found["lower"], found["upper"]).mean() == pytest.approx(
        0.95, abs=0.02
    )


def test_later_rows_of_a_wandering_series_are_covered_as_a_forecast_is(tmp_path):
    covered = []
    for seed in range(60):
        series = pl.DataFrame(
            {"time": range(230), "y": np.random.default_rng(seed).normal(size=230).cumsum()}
        )
        fit = recta.fit(series[:200], "y ~ time")
        later = fit.predict(series[200:])
        covered.append(later.select(pl.col("y").is_between("lower", "upper").mean()).item())
    assert 0.9 < np.mean(covered) < 0.995
    assert later["lower", "upper"].equals(fit.predict(horizon=30)["lower", "upper"])
    fit.export_model(tmp_path / "m.py")
    exported = runpy.run_path(str(tmp_path / "m.py"))["details"]
    for time in (100, 229):
        assert exported({"time": time})["upper"] == pytest.approx(
            fit.predict({"time": [time]})["upper"][0]
        )


def _earnings(rows, seed):
    """Some earn nothing whatever x is, and many reach a cap."""
    random = np.random.default_rng(seed)
    x = random.uniform(0, 1, rows)
    y = np.clip(300 + 500 * x + random.normal(0, 250, rows), 0, 777.7)
    return pl.DataFrame({"x": x, "y": np.where(random.random(rows) < 0.04, 0.0, y)})


@pytest.mark.parametrize("target", ["y", "log(y + 100)", "I(1000 - y)"])
def test_intervals_stop_at_piles_and_do_not_hold_every_row(target, tmp_path):
    recta.fit(_earnings(8_000, 0), f"{target} ~ x").save(tmp_path / "m.json")
    rows = recta.load(tmp_path / "m.json").predict(_earnings(10_000, 1)).sort("prediction")
    assert rows["lower"].min() == pytest.approx(0, abs=1e-9)
    assert rows["upper"].max() == pytest.approx(777.7, abs=1e-9)
    for fifth in rows.iter_slices(2_000):
        assert 0.9 < fifth["y"].is_between(fifth["lower"], fifth["upper"]).mean() < 0.99


def test_a_pile_holds_no_bound_beyond_the_range_of_training():
    (row,) = recta.fit(_earnings(2_000, 0), "y ~ x").predict({"x": [3]}).to_dicts()
    assert row["upper"] > row["prediction"] + 50 > 777.7


def test_newey_west_covers_a_short_trend_as_it_does_a_plain_mean():
    random, x, held = np.random.default_rng(0), np.arange(200.0), []
    for _ in range(1_500):
        y = lfilter([1], [1, -0.5], random.normal(size=200))
        slope = recta.fit({"x": x, "y": y}, "y ~ x", se="hac").coefficients[1]
        held.append(slope.conf_low <= 0 <= slope.conf_high)
    assert 0.92 < np.mean(held) < 0.98


@pytest.mark.parametrize(
    "options", [{"method": "huber"}, {"method": "ridge", "alpha": 1e-6}], ids=str
)
def test_far_from_the_data_other_methods_widen_as_least_squares_does(options, tmp_path):
    rows, far = table(ERRORS["light"], 200, 0), {"x": [5.5, 300, 5.5], "z": [0, 0, 80]}

    def growth(fit):
        widths = (predicted := fit.predict(far))["upper"] - predicted["lower"]
        return (widths[1:] / widths[0]).to_list()

    recta.fit(rows, "y ~ x + z", **options).save(tmp_path / "m.json")
    expected = growth(recta.fit(rows, "y ~ x + z"))
    assert min(expected) > 4
    assert growth(recta.load(tmp_path / "m.json")) == pytest.approx(expected, rel=0.1)
