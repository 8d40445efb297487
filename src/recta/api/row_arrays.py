"""Options that name a column, when `fit(X, y)` is given the column's values instead."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from recta.model.options import MOST_CLUSTER_COLUMNS

ROW_OPTIONS = ("weights", "counts", "cluster", "split_by", "time", "by")


def row_arrays(given: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """For each option that was given as values, those values under new columns' names."""
    found = {}
    for option in ROW_OPTIONS:
        if not _is_named(values := given.get(option)):
            columns = ways_of_clustering(values) if option == "cluster" else [values]
            found[option] = {
                f"{option}{at if at > 1 else ''}": one for at, one in enumerate(columns, 1)
            }
    return found


def ways_of_clustering(values: Any) -> list[Any]:
    """One column of labels, a list of such columns, or a table of them."""
    if _is_short_list(values) and all(np.ndim(one) == 1 for one in values):
        return list(values)
    if hasattr(values, "columns"):
        return [values[name] for name in values.columns]
    return list(values.T) if getattr(values, "ndim", 1) == 2 else [values]


def _is_named(value: Any) -> bool:
    if _is_short_list(value):
        return all(isinstance(one, str) for one in value)
    return isinstance(value, str | None)


def _is_short_list(value: Any) -> bool:
    return isinstance(value, list | tuple) and len(value) <= MOST_CLUSTER_COLUMNS
