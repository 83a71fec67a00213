"""The limits that every cleaning keeps, and what is left of them as moves are made."""

import math
from typing import NamedTuple

import numpy as np

from nnm_core import arrays
from nnm_core.kernel import kernel
from nnm_core.ratings import Codes, Floats, Ints, Mask, Ratings

# How far a mean may move, as a share of the range.
_TABLE_MEAN, _ITEM_MEAN = 1 / 1000, 1 / 16
#: A budget above this lifts the limits on single users and items.
LIMITED_BUDGET = 0.5
# Sums of the same moves differ by rounding, which is no reason to withdraw one.
_ROUNDING = 1 + 1e-12


class Moves(NamedTuple):
    users: Codes
    items: Codes
    sizes: Floats
    #: Whether the previous run had the row.
    is_old: Mask


class Room(NamedTuple):
    """Kernels change the arrays in place, so single numbers are arrays of one."""

    #: How many more ratings may change: in all, of the old rows, of each user and of each item.
    changes: Ints
    old_changes: Ints
    user_changes: Ints
    item_changes: Ints
    #: The sum of the moves so far, and how large it may be: in all, and for each item.
    drift: Floats
    most_drift: float
    item_drift: Floats
    most_item_drift: Floats


def room(ratings: Ratings, budget: float) -> Room:
    user_counts = arrays.count(ratings.users, ratings.n_users)
    item_counts = arrays.count(ratings.items, ratings.n_items)
    size, span, is_limited = len(ratings), ratings.scale.span, budget <= LIMITED_BUDGET
    return Room(
        changes=np.array([math.floor(budget * size)]),
        old_changes=np.array([size]),
        user_changes=(user_counts + 1) // 2 if is_limited else user_counts,
        item_changes=item_counts // 2 if is_limited else item_counts,
        drift=np.zeros(1),
        most_drift=_TABLE_MEAN * span * size,
        item_drift=np.zeros(len(item_counts)),
        most_item_drift=item_counts * float(span) * (_ITEM_MEAN if is_limited else 1),
    )


@kernel
def allows(room: Room, user: int, item: int, move: float, is_old: bool) -> bool:
    """All limits but those on the whole table."""
    has_turn = (room.user_changes[user] > 0) & (room.item_changes[item] > 0)
    keeps_mean = abs(room.item_drift[item] + move) <= room.most_item_drift[item]
    return bool(has_turn & keeps_mean & ((room.old_changes[0] > 0) | (not is_old)))


@kernel
def _book(room: Room, user: int, item: int, move: float, count: int) -> None:
    room.changes[0] -= count
    room.user_changes[user] -= count
    room.item_changes[item] -= count
    room.drift[0] += count * move
    room.item_drift[item] += count * move


@kernel
def take(room: Room, moves: Moves, most: int) -> Mask:
    """Make up to `most` of `moves`, which are best first, rising and falling in turn.

    The next is always from the direction that brings the table's mean back, while any is left.
    """
    taken = np.zeros(len(moves.sizes), np.bool_)
    queues = np.flatnonzero(moves.sizes > 0), np.flatnonzero(moves.sizes < 0)
    heads = np.zeros(2, np.int64)
    while most and room.changes[0] > 0 and heads.sum() < len(queues[0]) + len(queues[1]):
        if heads[0] == len(queues[0]) or heads[1] == len(queues[1]):
            side = int(heads[0] == len(queues[0]))
        elif room.drift[0]:
            side = int(room.drift[0] > 0)
        else:
            side = int(queues[1][heads[1]] < queues[0][heads[0]])
        at = queues[side][heads[side]]
        heads[side] += 1
        user, item, move = moves.users[at], moves.items[at], moves.sizes[at]
        # On a tiny table, even one move is more than the mean's share.
        keeps_mean = abs(room.drift[0] + move) <= max(room.most_drift, abs(move))
        if keeps_mean and allows(room, user, item, move, moves.is_old[at]):
            _book(room, user, item, move, 1)
            room.old_changes[0] -= moves.is_old[at]
            taken[at], most = True, most - 1
    return taken


@kernel
def keep(room: Room, moves: Moves) -> Mask:
    """Make all of `moves`, which are worst first, and withdraw those that break a limit."""
    kept = np.ones(len(moves.sizes), np.bool_)
    for at in range(len(kept)):
        _book(room, moves.users[at], moves.items[at], moves.sizes[at], 1)
    withdrew = True
    while withdrew:
        withdrew = False
        most_drift = room.most_drift
        for move in moves.sizes[kept]:
            most_drift = max(most_drift, abs(move))
        for at in range(len(kept)):
            user, item, move = moves.users[at], moves.items[at], moves.sizes[at]
            side = math.copysign(1, move)
            if kept[at] and (
                min(room.user_changes[user], room.item_changes[item]) < 0
                or side * room.item_drift[item] > _ROUNDING * room.most_item_drift[item]
                or side * room.drift[0] > _ROUNDING * most_drift
                or room.changes[0] < 0
            ):
                _book(room, user, item, move, -1)
                kept[at], withdrew = False, True
    return kept
