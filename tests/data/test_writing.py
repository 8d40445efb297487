import errno
from datetime import date, datetime

import openpyxl
import polars as pl
import pytest

import recta
from recta.cli import main
from recta.data import writing
from recta.data.sources import delimited
from recta.data.text import chunks
from recta.data.typed_lines import lines_of
from recta.data.writing import atomic, refuse_overwrite, write_table
from recta.errors import RectaError

RISKY = pl.DataFrame({"=h": ["=1+1", "@a", "-5", "007", "-"], "x": [-1.5, None, 2, 3, 1e-7]})


@pytest.mark.parametrize("suffix", writing.SUFFIXES)
def test_frames_whose_numbers_widen_come_back_whole(tmp_path, table, suffix):
    frames = [pl.DataFrame({"x": [1], "ñ": ["a,b"]}), pl.DataFrame({"x": [0.1], "ñ": [None]})]
    write_table(iter(frames), tmp_path / f"out{suffix}")
    assert table(tmp_path / f"out{suffix}") == {"x": [1, 0.1], "ñ": ["a,b", None]}
    assert len(list(tmp_path.iterdir())) == 1


def test_csv_text_cannot_become_a_formula(capsys):
    write_table([RISKY], "-")
    assert capsys.readouterr().out == "'=h,x\n'=1+1,-1.5\n'@a,\n-5,2.0\n007,3.0\n-,1e-7\n"


def test_workbook_text_stays_text_and_long_identifiers_keep_their_digits(tmp_path):
    write_table([RISKY.with_columns(id=2**60, day=date(2024, 1, 31))], tmp_path / "out.xlsx")
    sheet = openpyxl.load_workbook(tmp_path / "out.xlsx").active
    assert {cell.data_type for cell in sheet["A"]} == {"s"}
    assert [cell.value for cell in sheet[2]] == ["=1+1", -1.5, str(2**60), datetime(2024, 1, 31)]


def test_too_many_rows_for_excel(tmp_path, monkeypatch):
    monkeypatch.setattr(writing, "EXCEL_ROWS", 8)
    with pytest.raises(RectaError, match="holds 8 rows"):
        write_table([RISKY, RISKY], tmp_path / "out.xlsx")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("failure", "raised"),
    [
        (OSError(errno.ENOSPC, "No space left"), RectaError),
        (KeyboardInterrupt(), KeyboardInterrupt),
    ],
)
def test_a_failed_write_leaves_the_old_file_alone(tmp_path, write, failure, raised):
    path = write("old")
    with pytest.raises(raised), atomic(path) as temporary:
        temporary.write_text("half")
        raise failure
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_a_new_file_has_ordinary_permissions(tmp_path, write):
    with atomic(tmp_path / "new.json") as temporary:
        temporary.write_text("{}")
    assert (tmp_path / "new.json").stat().st_mode == write("other").stat().st_mode


@pytest.mark.parametrize(("name", "message"), [("no/out.csv", "no folder"), ("out.doc", "format")])
def test_a_bad_destination(tmp_path, name, message):
    with pytest.raises(RectaError, match=message):
        write_table([RISKY], tmp_path / name)


def test_no_output_overwrites_an_input(tmp_path, write):
    path = write("x\n1\n")
    (tmp_path / "link.csv").symlink_to(path)
    refuse_overwrite(tmp_path / "other.csv", [path])
    with pytest.raises(RectaError, match="one of the inputs"):
        refuse_overwrite(tmp_path / "link.csv", [path])


