import json
import re
import shlex
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import simulation

import recta
from recta.cli import main
from recta.report.findings import WORDINGS

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

WAYS = [(code, way) for code, ways in simulation.PLANTED.items() for way in ways]


def planted(code, way):
    return simulation.PLANTED[code][way](simulation.generator(code, way, 0))


def warnings_of(data, formula="y ~ .", **options):
    findings = recta.fit(data, formula, **options).findings
    return {f.code: f for f in findings if f.severity == "warning"}


def normals(count, n=500):
    return np.random.default_rng(0).normal(size=(count, n))


@pytest.mark.parametrize(("code", "way"), WAYS)
def test_a_planted_problem_is_found(code, way):
    assert simulation.is_found(code, way, 0)


def test_small_sound_tables_are_seldom_warned_of():
    assert sum(bool(simulation.sound_fit(50, number)[0]) for number in range(20)) <= 2


@pytest.mark.parametrize("folds", [5, 0])
def test_a_wide_ridge_fit_does_not_invent_unequal_variance(folds):
    *X, e = normals(251, 120)
    fit = recta.fit(np.transpose(X), 0.4 * sum(X[:5]) + e, method="ridge", alpha=500, folds=folds)
    assert {f.code for f in fit.findings} <= {"overfitting", "no_inference"}


def test_many_rows_do_not_make_slight_flaws_warnings():
    x, z, e = normals(3, 300_000)
    e = (e + 0.05 * np.roll(e, 1)) * (1 + 0.05 * np.tanh(x))
    fit = recta.fit({"x": x, "z": z, "y": x + z + 0.03 * x * x + e}, "y ~ x + z")
    assert [f.code for f in fit.findings] == ["sampled"]


@pytest.mark.parametrize(
    ("code", "way", "formula"),
    [
        ("curvature", "square", "y ~ ."),
        ("curvature", "cube", "y ~ x + z + z^2 + g"),
        ("curvature", "fast sine", "y ~ x + z + g"),
        ("autocorrelation", "AR(1) by a shuffled date", "y ~ ."),
        ("leakage", "per unit of x", "y ~ ."),
        ("leakage", "copy, 1% noise", "y ~ x + log(extra) * g"),
        ("skewed_target", "log-normal, strong signal", "y ~ ."),
        ("overfitting", "60 useless columns", "y ~ ."),
    ],
)
def test_the_suggested_command_works(code, way, formula, tmp_path, capsys):
    pl.DataFrame(planted(code, way)).write_csv(path := tmp_path / "my table.csv")
    command = warnings_of(path, formula, folds=5)[code].command
    assert not main([*shlex.split(command)[1:], "--json"])
    after = json.loads(capsys.readouterr().out)["findings"]
    assert (code, "warning") not in [(f["code"], f["severity"]) for f in after]


def test_identifiers_are_left_out_and_a_price_per_m2_is_named():
    m2, luck = normals(2, 60)
    m2 = (120 + 30 * m2).round()
    price = (30_000 + 2_000 * m2 + 25_000 * luck).round()
    data = {
        "n": np.arange(1, 61),
        "ref": [f"H-{7 * i:04}" for i in range(60)],
        "eur_m2": (price / m2).round(),
        "m2": m2,
        "price_per_m2": (price / m2).round(2),
        "price": price,
    }
    fit = recta.fit(data, "price ~ . - eur_m2")
    assert [left.column for left in fit.left_out] == ["n", "ref"]
    leak = fit.findings[0]
    assert (leak.code, leak.evidence["column"]) == ("leakage", "price_per_m2")
    assert leak.evidence["together_with"] == ["m2"]


def test_a_ratio_leaks_a_target_of_either_sign():
    size, profit = normals(2)
    profit[0] = 0
    data = {"size": 5 + size, "margin": profit / (5 + size), "y": profit}
    assert warnings_of(data)["leakage"].evidence["column"] == "margin"


def test_a_strong_predictor_is_no_leak():
    x, z, e = normals(3)
    assert not warnings_of({"x": x, "z": z, "y": 20 * x + z + e})


def test_a_rough_copy_needs_a_further_sign():
    y, z, e = normals(3)
    data = {"price": y, "z": z, "other": y + 0.2 * e, "price_2023": y + 0.2 * e}
    assert not warnings_of(data, "price ~ z + other")
    assert "leakage" in warnings_of(data, "price ~ z + price_2023")


def test_a_typo_is_named_by_its_line_and_blamed_on_nothing_else(write):
    x, e = normals(2, 200)
    y = 50 + 3 * x + e
    x[17] *= 100
    lines = ["Survey of 2024", "", "x,y", *(f"{a},{b}" for a, b in zip(x, y, strict=True))]
    found = warnings_of(write("\n".join(lines)))
    assert [row["row"] for row in found["influential_rows"].evidence["rows"]] == [21]
    assert not found.keys() & {"overfitting", "skewed_target"}
    assert list(warnings_of(planted("influential_rows", "y times 10"))) == ["influential_rows"]


def test_a_parabola_of_eleven_points():
    x = np.arange(4.0, 15)
    assert warnings_of({"x": x, "y": (x * (2.78 - 0.127 * x)).round(2)})["curvature"]


def test_a_table_of_frequencies_is_judged_as_its_repeats():
    x, e = normals(2, 20_000)
    rows = pl.DataFrame({"x": (2 * x).round(), "y": (3 * x + 2 * e).round()})
    counted = rows.group_by("x", "y").len("n").sort("x", "y")
    assert not warnings_of(counted, "y ~ x", counts="n")


def test_right_weights_leave_no_unequal_variance():
    data = planted("unequal_variance", "SD as x")
    assert not warnings_of(data | {"w": data["x"] ** -2}, weights="w")


def test_rows_sorted_by_the_target_are_not_autocorrelated():
    x, e = normals(2)
    assert not warnings_of(pl.DataFrame({"x": x, "y": x + e}).sort("y"))


def test_filled_columns_are_still_checked_for_collinearity():
    data = planted("collinearity", "r = 0.97")
    data["z"][0] = data["extra"][1] = np.nan
    terms = warnings_of(data, missing="fill")["collinearity"].evidence["terms"]
    assert sorted(terms) == ["extra", "z"]


def test_a_power_is_not_collinear_with_its_base():
    assert not warnings_of(planted("curvature", "square"), "y ~ x + x^2 + z + g")


def test_levels_spelled_alike():
    data = {"g": ["Norte", "norte", "Sur"] * 20, "y": normals(1, 60)[0]}
    assert warnings_of(data)["similar_levels"].evidence["levels"] == ["Norte", "norte"]


def test_the_manual_lists_every_finding():
    manual = (Path(__file__).parents[2] / "docs" / "validation.md").read_text(encoding="utf-8")
    assert set(re.findall(r"^\| `(\w+)` \| (?:warning|note)", manual, re.MULTILINE)) == set(
        WORDINGS
    )
