"""The best moves of one round, found without sorting them all."""

from typing import NamedTuple

import numpy as np

from nnm_core import arrays, runtime
from nnm_core.kernel import kernel
from nnm_core.methods.bayes import limits
from nnm_core.methods.bayes.ranking import Movable
from nnm_core.predictors.bayes.lanes import Singles
from nnm_core.ratings import Codes, Floats, Ints, Mask


class LevelAims(NamedTuple):
    """The part of an aim that follows from a row's user and item, as the table stands."""

    users: Codes
    items: Codes
    is_old: Mask
    user_aims: Floats
    item_aims: Floats


def shortlist(
    aims: LevelAims,
    movable: Movable,
    moves: Singles,
    room: limits.Room,
    benefits: Singles,
    size: int,
) -> Ints:
    """Fill `benefits`, and give the places of the `size` best allowed moves in each direction."""
    blocks = arrays.blocks(len(moves))

    def fill(block: slice) -> None:
        rows, slopes, curvatures = movable
        part = Movable(rows[block], slopes[block], curvatures[block])
        _fill_benefits(aims, part, moves[block], room, benefits[block])

    def best_of(side: int) -> Ints:
        is_open = arrays.by_blocks(
            len(moves), np.bool_, lambda at: (side * moves[at] > 0) & (benefits[at] > -np.inf)
        )
        offered, least = arrays.take(benefits, is_open), -np.inf
        if len(offered) > size:
            offered.partition(-size)
            least = offered[-size]
        for block in blocks:
            is_open[block] &= benefits[block] >= least
        return np.flatnonzero(is_open)

    list(runtime.in_threads(fill, blocks))
    return np.concatenate(list(runtime.in_threads(best_of, (1, -1))))


@kernel
def _fill_benefits(
    aims: LevelAims, movable: Movable, moves: Singles, room: limits.Room, benefits: Singles
) -> None:
    for at in range(len(moves)):
        row, move = movable.rows[at], moves[at]
        user, item = aims.users[row], aims.items[row]
        aim = movable.slopes[at] + aims.user_aims[user] + aims.item_aims[item]
        benefit = move * (2 * aim - move * movable.curvatures[at])
        benefits[at] = (
            benefit if limits.allows(room, user, item, move, aims.is_old[row]) else -np.inf
        )
