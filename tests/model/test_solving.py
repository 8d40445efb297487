"""`predict --solve`: from a reading back to the x that gives it."""

import json

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from scipy import optimize, stats

import recta
from recta.cli import main

X = np.array([0.5, 1, 2, 5, 10, 20, 50, 100])
NOISE = np.array([0.3, -0.9, 1.1, -0.2, 0.7, -1.2, 0.1, 0.5])
Y = 0.02 + 0.31 * X * (1 + 0.02 * NOISE)


def answer(fit, **case):
    return fit.predict({name: [value] for name, value in case.items()}, solve="x").row(
        0, named=True
    )


def test_a_line_has_fiellers_limits():
    n, slope, level = len(X), *np.polyfit(X, Y, 1)
    sxx, reading = np.square(X - X.mean()).sum(), 4.0
    ts = stats.t.ppf(0.975, n - 2) * np.sqrt(np.square(Y - level - slope * X).sum() / (n - 2))
    g, gap = (ts / slope) ** 2 / sxx, (reading - level) / slope - X.mean()
    reach = ts / slope * np.sqrt(gap**2 / sxx + (1 - g) * (1 + 1 / n))
    found = answer(recta.fit({"x": X, "y": Y}, "y ~ x"), y=reading)
    wanted = X.mean() + np.array([gap, (gap - reach) / (1 - g), (gap + reach) / (1 - g)])
    assert [found["estimate"], found["lower"], found["upper"]] == pytest.approx(wanted, rel=1e-11)
    assert found["note"] is None


@pytest.mark.parametrize("weights", ["1/x^2", "1/y"])
def test_a_weighted_curve_against_statsmodels(weights):
    reading, by_x = 0.9, "x" in weights
    peer = sm.WLS(Y, np.vander(X, 3), 1 / X**2 if by_x else 1 / Y).fit()

    def curve(x, side):
        at = peer.get_prediction([[x * x, x, 1]], weights=1 / x**2 if by_x else 1 / reading)
        return at.summary_frame()[side].item() - reading

    sides = ("mean", "obs_ci_upper", "obs_ci_lower")
    wanted = [optimize.brentq(curve, 0.5, 10, (side,), xtol=1e-14) for side in sides]
    found = answer(recta.fit({"x": X, "y": Y}, "y ~ x + x^2", weights=weights), y=reading)
    assert [found["estimate"], found["lower"], found["upper"]] == pytest.approx(wanted, rel=1e-9)


def test_a_falling_curve_on_log_scales_with_another_predictor():
    g = ["a", "b"] * 4
    fit = recta.fit({"x": X, "y": np.tile([1, 3], 4) / Y, "g": g}, "log(y) ~ log(x) + g")
    found = fit.predict({"y": [0.5, 900.0, 0.5, -1.0], "g": ["b", "a", "q", "a"]}, solve="x")
    for solved, shown in (("estimate", "median"), ("lower", "lower"), ("upper", "upper")):
        again = fit.predict({"x": found[solved][:2], "g": ["b", "a"]})
        assert again[shown].to_list() == pytest.approx([0.5, 900], rel=1e-10)
    assert found["estimate"][2:].to_list() == [None, None]
    assert found["note"][0] is None
    for note, cause in zip(
        found["note"][1:], ["extrapolation", "never saw", "no value"], strict=True
    ):
        assert cause in note


def test_no_solution_and_two():
    x = np.arange(9.0)
    fit = recta.fit({"x": x, "y": 20 - (x - 3) ** 2}, "y ~ x + x^2")
    with pytest.raises(recta.RectaError, match="more than one `x` gives this `y`: 1 and 5"):
        answer(fit, y=16)
    with pytest.raises(recta.RectaError, match=r"no `x` gives this `y`.* from -5 to 20"):
        answer(fit, y=21)
    assert answer(fit, y=4)["estimate"] == pytest.approx(7)  # its twin, −1, is outside the range


def test_past_the_top_standard_only_the_near_side_of_a_parabola_counts():
    fit = recta.fit({"x": X, "y": X - X**2 / 1000 + NOISE / 100}, "y ~ x + x^2")
    assert answer(fit, y=96)["estimate"] == pytest.approx(107.57, abs=0.05)


def test_a_step_is_no_solution_and_a_doubtful_slope_has_no_limits():
    with pytest.raises(recta.RectaError, match="no `x` gives"):
        answer(recta.fit({"x": X, "y": X + 100 * (X > 7)}, "y ~ x + I(x > 7)"), y=50)
    found = answer(recta.fit({"x": X, "y": NOISE}, "y ~ x"), y=0.1)
    assert (found["lower"], found["upper"]) == (None, None) and "no end" in found["note"]


def test_the_command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    fit = recta.fit({"x": X, "y": Y, "g": ["a", "b"] * 4}, "y ~ x + g", weights="1/x^2")
    fit.save("m.json")
    command = ["predict", "m.json", "--solve"]
    assert main([*command, "x", "--at", "y=4", "g=a", "--at", "y=9", "--json"]) == 0
    wanted = fit.predict(pl.DataFrame({"y": [4.0, 9.0], "g": "a"}), solve="x")[:, 2:].to_dicts()
    assert json.loads(capsys.readouterr().out) == [pytest.approx(row) for row in wanted]
    for words, cause in {
        "g --at y=4 x=1": "`g` is a category",
        "x --at g=a": "give `y` and `g`",
        "x --at y=4 g=a --confidence": "cannot be used with",
    }.items():
        assert main([*command, *words.split()]) == 1
        assert cause in capsys.readouterr().err
