import numpy as np
import pandas as pd
import pytest

import recta
from recta.errors import RectaError

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

FORMULAS = ["y ~ x", "y ~ x + z", "y ~ z + u"]


def table(n=60):
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(n, 4)), columns=list("xzuy"))
    return data.assign(y=data.y + data.x + data.z)


def test_every_formula_gets_the_same_rows_and_folds():
    data = table()
    data.loc[::7, "z"] = data.loc[3, "u"] = np.nan
    compared = recta.compare(data, FORMULAS)
    alone = [recta.fit(data.dropna(), formula).cv.rmse for formula in FORMULAS]
    assert compared.table()["cv_rmse"].to_list() == pytest.approx(alone, rel=1e-12)
    assert compared.best.formula == "y ~ x + z"
    assert set(recta.compare(data, FORMULAS, missing="fill").table()["n"]) == {60}


@pytest.mark.parametrize("scale", [1, 1e160, 1e-170])
def test_the_error_of_a_gap_comes_from_the_folds_in_pairs(scale):
    data = table()
    worse, best = (recta.fit(data, formula).cv.fold_rmse for formula in FORMULAS[:2])
    expected = np.subtract(worse, best).std(ddof=1) / np.sqrt(10)
    first, second = recta.compare(data * scale, FORMULAS[:2]).table()["gap_std_error"]
    assert (first / scale, second) == (pytest.approx(expected, rel=1e-9), None)


def test_only_nested_neighbours_get_an_f_test():
    t = recta.fit(table(), "y ~ x + z").coefficients[2].statistic
    square = pytest.approx(t * t, rel=1e-10)
    assert recta.compare(table(), FORMULAS).table()["f_statistic"].to_list() == [None, square, None]
    assert recta.compare(table(), FORMULAS[1::-1]).table()["f_statistic"][1] == square


@pytest.mark.parametrize("options", [{"method": "ridge"}, {"select": "bic"}])
def test_no_f_test_where_it_does_not_hold(options):
    compared = recta.compare(table(), FORMULAS[:2], **options)
    assert compared.table()["p_value"].to_list() == [None, None]
    assert "this method has no F test" in " ".join(str(compared).split())


def test_robust_errors_give_walds_test():
    compared = recta.compare(table(), FORMULAS[:2], se="hc3")
    own = recta.fit(table(), FORMULAS[1], se="hc3").coefficients[2].p_value
    assert compared.table()["p_value"][1] == pytest.approx(own)


def test_a_formula_without_a_test_is_told_why():
    compared = recta.compare(table(), FORMULAS)
    assert compared.table()["untested"].to_list() == [None, None, "not_nested"]
    assert "neither formula contains the other" in " ".join(str(compared).split())


@pytest.mark.parametrize("options", [{}, {"test_size": 0.3}])
def test_a_target_and_its_log_are_compared_in_its_own_units(options):
    data = table(200).assign(y=lambda d: np.exp(d.x + 0.2 * d.u))
    compared = recta.compare(data, "y ~ x", "log(y) ~ x", **options)
    plain, logged = (recta.fit(data, f"{y} ~ x", **options) for y in ("y", "log(y)"))
    errors = [(plain.test or plain.cv).rmse, logged.original.rmse]
    assert compared.table()["error"].to_list() == pytest.approx(errors)
    assert compared.table()["bic"].to_list() == [None, None]
    assert compared.best.formula == "log(y) ~ x"


def test_without_folds_the_least_bic_wins():
    compared = recta.compare(table(), FORMULAS, folds=0).table()
    assert compared["best"].arg_max() == compared["bic"].arg_min() == 1


@pytest.mark.parametrize("folds", [None, 0])
def test_a_coefficient_for_each_row_does_not_win(folds):
    assert recta.compare(table(4), "y ~ x + z + u", "y ~ x", folds=folds).best.formula == "y ~ x"


@pytest.mark.parametrize(
    ("formulas", "message"),
    [
        (["y ~ x"], "at least two"),
        (["y ~ x", "abs(y) ~ x"], "targets"),
        (["y ~ x", "u ~ x"], "targets"),
    ],
)
def test_refusals(formulas, message):
    with pytest.raises(RectaError, match=message):
        recta.compare(table(), formulas)


def test_a_method_without_bic_needs_held_out_rows():
    with pytest.raises(RectaError, match="nothing ranks these formulas"):
        recta.compare(table(), FORMULAS, method="lad", folds=0)
