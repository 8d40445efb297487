"""`score`: its figures, its verdict and what it says has drifted."""

import json
import pickle

import numpy as np
import polars as pl
import pytest
from score_alarms import NOISES, rates, table

import recta
from recta.cli import main
from recta.model.prediction import Predictor

FORMULA = "y ~ x + z + g"


def rows(n, seed):
    return table(np.random.default_rng(seed), n, NOISES["normal"])


def codes(score):
    return {
        (one.code, one.evidence.get("column"))
        for one in score.findings
        if one.severity == "warning"
    }


@pytest.fixture(scope="module")
def fit():
    return recta.fit(rows(1000, 0), FORMULA)


@pytest.mark.parametrize(
    "formula", [FORMULA, "log(y) ~ x + log(z)", "y ~ x + z | g", "y ~ s(x) + z"]
)
def test_the_figures_are_those_of_the_predictions_however_the_rows_are_cut(formula, monkeypatch):
    fit, new = recta.fit(rows(300, 0), formula), rows(500, 1)
    new = new.with_columns(new["y"].scatter([3, 4], None), new["x"].scatter([4, 9], None))
    known = fit.predict(new).drop_nulls(["y", "prediction"])
    y, error = known["y"].to_numpy(), (known["prediction"] - known["y"]).to_numpy()
    wanted = {
        "n": 497,
        "unscored": 3,
        "rmse": np.sqrt(np.mean(error**2)),
        "mae": np.abs(error).mean(),
        "bias": error.mean(),
        "r2": 1 - np.mean(error**2) / y.var(),
        "coverage": known["y"].is_between(known["lower"], known["upper"]).mean(),
    }
    monkeypatch.setattr(Predictor, "rows_at_once", 70)
    found = fit.score(new).to_dict()
    assert {key: found[key] for key in wanted} == pytest.approx(wanted, rel=1e-11)
    assert found["verdict"] == "holds"
    if fit.cv:
        assert found["promised"]["rmse"] == (fit.original or fit.cv).rmse


def test_counts_are_repeats():
    old, new = (rows(60, k).with_columns(n=pl.int_range(60) % 3) for k in (0, 1))
    fit = recta.fit(old, FORMULA, counts="n")
    repeated = new[np.repeat(np.arange(60), new["n"])].drop("n")
    assert fit.score(new).rmse == pytest.approx(fit.score(repeated).rmse)


@pytest.mark.parametrize(
    ("change", "found"),
    [
        (pl.col("y") * 1.2, ("biased", None)),
        (pl.col("y") * 0.8, ("biased", None)),
        (pl.col("y") + 15 * (pl.int_range(400) % 2 * 2 - 1), ("larger_errors", None)),
        (pl.col("x") * 1.1, ("drift", "x")),
        (pl.col("z") * 1.6, ("drift", "z")),
        ((pl.col("x") - 50) * 2 + 50, ("spread_drift", "x")),
        (pl.col("g").replace({"a": "c", "c": "a"}), ("mix_drift", "g")),
        (pl.col("g").replace({"c": "d"}), ("new_levels", "g")),
        (pl.when(pl.int_range(400) > 150).then("z"), ("more_gaps", "z")),
    ],
)
def test_each_kind_of_change_is_named(fit, change, found):
    new = rows(400, 1)
    assert not codes(fit.score(new))
    score = pickle.loads(pickle.dumps(fit)).score(new.with_columns(change))
    assert found in codes(score)
    assert score.verdict == "stale" or found[1]
    assert score.text("es") != score.text("en")


def test_drift_alone_does_not_make_a_model_stale(fit):
    score = fit.score(rows(400, 1).with_columns(pl.col("x") + 10, pl.col("y") + 15))
    assert (score.verdict, codes(score)) == ("holds", {("drift", "x")})


def test_one_wild_row_leaves_the_verdict_open(fit):
    new = rows(100, 1)
    score = fit.score(new.with_columns(new["y"].scatter(0, 1e4)))
    assert score.verdict == "unclear" and "too few rows" in " ".join(score.text().split())


def test_a_model_without_its_rows_or_its_sums(tmp_path):
    merged = recta.merge(*(recta.fit(rows(300, k), FORMULA) for k in (2, 3)))
    lone = rows(600, 2).with_columns(
        pl.when(pl.int_range(600) > 0).then("g").otherwise(pl.lit("q"))
    )
    recta.fit(lone, FORMULA).save(tmp_path / "m.json").unlink()
    for fit in (merged, recta.load(tmp_path / "m.json")):
        assert not codes(fit.score(new := rows(400, 1)))
        assert ("biased", None) in codes(fit.score(new.with_columns(pl.col("y") * 1.2)))
        assert ("drift", "x") in codes(fit.score(new.with_columns(pl.col("x") + 5)))


def test_an_exact_line_and_the_passing_of_time_raise_no_alarm():
    t = np.arange(200.0)
    assert (
        recta.fit({"x": t, "y": t / 3}, "y ~ x").score({"x": t + 0.1, "y": (t + 0.1) / 3}).verdict
        == "holds"
    )
    series = pl.DataFrame({"year": t, "y": t + np.random.default_rng(0).normal(size=200)})
    assert not recta.fit(series[:150], "y ~ year").score(series[150:]).findings


@pytest.mark.parametrize(("noise", "old", "new"), [("skewed", 25, 2000), ("heavy tails", 2000, 20)])
def test_few_false_alarms_whatever_the_sizes(noise, old, new):
    found = rates(NOISES[noise], old, new, trials=40)
    assert found["false alarm"] <= 0.05 and found["target +20%"] >= 0.95


def test_the_commands(fit, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    fit.save("m.json")
    rows(200, 1).with_columns(pl.col("g").replace({"c": "<script>"})).write_csv("new.csv")
    assert main(["score", "m.json", "new.csv", "--json", "--report", "r.html"]) == 0
    assert json.loads(capsys.readouterr().out) == fit.score("new.csv").to_dict()
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert page.count("<img") == 2 and "&lt;script&gt;" in page and "<script" not in page
    rows(5, 1).drop("y").write_csv("unknown.csv")
    assert main(["score", "m.json", "unknown.csv"]) == 1
    assert "true values of `y`" in capsys.readouterr().err
    assert main(["show", "m.json"]) == 0
    assert capsys.readouterr().out.strip() == fit.text().strip()
    assert main(["predict", "m.json", "--at", "x=5", "z=1", "g=a", "--at", "x=10", "--json"]) == 0
    wanted = fit.predict({"x": [5, 10], "z": [1, 1], "g": ["a", "a"]})["prediction"].to_list()
    assert [case["prediction"] for case in json.loads(capsys.readouterr().out)] == wanted
    assert main(["predict", "m.json", "--at", "x=1", "x=2", "x=3", "z=1", "z=2", "g=a"]) == 1
    assert "`z` 2 times for 3 cases" in capsys.readouterr().err
