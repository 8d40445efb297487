from datetime import date, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from recta.data.opening import open_source
from recta.data.source import ColumnFormat
from recta.errors import RectaError

THOUSANDS = "m2;precio\n50;95.500\n70;128.000\n90;171.250\n"


def column(*cells):
    return "k;v\n" + "".join(f"k{i};{cell}\n" for i, cell in enumerate(cells))


@pytest.mark.parametrize(
    ("cells", "right"),
    [
        (["1.234,5", "1.000", "7"], [1234.5, 1000, 7]),
        (["3,995.383", "599.994"], [3995.383, 599.994]),
        (["1 234,5", "1\u00a0000"], [1234.5, 1000]),
        (["1'234.5", "12,34,567.5"], [1234.5, 1234567.5]),
        (["$1,200.50", "-$3", "US$ 4", "5"], [1200.5, -3, 4, 5]),
        (["5 €", "6 EUR", "7 euros"], [5, 6, 7]),
        (["10%", "0", "0.3", "150%"], [0.1, 0, 0.3, 1.5]),
        (["12,3%", "5 %"], [0.123, 0.05]),
        (["(5)", "6-", "−7", "+8", "($9.50)"], [-5, -6, -7, 8, -9.5]),
        (["-.18", "3504.", "2.28E7", "inf"], [-0.18, 3504, 2.28e7, float("inf")]),
        (["1,5", "2.5"], [1.5, 2.5]),
        (["1700000000000000001", "NA"], [1700000000000000001, None]),
        (["1", "?", "n/a", "-", "***", "#DIV/0!", "", "NaN"], [1, *[None] * 7]),
        (["TRUE", "falso", "Verdadero", "NA"], [True, False, True, None]),
        (["EU", "NA", "None", " AS ", "?", ""], ["EU", "NA", "None", "AS", None, None]),
        (["1", "2", "5+"] * 3, ["1", "2", "5+"] * 3),
        (["1.2.10", "1.3.11"], ["1.2.10", "1.3.11"]),
        (["A1", "B2", "7", "C3"], ["A1", "B2", "7", "C3"]),
    ],
)
def test_cells(read, cells, right):
    assert read(column(*cells))["v"] == right


@pytest.mark.parametrize(
    "cell",
    [
        "2024-01-31", "2024/1/31", "31/01/2024", "1/31/24", "31.01.2024", "31-01-24",
        "31 Jan 2024", "31-ene-24", "January 31st, 2024", "31 de enero de 2024",
        "Wed, 31 Jan 2024 00:00:00 GMT", "2024-01-31T01:00:00+01:00", "1/31/2024 12:00 AM",
        "2024-01-30 19:00:00.000-0500",
    ],
)  # fmt: skip
def test_dates(read, cell):
    assert read(column(cell, ""))["v"] == [datetime(2024, 1, 31), None]


def test_months_and_times(read):
    assert (
        read(column("2024-03", "Mar 2024", "mar-24", "03/2024"))["v"] == [datetime(2024, 3, 1)] * 4
    )
    assert read(column("31/12/99 1:02:03,5 p. m."))["v"] == [
        datetime(1999, 12, 31, 13, 2, 3, 500000)
    ]


def test_the_order_of_day_and_month_needs_evidence(read):
    with pytest.raises(RectaError, match=r"`v` has `03/04/2024` in row 2.*--date-format"):
        read(column("03/04/2024", "05/06/2024"))
    assert read(column("03/04/2024", "5/13/2024"))["v"][0] == datetime(2024, 3, 4)
    assert read(column("03.04.2024"))["v"] == [datetime(2024, 4, 3)]
    assert read(column("03/04/2024"), date_format="dmy")["v"] == [datetime(2024, 4, 3)]
    assert read(column("20240403"), date_format="%Y%m%d")["v"] == [datetime(2024, 4, 3)]
    with pytest.raises(RectaError, match="row 4 has `31/02/2024`"):
        read(column("30/01/2024", "31/01/2024", "31/02/2024"))


def test_thousands_or_decimals_stops_only_when_the_column_is_wanted(write, table):
    source = open_source(write(THOUSANDS))
    assert list(source.unreadable()) == ["precio"]
    assert table(source, ["m2"]) == {"m2": [50, 70, 90]}
    with pytest.raises(RectaError, match=r"`precio` has `95.500` in row 2.*--decimal"):
        table(source)


@pytest.mark.parametrize(
    ("content", "options", "first"),
    [
        (THOUSANDS, {"decimal": ","}, 95500),
        (THOUSANDS, {"decimal": "."}, 95.5),
        (THOUSANDS + "50,5;1\n", {}, 95500),
        (THOUSANDS + "5;1.095.500\n", {}, 95500),
        (THOUSANDS + "0.25;1\n", {}, 95.5),
        (THOUSANDS + "50,5;28.9\n", {}, 95.5),
        (THOUSANDS.replace(";", ","), {}, 95.5),
    ],
)
def test_what_settles_thousands_or_decimals(read, content, options, first):
    assert read(content, **options)["precio"][0] == first


def test_a_typo_is_an_error_and_never_a_category(read):
    with pytest.raises(RectaError, match=r"`v` holds numbers, but row 3 has `12O`.*--na"):
        read(column("10", "12O", "14"))
    with pytest.raises(RectaError, match=r"`2.5` in row 5, but its decimal mark is `,`"):
        read(column("1,5", "3,5", "1.250", "2.5"))
    assert read(column("10", "12O", "-999.0", "1"), na=("12O", "-999"))["v"] == [10, None, None, 1]


