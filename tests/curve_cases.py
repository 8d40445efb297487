"""Known curves with noise. Run it to write them for curves.R."""

import sys

import numpy as np
import polars as pl

ROWS, DRAWS = 300, 8
#: How x is drawn, the curve, and the SD of the noise. `bumps` is Gu and Wahba's (1991).
CURVES = {
    "wave": ("random", lambda x: np.sin(2 * np.pi * x), 0.3),
    "bumps": ("random", lambda x: 0.2 * x**11 * (10 - 10 * x) ** 6 + 1e4 * x**3 * (1 - x) ** 10, 2),
    "growth": ("random", lambda x: np.exp(2 * x), 1),
    "parabola": ("standard_normal", lambda x: x**2, 0.5),
    "logarithm": ("lognormal", np.log, 0.3),
    "line": ("exponential", lambda x: 2 * x, 1),
    "step": ("random", lambda x: 1.0 * (x > 0.4), 0.3),
}


def drawn(curve, draw):
    distribution, truth, sd = CURVES[curve]
    random = np.random.default_rng(draw)
    x = getattr(random, distribution)(size=ROWS)
    return pl.DataFrame({"x": x, "truth": truth(x), "y": truth(x) + random.normal(0, sd, ROWS)})


if __name__ == "__main__":
    parts = (
        drawn(curve, draw).with_columns(curve=pl.lit(curve), draw=draw)
        for curve in CURVES
        for draw in range(DRAWS)
    )
    pl.concat(parts).write_csv(sys.stdout)
