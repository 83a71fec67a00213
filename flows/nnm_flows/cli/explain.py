"""The `explain` command."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from nnm_flows import json_output
from nnm_flows.cli.commands import Json
from nnm_flows.terminal import show

_SWITCH = Parameter(negative=(), show_default=False)
_TEXT = Parameter(allow_leading_hyphen=True, show_default=False)


def explain(
    folder: Annotated[Path, Parameter(help="The output folder of `nnm clean`, or a run's folder.")],
    /,
    *,
    user: Annotated[str, _TEXT, Parameter(help="The user's id.")] = "",
    item: Annotated[str, _TEXT, Parameter(help="The item's id.")] = "",
    run: Annotated[str, _TEXT, Parameter(help="An older run's name or number.")] = "",
    everything: Annotated[
        bool, _SWITCH, Parameter(name="--all", help="List every change, not only the largest.")
    ] = False,
    json: Json = False,
) -> None:
    if json:
        json_output.switch_on()
    from nnm_core.explain import answers

    show(answers.run(folder, user or None, item or None, run or None, everything))
