"""Finding the right table: comments, row names, stacked headers, blocks, sheets and copies."""

import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import polars as pl
import pytest
import xlsxwriter

import recta
from recta.data.opening import open_source
from recta.data.text import chunks
from recta.errors import RectaError

CASES = Path(__file__).parent / "cases"
ROWS = [(1, 3), (2, 5), (3, 4), (4, 8), (5, 9), (6, 13)]
BODY = "".join(f"{x},{y}\n" for x, y in ROWS)
SLOPE = pytest.approx(1.8857142857)
RIGHT = {"g": ["a", "b", "c"], "x": [1.5, 2.5, 4], "y": [3, 5, 4]}


@pytest.mark.parametrize("comment", ["", "# three more words\n", "# just four more words\n"])
@pytest.mark.parametrize("sep", [" ", "\t", ",", ";"])
@pytest.mark.parametrize("quoted", ["none", "text", "all"])
@pytest.mark.parametrize("names", [None, ["1", "2", "7"], ["Ana", "Bo", "Cy"]])
def test_every_form_of_write_table(read, comment, sep, quoted, names):
    def line(*cells):
        quote = {"none": (), "text": str, "all": object}[quoted]
        return sep.join(f'"{c}"' if isinstance(c, quote) else str(c) for c in cells) + "\n"

    rows = zip(*([names] if names else []), *RIGHT.values(), strict=True)
    assert read(comment + line(*RIGHT) + "".join(line(*row) for row in rows), [*RIGHT]) == RIGHT


def test_write_table_with_decimal_commas(read):
    assert read('"x" "y"\n"1" 1,5 2\n"2" 2,5 3\n', ["x", "y"]) == {"x": [1.5, 2.5], "y": [2, 3]}


def test_quotes_escaped_as_r_writes_them(read):
    content = '"g" "x"\n"1" "5\\" disk" 2\n"2" "say \\"a b\\"" 3\n'
    assert read(content, ["g", "x"]) == {"g": ['5" disk', 'say "a b"'], "x": [2, 3]}


@pytest.mark.parametrize(
    "content",
    [
        "flat,m2,price\nAa,50,108,5\nBb,60,131,25\nCc,70,155,1\n",
        "x\ty\n1.5\t3\ta\n2.5\t5\tb\n4.5\t4\tc\n",
        "year\ty\n2001\t3\t7\n2002\t5\t8\n2003\t4\t9\n",
    ],
)
def test_a_short_header_that_has_another_explanation_stops_the_read(read, content):
    with pytest.raises(RectaError, match="cell"):
        read(content)


def test_a_comment_is_the_header_if_its_names_stand_over_their_columns(read):
    assert read("#   x     y\n  1.5    30\n  2.5    50\n") == {"x": [1.5, 2.5], "y": [30, 50]}
    assert read("# x y\n1.000e+00 3.000e+00\n2.000e+00 5.000e+00\n") == {"x": [1, 2], "y": [3, 5]}
    content = "#          net   flow  rate\n 2001  7     2     10\n 2002  8     3     12\n"
    assert list(read(content)) == ["c1", "c2", "c3", "c4"]


@pytest.mark.parametrize(
    ("heading", "names"),
    [
        (",Crop,Low,High\nYear,y,Temp,Temp\n", ["Year", "y", "Low Temp", "High Temp"]),
        ("Year,Crop,Rain,\n,y,min,max\n", ["Year", "y", "min", "max"]),
        ("North,,South,\nx,y,x,y\n", ["North x", "North y", "South x", "South y"]),
        ("id,Sales,Sales,Cost\nid,2023,2024,2024\n", ["id", "2023", "Sales 2024", "Cost 2024"]),
    ],
)
def test_stacked_headers(read, heading, names):
    found = read(heading + "1,2,3,4\n5,6,7,8\n9,1,2,3\n")
    assert (list(found), found[names[1]]) == (names, [2, 6, 1])


def test_the_names_asked_for_choose_among_the_rows_of_a_heading(write):
    assert recta.fit(write("Rain,Crop\nx,y\n" + BODY), "y ~ x").coef["x"] == SLOPE


