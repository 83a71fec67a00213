import base64
import json
import os
import re
import shutil
import signal
import socket
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import closing, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx
import psutil
import pytest

from nnm_core.sources import demo

PATIENCE = 180
PASSWORD = "correct-horse-battery"

# A method that keeps its run waiting, so that a test can act at a known moment.
GATE = """
import os, pathlib, time

def hold(ratings):
    pathlib.Path(f"held-{os.getpid()}").touch()
    while not pathlib.Path("release").exists():
        time.sleep(0.02)
    return ratings["rating"].clip(upper=4)
"""

CREATE_HISTORY = """
import asyncio, gc
gc.disable()
from prefect.server.database import provide_database_interface
asyncio.run(provide_database_interface().create_db())
"""


class Process(subprocess.Popen):
    """Its output goes to files, so that it can be read while the process runs."""

    def __init__(self, command, logs, **options):
        self._logs = logs.with_suffix(".out"), logs.with_suffix(".err")
        with self._logs[0].open("w") as out, self._logs[1].open("w") as err:
            streams = {"stdin": subprocess.DEVNULL, "stdout": out, "stderr": err}
            super().__init__(command, start_new_session=True, **streams | options)

    @property
    def out(self):
        return self._logs[0].read_text()

    @property
    def err(self):
        return self._logs[1].read_text()

    def ends(self, status=0):
        assert self.wait(PATIENCE) == status, self.err
        assert "Traceback" not in self.err
        return self

    def until(self, condition):
        """The first true value of `condition`, while this process lives."""
        deadline = time.monotonic() + PATIENCE
        while not (value := condition()):
            assert self.poll() is None, self.err
            assert time.monotonic() < deadline, self.out + self.err
            time.sleep(0.02)
        return value

    def ui_address(self):
        return self.until(lambda: re.search(r"Prefect UI: (\S+)\n", self.out))[1]

    def web(self, **options):
        """A client of the server whose address this process prints."""
        return httpx.Client(base_url=self.ui_address(), trust_env=False, timeout=60, **options)

    def create_run(self, job, **run):
        """Ask `nnm serve` for a custom run, as the UI does."""
        with self.web() as web:
            deployment = web.get(f"/api/deployments/name/clean/{job}").json()["id"]
            address = f"/api/deployments/{deployment}/create_flow_run"
            # The server answers 503 while another process writes to its SQLite file.
            self.until(lambda: web.post(address, json=run).status_code == 201)

    def press_ctrl_c(self):
        os.killpg(self.pid, signal.SIGINT)

    def family(self):
        return psutil.Process(self.pid).children(recursive=True) if self.poll() is None else []

    def cut_power(self):
        for member in [*self.family(), self]:
            with suppress(psutil.NoSuchProcess):
                member.kill()
        self.wait()


class User:
    """Runs commands in a folder of their own, with a Prefect home of their own."""

    def __init__(self, root):
        self.folder, self.home, self._logs = root / "work", root / "prefect", root / "logs"
        self.folder.mkdir()
        self._logs.mkdir()
        (self.folder / "gate.py").write_text(GATE)
        self.ratings = demo.generate(3000).drop(columns="truth")
        self.ratings.to_csv(self.folder / "ratings.csv", index=False)
        self.env = {k: v for k, v in os.environ.items() if not k.startswith("PREFECT_")}
        self.env |= {"PREFECT_HOME": str(self.home), "PREFECT_SERVER_ANALYTICS_ENABLED": "false"}
        self.env["PWD"] = str(self.folder)
        for slow in ("REGISTER_BLOCKS_ON_START", "MEMOIZE_BLOCK_AUTO_REGISTRATION"):
            self.env[f"PREFECT_SERVER_{slow}"] = "false"
        self._started = []

    def __call__(self, *arguments, status=0, **options):
        return self.start(*arguments, **options).ends(status)

    def start(self, *arguments, before=(), **options):
        return self.spawn(*before, self.program("nnm"), *arguments, **options)

    def spawn(self, *command, env=None, **options):
        logs = self._logs / str(len(self._started))
        command, env = list(map(str, command)), self.env | (env or {})
        self._started.append(Process(command, logs, cwd=self.folder, env=env, **options))
        return self._started[-1]

    @staticmethod
    def program(name):
        return Path(sys.executable).with_name(name)

    def held(self):
        """The processes that wait in `gate.hold`."""
        return [int(path.name.removeprefix("held-")) for path in self.folder.glob("held-*")]

    def release(self):
        (self.folder / "release").touch()

    def history(self, query):
        with closing(sqlite3.connect(self.home / "prefect.db", timeout=PATIENCE)) as db, db:
            return db.execute(query).fetchall()

    def states(self):
        due = "select state_name from flow_run where state_type != 'SCHEDULED' order by created"
        return [state for (state,) in self.history(due)]

    def artifacts(self, ending):
        """The data of the artifacts whose key ends like this, as (key, data), the oldest first."""
        found = self.history(
            f"select key, data from artifact where key like '%{ending}' order by created"
        )
        return [(key, json.loads(data)) for key, data in found]

    def all_that_prefect_stored(self):
        return b"".join(path.read_bytes() for path in self.home.iterdir() if path.is_file())

    def stop_everything(self):
        for process in self._started:
            process.cut_power()


@pytest.fixture
def newcomer(tmp_path):
    """A user who has never run Prefect."""
    user = User(tmp_path)
    yield user
    user.stop_everything()


@pytest.fixture(scope="session")
def empty_history(tmp_path_factory):
    user = User(tmp_path_factory.mktemp("history"))
    user.spawn(sys.executable, "-c", CREATE_HISTORY).ends()
    return user.home


@pytest.fixture
def nnm(newcomer, empty_history):
    shutil.copytree(empty_history, newcomer.home)
    return newcomer


@pytest.fixture
def website(nnm):
    """Serves the ratings behind a password, once its first `outages` requests have failed."""
    expected = "Basic " + base64.b64encode(f"me:{PASSWORD}".encode()).decode()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            site.outages -= 1
            allowed = self.headers["Authorization"] == expected
            self.send_response(503 if site.outages >= 0 else 200 if allowed else 401)
            self.end_headers()
            self.wfile.write((nnm.folder / "ratings.csv").read_bytes())

        def log_message(self, *message):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as site:
        site.outages, site.password = 0, PASSWORD
        site.source = f"http://me:{PASSWORD}@127.0.0.1:{site.server_port}/ratings.csv"
        threading.Thread(target=site.serve_forever).start()
        yield site
        site.shutdown()


@pytest.fixture
def webhook():
    """Collects the notices that are posted to its `address`, which holds a secret."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            site.notices.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(site.status)
            self.end_headers()

        def log_message(self, *message):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as site:
        site.notices, site.status, site.secret = [], 200, "T0KEN-of-the-hook"
        site.address = f"json://127.0.0.1:{site.server_port}/{site.secret}"
        site.titles = lambda: [notice["title"] for notice in site.notices]
        threading.Thread(target=site.serve_forever, args=[0.01]).start()
        yield site
        site.shutdown()


@pytest.fixture
def stock_server(nnm):
    """Starts Prefect's own server, each time on the same port, and points `nnm` at it."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    api = f"http://127.0.0.1:{port}/api"

    def is_up():
        with suppress(httpx.TransportError):
            return httpx.get(f"{api}/health", trust_env=False).is_success

    def start():
        nnm.env["PREFECT_API_URL"] = api
        address = ("--host", "127.0.0.1", "--port", port)
        server = nnm.spawn(nnm.program("prefect"), "server", "start", "--no-ui", *address)
        server.until(is_up)
        return server

    return start
