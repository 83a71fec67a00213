"""A Prefect server of our own, on loopback. Starting it needs no import of Prefect."""

import json
import os
import secrets
import socket
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NoReturn

from nnm_core.errors import UnreachableError
from nnm_core.notices import ADDRESS_VARIABLE

#: What our server calls itself in its answers.
NAME = "nnm"
_HOST = "127.0.0.1"
# Without garbage collection, the imports take half the time.
_START = "import gc; gc.disable(); from nnm_flows.server.process import main; main()"


def _server_environment(port: int, password: str | None) -> dict[str, str]:
    home = Path(os.environ.get("PREFECT_HOME", "~/.prefect")).expanduser()
    settings = {
        "API_CORS_ALLOWED_ORIGINS": f"http://{_HOST}:{port},http://localhost:{port}",
        "UI_API_URL": f"http://{_HOST}:{port}/api",
        "UI_SHOW_PROMOTIONAL_CONTENT": "false",
        "DATABASE_MIGRATE_ON_START": "false",
        # A task reports three states, so the last batch of a run is full and is stored at once.
        "SERVICES_TASK_RUN_RECORDER_BATCH_SIZE": "3",
        "SERVICES_TASK_RUN_RECORDER_FLUSH_INTERVAL": "1",
    }
    if password:
        settings["API_AUTH_STRING"] = password
        # One run needs neither blocks nor automations, and both are slow to start.
        slow = "REGISTER_BLOCKS_ON_START", "MEMOIZE_BLOCK_AUTO_REGISTRATION"
        settings |= dict.fromkeys([*slow, "SERVICES_TRIGGERS_ENABLED"], "false")
    default = {"PREFECT_SERVER_UI_STATIC_DIRECTORY": str(home / "nnm" / "ui")}
    return default | os.environ | {f"PREFECT_SERVER_{k}": v for k, v in settings.items()}


class LocalServer:
    """The process of `nnm_flows.server.process`. It ends when its standard input closes."""

    def __init__(self, port: int, ui: bool, verbose: bool, way_out: str = "") -> None:
        self._way_out = way_out
        self._log = tempfile.TemporaryFile("w+", errors="replace")  # noqa: SIM115
        self._in_use = False
        # Other accounts can reach loopback too, and only the UI needs to be open.
        self._password = None if ui else f"nnm:{secrets.token_hex()}"
        with socket.create_server((_HOST, port)) as listener:
            port = listener.getsockname()[1]
            self.address = f"http://{_HOST}:{port}"
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-c", _START, str(listener.fileno()), "ui" if ui else "api"],
                env=_server_environment(port, self._password),
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=None if verbose else self._log,
                pass_fds=[listener.fileno()],
                start_new_session=True,  # It must outlast Ctrl-C to record how the run ended.
            )

    def use(self) -> None:
        """Let the server open the history, and point Prefect's client at it."""
        import httpx

        from nnm_flows import prefect_internals

        assert self._process.stdin
        self._in_use = True
        # The server outlives a killed command, so it is the one that can send word of that.
        addresses = {k: v for k, v in os.environ.items() if k.startswith(ADDRESS_VARIABLE)}
        try:
            os.write(self._process.stdin.fileno(), f"{json.dumps(addresses)}\n".encode())
            # The socket is already listening, so this waits until the server is ready or gone.
            httpx.head(self.address, timeout=None, trust_env=False)
        except (BrokenPipeError, httpx.TransportError):
            self.wait()
        if self._password:
            os.environ["PREFECT_API_AUTH_STRING"] = self._password
        if (direct := os.environ.get("no_proxy") or os.environ.get("NO_PROXY")) != "*":
            os.environ["no_proxy"] = f"{direct},{_HOST}" if direct else _HOST
        prefect_internals.change_settings(PREFECT_API_URL=f"{self.address}/api")

    def has_stopped(self) -> bool:
        return self._process.poll() is not None

    def wait(self) -> NoReturn:
        """Block for as long as the server runs. It never stops by itself without a fault."""
        if (status := self._process.wait()) < 0:
            raise UnreachableError(f"The local Prefect server was killed by signal {-status}.")
        self._log.seek(0)
        cause = (self._log.read().strip() or "see its log").splitlines()[-1]
        raise UnreachableError(
            f"The local Prefect server stopped: {cause}\n"
            f"Check that PREFECT_HOME (~/.prefect by default) can be written{self._way_out}."
        )

    def close(self) -> None:
        if not self._in_use:
            self._process.kill()
        with self._process:  # Closes its standard input, and waits.
            self._log.close()
