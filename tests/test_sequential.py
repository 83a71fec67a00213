import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import nnm_core as nnm
from benchmarks import plain
from nnm_core.methods import batch
from nnm_core.pipeline import order
from nnm_core.sequential import windows
from nnm_core.settings.commands import JobSettings
from nnm_core.store import history
from tests.samples import demo, latest, on_scale, publish, seeds

WEEK, START = 7 * 86400, 1_704_067_200
PLAIN = {
    "yera": lambda frame: plain.yera(frame, plain.baseline()),
    "bag": plain.bag,
    "omahony": lambda frame: plain.omahony(frame, plain.baseline()),
}
SEQ = {"method": "yera", "predictor": "baseline", "mode": "seq", "scale": (1, 5)}


def end_of(week):
    return pd.Timestamp(START + (week + 1) * WEEK, unit="s").isoformat()


@pytest.fixture
def frame():
    frame = demo(3000, weeks=8)
    frame.loc[0, "timestamp"] = START
    return frame


@pytest.fixture
def steps(monkeypatch):
    """The size of each step's window."""
    sizes, correct = [], batch.correct
    monkeypatch.setattr(batch, "correct", lambda p: sizes.append(len(p.data)) or correct(p))
    return sizes


@settings(max_examples=15)
@given(st.sampled_from(list(PLAIN)), st.sampled_from([None, 1, 3]), st.integers(0, 3), seeds)
def test_agrees_with_the_plain_implementation(method, last, warmup, seed):
    frame = on_scale("stars", seed).sample(frac=1, random_state=seed)
    mode = {"mode": "seq-p", "last": last} if last else {}
    predictor = {"predictor": None} if method == "bag" else {}
    options = {k: v for k, v in (SEQ | mode | predictor | {"method": method}).items() if v}
    result = nnm.clean(frame, **options, warmup=warmup, check=False)
    expected = plain.sequential(frame, PLAIN[method], last, warmup)
    np.testing.assert_allclose(result.ratings["rating"].reindex(frame.index), expected)


@settings(max_examples=20)
@given(
    method=st.sampled_from(["yera", "yera:predictor=svd", "luo", "bag", "omahony"]),
    mode=st.sampled_from(["seq", "seq-p"]),
    warmup=st.integers(0, 2),
    cuts=st.lists(st.integers(30, 399), min_size=1, max_size=3),
    on_time=st.booleans(),
    by_user=st.booleans(),
    seed=seeds,
)
def test_runs_cut_anywhere_equal_one_replay(
    tmp_path_factory, method, mode, warmup, cuts, on_time, by_user, seed
):
    frame, folder = on_scale("stars", seed), tmp_path_factory.mktemp("cuts")
    options = {"method": method, "mode": mode, "warmup": warmup, "scale": (1, 5)}
    if mode == "seq-p":
        options["last"] = 2
    for cut in [*sorted(cuts), len(frame)]:
        part = frame[:cut].sort_values("user", kind="stable") if by_user else frame[:cut]
        # Either the clock follows the ratings, or every sequence has long been closed.
        as_of = int(part["timestamp"].max()) if on_time else None
        publish(part, folder, **options, as_of=as_of)
    replay = nnm.clean(part, **options, as_of=as_of, check=False)
    assert latest(folder / "out")["rating"].tolist() == replay.ratings["rating"].tolist()
    assert latest(folder / "out", "scores")["score"].tolist() == replay.scores.tolist()
    changes = latest(folder / "out", "changes")
    pd.testing.assert_frame_equal(
        changes.astype(str), replay.changes.reset_index(drop=True).astype(str)
    )


def test_changes_name_the_sequence_of_their_last_correction(frame):
    before, after = (nnm.clean(frame, **SEQ, as_of=end_of(week), check=False) for week in (4, 5))
    moved = frame[before.ratings["rating"] != after.ratings["rating"]]
    in_five = after.changes.query("sequence == 5")
    assert (
        in_five[["user", "item"]].to_numpy().tolist() == moved[["user", "item"]].to_numpy().tolist()
    )
    assert len(moved)