def test_na_in_text_is_missing_only_where_the_file_says_so(read):
    assert read('"g","y"\n"EU",1\nNA,2\n"NA",3\n')["g"] == ["EU", None, "NA"]
    assert read("sex,y\nmale,1\nNA,2\nfemale,NA\n")["sex"] == ["male", None, "female"]
    assert read("g,y\nEU,1\nNA,2\nAS,NA\n")["g"] == ["EU", "NA", "AS"]


def test_a_new_file_is_read_as_the_model_learnt(read):
    known = {
        "g": ColumnFormat("text"),
        "p": ColumnFormat("number", ","),
        "d": ColumnFormat("date", date_format="%m/%d/%Y"),
    }
    assert read("g;p;d\n007;95.500;03/04/2024\n", known=known) == {
        "g": ["007"],
        "p": [95500],
        "d": [datetime(2024, 3, 4)],
    }
    assert read("p,d\n0.25,13/04/2024\n", known=known) == {
        "p": [0.25],
        "d": [datetime(2024, 4, 13)],
    }
    assert read("g\nSan Blas, Madrid\n", known=known) == {"g": ["San Blas, Madrid"]}


def test_missing_rows_keep_their_place_at_prediction(read):
    known = {"x": ColumnFormat("number", "."), "z": ColumnFormat("number", ".")}
    assert read("x\n7\n\n9\n", known=known) == {"x": [7, None, 9]}
    assert read("x,z\n7,1\n,\n\n9,2\n,\n", known=known)["x"] == [7, None, 9]


def test_carried_columns_are_never_refused_or_altered(write):
    content = "id;precio;n;m2;día;q\n007;95.500;1;50;2024-01-31;1\n08001;1.000;2;60;2024-02-01;?\n"
    (batch,) = open_source(write(content)).batches(["m2"], original=True)
    assert batch.frame.columns == ["m2"]
    assert batch.original.rows() == [
        ("007", "95.500", 1, 50, date(2024, 1, 31), "1"),
        ("08001", "1.000", 2, 60, date(2024, 2, 1), "?"),
    ]


@settings(max_examples=20)
@given(
    cents=st.lists(st.integers(-(10**11), 10**11), min_size=1, max_size=6),
    marks=st.sampled_from([",.", ".,", " ,", "'."]),
    unit=st.sampled_from(["{}", "{} €", " {} "]),
)
def test_any_amount_survives_any_convention(tmp_path_factory, cents, marks, unit):
    cells = [unit.format(f"{n / 100:,.2f}".translate(str.maketrans(",.", marks))) for n in cents]
    path = tmp_path_factory.mktemp("amounts") / "table.csv"
    path.write_text(column(*cells), encoding="utf-8")
    (batch,) = open_source(path).batches(["v"])
    assert batch.frame["v"].to_list() == [n / 100 for n in cents]


PIECES = [*',;\t "\n\n\n#.-', "\r\n", "1", "23", "x", "NA", "Total", "1/2/24", "ñ", "\x00"]


@given(st.lists(st.sampled_from(PIECES), max_size=30))
def test_any_text_gives_a_table_or_a_clear_error(tmp_path_factory, pieces):
    path = tmp_path_factory.mktemp("junk") / "table.csv"
    path.write_bytes("".join(pieces).encode())
    try:
        source = open_source(path)
        for batch in source.batches(list(source.formats), original=True):
            assert batch.frame.columns == batch.original.columns == list(source.formats)
    except RectaError as error:
        assert str(error)


@pytest.mark.parametrize(
    ("cells", "said"),
    [
        (["10%", "20%", "30"], "`30` in row 4, so it mixes percentages"),
        (["10", "20%", "30"], "`20%` in row 3, so it mixes percentages"),
        (["$10", "20", "30 €"], r"is in \$, but row 4 has `30 €`"),
    ],
)
def test_units_are_not_mixed(read, cells, said):
    with pytest.raises(RectaError, match=said):
        read(column(*cells))


def test_money_as_accountants_write_it(read):
    assert read('n,x\na,$950\nb,"$1,200"\nc, $ -   \n')["x"] == [950, 1200, 0]
    assert read("n;x\na;1.200,50 €\nb; -   € \nc;-\n")["x"] == [1200.5, 0, None]


def test_dates_mixed_with_serials_are_refused_and_not_a_category(read):
    cells = [f"2024-01-{day}" if day % 2 else 45291 + day for day in range(11, 31)]
    with pytest.raises(RectaError, match="holds dates, but row 3 has `45303`"):
        read("d,y\n" + "".join(f"{cell},1\n" for cell in cells))


def test_the_end_mark_of_dos(read):
    assert read(b"x,y\r\n1,3\r\n2,5\r\n\x1a") == {"x": [1, 2], "y": [3, 5]}


@pytest.mark.parametrize(
    "cells", [["1.1", "1.10"], ["12E3", "1E5"], ["2024-01-01T00:30:00+02:00", "2024-01-02T10:00Z"]]
)
def test_carried_keys_keep_their_spelling(write, cells):
    source = open_source(write("key,x\n" + "".join(f"{cell},1\n" for cell in cells)))
    (batch,) = source.batches(["x"], original=True)
    assert batch.original["key"].to_list() == cells
