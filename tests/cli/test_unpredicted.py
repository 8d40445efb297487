"""`recta predict` says how many rows got no prediction, and why."""

import pandas as pd
import pytest
from base import BASE

import recta
from recta.api.unpredicted import Unpredicted
from recta.cli import main

FIT = recta.fit({**BASE, "g": list("aabbcc")}, "y ~ x + g")
NEW = "x,g\n2,a\n,a\n,b\n99,quux\n99,a\n"


@pytest.fixture
def complaints(capsys, write, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    FIT.save("m.json")
    write(NEW, "new.csv")

    def complaints(*arguments):
        assert main(["predict", "m.json", *arguments]) == 0
        return capsys.readouterr().err

    return complaints


@pytest.mark.parametrize(
    "options", ["", "--json", "-o p.xlsx", "-o p.parquet", "-o -", "--scheduler local --threads 1"]
)
def test_whatever_the_output(complaints, options):
    assert complaints("new.csv", *options.split()).endswith(
        "3 rows of 5 got no prediction:\n"
        "  `x` is missing (2 rows)\n"
        "  `g` is `quux`, which training never saw (1 row)\n"
    )


def test_nothing_is_said_when_every_row_has_one(complaints):
    assert complaints("--at", "x=99", "g=a") == ""


def test_the_reasons_are_in_the_readers_language(complaints, monkeypatch, tmp_path):
    monkeypatch.setenv("LANGUAGE", "es")
    said = complaints("new.csv", "-o", "p.csv")
    assert "3 filas de 5 quedaron sin predicción" in said
    assert "missing" not in said
    assert "`x` is missing" in (tmp_path / "p.csv").read_text()


def test_many_reasons_are_cut_short():
    counted = Unpredicted()
    batches = [pd.DataFrame({"x": 2, "g": [f"{a}{b}" for b in range(900)]}) for a in "pq"]
    assert sum(map(len, FIT.predict_batches(batches, unpredicted=counted))) == 1800
    lead, *reasons, rest = counted.lines()
    assert lead == "1,800 rows of 1,800 got no prediction:"
    assert len(reasons) == 5
    assert "other reasons" in rest
