"""What is said of a fit is true of it, and agrees with the rest of what is said."""

import html
import re

import numpy as np
import pytest

import recta
from recta.cli import main
from recta.report.charts import curves, terms
from recta.report.charts.panel import ChartOptions
from recta.report.glossary import meanings
from recta.report.page import sections

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def normals(count, n=300):
    return np.random.default_rng(0).normal(size=(count, n))


def said(fit, **options):
    return " ".join(fit.text(**options).split())


def found(fit):
    return {finding.code: finding for finding in fit.findings}


def tables_of(fit):
    text = " ".join(part.html for part in sections.figures_in_full(fit.fitted))
    return " ".join(html.unescape(re.sub("<[^>]+>", " ", text)).split())


def with_a_swapped_row():
    size, e, sex = normals(3, 200)
    height = 170 + 7 * size + 6 * (sex > 0)
    weight = 0.7 * height - 57 + 8 * (sex > 0) + 7 * e
    height[12], weight[12] = weight[12], height[12]
    return {"height": height, "weight": weight, "sex": np.where(sex > 0, "M", "F")}


@pytest.mark.parametrize("method", ["ols", "huber", "lad", "ridge", "lasso", "deming"])
def test_every_method_names_a_wild_row_and_claims_no_curve(method):
    formula = "weight ~ height" + " + sex" * (method != "deming")
    findings = found(recta.fit(with_a_swapped_row(), formula, method=method))
    named = findings["influential_rows" if method == "ols" else "wild_rows"]
    assert [row["row"] for row in named.evidence["rows"]] == [13]
    assert not findings.keys() & {"curvature", "overfitting"}


def test_a_wild_row_is_blamed_for_the_error_also_once_saved(tmp_path):
    fit = recta.fit(with_a_swapped_row(), "weight ~ height + sex", method="huber")
    fit.save(tmp_path / "m.json")
    assert fit.cv.rmse > fit.cv.baseline_rmse and fit.findings[0].code == "wild_rows"
    for text in (said(fit), said(recta.load(tmp_path / "m.json"))):
        assert "One wild row spoils" in text and "worse than" not in text and "row 13" in text


@pytest.mark.parametrize("method", ["ols", "huber"])
def test_a_named_row_shows_its_wild_value(method):
    a, b, c, e = normals(4)
    data = {"a": a, "b": b, "c": c, "y": a + b + c + e}
    c[7] = 100
    assert "c = 100;" in said(recta.fit(data, "y ~ a + b + c", method=method))


@pytest.mark.parametrize(
    ("formula", "options", "words"),
    [("log(y) ~ x", {}, "half fall below the median"), ("y ~ x", {"quantile": 0.8}, "80% of such")],
)
def test_predictions_say_what_they_are(formula, options, words, tmp_path, capsys):
    x, e = normals(2)
    recta.fit({"x": x, "y": np.exp(x + e)}, formula, **options).save(path := tmp_path / "m.json")
    assert not main(["predict", str(path), "--at", "x=0", "--level", "0.9"])
    text = " ".join(capsys.readouterr().out.split())
    assert words in text and "About 90% of such cases" in text


def test_a_wild_row_does_not_excuse_a_useless_model():
    x, y = normals(2)
    x[0], y[0] = 30, 30
    assert "beats the mean" not in said(recta.fit({"x": x, "y": y}, "y ~ x"))


def test_a_true_curve_is_found_beside_a_wild_row():
    x, e = normals(2)
    y = x * x + 0.3 * e
    y[5] += 15
    assert "curvature" in found(recta.fit({"x": x, "y": y}, "y ~ x", method="huber"))


@pytest.mark.parametrize("method", ["huber", "ridge"])
def test_sound_rows_are_not_wild(method):
    for seed in range(20):
        x, z, e = np.random.default_rng(seed).normal(size=(3, 30))
        fit = recta.fit({"x": x, "z": z, "y": x + z + e}, "y ~ x + z", method=method, folds=3)
        assert "wild_rows" not in found(fit)


def interacting():
    x, e = normals(2)
    g = np.array(["a", "a", "b"] * 100)
    return recta.fit({"x": 50 + x, "g": g, "y": x * (1 + 3 * (g == "b")) + e}, "y ~ x * g")


def test_charts_of_an_interaction_say_where_the_other_column_is():
    fitted = interacting().fitted
    (average,), (held,) = (
        terms.coefficients(fitted, ChartOptions()),
        curves.effects(fitted, ChartOptions(column="x")),
    )
    assert "over all the levels" in average.caption and "`g` is a;" in held.caption


def test_one_level_s_slope_is_not_given_as_the_whole_term_s():
    text = tables_of(interacting())
    assert "its effect in one case only" in text and "not those of the whole term" in text
    assert "does no harm" in text


