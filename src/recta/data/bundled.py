"""The data sets that ship with recta."""

from __future__ import annotations

from pathlib import Path

import polars as pl

from recta.data.source import Request, Source
from recta.data.sources.frames import FrameSource
from recta.messages import Message

_DIABETES = Message(
    "Ten measurements of 442 diabetes patients: age, sex, body mass index (bmi), mean blood "
    "pressure (bp) and six blood serum values (s1 to s6). Y measures how far the disease had "
    "progressed a year later. From Efron, Hastie, Johnstone and Tibshirani (2004), “Least Angle "
    "Regression”, Annals of Statistics; the values are those that scikit-learn ships."
)
_DESCRIPTIONS = {
    "diabetes": Message(
        "{about} Each measurement is centred and scaled so that its squares sum to 1.",
        about=_DIABETES,
    ),
    "diabetes-raw": Message("{about} The measurements are in their own units.", about=_DIABETES),
    "houses": Message(
        "The floor area in square metres (m2) and the price of 28 houses. From the blog post "
        "“Machine learning desde cero (I)”."
    ),
}

NAMES = tuple(_DESCRIPTIONS)


def description(name: str) -> Message:
    return _DESCRIPTIONS[name]


def open_bundled(name: str, request: Request) -> Source:
    path = Path(__file__).parent / "sets" / f"{name}.csv"
    source = FrameSource(pl.read_csv(path.read_bytes(), infer_schema_length=None), request)
    source.name, source.paths, source.description = name, (path,), description(name)
    return source
