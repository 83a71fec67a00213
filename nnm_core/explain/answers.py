"""`nnm explain`: why a rating was or was not changed, from the latest run's files alone."""

from pathlib import Path

import duckdb
import pyarrow as pa

from nnm_core.errors import InputError, StoreError
from nnm_core.explain import unchanged
from nnm_core.explain.lookup import Ids, Row, StoredRun
from nnm_core.explain.rules import class_rule, method_settings
from nnm_core.methods.classes import NAMES
from nnm_core.outcome import Outcome
from nnm_core.store.history import existing

_MOST_CHANGES, _MOST_SET_ASIDE, _LONGEST_LINE = 20, 5, 200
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
    except (OSError, pa.ArrowException, duckdb.Error) as error:
        raise StoreError(
            f"A file of {stored.path} is missing or damaged ({error}). "
            "Use `nnm rollback`, or clean again with --rebuild."
        ) from None
    source = f"From run {manifest.run}, with the method {manifest.method}."
    return Outcome([*outcome.lines, source], outcome.table)


def _explain(stored: StoredRun, asked: Ids) -> Outcome:
    profiles = {role: found for role in asked if (found := stored.profile(role, asked[role]))}
    set_aside = _set_aside(stored.set_aside(asked, _MOST_SET_ASIDE))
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
    scored = next(iter(stored.query("explain_score", **ids)), {})
    expected = scored.get("expected")
    if change := next(iter(stored.query("explain_changes", **ids)), None):
        value, reason = change["original"], change["reason"]
        fate = "removed" if change["corrected"] is None else f"changed to {change['corrected']:.4g}"
        if change["sequence"] is not None:
            fate += f", in the step for sequence {change['sequence']}"
    elif scored:
        rating = stored.rating(scored["row"])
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
    changes = stored.query("explain_changes", user=profile["id"], item=None)
    if not changes:
        return Outcome([_profile("user", asked["user"], profile), "No rating was changed."])
    moves = [row["corrected"] - row["original"] for row in changes if row["corrected"] is not None]
    raised = sum(move > 0 for move in moves)
    lines = [
        _profile("user", asked["user"], profile),
        f"Changed: {len(changes):,} ({len(changes) / profile['ratings']:.1%}, against "
        f"{stored.manifest.counts.changed_share:.1%} of all ratings). Raised: {raised:,}"
        f", lowered: {len(moves) - raised:,}, removed: {len(changes) - len(moves):,}.",
    ]
    if len(changes) > _MOST_CHANGES:
        lines.append(f"The table has the {_MOST_CHANGES} largest; changes.parquet has them all.")
    table = [
        {
            "item": str(row["item"]),
            "original": f"{row['original']:g}",
            "corrected": "removed" if row["corrected"] is None else f"{row['corrected']:.4g}",
            "reason": row["reason"],
        }
        for row in changes[:_MOST_CHANGES]
    ]
    return Outcome(lines, table)


def _profile(role: str, spelling: str, profile: Row) -> str:
    shares = ", ".join(f"{profile[name]:.0%} {name}" for name in NAMES)
    ratings = "1 rating" if profile["ratings"] == 1 else f"{profile['ratings']:,} ratings"
    return f"{role.title()} {spelling}: {ratings}; {shares}. Class: {profile['class'] or 'none'}."


def _set_aside(rejected: list[Row]) -> list[str]:
    lines = [
        "Set aside: {file}, line {line}: {reason}: ".format(**row)
        + repr(row["text"][:_LONGEST_LINE])
        for row in rejected
    ]
    if rejected and (more := rejected[0]["matches"] - len(rejected)):
        lines.append(f"And {more:,} more, in rejected.parquet.")
    return lines
