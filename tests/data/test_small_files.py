"""Files that are read many at a time give what they would one by one: rows, notes and errors."""

import random

import pytest

from recta.data.opening import open_source
from recta.data.read_options import ReadOptions
from recta.data.sources import small_files
from recta.errors import RectaError
from recta.messages import speaking

HEADER = "x;y;town;day"
#: Each changes one file's lines.
ODDITIES = {
    "none": lambda lines: lines,
    "markers": lambda lines: [*lines, "NA;3,5;NA;", "?; 2,5 ;Lima ;n/a", "7;2,5;Lima;20/01/2024"],
    "total": lambda lines: [lines[0], "1;1,5;Lima;", "2;2,5;Quito;", "4;1;Lima;", "7;5;Total;"],
    "mean": lambda lines: [lines[0], "1;1,5;Lima;", "2;2,5;Quito;", "3;2;Lima;", "2;2;Media;"],
    "levels like labels": lambda lines: [*lines, "1;1,5;N;", "2;2,5;N;"],
    "footer": lambda lines: [*lines, "Fuente: INE;;;"],
    "units": lambda lines: [lines[0], "(m);(kg);;", *lines[1:]],
    "blank": lambda lines: [*lines[:2], ";;;", *lines[2:]],
    "repeat": lambda lines: [*lines[:2], HEADER, *lines[2:]],
    "title": lambda lines: ["Sales", *lines],
    "ragged": lambda lines: [*lines[:2], "1;2", *lines[2:]],
    "stray": lambda lines: [*lines[:2], "1;oops;Lima;", *lines[2:]],
    "footnote": lambda lines: [*lines[:2], "1;2,5*;Lima;", *lines[2:]],
    "points": lambda lines: [lines[0], "1.250;0.5;Lima;", "2.500;1.5;Quito;"],
    "month first": lambda lines: [lines[0], "1;1;Lima;01/02/2024", "2;2;Lima;01/22/2024"],
    "percent": lambda lines: [lines[0], "1;5%;Lima;", "2;7%;Lima;"],
    "quotes": lambda lines: [*lines, '1;2;"Lima;\nPerú";', '1;2;"NA";'],
    "accents": lambda lines: [*lines, "1;2;Bogotá;"],
    "no rows": lambda lines: lines[:1],
}


def write_folder(folder, oddity, at, encoding="utf-8"):
    rng = random.Random(0)
    for number in range(4):
        lines = [HEADER] + [
            f"{rng.randint(1, 99)};{rng.randint(1, 99)},5;{rng.choice(['Lima', 'Quito'])};"
            f"{rng.randint(13, 28)}/01/2024"
            for _ in range(5)
        ]
        lines = ODDITIES[oddity](lines) if number == at else lines
        part = folder / f"year={2020 + number // 2}" / f"{number}.csv"
        part.parent.mkdir(exist_ok=True)
        part.write_bytes("\r\n".join(lines).encode(encoding if number == at else "utf-8"))


def outcome(folder, columns, original):
    try:
        source = open_source(folder, ReadOptions())
        if original:
            source.keep_every_row()
        rows = [
            (batch.file, batch.lines(at), row, original and batch.original.row(at))
            for batch in source.batches(columns, original=original)
            for at, row in enumerate(batch.frame.rows())
        ]
        unreadable = {name: str(error) for name, error in source.unreadable().items()}
        return rows, list(map(str, source.notes())), unreadable
    except RectaError as error:
        return str(error)


@pytest.mark.parametrize("oddity", ODDITIES)
def test_a_run_reads_as_its_files_do(tmp_path, monkeypatch, oddity):
    write_folder(tmp_path, oddity, 2, "cp1252" if oddity == "accents" else "utf-8")
    readings = [(["x", "year"], False), (["x", "y", "town", "day"], oddity in ("total", "none"))]
    with speaking("en"):
        together = [outcome(tmp_path, *reading) for reading in readings]
        monkeypatch.setattr(small_files._Leader, "of", lambda piece, source: None)
        assert together == [outcome(tmp_path, *reading) for reading in readings]


@pytest.mark.parametrize("oddity", ["none", "markers", "levels like labels"])
def test_ordinary_files_are_not_opened_one_by_one(tmp_path, monkeypatch, oddity):
    write_folder(tmp_path, oddity, 2)
    opened, begin = [], small_files.TextSource._open
    monkeypatch.setattr(small_files.TextSource, "_open", lambda *a: opened.append(begin(*a)))
    assert len(outcome(tmp_path, ["x", "y", "town", "day"], False)[0]) >= 20
    assert len(opened) == 1
