import numpy as np
import polars as pl
import pytest
from base import BASE, flats
from pytest import approx

import recta


def test_a_small_house():
    row = recta.fit("houses", "price ~ m2").predict({"m2": 50}).row(0, named=True)
    assert row["prediction"] == approx(149696.292399, abs=1e-6)
    assert (row["lower"], row["upper"]) == approx((26161.858, 273230.727), abs=1e-3)
    assert row["note"] == "extrapolation: the smallest `m2` in training was 90.6"


def test_an_unseen_level_gets_no_prediction():
    fit = recta.fit(BASE | {"g": ["alta", "alta", "baja", "baja", "c", "c"]}, "y ~ g")
    new = fit.predict({"g": ["baja", "q", "Baja", None]})
    assert new["prediction"].to_list() == [approx(6), None, None, None]
    assert new["note"].to_list() == [
        None,
        "`g` is `q`, which training never saw",
        "`g` is `Baja`, which training never saw (it saw `baja`)",
        "`g` is missing",
    ]


def test_columns_are_matched_by_name_and_all_are_kept():
    new = recta.fit(BASE, "y ~ x + z").predict({"note": ["mine"], "Z": [2], "x": [7]})
    assert new.columns == ["note_input", "Z", "x", "prediction", "lower", "upper", "note"]
    assert new["prediction"][0] == approx(16.4912472648, abs=1e-10)


def test_a_missing_column_is_named():
    with pytest.raises(recta.RectaError, match=r"needs `x` and `z`.*no column `z`"):
        recta.fit(BASE, "y ~ x + z").predict({"x": [7]})


def test_there_is_one_row_out_for_each_row_in(write):
    fit = recta.fit(BASE, "y ~ x")
    new = fit.predict(write("x\n7\n\n9\ninf\n"))
    assert new["prediction"].to_list() == [approx(13.6), None, approx(17.3714285714), None]
    assert new["note"][1] == "`x` is missing"
    assert "infinite" in new["note"][3]
    assert fit.predict(write("x\n", "empty.csv")).shape == (0, 5)


def test_arrays_follow_the_order_of_the_model():
    fit = recta.fit(BASE, "y ~ x + z")
    for case in (np.array([[7, 2]]), [[7, 2]], [7, 2]):
        assert fit.predict(case)["prediction"].to_list() == [approx(16.4912472648)]
    with pytest.raises(recta.RectaError, match="takes the columns `x` and `z`"):
        fit.predict(np.ones((4, 3)))


def test_an_unusual_mix_of_usual_values_is_noted():
    random = np.random.default_rng(0)
    a = random.uniform(0, 10, 200)
    table = {
        "a": a,
        "b": a + random.normal(0, 0.3, 200),
        "g": ["one"] + ["many"] * 199,
        "y": random.normal(size=200),
    }
    fit = recta.fit(table, "y ~ a + b + g")
    notes = fit.predict(table)["note"].drop_nulls().to_list()
    assert notes == ["`g` is `one`, which only 1 training row had"]
    notes = fit.predict({"a": [5, 2], "b": [5, 8], "g": ["many", "many"]})["note"].to_list()
    assert notes == [None, "extrapolation: no training row had such a mix of values"]


def test_a_row_that_breaks_a_redundancy_is_noted():
    fit = recta.fit(BASE | {"twice": [2 * x + 1 for x in BASE["x"]]}, "y ~ x + twice")
    kept, broken = fit.predict({"x": [3, 3], "twice": [7, 8]})["note"]
    assert kept is None
    assert "`twice` followed from `x`" in broken


@pytest.mark.parametrize(
    ("function", "forward", "back"),
    [("log", np.log, np.exp), ("log10", np.log10, lambda v: 10**v), ("log1p", np.log1p, np.expm1)],
)
def test_a_log_target_is_answered_in_its_own_units(function, forward, back):
    noise = np.random.default_rng(1).normal(size=300)
    table = flats().with_columns(price=(pl.col("m2") / 200 + 5 + 0.2 * pl.Series(noise)).exp())
    m2, y = table["m2"].to_numpy(), forward(table["price"].to_numpy())
    line = np.polyfit(m2, y, 1)
    centre = np.polyval(line, 100)
    new = recta.fit(table, f"{function}(price) ~ m2").predict({"m2": 100})
    assert new["median"][0] == approx(back(centre), rel=1e-12)
    assert new["prediction"][0] == approx(back(centre + y - np.polyval(line, m2)).mean(), rel=1e-12)
    in_logs = recta.fit({"m2": m2, "y": y}, "y ~ m2").predict({"m2": 100})
    assert new["upper"][0] == approx(back(in_logs["upper"][0]), rel=1e-12)


def test_a_value_outside_a_function_is_noted_and_the_others_go_on():
    new = recta.fit(BASE, "y ~ log(x)").predict({"x": [0, 2]})
    assert new["prediction"].is_null().to_list() == [True, False]
    assert "`log(x)` has no value" in new["note"][0]


def test_a_filled_model_predicts_rows_with_gaps():
    fit = recta.fit(BASE, "y ~ x", missing="fill")
    assert fit.predict({"x": [None, 1.0]}).row(0)[1::3] == (
        approx(7),
        "`x` is missing, and was filled",
    )


def test_a_one_row_file_is_read_as_the_training_file_was(write):
    training = write(
        "m2;sold;y\n50,5;13/01/2024;3\n70;02/02/2024;5\n90;03/03/2024;4\n1.100;04/05/2024;9\n"
    )
    fit = recta.fit(training, "y ~ m2 + sold")
    new = fit.predict(write("m2;sold\n1.050;03/04/2024\n", "new.csv"))
    right = fit.predict(
        pl.DataFrame({"m2": [1050], "sold": pl.Series(["2024-04-03"]).str.to_date()})
    )
    assert new["prediction"].to_list() == right["prediction"].to_list()


def test_a_date_out_of_range_is_shown_as_a_date():
    note = recta.fit(flats(), "price ~ sold").predict({"sold": "2031-01-01"})["note"][0]
    assert note.endswith(f"was {flats()['sold'].max()}")


def test_a_selected_model_needs_only_its_own_columns():
    fit = recta.fit(flats(), "price ~ m2 + w + sold", select="bic")
    assert fit.predict({"m2": 100})["prediction"][0] == approx(fit.intercept + 100 * fit.coef["m2"])


def test_a_weight_counts_when_it_comes_as_text():
    fit = recta.fit(dict(BASE) | {"w": [1, 2, 1, 3, 1, 2]}, "y ~ x", weights="w")
    typed, number, light = (
        fit.predict({"x": 4} | w)["upper"][0] for w in ({"w": "99"}, {"w": 99}, {"w": 1})
    )
    assert typed == number < light


def test_another_quantile_is_not_called_the_median():
    assert "median" not in recta.fit(BASE, "log(y) ~ x", quantile=0.9).predict({"x": 4}).columns


@pytest.mark.parametrize("bend", [0, 1])
def test_a_quantile_outside_its_own_interval_is_noted(bend):
    random = np.random.default_rng(0)
    x = random.uniform(0, 10, 5_000)
    y = 3 * x + bend * x**2 + random.normal(size=len(x))
    fit = recta.fit({"x": x, "y": y}, "y ~ x", method="lad", quantile=0.9)
    found = fit.predict({"x": x, "y": y})
    is_noted = found["note"].str.contains("go by the interval").fill_null(False)
    assert (is_noted == ~found["prediction"].is_between(found["lower"], found["upper"])).all()
    assert is_noted.any() == bool(bend)
    assert not fit.predict({"x": x}, level=0.5)["note"].count()
