"""A flow's parameters, as the form in the Prefect UI offers them."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from typing import Annotated, Any

from pydantic import Field, WithJsonSchema
from pydantic.fields import FieldInfo

from nnm_core.notices import BLOCK_NAME, VARIABLE
from nnm_core.settings.commands import FlowSettings
from nnm_core.settings.names import METHODS, PREDICTORS
from nnm_flows.signatures import with_settings

_COMMON = ("method", "methods", "models", "protocol", "max_changed", "require_gain", "force")


def _choice(names: Iterable[str]) -> dict[str, Any]:
    """A list to pick from, beside free text for options and import paths."""
    built_in = {"type": "string", "enum": list(names), "title": "Built in"}
    return {"anyOf": [built_in, {"type": "string", "title": "With options, or your own"}]}


def _choices(names: Iterable[str]) -> dict[str, Any]:
    options = _choice(names)["anyOf"]
    lists = [{"type": "array", "items": option, "title": option["title"]} for option in options]
    return {"anyOf": lists}


_SCHEMAS = {
    "method": _choice(METHODS),
    "methods": _choices(METHODS),
    "predictor": _choice(PREDICTORS),
    "models": _choices(PREDICTORS),
    # The server would store an address, so it is to refuse one.
    "notify": {
        "type": "array",
        "items": {"type": "string", "pattern": rf"^({BLOCK_NAME}|{VARIABLE})\s*$"},
    },
}
_DESCRIPTIONS = {
    "notify": "Where to send word of a failure, a refusal, an alarm or the verdict hurt: a block "
    "such as slack-webhook/team, or the $VARIABLE that holds an Apprise address."
}


def spell_out(function: Callable[..., Any], model: type[FlowSettings]) -> None:
    """Give `function` a keyword for each setting, the common ones first."""
    with_settings(model, _parameter, without=["history"])(function)
    signature = inspect.signature(function)

    def rank(parameter: inspect.Parameter) -> int:
        if parameter.kind is not parameter.KEYWORD_ONLY:
            return -1
        return _COMMON.index(parameter.name) if parameter.name in _COMMON else len(_COMMON)

    ordered = sorted(signature.parameters.values(), key=rank)
    function.__signature__ = signature.replace(parameters=ordered)  # type: ignore[attr-defined]


def _parameter(name: str, field: FieldInfo) -> dict[str, Any]:
    description = _DESCRIPTIONS.get(name, field.description or "")
    described = Field(description=" ".join(description.split()))
    kind: Any = Annotated[field.annotation, *field.metadata, described]
    if schema := _SCHEMAS.get(name):
        if field.default is None:
            schema = {"anyOf": [*schema["anyOf"], {"type": "null", "title": "Default"}]}
        kind = Annotated[Any, WithJsonSchema(schema), described]
    return {"annotation": kind, "default": field.default}


def trimmed(parameters: Mapping[str, Any]) -> dict[str, Any]:
    """In the form, Enter does not submit, but adds a line."""

    def trim(value: Any) -> Any:
        if isinstance(value, list):
            return [trim(each) for each in value]
        return value.rstrip("\r\n") if type(value) is str else value

    return {name: trim(value) for name, value in parameters.items()}


def chosen(model: type[FlowSettings], parameters: Mapping[str, Any]) -> dict[str, Any]:
    """The settings that someone chose. Prefect fills in all defaults, and sends cleared fields."""
    fields = model.model_fields
    return {
        name: value
        for name, value in trimmed(parameters).items()
        if name in fields and value not in (None, "", fields[name].default)
    }
