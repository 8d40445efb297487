"""Stata, SPSS and SAS files: their value labels and their missing codes."""

import gzip
import sys
from datetime import date
from pathlib import Path

import pandas as pd
import pytest
from base import BASE

import recta
from recta.data.sources import statistical

pyreadstat = pytest.importorskip("pyreadstat", reason="the extra `formats` is not installed")

SURVEY = pd.DataFrame(BASE).assign(size=[1, 1, 2, 2, 3, 3], age=[20, 31, 99, 45, 52, 38])
LABELS = {"size": {1: "low", 2: "mid", 3: "high", 9: "unsure"}, "age": {99: "refused"}}


@pytest.fixture(params=["dta", "sav"])
def survey(request, tmp_path):
    path = tmp_path / f"survey.{request.param}"
    getattr(pyreadstat, f"write_{request.param}")(SURVEY, path, variable_value_labels=LABELS)
    return path


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        *(("dta", {"version": version}) for version in (8, 12, 13, 15)),
        ("sav", {}),
        ("sav", {"compress": True}),
        ("sav", {"row_compress": True}),
        ("por", {}),
        ("xport", {"file_format_version": 5}),
        ("xport", {"file_format_version": 8}),
    ],
)
def test_each_kind_is_known_by_its_content(kind, settings, tmp_path, table, monkeypatch):
    monkeypatch.setattr(statistical, "_STRETCH_CELLS", 1)
    written = {
        "X": [i / 2 for i in range(2500)],
        "G": ["a", "b"] * 1250,
        "D": [date(2024, 1, 31)] * 2500,
    }
    getattr(pyreadstat, f"write_{kind}")(pd.DataFrame(written), tmp_path / "t", **settings)
    assert table(tmp_path / "t") == written


def test_labels_are_levels_in_the_order_of_their_codes(survey, tmp_path):
    fit = recta.fit(survey, "y ~ size")
    assert (fit.intercept, fit.coef) == (
        pytest.approx(4),
        pytest.approx({"size[mid]": 2, "size[high]": 7}),
    )
    fit.save(tmp_path / "model.json")
    predicted = recta.load(tmp_path / "model.json").predict(survey)
    assert predicted["prediction"].to_list() == pytest.approx([4, 4, 6, 6, 11, 11])
    assert predicted["size"].to_list() == ["low", "low", "mid", "mid", "high", "high"]


@pytest.mark.parametrize("formula", ["size ~ x", "y ~ I(size)", "y ~ log(size) + x"])
def test_arithmetic_takes_the_codes(formula, survey):
    fit, plain = recta.fit(survey, formula), recta.fit(SURVEY, formula)
    assert fit.coef == pytest.approx(plain.coef)
    assert list(fit.predict(survey)["prediction"]) == pytest.approx(
        list(plain.predict(SURVEY)["prediction"])
    )


def test_a_measure_with_a_few_labels_is_a_number_and_they_are_shown(survey):
    assert "`99 = refused`" in " ".join(str(recta.fit(survey, "y ~ age")).split())
    right = recta.fit(SURVEY[SURVEY.age < 99], "y ~ age").coef
    for marker in ("99", "refused"):
        assert recta.fit(survey, "y ~ age", na=marker).coef == pytest.approx(right)
    assert "age[refused]" in recta.fit(survey, "y ~ C(age)").coef


def test_declared_missing_codes_are_missing(tmp_path):
    frame = pd.DataFrame({"x": [*BASE["x"], -9, 97], "y": [*BASE["y"], 1, 1]})
    ranges = {"x": [{"lo": 90, "hi": 99}, -9]}
    pyreadstat.write_sav(frame, tmp_path / "t.sav", missing_ranges=ranges)
    frame["x"] = [*BASE["x"], "a", "b"]
    pyreadstat.write_dta(frame, tmp_path / "t.dta", missing_user_values={"x": ["a", "b"]})
    for name in ("t.sav", "t.dta"):
        fit = recta.fit(tmp_path / name, "y ~ x")
        assert (fit.coef["x"], fit.rows.dropped) == (pytest.approx(1.8857142857), 2)


def test_sas_takes_its_labels_from_the_catalogue_beside_it(write, tmp_path):
    """The files hold SURVEY and one more row, whose y is .A."""
    for packed in (Path(__file__).parent / "cases").glob("*.sas7b*.gz"):
        write(gzip.decompress(packed.read_bytes()), packed.stem)
    fit = recta.fit(tmp_path / "survey.sas7bdat", "y ~ size")
    assert (fit.coef, fit.rows.dropped) == (pytest.approx({"size[mid]": 2, "size[high]": 7}), 1)


def test_two_codes_with_one_label_stay_apart(tmp_path):
    labels = {"size": {1: "a", 2: "other", 3: "other"}}
    pyreadstat.write_sav(SURVEY, tmp_path / "t.sav", variable_value_labels=labels)
    assert list(recta.fit(tmp_path / "t.sav", "y ~ size").coef) == [
        "size[other (2)]",
        "size[other (3)]",
    ]


def test_a_file_cut_short_is_refused(survey, write):
    with pytest.raises(recta.RectaError, match="damaged"):
        recta.fit(write(survey.read_bytes()[:-300]), "y ~ x")


def test_the_extra_is_named_when_it_is_lacking(survey, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyreadstat", None)
    with pytest.raises(recta.RectaError, match=r"pip install '\.\[formats\]'"):
        recta.fit(survey, "y ~ x")
