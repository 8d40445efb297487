"""Which columns `.` stands for: those that measure or classify, not those that label rows."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import polars as pl

from recta.data.source import Source, unnamed
from recta.errors import folded
from recta.structs import struct

Reason = Literal[
    "row_number", "identifier", "free_text", "constant", "missing", "many_levels", "leak"
]

#: A column's nature is judged by this many of its first values; what it lacks, by every row.
JUDGED_VALUES = 20_000
_GLANCED_ROWS = 30
MOST_MISSING = 0.10
MOST_LEVELS = 2_500

_WORD, _HUMP = re.compile(r"[^\W\d_]+|#"), re.compile("(?<=[a-z])(?=[A-Z])")
ID_WORDS = {"id", "ids", "pid", "uid", "uuid", "identifier", "identificador"}
_CODE_WORDS = {"code", "codigo", "cod", "key", "clave", "serial", "folio", "dni", "sku", "ref"}
_COUNTER_NAMES = {
    *("n", "no", "nr", "nro", "num", "number", "numero", "#", "i", "obs", "observation"),
    *("observacion", "case", "caso", "order", "orden", "record", "registro", "index", "idx"),
    *("indice", "row", "fila", "rownames", "rownum", "rowid", "unnamed", "line", "linea", "level"),
}
#: Quantities that an experiment may step through as 1, 2, 3.
_SCALE_WORDS = {
    *("x", "t", "time", "tiempo", "period", "periodo", "day", "days", "dia", "dias", "week"),
    *("semana", "month", "mes", "meses", "year", "years", "ano", "anos", "quarter", "trimestre"),
    *("hour", "hours", "hora", "horas", "minute", "minuto", "age", "edad", "dose", "dosis"),
    *("trend", "load", "carga", "weight", "peso", "mass", "masa", "force", "fuerza", "size"),
    *("length", "longitud", "distance", "distancia", "height", "altura", "depth", "profundidad"),
    *("volume", "volumen", "voltage", "voltaje", "current", "corriente", "speed", "velocidad"),
    *("temperature", "temperatura", "temp", "pressure", "presion", "concentration", "ph"),
    *("concentracion", "experience", "experiencia", "quantity", "cantidad", "units", "unidades"),
    *("kg", "mg", "cm", "mm", "km", "ml"),
}


@struct
class LeftOut:
    column: str
    reason: Reason
    share: float | None = None  #: of the rows that lack it, when that is the reason


@dataclass
class _Census:
    """What has been seen of one column."""

    rows: int = 0
    missing: int = 0
    varies: bool = False
    first: list[pl.Series] = field(default_factory=list)

    def add(self, column: pl.Series) -> None:
        present = unnamed(column).drop_nulls() if column.has_nulls() else column
        if present.dtype.is_float() and math.isnan(present.sum()):
            present = unnamed(present).drop_nans()
        self.rows += len(column)
        self.missing += len(column) - len(present)
        if not len(present):
            return
        if (wanted := JUDGED_VALUES - sum(map(len, self.first))) > 0:
            self.first.append(present.head(wanted))
        start = self.first[0][0]
        self.varies = self.varies or present[-1] != start or present.n_unique() > 1


def screen(
    source: Source, columns: Sequence[str], most_missing: float, lacking: Mapping[str, float]
) -> list[LeftOut]:
    """The columns to leave out. `lacking` gives shares of missing rows that a full read has found.

    It reads the first rows, and the rest only of columns that look constant or sparse there. So
    the caller must check that the others are not sparse further down.
    """
    seen, whole = _census(source, columns, JUDGED_VALUES)
    doubtful = [
        name
        for name, census in seen.items()
        if not census.varies or census.missing > most_missing * census.rows
    ]
    if doubtful and not whole:
        seen |= _census(source, doubtful, None)[0]
    left_out = []
    for name, census in seen.items():
        share = lacking.get(name, census.missing / max(census.rows, 1))
        if not census.rows:
            continue
        if share > most_missing or share == 1:
            left_out.append(LeftOut(name, "missing", share))
        elif name in source.labels:
            is_text = source.formats[name].kind == "text"
            left_out.append(LeftOut(name, "identifier" if is_text else "row_number"))
        elif not census.varies and (not share or most_missing < 1):
            left_out.append(LeftOut(name, "constant"))
        elif reason := _nature(name, census.first):
            left_out.append(LeftOut(name, reason))
    # A column of 1, 2, 3 is a row number by default, but a scale if nothing else would be left.
    gone = {left.column for left in left_out}
    counting = [name for name in columns if name not in gone and _counts(name, seen[name].first)]
    if len(gone) + len(counting) < len(columns):
        left_out += [LeftOut(name, "row_number") for name in counting]
    places = {name: at for at, name in enumerate(columns)}
    return sorted(left_out, key=lambda left: places[left.column])


def count_sound(source: Source, columns: Sequence[str], least: int) -> tuple[int, int]:
    """How many of some columns of numbers `.` is sure to take, and the table's rows.

    Both are 0 if the first rows already leave no more than `least`.
    """
    is_sound, gaps, rows = np.zeros(len(columns), bool), np.zeros(len(columns), int), 0
    with closing(source.batches(columns)) as batches:  # type: ignore[type-var]
        for frame in (batch.frame for batch in batches if batch.frame.height):
            if not rows:
                is_sound = np.array([*map(_looks_sound, frame.head(_GLANCED_ROWS))])
                if is_sound.sum() <= least:
                    return 0, 0
            gaps += np.isnan(frame.to_numpy()).sum(axis=0)
            rows += frame.height
    return int(np.sum(is_sound & (gaps <= MOST_MISSING * rows))), rows


def _looks_sound(column: pl.Series) -> bool:
    (seen := _Census()).add(column)
    return seen.varies and not (
        _nature(column.name, seen.first) or _counts(column.name, seen.first)
    )


def _census(
    source: Source, columns: Sequence[str], limit: int | None
) -> tuple[dict[str, _Census], bool]:
    """What the columns hold, up to about `limit` rows, and whether that was the whole table."""
    seen = {name: _Census() for name in columns}
    rows = 0
    source = source.beginning(limit) if limit else source
    with closing(source.batches(columns)) as batches:  # type: ignore[type-var]
        for batch in batches:
            for column in batch.frame.get_columns():
                seen[column.name].add(column)
            rows += batch.frame.height
            if limit and rows >= limit:
                return seen, False
    return seen, True


def _nature(name: str, first: list[pl.Series]) -> Reason | None:
    if first[0].dtype == pl.String:
        return _nature_of_text(pl.concat(first))
    if not first[0].dtype.is_numeric():
        return None
    values = np.concatenate([part.to_numpy() for part in first])
    if values.dtype.kind == "f" and (values != np.round(values)).any():
        return None
    words = words_of(name)
    ends = set(words[:1] + words[-1:])
    steps = np.diff(values.astype(float))
    if ends & ID_WORDS or (ends & _CODE_WORDS and len(np.unique(values)) == len(values)):
        return "identifier"
    if set(words) <= _COUNTER_NAMES | {"de", "of"} and words and (steps > 0).all():
        # Numbers may have gaps where rows were deleted, but not as many as a measurement has.
        return "row_number" if np.median(steps) == 1 else None
    return None


def _counts(name: str, first: list[pl.Series]) -> bool:
    """Whether a column runs 1, 2, 3 under a name that is not a quantity's, nor has a unit."""
    if not first or not first[0].dtype.is_numeric() or first[0][0] not in (0, 1):
        return False
    steps = np.diff(np.concatenate([part.to_numpy() for part in first]).astype(float))
    is_quantity = set(words_of(name)) & _SCALE_WORDS or name.endswith((")", "]"))
    return len(steps) >= 9 and bool((steps == 1).all()) and not is_quantity


def words_of(name: str) -> list[str]:
    return _WORD.findall(folded(name if name.islower() else _HUMP.sub(" ", name)))


def _nature_of_text(values: pl.Series) -> Reason | None:
    distinct = values.n_unique()
    if distinct > 0.9 * len(values) or distinct > max(20, len(values) / 2):
        spaces = unnamed(values).str.count_matches(" ", literal=True).to_numpy().mean()
        return "free_text" if spaces >= 3 else "identifier"
    return "many_levels" if distinct > MOST_LEVELS else None
