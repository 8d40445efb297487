"""The exported workbook, with rows pasted in and recalculated by LibreOffice."""

import shutil
import subprocess

import openpyxl
import pytest
from export_cases import AWKWARD, LEVELS, MODELS, NEW_ROWS, assert_same, expected, fitted, new_rows

from recta.report.export import workbook

pytestmark = pytest.mark.xdist_group("workbooks")


@pytest.fixture(scope="module")
def recalculated(tmp_path_factory):
    """Each model's first sheet, by column. LibreOffice is slow to start, so it does them all."""
    if not shutil.which("soffice"):
        pytest.skip("LibreOffice is not installed")
    folder = tmp_path_factory.mktemp("workbooks")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(workbook, "_ROWS", (NEW_ROWS + 1, NEW_ROWS + 1))
        fitted("everything").export_model(folder / "untouched.xlsx")
        for name in MODELS:
            fitted(name).export_model(path := folder / f"{name}.xlsx")
            sheet = (book := openpyxl.load_workbook(path)).worksheets[0]
            for heading in (cell for cell in sheet[1] if cell.value in new_rows().columns):
                for row, value in enumerate(new_rows()[heading.value], 2):
                    cell = sheet.cell(row, heading.column)
                    cell.value = value
                    if isinstance(value, str):
                        cell.data_type = "s"
            book.save(path)
    profile = f"-env:UserInstallation={(folder / 'profile').as_uri()}"
    converting = ["--headless", "--convert-to", "xlsx", "--outdir", folder / "out"]
    subprocess.run(["soffice", profile, *converting, *folder.glob("*.xlsx")], check=True)
    sheets = {
        path.stem: openpyxl.load_workbook(path, data_only=True).worksheets[0]
        for path in (folder / "out").iterdir()
    }
    return {
        name: {column[0]: list(column[1:]) for column in sheet.iter_cols(values_only=True)}
        for name, sheet in sheets.items()
    }


@pytest.mark.parametrize("name", MODELS)
def test_it_predicts_the_same(name, recalculated):
    for column in {"prediction", "median", "lower", "upper"} & {*expected(name).columns}:
        assert_same(recalculated[name][column][:NEW_ROWS], name, column)


def test_it_opens_on_a_typical_case_and_blank_rows(recalculated):
    sheet = recalculated["untouched"]
    assert sheet["lower"][0] < sheet["prediction"][0] < sheet["upper"][0]
    assert not any(sheet["note"]) and not any(sheet["prediction"][1:])


def test_notes_say_why_there_is_no_prediction(recalculated):
    notes = recalculated["line"]["note"]
    assert "`g` has a value that training never saw" in notes[5]
    assert "`g` is missing" in notes[6] and "never saw" not in notes[6]
    assert "extrapolation: `x`" in notes[2]


def test_levels_are_text_in_a_drop_down_list(tmp_path, monkeypatch):
    monkeypatch.setattr(workbook, "_ROWS", (3, 3))
    fitted("lasso").export_model(tmp_path / "model.xlsx")
    book = openpyxl.load_workbook(tmp_path / "model.xlsx")
    (rule,) = book.worksheets[0].data_validations.dataValidation
    assert book.worksheets[0][str(rule.sqref).split(":")[0]].offset(-1).value == AWKWARD
    name, cells = rule.formula1.split("!")
    listed = [cell for (cell,) in book[name][cells.replace("$", "")]]
    assert sorted(cell.value for cell in listed) == sorted(LEVELS)
    assert {cell.data_type for cell in listed} == {"s"}
