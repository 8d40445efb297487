from functools import reduce

import numpy as np
import pytest
from exact import digits, least_squares
from hypothesis import given
from hypothesis import strategies as st

from recta.core import summarise as summarising
from recta.core.summarise import NotFinite, summarise
from recta.core.summary import Summary
from recta.solvers.ols import LeastSquares

seeds = st.integers(0, 2**32 - 1)


def table(seed, rows=60):
    """Columns of unlike sizes and offsets, one of which drifts, and weights."""
    random = np.random.default_rng(seed)
    X = random.standard_normal((rows, 4))
    y = X @ random.standard_normal(4) + random.standard_normal(rows)
    X = X * [1, 1e-7, 1e150, 3] + [1.7e9, 0, 0, 0]
    X[:, 3] += np.linspace(0, 1e4, rows)
    return X, y, random.uniform(0.1, 3, rows)


def solved(summary):
    fit = LeastSquares(summary)
    return np.append(fit.estimates, fit.unit_errors * fit.residual_norm)


@given(seeds, st.lists(st.integers(0, 60), max_size=8), st.randoms(), st.booleans())
def test_any_cutting_merged_in_any_order_gives_the_same_fit(seed, cuts, shuffler, weighted):
    X, y, weights = table(seed)
    pieces = [
        summarise([X[rows], y[rows]], weights[rows] if weighted else None)
        for rows in np.split(np.arange(60), sorted(cuts))
    ]
    while len(pieces) > 1:
        shuffler.shuffle(pieces)
        pieces.append(pieces.pop().merge(pieces.pop()))
    whole = summarise([X, y], weights if weighted else None)
    assert digits(solved(pieces[0]), solved(whole)) > 14
    assert pieces[0].count == 60
    assert pieces[0].maximum.tolist() == whole.maximum.tolist()


@given(seeds, st.lists(st.integers(-450, 450), min_size=5, max_size=5))
def test_changing_units_changes_nothing_else(seed, powers):
    X, y, _ = table(seed)
    units = 2.0 ** np.array(powers)
    before, after = (
        LeastSquares(summarise(blocks)) for blocks in ([X, y], [X * units[:4], y * units[4]])
    )
    factors = units[4] / np.append(1, units[:4])
    fits = np.isfinite(before.estimates[:, 0] * factors) & (
        abs(before.estimates[:, 0] * factors) > 1e-290
    )
    assert after.rank == 5
    assert digits(after.estimates[fits, 0], (before.estimates[:, 0] * factors)[fits]) > 14
    assert digits(after.residual_norm, before.residual_norm * units[4]) > 14


def test_pieces_of_very_different_sizes_merge():
    x = np.array([0.0, 0.0, 1e-160, 3e-160, 2e-160])
    merged = summarise([x[:2]]).merge(summarise([x[2:]]))
    assert merged.spread()[0] == pytest.approx(
        np.std(x * 1e160) * 5**0.5 * 1e-160, rel=1e-14, abs=0
    )


def test_weights_are_exact(route):
    X, y, weights = table(3, 500)
    weights[::7] = 0
    summary = summarise([X, y], weights)
    assert digits(LeastSquares(summary).estimates[:, 0], least_squares(X.T, y, weights)[0]) > 11
    assert summary.count == np.count_nonzero(weights)


def test_each_group_is_summarised_as_if_alone(route):
    X, y, _ = table(4, 600)
    codes = np.arange(600) % 3
    stack = summarise([X, y], groups=(codes, 4))
    assert stack.count.tolist() == [200, 200, 200, 0]
    for group, others in zip(range(3), stack.without_each(), strict=False):
        for found, rows in ((stack[group], codes == group), (others, codes != group)):
            assert (
                digits(LeastSquares(found).estimates[:, 0], least_squares(X[rows].T, y[rows])[0])
                > 11
            )


@pytest.mark.parametrize(
    "dtype", ["bool", "int8", "uint16", ">i4", "uint64", "float16", ">f8", "longdouble"]
)
def test_any_type_is_read_in_chunks_and_left_unchanged(dtype, monkeypatch):
    monkeypatch.setattr(summarising, "CONVERTED_CELLS", 90)
    random = np.random.default_rng(0)
    X, y = random.integers(0, 3, (200, 2)).astype(dtype), random.standard_normal(200)
    X.flags.writeable = y.flags.writeable = False
    assert digits(solved(summarise([X, y])), solved(summarise([X.astype(float), y]))) > 14


def test_threads_give_the_same_fit(route, monkeypatch):
    monkeypatch.setattr(summarising, "THREAD_PRODUCTS", 100)
    X, y, _ = table(5, 3000)
    assert digits(*(solved(summarise([X, y], threads=threads)) for threads in (1, 3))) > 11


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("row", [0, 1001, 2999])
def test_a_value_that_is_not_finite_is_noticed_in_any_row(route, value, row):
    X, y, _ = table(6, 3000)
    X[row, 1] = value
    with pytest.raises(NotFinite):
        summarise([X, y])


def test_means_spreads_and_correlations():
    x = np.arange(1.0, 10)
    summary = reduce(
        Summary.merge, (summarise([np.array([[v + 99999990, v * 1e-12, 0.1]])]) for v in x)
    )
    assert digits(summary.mean(), [99999995, 5e-12, 0.1]) == 15
    assert digits(summary.spread(), [60**0.5, 60**0.5 * 1e-12, 0]) == 15
    assert summary.correlation()[0, 1] == pytest.approx(1, abs=1e-15)
    assert np.isnan(summary.correlation()[2]).all()
