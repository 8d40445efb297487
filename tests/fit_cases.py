"""Fits of every shape, for the charts, the page and the derivation."""

from datetime import date, datetime, timedelta
from functools import cache

import numpy as np
import polars as pl

import recta

SCRIPT, DOLLARS = "<script>alert(1)</script>", "$a_$"


@cache
def table(rows=60):
    rng = np.random.default_rng(0)
    x, z, noise = rng.uniform(1, 9, rows), rng.uniform(1, 5, rows), rng.normal(size=rows)
    g = rng.choice(["a", "b", "c"], rows)
    y = 20 + 2 * x - z + 3 * (g == "b") + noise
    return pl.DataFrame(
        {
            "y": y,
            "x": x,
            "z": z,
            "g": g,
            "near": x + rng.normal(0, 0.2, rows),
            "total": x + z,
            "exact": 1 + 2 * x.round(),
            "whole": x.round(),
            "same": 0.1,
            "w": rng.integers(1, 4, rows),
            "flag": rng.random(rows) < 0.5,
            "day": [date(2020, 1, 1) + timedelta(int(100 * v)) for v in x],
            "moment": [datetime(2020, 1, 1) + timedelta(minutes=int(100 * v)) for v in x],
            "stamp": 1.7e9 + (10 * x).round(),
            "gappy": pl.Series(np.where(rng.random(rows) < 0.15, np.nan, z), nan_to_null=True),
            "patchy": [None if i % 7 == 0 else level for i, level in enumerate(g.tolist())],
            "huge": y * 1e160,
            "vast": x * 1e160,
            "tiny": y * 1e-160,
            "wee": z * 1e-160,
            SCRIPT: x,
            DOLLARS: z,
            "_kind": [{"a": "_under", "b": "$\\oops{$", "c": "</script>"}[level] for level in g],
            "价格" + " of a very long name" * 8: y,
        }
    )


CASES = {
    "one": ("y ~ x", {}),
    "two": ("y ~ x + z", {}),
    "several": ("y ~ x * g + poly(z, 2) + flag", {"se": "hc3"}),
    "by level": ("y ~ x * g", {}),
    "categories": ("y ~ g", {"test_size": 0.3}),
    "split": ("log(y) ~ log(x)", {"test_size": 0.3}),
    "ridge": ("y ~ x + z", {"method": "ridge", "alpha": 0}),
    "lasso": ("y ~ x + z + g", {"method": "lasso", "folds": 3}),
    "elastic-net": ("y ~ x", {"method": "elastic-net", "alpha": 100}),
    "lars": ("y ~ x + z", {"method": "lars", "alpha": 0.1, "folds": 0}),
    "lad": ("y ~ x", {"method": "lad", "counts": "w"}),
    "deming": ("y ~ x", {"method": "deming"}),
    "huber": ("y ~ x + g", {"method": "huber", "weights": "w", "folds": 3}),
    "absorbed": ("y ~ x + z | g + flag", {"cluster": "whole"}),
    "effects alone": ("y ~ 1 | g", {}),
    "instrumented": ("y ~ z | x ~ near", {}),
    "select": ("y ~ x + w + flag", {"select": "bic"}),
    "dates": ("y ~ day", {"weights": "w"}),
    "filled": ("y ~ gappy + patchy", {"missing": "fill"}),
    "no intercept": ("y ~ x - 1", {}),
    "intercept only": ("y ~ 1", {}),
    "constant target": ("same ~ x", {}),
    "constant predictor": ("y ~ same", {}),
    "perfect": ("exact ~ whole", {}),
    "redundant": ("y ~ x + z + total", {}),
    "huge": ("huge ~ vast + z", {}),
    "tiny": ("tiny ~ wee", {}),
    "odd names": (f"`{table().columns[-1]}` ~ `{SCRIPT}` + `{DOLLARS}` + _kind", {}),
}
NAMES = [*CASES, "merged"]


@cache
def fitted(name):
    if name == "merged":
        return recta.merge([recta.fit(half, "log(y) ~ x + g") for half in table().iter_slices(30)])
    formula, options = CASES[name]
    return recta.fit(table(), formula, **options)
