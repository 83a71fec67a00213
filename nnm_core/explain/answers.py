"""`nnm explain`: why ratings were or were not changed, from one run's files alone."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa

from nnm_core.errors import InputError, StoreError
from nnm_core.explain import unchanged
from nnm_core.explain.lookup import Ids, Row, StoredRun
from nnm_core.explain.rules import class_rule, method_settings
from nnm_core.methods.batch import method_named
from nnm_core.methods.class_based import ClassBased
from nnm_core.methods.classes import NAMES
from nnm_core.outcome import Outcome

_ROLES = ("user", "item")
_MOST_CHANGES, _MOST_SET_ASIDE, _LONGEST_LINE = 20, 5, 200
_SPELLING = "Spell ids as the source does: 007 is not 7."


@dataclass(frozen=True, kw_only=True)
class Explanation(Outcome):
    #: What the lines say, as JSON values. Ids are text.
    facts: dict[str, Any]

    def to_json(self) -> dict[str, Any]:
        return self.facts | {"summary": self.lines}


def run(
    out: Path,
    user: str | None = None,
    item: str | None = None,
    run: str | None = None,
    everything: bool = False,
) -> Explanation:
    """One rating, or the changes of a user, of an item or of the whole run."""
    stored = StoredRun.at(out, run)
    # A command line may hold bytes that are not UTF-8, which no stored id does.
    asked = {
        role: spelling.encode(errors="backslashreplace").decode()
        for role, spelling in zip(_ROLES, (user, item), strict=True)
        if spelling is not None
    }
    try:
        return _explain(stored, asked, everything)
    except (OSError, pa.ArrowException, duckdb.Error) as error:
        raise StoreError(
            f"A file of {stored.path} is missing or damaged ({error}). "
            "Use `nnm rollback`, or clean again with --rebuild."
        ) from None


def _explain(stored: StoredRun, asked: Ids, everything: bool) -> Explanation:
    manifest = stored.manifest
    profiles = {role: found for role in asked if (found := stored.profile(role, asked[role]))}
    most = manifest.counts.rejected if everything else _MOST_SET_ASIDE
    rejected = stored.set_aside(asked, most) if asked else []
    answer = None
    if len(profiles) == len(_ROLES):
        answer = _rating(stored, asked, profiles)
    elif len(profiles) == len(asked):
        answer = _changes(stored, asked, profiles, everything)
    if answer is None:
        if not rejected:
            raise InputError(_not_found(stored, asked, profiles))
        whose = " and ".join(f"{role} {spelling}" for role, spelling in asked.items())
        answer = Explanation([f"No rating was accepted for {whose}."], facts={})

    source = f"From run {manifest.run}, with the method {manifest.method}."
    facts = {"run": manifest.run, "method": manifest.method} | dict.fromkeys(_ROLES) | asked
    facts |= answer.facts | {
        "profiles": {role: _without(found, "id", role) for role, found in profiles.items()},
        "set_aside": [_without(row, "matches") for row in rejected],
    }
    return replace(answer, lines=[*answer.lines, *_set_aside(rejected), source], facts=facts)


def _not_found(stored: StoredRun, asked: Ids, profiles: dict[str, Row]) -> str:
    for role in asked:
        if role not in profiles:
            return f"There is no {role} {asked[role]!r} in {stored.path}. {_SPELLING}"
    return (
        f"The user {asked['user']!r} did not rate the item {asked['item']!r}. "
        "Leave out --item to see the user's changes."
    )


def _rating(stored: StoredRun, asked: Ids, profiles: dict[str, Row]) -> Explanation | None:
    manifest, ids = stored.manifest, {role: found["id"] for role, found in profiles.items()}
    scored = next(iter(stored.query("explain_score", **ids)), {})
    expected, score = scored.get("expected"), scored.get("score")
    if change := next(iter(stored.query("explain_changes", **ids, most=1)), None):
        value, published, reason = change["original"], change["corrected"], change["reason"]
        fate = "removed" if published is None else f"changed to {published:.4g}"
        if change["sequence"] is not None:
            fate += f", in the step for sequence {change['sequence']}"
    elif scored:
        [rating] = stored.published([scored["row"]], [*_ROLES, "rating", "time"])
        fate = "not changed"
        value = published = rating["rating"][0].as_py()
        reason = unchanged.why(stored, rating, scored, profiles["user"], profiles["item"])
    else:
        return None

    lines = [f"User {asked['user']} rated item {asked['item']} as {value:g}. It was {fate}."]
    lines.append(f"Why: {reason}")
    if expected is not None:
        lines.append(
            f"Expected value: {expected:.3g}. Score: {score:.2f} (higher means more likely noise)."
        )
    lines += [_profile(role, asked[role], profiles[role]) for role in asked]
    if isinstance(method_named(method_settings(manifest).method), ClassBased):
        rule = class_rule(manifest)
        own = f" This rating is {name}." if (name := rule.class_of(value)) else ""
        lines.append(
            f"{rule.describe()}{own} A rating is examined when its user and item share a class "
            "that it is not in."
        )
        if manifest.position:
            lines.append("These profiles are of the whole source. Each step made its own.")
    facts = {"rating": value, "published": published, "changed": change is not None}
    facts |= {"reason": reason, "expected": expected, "score": score}
    return Explanation(lines, facts=facts | {"sequence": change and change["sequence"]})


def _changes(
    stored: StoredRun, asked: Ids, profiles: dict[str, Row], everything: bool
) -> Explanation:
    """Of one user, of one item or, if neither was asked for, of the run."""
    counts = stored.manifest.counts
    ids = dict.fromkeys(_ROLES) | {role: found["id"] for role, found in profiles.items()}
    totals = stored.query("explain_totals", **ids)[0]
    # A program that asks about one id gets all its changes.
    most = totals["changed"] if everything or asked else _MOST_CHANGES
    changes = stored.changes(ids, most)
    shown = changes if everything else changes[:_MOST_CHANGES]

    lines = [_profile(role, asked[role], found) for role, found in profiles.items()]
    share = f"{counts.changed_share:.1%} of all ratings"
    for found in profiles.values():
        share = f"{totals['changed'] / found['ratings']:.1%}, against {share}"
    ways = "Raised: {raised:,}, lowered: {lowered:,}, removed: {removed:,}.".format(**totals)
    lines.append(
        f"Changed: {totals['changed']:,} ({share}). {ways}" if changes else "No rating was changed."
    )
    if len(shown) < totals["changed"]:
        lines.append(f"The table has the {len(shown)} largest; --all lists every one.")
    table = [
        {role: row[role] for role in _ROLES if role not in asked}
        | {
            "original": f"{row['original']:g}",
            "corrected": "removed" if row["corrected"] is None else f"{row['corrected']:.4g}",
            "reason": row["reason"],
        }
        for row in shown
    ]
    return Explanation(lines, table, facts={"counts": totals, "changes": changes})


def _profile(role: str, spelling: str, profile: Row) -> str:
    shares = ", ".join(f"{profile[name]:.0%} {name}" for name in NAMES)
    ratings = "1 rating" if profile["ratings"] == 1 else f"{profile['ratings']:,} ratings"
    text = f"{role.title()} {spelling}: {ratings}; {shares}. Class: {profile['class'] or 'none'}."
    if profile.get("noise") is not None:
        text += " Bias: {bias:+z.2g}. Noise: {noise:.2g}.".format(**profile)
    return text


def _set_aside(rejected: list[Row]) -> list[str]:
    lines = [
        f"Set aside: {row['file']}, line {row['line']}: {row['reason']}: "
        f"{row['text'][:_LONGEST_LINE]!r}"
        for row in rejected
    ]
    if rejected and (more := rejected[0]["matches"] - len(rejected)):
        lines.append(f"And {more:,} more; --all lists every one.")
    return lines


def _without(row: Row, *names: str) -> Row:
    return {name: value for name, value in row.items() if name not in names}
