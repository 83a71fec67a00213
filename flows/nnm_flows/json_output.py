"""`--json`: one document on standard output, and nothing else there."""

import json
import os
import sys
from typing import Any, TextIO

from nnm_flows import text

_reserved: list[TextIO] = []
_document: dict[str, Any] = {}


def switch_on() -> None:
    """Whatever else is printed from now on, by a user's model too, goes to standard error."""
    sys.stdout.flush()
    _reserved.append(os.fdopen(os.dup(sys.stdout.fileno()), "w"))
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())


def is_on() -> bool:
    return bool(_reserved)


def add(document: dict[str, Any]) -> None:
    """Keep the document until the command ends, since a failure may still add to it."""
    _document.update(document)


def finish() -> None:
    if _reserved:
        text.write(json.dumps(_document, indent=2, default=str, allow_nan=False), _reserved[0])
