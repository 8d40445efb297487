"""Each model of `--by` is the model of that group's rows alone, in its errors and predictions."""

import pickle

import numpy as np
import polars as pl
import pytest
from fit_cases import table
from numpy.testing import assert_allclose

import recta
from recta.cli import main

TABLE = table(150).with_columns(
    shop=pl.Series(["01", "1", "001"] * 50), t=pl.Series(np.random.default_rng(0).permutation(150))
)
BOUNDS = ["prediction", "lower", "upper", "conf_low", "conf_high"]
ERRORS = [
    {},
    *({"se": kind} for kind in ("hc0", "hc1", "hc2", "hc3", "hac")),
    {"se": "hc3", "counts": "w"},
    {"lags": 4, "time": "t", "weights": "1/z"},
    {"cluster": "whole", "weights": "w"},
    {"cluster": "whole", "counts": "w"},
    {"cluster": ["whole", "g"]},
]


def figures(record):
    keys = ("estimate", "std_error", "p_value", "conf_low")
    return np.array([[one[key] for key in keys] for one in record["coefficients"]], float)


def textbook(fit):
    """The fit as if it had learnt nothing from its residuals, as after a merge."""
    vars(fit.fitted).update(calibration=recta.model.calibration.Calibration(), robust=None)
    return fit


@pytest.mark.parametrize("options", ERRORS, ids=str)
@pytest.mark.parametrize(
    "formula", ["y ~ x + z + g", "log(y) ~ x + z - 1", "I(-sqrt(y)) ~ x + x^2"]
)
def test_each_group_is_a_fit_of_its_rows(formula, options):
    groups = recta.fit([TABLE[:7], TABLE[7:]], formula, by="shop", **options)
    groups = pickle.loads(pickle.dumps(groups))
    predicted = groups.predict(TABLE, confidence=True, level=0.9)
    for record in groups.to_dict():
        rows = TABLE.filter(shop=record["group"])
        alone = recta.fit(rows, formula, folds=0, **options)
        assert_allclose(figures(record), figures(alone.to_dict()), rtol=1e-8)
        expected = textbook(alone).predict(rows, confidence=True, level=0.9)
        assert_allclose(predicted.filter(shop=record["group"])[BOUNDS], expected[BOUNDS], rtol=1e-8)


@pytest.mark.parametrize("formula", ["y ~ stamp", "huge ~ vast", "tiny ~ wee"])
def test_timestamps_and_extreme_sizes_keep_their_digits(formula):
    groups, rows = recta.fit(TABLE, formula, by="shop", se="hc3"), TABLE.filter(shop="001")
    alone = textbook(recta.fit(rows, formula, se="hc3"))
    assert_allclose(figures(groups.to_dict()[0]), figures(alone.to_dict()), rtol=1e-9)
    assert_allclose(groups.predict(rows)[BOUNDS[:3]], alone.predict(rows)[BOUNDS[:3]], rtol=1e-9)


ODD = pl.concat(
    [
        TABLE.filter((pl.col("shop") != "1") | (pl.col("g") != "a")),
        TABLE[:1].with_columns(shop=pl.lit("lone"), x=4.321987, y=87.654321),
        TABLE[:1].with_columns(g=pl.lit("rare"), x=3.456789),
    ]
)


@pytest.mark.parametrize("options", [{"se": "hc3"}, {"cluster": "g"}])
def test_errors_that_the_rows_cannot_give_are_absent(options):
    record = recta.fit(ODD, "y ~ x + g", by="shop", **options).to_dict()[1]
    alone = recta.fit(ODD.filter(shop=record["group"]), "y ~ x + g", **options)
    assert_allclose(figures(record), figures(alone.to_dict()), rtol=1e-8)


def test_rows_that_their_group_cannot_vouch_for():
    groups = recta.fit(ODD, "y ~ x + g", by="shop")
    new = {
        "shop": ["01", "1", "lone", "lones", None, "01"],
        "x": [5, 5, 5, 5, 5, 50],
        "g": ["a"] * 6,
    }
    found = groups.predict(new)
    assert found["prediction"].is_null().to_list() == [False, True, True, True, True, False]
    words = [
        "no training row with this `g`",
        "too few",
        "it saw `lone`",
        "is missing",
        "extrapolation",
    ]
    assert found["note"][0] is None
    assert all(word in note for word, note in zip(words, found["note"][1:], strict=True))


@pytest.mark.parametrize("formula", ["y ~ 1", "y ~ x + g"])
def test_the_file_holds_no_row(formula, tmp_path):
    groups, path = recta.fit(ODD, formula, by="shop"), tmp_path / "m.json"
    whole = groups.predict(ODD)
    companion = groups.save(path)
    assert recta.load(path).predict(ODD).equals(whole)
    companion.unlink()
    assert "4.321987" not in path.read_text()
    public = recta.load(path).predict(ODD)
    assert public.filter(shop="lone")["prediction"].to_list() == [None]
    assert public.filter(shop="001").equals(whole.filter(shop="001"))
    assert public.filter(shop="01")["lower"].is_null().all() == ("g" in formula)


def test_the_commands(tmp_path, capsys):
    TABLE.write_csv(data := tmp_path / "t.csv")
    model = str(tmp_path / "m.json")
    assert main(["fit", str(data), "y ~ x", "--by", "shop", "--se", "hc1", "--save", model]) == 0
    last_lines = capsys.readouterr().out.splitlines()[-8:]
    assert main(["show", model]) == 0
    assert capsys.readouterr().out.splitlines()[-8:] == last_lines
    assert main(["predict", model, "--at", "x=5", "shop=1", "-o", "-"]) == 0
    expected = recta.fit(TABLE.filter(shop="1"), "y ~ x").predict({"x": [5]})["prediction"][0]
    assert pl.read_csv(capsys.readouterr().out.encode())["prediction"][0] == pytest.approx(expected)
    others = ["score", model, str(data)], ["update", model, str(data)], ["merge", model, model]
    for command in (
        *others,
        ["export", model, "-o", model + ".py"],
        ["show", model, "--slopes", "x"],
    ):
        assert main(command) != 0
        assert "--by" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cluster": "shop"}, "--by shop cannot be used with --cluster shop"),
        ({"time": "t"}, "--by cannot be used with --time"),
        ({"se": "hac", "time": "whole"}, "one row for each time"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(recta.RectaError, match=message):
        recta.fit(TABLE, "y ~ x", by="shop", **options)
