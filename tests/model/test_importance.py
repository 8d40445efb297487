from itertools import combinations
from math import comb

import numpy as np
import pytest

import recta

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def table(width=3, n=120):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(width, n)) + rng.normal(size=n)
    data = {f"x{j}": x for j, x in enumerate(X)}
    data |= {"g": rng.choice(list("abc"), n), "w": rng.uniform(0.5, 3, n)}
    return data | {"y": rng.normal(size=width) @ X + 2 * (data["g"] == "b") + rng.normal(size=n)}


def shapley(blocks, y, weights=None, intercept=True):
    """Each block's gain in explained variance, averaged over all that could precede it."""
    root = np.ones(len(y)) if weights is None else np.sqrt(weights)

    def rss(names):
        X = np.column_stack([np.full(len(y), intercept), *(blocks[name] for name in names)])
        X = X * root[:, None]
        return np.square(y * root - X @ np.linalg.lstsq(X, y * root)[0]).sum()

    sizes = range(len(blocks) + 1)
    left = {frozenset(s): rss(s) for size in sizes for s in combinations(blocks, size)}
    gains = {
        name: sum(
            (left[s] - left[s | {name}]) / comb(len(blocks) - 1, len(s))
            for s in left
            if name not in s
        )
        for name in blocks
    }
    return {name: gain / sum(gains.values()) for name, gain in gains.items()}


def shares(fit):
    return {" ".join(found.terms): found.share for found in fit.importance}


@pytest.mark.parametrize("weights", [None, "w"])
def test_shares_are_shapley_values(weights):
    data = table()
    blocks = {name: data[name] for name in ("x0", "x1", "x2")}
    blocks["g"] = data["g"][:, None] == ["b", "c"]
    found = shares(recta.fit(data, "y ~ x0 + x1 + g + x2", weights=weights))
    assert found == pytest.approx(shapley(blocks, data["y"], data.get(weights)), rel=1e-9)
    assert list(found.values()) == sorted(found.values(), reverse=True)


def test_without_an_intercept():
    data = table()
    expected = shapley({name: data[name] for name in ("x0", "w")}, data["y"], intercept=False)
    assert shares(recta.fit(data, "y ~ x0 + w - 1")) == pytest.approx(expected, rel=1e-9)


def test_levels_in_place_of_the_intercept_take_no_credit_for_the_mean():
    data = table()
    data["y"] += 100
    expected = shares(recta.fit(data, "y ~ x0 + g"))
    assert shares(recta.fit(data, "y ~ x0 + g - 1")) == pytest.approx(expected, rel=1e-9)


def test_many_terms_are_averaged_over_a_sample_of_orders():
    data = table(13, 40)
    names = [f"x{j}" for j in range(13)]
    expected = shapley({name: data[name] for name in names}, data["y"])
    assert shares(recta.fit(data, y="y", x=names)) == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("noise", [0, 0.01])
def test_copies_are_judged_together(noise):
    data = table()
    data["copy"] = 2 * data["x0"] + noise * data["x2"]
    blocks = {"x0 copy": np.column_stack([data["x0"], data["copy"]]), "x1": data["x1"]}
    found = shares(recta.fit(data, "y ~ x0 + x1 + copy"))
    assert found == pytest.approx(shapley(blocks, data["y"]), rel=1e-9)


def test_the_origin_of_x_does_not_move_shares_between_its_terms():
    data = table()
    moved = data | {"x0": data["x0"] + 2000}
    near, far = (shares(recta.fit(rows, "y ~ x0 * g + x0^2 + x1")) for rows in (data, moved))
    assert far == pytest.approx(near, rel=1e-6)


def test_a_constant_column_has_no_share():
    fit = recta.fit(table() | {"k": np.full(120, 3.0)}, "y ~ x0 + k")
    assert shares(fit) == pytest.approx({"x0": 1, "k": 0})


@pytest.mark.parametrize("method", ["ridge", "lasso", "elastic-net", "lars"])
def test_importance_means_one_thing_for_every_method(method):
    plain = recta.fit("diabetes", y="Y")
    barely = recta.fit("diabetes", y="Y", method=method, alpha=1e-9)
    assert [found.terms[0] for found in barely.importance[:3]] == ["bmi", "s5", "bp"]
    assert shares(barely) == pytest.approx(shares(plain), abs=1e-6)


def test_a_term_that_the_penalty_removed_has_no_share():
    fit = recta.fit("diabetes", y="Y", method="lasso", alpha=5)
    assert set(shares(fit)) == {name for name, slope in fit.coef.items() if slope}


def test_importance_with_more_columns_than_rows():
    X = np.random.default_rng(0).normal(size=(40, 60))
    fit = recta.fit(X, 9 * X[:, 55] + 5 * X[:, 2], method="lasso", alpha=0.3, folds=0)
    assert [found.terms for found in fit.importance[:2]] == [["x56"], ["x3"]]


def test_standardised_coefficients_are_those_of_standardised_columns():
    data = {name: table()[name] for name in ("x0", "x1", "y")}
    scaled = recta.fit(
        {name: values / values.std() for name, values in data.items()}, "y ~ x0 + x1"
    )
    found = recta.fit(data, "y ~ x0 + x1").table()["standardised"][1:].to_list()
    assert found == pytest.approx(list(scaled.coef.values()), rel=1e-10)
