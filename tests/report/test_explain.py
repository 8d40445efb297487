import json
from xml.etree import ElementTree

import pytest
from fit_cases import NAMES, fitted

import recta
from recta.cli import main

BASE = {"x": [1, 2, 3, 4, 5, 6], "y": [3, 5, 4, 8, 9, 13], "z": [2, 1, 4, 3, 7, 5]}


def explained(formula, data=BASE, **options):
    return " ".join(recta.fit(data, formula, **options).explain().text().split())


def test_one_predictor_is_worked_from_the_sums():
    text = explained("y ~ x")
    for step in [
        "∂S / ∂b = −2 Σx·(y − a − b·x) = 0",
        "n = 6 Σx = 21 Σy = 42 Σx² = 91 Σxy = 180",
        "⎡ 6 21⎤ ⎡a⎤ = ⎡ 42⎤ ⎣21 91⎦ ⎣b⎦ ⎣180⎦",
        "b = cov(x, y) / var(x) = 5.5 / 2.916667 = 1.885714",
        "a = ȳ − b·x̄ = 7 − 1.885714 · 3.5 = 0.4",
        "MSE = Σ(y − ŷ)² / n = 7.771429 / 6 = 1.295238",
        "1 − 7.771429 / 70 = 0.88898",
    ]:
        assert step in text


def test_several_predictors_are_worked_with_matrices():
    text = explained("y ~ x + z")
    for step in ["⎡1 1 2⎤", "∇J = Xᵀ(Xw − y)", "⎡ 6 21 22⎤", "⎣22 93 104⎦ ⎣179⎦"]:
        assert step in text


def test_weights_enter_every_sum():
    text = explained("y ~ x", BASE | {"w": [2, 1, 3, 1, 2, 1]}, weights="w")
    assert "Σp = 10 Σp·x = 33" in text and "= 1.816092" in text


def test_without_an_intercept_there_are_no_ones_and_r2_is_uncentred():
    text = explained("y ~ x - 1", BASE | {"y": [21, 19, 22, 20, 23, 21]})
    assert "[91] w = [446]" in text and "Σy² = 1 − 470.1099 / 2,656 = 0.823001" in text


def test_sums_beyond_a_float_are_still_written():
    assert "e+321" in explained("y ~ x", BASE | {"x": [x * 1e160 for x in BASE["x"]]})


def test_numbers_follow_the_language():
    assert "1,885714" in recta.fit(BASE, "y ~ x").explain().text("es")


@pytest.mark.parametrize("name", NAMES)
def test_every_fit_is_explained_in_sound_mathml(name):
    steps = fitted(name).explain().to_dict()
    formulas = [part["mathml"] for step in steps for part in step["parts"] if "mathml" in part]
    tree = ElementTree.fromstring(f"<p>{''.join(formulas)}</p>")
    assert all(len(node) == 2 for tag in ("mfrac", "msup", "msub") for node in tree.iter(tag))
    assert steps[-1]["title"] == "How well it fits"


def test_the_command_cuts_wide_matrices_short_unless_asked(capsys):
    def printed(*options):
        assert main(["explain", "diabetes", "Y ~ .", *options]) == 0
        return capsys.readouterr().out

    assert "⋱" in printed() and "⋮" not in printed("--full")
    assert json.loads(printed("--json"))[0]["title"] == "The column of ones"
