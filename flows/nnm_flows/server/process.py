"""Prefect's server as a child of the `nnm` command, on a loopback socket that it inherits.

It waits for a line on standard input before it touches the history, answers with a line once it
is ready, and stops when standard input closes, so it never outlives even a killed command.
"""

import asyncio
import gc
import os
import re
import socket
import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any
from uuid import UUID

if TYPE_CHECKING:
    from starlette.types import ASGIApp, Receive, Scope, Send

ABANDONED = "The nnm command ended before this run did."
_STATE_CHANGE = re.compile(r"/flow_runs/([0-9a-f-]{36})/set_state$")
_LOOPBACK = re.compile(rb"(127\.0\.0\.1|localhost)(:\d+)?")


class Doorkeeper:
    """Turns away other sites' pages, and notes which flow runs report here."""

    def __init__(self, app: "ASGIApp", origins: list[str]) -> None:
        self._app = app
        self._origins = {None, *(origin.encode() for origin in origins)}
        self.flow_runs: set[UUID] = set()

    async def __call__(self, scope: "Scope", receive: "Receive", send: "Send") -> None:
        from starlette.responses import Response

        if scope["type"] != "lifespan":
            # CORS only hides the answer: a foreign page could still start a run.
            headers = dict(scope["headers"])
            is_local = _LOOPBACK.fullmatch(headers.get(b"host", b""))
            if not is_local or headers.get(b"origin") not in self._origins:
                await Response(status_code=403)(scope, receive, send)
                return
            if change := _STATE_CHANGE.search(scope["path"]):
                self.flow_runs.add(UUID(change[1]))
        await self._app(scope, receive, send)


def _configure(origins: list[str], ui: bool) -> None:
    home = Path(os.environ.get("PREFECT_HOME", "~/.prefect")).expanduser()
    os.environ.setdefault("PREFECT_SERVER_UI_STATIC_DIRECTORY", str(home / "nnm" / "ui"))
    settings = {
        "API_CORS_ALLOWED_ORIGINS": ",".join(origins),
        "UI_API_URL": f"{origins[0]}/api",
        "UI_SHOW_PROMOTIONAL_CONTENT": "false",
        "DATABASE_MIGRATE_ON_START": "false",
        # A task reports three states, so the last batch of a run is full and is stored at once.
        "SERVICES_TASK_RUN_RECORDER_BATCH_SIZE": "3",
        "SERVICES_TASK_RUN_RECORDER_FLUSH_INTERVAL": "1",
    }
    if not ui:
        # One run needs neither blocks nor automations, and both are slow to start.
        settings |= {
            "REGISTER_BLOCKS_ON_START": "false",
            "MEMOIZE_BLOCK_AUTO_REGISTRATION": "false",
            "SERVICES_TRIGGERS_ENABLED": "false",
        }
    os.environ.update({f"PREFECT_SERVER_{name}": value for name, value in settings.items()})


async def _serve(listener: socket.socket, origins: list[str], ui: bool) -> None:
    import uvicorn
    from filelock import FileLock
    from prefect.server.api.server import create_app
    from prefect.server.database import provide_database_interface
    from prefect.settings import get_current_settings

    if not sys.stdin.readline():
        return
    # Two first runs would otherwise both create the tables.
    with FileLock(get_current_settings().home / "nnm" / "migration.lock"):
        await provide_database_interface().create_db()
    app = Doorkeeper(create_app(ephemeral=not ui), origins)
    server = uvicorn.Server(
        uvicorn.Config(app, lifespan="on", log_config=None, timeout_graceful_shutdown=3)
    )
    serving = asyncio.create_task(server.serve([listener]))
    while not (server.started or serving.done()):
        await asyncio.sleep(0.01)
    if server.started:
        gc.freeze()
        gc.enable()
        with suppress(BrokenPipeError):
            os.write(sys.stdout.fileno(), b"\n")
        orphaned = asyncio.Event()
        asyncio.get_running_loop().add_reader(sys.stdin, orphaned.set)
        await asyncio.wait(
            [serving, asyncio.create_task(orphaned.wait())], return_when="FIRST_COMPLETED"
        )
        asyncio.get_running_loop().remove_reader(sys.stdin)
        server.should_exit = True
    await serving
    await _close_abandoned(app.flow_runs)  # Only now are the last task states stored.


async def _close_abandoned(identities: set[UUID]) -> None:
    """Runs that report to this server cannot finish without it."""
    from prefect.server.database import provide_database_interface
    from prefect.server.models import flow_runs, task_runs
    from prefect.server.schemas.states import Crashed, StateType
    from sqlalchemy import select

    db = provide_database_interface()
    kinds: list[tuple[Any, Any, Any]] = [
        (db.FlowRun, db.FlowRun.id, flow_runs.set_flow_run_state),
        (db.TaskRun, db.TaskRun.flow_run_id, task_runs.set_task_run_state),
    ]
    async with db.session_context(begin_transaction=True, with_for_update=True) as session:
        for table, flow_run, set_state in kinds:
            is_open = table.state_type.in_([StateType.PENDING, StateType.RUNNING])
            for run in await session.scalars(
                select(table.id).where(is_open, flow_run.in_(identities))
            ):
                await set_state(session, run, Crashed(message=ABANDONED), force=True)


def main() -> None:
    gc.disable()  # Halves the time of the imports.
    listener, ui = socket.socket(fileno=int(sys.argv[1])), "ui" in sys.argv
    port = listener.getsockname()[1]
    origins = [f"http://{host}:{port}" for host in ("127.0.0.1", "localhost")]
    _configure(origins, ui)
    asyncio.run(_serve(listener, origins, ui))
    os._exit(0)  # Everything is stored, and the command is waiting.


if __name__ == "__main__":
    main()
