"""Weights, robust errors and term tests at their edges. tests/reference has the ordinary cases."""

import json
import math

import numpy as np
import pytest

import recta
from recta.errors import RectaError

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

BASE = {"x": [1, 2, 3, 4, 5, 6], "y": [3, 5, 4, 8, 9, 13], "z": [2, 1, 4, 3, 7, 5]}


def column(fit, key, table="coefficients"):
    return fit.table(table)[key].to_list()


def ten_places(expected):
    return [value and pytest.approx(value, abs=1e-10) for value in expected]


def finding(fit, code):
    (found,) = (f for f in fit.findings if f.code == code)
    return found


def test_rows_of_zero_weight_spend_no_degrees_of_freedom():
    fit = recta.fit(BASE | {"w": [1, 2, 1, 0, 3, 0]}, "y ~ x", weights="w")
    assert column(fit, "estimate") == ten_places([1.4918032787, 1.4590163934])
    assert column(fit, "std_error") == ten_places([1.2843506417, 0.3523636928])
    assert (fit.train.n, fit.train.residual_df) == (4, 2)


@pytest.mark.parametrize(
    ("kind", "errors"),
    [("counts", [1.0016336240, 0.2726101431]), ("weights", [1.4165238556, 0.3855289616])],
)
def test_counts_are_not_precisions(kind, errors):
    fit = recta.fit(BASE | {"w": [2, 1, 3, 1, 2, 1]}, "y ~ x", **{kind: "w"})
    assert column(fit, "estimate") == ten_places([0.2068965517, 1.8160919540])
    assert column(fit, "std_error") == ten_places(errors)


@pytest.mark.parametrize("kind", ["weights", "counts"])
def test_a_negative_weight_is_refused_by_row(kind):
    with pytest.raises(RectaError, match="row 3"):
        recta.fit(BASE | {"w": [1, 2, -1, 1, 1, 1]}, "y ~ x", **{kind: "w"})


def test_leverage_1_costs_only_its_own_coefficient_an_error():
    fit = recta.fit(BASE | {"d": [0, 0, 0, 0, 0, 1]}, "y ~ x + d", se="hc3")
    assert column(fit, "estimate") == ten_places([1.3, 1.5, 2.7])
    assert column(fit, "std_error") == ten_places([0.8139410298, 0.2, None])
    assert column(fit, "f_statistic", "terms") == ten_places([56.25, None])
    named = finding(fit, "full_leverage").evidence
    assert ([row["row"] for row in named["rows"]], named["terms"]) == ([6], ["d"])


def test_a_cluster_says_nothing_of_the_error_of_its_own_mean():
    fit = recta.fit(BASE | {"g": list("aabbcc")}, "y ~ g", cluster="g")
    assert column(fit, "std_error") == column(fit, "p_value") == [None] * 3
    assert finding(fit, "no_robust_error").evidence["terms"] == ["(Intercept)", "g[b]", "g[c]"]


def test_two_clusters_test_one_coefficient_at_a_time():
    fit = recta.fit(BASE | {"g": list("ababab")}, "y ~ x + z", cluster="g")
    squares = [t * t for t in column(fit, "statistic")[1:]]
    assert column(fit, "f_statistic", "terms") == pytest.approx(squares, rel=1e-9)
    assert fit.train.f_statistic is None
    assert finding(fit, "few_clusters").evidence == {"clusters": 2, "slopes": 2}


@pytest.mark.parametrize("options", [{}, {"se": "hc3"}, {"cluster": "z"}])
def test_a_sum_of_squares_is_what_the_residuals_gain_without_the_term(options):
    def rss(formula):
        return 6 * recta.fit(BASE, formula).train.mse

    expected = [rss("y ~ z") - rss("y ~ x + z"), rss("y ~ x") - rss("y ~ x + z")]
    fit = recta.fit(BASE, "y ~ x + z", **options)
    assert column(fit, "sum_of_squares", "terms") == pytest.approx(expected, rel=1e-10)


