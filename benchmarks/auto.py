"""`recta.auto` beside gradient boosting, on public tables.

Each quarter of a table is held out in turn. Errors are RMSEs over those of scikit-learn's default
HistGradientBoostingRegressor, which gets the same columns less those that recta calls leaks.
With --rivals, EBM and mgcv run on the first quarter alone, beside `auto` on that quarter.
"""

import argparse
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
from auto_tables import TUNED, UNTOUCHED
from sklearn.ensemble import HistGradientBoostingRegressor

import recta

HALVES = {"tuned": TUNED, "untouched": UNTOUCHED}
GOALS = {"tuned": 0.97, "untouched": 1.0}
LEAST_IN_A_FIFTH = 200
MGCV = """
suppressMessages(library(mgcv))
rows <- read.csv(commandArgs(TRUE)[1], stringsAsFactors = TRUE)
terms <- sapply(setdiff(names(rows), c("y", "held")), function(name) {
  distinct <- length(unique(rows[!rows$held, name]))
  if (is.factor(rows[[name]])) sprintf("s(%s, bs = 're')", name)
  else if (distinct > 10) sprintf("s(%s)", name) else name
})
model <- bam(reformulate(terms, "y"), data = rows[!rows$held, ], drop.unused.levels = FALSE)
cat(predict(model, rows[rows$held, ]))
"""


def quarters(frame):
    return np.random.default_rng(0).permutation(len(frame)) % 4


def boosted(frame, target, held):
    X = frame.drop(columns=target)
    X = X.astype({name: "category" for name in X if X[name].dtype.kind not in "fiub"})
    model = HistGradientBoostingRegressor(random_state=0).fit(X[~held], frame[target][~held])
    return model.predict(X[held])


def leaks(fit):
    return [one["column"] for one in fit.to_dict()["left_out"] if one["reason"] == "leak"]


def accuracy(table):
    frame, target = table.read(), table.target
    actual, quarter = frame[target].to_numpy(float), quarters(frame)
    found = {name: np.zeros(len(frame)) for name in ("auto", "plain", "boosted", "lower", "upper")}
    reported, left_out = [], set()
    for held in (quarter == k for k in range(4)):
        fit = recta.auto(frame[~held], y=target)
        reported.append(fit.steps[-1]["rmse"] ** 2)
        rows, fair = fit.predict(frame[held]), frame.drop(columns=leaks(fit))
        left_out |= {*leaks(fit)}
        for name, column in (("auto", "prediction"), ("lower", "lower"), ("upper", "upper")):
            found[name][held] = rows[column]
        plain = recta.fit(fair[~held], y=target, missing="fill", unseen="average", folds=0)
        found["plain"][held] = plain.predict(fair[held])["prediction"]
        found["boosted"][held] = boosted(fair, target, held)
    auto, plain, boost = (rmse(found[name], actual) for name in ("auto", "plain", "boosted"))
    inside = ((found["lower"] <= actual) & (actual <= found["upper"]))[np.argsort(found["auto"])]
    parts = np.array_split(inside, 5 if len(inside) >= 5 * LEAST_IN_A_FIFTH else 1)
    ratios = auto / boost, plain / boost, auto / plain, np.sqrt(np.mean(reported)) / auto
    cover = " ".join(f"{100 * part.mean():.1f}" for part in parts)
    print(f"{table.name:26}", *(f"{r:8.3f}" for r in ratios), f"  {cover}", *left_out, flush=True)
    return ratios


def rmse(predicted, actual):
    return np.sqrt(np.mean(np.square(np.asarray(predicted) - actual)))


def by_auto(frame, target, held):
    return recta.auto(frame[~held], y=target).predict(frame[held])["prediction"].to_numpy()


def by_ebm(frame, target, held):
    from interpret.glassbox import ExplainableBoostingRegressor

    X = frame.drop(columns=target)
    model = ExplainableBoostingRegressor(n_jobs=-1).fit(X[~held], frame[target][~held])
    return model.predict(X[held])


def by_mgcv(frame, target, held):
    X = frame.drop(columns=target)
    X = X.fillna({n: X[n].mean() if X[n].dtype.kind in "fi" else "none" for n in X})
    with tempfile.TemporaryDirectory() as folder:
        path, script = Path(folder) / "rows.csv", Path(folder) / "fit.R"
        script.write_text(MGCV)
        X.assign(y=frame[target], held=np.where(held, "TRUE", "FALSE")).to_csv(path, index=False)
        done = subprocess.run(["Rscript", script, path], capture_output=True, text=True)
    return np.array(done.stdout.split(), float) if done.returncode == 0 else np.nan


def rivals(table):
    frame = table.read()
    held = quarters(frame) == 0
    frame = frame.drop(columns=leaks(recta.auto(frame[~held], y=table.target, folds=0)))
    actual = frame[table.target][held].to_numpy(float)
    boost, cells = rmse(boosted(frame, table.target, held), actual), []
    for rival in (by_auto, by_ebm, by_mgcv):
        start = time.perf_counter()
        ratio = rmse(rival(frame, table.target, held), actual) / boost
        cells.append(f"{ratio:8.3f} {time.perf_counter() - start:6.2f} s")
    print(f"{table.name:26}", *cells, flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("words", nargs="*", help="tuned, untouched, or parts of tables' names")
    parser.add_argument("--rivals", action="store_true", help="time auto, EBM and mgcv")
    asked = parser.parse_args()
    for half, tables in HALVES.items():
        chosen = [t for t in tables if any(w == half or w in t.name for w in asked.words or [""])]
        if chosen and asked.rivals:
            print(f"{half:26}", *(f"{name:>17}" for name in ("auto", "EBM", "mgcv")))
            for table in chosen:
                rivals(table)
        elif chosen:
            print(f"{half:26}     auto    plain  ÷ plain  claimed   95% intervals, by fifth")
            means = np.exp(np.log([accuracy(table) for table in chosen]).mean(axis=0))
            print(f"{'Geometric mean':26}", *(f"{m:8.3f}" for m in means), f"  goal {GOALS[half]}")


if __name__ == "__main__":
    main()
