"""Small tables with the columns that trouble solvers: tied, repeated, constant, too many."""

import numpy as np
from hypothesis import strategies as st


@st.composite
def awkward_tables(draw, most_rows=40, most_columns=8):
    """(X, y, weights), where the weights may be None."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32 - 1)))
    rows, columns = rng.integers(2, most_rows + 1), rng.integers(1, most_columns + 1)
    whole = draw(st.booleans())

    def values(*shape):
        return rng.integers(-2, 3, shape).astype(float) if whole else rng.normal(size=shape)

    X = values(rows, columns)
    for j in range(1, columns):
        other = X[:, rng.integers(j)]
        choices = [other, -2 * other, other + X[:, 0], 0.0, 3.0, other > 0, other <= 0]
        if (pick := rng.integers(2 * len(choices))) < len(choices):
            X[:, j] = choices[pick]
    y = X @ rng.integers(-1, 2, columns) + values(rows) * draw(st.sampled_from([1, 1, 1, 0]))
    weights = None
    if draw(st.booleans()):
        weights = rng.integers(0, 4, rows).astype(float)
        weights[:2] = 1.0, 2.5
    return X, y, weights
