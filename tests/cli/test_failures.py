"""Whatever goes wrong, the message is clear and the model file that was there survives."""

import errno
import os
import socket

import pytest
from base import flats

from recta.fitting import fit
from recta.passes import dask_cluster


@pytest.fixture
def refit(run, tmp_path):
    """Fit over an existing model file, expect a failure, and give its message."""
    flats().write_csv(tmp_path / "t.csv")
    run("fit", "houses", "price ~ m2", "--save", "m.json")
    saved = (tmp_path / "m.json").read_bytes()

    def refit(data, *options):
        message = run("fit", data, "price ~ m2", "--save", "m.json", *options, fails=True)
        assert (tmp_path / "m.json").read_bytes() == saved
        assert not list(tmp_path.glob(".recta-*"))
        return message

    return refit


def test_a_truncated_file(refit, tmp_path):
    flats().write_parquet(path := tmp_path / "t.parquet")
    path.write_bytes(path.read_bytes()[:-100])
    assert "t.parquet is damaged or cut short" in refit("t.parquet")


def test_parts_whose_columns_differ(refit, tmp_path):
    flats().drop("m2").write_csv(tmp_path / "u.csv")
    message = refit("*.csv")
    assert "u.csv" in message
    assert "`m2`" in message


def test_a_file_that_changes_between_passes(refit, tmp_path, monkeypatch):
    def solve_while_it_grows(*arguments, step=fit.with_categories_first):
        with (tmp_path / "t.csv").open("a") as file:
            file.write(flats(1).write_csv(include_header=False))
        return step(*arguments)

    monkeypatch.setattr(fit, "with_categories_first", solve_while_it_grows)
    assert "t.csv changed while it was being read" in refit("t.csv", "--se", "hc3")


def test_a_full_disk(refit, monkeypatch):
    def no_space(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", no_space)
    assert "Cannot write m.json: No space left" in refit("t.csv")


def test_an_unreachable_scheduler(refit, monkeypatch):
    monkeypatch.setattr(dask_cluster, "CONNECT_SECONDS", 0.3)
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))  # ours, and not listening
        address = f"tcp://127.0.0.1:{reserved.getsockname()[1]}"
        assert f"answers at {address}" in refit("t.csv", "--scheduler", address)
