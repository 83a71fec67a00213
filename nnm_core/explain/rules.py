"""The rules that a stored run followed, as its manifest has them."""

from typing import Any

from nnm_core.methods.classes import Rule
from nnm_core.settings.method import MethodSettings
from nnm_core.settings.names import split
from nnm_core.store.manifest import Manifest

# A rating that arrives late may be older than sequence 0.
_NO_LIMIT = -(2**60)


def options(manifest: Manifest) -> dict[str, Any]:
    """The run's settings, with the options after the method's colon in force."""
    own = {name: value for name, value in manifest.rules.items() if name != "extra"}
    return {"method": None} | manifest.settings | split(manifest.method)[1] | own


def method_settings(manifest: Manifest) -> MethodSettings:
    # Not validated, because that would import a method or a model of the user's own.
    return MethodSettings.model_construct(**options(manifest))


def class_rule(manifest: Manifest) -> Rule:
    return Rule.of(method_settings(manifest), manifest.scale)


def examined_sequences(manifest: Manifest) -> range:
    """Those that some step of a time-aware run has covered."""
    settings, position = method_settings(manifest), manifest.position
    if position is None or position.last_step is None:
        return range(0)
    first = settings.warmup - settings.last + 1 if settings.mode == "seq-p" else _NO_LIMIT
    return range(first, position.last_step + 1)
