"""Hypotheses, slopes and pairs: their spelling, their refusals, and saved models."""

import json
import pickle

import numpy as np
import polars as pl
import pytest
from fit_cases import SCRIPT, table
from numpy.testing import assert_allclose

import recta
from recta.cli import main
from recta.design.arithmetic import PLAN_FUNCTIONS, evaluate, expression
from recta.design.derivative import derivative
from recta.design.syntax import Node

TABLE = table().with_columns(
    pl.col("near").alias("x-z"), pl.col("w").alias("año 2"), pl.col("whole").alias("2024T1")
)
FIT = recta.fit(TABLE, "y ~ x*g + z + I(z^2) + `x-z` + `año 2` + `2024T1` + total", folds=0)


def figures(answer):
    return answer.table().select("estimate", "std_error").to_numpy()


@pytest.mark.parametrize(
    ("text", "weights", "constant"),
    [
        ("x - z = 1", {"x": 1, "z": -1}, 1),
        ("x-z = 1", {"x-z": 1}, 1),
        ("2x + 1e-1 z == 3", {"x": 2, "z": 0.1}, 3),
        ("-(x + z)/2 = -1", {"x": -0.5, "z": -0.5}, -1),
        ("`año 2` = 2024T1", {"año 2": 1, "2024T1": -1}, 0),
        ("I( z ^ 2 ) = X : g[b]", {"I(z^2)": 1, "x:g[b]": -1}, 0),
        ("g[c]:x", {"x:g[c]": 1}, 0),
        ("g[b] = g[a]", {"g[b]": 1}, 0),
        ("Intercept = 20", {"(Intercept)": 1}, 20),
    ],
)
def test_spellings(text, weights, constant):
    row = np.array([weights.get(c.term, 0) for c in FIT.coefficients])
    estimates = np.nan_to_num(FIT.fitted.model.estimates)
    expected = row @ estimates - constant, np.sqrt(row @ np.nan_to_num(FIT.vcov) @ row)
    found = FIT.hypothesis(text)
    assert_allclose([found.estimate, found.std_error], expected, rtol=1e-9)
    assert found.f_statistic == pytest.approx((expected[0] / expected[1]) ** 2, rel=1e-9)


def test_a_restriction_that_follows_from_others_is_not_counted():
    twice, once = FIT.hypothesis("x = z, z = g[b], x = g[b]"), FIT.hypothesis("x = z = g[b]")
    assert (twice.df, twice.f_statistic) == (2, pytest.approx(once.f_statistic))


@pytest.mark.parametrize(
    ("question", "text", "message"),
    [
        ("hypothesis", "x = totl", "`totl`, which is not a coefficient. Did you mean `total`"),
        ("hypothesis", "log(q) = 0", r"`log\(q\)`, which is not a coefficient"),
        ("hypothesis", "g[d] = 0", r"`g\[d\]`, which is not"),
        ("hypothesis", "x = total", "`total`, which is redundant"),
        ("hypothesis", "x = 1, x = 2", "contradicts"),
        ("hypothesis", "x = 0,5", "decimals with a point"),
        ("hypothesis", "x = x", "says nothing"),
        ("hypothesis", "x > 0", "one-sided"),
        *(
            ("hypothesis", bad, "not understood")
            for bad in ("", "x*z", "x/z = 1", "x =", "x z", "(x", "x/0", "x(2)", "x**2")
        ),
        ("slopes", "nope", "not among the model's predictors"),
        ("slopes", "y", "not among the model's predictors"),
        ("pairs", "x", r"write C\(x\)"),
        ("pairs", "nope", "not among"),
    ],
)
def test_refusals(question, text, message):
    with pytest.raises(
        recta.RectaError, match=message.replace("not understood", "not (understood|a coefficient)")
    ):
        getattr(FIT, question)(text)


@pytest.mark.parametrize(
    ("formula", "asked", "message"),
    [
        ("y ~ s(x)", {"hypothesis": "s(x)"}, "A penalty holds"),
        ("y ~ x | g", {"pairs": "g"}, "`g` is absorbed"),
        ("y ~ 1", {"slopes": "x"}, "needs a model with predictors"),
    ],
)
def test_a_question_that_the_model_cannot_answer_fails_the_fit(formula, asked, message):
    with pytest.raises(recta.RectaError, match=message):
        recta.fit(TABLE, formula, **asked)


