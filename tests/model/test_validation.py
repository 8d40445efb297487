"""Held-out errors equal those of refitting on the rows, by other code."""

import numpy as np
import pandas as pd
import patsy
import pytest
from scipy.optimize import linprog
from sklearn import linear_model, metrics
from sklearn.model_selection import GroupShuffleSplit, train_test_split

import recta

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def close(expected, rel=1e-9):
    return pytest.approx(expected, rel=rel, abs=0)


def table(n=83, seed=0):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame({"x": rng.normal(5, 2, n), "z": rng.normal(size=n), "u": rng.random(n)})
    data["g"], data["h"] = rng.choice(list("bcd"), n), rng.choice(list("pq"), n, p=[0.6, 0.4])
    data["w"], data["site"] = rng.integers(1, 5, n), rng.integers(23, size=n)
    crossed = 2 * (data.g == "c") * (1 + (data.h == "q"))
    return data.assign(y=3 + data.x - 2 * data.z + crossed + rng.normal(size=n))


def folds_of(fit):
    return fit.table("rows")["fold"].to_numpy()


def least_squares(right, weights=None):
    """Refits; a level that training lacks gets the average of the predictions at the others."""

    def refit(train, test):
        X = patsy.dmatrix(right, train)
        w = np.ones(len(train)) if weights is None else train[weights].to_numpy()
        slopes = np.linalg.lstsq(X * np.sqrt(w)[:, None], train.y * np.sqrt(w))[0]
        seen = test.g.isin(train.g)
        if seen.all():
            return patsy.dmatrix(X.design_info, test) @ slopes
        shares = pd.Series(w).groupby(train.g.values).sum() / w.sum()
        return sum(
            share
            * (patsy.dmatrix(X.design_info, test.assign(g=test.g.where(seen, level))) @ slopes)
            for level, share in shares.items()
        )

    return refit


def assert_equals_refitting(fit, data, refit, weights=None, rel=1e-9):
    fold, y = folds_of(fit), data.y.to_numpy()
    w = np.ones(len(y)) if weights is None else data[weights].to_numpy()
    predicted, naive, mse = np.zeros(len(y)), np.zeros(len(y)), []
    for out in (fold == number for number in np.unique(fold)):
        predicted[out], naive[out] = (
            refit(data[~out], data[out]),
            np.average(y[~out], weights=w[~out]),
        )
        mse.append(np.average((y - predicted)[out] ** 2, weights=w[out]))
    expected = {
        "folds": len(mse),
        "mse": metrics.mean_squared_error(y, predicted, sample_weight=w),
        "rmse": metrics.root_mean_squared_error(y, predicted, sample_weight=w),
        "r2": metrics.r2_score(y, predicted, sample_weight=w),
        "baseline_mse": metrics.mean_squared_error(y, naive, sample_weight=w),
        "mse_sd": np.std(mse, ddof=1),
        "rmse_sd": np.std(np.sqrt(mse), ddof=1),
    }
    assert {key: getattr(fit.cv, key) for key in expected} == close(expected, rel)
    assert fit.cv.fold_rmse == close(np.sqrt(mse).tolist(), rel)
    assert fit.fitted.evidence.held_out_residuals == pytest.approx(y - predicted, abs=100 * rel)


@pytest.mark.parametrize("kind", [None, "weights", "counts"])
@pytest.mark.parametrize("right", ["1", "x + z", "x + z - 1", "x * g + h", "g + x - 1", "g * h"])
def test_least_squares(right, kind):
    data, weights = table(), kind and "w"
    fit = recta.fit(data, f"y ~ {right}", folds=5, **({kind: "w"} if kind else {}))
    assert_equals_refitting(fit, data, least_squares(right, weights), weights)


def test_the_spread_of_r2():
    data = table()
    fit = recta.fit(data, "y ~ x + z")
    parts = [(data[folds_of(fit) != k], data[folds_of(fit) == k]) for k in range(1, 11)]
    r2 = [metrics.r2_score(test.y, least_squares("x + z")(train, test)) for train, test in parts]
    assert fit.cv.r2_sd == close(np.std(r2, ddof=1))


