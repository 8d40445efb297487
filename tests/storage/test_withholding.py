"""A model file holds no row, even where a level has only one."""

import json
import os
import re
from base64 import b64decode
from pathlib import Path

import jsonschema
import numpy as np
import polars as pl
import pytest
from base import flats

import recta
from recta.cli import main

SCHEMA = Path(recta.__file__).parent / "fitting" / "storage" / "model.schema.json"
AGE, SALARY = 41.3719, 231.8467
COMMON = flats(120).with_columns(pl.col("age").cast(float))


def with_one(level):
    return pl.concat(
        [COMMON, COMMON[:1].with_columns(area=pl.lit(level), age=AGE, price=SALARY, w=1.0)]
    )


def numbers_in(value):
    if isinstance(value, dict | list):
        return [
            n
            for item in (value.values() if isinstance(value, dict) else value)
            for n in numbers_in(item)
        ]
    if (
        isinstance(value, str)
        and re.fullmatch(r"(?:[A-Za-z0-9+/]{4}){2,}[A-Za-z0-9+/]{2}[A-Za-z0-9+/=]{2}", value)
        and len(b64decode(value)) % 8 == 0
    ):
        return np.frombuffer(b64decode(value)).tolist()
    return [value] if isinstance(value, float) else []


def holds_the_row(document):
    found = np.abs(numbers_in(document))
    return np.isclose(found[:, None], [AGE, SALARY], rtol=1e-7).any()


CASES = [
    (level, formula, options)
    for level in ("Alto", "Zona")  # the reference, and a level with a column of its own
    for formula, options in [
        ("price ~ age + m2 + area", {}),
        ("log(price) ~ age * area", {"se": "hc1"}),
        ("price ~ age + area - 1", {"weights": "w"}),
        ("price ~ age + area", {"method": "lasso"}),
        ("price ~ age + area", {"method": "lad"}),
    ]
]


@pytest.mark.parametrize(("level", "formula", "options"), CASES)
def test_the_file_that_is_sent_predicts_but_gives_no_row_away(tmp_path, level, formula, options):
    data, path = with_one(level), tmp_path / "m.json"
    fit = recta.fit(data, formula, **options)
    companion = fit.save(path)
    assert holds_the_row(json.loads(companion.read_text()))
    document = json.loads(path.read_text())
    assert not holds_the_row(document)
    jsonschema.validate(document, json.loads(SCHEMA.read_text()))
    assert os.name == "nt" or companion.stat().st_mode & 0o077 == 0
    assert recta.load(path).predict(data).equals(fit.predict(data))

    companion.unlink()
    sent = recta.load(path)
    ours, theirs = fit.predict(data), sent.predict(data)
    assert theirs["prediction"].equals(ours["prediction"])
    np.testing.assert_allclose(
        theirs["lower", "upper"][:-1], ours["lower", "upper"][:-1], rtol=1e-9
    )
    assert theirs["upper"][-1] >= 0.98 * ours["upper"][-1]
    for key in ("train", "cv", "terms", "importance", "path"):
        assert sent.to_dict()[key] == fit.to_dict()[key]
    assert sent.text(full=True) and sent.explain().text()


@pytest.mark.parametrize("level", ["Alto", "Zona"])
def test_inverting_the_covariance_does_not_give_the_row(tmp_path, level):
    def recovered_age(fit):
        root = fit.fitted.model.covariance.dense_root
        sums = np.linalg.inv(root @ root.T)
        cell = np.array([name == f"area[{level}]" for name in fit.fitted.model.layout.names], float)
        cell = cell if cell.any() else np.array([1.0, 0, -1, -1, -1, -1])
        return cell @ sums[:, 1] / (cell @ sums @ cell)

    fit = recta.fit(with_one(level), "price ~ age + area")
    fit.save(tmp_path / "m.json").unlink()
    assert recovered_age(fit) == pytest.approx(AGE)
    assert recovered_age(recta.load(tmp_path / "m.json")) != pytest.approx(AGE, abs=3)


def test_a_filled_gap_in_one_row_is_a_rare_level_too(tmp_path):
    data = with_one("Sur").with_columns(pl.when(pl.col("age") != AGE).then("m2"))
    assert recta.fit(data, "price ~ age + m2", missing="fill").save(tmp_path / "m.json")
    assert not holds_the_row(json.loads((tmp_path / "m.json").read_text()))


def test_update_finds_the_companion_or_says_what_it_lacks(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    with_one("Zona").write_csv("old.csv")
    flats(50, 1).write_csv("new.csv")
    assert main(["fit", "old.csv", "price ~ age + area", "--save", "m.json"]) == 0
    assert "m.json.private" in capsys.readouterr().err
    whole = recta.fit(["old.csv", "new.csv"], "price ~ age + area")
    assert recta.load("m.json").update("new.csv").coef == pytest.approx(whole.coef)
    recta.fit(with_one("Alto"), "price ~ area").save("other.json").replace("m.json.private")
    assert main(["update", "m.json", "new.csv"]) == 1
    assert "companion" in capsys.readouterr().err


def test_a_companion_goes_when_its_model_no_longer_needs_it(tmp_path):
    companion = recta.fit(with_one("Zona"), "price ~ area").save(tmp_path / "m.json")
    assert recta.fit(COMMON, "price ~ area").save(tmp_path / "m.json") is None
    assert not companion.exists()


@pytest.mark.parametrize("formula", ["price ~ age + m2 + area", "price ~ age * area"])
def test_the_calculator_does_not_carry_the_row(tmp_path, formula):
    recta.fit(with_one("Zona"), formula).report(tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    data = re.search(r'<script id="model" type="application/json">(.*?)</script>', page)[1]
    assert not holds_the_row(json.loads(data))
    assert str(AGE) not in data
