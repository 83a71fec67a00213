"""What the long-running commands do once their arguments are parsed."""

import os
import sys
import webbrowser
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any

from nnm_core import runtime
from nnm_core.settings.commands import FlowSettings
from nnm_flows.server import connection
from nnm_flows.text import say


def run(job: str, arguments: dict[str, Any], settings: FlowSettings, verbose: bool) -> None:
    """Run clean, evaluate or reproduce, as a flow or in place, and print its summary."""
    if not settings.history:
        from nnm_flows.terminal import TerminalRunner, show

        with TerminalRunner() as runner, runtime.using(runner=runner):
            work = import_module(f"nnm_core.jobs.{job}").run
            outcome = work(**arguments, settings=settings)
        show(outcome)
        return

    with connection.for_one_run(verbose) as connect:
        # These imports take about as long as the server, which is starting meanwhile.
        from nnm_flows import flows

        import_module(f"nnm_core.jobs.{job}")
        parameters = flows.parameters(settings, **arguments)
        connect()
        getattr(flows, job)(**parameters)


def serve(file: Path, port: int | None, verbose: bool) -> None:
    connection.configure_logs(verbose)
    from nnm_flows.server import jobs_file, scheduler

    jobs = jobs_file.read(file)
    with scheduler.sole_owner(jobs), connection.with_ui(port, verbose) as (address, _):
        os.chdir(file.parent)  # Runs inherit it, so every kind of path is relative to the file.
        scheduler.serve(jobs, address)
    say("Stopped.")


def ui(port: int | None, browser: bool, verbose: bool) -> None:
    connection.configure_logs(verbose)
    with connection.with_ui(port, verbose) as (address, server), suppress(KeyboardInterrupt):
        say(f"Prefect UI: {address}")
        if browser and sys.stdout.isatty():
            webbrowser.open(address)
        if server:
            say("Press Ctrl-C to stop.")
            server.wait()
