"""Expected failures. Each message names the cause and the way out."""

from typing import Any


class NnmError(Exception):
    """A failure that the command reports as a message, without a traceback."""

    exit_status = 2


class InputError(NnmError, ValueError):
    """Bad input or settings. Trying again cannot help."""


class UnreachableError(NnmError):
    """A download, a database or a server did not answer. Trying again may help."""


class StoreError(NnmError):
    """The output folder cannot be used."""


class GuardError(NnmError):
    """A guard refused to publish."""

    exit_status = 3


class ExportError(NnmError):
    """The run is published, but its table did not reach every export target."""

    exit_status = 4
    #: The `Run` that was published.
    run: Any = None
