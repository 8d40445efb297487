"""A design and its sums in a model file."""

from __future__ import annotations

from typing import Any

import numpy as np

from recta.core.summary import Summary
from recta.design.cell_sums import PAIR_BASE
from recta.design.design import Design
from recta.design.syntax import Formula
from recta.design.tally import Key, Tally
from recta.fitting.storage.fields import array, pair
from recta.fitting.storage.records import COLUMN

Stored = dict[str, Any]


def design_written(design: Design) -> Stored:
    return {
        "formula": design.formula,
        "columns": {name: COLUMN.written(format) for name, format in design.formats.items()},
        "fill": design.fill,
        "weights": design.weights and design.weights.label,
        "are_counts": design.are_counts,
        "learnt": {one.source: state for one in design.transforms if (state := one.state())},
    }


def design_read(stored: Stored) -> Design:
    formats = {name: COLUMN(format) for name, format in stored["columns"].items()}
    design = Design.parse(Formula(stored["formula"], max_length=float("inf")), formats)
    if weights := stored["weights"]:
        design = design.weighted(weights, bool(stored["are_counts"]), formats)
    pupils = (one for one in design.transforms if one.learns_from or one.source in stored["learnt"])
    design = design.replacing({one: one.restored(stored["learnt"][one.source]) for one in pupils})
    if (fill := stored["fill"]) is None:
        return design
    return design.filling({name: float(fill[name]) for name in design.numeric_predictors})


def cells_read(stored: list[Stored]) -> dict[Key, tuple[float, float]]:
    return {
        (int(cell["part"]), tuple(map(str, cell["levels"]))): (
            float(cell["rows"]),
            float(cell["weight"]),
        )
        for cell in stored
    }


def sums_written(tally: Tally) -> Stored:
    dense = tally.dense
    return {
        "products": dense.products[0],
        **{key: getattr(dense, key) for key in ("shift", "minimum", "maximum", "rounding")},
        "cell_ranges": tally.ranges,
        "cell_products": tally.cross[0],
        "cell_pairs": np.stack(np.divmod(tally.pairs, PAIR_BASE), axis=1),
        "pair_products": tally.among[0],
    }


def sums_read(stored: Stored, training: Stored, design: Design) -> Tally:
    width, cells = len(design.dense_parts) + 1, cells_read(training["cells"])
    pairs = array(stored["cell_pairs"], len(stored["cell_pairs"]), 2).astype(np.int64)
    dense = Summary(
        np.array([int(training["rows"])]),
        pair(stored["products"], 1, width + 1, width + 1),
        *(array(stored[key], width) for key in ("shift", "minimum", "maximum", "rounding")),
    )
    if not (dense.count[0] > 0 and dense[0].weight > 0 and np.isin(pairs, range(len(cells))).all()):
        raise ValueError("sums")
    return Tally(
        dense,
        array(training["log_weight"], 1),
        tuple(cells),
        array(stored["cell_ranges"], len(cells), 2),
        array(list(cells.values()), 1, len(cells), 2),
        pair(stored["cell_products"], 1, len(cells), width + 1),
        pairs[:, 0] * PAIR_BASE + pairs[:, 1],
        pair(stored["pair_products"], 1, len(pairs)),
    )
