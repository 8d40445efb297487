import json
import signal
import subprocess
import sys
import time

import openpyxl
import polars as pl
import pytest
from base import flats
from pytest import approx

from recta.cli import main

RECTA = [sys.executable, "-m", "recta"]


def strict(text):
    return json.loads(text, parse_constant=lambda name: pytest.fail(f"{name} is not JSON"))


def test_the_main_job(run):
    out = run("fit", "houses", "price ~ m2")
    assert "price = 21502 + 2563.88·m2" in out
    assert "large misses count for more, is 58,227" in " ".join(out.split())
    assert "\x1b" not in out


def test_json_has_the_promised_keys(run):
    record = strict(run("fit", "--json", "diabetes", "-y", "Y", "-x", "bmi", "--test-size", "0,3"))
    assert {"formula", "method", "alpha", "path"} <= record.keys()
    assert {"read", "used", "dropped"} <= record["rows"].keys()
    assert list(record["coefficients"][1])[:7] == [
        "term",
        "estimate",
        "std_error",
        "statistic",
        "p_value",
        "conf_low",
        "conf_high",
    ]
    assert {"n", "mse", "rmse", "r2", "adj_r2", "residual_sd", "residual_df"} <= record[
        "train"
    ].keys()
    assert {"n", "mse", "rmse", "mae", "r2"} <= record["test"].keys()
    assert {"folds", "mse", "rmse", "r2"} <= record["cv"].keys()
    assert {"code", "severity", "message"} <= record["findings"][0].keys()


def test_a_square_too_large_to_hold_is_null(run, write):
    record = strict(
        run("fit", write("x,y\n1,3e160\n2,5e160\n3,4e160\n4,8e160\n"), "y ~ x", "--json")
    )
    assert (record["train"]["mse"], record["train"]["r2"]) == (None, approx(0.7))


def test_save_predict_update_and_merge(run, tmp_path):
    for name, part in zip("ab", flats().iter_slices(150), strict=True):
        part.write_csv(tmp_path / f"{name}.csv")
        run("fit", f"{name}.csv", "price ~ m2 + area", "--save", f"{name}.json")
    whole = strict(run("fit", "[ab].csv", "price ~ m2 + area", "--json"))["train"]
    assert strict(run("merge", "a.json", "b.json", "--save", "m.json", "--json"))[
        "train"
    ] == approx(whole)
    assert strict(run("update", "a.json", "b.csv", "--save", "a.json", "--json"))[
        "train"
    ] == approx(whole)
    (case,) = strict(run("predict", "a.json", "--at", "m2=100,5", "area=Sur", "--json"))
    assert list(case) == ["prediction", "lower", "upper", "note"]
    assert strict(run("predict", "m.json", "--at", "area=Sur", "--at", "m2=100.5", "--json")) == [
        approx(case)
    ]
    assert pl.read_csv(run("predict", "m.json", "b.csv").encode()).shape == (150, 11)
    run("predict", "m.json", "b.csv", "-o", "out.parquet", "--confidence")
    assert pl.read_parquet(tmp_path / "out.parquet").shape == (150, 13)


def test_users_text_stays_text(run, tmp_path):
    data = tmp_path / "t.parquet"
    columns = {
        "\x1b[31mx": [1, 3, 2, 5],
        "g": ["=1+1", "=1+1", "[red]b", "[red]b"],
        "y": [3, 5, 4, 8],
    }
    pl.DataFrame(columns).write_parquet(data)
    out = run("fit", data, "-y", "y", "--save", "m.json", "--coefficients", "c.md")
    assert "\x1b" not in out
    assert "g[[red]b]" in out
    assert r"g\[\[red\]b\]" in (tmp_path / "c.md").read_text()
    run("predict", "m.json", data, "-o", "out.xlsx")
    cell = openpyxl.load_workbook(tmp_path / "out.xlsx").active["B2"]
    assert (cell.value, cell.data_type) == ("=1+1", "s")


def test_tables_as_files(run, tmp_path):
    outputs = [
        "--coefficients",
        "c.tex",
        "--terms",
        "t.xlsx",
        "--scores",
        "s.csv",
        "--rows",
        "r.csv",
    ]
    run("fit", "houses", "price ~ m2 + m2^2", *outputs)
    assert r"m2\textasciicircum{}2 & " in (tmp_path / "c.tex").read_text()
    assert pl.read_excel(tmp_path / "t.xlsx")["term"].to_list() == ["m2", "m2^2"]
    assert pl.read_csv(tmp_path / "s.csv")["n"].to_list() == [28]
    assert pl.read_csv(tmp_path / "r.csv")["leverage"].sum() == approx(3)


