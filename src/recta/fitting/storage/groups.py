"""The models of `--by` in one file. Each array has the groups as its first axis."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from recta.design.layout import Layout
from recta.fitting.groups import Grouped
from recta.fitting.job import Origin
from recta.fitting.storage import records
from recta.fitting.storage.fields import array
from recta.fitting.storage.sums import Stored, cells_read, design_read, design_written
from recta.model.group_lines import GroupLines, GroupModels, Shared
from recta.model.options import FitOptions


def written(grouped: Grouped) -> Stored:
    models, shared, lines = grouped.models, grouped.models.shared, grouped.models.lines
    arrays = {
        **{
            key: getattr(models, key)
            for key in ("n", "estimates", "residual_sd", "residual_df", "test_df")
        },
        **{key: getattr(grouped, key) for key in ("std_errors", "rmse", "r2", "rebased")},
        **{key: getattr(lines, key) for key in ("at_origin", "roots", "has_cell", "is_private")},
    }
    return {
        "formula": shared.formula,
        "by": shared.by,
        "by_format": records.COLUMN.written(shared.layout.design.formats[shared.by]),
        "options": shared.options.given(),
        "design": design_written(shared.layout.design),
        "columns": shared.layout.names,
        "training": {
            **{key: getattr(shared, key) for key in ("n", "rows", "weight", "log_weight")},
            "origin": shared.origin.tolist(),
            "cells": [
                {"part": part, "levels": levels, "rows": round(rows), "weight": weight}
                for (part, levels), (rows, weight) in shared.cells.items()
            ],
            "target_range": shared.target_range,
            "target_ranges": shared.target_ranges,
        },
        "groups": {
            "names": models.groups,
            **{key: _listed(values) for key, values in arrays.items()},
            "ranges": {name: _listed(ends) for name, ends in lines.ranges.items()},
        },
        "rows": records.ROWS.written(grouped.rows),
        "left_out": list(map(records.LEFT_OUT.written, grouped.left_out)),
        "removed": grouped.origin.removed,
        "reading": records.READING.written(grouped.origin.reading),
    }


def read(content: Stored) -> Grouped:
    training, stored, by = content["training"], content["groups"], str(content["by"])
    design, cells = design_read(content["design"]), cells_read(training["cells"])
    design = replace(
        design, formats={**design.formats, by: records.COLUMN({**content["by_format"]})}
    )
    layout = Layout(design, cells, range(len(design.terms)))
    if layout.names != content["columns"]:
        raise ValueError("columns")
    names, size = list(map(str, stored["names"])), len(layout.names)

    def of(key: str, *shape: int, kind: type = float) -> np.ndarray:
        return np.array(stored[key], kind).reshape(len(names), *shape)

    shared = Shared(
        *(str(content["formula"]), FitOptions.among(content["options"]), by, layout),
        *(
            array(training["origin"], layout.width),
            cells,
            int(training["n"]),
            int(training["rows"]),
        ),
        *(
            float(training["weight"]),
            float(training["log_weight"]),
            _ends(training["target_range"]),
        ),
        {name: _ends(ends) for name, ends in training["target_ranges"].items()},
    )
    lines = GroupLines(
        of("at_origin"),
        of("roots", size, size),
        {
            name: np.array(stored["ranges"][name], float).reshape(len(names), 2)
            for name in design.numeric_predictors
        },
        of("has_cell", len(cells), kind=bool),
        of("is_private", kind=bool),
    )
    models = GroupModels(
        *(shared, names, of("n", kind=int), of("estimates", size), of("residual_sd")),
        *(of("residual_df", kind=int), of("test_df", kind=int), lines),
    )
    return Grouped(
        models,
        Origin("", records.READING({**content["reading"]}), removed=int(content["removed"])),
        records.ROWS({**content["rows"]}),
        list(map(records.LEFT_OUT, content["left_out"])),
        *(of("std_errors", size), of("rmse"), of("r2"), of("rebased", kind=bool)),
    )


def _listed(values: np.ndarray) -> list[Any]:
    """Flat, with None for what is undefined."""
    flat = pl.Series(values.ravel())
    return (flat.set(~flat.is_finite(), None) if flat.dtype.is_float() else flat).to_list()


def _ends(stored: list[float]) -> tuple[float, float]:
    low, high = map(float, stored)
    return low, high
