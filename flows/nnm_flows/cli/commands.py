"""The arguments of each command. Heavy imports wait until the arguments are known to be good."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from types import NoneType
from typing import Annotated, Any, Literal, get_args, get_origin

from cyclopts import Group, Parameter, Token
from pydantic.fields import FieldInfo

from nnm_core.settings.base import parse
from nnm_core.settings.commands import JobSettings
from nnm_core.settings.evaluate import TEST, EvaluateJobSettings, ReproduceSettings
from nnm_flows import json_output
from nnm_flows.cli import running
from nnm_flows.signatures import MAIN, OUT, SOURCE, topic, with_settings
from nnm_flows.terminal import show

_group = cache(Group.create_ordered)
_main = _group(MAIN)

Source = Annotated[str, Parameter(help=SOURCE, group=_main)]
Sources = Annotated[
    list[str], Parameter(name="source", help=f"{SOURCE} Give several to compare.", group=_main)
]
Tests = Annotated[list[str] | None, Parameter(help=TEST, group=_main)]
Out = Annotated[str, Parameter(help=OUT, group=_main)]
Folder = Annotated[Path, Parameter(help="The output folder of `nnm clean`.")]
Verbose = Annotated[
    bool, Parameter(help="Show Prefect's log lines.", negative=(), show_default=False, group=_main)
]
Json = Annotated[
    bool,
    Parameter(
        help="Print one JSON document, and nothing else.",
        negative=(),
        show_default=False,
        group=_main,
    ),
]
Port = Annotated[
    int | None,
    Parameter(help="The port of the local server. 4200 by default, or any free one.", group=_main),
]


def _as_typed(kind: Any, tokens: Sequence[Token]) -> str | list[str]:
    """Left alone, cyclopts would read `--method none` as None."""
    values = [token.value for token in tokens]
    return values if list[str] in (kind, *get_args(kind)) else values[0]


def _flag(name: str, field: FieldInfo) -> dict[str, Any]:
    """Only the shape of a flag's value. Its default and its checks are left to the settings."""
    kind: Any = field.annotation
    if NoneType in get_args(kind):
        kind = get_args(kind)[0]
    is_text = (get_origin(kind) or kind) not in (bool, int, float, tuple, Literal)
    if is_text:
        kind = list[str] if get_origin(kind) is list else str
    default = field.default
    shown = ", ".join(default) if isinstance(default, list) else str(default)
    flag = Parameter(
        name=f"--{name[:-1]}" if name in ("models", "methods", "exports") else None,
        help=" ".join((field.description or "").split()),
        group=_group(topic(name)[1]),
        converter=_as_typed if is_text else None,
        negative=() if default is False else None,
        show_default=False if default is None or default is False or default == [] else shown,
    )
    return {"annotation": Annotated[kind | None, flag], "default": None}


@with_settings(JobSettings, _flag)
def clean(
    source: Source, /, *, out: Out, json: Json = False, verbose: Verbose = False, **flags: Any
) -> None:
    if json:
        json_output.switch_on()
    running.clean(source, out, parse(JobSettings, flags), verbose)


@with_settings(EvaluateJobSettings, _flag)
def evaluate(
    sources: Sources,
    /,
    *,
    out: Out,
    test: Tests = None,
    json: Json = False,
    verbose: Verbose = False,
    **flags: Any,
) -> None:
    if json:
        json_output.switch_on()
    running.evaluate(sources, test, out, parse(EvaluateJobSettings, flags), verbose)


@with_settings(ReproduceSettings, _flag)
def reproduce(
    paper: Annotated[running.Paper, Parameter(group=_main)],
    /,
    *,
    out: Out,
    source: Source = "ml-100k",
    verbose: Verbose = False,
    **flags: Any,
) -> None:
    running.reproduce(paper, source, out, parse(ReproduceSettings, flags), verbose)


def serve(
    jobs: Annotated[
        Path, Parameter(help="A TOML file with a [jobs.NAME] table for each job.", group=_main)
    ],
    /,
    *,
    port: Port = None,
    verbose: Verbose = False,
) -> None:
    from nnm_flows.cli import launch

    launch.serve(jobs, port, verbose)


def ui(
    *,
    port: Port = None,
    browser: Annotated[
        bool, Parameter(help="Open the address in a web browser.", group=_main)
    ] = True,
    verbose: Verbose = False,
) -> None:
    from nnm_flows.cli import launch

    launch.ui(port, browser, verbose)


def runs(folder: Folder, /, *, json: Json = False) -> None:
    from nnm_core.store import history

    if json:
        json_output.switch_on()
    show(history.runs(folder))


def rollback(
    folder: Folder,
    run: Annotated[str, Parameter(help="The run's name. By default, the one before.")] = "",
    /,
    *,
    export: Annotated[
        list[str] | None,
        Parameter(help="An export's address again, to give its password.", negative=()),
    ] = None,
) -> None:
    from nnm_core.export import deliver_again
    from nnm_core.store import history

    show(history.rollback(folder, run or None, lambda path: deliver_again(path, export or [])))


def review(
    folder: Folder,
    /,
    *,
    to: Annotated[Path, Parameter(help="The file to write: CSV, or xlsx.")],
    top: Annotated[int, Parameter(help="How many ratings.")] = 100,
) -> None:
    from nnm_core.review.doubtful import review

    show(review(folder, to, top))
