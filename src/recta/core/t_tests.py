"""Student's test and interval for each of some estimates."""

from __future__ import annotations

import numpy as np

from recta.core.distributions import t_critical, t_tail


def t_tests(
    estimates: np.ndarray, errors: np.ndarray, df: float | np.ndarray, level: float
) -> dict[str, np.ndarray]:
    """For arrays of any shape. Undefined is NaN."""
    errors = np.where(np.isnan(estimates), np.nan, errors)
    statistics = estimates / np.where(errors > 0, errors, np.nan)
    critical = np.reshape([t_critical(level, one) for one in np.ravel(df).tolist()], np.shape(df))
    return {
        "estimate": estimates,
        "std_error": errors,
        "statistic": statistics,
        "p_value": t_tail(statistics, df),
        "conf_low": estimates - critical * errors,
        "conf_high": estimates + critical * errors,
    }