@pytest.mark.parametrize(
    ("level", "weights"), [("a", "w"), ("cc", None)], ids=["reference", "other"]
)
@pytest.mark.parametrize("right", ["x + g", "g + x - 1", "x * g", "x:g", "g * h", "h + x * g * h"])
def test_a_level_that_a_training_fold_lacks(right, level, weights):
    data = table(200)
    fold = folds_of(recta.fit(data, "y ~ x", folds=4))
    data.loc[np.flatnonzero(fold == 3)[:12], "g"] = level
    fit = recta.fit(data, f"y ~ {right}", weights=weights, folds=4)
    assert_equals_refitting(fit, data, least_squares(right, weights), weights)


@pytest.mark.parametrize("kind", [None, "weights", "counts"])
def test_leave_one_out_by_leverage(kind):
    """One row is alone in its level, and another is so far out that it nearly sets a slope."""
    data, weights = table(104), kind and "w"
    data.loc[5, "g"], data.loc[9, "x"] = "a", 5e4
    fit = recta.fit(data, "y ~ x + g", folds=10**6, **({kind: "w"} if kind else {}))
    assert len(fit.fitted.kept.folds) == 1
    assert_equals_refitting(fit, data, least_squares("x + g", weights), weights)


def test_more_folds_than_are_solved_at_once():
    data = table()
    fit = recta.fit(data, "y ~ x + g", folds=70)
    assert_equals_refitting(fit, data, least_squares("x + g"))


def filled(refit, weights=None):
    def with_training_means(train, test):
        def fill(rows):
            for name in ("x", "z"):
                present = train.dropna(subset=name)
                mean = np.average(present[name], weights=weights and present[weights])
                gap = rows[name].isna()
                rows = rows.assign(**{name: rows[name].fillna(mean), f"{name}_gap": 1.0 * gap})
            return rows

        return refit(fill(train), fill(test))

    return with_training_means


def with_gaps():
    """`z` has gaps in every fold, and `x` in one, so that only its mean can score that fold."""
    data = table()
    data.loc[::5, "z"] = data.loc[7, "x"] = np.nan
    return data


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("right", ["x + z", "x + z + g", "x + z - 1"])
def test_gaps_are_filled_from_the_training_folds(right, weights):
    data = with_gaps()
    fit = recta.fit(data, f"y ~ {right}", missing="fill", weights=weights, folds=5)
    refit = filled(least_squares(f"x_gap + z_gap + {right}", weights), weights)
    assert_equals_refitting(fit, data, refit, weights)


def lasso(alpha, columns=("x", "z", "u")):
    def refit(train, test):
        X, new = train[list(columns)], test[list(columns)]
        scale = X.std(ddof=0).replace(0, 1)
        model = linear_model.Lasso(alpha, tol=1e-14, max_iter=10**5).fit(X / scale, train.y)
        return model.predict(new / scale)

    return refit


def test_a_penalty_scales_and_fills_by_the_training_folds():
    data = with_gaps()
    fit = recta.fit(data, "y ~ x + z", missing="fill", method="lasso", alpha=0.1)
    assert_equals_refitting(fit, data, filled(lasso(0.1, ("x", "z", "x_gap", "z_gap"))))


def test_leave_one_out_is_press():
    data = table(40)
    X = np.asarray(patsy.dmatrix("x + g", data))
    hat = X @ np.linalg.pinv(X)
    press = np.mean(((data.y - hat @ data.y) / (1 - hat.diagonal())) ** 2)
    for folds in (40, 1000):
        fit = recta.fit(data, "y ~ x + g", folds=folds)
        assert (fit.cv.folds, fit.cv.mse, fit.cv.r2_sd) == (40, close(press), None)


def test_clusters_stay_together():
    data = table()
    fit = recta.fit(data, "y ~ x + z", cluster="site")
    assert set(pd.Series(folds_of(fit)).groupby(data.site).nunique()) == {1}
    assert_equals_refitting(fit, data, least_squares("x + z"))
    assert recta.fit(data, "y ~ x", cluster="g").cv.folds == 3


@pytest.mark.parametrize(("n", "folds"), [(83, 10), (11, 10), (1003, 7), (20_011, 3)])
def test_folds_are_balanced_even_with_rows_dropped_and_held_out(n, folds):
    data = table(2 * n)
    data.loc[::3, "x"] = np.nan
    fit = recta.fit(data, "y ~ x", folds=folds, test_size=0.25)
    sizes = fit.table("rows")["fold"].drop_nulls().value_counts()["count"]
    assert (len(sizes), sizes.sum()) == (folds, fit.train.n)
    assert sizes.max() - sizes.min() <= 1


