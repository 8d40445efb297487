"""Whether findings keep quiet on sound tables, speak on faulty ones, and intervals cover.

    python benchmarks/simulation.py [sound|hard|planted] [--quick]

Every table is seeded. The exit status is 1 if a target is missed: at most 10% of sound fits raise
a warning, 95% intervals cover 94 to 96%, and each planted problem is found 90% of the time.
On the hard tables, which break the textbook's assumptions, intervals must cover 92 to 98%.
"""

import argparse
import math
import sys
from collections import Counter
from itertools import product
from zlib import crc32

import numpy as np
from scipy.signal import lfilter
from scipy.special import ndtr, ndtri

import recta

#: Rows, and how many sound tables of that size are fitted.
SIZES = {50: 3_000, 100: 1_800, 500: 1_800, 5_000: 1_800, 100_000: 960, 1_000_000: 600}
PLANTED_ROWS = 500
PLANTED_TABLES = 50
HARD_TABLES = 600
NEW_ROWS = 50
LEVELS = np.array(["a", "b", "c", "d"])

SHAPES = {
    "normal": lambda rng, size: rng.normal(size=size),
    "uniform": lambda rng, size: rng.uniform(-1, 1, size) * math.sqrt(3),
    "skewed": lambda rng, size: (rng.gamma(4, size=size) - 4) / 2,
    "correlated": lambda rng, size: (
        (rng.normal(size=size) + rng.normal(size=size[1])) / math.sqrt(2)
    ),
}
#: Predictors, their shape, whether there is a category too, and the R² of the numbers.
DESIGNS = list(product((1, 2, 3, 5, 10), SHAPES, (False, True), (0.1, 0.6, 0.95)))


def generator(*keys):
    return np.random.default_rng(crc32(repr(keys).encode()))


def sound_table(rng, rows, design):
    """The predictors, the true mean of each row, and the true coefficients. The errors' SD is 1."""
    width, shape, has_category, r2 = design
    X = SHAPES[shape](rng, (width, rows))
    slopes = rng.uniform(0.3, 1, width) * rng.choice([-1, 1], width)
    slopes *= math.sqrt(r2 / (1 - r2) / (slopes @ slopes))
    table = {f"x{j + 1}": x for j, x in enumerate(X)}
    truth = {"(Intercept)": 20.0} | dict(zip(table, slopes, strict=True))
    mean = 20 + slopes @ X
    if has_category:
        codes, effects = rng.integers(len(LEVELS), size=rows), np.array([0, 1, -0.5, 0.3])
        table["g"], mean = LEVELS[codes], mean + effects[codes]
        truth |= {f"g[{level}]": effect for level, effect in zip(LEVELS, effects, strict=True)}
    return table, mean, truth


def sound_fit(rows, number):
    """A fit's warnings, which of its intervals hold the truth, and its predictions' coverage."""
    rng = generator(rows, number)
    design = DESIGNS[number * 49 % len(DESIGNS)]  # a stride that varies every trait in a short run
    table, mean, truth = sound_table(rng, rows + NEW_ROWS, design)
    y = mean[:rows] + rng.normal(size=rows)
    formula = "y ~ " + " + ".join(table)
    fit = recta.fit({name: x[:rows] for name, x in table.items()} | {"y": y}, formula)
    held = [c.conf_low <= truth[c.term] <= c.conf_high for c in fit.coefficients]
    predicted = fit.predict({name: x[rows:] for name, x in table.items()})
    lower, upper = (predicted[side].to_numpy() - mean[rows:] for side in ("lower", "upper"))
    warnings = {f.code for f in fit.findings if f.severity == "warning"}
    return warnings, held, float(np.mean(ndtr(upper) - ndtr(lower)))


def unequal(rng, rows):
    x = rng.uniform(1, 10, rows + NEW_ROWS)
    return {"x": x, "y": 20 + 2 * x + 0.3 * x * rng.normal(size=len(x))}, {}


def series(rng, rows):
    """The new rows are the next ones, and each error keeps half of the one before."""
    errors = lfilter([1], [1, -0.5], rng.normal(size=rows + NEW_ROWS))
    x = np.arange(len(errors)) / 50
    return {"x": x, "y": 20 + 2 * x + errors}, {"time": "x", "se": "hac"}


