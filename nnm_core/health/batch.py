"""Judge the ratings that have arrived or changed by what the previous run knew."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import numpy as np

from nnm_core import arrays
from nnm_core.health.faults import Arrivals, Habits
from nnm_core.health.knowledge import Knowledge, sample_users
from nnm_core.health.record import Batch, Fault
from nnm_core.previous import Previous
from nnm_core.ratings import Floats, Ints, Mask, Ratings
from nnm_core.spelling import Hashes

#: The smallest batch that can raise an alarm, and the smallest past that can be a yardstick.
ALARM_ROWS, PAST_ROWS = 2000, 1000
#: A batch is judged by at most this many of its users.
JUDGED_USERS = 2000
#: A fault is dated after the batch's start only where the ratings before say this much against it.
ONSET_EVIDENCE = 25
_SIGNS: dict[Fault, str] = {
    "constant": "nearly all have the same value",
    "off-scale": "many are far off the earlier scale",
    "randomised": "they look partly random",
    "shuffled": "they do not follow their users and items, as if shuffled between rows",
    "reversed": "they look as if the scale were reversed",
    "raised": "they are far higher than their items' earlier ratings",
    "lowered": "they are far lower than their items' earlier ratings",
}


class Judgement(NamedTuple):
    batch: Batch | None = None
    alarm: str | None = None
    note: str | None = None


def judge(
    ratings: Ratings,
    hashes: tuple[Hashes, Hashes],
    previous: Previous,
    knowledge: Knowledge,
    edited: Ints,
) -> Judgement:
    """`edited` are the rows that replace a rating of the previous run."""
    user_bias, item_bias = knowledge.biases_of(hashes)
    counts, sums = np.zeros(ratings.n_users), np.zeros(3)
    for block in arrays.blocks(len(ratings)):
        new = ratings.take(np.flatnonzero(~previous.known[block]) + block.start)
        expected = previous.scale.clip(knowledge.mean + user_bias[new.users] + item_bias[new.items])
        np.add.at(counts, new.users, 1.0)
        sums += np.square(new.values - expected).sum(), new.values.sum(), expected.sum()
    size = int(counts.sum())
    squared_error, mean, expected_mean = (sums / size).tolist()
    batch = Batch(
        rows=size,
        changed=len(edited),
        error=squared_error**0.5,
        usual_error=knowledge.noise,
        mean=mean,
        expected_mean=expected_mean,
    )
    if previous.accepted < PAST_ROWS:
        return Judgement(batch, note="The previous run had too few ratings to judge new ones by.")

    chosen = sample_users(hashes[0], counts, JUDGED_USERS)
    rows = arrays.where(len(ratings), lambda at: ~previous.known[at] & chosen[ratings.users[at]])
    sample = ratings.take(rows)
    arrivals = Arrivals(
        hashes[0][sample.users], sample.items, item_bias[sample.items], sample.values
    )
    is_edit, habits = np.isin(rows, edited), Habits(knowledge)
    for part in _parts(is_edit, sample.times):
        # Each further look is a further chance of a false alarm.
        is_strict = not part.all() or min(previous.accepted, size) < ALARM_ROWS
        if diagnosis := habits.diagnose(arrivals.take(part), is_strict):
            # An edited row may keep its old time, which then says nothing about the fault.
            onset = None
            if sample.times is not None and is_edit[part].mean() < 0.5:
                onset = _onset(diagnosis.by_rating(arrivals)[~is_edit], sample.times[~is_edit])
            batch = batch.model_copy(
                update={"fault": diagnosis.fault, "since": onset or previous.created}
            )
            break
    return _in_words(batch, previous)


def _parts(is_edit: Mask, times: Ints | None) -> Iterator[Mask]:
    """The whole batch, and then the parts in which sound ratings could hide a fault."""
    yield np.ones(len(is_edit), bool)
    parts = [is_edit, ~is_edit]
    if times is not None:
        newest_first, size = np.sort(times)[::-1], ALARM_ROWS
        while size <= len(times) / 2:
            parts.append(times >= newest_first[size - 1])
            size *= 2
    yield from (part for part in parts if ALARM_ROWS <= part.sum() < len(part))


def _onset(evidence: Floats, times: Ints) -> datetime | None:
    """The time from which on the ratings say most for the fault."""
    times, moments = np.unique(times, return_inverse=True)
    from_each: Floats = np.bincount(moments, evidence)[::-1].cumsum()[::-1]
    best = from_each.argmax() if from_each.max() - from_each[0] > ONSET_EVIDENCE else 0
    try:
        return datetime.fromtimestamp(0, UTC) + timedelta(seconds=int(times[best]))
    except OverflowError:
        return None


def _in_words(batch: Batch, previous: Previous) -> Judgement:
    too_few = f"An alarm needs {ALARM_ROWS:,} new or changed ratings."
    if not (batch.fault and batch.since):
        return Judgement(batch, note=too_few if batch.rows < ALARM_ROWS else None)
    since = f"{batch.since:%Y-%m-%d %H:%M} UTC"
    if batch.since == previous.created:
        since = f"the previous run ({since})"
    finding = (
        f"The ratings since {since} are unlike the past: {_SIGNS[batch.fault]}. Of "
        f"{batch.rows - batch.changed:,} new and {batch.changed:,} changed ratings, the mean is "
        f"{batch.mean:.3g} where {batch.expected_mean:.3g} was expected, and the error is "
        f"{batch.error:.3g} where {batch.usual_error:.3g} is usual."
    )
    if batch.rows < ALARM_ROWS:
        return Judgement(batch, note=f"{finding} {too_few}")
    return Judgement(batch, alarm=finding)