@pytest.mark.usefixtures("small_chunks")
@pytest.mark.parametrize("rows", [3, 233, 234, 235, 236, 900])
@pytest.mark.parametrize(
    "gap", ["\nWest\ng,x\n", ",\nWest 2024,\ng,x\n", "West\ng,x\n", "\nWest\n"]
)
def test_titled_blocks_stop_the_read_until_they_are_explained(read, rows, gap):
    block = "".join(f"a,{i}.25\n" for i in range(rows))
    content = f"East\ng,x\n{block}{gap}{block}"
    with pytest.raises(RectaError, match=r"another block .`West.*--blocks"):
        read(content)
    assert len(read(content, blocks="first")["x"]) == rows
    assert len(read(content, blocks="all")["x"]) == 2 * rows


def test_a_second_table_is_never_pooled(read):
    content = f"x,y\n{BODY}\nprice,size\n{BODY}"
    for blocks in (None, "all"):
        with pytest.raises(RectaError, match="Row 9 starts another table"):
            read(content, blocks=blocks)
    assert len(read(content, blocks="first")["x"]) == 6


def test_a_wider_table_below_does_not_turn_the_first_into_titles(write):
    path = write(f"x,y\n{BODY}\nOther\na,b,c\n" + "".join(f"{i},{i * i},1\n" for i in range(30)))
    with pytest.raises(RectaError, match="--blocks first"):
        recta.fit(path, "y ~ x")
    assert recta.fit(path, "y ~ x", blocks="first").coef["x"] == SLOPE
    assert recta.fit(path, "b ~ a").rows.used == 30


def workbook(path, fill):
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 1, ["x", "y", "z"])
        for row, cells in enumerate(ROWS, 1):
            sheet.write_row(row, 1, cells)
        fill(sheet)
    return path


def test_merged_cells_give_each_row_their_value(tmp_path, table):
    def fill(sheet):
        sheet.merge_range("D2:D4", "a")
        sheet.merge_range("D6:E7", "b")
        sheet.write("XFD900000", "far")

    found = table(workbook(tmp_path / "a.xlsx", fill))
    assert found["z"] == ["a", "a", "a", None, "b", "b"]


def test_a_far_cell_is_reported_by_its_true_row():
    assert "row 1048576" in str(recta.fit(CASES / "stray.xlsx", "y ~ x"))


def test_newer_errors_are_missing_values(tmp_path, table):
    path = workbook(tmp_path / "a.xlsx", lambda s: s.write_formula("C2", "=A1", None, "#REF!"))
    with zipfile.ZipFile(path) as old, zipfile.ZipFile(tmp_path / "b.xlsx", "w") as new:
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b"#REF!", b"#SPILL!"))
    assert table(tmp_path / "b.xlsx")["y"] == [None, 5, 4, 8, 9, 13]


@pytest.mark.parametrize("resave", [False, True], ids=["as 0", "as empty"])
def test_formulas_without_values_stop_only_their_own_column(tmp_path, resave):
    def fill(sheet):
        sheet.write_column("D2", [f"=B{row}*2" for row in range(2, 8)])
        sheet.write_row("B8", ["Total", "=SUM(C2:C7)"])

    path = workbook(tmp_path / "a.xlsx", fill)
    if resave:
        openpyxl.load_workbook(path).save(path)
    assert recta.fit(path, "y ~ x").coef["x"] == SLOPE
    with pytest.raises(RectaError, match=r"`z` has a formula in row 2 .* without its value"):
        recta.fit(path, "y ~ z")


def test_merged_and_far_cells_of_an_ods_sheet(tmp_path, table):
    from odf.opendocument import OpenDocumentSpreadsheet
    from odf.table import CoveredTableCell, Table, TableCell, TableRow
    from odf.text import P

    def cell(value, **spans):
        kind = (
            {"valuetype": "string"}
            if isinstance(value, str)
            else {"valuetype": "float", "value": value}
        )
        found = TableCell(**kind, **spans)
        found.addElement(P(text=str(value)))
        return found

    sheet = Table(name="a")
    for cells, repeats in [
        ([cell("g"), cell("x")], 1),
        ([cell("a", numberrowsspanned=2), cell(1)], 1),
        ([CoveredTableCell(), cell(2)], 1),
        ([cell("b"), cell(4)], 1),
        ([TableCell()], 1_000_000),
        ([TableCell(numbercolumnsrepeated=900), cell("far")], 1),
    ]:
        sheet.addElement(row := TableRow(numberrowsrepeated=repeats))
        for one in cells:
            row.addElement(one)
    book = OpenDocumentSpreadsheet()
    book.spreadsheet.addElement(sheet)
    book.save(tmp_path / "a.ods")
    assert table(tmp_path / "a.ods") == {"g": ["a", "a", "b"], "x": [1, 2, 4]}


