"""Clusters that are too many to count first, or to sum batch by batch."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import recta

RANDOM = np.random.default_rng(0)
ROWS, CLUSTERS = 40_000, 30_000
CODES = RANDOM.integers(0, CLUSTERS, ROWS)
X = RANDOM.normal(size=ROWS)
Y = X + RANDOM.normal(size=CLUSTERS)[CODES]
LABELS = {
    "numbers": pl.Series(CODES),
    "far apart": pl.Series(CODES * 1e9 - 0.5),
    "text": "año " + pl.Series(CODES).cast(str),
    # The first batch below then reads as numbers, and the second as text.
    "mixed": pl.Series(CODES).cast(str).replace(str(np.setdiff1d(CODES, CODES[:9_000])[0]), "x"),
}


@pytest.mark.parametrize("kind", LABELS)
def test_errors_and_folds(kind):
    table = pl.DataFrame({"x": X, "y": Y, "id": LABELS[kind]})
    fit = recta.fit([table[:9_000], table[9_000:]], "y ~ x", cluster="id")
    columns = np.column_stack([np.ones(ROWS), X])
    scores = columns * (Y - columns @ np.linalg.lstsq(columns, Y)[0])[:, None]
    totals = np.array([np.bincount(CODES, score) for score in scores.T])
    bread, count = np.linalg.inv(columns.T @ columns), len(set(CODES))
    factor = count / (count - 1) * (ROWS - 1) / (ROWS - 2)
    assert_allclose(fit.vcov, factor * bread @ totals @ totals.T @ bread, rtol=1e-9)

    rows = fit.table("rows")
    assert fit.cv.scheme == "clusters"
    assert rows["id"].dtype != pl.Categorical
    assert pl.DataFrame({"id": CODES, "fold": rows["fold"]}).n_unique() == count
    assert_allclose(np.bincount(rows["fold"])[1:], np.full(10, ROWS / 10), rtol=0.1)


def test_names_that_an_earlier_fit_has_met_change_no_digit():
    table = pl.DataFrame({"x": X, "y": Y, "firm": LABELS["text"]})

    def errors(frame):
        return recta.fit(frame, "y ~ x", cluster="firm").vcov.tolist()

    alone = errors(table)
    earlier = recta.fit(table.reverse(), "y ~ x", cluster="firm")
    assert errors(table) == alone
    assert_allclose(earlier.vcov, alone, rtol=1e-9)
