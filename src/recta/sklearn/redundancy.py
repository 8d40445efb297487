"""The warning that names redundant columns, each with the relation that explains it."""

from __future__ import annotations

import sys
import warnings
from pathlib import Path

import numpy as np

from recta.errors import RectaWarning
from recta.messages import LONGEST_LIST, Plural, number
from recta.sklearn.inputs import Columns
from recta.solvers.ols import LeastSquares


def warn_of_redundancy(fit: LeastSquares, X: Columns, shared: bool = False) -> None:
    """`shared` says that the fit is the one of least norm."""
    if fit.rank == fit.size:
        return
    names = [""] * fit.has_intercept + [X.name(column) for column in range(fit.width)]
    # A list shows only its first items, so the others need no relation.
    relations = [
        f"{names[place]} = {_sum(fit.relation(place), names)}"
        if at < LONGEST_LIST
        else names[place]
        for at, place in enumerate(np.flatnonzero(~fit.estimable).tolist())
    ]
    if shared:
        message = Plural(
            "{n:,} column is redundant: {relations}. Many coefficients fit equally well, and "
            "these are the ones of least norm.",
            "{n:,} columns are redundant: {relations}. Many coefficients fit equally well, and "
            "these are the ones of least norm.",
            len(relations),
            relations=relations,
        )
    else:
        message = Plural(
            "{n:,} column is redundant, and its coefficient is 0: {relations}.",
            "{n:,} columns are redundant, and their coefficients are 0: {relations}.",
            len(relations),
            relations=relations,
        )
    warnings.warn(str(message), RectaWarning, stacklevel=_depth_of_caller())


def _sum(factors: np.ndarray, names: list[str]) -> str:
    text = ""
    places = np.flatnonzero(factors)
    for place in places[:LONGEST_LIST]:
        size = number(float(f"{abs(factors[place]):.12g}"))
        term = (
            names[place] if size == "1" and names[place] else f"{size}·{names[place]}".rstrip("·")
        )
        negative = factors[place] < 0
        text += (" − " if negative else " + ") + term if text else "−" * int(negative) + term
    return (text or "0") + " + …" * (len(places) > LONGEST_LIST)


def _depth_of_caller() -> int:
    """The `stacklevel` of the first frame outside this package."""
    frame, depth = sys._getframe(1), 1
    while frame.f_back and Path(frame.f_code.co_filename).parent == Path(__file__).parent:
        frame, depth = frame.f_back, depth + 1
    return depth
