"""Known answers, and inputs on which other tools go wrong."""

import re
from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pytest
from base import BASE, codes, figures, flats
from pytest import approx

import recta
from recta import RectaError
from recta.passes import splits


def estimates(fit):
    return [c.estimate for c in fit.coefficients]


def test_houses():
    assert estimates(recta.fit("houses", "price ~ m2")) == approx(
        [21502.4801962, 2563.87624406], rel=1e-11
    )


def test_diabetes_with_one_predictor():
    fit = recta.fit("diabetes", "Y ~ bmi", test_size=0.3, seed=123)
    assert (fit.train.n, fit.test.n, fit.rows.used) == (309, 133, 442)
    found = [*estimates(fit), fit.test.mse, fit.test.r2]
    assert found == approx([153.34795164, 958.96106016, 4113.81381426, 0.30822015], abs=1e-8)


def test_diabetes_with_all_predictors():
    fit = recta.fit("diabetes", "Y ~ .", test_size=0.3, seed=7772)
    assert [fit.coef["bmi"], fit.coef["s5"]] == approx([479.625279, 535.41564], abs=1e-5)
    found = [fit.intercept, fit.test.mse, fit.test.r2]
    assert found == approx([156.14571327, 2976.87653922, 0.51893825], abs=1e-8)


def test_the_methods_on_the_bundled_sets():
    lad = recta.fit("houses", "price ~ m2", method="lad")
    assert estimates(lad) == approx([20662.79069767, 2571.05943152], abs=1e-8)
    deming = recta.fit("houses", "price ~ m2", method="deming", variance_ratio=1e6)
    assert estimates(deming) == approx([-34898.30331539, 2965.47885279], abs=1e-8)
    assert list(recta.fit("diabetes", "Y ~ .", select="bic").coef) == [
        "sex",
        "bmi",
        "bp",
        "s3",
        "s5",
    ]
    lasso = recta.fit("diabetes", "Y ~ .", method="lasso", alpha=0)
    steps = [("" if step["action"] == "enter" else "-") + step["term"] for step in lasso.path]
    assert " ".join(steps) == "bmi s5 bp s3 sex s6 s1 s4 s2 age -s3 s3"
    assert sum(map(abs, lasso.coef.values())) == approx(3460, abs=0.05)


@pytest.mark.parametrize(
    "options", [{"method": "ridge"}, {"method": "elastic-net"}, {"select": "aic"}]
)
def test_no_method_borrows_the_tests_of_least_squares(options):
    fit = recta.fit(flats(), "price ~ m2 + area", **options)
    assert {(c.std_error, c.p_value, c.conf_low) for c in fit.coefficients} == {(None, None, None)}
    assert (fit.train.f_p_value, fit.cv.nested) == (None, True)
    new = fit.predict(flats(3000, seed=1))
    assert new["price"].is_between(new["lower"], new["upper"]).mean() == approx(0.95, abs=0.03)


@pytest.mark.parametrize(
    ("method", "namesake"), [("ridge", "Ridge"), ("lasso", "Lasso"), ("elastic-net", "ElasticNet")]
)
def test_a_penalty_acts_on_standardised_predictors(method, namesake):
    from sklearn import linear_model

    table = flats().select("m2", "age", "w", "price")
    X, y = table.drop("price").to_numpy(), table["price"].to_numpy()
    right = getattr(linear_model, namesake)(alpha=2.0, tol=1e-14).fit(X / X.std(axis=0), y)
    fit = recta.fit(table, "price ~ .", method=method, alpha=2.0)
    assert estimates(fit) == approx([right.intercept_, *right.coef_ / X.std(axis=0)], rel=1e-9)


def test_a_penalty_takes_more_columns_than_rows_and_least_squares_points_to_it():
    X = np.random.default_rng(0).standard_normal((30, 60))
    y = 5 * X[:, 0] + 0.1 * X[:, 1]
    with pytest.raises(RectaError, match=r"30 usable rows for 61 coefficients.*--method ridge"):
        recta.fit(X, y)
    assert recta.fit(X, y, method="lasso").cv.r2 > 0.99


