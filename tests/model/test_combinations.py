"""Features that are each tested alone, used together."""

from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest

import recta
from recta.cli import main


def table(rows=60):
    random = np.random.default_rng(0)
    x, g = random.uniform(1, 9, rows), random.choice(list("abc"), rows)
    return pl.DataFrame(
        {
            "y": 10 + 2 * x + (g == "b") + random.normal(size=rows),
            "x": pl.Series(x).scatter(3, None),
            "g": pl.Series(g).scatter(7, None),
            "firm": [f"f{at % 7}" for at in range(rows)],
            "year": 2010 + np.arange(rows) % 6,
            "day": [datetime(2020, 1, 1, tzinfo=UTC) + timedelta(at) for at in range(rows)],
        }
    )


def figures(fit):
    return [(one.estimate, one.std_error) for one in fit.coefficients]


@pytest.mark.parametrize("name", ["*", "^y.*$"])
@pytest.mark.parametrize(
    ("column", "formula", "options"),
    [
        ("x", "y ~ `x` + g", {"missing": "fill"}),
        ("g", "y ~ x + `g` | `g`:year", {}),
        ("firm", "y ~ x + g", {"cluster": ["firm", "year"]}),
        ("firm", "y ~ x | `firm`", {"cluster": ["year"]}),
        ("day", "y ~ `day`", {}),
    ],
)
def test_a_name_is_never_taken_for_a_pattern(name, column, formula, options, tmp_path):
    plain, odd = table(), table().rename({column: name})
    expected = recta.fit(plain, formula, **options)
    if clusters := options.get("cluster"):
        options = {"cluster": [name if one == column else one for one in clusters]}
    odd.write_csv(path := tmp_path / "odd.csv")
    for data in (odd, path):
        fit = recta.fit(data, formula.replace(f"`{column}`", f"`{name}`"), **options)
        np.testing.assert_allclose(
            np.array(figures(fit), float), np.array(figures(expected), float)
        )
        fit.save(model := tmp_path / "model.json")
        np.testing.assert_allclose(
            fit.predict(data)["prediction"], expected.predict(plain)["prediction"]
        )
    assert main(["predict", str(model), str(path), "-o", str(output := tmp_path / "out.csv")]) == 0
    assert pl.read_csv(output).columns[: odd.width] == odd.columns


def test_a_panel_with_singletons_can_be_read_again():
    data = table().drop_nulls()
    alone = pl.concat([data, data.head(1).with_columns(firm=pl.lit("alone"))])
    fit, expected = (recta.fit(one, "y ~ log(x) | firm", slopes="x") for one in (alone, data))
    assert fit.rows.singletons == 1
    np.testing.assert_allclose(fit.residuals, expected.residuals)
    assert fit.slopes("x").estimate == pytest.approx(expected.slopes("x").estimate)


def test_a_last_row_that_looks_like_a_count_beside_numbered_clusters(tmp_path):
    data = table().drop_nulls().with_columns(side=pl.lit("N"))
    data.write_csv(path := tmp_path / "sides.csv")
    found, expected = (
        recta.compare(one, ["y ~ x", "y ~ x + g"], cluster=["firm", "year"]) for one in (path, data)
    )
    np.testing.assert_allclose(figures(found.fits[1]), figures(expected.fits[1]))


def test_a_level_of_two_rows_gives_neither_away(tmp_path):
    pair = {"y": [19.777777, 21.222222], "x": [4.123456, 5.654321], "firm": ["pair"] * 2}
    data = pl.concat([table()["y", "x", "firm"], pl.DataFrame(pair)])
    for formula in ("y ~ x | firm", "y ~ x:firm | firm"):
        recta.fit(data, formula).save(path := tmp_path / "model.json")
        assert not any(str(value)[:7] in path.read_text() for value in pair["x"] + pair["y"])


@pytest.mark.parametrize(
    ("formula", "options", "words"),
    [
        ("y ~ 1 | firm", {"hypothesis": "firm"}, "`firm` is absorbed"),
        ("y ~ 1 | firm", {"hypothesis": "x"}, "needs a model with predictors"),
        ("y ~ x + firm", {"select": "bic", "pairs": "firm"}, "--select left out"),
        ("y ~ x + year", {"select": "bic", "hypothesis": "year"}, "no standard errors"),
        ("y ~ g | x ~ year", {"missing": "fill"}, "a model with instruments"),
    ],
)
def test_a_refusal_gives_the_true_reason(formula, options, words):
    with pytest.raises(recta.RectaError, match=words):
        recta.fit(table(), formula, **options)


def test_a_single_cluster_is_not_said_to_give_errors():
    text = recta.fit(table(), "y ~ x", where='firm == "f1"', cluster="firm").text()
    assert "a single cluster" in text
    assert "robust to" not in text


def test_a_model_of_two_rows_without_its_companion(tmp_path):
    two = {"x": [1.0, 3.0], "y": [2.0, 7.0]}
    recta.fit(two, "y ~ x").save(path := tmp_path / "model.json").unlink()
    public = recta.load(path)
    assert public.predict({"x": [2.0]})["prediction"][0] == pytest.approx(4.5)
    with pytest.raises(recta.RectaError, match="lacks the range of `x`"):
        public.predict({"y": [4.5]}, solve="x")
