"""`nnm explain`: why a rating was or was not changed, from the latest run's files alone."""

from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from nnm_core.errors import InputError, StoreError
from nnm_core.explain import unchanged
from nnm_core.explain.lookup import Ids, Row, StoredRun
from nnm_core.explain.rules import class_rule, method_settings
from nnm_core.jobs.history import existing
from nnm_core.methods.classes import NAMES
from nnm_core.outcome import Outcome
from nnm_core.sources import values

_MOST_CHANGES, _MOST_SET_ASIDE = 20, 5
_SPELLING = "Spell ids as the source does: 007 is not 7."


def run(out: Path, user: str, item: str | None) -> Outcome:
    folder = existing(out)
    if (manifest := folder.current()) is None:
        raise StoreError(f"{folder.latest} is missing. Choose a run with `nnm rollback`.")
    stored = StoredRun(folder.run(manifest.run), manifest)
    # A command line may hold bytes that are not UTF-8, which no stored id does.
    asked = {
        role: spelling.encode(errors="backslashreplace").decode()
        for role, spelling in (("user", user), ("item", item))
        if spelling is not None
    }
    try:
        outcome = _explain(stored, asked)
    except (OSError, pa.ArrowException) as error:
        raise StoreError(
            f"A file of {stored.path} is missing or damaged ({error}). "
            "Use `nnm rollback`, or clean again with --rebuild."
        ) from None
    source = f"From run {manifest.run}, with the method {manifest.method}."
    return Outcome([*outcome.lines, source], outcome.table)


def _explain(stored: StoredRun, asked: Ids) -> Outcome:
    profiles = {role: found for role in asked if (found := stored.profile(role, asked[role]))}
    set_aside = _set_aside(stored.set_aside(asked))
    outcome = None
    if len(profiles) == len(asked):
        outcome = (_rating if "item" in asked else _user)(stored, asked, profiles)
    if outcome:
        return Outcome(outcome.lines + set_aside, outcome.table)
    if set_aside:
        whose = " and ".join(f"{role} {spelling}" for role, spelling in asked.items())
        return Outcome([f"No rating was accepted for {whose}.", *set_aside])
    for role in asked:
        if role not in profiles:
            raise InputError(f"There is no {role} {asked[role]!r} in {stored.path}. {_SPELLING}")
    raise InputError(
        f"The user {asked['user']!r} did not rate the item {asked['item']!r}. "
        "Leave out --item to see the user's changes."
    )


def _rating(stored: StoredRun, asked: Ids, profiles: dict[str, Row]) -> Outcome | None:
    manifest, ids = stored.manifest, {role: found["id"] for role, found in profiles.items()}
    row, scores = next(stored.find("scores", ids), (0, None))
    scored: Row = scores.to_pylist()[0] if scores else {}
    expected = scored.get("expected")
    if changed := next(stored.find("changes", ids), None):
        change = changed[1].to_pylist()[0]
        value, reason = change["original"], change["reason"]
        fate = "removed" if change["corrected"] is None else f"changed to {change['corrected']:.4g}"
        if change["sequence"] is not None:
            fate += f", in the step for sequence {change['sequence']}"
    elif scored:
        rating = stored.rating(row)
        value, fate = rating["rating"][0].as_py(), "not changed"
        reason = unchanged.why(stored, rating, expected, profiles["user"], profiles["item"])
    else:
        return None

    lines = [f"User {asked['user']} rated item {asked['item']} as {value:g}. It was {fate}."]
    lines.append(f"Why: {reason}")
    if expected is not None:
        lines.append(
            f"Expected value: {expected:.3g}. Score: {scored['score']:.2f} "
            "(higher means more likely noise)."
        )
    lines += [_profile(role, asked[role], profiles[role]) for role in asked]
    settings = method_settings(manifest)
    if settings.method in unchanged.BY_CLASS:
        lines.append(
            f"{class_rule(manifest)[1]} This rating is {unchanged.rating_class(manifest, value)}. "
            "A rating is a candidate when its user and item share a class that it is not in."
        )
        if manifest.position:
            lines.append("These profiles are of the whole source. Each step made its own.")
    return Outcome(lines)


def _user(stored: StoredRun, asked: Ids, profiles: dict[str, Row]) -> Outcome:
    profile = profiles["user"]
    found = [rows for _, rows in stored.find("changes", {"user": profile["id"]})]
    if not found:
        return Outcome([_profile("user", asked["user"], profile), "No rating was changed."])
    changes = pa.concat_tables(found)
    moves = pc.subtract(changes["corrected"], changes["original"]).to_numpy()
    lines = [
        _profile("user", asked["user"], profile),
        f"Changed: {len(changes):,} ({len(changes) / profile['ratings']:.1%}, against "
        f"{stored.manifest.counts.changed_share:.1%} of all ratings). Raised: {(moves > 0).sum():,}"
        f", lowered: {(moves < 0).sum():,}, removed: {changes['corrected'].null_count:,}.",
    ]
    if len(changes) > _MOST_CHANGES:
        lines.append(f"The table has the {_MOST_CHANGES} largest; changes.parquet has them all.")
    largest = changes.take((-abs(moves)).argsort(kind="stable")[:_MOST_CHANGES])
    table = [
        {
            "item": item,
            "original": f"{row['original']:g}",
            "corrected": "removed" if row["corrected"] is None else f"{row['corrected']:.4g}",
            "reason": row["reason"],
        }
        for item, row in zip(
            values.as_text(largest["item"]).to_pylist(), largest.to_pylist(), strict=True
        )
    ]
    return Outcome(lines, table)


def _profile(role: str, spelling: str, profile: Row) -> str:
    shares = ", ".join(f"{profile[name]:.0%} {name}" for name in NAMES)
    ratings = f"{profile['ratings']:,} rating{'s' * (profile['ratings'] != 1)}"
    return f"{role.title()} {spelling}: {ratings}; {shares}. Class: {profile['class'] or 'none'}."


def _set_aside(rejected: pa.Table) -> list[str]:
    lines = [
        f"Set aside: {row['file']}, line {row['line']}: {row['reason']}: {row['text'][:200]!r}"
        for row in rejected[:_MOST_SET_ASIDE].to_pylist()
    ]
    more = len(rejected) - len(lines)
    return lines + [f"And {more:,} more, in rejected.parquet."] * bool(more)
