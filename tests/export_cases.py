"""Models of every kind, each with new rows that try its gaps, its edges and unseen levels."""

from datetime import date, datetime, timedelta
from functools import cache

import numpy as np
import polars as pl

import recta

AWKWARD, AWKWARD_NUMBER = 'o\'hare "gate"; --', "m² {0} 'x' %s"
LEVELS = [
    "it's",
    'say "hi"',
    "=1+1",
    "a\\b",
    "'); DROP TABLE data; --",
    "It'S",
    "*",
    "007",
    "ñ§{1}",
]
NEW_ROWS = 30


def table(n, seed, gaps=True):
    random = np.random.default_rng(seed)
    x, z, w = random.uniform(1, 10, n), random.normal(0, 2, n), random.uniform(0.5, 3, n)
    level, days = random.integers(len(LEVELS), size=n), random.integers(0, 1500, n)
    minutes, flag = random.integers(0, 365 * 96, n) * 15, random.random(n) < 0.4
    signal = 2 + np.log(x) + 0.05 * x * z + 0.1 * level + np.sin(days / 58.1) / 4 + 0.3 * flag
    frame = pl.DataFrame(
        {
            "y": np.exp(signal + random.normal(0, 0.02 * x + 0.03 * level, n)),
            "x": x,
            AWKWARD_NUMBER: z,
            "z": z,
            "w": w,
            AWKWARD: np.array(LEVELS)[level],
            "g": random.choice(["a", "b", "c"], n),
            "k": random.choice([2019, 2020, 2021], n),
            "id": [f"n{k}" for k in (np.arange(n) * 7) % 260],
            "flag": flag,
            "d": [date(2019, 11, 1) + timedelta(int(k)) for k in days],
            "t": [datetime(2023, 1, 1) + timedelta(minutes=int(k)) for k in minutes],
            "stamp": 1.7e9 + random.integers(0, 86_400, n),
        }
    )
    frame = frame.with_columns(capped=pl.col("y").clip(30, 120))
    for name in ("x", AWKWARD_NUMBER, AWKWARD, "flag", "d", "k") if gaps else ():
        frame = frame.with_columns(pl.when(pl.Series(random.random(n) > 0.08)).then(name))
    return frame


def new_rows():
    rows = table(NEW_ROWS, 1)
    changes = {
        "x": [0.0, -3.0, 500.0, 5.0, 1e9],
        "g": ["a", "a", "a", "b", "a", "new", None, "A"],
        AWKWARD: [*LEVELS, "IT'S", "i*"],
        "id": ["n1", "n2", "n3", "n4", "stranger", None],
        "k": [2019, 2020, 2021, 2019, 2019, 2019, 1999],
        "w": [1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, None, 0.0],
        "d": [date(2020, 2, 29), date(2000, 3, 1), date(1969, 12, 31), date(2100, 2, 28)],
    }
    return rows.with_columns(
        rows[name].clone().scatter(range(len(values)), values) for name, values in changes.items()
    ).drop("y", "capped")


_A, _N = f"`{AWKWARD}`", f"`{AWKWARD_NUMBER}`"
MODELS = {
    "line": ("y ~ x + z + g", {}),
    "constant": ("y ~ 1", {}),
    "everything": (
        f"log(y) ~ ns(x, 4) + x:{_N} + {_A} + {_N}:g + d + month(d) + flag",
        {"missing": "fill"},
    ),
    "dropped": (f"log(y) ~ log(x) + {_A}*z + C(k) + flag + g:C(k)", {}),
    "functions": (
        "log1p(y) ~ log10(x) + log1p(x) + sqrt(x) + exp(z) + abs(z) + I(1/x) + I(x^-1.5) "
        "+ I(-z^2) + sin(x) + cos(z) + floor(z) + I(2^z) + I(w^z)",
        {},
    ),
    "conditions": (
        f'y ~ I(x > 5) + I(x >= 5 & z < 0) + I(g == "a" | x <= 3) + I({_A} != "it\'s") '
        "+ I(k == 2020) + cut(z, -1, 1)",
        {},
    ),
    "filled conditions": ('y ~ I(g == "b") + cut(x, 3, 5) + C(k)', {"missing": "fill"}),
    "dates": ("sqrt(y) ~ year(d) + quarter(d) + weekday(d) + I(day(d) + 0) + hour(t) + t", {}),
    "far from zero": ("y ~ poly(stamp, 2) + poly(d, 2) + bs(w, 5)", {}),
    "weights": ("log(y) ~ z + g - 1", {"weights": "1/w^2"}),
    "reciprocal": ("I(1/y) ~ z + w", {"se": "hc3"}),
    "cube root": ("I(y^(1/3)) ~ z + w + I(2*w)", {}),
    "many levels": ("log10(y) ~ z + id", {}),
    "curves": (
        f"log(y) ~ s(x) + s(x, {_N}) + season(d) + shrink({_A}) + s(w, k=4):shrink({_A}) + g "
        "+ shrink(month(d)) + s(k) + shrink(k) + z:g",
        {"missing": "fill", "unseen": "average", "floor": 30, "ceiling": 150},
    ),
    "new levels": (f"y ~ z*g + {_A} + C(k):g + quarter(d)", {"unseen": "average"}),
    "lasso": (f"y ~ x + z + w + {_A}", {"method": "lasso", "alpha": 1.0}),
    "quantile": ("log(y) ~ x + g", {"method": "lad", "quantile": 0.8}),
    "shrunk": ("y ~ s(w) + shrink(id) + shrink(k)", {}),
    "absorbed": ("log(y) ~ x + z | id + g:k", {}),
    "instrumented": ("y ~ z | g | x ~ w + d", {}),
    "piles": ("log(capped) ~ x + z", {}),
    "deming": ("y ~ w", {"method": "deming"}),
}


@cache
def fitted(name):
    formula, options = MODELS[name]
    return recta.fit(table(900, 0), formula, **options)


@cache
def expected(name):
    return fitted(name).predict(new_rows())


def assert_same(found, name, column="prediction"):
    wanted = expected(name)[column].to_numpy()
    assert np.isfinite(wanted).sum() > NEW_ROWS / 3
    np.testing.assert_allclose(np.array(found, float), wanted, rtol=1e-9, atol=1e-9)
