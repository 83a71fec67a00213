"""The limits of auto and bayes, checked plainly."""

import numpy as np

TOLERANCE = 1e-9


def assert_within_limits(frame, after, expected, span, budget):
    before = frame["rating"]
    moves = np.asarray(after) - before
    changed = moves != 0
    assert changed.sum() <= budget * len(frame) + TOLERANCE
    assert abs(moves.sum()) <= max(span * len(frame) / 1000, moves.abs().max()) + TOLERANCE
    assert (moves * (expected - before) > 0)[changed].all()
    assert (np.abs(after - expected) < np.abs(before - expected))[changed].all()
    if budget <= 0.5:
        of_users, of_items = (changed.groupby(frame[side]) for side in ("user", "item"))
        assert (of_users.sum() <= np.ceil(of_users.size() / 2)).all()
        assert (of_items.mean() <= 0.5).all()
        assert (moves.groupby(frame["item"]).mean().abs() <= span / 16 + TOLERANCE).all()
