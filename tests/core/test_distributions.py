import math

import numpy as np
import pytest
from scipy import special, stats

from recta.core.distributions import f_tail, t_critical, t_tail

DF = [1, 2, 2.5, 3, 10, 99, 199, 200, 201, 1e3, 1e5, 1e7, 1e9]


@pytest.mark.parametrize("df", DF)
def test_t_tail(df):
    t = np.concatenate([np.geomspace(1e-6, 1e150, 80), np.linspace(0.1, 37, 80)])
    expected = 2 * stats.t.sf(t, df)
    assert t_tail(-t, df) == pytest.approx(expected, rel=1e-10, abs=1e-300)


@pytest.mark.parametrize("denominator", DF)
@pytest.mark.parametrize("numerator", [1, 2, 7, 100, 5000])
def test_f_tail(numerator, denominator):
    f = np.concatenate([np.geomspace(1e-12, 1e100, 60), np.linspace(0.5, 3, 60)])
    a, b, odds = denominator / 2, numerator / 2, f * numerator / denominator
    # Each form keeps its digits only while its argument is far from 1.
    expected = np.where(
        odds > 1, special.betainc(a, b, 1 / (1 + odds)), special.betaincc(b, a, odds / (1 + odds))
    )
    assert f_tail(f, numerator, denominator) == pytest.approx(expected, rel=1e-10, abs=1e-280)


@pytest.mark.parametrize("df", DF)
@pytest.mark.parametrize("level", [1e-4, 0.01, 0.5, 0.95, 0.999, 1 - 1e-9, 1 - 1e-15])
def test_t_critical(level, df):
    assert t_critical(level, df) == pytest.approx(stats.t.isf((1 - level) / 2, df), rel=1e-9)


@pytest.mark.parametrize("level", [1e-300, 1e-17, 1e-9])
def test_a_tiny_level_has_a_tiny_t(level):
    assert t_critical(level, 5) == pytest.approx(level / 2 / stats.t.pdf(0, 5), rel=1e-9, abs=0)


@pytest.mark.parametrize("df", [1e-6, 0.003, 0.05, 0.5])
def test_a_fraction_of_a_degree_of_freedom(df):
    """A penalised fit can leave one."""
    t = t_critical(0.95, df)
    assert t == math.inf if df < 0.01 else t_tail(t, df) == pytest.approx(0.05, rel=1e-9)


@pytest.mark.parametrize("denominator", DF)
def test_a_few_tails_are_those_of_many(denominator):
    f = np.append(np.geomspace(1e-12, 1e100, 60), [0, math.inf, math.nan, -1])
    singly = [f_tail(one, 3, denominator) for one in f]
    assert singly == pytest.approx(f_tail(f, 3, denominator), rel=1e-12, abs=1e-280, nan_ok=True)


def test_the_ends():
    assert t_tail([0, math.inf], 4).tolist() == [1, 0]
    assert f_tail([0, math.inf], 3, 4).tolist() == [1, 0]
    assert f_tail(1e300, 5000, 100) == 0


def test_nothing_to_test_is_nan():
    assert np.isnan(f_tail([math.nan, 1, 1], [1, 0, 1], [1, 1, 0])).all()
    assert math.isnan(t_critical(0.95, 0))