def test_a_no_break_space_is_a_space(write):
    path = write("mi\u00a0zona,y\nSan José,3\nSan\u00a0José,5\nCentro,1\nCentro,3\n")
    for name in ("mi zona", "Mi\u00a0zona"):
        assert recta.fit(path, y="y", x=name).coef == {"mi zona[San José]": approx(2)}


def test_the_base_table():
    fit = recta.fit(BASE, "y ~ x")
    assert figures(fit).ravel() == approx(
        [0.4, 1.2976168633, 1.8857142857, 0.3331972511], abs=1e-10
    )
    assert fit.train.r2 == approx(0.8889795918, abs=1e-10)


def test_unlike_scales():
    table = {
        "pib": [12e6, 45e6, 23e6, 67e6, 31e6, 54e6],
        "tasa": [0.03, 0.01, 0.05, 0.04, 0.02, 0.06],
        "y": [6.2, 7.5, 9.3, 12.7, 7.1, 13.4],
    }
    assert estimates(recta.fit(table, "y ~ .")) == approx([2, 1e-7, 100], rel=1e-13)


@pytest.mark.parametrize("offset", [1_700_000_000, 1_700_000_000_000_000_000])
def test_timestamps(offset, write):
    path = write(
        "x,y\n" + "".join(f"{x + offset},{y}\n" for x, y in zip(BASE["x"], BASE["y"], strict=True))
    )
    fit = recta.fit(path, "y ~ x")
    assert estimates(fit) == approx([0.4 - 66 / 35 * offset, 66 / 35], rel=1e-14)
    assert fit.cv.mse == approx(recta.fit(BASE, "y ~ x").cv.mse, rel=1e-12)
    assert fit.predict({"x": [7 + offset]})["prediction"][0] == approx(13.6, rel=1e-13)


def test_a_redundant_column_is_explained():
    fit = recta.fit(BASE | {"x2": [2 * x for x in BASE["x"]]}, "y ~ x + x2")
    assert (fit.coef["x2"], fit.train.residual_df) == (None, 4)
    assert "x2 = 2·x." in fit.text()


def test_a_constant_target():
    fit = recta.fit(BASE | {"y": [0.1] * 6}, "y ~ x")
    assert (fit.intercept, fit.coef["x"], fit.train.r2) == (0.1, 0, None)
    assert "constant_target" in codes(fit)


def test_r2_without_an_intercept_is_uncentred_and_says_so():
    fit = recta.fit(BASE | {"y": [21, 19, 22, 20, 23, 21]}, "y ~ x - 1")
    assert [fit.coef["x"], fit.train.r2] == approx([4.9010989011, 0.8230007944], abs=1e-10)
    assert fit.cv.r2 < 0
    assert "0.823 (uncentred)" in fit.text()


@pytest.mark.parametrize("name", ["año", "precio m2", "2024T1", "Nº", "x-z"])
def test_ordinary_names(name):
    table = {name: [1, 4, 2, 8, 5, 7], "y": BASE["y"]}
    for fit in (
        recta.fit(table, y="y", x=name),
        recta.fit(table, y="y"),
        recta.fit(table, f"y ~ `{name}`"),
    ):
        assert (fit.intercept, fit.coef) == (approx(1.96), {name: approx(1.12)})


@pytest.mark.parametrize("formula", ["y ~ year", "y ~ poly(year, 3)"])
def test_the_printed_equation_can_be_typed_into_a_calculator(formula):
    fit = recta.fit({"year": range(2001, 2007), "y": BASE["y"]}, formula)
    terms = re.findall(r"([+-]?) ?([\d.]+)(·year)?(?:\^(\d))?", fit.equation.partition("= ")[2])
    typed = sum(
        float(sign + value) * 2007 ** int(power or bool(x)) for sign, value, x, power in terms
    )
    assert typed == approx(fit.predict({"year": [2007]})["prediction"][0], abs=1e-3)


def test_dates_are_elapsed_days():
    fit = recta.fit(
        {
            "day": [date(2024, 2, 27) + np.timedelta64(x, "D").item() for x in BASE["x"]],
            "y": BASE["y"],
        },
        "y ~ day",
    )
    assert fit.coef["day"] == approx(66 / 35, rel=1e-13)


