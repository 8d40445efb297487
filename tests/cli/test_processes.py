"""Signals, closed streams, forks, clusters and other systems' shells."""

import os
import signal
import subprocess
import sys
import time

import distributed
import pytest

import recta
from recta.passes.dask_cluster import connected
from recta.report.commands import quoted

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs signals, forks or a POSIX shell")
RECTA = [sys.executable, "-m", "recta"]


def script(tmp_path, text):
    (path := tmp_path / "script.py").write_text(text)
    return [sys.executable, path]


def finished(command, **settings):
    return subprocess.run(command, capture_output=True, text=True, timeout=120, **settings)


WRITES_A_SPOOL = """
import time, recta
from recta.data.writing import write_table
def batches():
    yield {"m2": [50.0]}
    time.sleep(100)
write_table(recta.fit("houses", "price ~ m2").predict_batches(batches()), "out.parquet")
"""


@posix
@pytest.mark.parametrize("is_command", [True, False])
def test_sigterm_leaves_no_temporary_file(tmp_path, is_command):
    (folder := tmp_path / "work").mkdir()
    command = [*RECTA, "fit", "-", "y ~ x"] if is_command else script(tmp_path, WRITES_A_SPOOL)
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE}
    settings = os.environ | {"TMPDIR": str(folder)}
    with subprocess.Popen(command, cwd=folder, env=settings, **pipes) as process:
        while not list(folder.glob("recta-*/*")):
            assert process.poll() is None
            time.sleep(0.02)
        process.terminate()
        assert process.wait(60) == (143 if is_command else -signal.SIGTERM)
        assert process.stderr.read() == (b"recta: Stopped.\n" if is_command else b"")
    assert not list(folder.iterdir())


@posix
@pytest.mark.parametrize("arguments", [["describe", "houses"], ["--help"]])
def test_a_closed_output(arguments):
    done = finished(["sh", "-c", '"$@" >&-', "sh", *RECTA, *arguments])
    assert done.returncode == 1
    assert done.stderr == "recta: Cannot print the result: standard output is closed.\n"


@posix
def test_closed_streams_that_are_not_needed(tmp_path):
    recta.fit("houses", "price ~ m2").save(model := tmp_path / "m.json")
    predict = [*RECTA, "predict", model, "--at", "m2=", "-o"]
    assert finished(["sh", "-c", '"$@" >&-', "sh", *predict, tmp_path / "p.csv"]).returncode == 0
    printed = finished(["sh", "-c", '"$@" 2>&-', "sh", *predict, "-"]).stdout
    assert printed == (tmp_path / "p.csv").read_text()


FORKS = """
import multiprocessing, recta
def slope():
    try:
        return round(recta.fit("houses", "price ~ m2").coef["m2"])
    except recta.RectaError as error:
        return str(error)
def forked():
    with multiprocessing.get_context("fork").Pool(1) as pool:
        return pool.apply_async(slope).get(60)
recta.fit
print(forked(), slope(), forked(), sep="\\n")
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux lists a process's threads")
def test_a_fork_works_before_a_fit_and_is_explained_after(tmp_path):
    before, here, after = finished(script(tmp_path, FORKS)).stdout.splitlines()
    assert before == here == "2564"
    assert "spawn" in after


def test_a_local_cluster_in_a_script_with_no_guard(tmp_path):
    text = "import recta\nrecta.fit('houses', 'price ~ m2', scheduler='local', threads=1)"
    error = finished(script(tmp_path, text)).stderr
    assert error.count("Traceback") == 1
    assert 'if __name__ == "__main__":' in error.splitlines()[-1]


def test_a_local_cluster_and_workers_with_another_recta():
    with connected("local", 1) as engine:
        client = engine._client
        assert client.cluster.scheduler.http_server.port != 8787
        assert client.cluster.scheduler.http_server.address == "127.0.0.1"
        client.run(exec, "import recta; recta.__version__ = '0.0.9'", {})
        with pytest.raises(recta.RectaError, match=r"has recta 0\.0\.9, and this is"):
            recta.fit("houses", "price ~ m2", scheduler=client)
        client.run(exec, "import sys; sys.modules['recta'] = None", {})
        with pytest.raises(recta.RectaError, match="cannot import recta"):
            recta.fit("houses", "price ~ m2", scheduler=client.scheduler.address)


def test_a_scheduler_that_lacks_recta(monkeypatch):
    import dask.dataframe

    table = dask.dataframe.from_dict({"m2": [1, 2, 3], "price": [2, 4, 7]}, 1)
    fit = recta.fit("houses", "price ~ m2")
    settings = {"processes": False, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with distributed.Client(n_workers=1, protocol="tcp://", silence_logs=50, **settings) as client:
        on_scheduler = client.run_on_scheduler
        monkeypatch.setattr(client, "run_on_scheduler", lambda ask, _: on_scheduler(ask, "no:x"))
        for call in (lambda: recta.fit(table, "price ~ m2"), lambda: fit.predict(table)):
            with pytest.raises(recta.RectaError, match="cannot import recta") as refusal:
                call()
            assert refusal.value.fields["address"] == client.scheduler.address


@pytest.mark.parametrize(
    ("word", "right"),
    [
        (r"C:\año\t.csv", r"C:\año\t.csv"),
        ("y ~ x + I(x^2)", '"y ~ x + I(x^2)"'),
        ('y ~ C(g, "a&b")', '"y ~ C(g, ""a&b"")"'),
        ("my data\\", '"my data\\\\"'),
        (";", '";"'),
        ("", '""'),
    ],
)
def test_arguments_for_cmd_exe(word, right, monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    assert quoted(word) == right


def test_a_plain_fit_loads_nothing_of_other_jobs():
    others = ["storage", "update", "compare", "describe", "groups", "econometric"]
    code = (
        "import sys; from recta.cli import main; main(['fit', 'houses', 'price ~ m2'])\n"
        f"print([one for one in {others} if 'recta.fitting.' + one in sys.modules])"
    )
    assert subprocess.check_output([sys.executable, "-c", code]).splitlines()[-1] == b"[]"