def test_the_seed_alone_decides_the_folds():
    data = table()
    whole = recta.fit(data, "y ~ x + g", seed=4)
    assert recta.fit([data[:9], data[9:50], data[50:]], "y ~ x + g", seed=4).cv.mse == close(
        whole.cv.mse
    )
    assert (folds_of(recta.fit(data, "y ~ x + g", seed=5)) != folds_of(whole)).any()


@pytest.mark.parametrize("n", [3, 4, 9])
def test_a_tiny_table_has_a_fold_for_each_row(n):
    data = table(n)
    fit = recta.fit(data, "y ~ x")
    assert fit.cv.folds == n
    assert_equals_refitting(fit, data, least_squares("x"))


def test_no_row_to_spare():
    fit = recta.fit(table(3), "y ~ x + z")
    assert fit.cv is None
    assert "no_cross_validation" in {f.code for f in fit.findings}


def assert_test_scores(fit, train, test, weights=None):
    predicted, w = least_squares("x + g", weights)(train, test), weights and test[weights]
    assert (fit.train.n, fit.test.n) == (len(train), len(test))
    for key, score in {
        "mse": metrics.mean_squared_error,
        "mae": metrics.mean_absolute_error,
        "r2": metrics.r2_score,
    }.items():
        assert getattr(fit.test, key) == close(score(test.y, predicted, sample_weight=w))


@pytest.mark.parametrize(("share", "seed", "weights"), [(0.3, 0, None), (0.1, 42, "w")])
def test_the_test_rows_are_those_of_scikit_learn(share, seed, weights):
    data = table()
    train, test = train_test_split(data, test_size=share, random_state=seed)
    data.loc[test.index[0], "g"] = "a"
    fit = recta.fit(data, "y ~ x + g", test_size=share, seed=seed, weights=weights)
    assert_test_scores(fit, train, data.loc[test.index], weights)


def test_a_split_by_time_holds_out_the_latest_days_whole():
    data = table(100)
    days = np.random.default_rng(1).permutation(100) // 4
    data["day"] = np.datetime64("2024-01-01") + days.astype("m8[D]")
    fit = recta.fit(data, "y ~ x + g", split_by="day")
    assert_test_scores(fit, data[days < 20], data[days >= 20])
    assert recta.fit(data, "y ~ x + g", split_by="day", test_size=0.33).test.n == 32


def best_subset(score):
    def refit(train, test):
        subsets = ["", "x", "z", "u", "xz", "xu", "zu", "xzu"]
        return on_numbers(min(subsets, key=lambda columns: score(columns, train)))(train, test)

    return refit


def on_numbers(columns):
    def refit(train, test):
        X, new = (
            np.column_stack([np.ones(len(r)), *(r[c] for c in columns)]) for r in (train, test)
        )
        return new @ np.linalg.lstsq(X, train.y)[0]

    return refit


def bic(columns, train):
    residuals = train.y - on_numbers(columns)(train, train)
    return len(train) * np.log(residuals @ residuals) + len(columns) * np.log(len(train))


def inner_error(refit, train):
    parts = ((train[train.fold != k], train[train.fold == k]) for k in train.fold.unique())
    return sum(((test.y - refit(rest, test)) ** 2).sum() for rest, test in parts)


@pytest.mark.parametrize(
    ("criterion", "score"),
    [("bic", bic), ("cv", lambda columns, train: inner_error(on_numbers(columns), train))],
)
def test_a_selection_is_made_again_in_each_fold(criterion, score):
    data = table()
    data["y"] += 1.3 * data.u  # worth keeping in some folds only
    fit = recta.fit(data, "y ~ x + z + u", select=criterion, folds=4)
    assert fit.cv.nested
    assert_equals_refitting(fit, data.assign(fold=folds_of(fit)), best_subset(score))


