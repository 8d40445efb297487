"""New rows are read as the training rows were, or refused. They are never read otherwise."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import recta


@pytest.fixture
def trained(write, tmp_path):
    def trained(content, formula="y ~ x"):
        recta.fit(write(content, "old.csv"), formula).save(tmp_path / "model.json")
        return recta.load(tmp_path / "model.json")

    return trained


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("x;y\n1,5;3\n2,5;5\n4;8\n", "x,y\n2.125,4\n"),
        ("x,y\n1.5,3\n2.5,5\n4,8\n", "x;y\n2.125;4\n"),
        ("x,y\n1500,3\n2500,5\n4000,8\n", "x;y\n2.125;4\n"),
    ],
)
def test_a_learnt_mark_does_not_settle_another_kind_of_file(trained, write, old, new):
    for use in (trained(old).predict, trained(old).update):
        with pytest.raises(recta.RectaError, match=r"`2.125` in row 2.*--decimal"):
            use(write(new))
    assert trained(old).update(write(new), decimal=".").fitted.model.profile.ranges["x"][1] >= 4


def test_a_learnt_mark_settles_the_same_kind_of_file(trained, write):
    fit = trained("x;y\n1,5;3\n2,5;5\n4;8\n")
    assert fit.predict(write("x;z\n2.125;1\n"))["prediction"][0] == approx(4250)
    assert fit.predict({"x": "2,125"})["prediction"][0] == approx(4.25)
    with pytest.raises(recta.RectaError, match="--decimal"):
        fit.predict({"x": "2.125"})


def test_percentages_and_plain_numbers_are_not_mixed(trained, write):
    percents, plain = trained("x,y\n1%,1\n2%,2\n4%,4\n"), trained("x,y\n1,1\n2,2\n4,4\n")
    assert percents.predict(write("x\n3%\n0.03\n"))["prediction"].to_list() == approx([3, 3])
    for fit, cell in ((percents, "3"), (plain, "3%")):
        with pytest.raises(recta.RectaError, match=f"`{cell}` in row 2.*percentages"):
            fit.update(write(f"x,y\n{cell},3\n"))


def test_na_stays_a_level(trained, write):
    fit = trained("g,x,y\nEU,1,3\nEU,2,4\nNA,1,7\nNA,3,9\n", "y ~ g + x")
    new = fit.predict(write("g,x\nNA,2\nNA,NA\n"))
    assert new["prediction"].to_list() == [approx(8), None]
    assert new["note"][1] == "`x` is missing"


def test_na_stays_missing(trained, write):
    fit = trained("g,x,y\nsur,1,3\nsur,2,4\neste,1,7\neste,3,9\nNA,NA,1\n", "y ~ g + x")
    assert fit.update(write("g,x,y\nNA,2,50\nsur,5,7\n")).coef == approx({"g[sur]": -4, "x": 1})


def test_levels_arrive_in_other_types():
    table = pd.DataFrame(
        {"g": pd.Categorical([5.0, 5, 7, 7, 5]), "on": [True, False, True, False, True]}
    )
    table["y"] = [2.0, 1, 4, 3, 2]
    fit = recta.fit(table, "y ~ g + on")
    assert fit.predict({"g": 7.0, "on": 1.0})["prediction"][0] == approx(4)
    assert fit.predict(np.array([[7.0, 0.0]]))["prediction"][0] == approx(3)
    assert fit.predict(table.iloc[2])["prediction"][0] == approx(4)


@pytest.mark.parametrize("options", [{"method": "lad"}, {"method": "ridge", "alpha": 0.01}])
def test_intervals_from_few_residuals_still_cover(options):
    random, covered = np.random.default_rng(5), []
    for _ in range(60):
        x = random.uniform(size=510)
        y = 2 * x + random.normal(size=510)
        new = recta.fit(x[:10], y[:10], **options).predict(x[10:])
        covered.append((new["lower"].to_numpy() < y[10:]) & (y[10:] < new["upper"].to_numpy()))
    assert 0.92 < np.mean(covered) < 0.985