def test_what_redundant_columns_leave_open_has_no_estimate():
    assert FIT.slopes("x").estimate is None
    holed = TABLE.filter((pl.col("g") != "c") | pl.col("flag"))
    pairs = recta.fit(holed, "y ~ g*flag").pairs("g")
    assert [pair.estimate is None for pair in pairs] == [False, True, True]


def test_steps_are_told_from_slopes():
    with pytest.raises(recta.RectaError, match="only by steps"):
        recta.fit(TABLE, "y ~ I(x > 5)").slopes("x")
    fit = recta.fit(TABLE, "y ~ x + I(x > 5) + cut(z, 2, 4)")
    assert (fit.slopes("x").estimate, fit.slopes("x").note) == (fit.coef["x"], "jumps")
    assert len(fit.pairs("z")) == len(fit.pairs("cut(z,2,4)")) == 3


@pytest.mark.parametrize("function", PLAN_FUNCTIONS)
def test_every_function_of_a_plan_has_its_derivative(function):
    x, knots = expression("x^2 / 3", x=Node("name", "x")), [0.2, 1.1, 2.3]
    tables = {
        "interp": [knots, [1, 4, 2]],
        "spline": [knots, range(16)],
        "pick": [range(9)],
        "rank": [knots],
    }
    others = [expression("t", t=values) for values in tables.get(function, [])]
    if function in ("min", "max", "otherwise", ">", ">=", "==", "&", "|"):
        others = [expression("1.3")]
    node, at = Node("call", function, (x, *others)), np.array([0.5, 1.5, 2.5])
    if function in "&|":
        node = Node("call", function, (Node("call", ">", (x, *others)),) * 2)
    ahead, behind = (evaluate(node, lambda _, h=h: at + h) for h in (1e-6, -1e-6))
    change = derivative(node, "x")
    found = evaluate(change, lambda _: at) if change else 0.0
    assert_allclose((ahead - behind) / 2e-6, found, rtol=1e-7, atol=1e-8)


@pytest.mark.parametrize("formula", ["y ~ s(x) + z", "y ~ bs(x, 5):g + z", "y ~ s(x, z)"])
def test_a_slope_is_that_of_the_predictions(formula):
    fit = recta.fit(TABLE.with_columns(y=pl.col("y") + 3 * pl.col("x").sin()), formula, folds=0)
    low, high = TABLE["x"].min(), TABLE["x"].max()
    ahead, behind = ((TABLE["x"] + h).clip(low, high) for h in (1e-6, -1e-6))
    rise = np.subtract(
        *(fit.predict(TABLE.with_columns(x))["prediction"].to_numpy() for x in (ahead, behind))
    )
    assert fit.slopes("x").estimate == pytest.approx(
        np.mean(rise / (ahead - behind).to_numpy()), rel=1e-5
    )


@pytest.mark.parametrize(
    "options", [{}, {"counts": "w"}, {"cluster": "whole"}, {"missing": "fill"}]
)
@pytest.mark.parametrize(
    "formula",
    [
        "y ~ x*g + z + near + x:z:near",
        "y ~ x:g + g*flag",
        "y ~ I((x - 5)^2) + poly(x, 1) + x^3 + g:gappy + g",
    ],
)
def test_the_sums_of_a_saved_model_give_what_its_rows_do(formula, options, monkeypatch):
    fit = recta.fit(TABLE, formula, folds=0, **options)
    loaded = pickle.loads(pickle.dumps(fit))
    questions = [("slopes", "x"), ("slopes", "g"), ("pairs", "g"), ("hypothesis", "g[b]")]
    from_sums = [figures(getattr(loaded, ask)(text)) for ask, text in questions]
    monkeypatch.setattr("recta.inference.averages._SumsOfProducts.average", lambda *_: None)
    for (ask, text), found in zip(questions, from_sums, strict=True):
        assert_allclose(found, figures(getattr(fit, ask)(text)), rtol=1e-11)


def test_a_slope_that_needs_the_rows_is_saved_only_if_it_was_asked_for():
    fit = recta.fit(TABLE.head(40), "y ~ log(x) + log(z)", slopes="x", hypothesis="log(z)")
    loaded = pickle.loads(pickle.dumps(fit))
    assert loaded.slopes("x").to_dict() == fit.to_dict()["slopes"] == loaded.to_dict()["slopes"]
    with pytest.raises(recta.RectaError, match="needs the rows"):
        loaded.slopes("z")
    updated = loaded.update(TABLE.tail(20))
    assert "cannot answer `--slopes x`" in updated.text()
    whole = recta.fit(TABLE, "y ~ log(x) + log(z)").hypothesis("log(z)").f_statistic
    assert updated.to_dict()["hypotheses"][0]["f_statistic"] == pytest.approx(whole)


