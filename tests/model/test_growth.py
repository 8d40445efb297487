"""No row counts twice when a table has grown."""

import shutil
from pathlib import Path

import pytest
from base import flats

import recta

ROWS, FORMULA = flats(400), "price ~ m2 + age + area"
GAPS = ROWS.with_columns(ROWS["age"].scatter([3, 50, 250], None))


def saved(tmp_path, rows, **options):
    rows.write_csv(tmp_path / "t.csv")
    recta.fit(tmp_path / "t.csv", FORMULA, **options).save(tmp_path / "m.json")
    return recta.load(tmp_path / "m.json")


@pytest.mark.parametrize("name", ["t.csv", "new.csv", "new.parquet"])
@pytest.mark.parametrize("options", [{}, {"missing": "fill"}, {"weights": "w"}], ids=str)
def test_only_the_new_rows_of_a_grown_file_are_added(tmp_path, name, options):
    fit = saved(tmp_path, GAPS[:200], **options)
    for rows in (GAPS[:300], GAPS):
        getattr(rows, f"write_{name.partition('.')[2]}")(tmp_path / name)
        fit, whole = fit.update(tmp_path / name), recta.fit(rows, FORMULA, **options)
        assert fit.rows == whole.rows
        assert fit.coef == pytest.approx(whole.coef, rel=1e-10)
    assert "were in the model already" in fit.text()


def test_new_rows_may_come_first(tmp_path):
    fit = saved(tmp_path, ROWS[100:]).update(ROWS)
    assert fit.coef == pytest.approx(recta.fit(ROWS, FORMULA).coef, rel=1e-10)


@pytest.mark.parametrize(
    "grown",
    [ROWS.sort("m2"), ROWS[120:], ROWS[:150], ROWS.drop("w")[1:]],
    ids=["sorted", "window", "part", "cut"],
)
def test_any_other_overlap_is_refused(tmp_path, grown):
    fit = saved(tmp_path, ROWS[:200])
    with pytest.raises(recta.RectaError, match="count twice"):
        fit.update(grown)
    with pytest.raises(recta.RectaError, match="count twice"):
        fit.merge(recta.fit(grown, FORMULA))


def test_a_grown_file_is_refused_when_test_rows_hide_its_start(tmp_path):
    frozen = Path(__file__).parents[1] / "storage" / "format-1"
    grown = Path(shutil.copy(frozen / "train.csv", tmp_path))
    grown.write_bytes(grown.read_bytes() + (frozen / "more.csv").read_bytes().partition(b"\n")[2])
    assert recta.load(frozen / "ols.json").update(grown).coef == pytest.approx(
        recta.fit(grown, "y ~ x + z + g").coef
    )
    with pytest.raises(recta.RectaError, match="count twice"):
        recta.load(frozen / "counts-split.json").update(grown)


@pytest.mark.parametrize("seed", range(20))
def test_new_rows_that_merely_recur_are_not_refused(seed):
    def coarse(seed):
        rows = flats(30 * (1 + seed % 7), seed)
        return rows.with_columns(rows["m2", "age", "price"] // (5 + 10 * (seed % 5)))

    first, second = coarse(seed), coarse(seed + 35)
    assert recta.fit(first, FORMULA, folds=0).update(second).rows.used == 2 * len(first)
