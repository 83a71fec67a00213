"""Keeps whatever may be a secret out of everything that Prefect stores.

A flow's parameter is a stand-in. The whole value stays in the environment, which the runs of
`nnm serve` inherit.
"""

import json
import os
import re
from collections.abc import Mapping
from functools import reduce
from itertools import count
from typing import Any

from nnm_core import secrets
from nnm_core.errors import InputError
from nnm_flows.text import printable

_VARIABLE = "NNM_HIDDEN_VALUES"
_STAND_IN = re.compile(r"#hidden-\d+\s*$")


def _hidden() -> dict[str, str]:
    hidden: dict[str, str] = json.loads(os.environ.get(_VARIABLE, "{}"))
    return hidden


def hide(value: str, name: str = "source") -> str:
    """A stand-in for the value of the setting `name`, which `reveal` turns back."""
    # A file's name may also hold bytes that are not text.
    shown, hidden = printable(secrets.MASKS[name](value)), _hidden()
    # Notices have stand-ins of their own.
    if shown == value or _STAND_IN.search(value) or name == "notify":
        return value
    numbered = (f"{shown}#hidden-{number}" for number in count(1))
    stand_in = next(own for own in numbered if hidden.setdefault(own, value) == value)
    os.environ[_VARIABLE] = json.dumps(hidden)
    return stand_in


def reveal(shown: str) -> str:
    # A masked query is still valid SQL, so it must never run in place of the real one.
    if _STAND_IN.search(shown) and shown not in _hidden():
        raise InputError(
            f"{shown!r} stands for a value that only the process which started it knew. "
            "Give the whole value, or run the job from its jobs file."
        )
    return _hidden().get(shown, shown)


def hide_all(values: Mapping[str, Any]) -> dict[str, Any]:
    return secrets.map_sensitive(values, lambda name, text: hide(text, name))


def reveal_all(values: Mapping[str, Any]) -> dict[str, Any]:
    return secrets.map_sensitive(values, lambda name, text: reveal(text))


def scrub(message: str) -> str:
    """`message` without the secrets of hidden addresses, which a library's error may repeat."""
    return reduce(secrets.scrub, filter(secrets.is_address, _hidden().values()), message)