@pytest.mark.parametrize("writer", ["write_csv", "write_parquet", "write_excel"])
def test_the_same_table_twice_is_refused_in_any_format_and_order(tmp_path, writer):
    frame = pl.DataFrame(ROWS, ["x", "y"], orient="row").with_columns(g=pl.lit("a"))
    frame.write_csv(tmp_path / "a.csv")
    frame.with_columns(g=pl.lit("b")).write_csv(tmp_path / "other.csv")
    assert recta.fit(tmp_path, "y ~ x").rows.used == 12
    getattr(frame.reverse()[:, ::-1], writer)(tmp_path / "b.csv")
    with pytest.raises(RectaError, match=r"a\.csv and .*b\.csv hold the same rows"):
        recta.fit(tmp_path, "y ~ x")


def test_a_file_beside_a_longer_copy_of_it_is_refused(write, tmp_path):
    rows = [f"{i},{i * i % 11},{i % 2}\n" for i in range(30)]
    write("x,y,z\n" + "".join(rows), "march.csv")
    write("x,y,z\n" + "".join(rows[:20]).replace(",0\n", ",7\n"), "other.csv")
    assert recta.fit(tmp_path, "y ~ x").rows.used == 50
    write("x,y,z\n" + "".join(rows[:12]), "february.csv")
    with pytest.raises(RectaError, match=r"march\.csv starts with all the rows of .*february"):
        recta.fit(tmp_path, "y ~ x")


def test_a_header_in_another_order_is_no_stray(write):
    with pytest.raises(RectaError, match="name of another column in row 8"):
        recta.fit(
            write("x,y\n" + "1,2\n2,5\n3,5\n" * 2 + "y,x\n4,1\n"), "y ~ x", bad_cells="missing"
        )


def test_a_sentence_is_no_header(read):
    assert list(read("# Tank log, north shed\n 1 4 2 1.5\n 2 1 3 2.5\n")) == [
        "c1",
        "c2",
        "c3",
        "c4",
    ]


def test_another_sheet_of_a_workbook_is_new_rows(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "years.xlsx") as book:
        for name, start in (("2023", 0), ("2024", 9)):
            x = pl.Series(range(start, start + 6))
            pl.DataFrame({"x": x, "y": x * x}).write_excel(book, name)
    fit = recta.fit(path, "y ~ x").update(path, sheet="2024")
    assert fit.rows.used == 12
    with pytest.raises(RectaError, match="twice"):
        fit.update(path, sheet=2)


def test_a_time_at_an_odd_offset_is_read(table):
    source = open_source(CASES / "offset_zone.parquet")
    assert source.formats["when"].time_zone == "+05:30"
    assert len(table(source)["when"]) == 40


def test_a_short_wide_file_is_read_whole_and_its_errors_name_their_row(write, monkeypatch):
    monkeypatch.setattr(chunks, "HEAD_BYTES", 100_000)
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 100_000)
    table = pl.DataFrame(np.random.default_rng(0).integers(-9_999, 9_999, (90, 1_100)) / 8)
    source = open_source(write(table.write_csv()))
    assert source.estimated_rows() == 90
    assert pl.concat(batch.frame for batch in source.batches(table.columns)).equals(table)
    lines = table.write_csv().splitlines()
    lines[80] = "oops," + lines[80].partition(",")[2]
    with pytest.raises(RectaError, match=r"(?i)row 81.*oops|oops.*row 81"):
        recta.fit(write("\n".join(lines)), "column_1 ~ column_0")
