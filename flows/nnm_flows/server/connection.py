"""Which Prefect server a command talks to: the user's, or one of our own on loopback.

Prefect is imported late here, so that our own server can start meanwhile.
"""

import logging
import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager

from nnm_core.errors import InputError, UnreachableError
from nnm_core.secrets import connectable
from nnm_flows.server import local
from nnm_flows.server.local import LocalServer

_WITHOUT_HISTORY = ", or pass --no-history to run without it"
# Only the command may change how Prefect retries. A user's own program keeps its settings.
_is_command = threading.Event()


def configure_logs(verbose: bool) -> None:
    """Keep Prefect's log lines off the terminal; they still reach the history."""
    _is_command.set()
    if not verbose:
        os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")
        os.environ.setdefault("PREFECT_INTERNAL_LOGGING_LEVEL", "CRITICAL")
        logging.raiseExceptions = False


def _server_name() -> str:
    from nnm_flows import prefect_internals

    return str(prefect_internals.hello_once().headers.get("server", ""))


def is_up(patience: float = 0) -> bool:
    """Whether the server answers within `patience` seconds."""
    return _reach(patience) is not None


def serves_reports() -> bool:
    return _reach(0) == local.NAME


def _reach(patience: float) -> str | None:
    import httpx

    deadline = time.monotonic() + patience
    while True:
        try:
            return _server_name()
        except httpx.HTTPError:
            if time.monotonic() >= deadline:
                return None
            time.sleep(0.5)


def stop_retrying() -> None:
    """The server is gone, and each further request to it would be retried for a minute."""
    from nnm_flows import prefect_internals

    if _is_command.is_set():
        prefect_internals.give_up_on_server()


def _send_the_rest() -> None:
    from nnm_flows import prefect_internals

    if is_up():
        prefect_internals.send_queued_events_and_logs()
    else:
        stop_retrying()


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
        address = connectable(str(get_current_settings().api.url))
        raise UnreachableError(
            f"Cannot reach the Prefect server at {address} ({cause}). {remedy}{way_out}."
        ) from None


@contextmanager
def _death_as_message(server: LocalServer) -> Iterator[None]:
    import httpx

    try:
        yield
    except httpx.HTTPError:
        if server.has_stopped():
            server.wait()
        raise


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
        if server and not get_current_settings().api.url:

            def connect() -> None:
                server.use()
                stack.callback(_send_the_rest)

            with _death_as_message(server):
                yield connect
        else:
            if server:
                server.close()
            _server_name()
            stack.callback(_send_the_rest)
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
            _server_name()
            yield connectable(str(settings.ui_url)), None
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
