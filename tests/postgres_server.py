"""A throwaway PostgreSQL server on loopback, for tests and benchmarks."""

import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from functools import partial
from pathlib import Path

USER, PASSWORD = "analyst", "s3cret-horse"


def programs() -> Path | None:
    """The folder of the server's programs, which Debian keeps off the PATH."""
    found = shutil.which("initdb") or max(
        Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=""
    )
    return Path(found).resolve().parent if found else None


@contextmanager
def running():
    """Gives the URL of an empty database, with its password."""
    owner = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root
    with tempfile.TemporaryDirectory(prefix="postgres-") as folder, socket.socket() as free:
        if owner:
            shutil.chown(folder, owner)
        run = partial(subprocess.run, check=True, cwd=folder, user=owner, stdout=subprocess.DEVNULL)
        Path(folder, "password").write_text(PASSWORD)
        Path(folder, "password").chmod(0o644)
        access = ["--username", USER, "--pwfile", "password", "--auth", "scram-sha-256"]
        run([programs() / "initdb", "data", *access, "--no-sync", "--no-locale", "-E", "UTF8"])
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
        free.close()
        settings = f"-h 127.0.0.1 -p {port} -c unix_socket_directories= -c fsync=off"
        control = [programs() / "pg_ctl", "--pgdata", "data", "--wait"]
        run([*control, "start", "--log", "log", "-o", settings])
        try:
            yield f"postgresql://{USER}:{PASSWORD}@127.0.0.1:{port}/postgres"
        finally:
            run([*control, "stop", "--mode", "immediate"])
