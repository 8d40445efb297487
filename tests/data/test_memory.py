import subprocess
import sys
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest

from recta.data.opening import open_source
from recta.data.source import ColumnFormat
from recta.data.sources import arrays
from recta.errors import RectaError

RIGHT = {"x": [1, 2, 3], "g": ["a", "07", "a"]}
ROWS = [{"x": 1, "g": "a"}, {"x": 2, "g": "07"}, {"g": "a", "x": 3}]
FORMS = {
    "polars": lambda: pl.DataFrame(RIGHT),
    "lazy": lambda: pl.LazyFrame(RIGHT),
    "pandas": lambda: pd.DataFrame(RIGHT, index=[7, 5, 6]),
    "dict": lambda: {"x": range(1, 4), "g": np.array(RIGHT["g"])},
    "rows": lambda: ROWS,
    "generated rows": lambda: iter(ROWS),
    "structured": lambda: np.array([(1, "a"), (2, "07"), (3, "a")], [("x", ">i4"), ("g", "U2")]),
    "list of batches": lambda: [pl.DataFrame(ROWS[:1]), pd.DataFrame(ROWS[1:])[["g", "x"]]],
    "generated batches": lambda: (pd.DataFrame([row]) for row in ROWS),
    "arrow": lambda: pytest.importorskip("pyarrow").table(RIGHT),
    "arrow reader": lambda: pytest.importorskip("pyarrow").table(RIGHT).to_reader(2),
    "dask": lambda: pytest.importorskip("dask.dataframe").from_pandas(pd.DataFrame(RIGHT), 2),
}


def from_arrays(*given, **settings):
    return open_source(arrays.from_arrays(*given, **settings))


@pytest.mark.parametrize("make", FORMS.values(), ids=FORMS)
def test_every_form_gives_the_same_rows_twice_and_in_parts(table, make):
    source = open_source(make())
    assert table(source) == table(source) == RIGHT
    assert [x for part in source.parts() for x in table(part)["x"]] == RIGHT["x"]
    assert sum(batch.frame.height for batch in source.batches([])) == 3
    *_, last = source.batches(["x"])
    assert str(last.place([last.frame.height - 1])) == "row 3"


@pytest.mark.parametrize(
    ("values", "right"),
    [
        (pd.array([2**60 + 1, None], "Int64"), [2**60 + 1, None]),
        (pd.array([True, None], "boolean"), [True, None]),
        (pd.array([" a", None], "string[python]"), ["a", None]),
        (pd.Categorical([3, None]), ["3", None]),
        (pd.Series(["a", np.nan], dtype=object), ["a", None]),
        (pd.Series([1, "?", 2.5], dtype=object), [1, None, 2.5]),
        ([Decimal("1.5"), None], [1.5, None]),
        ([date(2024, 1, 31), None], [date(2024, 1, 31), None]),
        (pd.to_datetime(["2024-01-31 01:00+01:00", None]), [datetime(2024, 1, 31), None]),
        (pd.to_timedelta(["36h", None]), [1.5, None]),
        (pd.period_range("2024-01", periods=1, freq="M"), [datetime(2024, 1, 1)]),
        (np.array([1.5], np.float16), [1.5]),
    ],
)
def test_pandas_dtypes(table, values, right):
    assert table(pd.DataFrame({0: values})) == {"0": right}


def test_polars_dtypes(table):
    frame = pl.DataFrame(
        {
            "when": [datetime(2024, 1, 31, tzinfo=UTC)],
            "long": [timedelta(hours=12)],
            "cost": [Decimal("1.25")],
            "*": pl.Series(["a"], dtype=pl.Categorical),
            "list": [[1]],
        }
    )
    source = open_source(frame.lazy())
    assert table(source, ["when", "long", "cost", "*"]) == {
        "when": [datetime(2024, 1, 31)],
        "long": [0.5],
        "cost": [1.25],
        "*": ["a"],
    }
    assert list(source.unreadable()) == ["list"]
    with pytest.raises(RectaError, match="`list` holds values of type"):
        table(source)


def test_pandas_needs_no_pyarrow():
    script = """
import sys; sys.modules["pyarrow"] = None
import pandas as pd
from recta.data.opening import open_source
frame = pd.DataFrame({"g": ["a", None], "c": pd.Categorical(["u", "v"]), "x": [1, 2]})
print(next(open_source(frame).batches(["g", "c", "x"])).frame.rows())
"""
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    assert done.stdout.strip() == "[('a', 'u', 1), (None, 'v', 2)]"


