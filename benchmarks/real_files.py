"""Fit public files as people saved them, with only -y and -x, and compare with the right answers.

    python benchmarks/real_files.py FOLDER

FOLDER holds the files and expected.json: for each name, its target, features, n, intercept, coef.
"""

import json
import sys
from pathlib import Path

from exact import digits

import recta


def main(folder):
    wrong = 0
    for name, right in json.loads((folder / "expected.json").read_text(encoding="utf-8")).items():
        fit = recta.fit(folder / name, y=right["target"], x=right["features"])
        found = [fit.intercept, *(fit.coef[term] for term in right["coef"])]
        agreed = digits(found, [right["intercept"], *right["coef"].values()])
        fails = agreed < 9 or fit.rows.used != right["n"]
        wrong += fails
        print(f"{name:26}{fit.rows.used:6} rows{agreed:6.1f} digits{'  FAILS' * fails}")
    return wrong


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