def test_levels_in_place_of_the_intercept_do_not_inflate_a_variance():
    data = BASE | {"x": np.add(BASE["x"], 1000), "g": list("ababab")}
    usual, by_level = (recta.fit(data, formula) for formula in ("y ~ x + g", "y ~ x + g - 1"))
    assert column(by_level, "vif", "terms") == pytest.approx(column(usual, "vif", "terms"))


RANDOM = np.random.default_rng(0)
WIDE = {name: RANDOM.normal(size=40) for name in "xzy"} | {
    "g": RANDOM.choice(list("abc"), 40),
    "site": np.arange(40) // 2,
    "w": RANDOM.integers(1, 4, 40),
}
ERRORS = [{}, *({"se": f"hc{k}"} for k in range(4)), {"cluster": "site"}]


@pytest.mark.parametrize("options", [{}, {"se": "hc3"}, {"cluster": "site"}], ids=str)
@pytest.mark.parametrize(
    ("of_x", "of_y"), [(1e160, 1e160), (1e-160, 1e-160), (1e160, 1), (1, 1e-160)]
)
def test_units_change_no_test(of_x, of_y, options):
    scaled = WIDE | {"x": WIDE["x"] * of_x, "y": WIDE["y"] * of_y}
    plain, far = (recta.fit(data, "y ~ x * g + z", folds=3, **options) for data in (WIDE, scaled))
    for table, keys in {
        "coefficients": ["statistic", "p_value", "standardised"],
        "terms": ["f_statistic", "vif", "share"],
        "model": ["r2", "f_statistic", "cv_r2"],
        "rows": ["leverage", "studentised", "cooks_distance"],
    }.items():
        theirs, ours = (fit.table(table).select(keys).to_numpy() for fit in (plain, far))
        assert ours == pytest.approx(theirs, rel=1e-8, nan_ok=True), table


TESTS = {"statistic", "p_value", "f_statistic", "f_p_value"}
BOUNDS = {"std_error", "conf_low", "conf_high"}
LIKELIHOOD = {"log_likelihood", "aic", "bic"}
SHARES = {"r2", "adj_r2", "r2_sd", "share", "standardised"}
SQUARES = {"mse", "mse_sd", "baseline_mse", "sum_of_squares"}
#: Each table's formula, the finding that gives the reason, and all that it leaves undefined.
UNDEFINED = {
    "constant target": (
        WIDE | {"y": np.full(40, 0.1)},
        "y ~ x + g",
        "constant_target",
        TESTS | LIKELIHOOD | SHARES,
    ),
    "perfect fit": (
        WIDE | {"y": 1 + 2 * WIDE["site"]},
        "y ~ site + g",
        "perfect_fit",
        TESTS | LIKELIHOOD,
    ),
    "no residual df": (
        {name: values[:3] for name, values in WIDE.items()} | {"w": [1, 1, 1]},
        "y ~ x + z",
        "no_residual_df",
        TESTS | BOUNDS | LIKELIHOOD | {"adj_r2", "residual_sd"},
    ),
    "intercept only": (WIDE, "y ~ 1", "intercept_only", {"f_statistic", "f_p_value"}),
    "huge": (WIDE | {"y": WIDE["y"] * 1e160}, "y ~ x + g", "squares_out_of_range", SQUARES),
    "tiny": (WIDE | {"y": WIDE["y"] * 1e-160}, "y ~ x + g", "squares_out_of_range", SQUARES),
}


def undefined_in(fit):
    """The keys that are null, once every form of the result has been made without a NaN."""
    record = json.loads(json.dumps(fit.to_dict(), allow_nan=False))
    assert "nan" not in fit.text(full=True).split()
    for frame in (fit.table("rows"), fit.predict(WIDE, confidence=True)):
        assert all(math.isfinite(v) for row in frame.rows() for v in row if isinstance(v, float))
    del record["coefficients"][0]["standardised"]
    parts = [*record["coefficients"], *record["terms"], record["train"], record["cv"] or {}]
    optional = {"within_r2", "robust_std_error", "robust_p_value", "by", "later_rows"}
    return {key for part in parts for key, value in part.items() if value is None} - optional