def clustered(rng, rows):
    """Each new row is of a new cluster."""
    firm = np.append(np.arange(rows) // 10, rows + np.arange(NEW_ROWS))
    x, errors = rng.normal(size=(2, firm.max() + 1))[:, firm] + rng.normal(size=(2, len(firm)))
    return {"firm": firm, "x": x, "y": 20 + 2 * x + errors}, {"cluster": "firm"}


def high_quantile(rng, rows):
    x, errors = rng.normal(size=(2, rows + NEW_ROWS))
    return {"x": x, "y": 20 + 2 * x + errors - ndtri(0.95)}, {"quantile": 0.95, "folds": 5}


#: Each makes a table whose true line is 20 + 2x, and the options to fit it with.
HARD = {
    "Unequal variance": (unequal, (100, 500)),
    "A series": (series, (200, 1_000)),
    "Clusters of 10": (clustered, (300, 1_000)),
    "Quantile 0.95": (high_quantile, (100, 400, 1_000)),
}


def hard_fit(make, rows, number):
    """The coverage of the printed intervals of the coefficients, if any, and of the predictions."""
    table, options = make(generator(make.__name__, rows, number), rows)
    fit = recta.fit({name: x[:rows] for name, x in table.items()}, "y ~ x", **options)
    pairs = zip(fit.fitted.trusted_coefficients, (20, 2), strict=True)
    held = [math.nan if c.conf_low is None else c.conf_low <= b <= c.conf_high for c, b in pairs]
    new = fit.predict({name: x[rows:] for name, x in table.items()})
    return np.mean(held), new["y"].is_between(new["lower"], new["upper"]).mean()


def run_hard(scale):
    count, met = math.ceil(HARD_TABLES * scale), True
    print(f"\nCovered, in {count} tables of each kind: coefficients, and predictions")
    for kind, (make, sizes) in HARD.items():
        for rows in sizes:
            shares = np.mean([hard_fit(make, rows, number) for number in range(count)], axis=0)
            met &= not any(abs(share - 0.95) > 0.03 for share in shares)
            shown = ("withheld" if np.isnan(share) else f"{share:8.1%}" for share in shares)
            print(f"{kind:<18} {rows:6,}", *shown, flush=True)
    return met


def base(rng):
    n = PLANTED_ROWS
    table = {"x": rng.uniform(1, 10, n), "z": rng.normal(size=n), "g": rng.choice(LEVELS[:3], n)}
    return table, 20 + 2 * table["x"] + table["z"] + (table["g"] == "b")


def with_errors(errors):
    """A sound line with `errors(rng, table)` added."""

    def plant(rng):
        table, mean = base(rng)
        return table | {"y": mean + errors(rng, table)}

    return plant


def noise(rng, sd=1.0):
    return sd * rng.normal(size=PLANTED_ROWS)


def bent(curve):
    return with_errors(lambda rng, t: curve(t["x"], t["z"]) + noise(rng))


def spread(sd):
    return with_errors(lambda rng, t: noise(rng, sd(t)))


def changed(change):
    """A sound table with the columns that `change(rng, table)` returns."""

    def plant(rng):
        table = with_errors(lambda rng, t: noise(rng, 2))(rng)
        return table | change(rng, table)

    return plant


def autoregressive(rho):
    def errors(rng, table):
        values = noise(rng)
        for i in range(1, len(values)):
            values[i] += rho * values[i - 1]
        return values

    return with_errors(errors)


def shuffled_days(rng):
    table = autoregressive(0.6)(rng)
    table["day"] = np.datetime64("2024-01-01") + np.arange(PLANTED_ROWS).astype("m8[D]")
    order = rng.permutation(PLANTED_ROWS)
    return {name: values[order] for name, values in table.items()}


def overwritten(rows, **values):
    """Some rows, chosen at random, get new values, or a function of their old ones."""

    def change(rng, table):
        at = rng.choice(PLANTED_ROWS, rows, replace=False)
        for name, value in values.items():
            table[name][at] = value(table[name][at]) if callable(value) else value
        return table

    return changed(change)


def added(column):
    return changed(lambda rng, t: {"extra": column(rng, t)})


def useless(columns):
    return changed(lambda rng, t: {f"u{j}": noise(rng) for j in range(columns)})


def multiplicative(slope, sd):
    return changed(lambda rng, t: {"y": np.exp(1 + slope * t["x"] + noise(rng, sd))})


def gaps(share, *names):
    def change(rng, table):
        return {n: np.where(rng.random(PLANTED_ROWS) < share, np.nan, table[n]) for n in names}

    return changed(change)


#: For each finding, some ways to plant its problem.
PLANTED = {
    "curvature": {
        "square": bent(lambda x, z: 0.06 * x**2),
        "cube": bent(lambda x, z: 0.2 * z**3),
        "log": bent(lambda x, z: 3 * np.log(x)),
        "sine": bent(lambda x, z: np.sin(x)),
        "fast sine": bent(lambda x, z: np.sin(2 * x)),
        "kink": bent(lambda x, z: 0.7 * np.maximum(x - 6, 0)),
    },
    "unequal_variance": {
        "SD as x": spread(lambda t: 0.3 * t["x"]),
        "variance as x": spread(lambda t: np.sqrt(t["x"])),
        "SD with a minor term": spread(lambda t: np.exp(0.3 * t["z"])),
        "SD at both ends": spread(lambda t: 0.5 + np.abs(t["z"])),
        "SD doubled in a group": spread(lambda t: 1 + (t["g"] == "c")),
    },
    "heavy_tails": {
        "t, 3 df": with_errors(lambda rng, t: rng.standard_t(3, PLANTED_ROWS)),
        "t, 4 df": with_errors(lambda rng, t: rng.standard_t(4, PLANTED_ROWS)),
        "Cauchy": with_errors(lambda rng, t: rng.standard_cauchy(PLANTED_ROWS)),
        "Laplace": with_errors(lambda rng, t: rng.laplace(size=PLANTED_ROWS)),
        "5% at 4 times the SD": with_errors(
            lambda rng, t: noise(rng, np.where(rng.random(PLANTED_ROWS) < 0.05, 4, 1))
        ),
    },
    "autocorrelation": {
        **{f"AR(1) at {rho}": autoregressive(rho) for rho in (0.3, 0.4, 0.8, -0.5)},
        "AR(1) by a shuffled date": shuffled_days,
    },
    "influential_rows": {
        "far x, off the line": overwritten(1, x=25.0),
        "y times 10": overwritten(1, y=lambda y: 10 * y),
        "y off by 10 SD": overwritten(1, y=lambda y: y + 20),
        "x times 100": overwritten(1, x=lambda x: 100 * x),
        "five alike": overwritten(5, x=25.0, y=30.0),
    },
    "collinearity": {
        "r = 0.97": added(lambda rng, t: t["z"] + noise(rng, 0.25)),
        "near copy": added(lambda rng, t: t["x"] + noise(rng, 0.01)),
        "near sum": added(lambda rng, t: t["x"] + t["z"] + noise(rng, 0.3)),
    },
    "leakage": {
        "copy, 1% noise": added(lambda rng, t: t["y"] + noise(rng, 0.01 * t["y"].std())),
        "copy, 10% noise": added(lambda rng, t: t["y"] + noise(rng, 0.1 * t["y"].std())),
        "log": added(lambda rng, t: np.log(t["y"])),
        "per unit of x": added(lambda rng, t: np.round(t["y"] / t["x"], 2)),
        "per unit, 1% noise": added(lambda rng, t: t["y"] / t["x"] * (1 + noise(rng, 0.01))),
        "sum of two": added(lambda rng, t: t["y"] + t["x"]),
        "sum of three": added(lambda rng, t: t["y"] - t["x"] + t["z"]),
    },
    "skewed_target": {
        "log-normal, strong signal": multiplicative(0.3, 0.3),
        "log-normal, weak signal": multiplicative(0.05, 0.8),
        "log-normal, mild": multiplicative(0.1, 0.25),
        "gamma": changed(lambda rng, t: {"y": rng.gamma(3, np.exp(0.2 * t["x"]))}),
    },
    "rare_levels": {
        "one row": overwritten(1, g="q"),
        "three rows": overwritten(3, g="q"),
        "five rows, the reference": overwritten(5, g="A"),
    },
    "rows_lost": {
        "30% of a column": gaps(0.3, "z"),
        "8% of two columns": gaps(0.08, "x", "z"),
        "20% of the target": gaps(0.2, "y"),
    },
    "overfitting": {
        "60 useless columns": useless(60),
        "150 useless columns": useless(150),
        "80 useless levels": added(
            lambda rng, t: np.char.add("s", rng.integers(80, size=PLANTED_ROWS).astype(str))
        ),
    },
}


def is_found(code, way, number):
    table = PLANTED[code][way](generator(code, way, number))
    fit = recta.fit(table, "y ~ " + " + ".join(name for name in table if name != "y"))
    # These are only notes unless their remedy predicts better.
    is_enough = ("warning", "note") if code in ("skewed_target", "overfitting") else ("warning",)
    return any(f.code == code and f.severity in is_enough for f in fit.findings)


def sound_figures(fits):
    """The share warned, the coefficients' coverage and its standard error, and the predictions'."""
    warnings, held, predicted = zip(*fits, strict=True)
    hits, sizes = np.array([(sum(one), len(one)) for one in held]).T
    share = hits.sum() / sizes.sum()
    # One fit's intervals miss together, so the fit is the unit of the error.
    error = np.linalg.norm(hits - share * sizes) / sizes.sum()
    error = max(error, math.sqrt(0.95 * 0.05 / sizes.sum()))
    return np.mean([bool(codes) for codes in warnings]), share, error, np.mean(predicted)


def report_sound(label, fits):
    """Print a row of figures, and return whether they meet the targets."""
    warned, share, error, predicted = sound_figures(fits)
    coefficients = f"{share:.1%} ±{error:.1%}"
    print(
        f"{label:>18} {len(fits):5} {warned:7.1%} {coefficients:>13} {predicted:12.1%}", flush=True
    )
    return warned <= 0.10 and all(0.94 <= covered <= 0.96 for covered in (share, predicted))


def run_sound(scale):
    print(f"{'Rows':>18} {'Fits':>5} {'Warned':>7} {'Coefficients':>13} {'Predictions':>12}")
    met, everything = True, []
    for rows, count in SIZES.items():
        fits = [sound_fit(rows, number) for number in range(math.ceil(count * scale))]
        met &= report_sound(f"{rows:,}", fits)
        everything += fits
        if rows == min(SIZES):  # the hardest case, which an average would hide
            met &= report_sound(f"{rows}, 10 predictors", [f for f in fits if len(f[1]) > 10])
    met &= report_sound("All", everything)
    codes = Counter(code for warnings, _, _ in everything for code in warnings)
    print("False warnings:", ", ".join(f"{code} {n}" for code, n in codes.most_common()))
    return met


def run_planted(scale):
    count, met = math.ceil(PLANTED_TABLES * scale), True
    print(f"\nFound, of {count} tables of {PLANTED_ROWS} rows each")
    for code, ways in PLANTED.items():
        shares = {way: np.mean([is_found(code, way, i) for i in range(count)]) for way in ways}
        met &= min(shares.values()) >= 0.9
        print(f"{code:<18}", "; ".join(f"{way} {s:.0%}" for way, s in shares.items()), flush=True)
    return met


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument(
        "--quick", action="store_true", help="a sixth of the tables, so chance may miss a target"
    )
    parts = {"sound": run_sound, "hard": run_hard, "planted": run_planted}
    parser.add_argument("part", nargs="?", choices=parts, help="default: all three")
    asked = parser.parse_args()
    chosen = [parts[asked.part]] if asked.part else parts.values()
    outcomes = [run(1 / 6 if asked.quick else 1) for run in chosen]
    met = all(outcomes)
    print("\nEvery target is met." if met else "\nA target is missed.")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