def test_the_legend_explains_only_the_columns_that_there_are():
    x, z, e = normals(3)
    data = {"x": x, "z": z, "y": x + z + e}
    assert "A large F" in tables_of(recta.fit(data, "y ~ x + z"))
    assert not re.search(r"\bF\b|VIF", tables_of(recta.fit(data, "y ~ x + z", method="ridge")))


def test_a_robust_method_tests_a_two_level_category_and_needs_no_bell_curve():
    x, random = normals(1, 600)[0], np.random.default_rng(1)
    data = {"x": x, "g": ["a", "b"] * 300, "h": ["p", "q", "r"] * 200}
    data["y"] = x + random.laplace(size=600)
    fit = recta.fit(data, "y ~ x + g", method="huber")
    assert found(fit)["heavy_tails"].severity == "note" and "bell" not in said(fit, full=True)
    assert "—" not in said(fit, full=True)
    assert "A dash stands for" in said(recta.fit(data, "y ~ x + h", method="huber"))


def test_a_series_is_not_told_to_trust_errors_that_ignore_its_order():
    e = np.convolve(normals(1, 209)[0], np.ones(10), "valid") * np.linspace(0.2, 3, 200)
    days = np.datetime64("2020-01-01") + np.arange(200).astype("m8[D]")
    fit = recta.fit({"day": days, "y": np.arange(200) + e}, "y ~ day")
    text = said(fit, full=True)
    assert "they too are in doubt" in text and "go by the robust" not in text
    assert text.index("Robust p") < text.index("Plain error")
    assert "5 later stretches 100 " in text
    assert "days since 1970-01-01" in sections.answer(fit.fitted)["equation"]


def test_misses_that_alternate_are_not_taken_for_groups():
    x, e = normals(2)
    fit = recta.fit({"x": x, "y": x + e + np.tile([1, -1], 150)}, "y ~ x")
    message = found(fit)["autocorrelation"].message
    assert "opposite directions" in message and "--cluster" not in message


def test_a_cure_that_failed_is_named():
    x, e = normals(2, 500)
    skew = found(recta.fit({"x": x, "y": np.exp(0.1 * x + 0.8 * e)}, "y ~ x"))["skewed_target"]
    assert "tried fitting `log(y)`" in skew.message


def test_only_calls_are_explained():
    assert [str(one)[:6] for one in meanings("ns(x, 8) + `s(z)` + abs(w)")] == ["`ns()`"]


@pytest.mark.parametrize(
    ("gaps", "words"),
    [
        (slice(0, 60), ["they lack `y` and `x`.", "because they lack"]),
        (slice(30, 90), ["may lack more than one", "with the most gaps"]),
    ],
)
def test_dropped_rows_are_counted_once(gaps, words):
    x, e = normals(2)
    y = x + e
    y[:60] = x[gaps] = np.nan
    text = said(recta.fit({"x": x, "y": y}, "y ~ x"))
    assert all(one in text for one in words)


def test_a_line_and_its_curve_have_one_share():
    x, z, e = normals(3)
    fit = recta.fit({"x": x, "z": z, "y": 2 * x + x * x + z + e}, "y ~ x + s(x) + z")
    assert re.search(r"`x` & `s\(x\)` \(\d+% together\)", said(fit))
    assert "`s()` is a smooth curve" in said(fit)


def test_a_search_owns_up_to_a_curve_that_it_left():
    random, at = np.random.default_rng(0), np.arange(108)
    season = np.array([1.0, 0.0, -1.0, 0.0])[at % 4] * (0.2 + 0.6 * (at > 45))
    days = (np.datetime64("1960-01") + 3 * at.astype("m8[M]")).astype("M8[D]")
    y = np.exp(4.5 + at / 55 + season + 0.05 * random.normal(size=108))
    fit = recta.auto({"date": days, "y": y}, y="y")
    assert "found no cure" in found(fit)["curvature"].message


def test_a_straight_curve_is_not_said_to_bend():
    x, z, e = normals(3, 600)
    data = {"x": x, "z": np.exp(0.6 * z), "y": x * x + 2 * np.exp(0.6 * z) + 0.5 * e}
    assert "Let x bend; level off z" in said(recta.auto(data, y="y"))


def test_a_new_value_of_a_shrunk_number_is_still_a_number():
    k = np.arange(300) % 30 * 2
    fit = recta.fit({"k": k, "y": k + normals(1)[0]}, "y ~ s(k) + shrink(k)")
    new = {"k": [7, 41], "y": [7.0, 41.0]}
    predicted = fit.predict(new)
    assert predicted["prediction"].to_list() == pytest.approx(new["y"], abs=1)
    assert all("its number was used" in note for note in predicted["note"])
    assert "its number is still used" in " ".join(str(fit.score(new)).split())
