"""Absorbed effects after the fit: listed, saved, and used to predict."""

import json
import pickle
from pathlib import Path

import jsonschema
import numpy as np
import polars as pl
import pytest
from panel_cases import panel

import recta
from recta.cli import main
from recta.errors import RectaError

TABLE = panel()
#: The workers of the first ten towns share no firm with the others.
ISLANDS = TABLE.with_columns(firm=pl.concat_str(pl.col("town") >= 10, "firm"))
SCHEMA = json.loads((Path(recta.__file__).parent / "fitting/storage/model.schema.json").read_text())


def listed(fit):
    return {(row[0], row[1]): row[2] for row in fit.table("effects").rows()}


def test_the_listed_effects_are_the_dummies_coefficients():
    found = listed(recta.fit(TABLE, "y ~ x | firm + year + shift"))
    right = recta.fit(TABLE, "y ~ x + firm + C(year) + shift - 1").coef
    assert found == pytest.approx({key: right.get("{}[{}]".format(*key), 0) for key in found})
    assert len(found) == 5 + 6 + 3


def test_the_listed_effects_add_up_to_the_predictions():
    fit = recta.fit(ISLANDS, "y ~ x | worker + firm + shift:year")
    effects = listed(fit)
    right = [
        fit.coef["x"] * x
        + effects["worker", str(worker)]
        + effects["firm", firm]
        + effects["shift:year", f"{shift}:{year}"]
        for x, worker, firm, shift, year in ISLANDS["x", "worker", "firm", "shift", "year"].rows()
    ]
    np.testing.assert_allclose(fit.predict(ISLANDS)["prediction"], right, atol=1e-12)
    assert effects["firm", "falseF0"] == effects["firm", "trueF0"] == 0
    firms = fit.table("effects").filter(effect="firm")
    assert firms["group"].to_list() == [1] * 5 + [2] * 5


def test_levels_that_are_unknown_or_not_connected_get_no_prediction():
    fit = recta.fit(ISLANDS, "y ~ x | worker + firm")
    assert "fall into 2 groups" in str(fit)
    cases = {"x": [0] * 4, "worker": [1, 1, 999, None], "firm": ["falseF1", *["trueF1"] * 3]}
    found = fit.predict(cases)
    assert found["prediction"].is_null().to_list() == [False, True, True, True]
    assert found["note"].to_list() == [
        None,
        "no training rows connect these levels, so the sum of their effects is unknown",
        "`worker` is `999`, whose effect is unknown: training never saw it, or too seldom",
        "`worker` is missing",
    ]


def test_intervals_allow_for_the_doubt_about_a_short_panels_effects():
    table = panel(workers=3000, years=3).with_columns(y=pl.col("y") - pl.col("year") / 3)
    fit = recta.fit(table.filter(pl.col("year") < 2003), "y ~ x + shift | worker + firm")
    new = fit.predict(table.filter(year=2003))
    assert new.select(pl.col("y").is_between("lower", "upper").mean()).item() == pytest.approx(
        0.95, abs=0.015
    )
    with pytest.raises(RectaError, match="--confidence does not apply"):
        fit.predict(table, confidence=True)


@pytest.mark.parametrize(
    "formula", ["y ~ x * shift | worker + firm:year", "log(y + 20) ~ x | firm | e ~ z + v"]
)
def test_a_saved_model_says_and_predicts_the_same(formula, tmp_path):
    fit = recta.fit(ISLANDS, formula, cluster="town", weights="w")
    assert fit.save(tmp_path / "m.json") is None
    jsonschema.validate(json.loads((tmp_path / "m.json").read_text()), SCHEMA)
    for other in (recta.load(tmp_path / "m.json"), pickle.loads(pickle.dumps(fit))):
        assert str(other) == str(fit)
        assert other.to_dict() == fit.to_dict()
        assert other.predict(ISLANDS).equals(fit.predict(ISLANDS))
        assert other.table("effects").equals(fit.table("effects"))


def test_codes_and_a_level_called_na_are_kept_as_spelled(write, tmp_path):
    rows = zip(["01", "1", "NA"] * 3, [1, 2, 4, 2, 7, 5, 3, 1, 9], range(9), strict=True)
    path = write("g,x,y\n" + "".join(f"{g},{x},{y}\n" for g, x, y in rows))
    table = pl.read_csv(path, schema_overrides={"g": pl.String})
    recta.fit(table, "y ~ x | g").save(tmp_path / "m.json")
    fit = recta.load(tmp_path / "m.json")
    assert fit.table("effects")["level"].to_list() == ["01", "1", "NA"]
    assert fit.predict(path)["prediction"].equals(fit.predict(table)["prediction"])
    assert not fit.predict(path)["prediction"].has_nulls()


