"""Keeps the passwords in addresses out of everything that Prefect stores.

A flow's parameter is the redacted address. The whole one stays in the environment, which the
runs of `nnm serve` inherit.
"""

import json
import os
from functools import reduce

from nnm_core import secrets
from nnm_flows.text import printable

_VARIABLE = "NNM_HIDDEN_ADDRESSES"


def _hidden() -> dict[str, str]:
    hidden: dict[str, str] = json.loads(os.environ.get(_VARIABLE, "{}"))
    return hidden


def hide(address: str) -> str:
    """A stand-in for `address` that is safe to store, and that `reveal` turns back."""
    # A file's name may also hold bytes that are not text.
    shown, hidden = printable(secrets.redact(address)), _hidden()
    while hidden.setdefault(shown, address) != address:
        shown += "#"  # Two addresses that differ only in their secret.
    os.environ[_VARIABLE] = json.dumps(hidden)
    return shown


def reveal(shown: str) -> str:
    return _hidden().get(shown, shown)


def scrub(message: str) -> str:
    """`message` without the hidden passwords, which a library's error may repeat."""
    return reduce(secrets.scrub, _hidden().values(), message)
