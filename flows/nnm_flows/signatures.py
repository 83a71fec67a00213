"""Flags and flow parameters, made from the fields of the settings."""

import inspect
from collections.abc import Callable, Collection
from typing import Any, TypeVar

from pydantic.fields import FieldInfo

from nnm_core.settings.base import Settings
from nnm_core.settings.commands import FlowSettings, MachineSettings, PublishSettings
from nnm_core.settings.export import ExportSettings
from nnm_core.settings.method import MethodOptions
from nnm_core.settings.source import SourceSettings

F = TypeVar("F", bound=Callable[..., Any])

SOURCE = "A file, a folder or glob, an http(s) or database address, a data set's name, or demo."
OUT = "The folder to write to."

MAIN = "Main"
_TOPICS: dict[type[Settings], str] = {
    MethodOptions: "Methods and models",
    SourceSettings: "Reading the source",
    PublishSettings: "Publishing",
    ExportSettings: "Publishing",
    MachineSettings: "Running",
    FlowSettings: "Running",
}


def topic(name: str) -> tuple[int, str]:
    """The rank and the title of a setting's section. A command's own settings come first."""
    for rank, (model, title) in enumerate(_TOPICS.items(), start=1):
        if name in model.model_fields:
            return rank, title
    return 0, MAIN


def with_settings(
    model: type[Settings],
    describe: Callable[[str, FieldInfo], dict[str, Any]],
    without: Collection[str] = (),
) -> Callable[[F], F]:
    """Spell out a function's `**settings` as one keyword for each field of `model`.

    `describe` gives a keyword's annotation and default.
    """

    def decorate(function: F) -> F:
        signature = inspect.signature(function)
        *own, _ = signature.parameters.values()
        added = [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, **describe(name, field))
            for name, field in sorted(model.model_fields.items(), key=lambda pair: topic(pair[0]))
            if name not in without
        ]
        function.__signature__ = signature.replace(parameters=own + added)  # type: ignore[attr-defined]
        return function

    return decorate
