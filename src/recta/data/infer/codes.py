"""Numbers that serve as labels. A code is its text, less what only its writer's habits add."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence

import polars as pl

_DECIMAL = re.compile(r"(-?)0*([0-9]+)(?:\.([0-9]*?)0*)?")


def spelling(cells: pl.Expr, levels: Sequence[str] | None) -> pl.Expr:
    """Cleaned cells as levels: `2.0` is `2`, and `0,5` is `0.5`, but `01` and `1.10` stay.

    A program that holds codes as numbers drops their zeros. So where a model's `levels` are
    given, `1001` stands for `01001` if nothing else has that value.
    """
    grouped = cells.str.contains("^[1-9][0-9]{0,2},[0-9]{3}$")
    pointed = cells.str.replace("^(-?[0-9]+),([0-9]+)$", "${1}.${2}")
    cells = pl.when(grouped).then(cells).otherwise(pointed)
    cells = cells.str.replace(r"^(0|-?[1-9][0-9]*)\.00?$", "${1}")
    return cells.replace(padded) if (padded := padded_forms(levels)) else cells


def padded_forms(levels: Sequence[str] | None) -> dict[str, str]:
    """From a number without its idle zeros to the only level that has that value."""
    alike = defaultdict(list)
    for level in levels or ():
        if found := _DECIMAL.fullmatch(level):
            alike[found.expand(r"\1\2.\3").removesuffix(".")].append(level)
    return {short: same[0] for short, same in alike.items() if len(same) == 1}
