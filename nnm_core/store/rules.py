"""Whether a stored run followed today's rules, so that its work can be continued."""

from typing import Any

import numpy as np

from nnm_core.errors import InputError
from nnm_core.scale import Scale
from nnm_core.settings.method import MethodSettings
from nnm_core.store.manifest import Manifest


def of(method: MethodSettings) -> dict[str, Any]:
    """The options that decide what the method does."""
    irrelevant = {"as_of", "engine"}
    if not method.aims_at_models:
        irrelevant |= {"models", "metric"}
    return {name: value for name, value in method.in_force().items() if name not in irrelevant}


def differences(manifest: Manifest, method: MethodSettings) -> list[str]:
    """An option that the stored run did not know of counts as having had its default."""
    stored = MethodSettings(method="none").model_dump(mode="json") | manifest.rules
    given: dict[str, Any] = {"extra": {}} | of(method)
    return [
        f"{name} was {stored[name]}, now {value}"
        for name, value in given.items()
        if stored[name] != value
    ]


def require_match(manifest: Manifest, method: MethodSettings) -> None:
    """Refuse to continue a time-aware run under other rules."""
    assert manifest.position
    if found := differences(manifest, method):
        raise InputError(
            f"The settings no longer match the stored state: {'; '.join(found)}. "
            "Use --rebuild to replay everything with the new ones, or choose another --out."
        )
    last_step = manifest.position.last_step
    if last_step is not None and method.last_closed(manifest.position.origin) < last_step:
        raise InputError(
            f"The stored state includes sequence {last_step}, which is still open at "
            f"{method.as_of:%Y-%m-%d %H:%M:%S}. Use a later --as-of, or --rebuild."
        )


def keeps_scale(stored: Scale, found: Scale, is_given: bool) -> bool:
    """Whether the state holds on the source's scale. An inferred one may be a part of the stored.

    Only a scale that the user gave may differ; the run then starts afresh.
    """
    ends = np.array([found.minimum, found.maximum, found.minimum + (found.step or 0)])
    fits = np.allclose(stored.snap(ends), ends) and (found.step or not stored.step)
    if not (fits or is_given):
        raise InputError(
            f"The source's scale ({found}) is not the stored scale ({stored}), and the thresholds "
            "follow from it. To replay everything on the new one, give --scale or --rebuild."
        )
    return bool(fits) and not (is_given and found.span != stored.span)
