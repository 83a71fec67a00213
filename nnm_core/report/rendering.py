"""Fill the templates. Whatever text reaches them is escaped, made visible and kept short."""

import math
import shlex
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from nnm_core.scale import Scale

_LONGEST_TEXT = 1000


def visible(text: str) -> str:
    """With characters that do not print spelled as escapes."""
    return text if text.isprintable() else repr(text)[1:-1]


def short(text: object, limit: int) -> str:
    """Visible, and at most `limit` characters."""
    shown = visible(str(text))
    # Long ids, such as addresses, often differ only at the end.
    tail = limit // 4
    return shown if len(shown) <= limit else f"{shown[: limit - tail - 1]}…{shown[-tail:]}"


def file_name(source: str) -> str:
    """The last part of a path or an address."""
    return short(source.rstrip("/").rpartition("/")[2], 70)


def figure(value: float | None, spec: str = ",") -> str:
    """A number as `spec` formats it, or a dash where there is none."""
    if value is None or math.isnan(value):
        return "–"
    text = format(value, spec)
    return text.replace("-", "−", 1) if text[0] == "-" else text


def rating_format(scale: Scale, decimals: int = 2) -> str:
    """So many decimals on a scale of stars, and as many digits on any other."""
    return f"z.{max(0, decimals - math.floor(math.log10(scale.span / 2 or 1)))}f"


def date(seconds: float) -> str:
    text = str(np.datetime64(int(seconds), "s"))
    return text.removesuffix("T00:00:00").replace("T", " ")


def plural(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def listed(parts: Iterable[str]) -> str:
    *most, last = parts
    return f"{', '.join(most)} and {last}" if most else last


def code(*words: object) -> Markup:
    """A command, quoted for a shell. Text that is added to it is escaped."""
    # In spans, so that no line breaks at the hyphens of a flag.
    spans = (Markup("<span>{}</span>").format(visible(shlex.quote(str(word)))) for word in words)
    return Markup("<code>{}</code>").format(Markup(" ").join(spans))


def render(template: str, **values: object) -> Markup:
    return Markup(_ENVIRONMENT.get_template(template).render(values))


_ENVIRONMENT = Environment(
    loader=FileSystemLoader(Path(__file__).parent / "templates"),
    autoescape=True,
    finalize=lambda value: short(value, _LONGEST_TEXT) if type(value) is str else value,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_ENVIRONMENT.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
