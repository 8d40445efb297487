import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from recta.core.studentised_range import range_critical, range_tail


@pytest.mark.parametrize("df", [1, 2, 7, 60, 5e3, 1e9])
def test_two_means_give_students_t_far_into_the_tail(df):
    q = np.array([0, 0.01, 1, 3, 8, 20])
    assert_allclose(range_tail(q, 2, df), 2 * stats.t.sf(q / np.sqrt(2), df), rtol=1e-9)


@pytest.mark.parametrize(
    ("means", "df"), [(3, 1), (3, 27), (12, 4), (50, 300), (200, 2), (200, 40)]
)
def test_against_scipy(means, df):
    q = np.array([1.5, 4, 6.5, range_critical(0.95, means, df)])
    expected = stats.studentized_range.sf(q, means, df)
    assert_allclose(range_tail(q, means, df), expected, rtol=0, atol=1e-10)
    assert expected[-1] == pytest.approx(0.05, abs=1e-10)