@pytest.mark.parametrize(
    "arguments",
    [
        ("fit", "t.csv", "y ~ x", "--save", "./t.csv"),
        ("fit", "t.csv", "y ~ x", "--rows", "t.csv"),
        ("fit", "t.csv", "y ~ x", "--report", "t.csv"),
        ("predict", "m.json", "t.csv", "-o", "t.csv"),
        ("predict", "m.json", "t.csv", "-o", "m.json"),
        ("update", "m.json", "u.csv", "--save", "u.csv"),
    ],
)
def test_no_output_overwrites_an_input(run, write, tmp_path, arguments):
    write("x,y\n7,1\n8,2\n", "u.csv")
    run("fit", write("x,y\n1,3\n2,5\n3,4\n", "t.csv"), "y ~ x", "--save", "m.json")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert "one of the inputs" in run(*arguments, fails=True)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("fit", "houses"), "a formula such as"),
        (("fit", "huoses", "price ~ m2"), "houses"),
        (("fit", "houses", "price", "~", "m2"), "in double quotes"),
        (("fit", "houses", "price ~ m2", "--fold", "3"), "Did you mean --folds"),
        (("fit", "houses", "price ~ m2", "--folds", "x"), "--folds needs a whole number"),
        (("fit", "houses", "price ~ m2", "--alpha", "1,000"), "--alpha needs a number"),
        (("fit", "houses", "price ~ m2", "--threads", "0"), "--threads must be"),
        (("fit", "houses", "price ~ m2", "--save", "nowhere/m.json"), "no folder nowhere"),
        (("fit",), "Missing: DATA"),
        (("fitt", "houses"), "cannot be 'fitt'"),
        (("predict", "m.json", "--at", "m2=1"), "Cannot read m.json"),
    ],
)
def test_mistakes_get_a_message(run, arguments, message):
    assert message in run(*arguments, fails=True)


def test_a_wide_model_is_shown_by_its_terms(run, tmp_path):
    flats().write_csv(tmp_path / "t.csv")
    assert len(run("fit", "t.csv", "price ~ m2 + C(age)").splitlines()) < 50
    assert "age[59]" in run("fit", "t.csv", "price ~ m2 + C(age)", "--full")


def test_help_loads_nothing_heavy():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", *RECTA[1:], "--help"], capture_output=True, text=True
    )
    assert "predict" in done.stdout
    assert "recta.cli" in done.stderr
    assert not [name for name in ("numpy", "polars", "rich") if f" {name}" in done.stderr]


def test_standard_input_is_read_twice_and_a_fit_loads_only_what_it_needs():
    arguments = [
        sys.executable,
        "-X",
        "importtime",
        *RECTA[1:],
        "fit",
        "-",
        "y ~ x",
        "--se",
        "hc3",
        "--json",
    ]
    done = subprocess.run(
        arguments, input="x,y\n1,3\n2,5\n3,4\n4,8\n", capture_output=True, text=True
    )
    assert strict(done.stdout)["coefficients"][1]["estimate"] == approx(1.4)
    assert not [
        name for name in ("scipy", "matplotlib", "pandas", "jinja2") if f" {name}\n" in done.stderr
    ]


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_ctrl_c_leaves_no_partial_file(run, tmp_path):
    run("fit", "houses", "price ~ m2", "--save", "m.json")
    pl.DataFrame({"m2": pl.int_range(1_000_000, eager=True)}).write_parquet(
        tmp_path / "new.parquet"
    )
    (tmp_path / "out.xlsx").write_text("the old one")
    process = subprocess.Popen(
        [*RECTA, "predict", "m.json", "new.parquet", "-o", "out.xlsx"],
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    while process.poll() is None and not list(tmp_path.glob(".recta-*/*")):
        time.sleep(0.02)
    process.send_signal(signal.SIGINT)
    assert (process.communicate()[1], process.returncode) == (b"recta: Stopped.\n", 130)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["m.json", "new.parquet", "out.xlsx"]
    assert (tmp_path / "out.xlsx").read_text() == "the old one"


def test_predict_says_what_it_left_out(tmp_path, write, capsys):
    model = str(tmp_path / "model.json")
    main(["fit", "houses", "price ~ m2", "--save", model])
    capsys.readouterr()
    main(["predict", model, str(write("name,m2\na,100\nb,150\nSource: a survey\n"))])
    out, err = capsys.readouterr()
    assert len(out.splitlines()) == 3
    assert "Left out row 4" in err


def test_two_names_after_one_x(capsys):
    assert main(["fit", "diabetes", "-y", "Y", "-x", "bmi", "s5"]) != 0
    assert "-x bmi -x s5" in capsys.readouterr().err


def test_a_second_column_for_by_is_refused(run):
    message = run("fit", "diabetes", "Y ~ bmi", "--by", "sex", "--by", "age", fails=True)
    assert "--by takes one column" in message
