"""Which Prefect server a command talks to: the user's, or one of our own on loopback."""

import logging
import os
import secrets
import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from typing import NoReturn

from nnm_core.errors import InputError, UnreachableError
from nnm_core.secrets import redact

_HOST = "127.0.0.1"
_WITHOUT_HISTORY = ", or pass --no-history to run without it"
_PATIENCE_SECONDS = 5


def configure_logs(verbose: bool) -> None:
    """Keep Prefect's log lines off the terminal; they still reach the history."""
    if not verbose:
        os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")
        os.environ.setdefault("PREFECT_INTERNAL_LOGGING_LEVEL", "CRITICAL")
        logging.raiseExceptions = False


class LocalServer:
    """The process of `nnm_flows.server.process`. It ends when its standard input closes."""

    def __init__(self, port: int, ui: bool, verbose: bool, way_out: str = "") -> None:
        self._way_out = way_out
        self._log = tempfile.TemporaryFile("w+", errors="replace")  # noqa: SIM115
        self._in_use = False
        # Other accounts can reach loopback too, and only the UI needs to be open.
        self._password = None if ui else f"nnm:{secrets.token_hex()}"
        own = {"PREFECT_SERVER_API_AUTH_STRING": self._password} if self._password else {}
        with socket.create_server((_HOST, port)) as listener:
            self.address = f"http://{_HOST}:{listener.getsockname()[1]}"
            module = ["-P", "-m", "nnm_flows.server.process"]
            self._process = subprocess.Popen(
                [sys.executable, *module, str(listener.fileno()), *(["ui"] if ui else [])],
                env=os.environ | own,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=None if verbose else self._log,
                pass_fds=[listener.fileno()],
                start_new_session=True,  # It must outlast Ctrl-C to record how the run ended.
            )

    def use(self) -> None:
        """Let the server open the history, and point Prefect's client at it."""
        assert self._process.stdin
        assert self._process.stdout
        self._in_use = True
        with suppress(BrokenPipeError):
            os.write(self._process.stdin.fileno(), b"\n")
        if not self._process.stdout.readline():
            self.wait()
        if self._password:
            os.environ["PREFECT_API_AUTH_STRING"] = self._password
        direct = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
        if direct != "*":
            os.environ["no_proxy"] = f"{direct},{_HOST}" if direct else _HOST
        _set(PREFECT_API_URL=f"{self.address}/api")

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


def _configured() -> bool:
    from prefect.settings import get_current_settings

    return bool(get_current_settings().api.url)


def _set(**variables: str) -> None:
    """Change Prefect's settings for all threads, and for child processes."""
    from prefect.context import refresh_global_settings_context

    os.environ.update(variables)
    refresh_global_settings_context()


def _greet() -> None:
    from prefect import get_client
    from prefect.settings import PREFECT_CLIENT_MAX_RETRIES, temporary_settings

    with (
        temporary_settings({PREFECT_CLIENT_MAX_RETRIES: 0}),
        get_client({"timeout": _PATIENCE_SECONDS}, sync_client=True) as client,
    ):
        client.hello()


@contextmanager
def _explained(way_out: str = "") -> Iterator[None]:
    """Turn a server that does not answer into a message."""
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
        stack.enter_context(_explained(_WITHOUT_HISTORY))
        stack.callback(_send_the_rest)
        if server and not _configured():
            yield server.use
        else:
            if server:
                server.close()
            _greet()
            # Prefect's five retries take a minute, for each request to a server that has gone.
            _set(PREFECT_CLIENT_MAX_RETRIES=os.environ.get("PREFECT_CLIENT_MAX_RETRIES", "2"))
            yield lambda: None


def _send_the_rest() -> None:
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker

    for worker in (EventsWorker, APILogWorker):
        worker.drain_all(timeout=2 * _PATIENCE_SECONDS)


@contextmanager
def with_ui(port: int | None, verbose: bool) -> Iterator[tuple[str, LocalServer | None]]:
    """A lasting server: the address of its UI, and the server itself if it is ours."""
    from prefect.settings import get_current_settings

    settings = get_current_settings()
    with _explained():
        if _configured():
            _greet()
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