def test_missing_values_are_dropped_and_counted_or_filled():
    table = flats(60).with_columns(
        pl.when(pl.int_range(60) % 10 > 0).then("m2"),
        pl.when(pl.int_range(60) % 15 > 0).then("area"),
    )
    dropped = recta.fit(table, "price ~ m2 + area")
    assert (dropped.rows.used, dropped.rows.missing) == (52, {"m2": 6, "area": 4})
    filled = recta.fit(table, "price ~ m2 + area", missing="fill")
    by_hand = table.with_columns(
        pl.col("m2").fill_null(strategy="mean"),
        pl.col("area").fill_null("Z"),
        gap=pl.col("m2").is_null(),
    )
    assert list(filled.coef)[-2:] == ["area[(missing)]", "m2[missing]"]
    np.testing.assert_allclose(
        figures(filled), figures(recta.fit(by_hand, "price ~ m2 + area + gap")), rtol=1e-11
    )


def test_every_kind_of_input_gives_the_same_fit(tmp_path):
    table = flats().select("m2", "age", "price")
    table.write_csv(tmp_path / "t.csv")
    table.write_parquet(tmp_path / "t.parquet")
    right = figures(recta.fit(table, "price ~ ."))
    X, y = table.drop("price").to_numpy(), table["price"].to_numpy()
    sources = [
        *tmp_path.iterdir(),
        table.lazy(),
        table.to_pandas(),
        table.to_arrow(),
        table.iter_slices(70),
    ]
    fits = [recta.fit(source, "price ~ .") for source in sources]
    fits += [
        recta.fit(X, y),
        recta.fit(np.ascontiguousarray(X), y=y),
        recta.fit(pd.DataFrame(X), pd.Series(y)),
    ]
    for fit in fits:
        np.testing.assert_allclose(figures(fit), right, rtol=1e-14)


def test_arrays_take_weights_and_no_intercept():
    table = flats()
    m2, price, w = (table[name].to_numpy() for name in ("m2", "price", "w"))
    fit = recta.fit(m2, price, weights=w, intercept=False)
    assert fit.coef == {"x1": approx((w * m2) @ price / ((w * m2) @ m2))}


def test_a_long_table_is_split_in_constant_memory(monkeypatch):
    monkeypatch.setattr(splits, "EXACT_SPLIT_ROWS", 100)
    monkeypatch.setattr(splits, "_PATTERN_ROWS", 50)
    whole, cut = (
        recta.fit(data, "price ~ m2", test_size=0.3) for data in (flats(), flats().iter_slices(7))
    )
    assert whole.test.n == 90
    assert cut.test.mse == approx(whole.test.mse, rel=1e-12)


@pytest.mark.parametrize(
    ("data", "formula", "message"),
    [
        ("x,y\n1,3\ninf,5\n3,4\n4,4\n", "y ~ x", "`x` is infinite in row 3"),
        ("x,y\n1,3\n0,5\n3,4\n-1,4\n", "y ~ log(x)", r"`log\(x\)` has no value in rows 3 and 5"),
        ("x,y\n1,3\n0,5\n3,4\n", "y ~ I(1/x)", r"`I\(1/x\)` has no value in row 3"),
        ("x,y\n1,3\n1e200,5\n3,4\n", "y ~ x^2", r"`x\^2` has no value in row 3"),
        ("x,y\n", "y ~ x", "no rows"),
        (
            "x,z,y\n1,2,3\n2,,5\n3,,4\n",
            "y ~ x + z",
            "1 usable row for 3 coefficients.*2 rows lack `z`",
        ),
        ("size,y\n1,3\n2,5\n", "y ~ sise", "Did you mean `size`"),
    ],
)
def test_bad_tables(write, data, formula, message):
    with pytest.raises(RectaError, match=message):
        recta.fit(write(data), formula)


