"""Time `recta.sklearn.LinearRegression().fit` beside its peers, on arrays in both memory orders.

    python benchmarks/arrays.py [--repeats 7]

Every fit has an intercept. Each peer gets its input ready-made in the form that it likes best, and
the best of several interleaved runs counts. Memory is the most that the fit adds to the process.
"""

import argparse
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import polars as pl
import polars_ds
import psutil
from sklearn import linear_model

from recta.core.threads import core_count
from recta.sklearn import LinearRegression

SHAPES = [(10_000_000, 1), (4_000_000, 10), (500_000, 100), (50_000, 1_000)]
SLOW_SECONDS = 1.5


def table(rows, columns, collinear=False):
    random = np.random.default_rng(0)
    X = random.standard_normal((rows, columns))
    y = X @ random.standard_normal(columns) + 3 + random.standard_normal(rows)
    if collinear:
        X = 1.7e9 + X if columns == 1 else X[:, :1] + 1e-8 * X
    return X, y


def textbook(X, y):
    """The normal equations, with the column of ones bordered on rather than copied in."""
    ones = np.ones(len(y))
    sums = ones @ X
    gram = np.block([[np.full((1, 1), len(y)), sums], [sums[:, None], X.T @ X]])
    return np.linalg.inv(gram) @ np.append(y.sum(), y @ X)


def read_once(X, y):
    with ThreadPoolExecutor(core_count()) as pool:
        for array in (X, y):
            list(pool.map(np.max, np.array_split(array.ravel("K"), core_count())))


def peers(X, y):
    frame = pl.from_numpy(X).with_columns(y=y)
    query = polars_ds.lin_reg(*frame.columns[:-1], target="y", add_bias=True, solver="choleskey")
    found = {
        "polars-ds": partial(frame.select, query),
        "Ridge, Cholesky": partial(linear_model.Ridge(alpha=1e-12, solver="cholesky").fit, X, y),
        "textbook": partial(textbook, X, y),
    }
    try:
        from sklearnex.linear_model import LinearRegression as Intel
    except ImportError:
        return found
    return found | {"scikit-learn-intelex": partial(Intel().fit, X, y)}


def best_times(fits, repeats, rest=0.15):
    times = dict.fromkeys(fits, np.inf)
    for turn in range(repeats):
        for name, fit in fits.items():
            if turn < 2 or times[name] < SLOW_SECONDS:
                time.sleep(rest)  # the last library's threads spin for a while after it returns
                start = time.perf_counter()
                fit()
                times[name] = min(times[name], time.perf_counter() - start)
    return times


def extra_megabytes(fit):
    process = psutil.Process()
    before = peak = process.memory_info().rss
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(fit)
        while not running.done():
            peak = max(peak, process.memory_info().rss)
            time.sleep(0.001)
        running.result()
    return (peak - before) / 1e6


def against_sklearn(X, y):
    return {
        "recta": partial(LinearRegression().fit, X, y),
        "scikit-learn": partial(linear_model.LinearRegression().fit, X, y),
    }


def show(title, times, rivals, tail=""):
    ratio = min(times[name] for name in rivals) / times["recta"]
    figures = ", ".join(
        f"{name} {seconds * 1e3:.3g}" if seconds < 1 else f"{name} {seconds * 1e3:.0f}"
        for name, seconds in times.items()
    )
    print(f"{title:22}{ratio:5.1f}×  ms: {figures}{tail}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=7)
    repeats = parser.parse_args().repeats
    warnings.simplefilter("ignore")
    print("Against the fastest peer")
    for rows, columns in SHAPES:
        X, y = table(rows, columns)
        for order in "CF" if columns > 1 else "C":
            X = np.asarray(X, order=order)
            ours, theirs = against_sklearn(X, y), peers(X, y)
            memory = f"; {extra_megabytes(ours['recta']):.0f} MB more"
            times = best_times(ours | theirs | {"read once": partial(read_once, X, y)}, repeats)
            show(f"{rows:,} × {columns:,} {order}", times, theirs, memory)
    print("Ill-conditioned, against scikit-learn")
    for rows, columns in SHAPES[:3]:
        times = best_times(against_sklearn(*table(rows, columns, collinear=True)), 3)
        show(f"{rows:,} × {columns}", times, ["scikit-learn"])
    print("Small, against scikit-learn")
    show("442 × 10", best_times(against_sklearn(*table(442, 10)), 2000, rest=0), ["scikit-learn"])


if __name__ == "__main__":
    main()
