"""The `watch` stage: a table's health, with any method."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pyarrow as pa

from nnm_core.health import biases
from nnm_core.health.batch import Judgement, judge
from nnm_core.health.earlier import Edits, earlier_ratings, find_edits, id_codes
from nnm_core.health.knowledge import Knowledge
from nnm_core.health.record import Health
from nnm_core.previous import Previous
from nnm_core.ratings import Floats, Ratings
from nnm_core.sources import Table
from nnm_core.spelling import Hashes


@dataclass(frozen=True, eq=False)
class Watched:
    health: Health
    #: What the next run judges its new ratings by.
    state: dict[str, pa.Table]
    #: For "user" and for "item": the ids, and their effects in the same order.
    sides: dict[str, tuple[pa.Array, biases.Effects]]

    def profiles(self, profiles: pa.Table, side: Literal["user", "item"]) -> pa.Table:
        """`profiles` with each id's `bias` and `noise`."""
        ids, effects = self.sides[side]
        codes = id_codes(profiles[side], ids)
        for name, column in ("bias", effects.bias), ("noise", effects.noise):
            profiles = profiles.append_column(name, [column[codes].astype(np.float32)])
        return profiles


def watch(table: Table, previous: Previous | None) -> Watched:
    ratings = table.arrays()
    hashes, fitted = ratings.id_hashes(), biases.fit(ratings)
    judgement, edits = Judgement(), Edits.none()
    if previous and not previous.known.all():
        edits = find_edits(previous, ratings)
        if knowledge := Knowledge.from_tables(previous.state) or _relearn(
            previous, ratings, hashes
        ):
            judgement = judge(ratings, hashes, previous, knowledge, edits.rows)

    gaps = _rerating_gaps(table, edits)
    health = Health(
        noise=fitted.noise,
        rerating_noise=float(np.sqrt(np.square(gaps).mean() / 2)) if len(gaps) else None,
        rerated_pairs=len(gaps),
        **judgement._asdict(),
    )
    user_ids, item_ids = ratings.labels()
    return Watched(
        health,
        Knowledge.learn(ratings, fitted, hashes).to_tables(),
        {"user": (user_ids, fitted.users), "item": (item_ids, fitted.items)},
    )


def _relearn(previous: Previous, today: Ratings, hashes: tuple[Hashes, Hashes]) -> Knowledge | None:
    """A run of format 1 stored no knowledge, but its tables hold the ratings to learn it from."""
    ratings = earlier_ratings(previous, today)
    return Knowledge.learn(ratings, biases.fit(ratings), hashes) if len(ratings) else None


def _rerating_gaps(table: Table, edits: Edits) -> Floats:
    """Second rating less first, for repeats in the source and for edits since the previous run."""
    repeats = {name: table.replaced[name].to_numpy() for name in ("earlier", "later", "row")}
    # A source that keeps the earlier rating has told of that edit already.
    untold = ~np.isin(edits.rows, repeats["row"])
    edited = table.arrays().values[edits.rows[untold]] - edits.earlier[untold]
    return np.append(repeats["later"] - repeats["earlier"], edited)
