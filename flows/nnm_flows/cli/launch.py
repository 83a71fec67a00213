"""The commands that keep a server running."""

import os
import sys
import webbrowser
from contextlib import suppress
from pathlib import Path

from nnm_flows.server import connection
from nnm_flows.text import say


def serve(file: Path, port: int | None, verbose: bool) -> None:
    connection.configure_logs(verbose)
    from nnm_flows.server import jobs_file, scheduler
    from nnm_flows.server.served_job import ServedJob

    jobs = jobs_file.read(file)
    served = [ServedJob(name, job) for name, job in jobs.items()]
    with scheduler.sole_owner(jobs), connection.with_ui(port, verbose) as (address, server):
        os.chdir(file.parent)  # Runs inherit it, so every kind of path is relative to the file.
        scheduler.serve(served, address, server)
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
