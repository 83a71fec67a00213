"""Who hears about a flow run: Apprise addresses, and Prefect's notification blocks."""

import itertools
import os
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from prefect import State, get_run_logger
from prefect.blocks.abstract import NotificationBlock
from prefect.blocks.core import Block
from prefect.client.schemas.objects import FlowRun
from prefect.exceptions import MissingContextError

from nnm_core import notices
from nnm_core.notices import Notice
from nnm_flows import passwords
from nnm_flows.text import printable, warn


def hide(target: str) -> str:
    """What Prefect may store: in place of an address, the environment variable that holds it."""
    if notices.is_block_name(target) or notices.is_variable(target):
        return target
    names = (f"{notices.ADDRESS_VARIABLE}{number}" for number in itertools.count(1))
    return "$" + next(name for name in names if os.environ.setdefault(name, target) == target)


def targets(parameters: Mapping[str, Any]) -> list[str]:
    """Read before the settings are validated, so that bad settings are reported too."""
    given = parameters.get("notify") or []
    return [
        str(target).strip() for target in (given if isinstance(given, list | tuple) else [given])
    ]


def _warn(text: str) -> None:
    warn(text)
    with suppress(MissingContextError):
        get_run_logger().warning("%s", text)


class Recipients:
    """Blocks are loaded at once, so that they can still be told of a server that has gone."""

    def __init__(self, parameters: Mapping[str, Any], blocks: bool = True) -> None:
        given = targets(parameters)
        self._out = str(parameters.get("out", ""))
        self._addresses = [target for target in given if not notices.is_block_name(target)]
        self._blocks: dict[str, NotificationBlock] = {}
        for name in filter(notices.is_block_name, given if blocks else []):
            try:
                self._blocks[name] = _load(name)
            except Exception:
                _warn(f"Warning: there is no notification block {name}, so it gets no notices.")

    def send(self, notice: Notice | None) -> None:
        if notice is None:
            return
        notice = Notice(notice.event, printable(passwords.scrub(notice.details)))
        for address in self._addresses:
            notices.send(notice, address, self._out, _warn)
        for name, block in self._blocks.items():
            try:
                with block.raise_on_failure(), notices.apprise_unlogged():
                    block.notify(notice.body(self._out), notice.title(self._out))  # type: ignore[unused-coroutine]
            except Exception:
                _warn(f"Warning: the notice to the block {name} could not be sent.")


def _load(name: str) -> NotificationBlock:
    import prefect.blocks.notifications  # noqa: F401  Makes Prefect's own block types known.

    block = Block.load(name)
    if not isinstance(block, NotificationBlock):
        raise TypeError(name)
    return block


def report_crash(flow: Any, flow_run: FlowRun, state: State[Any]) -> None:
    """A flow's hook. For a killed run, the runner or the worker calls it."""
    Recipients(flow_run.parameters).send(Notice("run crashed", f"{flow_run.name}: {state.message}"))
