"""How often `score` warns of fresh rows from the same source, and of rows that have changed.

python benchmarks/score_alarms.py [TRIALS]
"""

import sys
from collections import Counter

import numpy as np
import polars as pl

import recta

SIZES = [(25, 10), (25, 5000), (200, 200), (5000, 10), (5000, 5000)]


def table(random, n, noise):
    x, z = random.normal(50, 10, n), random.lognormal(0, 1, n)
    g = random.choice(["a", "b", "c"], n, p=[0.6, 0.3, 0.1])
    mean = 20 + 1.5 * x + 3 * z + 8 * (g == "b")
    return pl.DataFrame({"x": x, "z": z, "g": g, "y": mean + noise(random, mean)})


NOISES = {
    "normal": lambda random, mean: random.normal(0, 10, len(mean)),
    "heavy tails": lambda random, mean: 6 * random.standard_t(3, len(mean)),
    "skewed": lambda random, mean: 5 * random.lognormal(0, 1, len(mean)),
    "growing": lambda random, mean: random.normal(0, mean**2 / 1000),
}


def warnings(fit, rows):
    return {one.code for one in fit.score(rows).findings if one.severity == "warning"}


def rates(noise, old, new, trials, seed=0, formula="y ~ x + z + g"):
    """The shares of trials with a false alarm, and that catch a shifted target and predictor."""
    random, hits = np.random.default_rng([seed, old, new]), Counter()
    for _ in range(trials):
        fit, rows = recta.fit(table(random, old, noise), formula), table(random, new, noise)
        hits["false alarm"] += bool(warnings(fit, rows))
        found = warnings(fit, rows.with_columns(pl.col("y") * 1.2))
        hits["target +20%"] += bool(found & {"biased", "larger_errors", "low_coverage"})
        hits["x +1 SD"] += "drift" in warnings(fit, rows.with_columns(pl.col("x") + 10))
    return {name: count / trials for name, count in hits.items()}


if __name__ == "__main__":
    trials = int(sys.argv[1]) if sys.argv[1:] else 200
    for name, noise in NOISES.items():
        for old, new in SIZES:
            found = "  ".join(f"{k} {v:4.0%}" for k, v in rates(noise, old, new, trials).items())
            print(f"{name:12} {old:5} then {new:5} rows  {found}", flush=True)
