"""Numbers that a frame stores as text are read alike wherever their odd cells lie."""

import dask.dataframe as dd
import numpy as np
import polars as pl
import pytest

import recta

X = np.arange(30_000) % 97


def fitted(cells, formula="y ~ x", step=1, **options):
    y = np.append(2 * X, np.zeros(len(cells) - len(X)))
    return recta.fit(pl.DataFrame({"x": cells, "y": y})[::step], formula, folds=0, **options)


def said(fit):
    return " ".join(str(fit).split())


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize(
    ("spelling", "odd"), [("{}", ["?"]), ("{}.0", [None] * 12_000), ("{} kg", ["n/a"] * 12_000)]
)
def test_gaps_may_come_first_or_last(spelling, odd, step):
    fit = fitted([*map(spelling.format, X), *odd], step=step)
    assert (fit.coef, fit.rows.dropped) == (pytest.approx({"x": 2}), len(odd))


@pytest.mark.parametrize("step", [1, -1])
def test_words_may_come_first_or_last(step):
    cells = [f"{x}.0" for x in X] + ["pending"] * 12_000
    with pytest.raises(recta.RectaError, match=r"holds numbers, but row .* has `pending`"):
        fitted(cells, step=step)
    assert fitted(cells, step=step, bad_cells="missing").coef == pytest.approx({"x": 2})
    assert len(fitted(cells, "y ~ C(x)", step).coef) == 97


def test_dask_and_several_files_say_what_one_frame_does(tmp_path):
    frame = pl.DataFrame({"x": [f"{x} kg" if x else "?" for x in X[:300]], "y": np.sin(range(300))})
    notes = recta.fit(frame, "y ~ x").to_dict()["reading"]
    assert notes == recta.fit(dd.from_pandas(frame.to_pandas(), 3), "y ~ x").to_dict()["reading"]
    for at in (0, 150):
        frame.slice(at, 150).write_parquet(tmp_path / f"{at}.parquet")
    in_files = " ".join(recta.fit(tmp_path, "y ~ x").to_dict()["reading"])
    assert (in_files.count(notes[0]), in_files.count("2 cells with `?`")) == (1, 2)


def test_whole_numbers_are_codes_unless_they_are_computed_with():
    cells = list(map(str, X))
    assert "stores whole numbers as text, so it is a category" in said(fitted(cells))
    assert list(fitted(cells, "y ~ I(x)").coef.values()) == pytest.approx([2])
    assert fitted(cells, "x ~ y").coef == pytest.approx({"y": 0.5})


@pytest.mark.parametrize("spelling", ["{} GB", "{}″", "{} €/mes"])
def test_a_unit_is_named(spelling):
    assert f"Read `x` in {spelling[2:].strip()} as numbers" in said(
        fitted([*map(spelling.format, X)])
    )


@pytest.mark.parametrize("spelling", ["~{}", "Rs. {}", "{} ± 2", "1h {}m"])
def test_measures_that_cannot_be_read_are_announced(spelling, write):
    cells = [*map(spelling.format, X)]
    path = write(pl.DataFrame({"x": cells, "y": X}).head(300).write_csv())
    for fit in fitted(cells), recta.fit(path, "y ~ x"):
        assert "is a category, since recta cannot read cells such as" in said(fit)
