import os
from pathlib import Path

import postgres_server
import pytest
from hypothesis import settings

# Messages are asserted in English, whatever the developer's locale.
os.environ["LANGUAGE"] = "en"
for setting in ("LC_ALL", "LC_NUMERIC", "LC_MESSAGES", "LANG"):
    os.environ.pop(setting, None)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def batches_as_given(monkeypatch):
    """Small batches would be joined, and tests cut tables up in order to exercise the merging."""
    monkeypatch.setattr("recta.data.coalescing.LEAST_ROWS", 1)


@pytest.fixture(scope="session")
def postgres_url():
    """A server of this process's own. Its tests share it, so each should name its tables apart."""
    pytest.importorskip("adbc_driver_postgresql", reason="the extra `postgres` is not installed")
    if postgres_server.programs() is None:
        pytest.skip("the PostgreSQL server is not installed")
    with postgres_server.running() as url:
        yield url


@pytest.fixture
def write(tmp_path):
    """Write text or bytes to a scratch file, and return its path."""

    def write(content, name="table.csv") -> Path:
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write