@pytest.mark.parametrize(
    "options", [*ERRORS, {"weights": "w", "se": "hc2"}, {"counts": "w", "cluster": "site"}], ids=str
)
@pytest.mark.parametrize("case", UNDEFINED)
def test_what_is_undefined_is_null_with_its_reason(case, options):
    data, formula, code, expected = UNDEFINED[case]
    fit = recta.fit(data, formula, folds=3, **options)
    assert undefined_in(fit) == expected
    assert finding(fit, code).message


def test_a_penalty_that_leaves_a_fraction_of_a_degree_of_freedom():
    data = {name: values[:3] for name, values in BASE.items()}
    fit = recta.fit(data, "y ~ x + z", method="ridge", alpha=1e-5)
    assert 0 < fit.train.residual_df < 0.01
    assert column(fit, "conf_low") == [None] * 3


def test_one_cluster():
    fit = recta.fit(WIDE | {"site": ["here"] * 40}, "y ~ x + g", cluster="site")
    assert undefined_in(fit) == TESTS | BOUNDS
    assert "single cluster" in finding(fit, "few_clusters").message


def test_held_out_rows_with_one_value_of_the_target():
    fit = recta.fit(BASE, "y ~ x", test_size=0.1, folds=0)
    assert fit.test.r2 is None
    assert finding(fit, "constant_held_out").evidence == {"by_folds": False}
    assert finding(recta.fit(BASE, "y ~ x"), "constant_held_out").evidence == {"by_folds": True}


@pytest.mark.parametrize("options", [{"method": "lad"}, {"method": "deming", "variance_ratio": 9}])
def test_copies_of_a_row_in_one_cluster_add_no_precision(options):
    x, e = np.random.default_rng(0).normal(size=(2, 400))
    copies = {"x": x.repeat(5), "y": (x + e).repeat(5), "g": np.arange(400).repeat(5)}
    fit = recta.fit(copies, "y ~ x", folds=0, cluster="g", **options)
    naive = recta.fit(copies, "y ~ x", folds=0, **options)
    ratio = fit.coefficients[1].std_error / naive.coefficients[1].std_error
    assert ratio == pytest.approx(math.sqrt(5), rel=0.01)
    assert "robust to the 400 clusters" in str(fit)


def test_clustered_deming_errors_follow_leaving_each_cluster_out(tmp_path):
    random, g = np.random.default_rng(1), np.arange(60).repeat(4)
    x, e = random.normal(size=(2, 60))[:, g] + random.normal(size=(2, 240)) / 2
    slopes = []
    for kept in (g != out for out in range(60)):
        axis = np.linalg.eigh(np.cov(x[kept], (2 * x + e)[kept]))[1][:, -1]
        slopes.append(axis[1] / axis[0])
    fit = recta.fit({"x": x, "y": 2 * x + e, "g": g}, "y ~ x", method="deming", cluster="g")
    slope = fit.coefficients[1]
    assert slope.std_error == pytest.approx(np.std(slopes) * math.sqrt(59), rel=0.05)
    assert (slope.conf_high - slope.estimate) / slope.std_error == pytest.approx(2.000995)  # t, 59
    fit.save(tmp_path / "m.json")
    assert recta.load(tmp_path / "m.json").coefficients == fit.coefficients


@pytest.mark.parametrize("method", ["lad", "deming"])
def test_one_cluster_gives_other_methods_no_errors(method):
    fit = recta.fit(BASE | {"g": [1] * 6}, "y ~ x", method=method, cluster="g")
    assert [c.std_error for c in fit.coefficients] == [None, None]
    assert "single cluster" in str(fit)
