"""Which Prefect server a command talks to: the user's, or one of our own on loopback."""

import logging
import os
import secrets
import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import NoReturn

from nnm_core.errors import InputError, UnreachableError
from nnm_core.secrets import redact

_HOST = "127.0.0.1"
_WITHOUT_HISTORY = ", or pass --no-history to run without it"
_HELLO_SECONDS = 5
# Without garbage collection, the imports take half the time.
_START = "import gc; gc.disable(); from nnm_flows.server.process import main; main()"


def configure_logs(verbose: bool) -> None:
    """Keep Prefect's log lines off the terminal; they still reach the history."""
    if not verbose:
        os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")
        os.environ.setdefault("PREFECT_INTERNAL_LOGGING_LEVEL", "CRITICAL")
        logging.raiseExceptions = False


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
        try:
            os.write(self._process.stdin.fileno(), b"\n")
            # The socket is already listening, so this waits until the server is ready or gone.
            httpx.head(self.address, timeout=None, trust_env=False)
        except (BrokenPipeError, httpx.TransportError):
            self.wait()
        if self._password:
            os.environ["PREFECT_API_AUTH_STRING"] = self._password
        if (direct := os.environ.get("no_proxy") or os.environ.get("NO_PROXY")) != "*":
            os.environ["no_proxy"] = f"{direct},{_HOST}" if direct else _HOST
        prefect_internals.change_settings(PREFECT_API_URL=f"{self.address}/api")

    def wait(self) -> NoReturn:
        """Block for as long as the server runs. It never stops by itself without a fault."""
        self._process.wait()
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


def _check_reachable() -> None:
    from prefect import get_client
    from prefect.settings import PREFECT_CLIENT_MAX_RETRIES, temporary_settings

    with temporary_settings({PREFECT_CLIENT_MAX_RETRIES: 0}):
        get_client({"timeout": _HELLO_SECONDS}, sync_client=True).hello()


@contextmanager
def _unreachable_as_message(way_out: str = "") -> Iterator[None]:
    import httpx
    from prefect.settings import get_current_settings

    try:
        yield
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        cause, remedy = str(error) or "no answer", "Start it, or unset PREFECT_API_URL"
        if isinstance(error, httpx.HTTPStatusError):
            cause = f"{error.response.status_code} {error.response.reason_phrase}"
            remedy = "Check PREFECT_API_URL and its credentials"
        address = redact(str(get_current_settings().api.url))
        raise UnreachableError(
            f"Cannot reach the Prefect server at {address} ({cause}). {remedy}{way_out}."
        ) from None


@contextmanager
def for_one_run(verbose: bool) -> Iterator[Callable[[], None]]:
    """A server for the length of one flow run. Call what this gives before the flow."""
    configure_logs(verbose)
    with ExitStack() as stack:
        # Started on a guess: reading the user's profile needs Prefect, which is slow to import.
        server = None
        if not os.environ.get("PREFECT_API_URL"):
            server = stack.enter_context(closing(LocalServer(0, False, verbose, _WITHOUT_HISTORY)))
        from prefect.settings import get_current_settings

        from nnm_flows import prefect_internals

        stack.enter_context(_unreachable_as_message(_WITHOUT_HISTORY))
        stack.callback(prefect_internals.send_queued_events_and_logs)
        if server and not get_current_settings().api.url:
            yield server.use
        else:
            if server:
                server.close()
            _check_reachable()
            # Prefect's five retries take a minute, for each request to a server that has gone.
            retries = os.environ.get("PREFECT_CLIENT_MAX_RETRIES", "2")
            prefect_internals.change_settings(PREFECT_CLIENT_MAX_RETRIES=retries)
            yield lambda: None


@contextmanager
def with_ui(port: int | None, verbose: bool) -> Iterator[tuple[str, LocalServer | None]]:
    """A lasting server: the address of its UI, and the server itself if it is ours."""
    from prefect.settings import get_current_settings

    settings = get_current_settings()
    with _unreachable_as_message():
        if settings.api.url:
            _check_reachable()
            yield redact(str(settings.ui_url)), None
            return
        try:
            server = LocalServer(settings.server.api.port if port is None else port, True, verbose)
        except (OSError, OverflowError):
            if port is not None:
                raise InputError(f"Cannot listen on port {port}. Choose another --port.") from None
            server = LocalServer(0, True, verbose)
        with closing(server):
            server.use()
            yield server.address, server
