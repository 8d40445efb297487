"""Cells with line breaks, which the native parser reads too."""

import csv
import io

import numpy as np
import pytest

import recta
from recta.data.text import chunks
from recta.data.text.quotes import records

CELLS = ["plain", "a, b", "two\nlines", "three\r\nlines,\r\nhere", 'say "so"\n', "\n\nlate", ""]


def text_of(rows):
    csv.writer(text := io.StringIO(), lineterminator="\n").writerows(rows)
    return text.getvalue()


@pytest.mark.parametrize("seed", range(20))
def test_the_rows_and_their_lines_are_those_of_the_csv_module(seed):
    random = np.random.default_rng(seed)
    rows = [[str(at), *random.choice(CELLS, 2).tolist(), "1.5", "x", "2"] for at in range(30)]
    text = text_of(np.roll(rows, seed, axis=1).tolist())
    lines, cells = zip(*records(text, ","), strict=True)
    assert chunks.row_starts(text.encode(), ",", 6).tolist() == list(lines)
    assert chunks.to_grid(text.encode(), ",", 6, 0).cells.fill_null("").rows() == [
        *map(tuple, cells)
    ]


@pytest.fixture
def long_file(tmp_path, monkeypatch):
    for name in ("HEAD_BYTES", "CHUNK_BYTES", "TAIL_BYTES"):
        monkeypatch.setattr(chunks, name, 3_000)

    def write(change):
        rows = ([at % 17, "one\ntwo", 3 * (at % 17) + at % 2] for at in range(4_000))
        (tmp_path / "t.csv").write_text(change(text_of([["x", "remark", "y"], *rows])))
        return tmp_path / "t.csv"

    return write


def test_a_fault_far_down_is_named_by_its_line(long_file):
    def change(text):
        lines = text.split("\n")
        lines[5_001] = 'inf,"one'
        return "\n".join(lines)

    assert recta.fit(long_file(str), "y ~ x").rows.used == 4_000
    with pytest.raises(recta.RectaError, match=r"row 5,?002"):
        recta.fit(long_file(change), "y ~ x")


def test_two_stray_quotes_far_down_do_not_swallow_the_rows_between(long_file):
    def change(text):
        lines = text.split("\n")
        lines[5_001:5_001] = ['1,"open,3', "2,lost,6", "3,lost,9", '4,pipe 5",12']
        return "\n".join(lines)

    with pytest.raises(recta.RectaError, match=r"Row 5,?002 .* opens a quote"):
        recta.fit(long_file(change), "y ~ x")


@pytest.mark.parametrize("seed", range(10))
def test_any_jumble_of_lines_gives_the_grid_that_python_alone_does(seed):
    lines = ["1,2,3", "a,,c", "", "# note", "1,2", "1,2,3,4", "1,2,3,,", "é,2,3", "1,2,3\r", "\r"]
    quoted = [[], ['5",b,c', 'a,b""'], ['"a,b",2,3', '"a"', '1,"x\ny",3', '"p\nq"', '"",2,"3"']]
    random, native = np.random.default_rng(seed), 0
    for _ in range(60):
        chosen = random.choice(lines + quoted[random.integers(3)], random.integers(1, 12))
        data = ("\n".join(chosen) + "\n" * random.integers(2)).encode()
        if data and (grid := chunks._mostly_natively(data, ",", 3, 7)):
            expected, native = chunks._in_python(data, ",", 3, 7), native + 1
            assert grid.lines.tolist() == expected.lines.tolist()
            assert grid.widths.tolist() == expected.widths.tolist()
            tidy = (
                [[cell.strip() for cell in row] for row in one.cells.fill_null("").rows()]
                for one in (grid, expected)
            )
            assert next(tidy) == next(tidy)
    assert native > 30
