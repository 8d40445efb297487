import polars as pl
import pytest

from recta.data.opening import open_source
from recta.data.read_options import ReadOptions
from recta.data.text import chunks


def _columns(source, columns=None):
    columns = list(source.formats) if columns is None else columns
    frames = [batch.frame for batch in source.batches(columns)]
    return pl.concat(frames, how="vertical_relaxed").to_dict(as_series=False) if frames else {}


@pytest.fixture
def table():
    """Read a source, or anything that opens as one, into a dict of lists."""

    def table(data, columns=None, known=None, **options):
        return _columns(open_source(data, ReadOptions(**options), known), columns)

    return table


@pytest.fixture
def read(write, table):
    """Read the content of a text file into a dict of lists."""
    return lambda content, *args, **options: table(write(content), *args, **options)


@pytest.fixture
def notes(write):
    """What reading all of a text file reports, as one string."""

    def notes(content):
        source = open_source(write(content))
        _columns(source)
        return " ".join(map(str, source.notes()))

    return notes


@pytest.fixture
def small_chunks(monkeypatch):
    """Make a file of a few thousand rows stream as a huge one does."""
    monkeypatch.setattr(chunks, "HEAD_BYTES", 2000)
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 4000)
    monkeypatch.setattr(chunks, "TAIL_BYTES", 500)