def test_a_file_that_withholds_its_sums_withholds_its_answers(tmp_path):
    rare = TABLE.with_columns(TABLE["g"].scatter(0, "rare"))
    recta.fit(rare, "y ~ x + g", pairs="g").save(tmp_path / "m.json").unlink()
    loaded = recta.load(tmp_path / "m.json")
    assert loaded.to_dict()["pairs"] == []
    for ask in (lambda: loaded.vcov, lambda: loaded.hypothesis("x"), lambda: loaded.pairs("g")):
        with pytest.raises(recta.RectaError, match="companion"):
            ask()


def test_absorbing_answers_as_dummies_do():
    absorbed, dummies = (
        recta.fit(TABLE, f"y ~ log(x)*z + flag {end}", weights="w") for end in ("| g", "+ g")
    )
    for ask, text in ("slopes", "x"), ("pairs", "flag"), ("hypothesis", "z = log(x)"):
        assert_allclose(
            *(figures(getattr(fit, ask)(text)) for fit in (absorbed, dummies)), rtol=1e-9
        )
    assert_allclose(absorbed.residuals, dummies.residuals, atol=1e-9)


def test_residuals_and_fitted_values_are_those_of_the_training_rows():
    fit = recta.fit(TABLE, "log(y) ~ x + gappy", test_size=0.3)
    rows = fit.table("rows").filter(set="train")
    assert_allclose(fit.residuals, rows["residual"], rtol=1e-14)
    assert_allclose(fit.fitted_values + fit.residuals, np.log(rows["y"]), rtol=1e-14)


def test_a_table_that_changed_gives_no_residuals():
    X, y = np.random.default_rng(0).normal(size=(2, 1_500_000))
    fit = recta.fit(X[:, None], y, folds=0)
    y *= 2
    with pytest.raises(recta.RectaError, match="has changed"):
        _ = fit.residuals


def test_a_method_without_errors_has_slopes_but_no_tests():
    fit = recta.fit(TABLE, "y ~ x + z", method="ridge", alpha=1)
    assert (fit.slopes("x").estimate, fit.slopes("x").std_error, fit.vcov) == (
        fit.coef["x"],
        None,
        None,
    )
    with pytest.raises(recta.RectaError, match="no standard errors"):
        fit.hypothesis("x")


def test_the_answers_lead_the_output(tmp_path, capsys):
    TABLE.write_parquet(data := tmp_path / "t.parquet")
    asked = [
        "fit",
        str(data),
        f"y ~ `{SCRIPT}` + g",
        "--slopes",
        SCRIPT,
        "--pairs",
        "g",
        "--hypothesis",
        "g",
    ]
    assert main([*asked, "--report", str(tmp_path / "r.html")]) == 0
    for text in capsys.readouterr().out, (page := (tmp_path / "r.html").read_text()):
        assert text.index("Hypothesis") < text.index("c - b") < text.index("On unseen rows")
    assert SCRIPT not in page
    assert main([*asked, "--json"]) == 0
    record = json.loads(capsys.readouterr().out)
    assert [len(record[key]) for key in ("hypotheses", "slopes", "pairs")] == [1, 1, 3]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"se": "hac", "time": "whole"}, "one row for each time, and `whole` is"),
        ({"lags": 60}, "fewer than the 60 rows"),
        ({"lags": 2, "se": "hc1"}, "--lags cannot be used with --se hc1"),
        ({"se": "hac", "cluster": "g"}, "--cluster cannot be used with --se hac"),
        ({"se": "hac", "counts": "w"}, "--counts cannot be used with --se hac"),
    ],
)
def test_newey_west_refusals(options, message):
    with pytest.raises(recta.RectaError, match=message):
        recta.fit(TABLE, "y ~ x", **options)


@pytest.mark.parametrize("kind", [pl.String, pl.Categorical, pl.Float32, pl.Int8, pl.Date])
def test_clusters_are_the_same_however_they_are_given(kind):
    expected = recta.fit(TABLE, "y ~ x", cluster=["whole", "g"]).vcov
    labels = (
        (TABLE["whole"] * 30 - 150).cast(int).cast(pl.String if kind == pl.Categorical else int)
    )
    found = recta.fit(TABLE[["x"]], TABLE["y"], cluster=[labels.cast(kind), TABLE["g"]]).vcov
    assert_allclose(found, expected, rtol=1e-12)