@pytest.mark.parametrize("method", ["ridge", "lasso"])
def test_a_penalty_is_tuned_without_the_fold_that_scores_it(method):
    data = table(30)
    fit = recta.fit(data, "y ~ x + z + u", method=method, folds=5)
    fold = folds_of(fit)

    def refit(train, test):
        # With a cluster for each fold, the inner folds are the same rows.
        inner = train.assign(fold=fold[train.index])
        tuned = recta.fit(inner, "y ~ x + z + u", method=method, cluster="fold")
        return tuned.predict(test)["prediction"].to_numpy()

    assert fit.cv.nested
    assert_equals_refitting(fit, data, refit)


def median(columns):
    def refit(train, test):
        X, new = (np.column_stack([np.ones(len(rows)), rows[columns]]) for rows in (train, test))
        dual = linprog(-train.y, A_eq=X.T, b_eq=np.zeros(X.shape[1]), bounds=(-1, 1))
        return new @ -dual.eqlin.marginals

    return refit


def test_least_absolute_deviations():
    data = table()
    assert_equals_refitting(recta.fit(data, "y ~ x + z", method="lad"), data, median(["x", "z"]))


def test_deming():
    def refit(train, test):
        (xx, xy), (_, yy) = np.cov(train.x, train.y)
        slope = (yy - 2 * xx + np.hypot(yy - 2 * xx, np.sqrt(8) * xy)) / (2 * xy)
        return train.y.mean() + slope * (test.x - train.x.mean())

    data = table()
    fit = recta.fit(data, "y ~ x", method="deming", variance_ratio=2)
    assert_equals_refitting(fit, data, refit)


@pytest.mark.parametrize(("scale", "shift"), [(1e160, 0), (1e-160, 0), (1, 2.0**40)])
def test_units_and_origins_change_nothing(scale, shift):
    data = table()
    data["x"] = (data.x * 1024).round() / 1024
    moved = data.assign(x=data.x * scale + shift, y=data.y * scale)
    plain, far = (recta.fit(rows, "y ~ x + g").cv for rows in (data, moved))
    assert (far.rmse / scale, far.rmse_sd / scale, far.r2) == close(
        (plain.rmse, plain.rmse_sd, plain.r2)
    )


def test_test_rows_are_whole_clusters():
    random = np.random.default_rng(0)
    data = pd.DataFrame({"g": random.integers(0, 25, 200), "x": random.random(200)})
    data["y"] = data.x + np.sin(data.g)
    _, test = next(GroupShuffleSplit(test_size=0.3, random_state=4).split(data, groups=data.g))
    rows = recta.fit(data, "y ~ x", cluster="g", test_size=0.3, seed=4).table("rows")
    assert (rows["set"] == "test").arg_true().to_list() == test.tolist()


def test_a_quantile_is_scored_by_its_pinball_loss(tmp_path):
    random = np.random.default_rng(0)
    x = random.uniform(0, 10, 401)
    data = pd.DataFrame({"x": x, "y": x * random.normal(size=401)})
    train, test = train_test_split(data, test_size=0.25, random_state=0)
    line = linear_model.QuantileRegressor(quantile=0.91, alpha=0).fit(train[["x"]], train.y)
    predicted = line.predict(test[["x"]])
    constant = np.full(len(test), np.quantile(train.y, 0.91, method="inverted_cdf"))
    fit = recta.fit(data, "y ~ x", quantile=0.91, test_size=0.25)
    assert vars(fit.pinball) == pytest.approx(
        {
            "loss": metrics.mean_pinball_loss(test.y, predicted, alpha=0.91),
            "baseline_loss": metrics.mean_pinball_loss(test.y, constant, alpha=0.91),
            "below": np.mean(test.y <= predicted),
        }
    )
    assert "no_gain" not in {finding.code for finding in fit.findings}
    fit.save(tmp_path / "m.json")
    assert recta.load(tmp_path / "m.json").pinball == fit.pinball
    assert recta.compare(data, "y ~ 1", "y ~ x", quantile=0.91).best.formula == "y ~ x"


@pytest.mark.parametrize("method", ["lasso", "ridge"])
def test_tuning_finds_small_effects_beside_a_huge_one(method):
    *X, e = np.random.default_rng(0).normal(size=(4, 300))
    fit = recta.fit(np.transpose(X), 1e6 * X[0] + X[1] + X[2] + 0.1 * e, method=method)
    assert fit.cv.rmse < 0.11
