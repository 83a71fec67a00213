"""Why a method left a rating as it was."""

import numpy as np
import pyarrow as pa

from nnm_core.explain.lookup import Row, StoredRun
from nnm_core.explain.rules import class_rule, method_settings
from nnm_core.methods.batch import method_named
from nnm_core.methods.classes import NAMES
from nnm_core.methods.protocol import UnchangedRating
from nnm_core.store.manifest import Manifest

BY_CLASS = ("yera", "luo", "bag")


def why(run: StoredRun, rating: pa.Table, expected: float | None, user: Row, item: Row) -> str:
    manifest, value = run.manifest, rating["rating"][0].as_py()
    if expected is None and manifest.position and (unreached := _unreached(run, rating)):
        return unreached
    if manifest.choice and not manifest.counts.changed:
        return manifest.choice
    settings = method_settings(manifest)
    facts = UnchangedRating(value, expected, user["class"], item["class"], manifest.scale, settings)
    return method_named(settings.method).why_unchanged(facts)


def rating_class(manifest: Manifest, value: float) -> str:
    rule, _ = class_rule(manifest)
    return NAMES[(value >= rule.medium_from) + (value >= rule.high_from)]


def _unreached(run: StoredRun, rating: pa.Table) -> str | None:
    """Why no step of a time-aware mode has seen this rating, if none has."""
    position, settings = run.manifest.position, method_settings(run.manifest)
    assert position
    seconds, last_step = run.seconds(rating), position.last_step
    sequence = (seconds - position.origin) // settings.period_seconds
    if last_step is not None and sequence <= last_step:
        if run.is_waiting(rating, seconds, last_step):
            return f"It arrived after the step for its sequence, {sequence}, and awaits the next."
        if settings.mode != "seq-p" or sequence > settings.warmup - settings.last:
            return None
    if sequence < settings.warmup:
        return f"Its sequence, {sequence}, is part of the warm-up, and no step has covered it."
    seconds_to_end = position.origin + (sequence + 1) * settings.period_seconds
    end = np.datetime64(seconds_to_end, "s")
    return f"Its sequence, {sequence}, was still open. A run from {end} UTC on will examine it."
