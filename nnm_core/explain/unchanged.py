"""Why a method left a rating as it was."""

import numpy as np
import pyarrow as pa

from nnm_core.explain.lookup import Row, StoredRun
from nnm_core.explain.rules import examined_sequences, method_settings
from nnm_core.methods.batch import method_named
from nnm_core.methods.protocol import UnchangedRating

_EXEMPT = {
    1: "It meets the --protect condition, so no method may change it.",
    2: "A reviewer decided to keep it.",
}


def why(run: StoredRun, rating: pa.Table, scored: Row, user: Row, item: Row) -> str:
    manifest, value = run.manifest, rating["rating"][0].as_py()
    if exemption := run.exemption(scored["row"]):
        return _EXEMPT[exemption]
    expected = scored["expected"]
    if expected is None and manifest.position and (unreached := _unreached(run, rating)):
        return unreached
    if manifest.choice and not manifest.counts.changed:
        return manifest.choice
    settings = method_settings(manifest)
    facts = UnchangedRating(value, expected, user["class"], item["class"], manifest.scale, settings)
    return method_named(settings.method).why_unchanged(facts)


def _unreached(run: StoredRun, rating: pa.Table) -> str | None:
    """Why no step of a time-aware mode has seen this rating, if none has."""
    position, settings = run.manifest.position, method_settings(run.manifest)
    assert position
    seconds, last_step = run.seconds(rating), position.last_step
    sequence = (seconds - position.origin) // settings.period_seconds
    if last_step is not None and sequence <= last_step:
        if run.is_waiting(rating, seconds, last_step):
            return f"It arrived after the step for its sequence, {sequence}, and awaits the next."
        if sequence in examined_sequences(run.manifest):
            return None
    if sequence < settings.warmup:
        return f"Its sequence, {sequence}, is part of the warm-up, and no step has covered it."
    seconds_to_end = position.origin + (sequence + 1) * settings.period_seconds
    end = np.datetime64(seconds_to_end, "s")
    return f"Its sequence, {sequence}, was still open. A run from {end} UTC on will examine it."
