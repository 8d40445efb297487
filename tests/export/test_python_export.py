"""The exported Python file, in an interpreter with no packages, gives what `predict` does."""

import json
import pickle
import runpy
import subprocess
import sys

import pytest
from export_cases import MODELS, assert_same, expected, fitted, new_rows

_SCRIPT = """
import json, pickle, runpy, sys
rows, model = pickle.load(sys.stdin.buffer), runpy.run_path(sys.argv[1])
print(json.dumps([[model[name](row) for row in rows] for name in ("predict", "details")]))
"""


@pytest.mark.parametrize("name", MODELS)
def test_it_predicts_the_same(name, tmp_path):
    fitted(name).export_model(path := tmp_path / "model.py")
    printed = subprocess.run(
        [sys.executable, "-I", "-S", "-c", _SCRIPT, path],
        input=pickle.dumps(new_rows().to_dicts()),
        stdout=subprocess.PIPE,
        check=True,
    )
    predictions, details = json.loads(printed.stdout)
    assert_same(predictions, name)
    for column in {"prediction", "median", "lower", "upper"} & {*expected(name).columns}:
        assert_same([one[column] for one in details], name, column)


@pytest.fixture
def model(tmp_path):
    fitted("everything").export_model(tmp_path / "model.py")
    return runpy.run_path(str(tmp_path / "model.py"))


def test_rows_of_text_and_of_pandas(model):
    texts = [
        {k: "" if v is None else str(v) for k, v in row.items()} for row in new_rows().to_dicts()
    ]
    assert_same([*map(model["predict"], texts)], "everything")
    assert_same([*map(model["predict"], new_rows().to_pandas().to_dict("records"))], "everything")


def test_bad_rows_are_named(model):
    row = new_rows().drop_nulls().row(-1, named=True)
    assert model["details"](row)["note"] is None
    assert model["details"](row | {"g": "q"})["note"] == "`g` has a value that training never saw"
    assert "extrapolation" in model["details"](row | {"x": 11})["note"]
    assert model["predict"](row | {"x": float("inf")}) is None
    with pytest.raises(ValueError, match="'x' must be a plain number, not '12O'"):
        model["predict"](row | {"x": "12O"})
    with pytest.raises(KeyError, match="x"):
        model["predict"]({name: value for name, value in row.items() if name != "x"})
