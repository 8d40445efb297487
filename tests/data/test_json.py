"""JSON in the shapes that programs write it."""

import json

import pandas as pd
import pytest
from base import BASE

import recta
from recta.data.sources import json_files

RECORDS = pd.DataFrame(BASE).to_dict("records")
SHAPES = {
    **{
        orient: pd.DataFrame(BASE).to_json(orient=orient)
        for orient in ("records", "columns", "index", "split")
    },
    "table": pd.DataFrame(BASE).to_json(orient="table", index=False),
    "named rows": pd.DataFrame(BASE, index=list("abcdef")).to_json(),
    "lines": "\r\n\r\n".join(map(json.dumps, RECORDS)),
    "indented": json.dumps(RECORDS, indent=2),
    "lists": json.dumps(BASE),
    "rows": json.dumps([list(BASE), *zip(*BASE.values(), strict=True)]),
    "wrapped": json.dumps({"count": 6, "result": {"rows": RECORDS}, "tags": ["a"]}),
    "paged": json.dumps([{"page": 1}, RECORDS]),
    "quoted": json.dumps([{name: str(cell) for name, cell in row.items()} for row in RECORDS]),
}


def lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_every_shape_gives_the_table(shape, encoding, read):
    assert read(SHAPES[shape].encode(encoding)) == BASE


@pytest.mark.parametrize("dump", [json.dumps, lines])
@pytest.mark.parametrize("gap", [None, float("nan"), "n/a"])
def test_nesting_gaps_and_codes(dump, gap, read):
    records = [
        {"x": 1, "at": {"zip": "01001", "geo": {"h": 2.5}}, "tags": ["a", "ñ"]},
        {"x": gap, "at": None},
        {"x": 1.125, "at": {"zip": "1001"}, "late": True},
    ]
    found = read(dump(records))
    assert pd.Series(found.pop("x")).dropna().tolist() == [1, 1.125]
    assert found == {
        "at.zip": ["01001", None, "1001"],
        "at.geo.h": [2.5, None, None],
        "tags": ['["a","ñ"]', None, None],
        "late": [None, None, True],
    }


@pytest.mark.parametrize("dump", [json.dumps, lines])
def test_what_turns_up_late_is_read_as_if_it_came_first(dump, read, monkeypatch):
    monkeypatch.setattr(json_files, "_CHUNK_BYTES", 200)
    records = [{"x": i, "y": i} for i in range(100)] + [{"x": 0.5, "y": "?", "z": "a"}]
    expected = {"x": [*range(100), 0.5], "y": [*range(100), None], "z": [None] * 100 + ["a"]}
    assert read(dump(records)) == expected
    assert read(dump(records[::-1])) == {name: cells[::-1] for name, cells in expected.items()}


@pytest.mark.parametrize("size", [50, 170, 333])
def test_a_list_is_cut_only_between_records(size, read, monkeypatch):
    records = [
        {"x": i, "note": "},{" * (i % 9 == 8), "in": [{}] * (i % 13 // 6)} for i in range(60)
    ]
    text = json.dumps(records, indent=1)
    whole = read(text)
    monkeypatch.setattr(json_files, "_CHUNK_BYTES", size)
    assert read(text) == whole
    with pytest.raises(recta.RectaError, match=f"Row {text.count(chr(10))} of"):
        read(text[:-3] + "?")


def test_a_stray_word_stops_the_read_unless_it_may_be_missing(write):
    path = write(lines([*RECORDS, {"x": "pending", "y": 1}]))
    with pytest.raises(recta.RectaError, match=r"(?s)(?=.*pending).*row 7"):
        recta.fit(path, "y ~ x")
    assert recta.fit(path, "y ~ x", bad_cells="missing").coef == recta.fit(BASE, "y ~ x").coef


def test_several_tables_ask_for_one(read):
    text = json.dumps({"train": RECORDS, "test": RECORDS[:2]})
    with pytest.raises(recta.RectaError, match=r"`train` and `test`.*--table"):
        read(text)
    assert read(text, table="train") == BASE


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        (lines(RECORDS)[:-5], "Row 6 of .* is not valid JSON"),
        (lines(RECORDS[:2]) + "7\n", "Row 3 of .* is not an object"),
        (SHAPES["indented"][:-9], "cut short"),
        ("[]", "no table"),
        ('[["x", "y"], [1, 2], [3]]', "Row 2 has 1 values"),
        ('[{"a":' * 5000 + "1" + "}]" * 5000, "no table"),
        (lines({f"k{i}": 1} for i in range(30_000)), "30,000 different keys"),
    ],
    ids=range(7),
)
def test_a_fault_is_named(text, problem, read):
    with pytest.raises(recta.RectaError, match=problem):
        read(text)
