"""Advice is tried before it is given, and findings are few, merged and in order."""

import pickle

import numpy as np
import polars as pl
import pytest
import simulation

import recta
from recta.fitting.advice.changes import Change

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def planted(code, way):
    return simulation.PLANTED[code][way](simulation.generator(code, way, 0))


def found(fit):
    return {finding.code: finding for finding in fit.findings}


def own_rmse(fit):
    return (fit.original or fit.cv).rmse


@pytest.mark.parametrize(
    ("code", "way", "options"),
    [
        ("curvature", "square", {}),
        ("curvature", "sine", {"method": "ridge", "alpha": 1}),
        ("curvature", "square", {"cluster": "firm"}),
        ("skewed_target", "log-normal, strong signal", {"seed": 5}),
    ],
)
def test_the_figures_of_a_trial_are_those_of_the_advised_fit(code, way, options):
    data = planted(code, way) | {"firm": np.arange(500) // 5}
    fit = recta.fit(data, "y ~ x + z", **options)
    advice = found(fit)[code].evidence["advice"]
    assert advice["error_before"] == pytest.approx(own_rmse(fit))
    assert advice["error"] == pytest.approx(own_rmse(recta.fit(data, advice["formula"], **options)))
    assert advice["formula"] in found(pickle.loads(pickle.dumps(fit)))[code].message


def test_leave_one_out_is_advised_too():
    fit = recta.fit(planted("curvature", "square"), "y ~ x + z", folds=500)
    assert found(fit)["curvature"].evidence["advice"]["formula"] == "y ~ x + z + x^2"


def test_the_test_rows_take_no_part_in_a_trial():
    fit = recta.fit(planted("curvature", "square"), "y ~ x + z", test_size=0.3)
    assert found(fit)["curvature"].evidence["advice"]["rows"] == fit.train.n


def test_a_quantile_is_advised_by_its_pinball_loss():
    fit = recta.fit(planted("curvature", "square"), "y ~ x + z", quantile=0.8, folds=5)
    curvature = found(fit)["curvature"]
    assert curvature.evidence["advice"]["error_before"] == pytest.approx(fit.pinball.loss)
    assert "pinball loss" in curvature.message


def test_a_log_that_does_not_help_is_no_warning():
    skew = found(recta.fit(planted("skewed_target", "log-normal, weak signal"), "y ~ ."))
    assert skew["skewed_target"].severity == "note"
    assert "advice" not in skew["skewed_target"].evidence


def test_what_one_change_cures_is_one_warning():
    fit = recta.fit(planted("skewed_target", "log-normal, strong signal"), "y ~ .")
    causes = {code: one.evidence.get("cause") for code, one in found(fit).items()}
    assert fit.findings[0].code == causes["curvature"] == causes["unequal_variance"]
    assert "has a curve" in fit.text(full=True) and "has a curve" not in str(fit)


def test_three_warnings_are_shown_and_the_rest_counted():
    data = pl.DataFrame(planted("rare_levels", "three rows")).with_columns(
        leak=pl.col("y") + 0.01 * pl.col("z").shift(fill_value=0),
        near=pl.col("x") + 0.01 * pl.col("z").reverse(),
        z=pl.when(pl.int_range(500) % 5 > 0).then("z"),
    )
    fit = recta.fit(data, "y ~ x + z + g + near + leak")
    warned = [f.code for f in fit.findings if f.severity == "warning" and "cause" not in f.evidence]
    assert warned[0] == "leakage" and len(warned) > 3
    assert str(fit).count("\n! ") == 3 and f"--full shows {len(warned) - 3} more" in str(fit)


@pytest.mark.parametrize(
    ("name", "is_code"), [("zip", True), ("CodigoPostal", True), ("m2", False)]
)
def test_a_postcode_that_entered_as_a_number_is_named(name, is_code):
    random = np.random.default_rng(0)
    place = random.integers(40, size=600)
    data = {name: 28_000 + place, "y": random.normal(0, 3, 40)[place] + random.normal(size=600)}
    finding = found(recta.fit(data, f"y ~ {name}")).get("code_as_number")
    assert bool(finding) == is_code
    assert not finding or finding.evidence["advice"]["formula"] == f"y ~ C({name})"


def test_checks_do_not_take_a_cluster_for_many_rows():
    def warnings(seed, **options):
        random, firm = np.random.default_rng(seed), np.arange(30).repeat(40)
        x = random.normal(size=30)[firm] + 0.2 * random.normal(size=1200)
        y = x + random.normal(size=30)[firm] + 0.5 * random.normal(size=1200)
        fit = recta.fit({"firm": firm, "x": x, "y": y}, "y ~ x", folds=0, **options)
        return {"curvature", "unequal_variance", "autocorrelation", "heavy_tails"} & {*found(fit)}

    assert all(warnings(seed) for seed in range(3))
    assert sum(bool(warnings(seed, cluster="firm")) for seed in range(10)) <= 1


def test_a_random_walk_has_no_seasons():
    days = np.datetime64("2020-01-01") + np.arange(1200).astype("m8[D]")
    walk = np.random.default_rng(0).normal(size=1200).cumsum()
    assert "seasonality" not in found(recta.fit({"day": days, "y": walk}, "y ~ day"))


def test_robust_errors_are_printed_beside_the_textbook_s():
    fit = recta.fit(data := planted("unequal_variance", "SD as x"), "y ~ x + z")
    robust = recta.fit(data, "y ~ x + z", se="hc3")
    ours, theirs = (
        next(line.split() for line in str(one).splitlines() if line.startswith("  z "))
        for one in (fit, robust)
    )
    assert ours[2:6] == [theirs[2], *theirs[4:]]
    assert fit.table("terms")["robust_p_value"].to_list() == pytest.approx(
        robust.table("terms")["p_value"].to_list()
    )


@pytest.mark.parametrize(
    ("text", "change", "changed"),
    [
        ("y ~ a + x + b", Change(added="C(x)", removed=("x",)), "y ~ a + C(x) + b"),
        ("y~.", Change(added="C(x)", removed=("x",)), "y ~ . - x + C(x)"),
        ("y ~ a*b - 1", Change(target="log(y)"), "log(y) ~ a*b - 1"),
        ("y ~ x", Change(removed=("x",)), "y ~ 1"),
    ],
)
def test_a_change_edits_the_formula_as_it_was_typed(text, change, changed):
    assert change.formula(text) == changed


@pytest.mark.parametrize("folds", [None, 0])
def test_a_log_that_only_tames_a_mistyped_row_is_not_advised(folds):
    random = np.random.default_rng(3)
    height = random.normal(170, 9, 200)
    weight = np.exp(0.016 * height + 1.45 + random.normal(0, 0.13, 200))
    height[11], weight[11] = weight[11], height[11]
    fit = recta.fit({"weight": weight, "height": height}, "weight ~ height", folds=folds)
    assert found(fit)["skewed_target"].evidence["tried_in_vain"] == 1
    assert fit.findings[0].code == "influential_rows"
