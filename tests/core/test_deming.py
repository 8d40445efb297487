from importlib.resources import files

import numpy as np
import pytest
from numpy.testing import assert_allclose

from recta.core.summarise import summarise
from recta.errors import RectaError
from recta.solvers.deming import Deming
from recta.solvers.ols import LeastSquares

x, y = np.arange(1.0, 7), np.array([3.0, 5, 4, 8, 9, 13])


def noisy(rows, columns):
    rng = np.random.default_rng(columns)
    truth = rng.normal(3, 2, (rows, columns))
    return truth + rng.normal(size=truth.shape), truth.sum(axis=1) + rng.normal(size=rows)


def deming(summary, ratio=1.0, intercept=True):
    return Deming(summary, ratio, intercept=intercept).solution


def coefficients(line, intercept=True):
    return np.append(line.intercept, line.slopes)[1 - intercept :]


def test_houses():
    table = np.loadtxt(files("recta") / "data/sets/houses.csv", delimiter=",", skiprows=1)
    line = deming(summarise([table]), 1e6)
    assert_allclose(coefficients(line), [-34898.30331539, 2965.47885279], rtol=0, atol=1e-8)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("ratio", [0.01, 1.0, 400.0])
def test_the_normal_is_the_least_singular_vector(ratio, intercept):
    X, y = noisy(50, 3)
    weights = np.arange(50.0) % 4
    table = np.column_stack([X, y / np.sqrt(ratio)])
    table -= np.average(table, 0, weights) * intercept
    normal = np.linalg.svd(table * np.sqrt(weights)[:, None]).Vh[-1]
    line = deming(summarise([X, y], weights), ratio, intercept=intercept)
    assert_allclose(line.slopes, -normal[:-1] / normal[-1] * np.sqrt(ratio), rtol=1e-12)


def test_extreme_ratios_give_the_two_least_squares_lines():
    forward, backward = (LeastSquares(summarise(pair)).solution() for pair in ([x, y], [y, x]))
    assert_allclose(deming(summarise([x, y]), 1e40).slopes, forward.slopes, rtol=1e-15)
    assert_allclose(deming(summarise([x, y]), 1e-40).slopes, 1 / backward.slopes, rtol=1e-15)


@pytest.mark.parametrize(("shift", "unit"), [(1.7e9, 1), (0, 1e160), (0, 1e-160)])
def test_timestamps_and_extreme_sizes_keep_their_digits(shift, unit):
    tables = (x[:, None], y), ((x[:, None] + shift) * unit, y * unit)
    fits = [Deming(summarise(table)) for table in tables]
    assert_allclose(*(fit.solution.slopes for fit in fits), rtol=1e-14)


def test_redundant_columns_get_no_slope():
    X = np.column_stack([x, 2 * x, np.ones(6)])
    fit = Deming(summarise([X, y]))
    assert_allclose(fit.solution.slopes, [*deming(summarise([x, y])).slopes, 0, 0], rtol=1e-14)


def test_a_perfect_line_is_exact():
    fit = Deming(summarise([x, 2 * x + 1]))
    assert coefficients(fit.solution).tolist() == [1, 2]


@pytest.mark.parametrize("height", [1.0, 5.0])
def test_a_vertical_or_arbitrary_line_is_refused(height):
    with pytest.raises(RectaError, match="vertical"):
        deming(summarise([np.array([1.0, 0, -1, 0]), height * np.array([0.0, 1, 0, -1])]))
