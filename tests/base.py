"""Small tables that many tests share."""

import numpy as np
import polars as pl

BASE = {"x": [1, 2, 3, 4, 5, 6], "y": [3, 5, 4, 8, 9, 13], "z": [2, 1, 4, 3, 7, 5]}


def flats(rows=300, seed=0):
    """Prices with two numbers, two categories, a date and weights."""
    random = np.random.default_rng(seed)
    m2, age = random.uniform(40, 200, rows).round(1), random.integers(1, 60, rows)
    area = random.choice(["Centro", "Norte", "Sur", "Peña"], rows)
    lift = random.random(rows) < 0.5
    price = (
        50 + 2 * m2 - age + 30 * (area == "Centro") + 10 * lift + 12 * random.standard_normal(rows)
    )
    sold = np.datetime64("2020-01-01") + random.integers(0, 1500, rows).astype("m8[D]")
    weight = random.uniform(0.5, 2, rows)
    return pl.DataFrame(
        {
            "m2": m2,
            "age": age,
            "area": area,
            "lift": lift,
            "sold": sold,
            "w": weight,
            "price": price,
        }
    )


def figures(fit):
    """Every estimate and standard error, with NaN for what is undefined."""
    return np.array([(c.estimate, c.std_error) for c in fit.coefficients], float)


def codes(fit):
    return [finding.code for finding in fit.findings]
