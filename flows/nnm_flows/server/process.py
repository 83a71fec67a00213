"""Prefect's server as a child of the `nnm` command, on a loopback socket that it inherits.

It waits for a line on standard input before it touches the history, and stops when standard input
closes, so it never outlives even a killed command.
"""

import asyncio
import gc
import json
import os
import re
import socket
import sys
import threading
import traceback
from uuid import UUID

import uvicorn
from filelock import FileLock
from prefect.settings import get_current_settings
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from nnm_core.notices import Notice
from nnm_flows import prefect_internals
from nnm_flows.server import local, reports

_ABANDONED = "The nnm command ended before this run did."
_STATE_CHANGE = re.compile(r"/flow_runs/([0-9a-f-]{36})/set_state$")
_LOOPBACK = re.compile(rb"(127\.0\.0\.1|localhost)(:\d+)?")


class SameOriginMiddleware:
    """Refuses other sites' pages, serves reports, and notes which flow runs report here."""

    def __init__(self, app: ASGIApp, origins: list[str]) -> None:
        self._app = app
        self._origins = {None, *(origin.encode() for origin in origins)}
        self.flow_run_ids: set[UUID] = set()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "lifespan":
            # CORS only hides the answer: a foreign page could still start a run.
            headers = dict(scope["headers"])
            is_local = _LOOPBACK.fullmatch(headers.get(b"host", b""))
            if not is_local or headers.get(b"origin") not in self._origins:
                return await Response(status_code=403)(scope, receive, send)
            if scope["path"].startswith(reports.PREFIX):
                report = reports.respond(scope["path"], headers.get(b"authorization", b""))
                return await report(scope, receive, send)
            if change := _STATE_CHANGE.search(scope["path"]):
                self.flow_run_ids.add(UUID(change[1]))
        return await self._app(scope, receive, send)


async def _serve(listener: socket.socket, ui: bool) -> None:
    settings = get_current_settings()
    origins = settings.server.api.cors_allowed_origins.split(",")
    app = SameOriginMiddleware(prefect_internals.server_app(ui), origins)
    if not (line := sys.stdin.readline()):
        return
    os.environ.update(json.loads(line))
    # Two first runs would otherwise both create the tables.
    with FileLock(settings.home / "nnm" / "migration.lock"):
        await prefect_internals.create_tables()
    config = uvicorn.Config(
        app,
        lifespan="on",
        log_config=None,
        timeout_graceful_shutdown=3,
        headers=[("server", local.NAME)],
    )
    server = uvicorn.Server(config)
    threading.Thread(target=_stop_with_parent, args=[server], daemon=True).start()
    gc.freeze()
    gc.enable()
    await server.serve([listener])
    # Only now are the last task states stored. These runs cannot finish without this server.
    for parameters in await prefect_internals.crash_unfinished(app.flow_run_ids, _ABANDONED):
        from nnm_flows.recipients import Recipients

        # Blocks would have to be loaded from this very server.
        Recipients(parameters, blocks=False).send(Notice("run crashed", _ABANDONED))


def _stop_with_parent(server: uvicorn.Server) -> None:
    sys.stdin.read()
    server.should_exit = True


def main() -> None:
    """Ends at once: the command is waiting, and a database driver's thread may never stop."""
    try:
        asyncio.run(_serve(socket.socket(fileno=int(sys.argv[1])), "ui" in sys.argv))
    except Exception:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)
