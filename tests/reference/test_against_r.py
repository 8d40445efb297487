"""Agreement with R to 8 digits. answers.R made the stored answers and credits the tables."""

import json
import re
from functools import cache
from pathlib import Path

import polars as pl
import pytest

import recta
from recta.model.calibration import Calibration
from recta.model.prediction import Predictor

HERE = Path(__file__).parent
ANSWERS = json.loads((HERE / "answers.json").read_text())
MODELS = ANSWERS["models"]
ROBUST = [(name, kind) for name, model in MODELS.items() for kind in model.get("robust", ())]


def close(expected):
    return pytest.approx(expected, rel=1e-8, abs=1e-300)


def path(table):
    return HERE / "tables" / f"{table}.csv"


@cache
def fitted(name, **more):
    model = MODELS[name]
    return recta.fit(
        path(model["table"]), model["formula"], folds=0, **model.get("options", {}), **more
    )


def assert_columns(frame, expected):
    for key, values in expected.items():
        assert frame[key].to_list() == [value and close(value) for value in values], key


@pytest.mark.parametrize("name", MODELS)
class TestModel:
    def test_names(self, name):
        ours = [re.sub(r"[][]", "", c.term) for c in fitted(name).coefficients]
        assert ours == [re.sub(r"factor\((\w+)\)", r"\1", term) for term in MODELS[name]["names"]]

    def test_coefficients(self, name):
        assert_columns(fitted(name).table("coefficients"), MODELS[name]["coefficients"])

    def test_scores(self, name):
        expected = MODELS[name]["train"]
        assert {key: getattr(fitted(name).train, key) for key in expected} == close(expected)

    def test_terms(self, name):
        assert_columns(fitted(name).table("terms"), MODELS[name]["terms"])

    def test_rows(self, name):
        rows = fitted(name).table("rows").filter(pl.col("row").is_in(MODELS[name]["lines"]))
        assert_columns(rows, MODELS[name]["rows"])

    def test_predictions(self, name):
        model = MODELS[name]
        rows = pl.read_csv(path(model["table"]))[[line - 2 for line in model["lines"]]]
        fit = fitted(name)
        # R's intervals are the textbook's, which give way where the residuals contradict them.
        textbook = Predictor(fit.fitted.model, Calibration(), fit.fitted.extent, 0.9, True)
        assert_columns(textbook.on(rows), model["predictions"])
        if not (fit.fitted.calibration.bounds or fit.fitted.robust):
            assert_columns(fit.predict(rows, level=0.9, confidence=True), model["predictions"])


@pytest.mark.parametrize(("name", "kind"), ROBUST)
def test_robust_errors(name, kind):
    expected = MODELS[name]["robust"][kind]
    options = {"cluster": MODELS[name]["cluster"]} if kind == "cluster" else {"se": kind}
    fit = fitted(name, **options)
    assert_columns(fit.table("coefficients"), expected["coefficients"])
    if "terms" in expected:  # car has no robust tests beside a redundant column
        assert_columns(fit.table("terms"), expected["terms"])
        assert fit.train.f_statistic == close(expected["f_statistic"])


@pytest.mark.parametrize("case", ANSWERS["formulas"], ids=lambda case: case["formula"])
def test_formula(case):
    fit = recta.fit(path(case["table"]), case["formula"], folds=0)
    assert_columns(fit.table(), {key: case[key] for key in ("estimate", "std_error")})
    assert fit.train.r2 == close(case["r2"])


def test_comparison():
    expected = ANSWERS["comparison"]
    compared = recta.compare(path("airquality"), expected["formulas"])
    assert_columns(compared.table(), expected["table"])


def test_houses():
    fit = recta.fit("houses", "price ~ m2", se="hc3")
    assert [c.std_error for c in fit.coefficients] == close([38699.375995, 287.393347])
    (finding,) = (f for f in fit.findings if f.code == "influential_rows")
    (row,) = finding.evidence["rows"]
    assert (row["row"], row["values"]["m2"]) == (10, 278.7)
    assert round(row["cooks_distance"], 4) == 0.8926