def test_only_new_closed_sequences_get_a_step(frame, tmp_path, steps):
    week, out = plain.weeks(frame), tmp_path / "out"
    publish(frame, tmp_path, **SEQ, as_of=end_of(5))
    assert latest(out)["rating"][week > 5].equals(frame["rating"][week > 5])
    steps.clear()
    just_before = pd.Timestamp(end_of(6)) - pd.Timedelta(seconds=1)
    assert "Nothing to do" in publish(frame, tmp_path, **SEQ, as_of=just_before).lines[0]
    publish(frame, tmp_path, **SEQ, as_of=end_of(6))
    assert steps == [sum(week <= 6)]
    publish(frame, tmp_path, **SEQ, as_of=end_of(6), rebuild=True)
    assert len(steps) == 1 + 7


def test_the_source_is_the_truth(frame, tmp_path):
    out = tmp_path / "out"
    publish(frame, tmp_path, **SEQ, as_of=end_of(5))
    before = latest(out)["rating"]
    edited, rated_again, deleted, untouched = frame.index[before != frame["rating"]][:4]
    source = frame.drop(index=deleted)
    source.loc[edited, "rating"] = 3
    source.loc[rated_again, "timestamp"] += 1
    publish(source, tmp_path, **SEQ, as_of=end_of(5))
    after = latest(out).set_axis(source.index)["rating"]
    assert after[[edited, rated_again]].tolist() == [3, frame["rating"][rated_again]]
    assert after[untouched] == before[untouched]
    assert after.drop([edited, rated_again]).equals(before.drop([edited, rated_again, deleted]))


def test_a_late_row_joins_the_next_step_however_old_it_is(frame, tmp_path, steps):
    week, options = plain.weeks(frame), SEQ | {"mode": "seq-p", "last": 2}
    late = frame.index[week == 1][:3]
    publish(frame.drop(index=late), tmp_path, **options, as_of=end_of(4))
    steps.clear()
    waiting = publish(frame, tmp_path, **options, as_of=end_of(4))
    assert "wait for the next step: 3" in " ".join(waiting.lines)
    for closed in 5, 6, 7:
        publish(frame, tmp_path, **options, as_of=end_of(closed))
    assert steps == [sum(week.between(w - 1, w)) + extra for w, extra in [(5, 3), (6, 3), (7, 0)]]


def test_a_continued_check_tests_the_previous_table_on_the_arrivals(frame, tmp_path, steps):
    old, new = (frame[side] for side in (plain.weeks(frame) < 7, plain.weeks(frame) == 7))
    publish(old, tmp_path, **SEQ)
    cleaned = latest(tmp_path / "out")
    steps.clear()
    publish(frame, tmp_path, **SEQ, check=True, models=["baseline"])
    errors = [plain.predict(plain.baseline(), t, new) - new["rating"] for t in (old, cleaned)]
    rmse = [(error**2).mean() ** 0.5 for error in errors]
    assert latest(tmp_path / "out", "metrics")["rmse"].tolist() == pytest.approx(rmse)
    assert len(steps) == 1


def test_a_job_continues_from_the_run_that_was_rolled_back_to(frame, tmp_path, steps):
    for week in 4, 5:
        publish(frame, tmp_path, **SEQ, as_of=end_of(week))
    history.rollback(tmp_path / "out", None)
    steps.clear()
    publish(frame, tmp_path, **SEQ, as_of=end_of(6))
    assert len(steps) == 2
    replay = nnm.clean(frame, **SEQ, as_of=end_of(6), check=False)
    assert latest(tmp_path / "out").equals(replay.ratings)