def test_codes_that_lost_their_zeros_are_still_known(tmp_path):
    TABLE.with_columns(pl.col("worker").cast(str).str.zfill(4)).write_csv(tmp_path / "padded.csv")
    TABLE.write_csv(tmp_path / "bare.csv")
    fit = recta.fit(tmp_path / "padded.csv", "y ~ x | worker")
    np.testing.assert_allclose(fit.predict(tmp_path / "bare.csv")["prediction"], fit.fitted_values)


def test_a_level_of_one_counted_row_is_kept_out_of_the_file(tmp_path):
    lone = pl.DataFrame({"y": [123.456], "firm": ["alone"], "k": [5]})
    table = pl.concat([TABLE["y", "firm", "k"], lone])
    companion = recta.fit(table, "y ~ 1 | firm", counts="k").save(tmp_path / "m.json")
    assert recta.load(tmp_path / "m.json").predict(lone)["prediction"][0] == pytest.approx(123.456)
    companion.unlink()
    public = recta.load(tmp_path / "m.json")
    assert listed(public)["firm", "alone"] is None
    assert public.predict(table)["prediction"].null_count() == 1


@pytest.mark.parametrize("term", ["shift", "flag"])
def test_a_rare_level_among_the_terms_keeps_the_covariance_out_of_the_file(term, tmp_path):
    """Its inverse has the sums of x in each level, and so that one row's x."""
    flag = pl.int_range(pl.len()) == 7
    shift = pl.when(flag).then(pl.lit("rare")).otherwise("shift")
    table = TABLE.with_columns(shift=shift, flag=flag.cast(int))
    fit = recta.fit(table, f"y ~ x + {term} | e ~ z")
    fit.save(tmp_path / "m.json").unlink()
    assert not np.any(json.loads((tmp_path / "m.json").read_text())["covariance"]["root"])
    public = recta.load(tmp_path / "m.json")
    errors = ([one.std_error for one in each.coefficients] for each in (public, fit))
    np.testing.assert_allclose(*errors, rtol=1e-14)
    found, right = (one.predict(table) for one in (public, fit))
    assert found["prediction"].equals(right["prediction"])
    np.testing.assert_allclose(*(f["upper"] - f["lower"] for f in (found, right)), rtol=0.2)


def test_an_exported_model_predicts_and_refuses_the_same(tmp_path):
    fit = recta.fit(
        ISLANDS.filter(~((pl.col("shift") == "day") & (pl.col("year") == 2002))),
        "y ~ x | worker + firm + shift:year",
    )
    fit.export_model(tmp_path / "m.py")
    exported = {}
    exec((tmp_path / "m.py").read_text(), exported)
    new = ISLANDS.with_columns(pl.col("worker").shuffle(0) + 3)
    right = fit.predict(new)["prediction"].to_list()
    assert 50 < right.count(None) < len(right) - 50
    assert [exported["predict"](row) for row in new.rows(named=True)] == pytest.approx(right)


def test_the_command_leads_with_the_coefficients(tmp_path, capsys):
    TABLE.write_csv(path := tmp_path / "panel.csv")
    arguments = ["fit", str(path), "y ~ x | worker + year | e ~ z + v"]
    assert main([*arguments, "--effects", str(tmp_path / "effects.csv")]) == 0
    printed = capsys.readouterr().out
    assert printed.index("Estimate") < printed.index("within R²") < printed.index("First-stage")
    assert "--cluster worker" in printed
    assert not [word for word in ("unseen", "RMSE", "predict", "fold") if word in printed]
    assert len(pl.read_csv(tmp_path / "effects.csv")) == 60 + 6
    assert main([*arguments, "--json"]) == 0
    record = json.loads(capsys.readouterr().out)
    assert record["absorbed"] == [
        {"column": "worker", "levels": 60},
        {"column": "year", "levels": 6},
    ]
    assert (record["method"], record["cv"], record["first_stage"][0]["term"]) == ("2sls", None, "e")
    assert main(["explain", *arguments[1:]]) == 0
    assert "The first stage" in capsys.readouterr().out
