"""--where gives what a table of only those rows would, and counts the others."""

import json
import pickle
import sqlite3
from datetime import date

import dask.dataframe as dd
import numpy as np
import polars as pl
import pytest
from base import BASE, flats
from distributed import Client

import recta
from recta.cli import main
from recta.data.sources import delimited

FLATS = flats(400).with_columns(pl.when(pl.int_range(400) % 50 > 0).then("age"))
WHERE = 'age >= 20 & (area == "Peña" | sold < "2022-01-01")'
KEPT = FLATS.filter(
    (pl.col("age") >= 20) & ((pl.col("area") == "Peña") | (pl.col("sold") < date(2022, 1, 1)))
)
REMOVED = len(FLATS) - len(KEPT)


@pytest.fixture
def path(tmp_path):
    FLATS.write_csv(tmp_path / "flats.csv")
    return str(tmp_path / "flats.csv")


def stored(kind, folder):
    if kind in ("csv", "parquet", "ndjson"):
        getattr(FLATS, f"write_{kind}")(folder / "flats")
    elif kind == "folder":
        (folder / "flats").mkdir()
        for at, part in enumerate(FLATS.iter_slices(150)):
            part.write_csv(folder / "flats" / f"{at}.csv")
    elif kind == "sqlite":
        with sqlite3.connect(folder / "flats") as database:
            FLATS.cast({"sold": pl.String}).to_pandas().to_sql("t", database, index=False)
    else:
        frames = {"polars": FLATS, "lazy": FLATS.lazy(), "pandas": FLATS.to_pandas()}
        return frames[kind] if kind in frames else dd.from_pandas(frames["pandas"], 7)
    return folder / "flats"


@pytest.mark.parametrize(
    "kind", ["csv", "parquet", "ndjson", "folder", "sqlite", "polars", "lazy", "pandas", "dask"]
)
def test_a_fit_is_that_of_the_rows_that_are_kept(kind, tmp_path, small_chunks):
    fit = recta.fit(stored(kind, tmp_path), "price ~ m2 + area", where=WHERE, test_size=0.2)
    right = recta.fit(KEPT, "price ~ m2 + area", test_size=0.2)
    assert fit.coef == pytest.approx(right.coef, rel=1e-12)
    assert (fit.cv.rmse, fit.test.rmse) == pytest.approx((right.cv.rmse, right.test.rmse))
    assert fit.to_dict()["rows"] == right.to_dict()["rows"] | {"removed": REMOVED}
    assert f"which removed {REMOVED} rows." in " ".join(str(fit).split())


def test_the_parts_of_a_file_are_filtered_on_their_workers(path, small_chunks, monkeypatch):
    monkeypatch.setattr(delimited, "PART_BYTES", 5000)
    here = recta.fit(path, "price ~ m2", where=WHERE)
    with Client(processes=False, dashboard_address=None, set_as_default=False) as client:
        there = recta.fit(path, "price ~ m2", where=WHERE, scheduler=client)
        assert here.predict(path, where=WHERE, scheduler=client).equals(
            here.predict(path, where=WHERE)
        )
        with pytest.raises(recta.RectaError, match="None of the 400 rows"):
            recta.fit(path, "price ~ m2", where="m2 < 0", scheduler=client)
    assert str(there) == str(here)


def test_every_command_counts_the_rows(path, tmp_path, capsys):
    def run(*arguments):
        assert main([*arguments, "--where", WHERE]) == 0
        return capsys.readouterr()

    model = str(tmp_path / "model.json")
    recta.fit(flats(seed=1), "price ~ m2").save(model)
    commands = {
        ("fit", path, "price ~ m2"): lambda found: found["rows"],
        ("fit", path, "price ~ m2", "--by", "lift"): lambda found: found[0],
        ("describe", path): lambda found: found,
        ("compare", path, "price ~ m2", "price ~ C(age)"): lambda found: found[0],
        ("update", model, path): lambda found: found["rows"],
        ("score", model, path): lambda found: found,
    }
    for command, holder in commands.items():
        assert f"removed {REMOVED} rows" in " ".join(run(*command).out.split())
        assert holder(json.loads(run(*command, "--json").out))["removed"] == REMOVED
    out, err = run("predict", model, path)
    assert pl.read_csv(out.encode())["price"].to_list() == KEPT["price"].to_list()
    assert f"removed {REMOVED} rows" in err


def test_a_gap_removes_a_row_only_if_it_hides_the_answer():
    table = {**BASE, "k": [None, None, 1, 1, 1, 0]}
    fit = recta.fit(table, "y ~ x", where="k != 0 | x == 1")
    assert fit.rows.used == 4
    assert "removed 2 rows. 1 of those lacks a value" in " ".join(str(fit).split())


