"""A table with more columns than rows is fitted from its rows, with the answers of its sums."""

import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import ElasticNet
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import recta
from recta.design import tally
from recta.fitting import preparation

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def table(rows=36, columns=45):
    random = np.random.default_rng(0)
    X = random.normal(size=(rows, columns)) * random.uniform(0.1, 10, columns) + 5
    y = X[:, :3] @ (1 / X[:, :3].std(axis=0)) + random.normal(size=rows) / 2
    return pl.DataFrame(X).with_columns(y=y)


def mixed():
    """The reference level and one other are each in a single row, which a fold then lacks."""
    g = ["a", "z", *"bcd" * 11, "b"]
    data = table().with_columns(g=pl.Series(g), w=np.arange(36) % 3 + 1, day=np.arange(36))
    return data.with_columns(pl.col("y") + 2 * (pl.col("g") == "c"))


@pytest.mark.parametrize(
    "options",
    [
        {"method": "ridge", "alpha": 3, "weights": "w"},
        {"method": "lasso", "counts": "w"},
        {"method": "lasso", "alpha": 0.05, "test_size": 0.2},
        {"method": "lars", "alpha": 0.1, "time": "day"},
        {"method": "elastic-net", "alpha": 0.1, "intercept": False},
    ],
    ids=str,
)
def test_the_rows_give_what_the_sums_do(monkeypatch, options):
    def figures():
        fit = recta.fit(mixed(), "y ~ . - day - w + column_0:g", folds=4, **options)
        scores = [fit.alpha, fit.train.rmse, fit.train.residual_df, fit.cv.rmse, fit.cv.r2]
        scores += [fit.cv.baseline_rmse, fit.usual_miss, fit.test.rmse if fit.test else 0]
        predicted = fit.predict(mixed().tail(5))["prediction"]
        return fit.fitted.model.sums, [*scores, fit.intercept, *fit.coef.values(), *predicted]

    sums, expected = figures()
    monkeypatch.setattr(preparation, "_MOST_SUMMED", 10)
    none, found = figures()
    assert sums is not None and none is None
    assert found == pytest.approx(expected, rel=1e-7, abs=1e-10, nan_ok=True)


@pytest.fixture(scope="module")
def wide():
    data = table(30, 600)
    return data, recta.fit(data, y="y", method="elastic-net", alpha=0.2)


def test_against_scikit_learn(wide):
    data, fit = wide
    peer = make_pipeline(StandardScaler(), ElasticNet(0.2, tol=1e-13, max_iter=10**6))
    peer.fit(data.drop("y").to_numpy(), data["y"])
    assert [*fit.coef.values()] == pytest.approx(peer[1].coef_ / peer[0].scale_, abs=1e-9)
    assert sum(one.share for one in fit.importance) == pytest.approx(1)


def test_it_is_saved_but_cannot_be_updated(wide, tmp_path):
    data, fit = wide
    fit.save(tmp_path / "model.json")
    loaded = recta.load(tmp_path / "model.json")
    assert loaded.predict(data).equals(fit.predict(data))
    assert (loaded.cv, loaded.importance) == (fit.cv, fit.importance)
    for joining in (lambda: loaded.update(data), lambda: recta.merge(fit, loaded)):
        with pytest.raises(recta.RectaError, match="keeps no sums"):
            joining()


def test_the_file_has_no_value_of_a_lone_row(monkeypatch, tmp_path):
    monkeypatch.setattr(preparation, "_MOST_SUMMED", 10)
    data = mixed()
    recta.fit(data, "y ~ . + column_0:g", method="ridge", alpha=1).save(tmp_path / "model.json")
    assert repr(data["column_0"][1])[:9] not in (tmp_path / "model.json").read_text()


def test_least_squares_is_refused_without_a_summary(monkeypatch, wide):
    monkeypatch.delattr(tally.Tally, "of")
    with pytest.raises(recta.RectaError, match="30 usable rows for 601 coefficients"):
        recta.fit(wide[0], y="y")
