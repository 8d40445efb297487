"""What lies far down a file, beyond the rows from which its formats are first judged."""

import gzip
import pickle
import threading
from datetime import datetime

import numpy as np
import pytest

from recta.data.opening import open_source
from recta.data.sources import delimited
from recta.errors import RectaError

pytestmark = pytest.mark.usefixtures("small_chunks")

ROWS = 1500
FAR = 800


def long_file(far=None, row="{i},g,{i}.5,7", header="n,g,x,k", end=""):
    """A table whose line FAR is `far`."""
    lines = [header, *(row.format(i=i) for i in range(ROWS))]
    if far is not None:
        lines[FAR - 1] = far
    return "\n".join(lines) + "\n" + end


@pytest.mark.parametrize(
    "encode",
    [
        str.encode,
        lambda text: gzip.compress(text.encode()),
        lambda text: text.encode("utf-16"),
        lambda text: text.replace("\n", "\r\n").encode("cp1252"),
        lambda text: text.replace(",", ";").replace(".", ",").encode(),
        lambda text: text.replace(",", "  ").encode(),
        lambda text: text.replace("ñ", '"ñ"').encode(),
    ],
)
def test_every_row_arrives_once(read, encode):
    assert read(encode(long_file(row="{i},ñ,{i}.5,7"))) == {
        "n": list(range(ROWS)),
        "g": ["ñ"] * ROWS,
        "x": [i + 0.5 for i in range(ROWS)],
        "k": [7] * ROWS,
    }


def test_quoted_line_breaks_never_split_a_row(read):
    assert read(long_file(row='{i},"a\nb,\nc",1.5,7'))["g"] == ["a\nb,\nc"] * ROWS


@pytest.mark.parametrize(
    ("cell", "right"), [("2.5", 2.5), ("NA", None), (" 3 ", 3), ('"1,234.5"', 1234.5)]
)
def test_a_late_cell_is_read_rightly(read, cell, right):
    assert read(long_file(f"0,g,1,{cell}"), ["k"])["k"][FAR - 2] == right


@pytest.mark.parametrize(
    "far", ["0,g,12O,7", "0,g,1", "0,g,1,7,8", "0,g,1\n0,g,1,7,8", '0,"g,1,7', b"0,\xf1,1,7"]
)
def test_a_late_fault_is_named_by_its_line(read, far):
    content = long_file("@").encode().replace(b"@", far if isinstance(far, bytes) else far.encode())
    with pytest.raises(RectaError, match=f"[Rr]ow {FAR} "):
        read(content, ["x", "g"])


@pytest.mark.parametrize("far", ["n,g,x,k", "", ",,,", "# a comment"])
@pytest.mark.parametrize("columns", [["g"], ["x"], []])
def test_the_rows_do_not_depend_on_the_columns_read(write, far, columns):
    batches = open_source(write(long_file(far))).batches(columns)
    lines = [n for batch in batches for n in batch.lines(np.arange(batch.frame.height))]
    assert lines == [n for n in range(2, ROWS + 2) if n != FAR]


def test_late_thousands_among_decimal_commas(read):
    assert read(long_file("0;1.250", "{i};{i},5", "n;x"))["x"][FAR - 2] == 1250


@pytest.mark.parametrize(
    ("row", "far", "first"),
    [
        ("{i};95.500", "0;1.095.500", 95500),
        ("{i};95.500", "0;0.25", 95.5),
        ("{i};95.500", "50,5;1", 95500),
        ("{i};03/04/2024", "0;04/13/2024", datetime(2024, 3, 4)),
    ],
)
def test_late_evidence_counts(read, row, far, first):
    assert read(long_file(far, row, "n;x"))["x"][0] == first


def test_a_late_doubt_is_settled_later_still(read):
    assert read(long_file("0;1.250", "{i};5", "n;x", "0;1.095.500\n"))["x"][FAR - 2] == 1250


@pytest.mark.parametrize(("cell", "right"), [("2.5", 2.5), ("late", "late")])
def test_a_column_may_start_empty(read, cell, right):
    values = read(long_file(f"0,{cell}", "{i},", "n,x"))["x"]
    assert [value for value in values if value is not None] == [right]


def test_totals_and_footer_after_many_rows(read):
    content = long_file(end=f"Total,,,{7 * ROWS}\n\nSource: a survey\n")
    assert read(content, ["n"]) == {"n": list(range(ROWS))}


def test_parts_are_the_file_end_to_end(write, table, monkeypatch):
    monkeypatch.setattr(delimited, "PART_BYTES", 6000)
    source = open_source(write("Title\n" + long_file(end=f"Total,,,{7 * ROWS}\n")))
    parts = [pickle.loads(pickle.dumps(part)) for part in source.parts()]
    assert len(parts) > 2
    assert [n for part in parts for n in table(part, ["n"])["n"]] == list(range(ROWS))
    *_, last = parts[-1].batches(["n"])
    assert str(last.place([last.frame.height - 1])) == "row 1502"
    assert source.estimated_rows() == pytest.approx(ROWS, rel=0.3)


def test_closing_a_read_stops_its_threads(write):
    batches = open_source(write(long_file())).batches(["x"])
    next(batches)
    batches.close()
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("recta-")]


@pytest.mark.parametrize("content", [long_file(), "x,y\n1,2\n"], ids=["long", "short"])
def test_a_changed_file_is_noticed(write, table, content):
    source = open_source(write(content))
    write(content + content)
    with pytest.raises(RectaError, match="changed while"):
        table(source)


@pytest.mark.parametrize(("late", "level"), [("NA", None), ("7", "NA")])
def test_a_late_na_among_the_numbers_decides_as_an_early_one_does(small_chunks, read, late, level):
    rows = (f"{late if i == 2500 else i},{'NA' if i == 5 else 'red'}\n" for i in range(3000))
    assert read("x,g\n" + "".join(rows), ["g"])["g"][5] == level


def test_numbers_that_the_sample_missed_are_never_a_category(read):
    rows = (f"{i if 2650 < i < 2660 else 'pending'},1\n" for i in range(5000))
    with pytest.raises(RectaError, match="holds numbers, but row 2 has `pending`"):
        read(gzip.compress(("x,y\n" + "".join(rows)).encode()))


def test_numbers_after_a_long_run_of_one_word_are_never_a_category(small_chunks, read):
    rows = (f"{'pending' if i < 400 else i},1\n" for i in range(5000))
    with pytest.raises(RectaError, match="holds numbers, but row 2 has `pending`"):
        read("x,y\n" + "".join(rows))
