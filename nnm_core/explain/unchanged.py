"""Why a method left a rating as it was."""

import numpy as np
import pyarrow as pa

from nnm_core.explain.lookup import Row, StoredRun
from nnm_core.explain.rules import class_rule, method_settings
from nnm_core.methods.classes import NAMES
from nnm_core.store.manifest import Manifest

BY_CLASS = ("yera", "luo", "bag")


def why(run: StoredRun, rating: pa.Table, expected: float | None, user: Row, item: Row) -> str:
    manifest, value = run.manifest, rating["rating"][0].as_py()
    method = method_settings(manifest).method
    if method == "none":
        return "The method none changes nothing."
    if expected is not None:
        return _examined(manifest, value, expected)
    if manifest.position and (unreached := _unreached(run, rating)):
        return unreached
    if method not in BY_CLASS:
        return f"{method} did not propose another value for it."
    if manifest.position:
        return "It was not a candidate at any step, by the classes as they stood at that step."
    return f"It is not a candidate: {_no_clash(manifest, value, user['class'], item['class'])}."


def rating_class(manifest: Manifest, value: float) -> str:
    rule, _ = class_rule(manifest)
    return NAMES[(value >= rule.medium_from) + (value >= rule.high_from)]


def _no_clash(manifest: Manifest, value: float, user: str | None, item: str | None) -> str:
    if user is None or item is None:
        return f"the {'user' if user is None else 'item'} has no class"
    if user != item:
        return f"the user's class ({user}) is not the item's ({item})"
    return f"it is {rating_class(manifest, value)}, like the user and the item"


def _examined(manifest: Manifest, value: float, expected: float) -> str:
    settings, scale, gap = method_settings(manifest), manifest.scale, abs(expected - value)
    if settings.method in ("auto", "bayes"):
        return _spared(manifest, value, expected)
    limit = {
        "yera": scale.delta if settings.delta is None else settings.delta,
        "omahony": settings.threshold * scale.span,
    }.get(settings.method)
    if limit is not None and gap <= limit:
        return f"It is {gap:.3g} from its prediction, and {settings.method} allows {limit:g}."
    rounded = ", on the scale's steps," * settings.snaps
    return f"It was examined, but its corrected value{rounded} came out the same as the rating."


def _spared(manifest: Manifest, value: float, expected: float) -> str:
    settings, changed = method_settings(manifest), manifest.counts.changed
    if not changed:
        notes = [note for note in manifest.notes if note.startswith("Nothing was changed")]
        return notes[0] if notes else "This run changed no rating at all."
    strength = float(settings.strength)
    moved = np.array([value + strength * (expected - value)])
    if (manifest.scale.snap(moved) if settings.snaps else moved)[0] == value:
        return (
            f"Moving it {strength:.0%} of the way to the expected value gives {moved[0]:.3g}, "
            f"which is still {value:g} on this scale."
        )
    return (
        f"It is not among the {changed:,} ratings ({manifest.counts.changed_share:.1%}) whose "
        "correction was expected to help recommenders most, within the budget."
    )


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