def test_values_take_the_kinds_that_the_model_learnt(table):
    known = {
        "m2": ColumnFormat("number", "."),
        "g": ColumnFormat("text"),
        "d": ColumnFormat("date", date_format="%d/%m/%Y"),
        "b": ColumnFormat("boolean"),
    }
    assert table({"m2": "50,5", "g": 3.0, "d": "03/04/2024", "b": 1}, known=known) == {
        "m2": [50.5],
        "g": ["3"],
        "d": [datetime(2024, 4, 3)],
        "b": [True],
    }
    assert table(dict.fromkeys(known), known=known) == {name: [None] for name in known}
    with pytest.raises(RectaError, match="`m2` holds numbers, but row 1 has `big`"):
        table({"m2": "big"}, known=known)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"x": [1, 2], "y": [1]}, "`x` has 2 rows and `y` has 1"),
        (pd.DataFrame([[1, 2]], columns=["x", "x"]), "Two columns are called `x`"),
        (np.ones((2, 2)), "not a table"),
        (None, "not a table"),
        ([], "no rows"),
        ({}, "no columns"),
        ([{"x": [1]}, {"z": [1]}], "batch 2 does not have the same columns"),
        (pl.LazyFrame({"x": ["a"]}).cast(pl.Int8), "query failed"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_not_a_table(table, data, message):
    with pytest.raises(RectaError, match=message):
        table(data)


@pytest.mark.parametrize("dtype", ["f4", ">f8", "i8", "u1", "f2", "g"])
@pytest.mark.parametrize("order", "CF")
def test_arrays_of_any_type_and_layout(table, dtype, order):
    X, y = np.arange(12).reshape(6, 2).astype(dtype, order)[::2], np.array([5.0, 6, 7])
    source = from_arrays(X, y, extras={"w": [1, 2, 3], "cluster": ["a", "b", "a"], "counts": None})
    assert (source.features, source.target) == (["x1", "x2"], "y")
    assert table(source) == {
        "x1": [0, 4, 8],
        "x2": [1, 5, 9],
        "y": [5, 6, 7],
        "w": [1, 2, 3],
        "cluster": ["a", "b", "a"],
    }


def test_frames_keep_their_names_and_their_missing_values(table):
    source = from_arrays(pd.DataFrame({"y": [1, 2]}), pl.Series("price", [3, None]))
    assert (source.features, source.target) == (["y"], "price")
    assert table(source) == {"y": [1, 2], "price": [3, None]}
    assert from_arrays({"y": [1, 2]}, [3, 4]).target == "y_"


def test_dask_arrays_have_a_part_for_each_chunk(table):
    da = pytest.importorskip("dask.array")
    source = from_arrays(da.arange(5, chunks=3), da.arange(5, chunks=2) * 2)
    assert [table(part)["y"] for part in source.parts()] == [[0, 2, 4], [6, 8]]


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        ([[1, 2], [3, np.nan]], [1, 2], "`x2` has NaN in row 2"),
        ([1, 2, 3], [1, 2], "`X` has 3 rows and `y` has 2"),
        ([[1, 2], [3]], [1, 2], "not all the same length"),
        (np.ma.array([1, 2]), [1, 2], "masked"),
        ([1j, 2], [1, 2], "complex"),
        (["a", "b"], [1, 2], "only numbers"),
        ([1, 2], np.ones((2, 2)), r"`y` has shape \(2, 2\)"),
    ],
)
def test_bad_arrays(table, X, y, message):
    with pytest.raises(RectaError, match=message):
        table(from_arrays(X, y))


def test_real_floats_among_text_are_not_read_again(table):
    mixed = pd.DataFrame({"x": [1.125, "2,5", 3.375, 4], "z": [1.125, "n.d.", 3.375, 4]})
    assert table(mixed) == {"x": [1.125, 2.5, 3.375, 4], "z": [1.125, None, 3.375, 4]}
    assert table({"g": [1.125, "a", "b", "c"]}) == {"g": ["1.125", "a", "b", "c"]}
    (batch,) = open_source(mixed).batches(["x"], original=True)
    assert batch.original["x"].to_list() == ["1.125", "2,5", "3.375", "4"]


def test_a_column_that_is_empty_in_the_first_batch_may_be_text(table):
    batches = [pd.DataFrame({"g": [np.nan] * 2, "y": [1, 2]}), pd.DataFrame({"g": ["a"], "y": [3]})]
    assert table(iter(batches)) == {"g": [None, None, "a"], "y": [1, 2, 3]}
