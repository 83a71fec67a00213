"""auto and bayes on a table that grows."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import nnm_core as nnm
from nnm_core.evaluation import auto, check, holdout
from nnm_core.evaluation.auto import NO_CHANGE, Extent
from nnm_core.evaluation.verdicts import Gain
from nnm_core.findings import Changes
from nnm_core.methods import batch
from nnm_core.methods.bayes import aiming, assessment, ranking
from nnm_core.methods.problem import Problem
from nnm_core.settings.method import MethodSettings
from tests.limits import assert_within_limits
from tests.samples import demo, latest, publish
from tests.test_auto import Oracle, arrays

SIZE, NIGHT = 10_000, 100
FRAME = demo(SIZE + 12 * NIGHT)


def night(frame, folder, **settings):
    run = publish(frame, folder, **{"method": "auto", "engine": "compiled", **settings})
    return run, latest(folder / "out")["rating"].to_numpy()


def expected(folder):
    return latest(folder / "out", "scores")["expected"].to_numpy()


def test_night_after_night_few_old_ratings_change_and_the_limits_hold(tmp_path):
    _, before = night(FRAME[:SIZE], tmp_path)
    for size in range(SIZE + NIGHT, len(FRAME) + 1, NIGHT):
        run, after = night(FRAME[:size], tmp_path)
        assert (after[: len(before)] != before).mean() <= 0.002
        assert_within_limits(FRAME[:size], after, expected(tmp_path), 4, 0.1)
        assert run.counts.changed >= 0.098 * size
        before = after
    assert "auto kept" in run.manifest.choice
    assert 0.05 < (after != FRAME["rating"])[SIZE:].mean() < 0.2


def test_a_large_table_stays_steady_with_its_shortcuts(tmp_path, monkeypatch):
    """It aims by a sample of users, has a short chain, and ranks only rows near the new ones."""
    monkeypatch.setattr(aiming, "MOST_RATINGS", SIZE // 3)
    monkeypatch.setattr(assessment, "_SMALL", 0)
    monkeypatch.setattr(ranking, "_LARGE", 0)
    frame = FRAME[: SIZE + NIGHT]
    _, before = night(frame[:SIZE], tmp_path, method="bayes")
    run, after = night(frame, tmp_path, method="bayes")
    assert (after[:SIZE] != before).mean() <= 0.002
    assert run.counts.changed == len(frame) // 10
    assert_within_limits(frame, after, expected(tmp_path), 4, 0.1)
    newly = (after != frame["rating"]) & np.append(before == frame["rating"][:SIZE], [True] * NIGHT)
    is_new = pd.Series(frame.index >= SIZE, frame.index)
    growth = [is_new.groupby(frame[side]).transform("mean") for side in ("user", "item")]
    assert newly.any()
    assert (is_new | (np.maximum(*growth) >= 0.05))[newly].all()


def test_shuffled_rows_change_nothing_and_a_rebuild_is_a_fresh_run(tmp_path):
    frame = FRAME[:4000]
    night(frame[:3900], tmp_path, method="bayes")
    _, continued = night(frame, tmp_path, method="bayes")
    assert np.array_equal(night(frame[::-1], tmp_path, method="bayes")[1][::-1], continued)
    fresh = nnm.clean(frame, method="bayes", check=False).ratings["rating"]
    assert not np.array_equal(continued, fresh)
    assert np.array_equal(night(frame, tmp_path, method="bayes", rebuild=True)[1], fresh)


def test_a_correction_is_withdrawn_once_others_agree_with_the_rating(tmp_path):
    frame = FRAME[:4000]
    _, before = night(frame, tmp_path, method="bayes")
    raised = frame[(frame["rating"] == 1) & (before > 1)].iloc[-1]
    complaints = pd.DataFrame({"user": np.arange(9) + 10_000, **raised[1:]}).astype(frame.dtypes)
    grown = pd.concat([frame, complaints], ignore_index=True)
    run, after = night(grown, tmp_path, method="bayes")
    assert (after[[raised.name, *range(4000, 4009)]] == 1).all()
    assert 1 <= run.counts.withdrawn < 10


def test_corrections_without_a_stored_model_continue_within_the_limits(tmp_path):
    """As in a folder of format 1, whose corrections all raised ratings."""
    ratings, settings = arrays(FRAME[:4000]), MethodSettings(method="bayes")
    night(FRAME[:4000], tmp_path, method="bayes")
    rows = np.flatnonzero(expected(tmp_path) > ratings.values + 1.2)
    changes = Changes(rows, ratings.values[rows] + 1, pd.Categorical(["Raised."] * len(rows)))
    previous = SimpleNamespace(known=np.ones(4000, bool), changes=changes, state={})
    findings = batch.correct(Problem(ratings, settings, previous))
    after = findings.changes.values(ratings)
    assert_within_limits(FRAME[:4000], after, findings.scores.expected, 4, 0.1)
    assert len(findings.changes) == 400
    assert (after[rows] == changes.corrected).sum() > 150


def test_a_large_table_keeps_its_check_until_much_has_changed(tmp_path, monkeypatch):
    checks, judge = [], check.Checker.judge
    monkeypatch.setattr(check.Checker, "judge", lambda *all: checks.append(1) or judge(*all))
    monkeypatch.setattr(holdout, "MOST_RATINGS", 2000)

    def is_reused(size, **settings):
        checks.clear()
        settings = {"method": "bayes", "models": ["knn-means"], "check": True, **settings}
        run, _ = night(FRAME[:size], tmp_path, **settings)
        assert run.manifest.check.count("earlier run") == 1 - len(checks)
        return not checks

    assert [is_reused(size) for size in (3000, 3100, 3200, 3400)] == [False, True, True, False]
    assert not is_reused(3410, engine="auto")
    assert not is_reused(3420, engine="auto", models=["knn-basic"])


class Unsure(Oracle):
    """Cleaning changes the error on each rating by chance, and by `later` on average."""

    def predict(self, pairs):
        chance = 0.3 * np.cos(pairs["user"].to_numpy() * 7.0)
        return self._miss(self._look_up(pairs), self.later + chance if self.is_cleaned else 1)


@pytest.mark.parametrize(
    ("factor", "in_use", "is_cleaned"),
    [
        (0.93, None, True),
        (0.93, NO_CHANGE, False),
        (0.7, NO_CHANGE, True),
        (1.0, None, False),
        (1.0, Extent(0.1, 0.5), True),
        (1.2, Extent(0.1, 0.5), False),
    ],
)
def test_it_takes_clear_evidence_to_start_or_to_stop_cleaning(factor, in_use, is_cleaned):
    frame = FRAME[:1500].assign(timestamp=0)
    settings = MethodSettings(
        method="auto", models=[Oracle(frame, 0.5, 1), Unsure(frame, factor, 1)]
    )
    assert (auto.choose(arrays(frame), settings, in_use).extent != NO_CHANGE) == is_cleaned


GAIN, SMALL_LOSS, LARGE_LOSS = (
    Gain(0.2, 0.1, 0.3, "helped"),
    Gain(-0.4, -0.7, -0.1, "hurt"),
    Gain(-0.7, -1.0, -0.4, "hurt"),
)


@pytest.mark.parametrize(
    ("random", "later", "passed_check", "stays"),
    [
        (GAIN, SMALL_LOSS, True, True),
        (GAIN, SMALL_LOSS, False, False),
        (GAIN, LARGE_LOSS, True, False),
        (SMALL_LOSS, GAIN, True, False),
    ],
)
def test_a_small_loss_in_one_stretch_of_time_ends_no_cleaning(
    monkeypatch, random, later, passed_check, stays
):
    in_use = Extent(0.1, 0.5)
    monkeypatch.setattr(auto, "_validate", lambda *_: ({}, {in_use: {}}))
    monkeypatch.setattr(auto, "_gains", lambda *_: [holdout.Gains(random, later, later)])
    chosen = auto.choose(arrays(FRAME[:4000]), MethodSettings(method="auto"), in_use, passed_check)
    assert chosen.extent == (in_use if stays else NO_CHANGE)
