"""The full settings of each command and its function."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self, TypedDict

from pydantic import Field, field_validator, model_validator

from nnm_core.errors import InputError
from nnm_core.settings.base import Settings, Share, parse
from nnm_core.settings.export import ExportKeywords, ExportSettings
from nnm_core.settings.method import OPTIONS, MethodKeywords, MethodOptions, MethodSettings
from nnm_core.settings.names import MethodName, split
from nnm_core.settings.source import SourceKeywords, SourceSettings


class MachineSettings(Settings):
    """These never change a result."""

    threads: int | None = Field(default=None, ge=1)
    """How many threads to use. All cores by default."""
    memory_limit: str | None = Field(default=None, pattern=r"(?i)^\d+(\.\d+)? ?[KMGT]i?B$")
    """A cap on the process's own memory, such as 1GB. Ratings then go to scratch files."""


class MachineKeywords(TypedDict, total=False):
    threads: int | None
    memory_limit: str | None


class FlowSettings(Settings):
    history: bool = True
    """Run as a Prefect flow, and record the run."""
    cluster: str | None = None
    """The address of a Dask scheduler, or `local`. Its workers must see the output folder."""

    @model_validator(mode="after")
    def _has_history_for_a_cluster(self) -> Self:
        if self.cluster and not self.history:
            raise InputError("--cluster works through Prefect. Leave out --no-history.")
        return self


class CleanSettings(MachineSettings, SourceSettings, MethodOptions):
    """The keywords of `nnm.clean`."""

    method: MethodName | None = None
    """auto (the default), bayes, yera (the default in a time-aware mode), fuzzy, luo, bag,
    omahony, none, or the import path of your own function. Options follow a colon:
    yera:predictor=svd."""
    check: bool = True
    """Hold ratings out, and report whether cleaning helped."""
    decisions: str | None = None
    """A file from `nnm review`, filled in, or a folder of them."""

    @field_validator("decisions", mode="before")
    @classmethod
    def _as_text(cls, value: Any) -> Any:
        return os.fsdecode(value) if isinstance(value, os.PathLike) else value

    @model_validator(mode="after")
    def _options_are_used(self) -> Self:
        self.require_used_by([self.method_name])
        return self

    @property
    def method_name(self) -> str:
        return self.method or _default_method(self.mode)

    def method_settings(self) -> MethodSettings:
        return self.for_method(self.method_name)


class CleanKeywords(MachineKeywords, SourceKeywords, MethodKeywords, total=False):
    method: str | Callable[..., Any] | None
    check: bool
    decisions: str | os.PathLike[str] | None


def _default_method(mode: str) -> str:
    return "auto" if mode == "batch" else "yera"


def with_shared(own: Mapping[str, Any], shared: Mapping[str, Any]) -> dict[str, Any]:
    """A job's own settings, with those of the `shared` ones that its method has a use for."""
    values = {**shared, **own}
    named = OPTIONS.get(split(str(values.get("method", "")))[0])
    if named and "mode" not in named.model_fields and "mode" not in own:
        values.pop("mode", None)
    options = parse(
        MethodOptions, {k: v for k, v in values.items() if k in MethodOptions.model_fields}
    )
    spec = parse(_Named, {"method": values.get("method", _default_method(options.mode))}).method
    unused = options.unused_options([options.for_method(spec)]) - set(own)
    return {name: value for name, value in values.items() if name not in unused}


class _Named(Settings):
    method: MethodName


class PublishSettings(Settings):
    rebuild: bool = False
    """Ignore the previous run, and replay everything."""
    max_changed: Share | None = None
    """Refuse to publish when more than this share of the ratings changed."""
    require_gain: bool = False
    """Refuse to publish unless the check's verdict is helped."""
    force: bool = False
    """Publish even if a guard refuses."""
    keep: int = Field(default=10, ge=1)
    """How many runs the output folder keeps."""
    notify: list[str] = Field(default=[], repr=False)
    """Where to send word of a failure, a refusal, an alarm or the verdict hurt: an Apprise address,
    a $VARIABLE that holds one, or a Prefect block such as slack-webhook/team."""

    @field_validator("notify", mode="before")
    @classmethod
    def _one_address_or_many(cls, value: Any) -> Any:
        return [value] if isinstance(value, str) else value


class RunSettings(ExportSettings, PublishSettings, CleanSettings):
    """The keywords of `nnm.run`."""

    @model_validator(mode="after")
    def _has_a_verdict_to_require(self) -> Self:
        if self.require_gain and not self.check:
            raise InputError("--require-gain needs the check's verdict. Leave out --no-check.")
        return self


class RunKeywords(CleanKeywords, ExportKeywords, total=False):
    rebuild: bool
    max_changed: float | None
    require_gain: bool
    force: bool
    keep: int
    notify: str | Sequence[str]


class JobSettings(FlowSettings, RunSettings):
    """The flags of `nnm clean`, and the keys of a scheduled job."""
