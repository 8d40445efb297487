from fractions import Fraction

import numpy as np
import pytest

from recta.core.group_sums import Summands
from recta.core.pairs import Pair, Sliced, two_sum

RANDOM = np.random.default_rng(0)
as_fractions = np.vectorize(Fraction, otypes=[object])


def pairs(*shape):
    high = RANDOM.standard_normal(shape) * 2.0 ** RANDOM.integers(-8, 8, shape)
    return two_sum(high, high * RANDOM.standard_normal(shape) * 2.0**-54)


def exactly(pair):
    return as_fractions(pair.high) + as_fractions(pair.low)


def bits(found, right, size):
    return -np.log2(float(np.max(abs(exactly(found) - right) / size)) + 1e-300)


def test_arithmetic_keeps_over_100_bits():
    a, b = pairs(200), pairs(200)
    x, y = exactly(a), exactly(b)
    assert bits(a + b, x + y, abs(x) + abs(y)) > 104
    assert bits(a * b, x * y, abs(x * y)) > 103
    assert bits(a / b, x / y, abs(x / y)) > 102
    assert bits(a.sum(), x.sum(), abs(x).sum()) > 104


@pytest.mark.parametrize("inner", [1, 7, 300])
def test_matrix_products_are_rounded_once(inner):
    a, b = pairs(3, inner), pairs(inner, 2)
    x, y = exactly(a), exactly(b)
    assert bits(a @ b, x @ y, abs(x) @ abs(y)) > 104
    assert bits(Sliced(a).gram(), x @ x.T, abs(x) @ abs(x.T)) > 104


def test_a_residual_is_exact_beyond_the_pairs_that_cancel_in_it():
    a, b = pairs(3, 5), pairs(5, 2)
    product = a @ b
    right = exactly(product) - exactly(a) @ exactly(b)
    assert bits(Sliced(a).taken_from(product, b), right, abs(exactly(a)).max() * 256) > 118


@pytest.mark.parametrize("dtype", [np.int64, np.uint64])
def test_the_largest_integers_lose_nothing(dtype):
    limits = np.iinfo(dtype)
    values = np.array([limits.min, limits.min + 1, 2**53 + 1, limits.max], dtype)
    assert exactly(Pair.of(values)).tolist() == values.tolist()


def test_sums_by_group():
    values, codes = pairs(500), RANDOM.integers(0, 4, 500)
    right = np.array([exactly(values)[codes == group].sum() for group in range(5)])
    assert bits(Summands(values).by([(codes, 5)])[0], right, abs(exactly(values)).max()) > 103
