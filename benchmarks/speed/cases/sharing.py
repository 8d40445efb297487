"""What is done with a saved model: score, show, export, solve and forecast."""

import pickle
import runpy
import sqlite3
from functools import partial

import numpy as np
import pandas as pd
import statsmodels.api as sm
import statsmodels.formula.api as smf
import tables
from race import Case, command, python
from scipy.optimize import brentq
from sklearn import metrics
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import recta

FORMULA = "y ~ x1 + x2 + x3 + x4 + x5 + region"
SCORING = """
import pickle, sys, polars as pl
from sklearn import metrics
table = pl.read_csv(sys.argv[2], columns=["y", "x1", "x2", "x3", "x4", "x5", "region"]).drop_nulls()
y, guess = table["y"], pickle.load(open(sys.argv[1], "rb")).predict(table.drop("y"))
print(metrics.root_mean_squared_error(y, guess), metrics.mean_absolute_error(y, guess),
      metrics.r2_score(y, guess))
"""
SHOWING = "import pickle, sys; print(pickle.load(open(sys.argv[1], 'rb')).summary())"


def saved():
    old, model = tables.sales(10_000, np.random.default_rng(0)), tables.scratch("sharing.json")
    recta.fit(old, FORMULA).save(model)
    return old.drop_nulls().drop_nans(), model


def score_frame(rows):
    """The peer works out the same figures, but looks for no drift."""
    random = np.random.default_rng(0)
    old, new = (tables.numbers(length, 10, random) for length in (10_000, rows))
    ours, y = recta.fit(old, y="y"), new["y"].to_numpy()
    theirs = sm.OLS(old["y"].to_numpy(), sm.add_constant(old.drop("y").to_numpy())).fit()
    X = sm.add_constant(new.drop("y").to_numpy())

    def peer():
        predicted = theirs.get_prediction(X)
        lower, upper = predicted.conf_int(obs=True).T
        figures = (metrics.root_mean_squared_error, metrics.mean_absolute_error, metrics.r2_score)
        inside = np.mean((lower <= y) & (y <= upper))
        return inside, [figure(y, predicted.predicted_mean) for figure in figures]

    return {"recta": partial(ours.score, new), "statsmodels": peer}


def score_file(rows):
    """The peer gives no coverage."""
    (old, model), path, pickled = saved(), tables.mixed(rows), tables.scratch("sharing.pickle")
    encoder = make_column_transformer((OneHotEncoder(), ["region"]), remainder="passthrough")
    columns = old.select("x1", "x2", "x3", "x4", "x5", "region")
    pickled.write_bytes(
        pickle.dumps(make_pipeline(encoder, LinearRegression()).fit(columns, old["y"]))
    )
    return {"recta": command("score", model, path), "scikit-learn": python(SCORING, pickled, path)}


def from_saved(*arguments):
    """The peer only loads its model and prints it, which is the least that any export would do."""
    (old, model), pickled = saved(), tables.scratch("statsmodels.pickle")
    X = old.select("x1", "x2", "x3", "x4", "x5", "region").to_dummies("region").to_pandas()
    sm.OLS(old["y"].to_numpy(), X).fit().save(str(pickled))
    return {
        "recta": command(arguments[0], model, *arguments[1:]),
        "statsmodels": python(SHOWING, pickled),
    }


def exported_query(rows):
    """Against fetching the rows and predicting them in pandas."""
    (old, model), path = saved(), tables.scratch("sharing.sql")
    recta.load(model).export_model(path)
    theirs, database = smf.ols(FORMULA, old.to_pandas()).fit(), sqlite3.connect(":memory:")
    tables.sales(rows, np.random.default_rng(1)).drop("day").drop_nulls().to_pandas().to_sql(
        "data", database
    )
    query = f"SELECT prediction FROM ({path.read_text()})"
    return {
        "recta": lambda: database.execute(query).fetchall(),
        "statsmodels": lambda: theirs.predict(pd.read_sql("SELECT * FROM data", database)),
    }


def exported_function():
    (old, model), path = saved(), tables.scratch("sharing.py")
    recta.load(model).export_model(path)
    theirs, row = smf.ols(FORMULA, old.to_pandas()).fit(), old.row(0, named=True)
    return {
        "recta": partial(runpy.run_path(str(path))["predict"], row),
        "statsmodels": partial(theirs.predict, row),
    }


def solve(readings):
    x = np.geomspace(1, 100, 12)
    y = x - x**2 / 1000 + np.random.default_rng(0).normal(0, 0.1, 12)
    ours, theirs = recta.fit({"x": x, "y": y}, "y ~ x + x^2"), sm.OLS(y, np.vander(x, 3)).fit()
    wanted = np.linspace(5, 80, readings)

    def gap(x, reading, side):
        at = theirs.get_prediction([[x * x, x, 1]])
        return (at.predicted_mean[0], *at.conf_int(obs=True)[0])[side] - reading

    return {
        "recta": partial(ours.predict, {"y": wanted}, solve="x"),
        "statsmodels": lambda: [
            brentq(gap, 1, 100, (y, side)) for y in wanted for side in range(3)
        ],
    }


def forecast():
    """From the rows to next year's intervals."""
    dates = pd.date_range("2010-01-01", periods=156, freq="MS")
    y = np.arange(156) + 9 * np.sin(dates.month) + np.random.default_rng(0).normal(size=156)
    rows = pd.DataFrame({"date": dates, "t": range(156), "month": dates.month, "y": y})
    return {
        "recta": lambda: recta.fit(rows[:144], "y ~ date + month(date)").predict(horizon=12),
        "statsmodels": lambda: (
            smf.ols("y ~ t + C(month)", rows[:144])
            .fit()
            .get_prediction(rows[144:])
            .conf_int(obs=True)
        ),
    }


def cases(sizes):
    for size, rows in (("small", 200), ("large", 2_000_000)):
        rows = sizes.vary(rows)
        yield Case(f"recta.fit score {size} {rows}x10", partial(score_frame, rows), 1)
        yield Case(f"command score {size} csv {rows}", partial(score_file, rows))
    yield Case("command show", partial(from_saved, "show"))
    for suffix in ("sql", "py", "xlsx"):
        output = tables.scratch(f"exported.{suffix}")
        yield Case(f"command export {suffix}", partial(from_saved, "export", "-o", output))
    rows = sizes.vary(200_000)
    yield Case(f"exported query on SQLite {rows}", partial(exported_query, rows))
    yield Case("exported function one row", exported_function)
    for readings in (1, 500):
        yield Case(
            f"recta.fit solve {readings}", partial(solve, readings), 1 if readings == 1 else 2
        )
    yield Case("recta.fit forecast 144 months", forecast, 1)
