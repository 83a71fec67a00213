"""The `nnm` command: what it offers, and how it ends."""

import gc
import io
import signal
import sys
from types import FrameType

from cyclopts import App, CycloptsError, Parameter

from nnm_core.errors import NnmError
from nnm_flows import json_output
from nnm_flows.text import warn

_COMMANDS = {
    "clean": "Clean ratings, check whether it helped, and publish them.",
    "evaluate": "Compare cleaning methods across recommenders.",
    "reproduce": "Repeat the experiments of a paper.",
    "serve": "Run cleaning jobs on their schedules.",
    "ui": "Open the history of runs in the Prefect UI.",
    "runs": "List the runs of an output folder.",
    "rollback": "Point `latest` at an earlier run.",
    "review": "Write the most doubtful ratings to a file, for a person to judge.",
    "explain": "Say why a rating was or was not changed, or list a user's or an item's changes.",
}


def _version() -> str:
    from importlib.metadata import version

    return version("nnm")


def app() -> App:
    root = App(
        name="nnm",
        help="Find and correct natural noise in recommender ratings.\n\n"
        "Try it: nnm clean demo --out out",
        help_format="plaintext",
        version=_version,
        default_parameter=Parameter(negative_iterable=(), json_list=False),
        print_error=False,
        exit_on_error=False,
        suppress_keyboard_interrupt=False,
        result_action="return_value",
    )
    for position, (name, summary) in enumerate(_COMMANDS.items()):
        # By import path, so that `nnm --help` does not load the settings.
        module = "explain" if name == "explain" else "commands"
        root.command(f"nnm_flows.cli.{module}:{name}", name=name, help=summary, sort_key=position)
    return root


def _failure(error: BaseException) -> tuple[str, int]:
    """The message and the exit status of an expected failure."""
    match error:
        case NnmError():
            return str(error), error.exit_status
        case CycloptsError():
            command = " ".join(["nnm", *(error.command_chain or ())])
            return f"{error} See `{command} --help`.", 2
        case OSError():
            where = f"{error.filename}: " if error.filename else ""
            return f"{where}{error.strerror or error}.", 2
        case MemoryError():
            return "Out of memory. Try --memory-limit, fewer --threads or --no-check.", 2
    raise error


def main() -> int:
    # Imports make millions of lasting objects; collecting among them doubles the time to start.
    gc.set_threshold(100_000)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    received: list[int] = []

    def interrupt(number: int, frame: FrameType | None) -> None:
        received.append(number)
        raise KeyboardInterrupt

    signal.signal(signal.SIGINT, interrupt)
    signal.signal(signal.SIGTERM, interrupt)
    try:
        app()()
        return 0
    except (Exception, KeyboardInterrupt) as error:
        # DuckDB and numba turn an interrupt into errors of their own.
        if received or isinstance(error, KeyboardInterrupt):
            message = "Interrupted. The last whole run still stands."
            status = 128 + (received[0] if received else signal.SIGINT)
            warn(message)
        else:
            json_output.add({"error": type(error).__name__, "exit_status": 1})  # Unless expected.
            message, status = _failure(error)
            warn(f"Error: {message}")
        json_output.add({"error": message, "exit_status": status})
        return status
    finally:
        json_output.finish()
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        gc.freeze()  # Spares a full collection at exit.
