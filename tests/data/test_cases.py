"""Small files that were once misread. Each gives its right fit, or stops and names the cause."""

import json
from pathlib import Path

import pytest

from recta.cli import main

FOLDER = Path(__file__).parent / "cases"
CASES = json.loads((FOLDER / "cases.json").read_text(encoding="utf-8"))


@pytest.mark.parametrize("name", CASES)
def test_case(name, capsys):
    case = CASES[name]
    failed = main(["fit", str(FOLDER / name), *case["args"], "--json"])
    out, err = capsys.readouterr()
    if failed:
        assert case.get("stop_naming", "a fit") in err.replace(str(FOLDER), "")
        return
    fit = json.loads(out)
    assert fit["rows"]["used"] == case["rows"]
    estimates = [term["estimate"] for term in fit["coefficients"]]
    assert estimates == pytest.approx(case["estimates"], rel=1e-9)
