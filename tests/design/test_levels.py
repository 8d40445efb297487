"""Categories are summed by group. That must equal their dense columns, however the rows arrive."""

import numpy as np
import polars as pl
import pytest
from base import BASE, figures, flats
from exact import digits, least_squares
from hypothesis import given, settings
from hypothesis import strategies as st

import recta


@settings(max_examples=20)
@given(st.sampled_from(["area", "m2", "price"]), st.integers(7, 120), st.sampled_from([None, "w"]))
def test_levels_may_appear_in_any_batch(order, size, weights):
    table = flats(120).sort(order, descending=True).with_columns(pl.col("m2") + 1e7)
    formula = "price ~ m2*area + lift*area + age:lift"
    whole, cut = (
        recta.fit(data, formula, weights=weights) for data in (table, list(table.iter_slices(size)))
    )
    assert list(cut.coef) == list(whole.coef)
    np.testing.assert_allclose(figures(cut), figures(whole), rtol=1e-12)
    assert cut.cv.mse == pytest.approx(whole.cv.mse, rel=1e-9)


@pytest.mark.parametrize(("offset", "unit"), [(1.7e9, 1), (0, 1e160), (0, 1e-160)])
def test_an_interaction_is_exact_on_hard_numbers(offset, unit):
    table = flats(80).with_columns((pl.col("m2", "price") + offset) * unit)
    fit = recta.fit(list(table.iter_slices(30)), "price ~ m2*lift", weights="w")
    m2, lift, price, w = (table[name].to_numpy() for name in ("m2", "lift", "price", "w"))
    assert digits(figures(fit).T, least_squares([m2, lift * 1, m2 * lift], price, w)) > 12


def test_many_levels_match_the_within_estimator():
    random = np.random.default_rng(0)
    group, x = random.integers(0, 400, 6000), random.standard_normal(6000)
    y = 2 * x + np.sin(group) + random.standard_normal(6000)
    within = [v - (np.bincount(group, v) / np.bincount(group))[group] for v in (x, y)]
    fit = recta.fit({"g": group, "x": x, "y": y}, "y ~ x + C(g)", folds=0)
    assert fit.coef["x"] == pytest.approx(
        within[0] @ within[1] / (within[0] @ within[0]), rel=1e-12
    )
    assert (list(fit.coef)[1:3], fit.train.residual_df) == (["g[1]", "g[2]"], 5599)


@pytest.mark.parametrize(
    ("right", "names"),
    [
        ("g", "(Intercept) g[b] g[c]"),
        ('C(g, ref="b")', "(Intercept) g[a] g[c]"),
        ("g - 1", "g[a] g[b] g[c]"),
        ("x:g", "(Intercept) x:g[a] x:g[b] x:g[c]"),
        ("x + x:g", "(Intercept) x x:g[b] x:g[c]"),
        ("C(n)", "(Intercept) n[9] n[10]"),
        ("C(n, ref=10.0)", "(Intercept) n[2.5] n[9]"),
        ("flag", "(Intercept) flag[true]"),
        ("C(flag, ref=TRUE)", "(Intercept) flag[false]"),
    ],
)
def test_names_and_references(right, names):
    table = BASE | {"g": list("ccaabb"), "n": [10, 9, 2.5] * 2, "flag": [True, False] * 3}
    assert [c.term for c in recta.fit(table, f"y ~ {right}").coefficients] == names.split()


def test_an_unknown_reference_lists_the_levels():
    with pytest.raises(recta.RectaError, match=r"no level `norte`.*`Norte`, `Centro`"):
        recta.fit(flats(), 'price ~ C(area, ref="norte")')


def test_too_many_levels_are_refused():
    with pytest.raises(recta.RectaError, match="5,000 columns"):
        recta.fit({"g": np.arange(12_000) // 2, "y": np.arange(12_000)}, "y ~ C(g)")


def test_a_category_whose_words_come_in_a_later_file(tmp_path):
    (tmp_path / "a.csv").write_text("g,y\n1,3\n2,5\n1,4\n2,6\n")
    (tmp_path / "b.csv").write_text("g,y\nA,13\n2,7\nA,14\n")
    assert recta.fit(tmp_path, "y ~ C(g)").coef == pytest.approx({"g[2]": 2.5, "g[A]": 10})
    assert recta.fit(tmp_path, "y ~ 1", by="g").table()["n"].to_list() == [2, 3, 2]


def test_codes_too_long_for_a_number_stay_apart(write):
    rows = (f"2100041845020005133{i % 2},{i}\n" for i in range(6))
    fit = recta.fit(write("g,y\n" + "".join(rows)), "y ~ C(g)")
    assert fit.coef == pytest.approx({"g[21000418450200051331]": 1})
