import numpy as np
import pytest
from scipy import sparse

from recta.core.sparse_summary import summarise_sparse
from recta.core.summarise import NotFinite, summarise


@pytest.mark.parametrize("weighted", [False, True])
def test_it_equals_the_dense_summary_to_a_hundred_bits(weighted):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 6)) * (rng.random((3000, 6)) < 0.1) * [1, 1e160, 1e-160, 0, 1, 1]
    X[:, 4], X[7, 5] = X[:, 4] > 0, 999_999_999
    y = rng.normal(size=(3000, 2))
    weights = rng.random(3000) * (rng.random(3000) < 0.9) if weighted else None
    found = summarise_sparse(sparse.csr_array(X), y, weights)
    expected = summarise([X, y], weights, exact=True)
    assert found.count == expected.count
    assert (found.rounding == expected.rounding).all()
    assert ((found.minimum >= expected.minimum) & (found.maximum <= expected.maximum)).all()
    difference = found.products - expected.products_about(found.shift, found.exponent)
    lengths = np.sqrt(found.products.high.diagonal())
    assert (np.abs(difference.high) <= 2.0**-100 * lengths * lengths[:, None]).all()


def test_a_stored_nan_is_refused():
    with pytest.raises(NotFinite):
        summarise_sparse(sparse.csr_array([[0.0], [np.nan]]), np.ones((2, 1)), None)
