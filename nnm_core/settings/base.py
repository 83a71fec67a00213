"""What all settings share. This package imports nothing heavy, so that `nnm --help` is quick."""

import difflib
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from nnm_core.errors import InputError

Share = Annotated[float, Field(ge=0, le=1)]
# A message never repeats the value of these.
_SECRET = ("source", "out", "query", "protect", "notify", "exports", "cluster")
M = TypeVar("M", bound=BaseModel)


class Settings(BaseModel):
    """A field is at once a flag, a keyword, a TOML key and a flow parameter."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        use_attribute_docstrings=True,
        defer_build=True,
    )


def parse(model: type[M], values: Mapping[str, Any], owner: str = "") -> M:
    """Validate `values`, and turn any fault into one readable `InputError`."""
    try:
        return model.model_validate(values)
    except ValidationError as error:
        where = f" of {owner}" if owner else ""
        faults = []
        for fault in error.errors():
            name = str(fault["loc"][0]) if fault["loc"] else ""
            if fault["type"] == "extra_forbidden":
                faults.append(f"Unknown setting {name!r}{where}. {hint(name, model.model_fields)}")
            elif fault["type"] == "value_error":
                faults.append(str(fault["ctx"]["error"]))
            elif name in _SECRET:
                faults.append(f"Setting {name!r}{where}: {fault['msg']}.")
            else:
                faults.append(f"Setting {name!r}{where} is {fault['input']!r}. {fault['msg']}.")
        raise InputError("\n".join(dict.fromkeys(faults))) from None


def hint(name: str, known: Iterable[str]) -> str:
    """What the user may have meant by `name`."""
    known = sorted(known)
    if close := difflib.get_close_matches(name, known, n=1):
        return f"Did you mean {close[0]!r}?"
    return f"Choose from: {', '.join(known)}." if known else "It takes none."
