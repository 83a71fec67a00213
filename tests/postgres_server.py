"""A throwaway PostgreSQL server on loopback, for the user `ann`."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.s3_server import free_ports

PASSWORD = "hunter2"


def find_initdb():
    return max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=shutil.which("initdb"))


@contextmanager
def running_postgres():
    """Gives the server's host and port."""
    initdb, (port,) = find_initdb(), free_ports(1)
    user = "nobody" if os.geteuid() == 0 else None  # It will not run as root.
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "password").write_text(PASSWORD)
        for path in (folder, Path(folder, "password")) if user else ():
            shutil.chown(path, user)

        def run(program, *arguments):
            command = [Path(initdb).with_name(program), "-D", "data", *arguments]
            subprocess.run(command, cwd=folder, user=user, check=True, stdout=subprocess.DEVNULL)

        run("initdb", "-U", "ann", "-A", "scram-sha-256", "--pwfile=password", "-N", "-E", "UTF8")
        options = f"-h 127.0.0.1 -p {port} -k '' -c timezone=Asia/Tokyo"
        run("pg_ctl", "start", "-w", "-l", "log", "-o", options)
        try:
            yield f"127.0.0.1:{port}"
        finally:
            run("pg_ctl", "stop", "-m", "immediate")


@pytest.fixture(scope="session")
def postgres():
    pytest.importorskip("psycopg")
    if not find_initdb():
        pytest.skip("PostgreSQL is not installed")
    with running_postgres() as server:
        yield server
