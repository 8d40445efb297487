"""Absorbed effects and the tests of instruments, in a model file."""

from __future__ import annotations

import numpy as np
import polars as pl

from recta.design.design import Design
from recta.design.effects import Components, Effect, Effects
from recta.design.labels import LevelIndex, plain_labels
from recta.design.terms import Term
from recta.fitting.storage.fields import Each, Fields, array, maybe
from recta.fitting.storage.sums import Stored
from recta.model.instrument_tests import FirstStage, InstrumentTest, InstrumentTests

_float = maybe(float)
_TEST = Fields(
    InstrumentTest,
    statistic=_float,
    df=int,
    p_value=_float,
    robust_statistic=_float,
    robust_p_value=_float,
)
_FIRST_STAGE = Fields(
    FirstStage,
    term=str,
    f_statistic=_float,
    df=int,
    p_value=_float,
    robust_f_statistic=_float,
    robust_p_value=_float,
    conditional_f_statistic=_float,
)
INSTRUMENTS = Fields(
    InstrumentTests, first_stage=Each(_FIRST_STAGE), overidentification=_TEST, endogeneity=_TEST
)


def effects_written(effects: Effects | None) -> Stored | None:
    if effects is None:
        return None
    each = [
        {
            "levels": [
                c.to_numpy() if c.dtype.is_integer() else c.to_list() for c in e.index.levels
            ],
            **{key: getattr(e, key) for key in ("values", "weights", "lone")},
        }
        for e in effects.each
    ]
    return {"each": each, "components": list(map(vars, effects.components))}


def effects_read(stored: Stored | None, design: Design) -> Effects | None:
    if not design.absorbed:
        return None
    assert stored is not None
    each = tuple(_effect(*pair) for pair in zip(stored["each"], design.absorbed, strict=True))
    return Effects(each, tuple(_components(one, each) for one in stored["components"]))


def _effect(stored: Stored, term: Term) -> Effect:
    count = len(stored["values"])
    if {*map(len, stored["levels"])} != {count}:
        raise ValueError("levels")
    levels = pl.DataFrame(
        [
            plain_labels(pl.Series(one.label, labels))
            for one, labels in zip(term.categories, stored["levels"], strict=True)
        ]
    )
    values, lone = np.array(stored["values"], float).reshape(count), np.array(stored["lone"], int)
    return Effect(
        LevelIndex(levels), values, array(stored["weights"], count), np.arange(count)[lone]
    )


def _components(stored: Stored, each: tuple[Effect, ...]) -> Components:
    first, second = (range(len(each))[at] for at in stored["effects"])
    of_first, of_second = (
        np.arange(len(each[at].index))[array(groups, len(each[at].index)).astype(int)]
        for at, groups in zip((first, second), stored["groups"], strict=True)
    )
    return Components((first, second), (of_first, of_second))