def test_state_survives_ids_that_turn_from_numbers_into_text(frame, tmp_path):
    publish(frame[:2500], tmp_path, **SEQ)
    frame = frame.astype({"user": str})
    frame.loc[2999, "user"] = "guest"
    publish(frame, tmp_path, **SEQ)
    replay = nnm.clean(frame, **SEQ, check=False)
    assert latest(tmp_path / "out")["rating"].equals(replay.ratings["rating"])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"period": "1d"}, "period was 7d, now 1d"),
        ({"method": "yera:delta=2"}, "delta was None, now 2"),
        ({"mode": "batch"}, "mode was seq, now batch"),
        ({"as_of": end_of(2)}, "still open"),
    ],
)
def test_other_settings_never_mix_with_the_stored_state(frame, tmp_path, change, message):
    publish(frame, tmp_path, **SEQ)
    with pytest.raises(nnm.InputError, match=f"{message}.*--rebuild"):
        publish(frame, tmp_path, **SEQ | change)
    publish(frame, tmp_path, **SEQ | change, rebuild=True)
    assert latest(tmp_path / "out").equals(nnm.clean(frame, **SEQ | change, check=False).ratings)


@pytest.mark.parametrize("value", [0, 3.5])
def test_a_rating_off_the_stored_scale_needs_a_given_scale(frame, tmp_path, value):
    publish(frame[:2500], tmp_path, mode="seq")
    frame.loc[2990:, "rating"] = value
    with pytest.raises(nnm.InputError, match="stored scale"):
        publish(frame, tmp_path, mode="seq")
    options = {"method": "luo", "mode": "seq", "scale": (min(value, 1), 5)}
    assert "starts afresh" in " ".join(publish(frame, tmp_path, **options).lines)
    assert latest(tmp_path / "out").equals(nnm.clean(frame, **options, check=False).ratings)


def test_no_times_and_too_many_sequences_are_refused(frame, monkeypatch):
    with pytest.raises(nnm.InputError, match="no time column"):
        nnm.clean(frame.drop(columns="timestamp"), mode="seq")
    monkeypatch.setattr(windows, "MOST_STEPS", 100)
    with pytest.raises(nnm.InputError, match="longer --period"):
        nnm.clean(frame, mode="seq", period="1m")


@pytest.mark.parametrize("later", [float, lambda user: b"\xff%d" % user], ids=["float", "bytes"])
def test_state_is_found_again_under_other_types_of_id(frame, tmp_path, later):
    # One blank id is enough to make pandas save a column of whole numbers as floats.
    typed, source = frame.assign(user=frame["user"].map(later)), tmp_path / "ratings.parquet"
    for part in (frame if later is float else typed)[:2500], typed:
        part.to_parquet(source)
        order.run(str(source), tmp_path / "out", JobSettings(**SEQ, check=False))
    replay = nnm.clean(frame, **SEQ, check=False)
    assert latest(tmp_path / "out")["rating"].equals(replay.ratings["rating"])


@pytest.mark.parametrize("deleted", [True, False])
@pytest.mark.parametrize("as_of", [None, end_of(50)], ids=["closed", "open"])
def test_one_row_dated_far_ahead_makes_no_other_late(frame, tmp_path, deleted, as_of):
    ahead = frame[:1].assign(user=9999, timestamp=START + 60 * WEEK)
    publish(pd.concat([frame[:2000], ahead]), tmp_path, **SEQ, as_of=as_of)
    source = frame if deleted else pd.concat([frame, ahead])
    publish(source, tmp_path, **SEQ, as_of=as_of)
    fresh = nnm.clean(source, **SEQ, as_of=as_of, check=False)
    assert latest(tmp_path / "out")["rating"].tolist() == fresh.ratings["rating"].tolist()


@pytest.mark.parametrize("change", [{"models": ["slope-one"]}, {"as_of": end_of(7)}])
def test_a_run_never_shows_an_earlier_runs_check(frame, tmp_path, change):
    options = SEQ | {"check": True, "models": ["baseline"], "as_of": end_of(3)}
    publish(frame, tmp_path, **options)
    metrics = publish(frame, tmp_path, **options | change).metrics
    fresh = nnm.clean(frame, **options | change).metrics
    assert (
        metrics[["model", "rmse"]].to_numpy().tolist()
        == fresh[["model", "rmse"]].to_numpy().tolist()
    )


def test_a_reason_describes_the_users_rating_however_often_it_changed(frame):
    changes = nnm.clean(frame, method="luo", mode="seq", check=False).changes
    assert changes["reason"].str.contains("changed it again").any()
    assert not changes.query("original <= 2")["reason"].str.contains("A (?:high|medium)").any()