@pytest.mark.parametrize("on_dask", [False, True])
def test_rows_keep_their_numbers(on_dask):
    frame = FLATS.with_columns(m2=pl.when(pl.int_range(400) != 333).then("m2").otherwise(0))
    data = dd.from_pandas(frame.to_pandas(), 7) if on_dask else frame
    with pytest.raises(recta.RectaError, match="row 334"):
        recta.fit(data, "price ~ log(m2)", where="m2 < 100")


def test_a_column_may_be_a_label_in_the_model_and_a_number_in_the_condition(path):
    fit = recta.fit(path, "price ~ C(age)", where="age > 8 & age < 12")
    assert list(fit.coef) == ["age[10]", "age[11]"]
    assert (
        len(fit.predict(path, where="age >= 10 & age <= 11")) == FLATS["age"].is_in([10, 11]).sum()
    )


def test_value_labels_and_their_codes_both_serve(tmp_path):
    pyreadstat = pytest.importorskip("pyreadstat", reason="the extra `formats` is not installed")
    frame, labels = pl.DataFrame(BASE | {"g": [1, 1, 2, 2, 3, 3]}), {"g": dict(enumerate("-abc"))}
    pyreadstat.write_sav(frame.to_pandas(), tmp_path / "t.sav", variable_value_labels=labels)
    for formula in ("y ~ g", "y ~ I(g)"):
        for where in ("g > 1", 'g != "a"', 'g != "1"'):
            fit = recta.fit(tmp_path / "t.sav", formula, where=where)
            assert list(fit.coef.values()) == pytest.approx([5])


def test_arrays_and_dask_predictions_are_filtered_too():
    fit = recta.fit(np.c_[BASE["x"]], BASE["y"], where="x1 > 1")
    assert fit.coef["x1"] == pytest.approx(2.1)
    fit = recta.fit(FLATS, "price ~ m2")
    found = fit.predict(dd.from_pandas(FLATS.to_pandas(), 7), where=WHERE).compute()
    assert found["prediction"].tolist() == pytest.approx(fit.predict(KEPT)["prediction"].to_list())


def test_a_model_remembers_its_condition_but_predicts_every_row(path):
    fit = pickle.loads(pickle.dumps(recta.fit(path, "price ~ m2", where="lift")))
    assert "only the rows where `lift`" in str(fit)
    assert len(fit.predict(path)) == 400
    assert "All of these were added" in " ".join(str(fit.update(flats(seed=1))).split())


def test_a_frame_has_no_row_added_twice_either():
    first = recta.fit(FLATS, "price ~ m2", where="m2 < 100")
    assert first.update(FLATS, where="m2 >= 100").rows.used == 400
    assert first.update(flats(seed=1), where="m2 > 98").rows.used == 317
    for fit in first, recta.fit(FLATS, "price ~ m2"):
        with pytest.raises(recta.RectaError, match="twice"):
            fit.update(FLATS, where="m2 > 98 & m2 < 101")


def test_a_text_that_no_row_has_is_named():
    fit = recta.fit(FLATS, "price ~ m2", where='area == "sur" | area == "Norte"')
    assert "rows. No row has `sur` in `area`." in " ".join(str(fit).split())


def test_one_file_may_be_added_in_shares_but_no_row_twice(path):
    first = recta.fit(path, "price ~ m2", where="m2 < 100")
    both = first.update(path, where="m2 >= 100 & m2 < 150").update(path, where="m2 >= 150")
    assert both.coef == pytest.approx(recta.fit(path, "price ~ m2").coef)
    whole = recta.fit(path, "price ~ m2")
    for fit, where in ((first, "m2 > 98"), (first, None), (both, "m2 > 199"), (whole, "m2 > 199")):
        with pytest.raises(recta.RectaError, match="twice"):
            fit.update(path, where=where)


@pytest.mark.parametrize(
    ("where", "problem"),
    [
        ('area == "pena"', "None of the 400 rows meets .* Did you mean `Peña`"),
        ("agee > 3", "Did you mean `age`"),
        ("age = 3", "== with two signs"),
        ("age > 3 and lift", "Join whole comparisons"),
        ("3 < age < 9", "Join whole comparisons"),
        ("age", "A condition is needed"),
        ("sold > 2021", "Write a date"),
        ("", "needs some text"),
    ],
)
def test_a_slip_is_explained(where, problem, path):
    with pytest.raises(recta.RectaError, match=problem):
        recta.fit(path, "price ~ m2", where=where)