@pytest.mark.parametrize("row", [30, 2_000, 3_999])
@pytest.mark.parametrize("more", [[], ["--where", "z > -9"], ["--threads", "1"]])
def test_a_formula_among_copied_numbers_is_defused(tmp_path, monkeypatch, row, more):
    monkeypatch.setattr(chunks, "HEAD_BYTES", 5_000)
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 5_000)
    monkeypatch.setattr(chunks, "TAIL_BYTES", 1_000)
    model, table, output = (str(tmp_path / name) for name in ("m.json", "t.csv", "out.csv"))
    recta.fit({"x": [-9, 0, 1, 9], "y": [1, 2, 4, 5]}, "y ~ x", folds=0).save(model)
    lines = ["-1.50,-2.50,0.50,1"] * 4_000
    lines[row - 3], lines[row] = "-1.50,-1+A1,0.50,1", "=B2,-2.50,0.50,1"
    (tmp_path / "t.csv").write_text("\n".join(["x,other,z,note", *lines, ""]))
    assert main(["predict", model, table, "-o", output, "--na", "=B2", *more]) == 0
    written = pl.read_csv(output, infer_schema=False)
    assert written["x"].to_list() == ["'=B2" if at == row else "-1.50" for at in range(4_000)]
    assert written["other"].gather([row - 3, row]).to_list() == ["'-1+A1", "-2.50"]


def test_a_signed_date_that_the_parser_takes_is_defused(tmp_path, monkeypatch):
    monkeypatch.setattr(chunks, "HEAD_BYTES", 5_000)
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 5_000)
    monkeypatch.setattr(chunks, "TAIL_BYTES", 1_000)
    model, table, output = (str(tmp_path / name) for name in ("m.json", "t.csv", "out.csv"))
    (tmp_path / "old.csv").write_text("day,y\n2020-01-01,1\n2020-01-02,3\n2020-01-04,4\n")
    recta.fit(tmp_path / "old.csv", "y ~ day", folds=0).save(model)
    lines = ["2020-01-02,1"] * 4_000
    lines[2_222] = "+2020-01-02,1"
    (tmp_path / "t.csv").write_text("\n".join(["day,y", *lines, ""]))
    assert main(["predict", model, table, "-o", output]) == 0
    assert pl.read_csv(output, infer_schema=False)["day"][2_222] == "'+2020-01-02"


ODD_CELLS = ["=A1", " padded", "@x", "-", "a\rb", "a\0b", "a\tb", '"q,"', "", "año", "-a"]


@pytest.mark.parametrize(
    ("separator", "ending", "output"),
    [(",", "\n", "csv"), (",", "\r\n", "csv"), ("\t", "\n", "tsv"), (",", "\n", "tsv")],
)
def test_lines_copied_whole_give_the_same_file_as_their_cells(
    tmp_path, monkeypatch, separator, ending, output
):
    for name in ("HEAD_BYTES", "CHUNK_BYTES", "TAIL_BYTES"):
        monkeypatch.setattr(chunks, name, 2_000)
    model, table = str(tmp_path / "m.json"), tmp_path / "t.txt"
    old = {"x": [-9, 0, 1, 9], "g": ["a", "a", "b", "b"], "y": [1, 2, 4, 5]}
    recta.fit(old, "y ~ x + g", folds=0).save(model)
    rows = [[f"{at % 13}.50", "abc"[at % 3], "2020-01-02", "1.10", "t"] for at in range(6_000)]
    for at, cell in enumerate(cell for cell in ODD_CELLS if separator not in cell.strip('",')):
        rows[3_000 + 250 * at][4] = rows[3_100 + 250 * at][3] = cell
    rows[700][0] = ""
    lines = map(separator.join, [["x", "g", "day", "code", "note"], *rows])
    table.write_bytes((ending.join(lines) + ending).encode())
    copied = []
    monkeypatch.setattr(delimited, "lines_of", lambda data: copied.append(1) or lines_of(data))

    def written():
        assert main(["predict", model, str(table), "-o", str(tmp_path / f"out.{output}")]) == 0
        return (tmp_path / f"out.{output}").read_bytes()

    whole = written()
    assert (len(copied) > 10) == ((separator == ",") == (output == "csv"))
    monkeypatch.setattr(delimited, "lines_of", lambda data: None)
    assert whole == written()
    assert whole.count(b"'=A1") == 2