def test_small_batches_are_joined_and_keep_their_places(monkeypatch):
    monkeypatch.setattr("recta.data.coalescing.LEAST_ROWS", 100)
    fit = recta.fit(flats().iter_slices(7), "price ~ m2")
    assert [len(rows) for rows, _ in fit.fitted.kept.dataset.batches()] == [105, 105, 90]
    assert fit.table("rows")["row"].to_list() == list(range(1, 301))


def test_bad_arrays():
    with pytest.raises(RectaError, match="`x2` has NaN in row 2"):
        recta.fit([[1, 2], [2, np.nan], [3, 1], [4, 4]], [1, 2, 3, 4])
    with pytest.raises(RectaError, match=r"3.*2"):
        recta.fit([1, 2, 3], [1, 2])
    with pytest.raises(RectaError, match="3 usable rows for 5,002 coefficients"):
        recta.fit(np.zeros((3, 5001)), [1, 2, 3])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"test_size": 30}, "--test-size must be a share"),
        ({"folds": 1}, "at least 2"),
        ({"alpha": 1}, "--alpha does not apply to --method ols"),
        ({"method": "lasso", "alpha": -1}, "--alpha must be a number from 0"),
        ({"method": "rigde"}, "The choices are ols, ridge"),
        ({"method": "ridge", "se": "hc3"}, "--se hc. does not apply"),
        ({"weights": "w", "counts": "age"}, "cannot be used with"),
        ({"weights": "area"}, "needs a column of numbers"),
        ({"counts": "w"}, "not a whole number in rows 1, 2"),
        ({"method": "deming"}, "`area` is a category"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(RectaError, match=message):
        recta.fit(flats(), "price ~ m2 + area", **options)


def test_an_unknown_option_is_never_ignored():
    with pytest.raises(TypeError, match="did you mean 'test_size'"):
        recta.fit(BASE, "y ~ x", testsize=0.3)


@pytest.mark.parametrize("dtype", [object, "string"])
def test_a_marker_in_a_pandas_column_never_makes_dummies(dtype):
    x = pd.Series(["1", "2", "?", "3", "4", "5", "6", "2"], dtype=dtype)
    fit = recta.fit(pd.DataFrame({"x": x, "y": [3, 5, 7, 4, 8, 9, 13, 6]}), "y ~ x")
    assert (fit.intercept, fit.coef["x"]) == approx((1.0588235294, 1.7647058824))
    assert "`?` was read as missing" in fit.text()


def test_words_among_numbers_are_levels_inside_c(write):
    table = {"g": ["4", "6", "8", "rotary"] * 2, "y": [1, 2, 3, 7] * 2}
    text = "g,y\n" + "".join(f"{g},{y}\n" for g, y in zip(*table.values(), strict=True))
    for data in (
        table,
        write(text),
        [write(text), write(text.replace("y\n", "y\n8,3\n"), "more.csv")],
    ):
        with pytest.raises(recta.RectaError, match=r"`rotary`.*C\(\)"):
            recta.fit(data, "y ~ g")
        assert recta.fit(data, "y ~ C(g)").coef == approx({"g[6]": 1, "g[8]": 2, "g[rotary]": 6})
        assert len(recta.fit(data, "y ~ 1", by="g").table()) == 4
        assert recta.fit(data, "y ~ 1", cluster="g").cv.folds == 4
        assert "rotary" in recta.describe(data).text()


def test_the_target_is_not_one_of_several_predictors():
    with pytest.raises(recta.RectaError, match="`y` is the target"):
        recta.fit(BASE, y="y", x=["x", "y"])


def test_columns_named_by_numbers():
    table = pd.DataFrame(dict(enumerate(BASE.values())))
    assert recta.fit(table, y=1, x=0).coef == approx({"0": 1.8857142857})


def test_an_exact_fit_shows_no_rounding():
    x = np.array([1.0, 2, 3, 5, 8, 13, 21])
    fit = recta.fit({"x": x, "z": x**2, "y": 3 * x}, "y ~ x + z")
    assert (fit.intercept, fit.coef, fit.cv.rmse) == (0, {"x": 3, "z": 0}, 0)
    assert "e-" not in fit.text() + fit.explain().text()
