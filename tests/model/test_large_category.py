"""A large category is eliminated level by level, and every figure is that of the square solver."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import recta
from recta.core import level_summary
from recta.solvers.levels import LevelLeastSquares

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
FORMULAS = [
    "x + g + z",
    "g + x - 1",
    "x * g + h + z",
    "g + x:g + z",
    "x:g + z",
    "g * h + x",
    "x + g + fixed",
]


def table(levels=40, n=900):
    random = np.random.default_rng(0)
    g = random.integers(levels, size=n)
    effect, slope = random.normal(size=(2, levels))
    x, z = random.normal(size=n) + effect[g] + 1e4, random.normal(size=n)
    y = (x - 1e4) * (1 + slope[g] / 3) + z + effect[g] + random.normal(size=n) * np.exp(z / 2)
    data = pd.DataFrame({"y": y, "x": x, "z": z, "g": [f"g{level:03}" for level in g]})
    return data.assign(h=random.choice(["p", "q"], n), w=random.integers(1, 4, n), fixed=slope[g])


def leaves(record, path=""):
    if isinstance(record, dict | list):
        items = record.items() if isinstance(record, dict) else enumerate(record)
        return {k: v for key, item in items for k, v in leaves(item, f"{path}.{key}").items()}
    return {} if isinstance(record, str) else {path: np.nan if record is None else float(record)}


def figures(fit, data):
    record = fit.to_dict()
    record["findings"] = {finding["code"]: 1 for finding in record["findings"]}
    record["terms"] = fit.table("terms").to_dicts()
    record["rows"] = fit.table("rows").head(30).to_dicts()
    record["predicted"] = fit.predict(data.head(30), confidence=True).to_dicts()
    record["vcov"] = np.nan_to_num(fit.vcov[:4]).tolist()
    return leaves(record)


def assert_both_ways_agree(monkeypatch, data, formula, **options):
    square = figures(recta.fit(data, formula, folds=3, **options), data)
    monkeypatch.setattr(level_summary, "_LEAST_COLUMNS", 20)
    monkeypatch.setattr(level_summary, "_LEAST_RATIO", 1)
    fit = recta.fit(data, formula, folds=3, **options)
    assert isinstance(fit.fitted.model.least_squares, LevelLeastSquares)
    assert figures(fit, data) == pytest.approx(square, rel=1e-6, abs=1e-9, nan_ok=True)


@pytest.mark.parametrize("right", FORMULAS)
def test_every_figure(monkeypatch, right):
    assert_both_ways_agree(monkeypatch, table(), f"y ~ {right}")


@pytest.mark.parametrize(
    "options", [{"weights": "w", "se": "hc2"}, {"counts": "w", "se": "hc1"}, {"cluster": "w"}]
)
def test_options(monkeypatch, options):
    assert_both_ways_agree(monkeypatch, table(), "y ~ x + g + z", **options)


@pytest.mark.parametrize("right", ["x + g + z", "g + x:g + z - 1", "x + g + fixed"])
@pytest.mark.parametrize("options", [{}, {"lags": 0}, {"lags": 7, "time": "t", "weights": "w"}])
def test_newey_west(monkeypatch, right, options):
    data = table().assign(t=np.random.default_rng(1).permutation(900))
    assert_both_ways_agree(monkeypatch, data, f"y ~ {right}", se="hac", **options)


def test_hundreds_of_levels_have_the_errors_of_statsmodels():
    data = table(450, 2_500).assign(a=np.arange(2_500) % 30, b=np.arange(2_500) // 100)
    data["x"] -= 1e4
    model = smf.ols("y ~ x + g", data)
    newey_west = model.fit(cov_type="HAC", cov_kwds={"maxlags": 5, "use_correction": True})
    ours = recta.fit(data, "y ~ x + g", se="hac", lags=5, folds=0)
    assert sorted(np.sqrt(np.diag(ours.vcov))) == pytest.approx(sorted(newey_west.bse), rel=1e-8)

    def sandwich(groups):
        settings = {"groups": groups, "use_correction": False}
        return model.fit(cov_type="cluster", cov_kwds=settings).cov_params().to_numpy()

    both = sandwich(data.a) + sandwich(data.b) - sandwich(data.a + 30 * data.b)
    values, vectors = np.linalg.eigh(both * 25 / 24 * 2_499 / model.df_resid)
    expected = np.sqrt(np.square(vectors) @ np.maximum(values, 0))
    ours = recta.fit(data, "y ~ x + g", cluster=["a", "b"], folds=0)
    assert values[0] < 0
    assert sorted(np.sqrt(np.diag(ours.vcov))) == pytest.approx(sorted(expected), rel=1e-8)


@pytest.mark.parametrize("right", ["x + g + fixed", "z * g", "g + x - 1"])
@pytest.mark.parametrize("cluster", ["g", "few", "many", ["few", "many"]], ids=str)
def test_clusters(monkeypatch, tmp_path, right, cluster):
    data = table()
    data = data.assign(few=data.index % 31, many=data.index // 3)
    data.loc[50, "g"] = "lone"
    assert_both_ways_agree(monkeypatch, data, f"y ~ {right}", cluster=cluster, counts="w")
    fit = recta.fit(data, f"y ~ {right}", cluster=cluster)
    fit.save(tmp_path / "model.json")
    loaded, saved = (
        leaves(each.to_dict()["coefficients"])
        for each in (recta.load(tmp_path / "model.json"), fit)
    )
    assert loaded == pytest.approx(saved, nan_ok=True)


@pytest.mark.parametrize("right", ["x + g", "x * g"])
def test_levels_of_one_row(monkeypatch, right):
    data = table()
    data.loc[[50, 60], "g"] = "lone", "single"
    assert_both_ways_agree(monkeypatch, data, f"y ~ {right}")


@pytest.mark.parametrize(
    ("right", "options"),
    [
        ("z * g + h", {"method": "ridge", "alpha": 30}),
        ("g + x - 1", {"method": "ridge", "alpha": 0.1, "weights": "w"}),
        ("x + g + z", {"method": "lasso"}),
        ("z * g + fixed", {"method": "elastic-net", "alpha": 0.02}),
        ("z * g + x + h", {"select": "aic"}),
        ("z + g + h", {"select": "cv"}),
    ],
    ids=str,
)
def test_penalties_and_subsets(monkeypatch, right, options):
    def found():
        fit = recta.fit(table(), f"y ~ {right}", folds=3, **options)
        figures = [fit.alpha or 0, fit.intercept, fit.train.residual_df, fit.cv.rmse]
        return fit.fitted.kept.layout.large_category, [*figures, *fit.coef.values()]

    _, square = found()
    monkeypatch.setattr(level_summary, "_LEAST_COLUMNS", 20)
    large, by_level = found()
    assert large and by_level == pytest.approx(square, rel=1e-10, abs=1e-13)


def test_against_statsmodels_and_through_a_file(tmp_path):
    data = table(levels=210, n=2500)
    fit = recta.fit(data, "y ~ g + z", se="hc1")
    assert "products" not in vars(fit.fitted.model.sums.summary)
    expected = smf.ols("y ~ g + z", data).fit(cov_type="HC1")
    fit.save(tmp_path / "model.json")
    for one in (fit, recta.load(tmp_path / "model.json")):
        found = one.table()
        assert found["estimate"].to_numpy() == pytest.approx(expected.params.to_numpy(), 1e-9)
        assert found["std_error"].to_numpy() == pytest.approx(expected.bse.to_numpy(), 1e-9)


def test_no_robust_f_of_over_a_thousand_coefficients():
    data = table(levels=1_100, n=12_000)
    assert recta.fit(data, "y ~ x + g", se="hc1", folds=0).train.f_statistic is None
    assert recta.fit(data, "y ~ x + g", folds=0).train.f_statistic > 1
