import json
import re

import openpyxl
import polars as pl
import pytest
from fit_cases import table

import recta
from recta.cli import main

ODD = "=1+2*_x"
TABLE = table().rename({"near": ODD})
FITS = [
    recta.fit(TABLE, "y ~ x", se="hc1"),
    recta.fit(TABLE, f"y ~ z + `{ODD}` | g", cluster="whole"),
    recta.fit(TABLE, f"y ~ z | x ~ `{ODD}`"),
]
MODELS = recta.side_by_side(FITS)


def test_each_model_has_its_column():
    lines = MODELS.to_markdown().replace("\\", "").splitlines()
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines]
    at = next(at for at, row in enumerate(rows) if row[:1] == ["x"])
    x = FITS[0].coefficients[1]
    assert rows[at][1:3] == [f"{x.estimate:.4g}***", ""]
    assert rows[at + 1][:3] == ["", f"({x.std_error:.4g})", ""]
    assert ["g effects", "No", "Yes", "No"] in rows
    assert ["Rows", "60", "60", "60"] in rows
    assert ["Within R²", "", f"{FITS[1].train.within_r2:.3f}", ""] in rows
    assert re.search(r"\(1\): .*HC1.* \(2\): .*of whole\. \(3\): Two-stage", lines[-1])


def test_latex_has_raised_stars_and_keeps_names_as_text():
    latex = MODELS.to_latex()
    assert "$^{***}$" in latex
    assert r"=1+2{*}\_x &" in latex
    assert {line.count(" & ") for line in latex.splitlines() if " & " in line} == {3}


def test_a_workbook_holds_numbers_and_no_formula(tmp_path):
    MODELS.export(tmp_path / "t.xlsx")
    rows = list(openpyxl.load_workbook(tmp_path / "t.xlsx").active.rows)
    at = next(at for at, row in enumerate(rows) if row[0].value == "x")
    x = FITS[0].coefficients[1]
    cells = rows[at][1], rows[at + 1][1]
    assert [cell.value for cell in cells] == pytest.approx([x.estimate, x.std_error], rel=1e-15)
    assert [re.sub("[#,.0]", "", cell.number_format) for cell in cells] == ['"***"', '"("")"']
    assert next(row[0].data_type for row in rows if row[0].value == ODD) == "s"


def test_the_command(tmp_path, capsys):
    TABLE.write_parquet(data := tmp_path / "t.parquet")
    command = ["compare", str(data), "y ~ x", "y ~ x + z", "--coefficients"]
    assert main([*command, str(tmp_path / "t.csv")]) == 0
    assert "in brackets" in capsys.readouterr().out
    assert main([*command, "-", "--json"]) == 0
    printed = [record["estimate"] for record in json.loads(capsys.readouterr().out)]
    assert pl.read_csv(tmp_path / "t.csv")["estimate"].to_list() == printed
    assert main([*command, str(data)]) != 0
