"""What holds of every export."""

import re
import zipfile

import numpy as np
import polars as pl
import pytest
from export_cases import MODELS, fitted

import recta
from recta.cli import main
from recta.design.arithmetic import PLAN_FUNCTIONS
from recta.model.plan import plan
from recta.report.export.python import PythonTranslator
from recta.report.export.rewrites import REWRITES
from recta.report.export.sql import SqlTranslator
from recta.report.export.workbook import WorkbookTranslator


@pytest.mark.parametrize("target", [SqlTranslator, WorkbookTranslator, PythonTranslator])
def test_every_operation_of_the_plan_has_a_translation(target):
    assert {*PLAN_FUNCTIONS, "negate", "divide", "power"} <= {*target.OPERATIONS, *REWRITES}


def test_the_models_that_are_run_use_every_operation():
    plans = "".join(repr(plan(fitted(name).fitted.predictor())) for name in MODELS)
    assert {*re.findall(r"\['call', '([^']+)'", plans)} == {*PLAN_FUNCTIONS}


@pytest.mark.parametrize("suffix", [".sql", ".py", ".xlsx"])
def test_no_value_of_a_row_is_in_it(suffix, tmp_path):
    random = np.random.default_rng(0)
    rows = pl.DataFrame({"x": random.normal(50, 9, 40), "g": ["a", "b"] * 19 + ["a", "lone"]})
    rows = rows.with_columns(y=pl.col("x") * 2 + random.normal(size=40))
    recta.fit(rows, "y ~ x + g").export_model(path := tmp_path / f"model{suffix}")
    if suffix == ".xlsx":
        with zipfile.ZipFile(path) as book:
            text = "".join(book.read(name).decode() for name in book.namelist())
    else:
        text = path.read_text(encoding="utf-8")
    written = np.array([*{*re.findall(r"\d+\.\d+(?:[eE]-?\d+)?", text)}], float)
    assert len(written) > 3
    assert not np.isclose(written[:, None], [*rows["x"], *rows["y"]], rtol=1e-7).any()


def test_the_command_and_what_it_refuses(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    old = pl.DataFrame(
        {"d": pl.date_range(pl.date(1850, 1, 1), pl.date(1860, 1, 1), "1y", eager=True)}
    )
    recta.fit(old.with_columns(y=pl.int_range(11) ** 2), "y ~ d").save("m.json")
    assert main(["export", "m.json", "-o", "m.sql", "--table", "sales", "--json"]) == 0
    assert '"columns"' in capsys.readouterr().out
    assert 'FROM "sales"' in (tmp_path / "m.sql").read_text()
    for arguments, cause in {
        "m.xlsx": "`d` has dates before March 1900",
        "m.txt": ".sql, .xlsx and .py",
        "m.py --table t": "needs a .sql file",
        "m.json": "one of the inputs",
    }.items():
        assert main(["export", "m.json", "-o", *arguments.split()]) == 1
        assert cause in capsys.readouterr().err
    assert sorted(path.name for path in tmp_path.iterdir()) == ["m.json", "m.sql"]
