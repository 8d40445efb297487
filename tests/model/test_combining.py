import numpy as np
import polars as pl
import pytest
from base import codes, figures, flats

import recta
from recta import RectaError

TABLE = flats().with_columns(pl.when(pl.int_range(300) % 13 > 0).then("m2"))
# The reference level, Centro, comes only with the last part.
PARTS = [
    part
    for _, part in sorted(TABLE.group_by((pl.col("area") == "Centro") * 2 + (pl.col("age") > 30)))
]
FORMULA = "price ~ m2 + age*area + lift + sold"


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"weights": "w"},
        {"counts": "age"},
        {"missing": "fill"},
        {"method": "ridge", "alpha": 3, "missing": "fill"},
        {"select": "bic"},
    ],
)
def test_updating_and_merging_equal_a_fit_on_all_the_rows(options):
    whole = recta.fit(TABLE, FORMULA, **options)
    fits = [recta.fit(part, FORMULA, **options) for part in PARTS]
    updated = fits[0].update(PARTS[1]).update(pl.concat(PARTS[2:]))
    for fit in (updated, recta.merge(*fits), fits[3].merge(*fits[:3])):
        assert list(fit.coef) == list(whole.coef)
        np.testing.assert_allclose(figures(fit), figures(whole), rtol=1e-10)
        assert (fit.rows, fit.train.r2) == (whole.rows, pytest.approx(whole.train.r2, rel=1e-13))
        np.testing.assert_allclose(
            *(f.predict(TABLE)["prediction"] for f in (fit, whole)), rtol=1e-11
        )


def test_what_needs_the_old_rows_is_unavailable():
    fit = recta.fit(PARTS[0], "log(price) ~ m2", se="hc3", test_size=0.2).update(PARTS[1])
    assert (fit.cv, fit.test, fit.coefficients[1].std_error, fit.train.f_statistic) == (None,) * 4
    assert codes(fit)[-1] == "needs_rows"
    assert "smearing" in fit.findings[-1].message
    with pytest.raises(RectaError, match="no rows"):
        fit.table("rows")


def test_a_tuned_penalty_is_kept():
    first = recta.fit(PARTS[0], "price ~ m2 + age", method="lasso")
    right = recta.fit(pl.concat(PARTS[:2]), "price ~ m2 + age", method="lasso", alpha=first.alpha)
    assert first.update(PARTS[1]).coef == pytest.approx(right.coef, rel=1e-12)


def test_arrays_update_too():
    X, y = flats().select("m2", "age").to_numpy(), flats()["price"].to_numpy()
    fit = recta.fit(X[:100], y[:100]).update(X[100:], y[100:])
    np.testing.assert_allclose(figures(fit), figures(recta.fit(X, y)), rtol=1e-13)


def test_the_same_rows_are_not_added_twice(tmp_path):
    PARTS[0].write_csv(tmp_path / "a.csv")
    PARTS[0].write_csv(tmp_path / "copy.csv")
    recta.fit(tmp_path / "a.csv", FORMULA).update(PARTS[1]).save(tmp_path / "model.json")
    fit = recta.load(tmp_path / "model.json")
    for again in (tmp_path / "copy.csv", PARTS[0], PARTS[1]):
        with pytest.raises(RectaError, match="count twice"):
            fit.update(again)
    with pytest.raises(RectaError, match="count twice"):
        recta.merge(fit, recta.fit(PARTS[1], FORMULA))


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("price ~ m2 + age", {}, "only one has `age`"),
        ("log(price) ~ m2", {}, r"`price ~ m2` and `log\(price\) ~ m2`"),
        ("price ~ m2 - 1", {}, "different formulas"),
        ("price ~ m2", {"weights": "w"}, "--weights: none in one, w in the other"),
        ("price ~ m2", {"method": "ridge"}, "--method: ols in one, ridge"),
    ],
)
def test_models_that_differ_are_refused(formula, options, message):
    with pytest.raises(RectaError, match=message):
        recta.merge(recta.fit(PARTS[0], "price ~ m2"), recta.fit(PARTS[1], formula, **options))


def test_what_no_summary_can_redo_is_refused():
    with pytest.raises(RectaError, match="needs all its rows"):
        recta.fit(PARTS[0], "price ~ m2", method="lad").update(PARTS[1])
    with pytest.raises(RectaError, match="filled with its mean and then transformed"):
        recta.fit(PARTS[0], "price ~ log(m2)", missing="fill").update(PARTS[1])


@pytest.mark.parametrize(
    ("spellings", "problem"),
    [(["0.{}", "{}%", "{}"], "percentages in one"), (["{}", "${}", "{} €"], r"in \$ in one")],
)
def test_models_in_different_units_are_refused(write, spellings, problem):
    def fitted(at):
        rows = (f"{spellings[at].format(x + at)},{x * x + at}\n" for x in range(2, 6))
        return recta.fit(write("x,y\n" + "".join(rows), f"{at}.csv"), "y ~ x")

    with pytest.raises(RectaError, match=problem):
        recta.merge(fitted(0), fitted(1)).merge(fitted(2))


def test_an_update_says_that_columns_were_screened_on_the_first_rows():
    first = recta.fit({"g": ["a"] * 3, "x": [1, 2, 4], "y": [3, 5, 4]}, "y ~ .")
    updated = first.update({"g": ["b"] * 3, "x": [4, 5, 7], "y": [18, 19, 23]})
    assert "in the first rows alone" in updated.findings[-1].message
