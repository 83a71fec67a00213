import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given

import nnm_core as nnm
from benchmarks import alarms
from nnm_core import sources
from nnm_core.errors import GuardError
from nnm_core.health import watch
from nnm_core.settings.source import SourceSettings
from tests.samples import demo, latest, on_scale, publish, scale_names, seeds

OLD = 6000


def health_of(frame):
    return watch(sources.load(frame, SourceSettings()), None).health


@pytest.fixture(scope="module")
def table():
    return demo(12_000).sort_values("timestamp", ignore_index=True)


@pytest.fixture(scope="module")
def first_night(table, tmp_path_factory):
    folder = tmp_path_factory.mktemp("first-night")
    assert publish(table[:OLD], folder).health.batch is None
    return folder


@pytest.fixture
def folder(first_night, tmp_path):
    return shutil.copytree(first_night, tmp_path / "copy", symlinks=True)


def corrupted(frame, fault, rows):
    values = frame["rating"].to_numpy(float, copy=True)
    values[rows] = alarms.FAULTS[fault](values[rows], np.unique(values), np.random.default_rng(0))
    return frame.assign(rating=values)


def plain_errors(frame):
    """Each rating less what the others predict, by a loop that really leaves it out."""

    def less_the_others(values, ids):
        return [
            values[row] - values[others].sum() / (others.sum() + 5)
            for row in range(len(values))
            for others in [(ids == ids[row]) & (np.arange(len(values)) != row)]
        ]

    centred = (frame["rating"] - frame["rating"].mean()).to_numpy()
    by_item = np.array(less_the_others(centred, frame["item"].to_numpy()))
    return pd.Series(less_the_others(by_item, frame["user"].to_numpy()), frame.index)


@given(scale_names, seeds)
def test_noise_is_the_leave_one_out_error_in_any_row_order(name, seed):
    frame = on_scale(name, seed, size=150)
    expected = np.sqrt((plain_errors(frame) ** 2).mean())
    assert health_of(frame).noise == pytest.approx(expected)
    assert health_of(frame.sample(frac=1, random_state=seed)).noise == pytest.approx(expected)


def test_users_and_items_get_their_own_noise(tmp_path):
    frame = on_scale("stars", 0, size=400)
    erratic = frame["user"] == frame["user"].mode()[0]
    frame.loc[erratic, "rating"] = np.resize([1, 5], erratic.sum())
    publish(frame, tmp_path)
    squares = plain_errors(frame) ** 2
    for side in ("user", "item"):
        groups = squares.groupby(frame[side])
        expected = np.sqrt((groups.sum() + 5 * squares.mean()) / (groups.size() + 5))
        stored = latest(tmp_path / "out", f"{side}s").set_index(side)
        np.testing.assert_allclose(stored["noise"][expected.index], expected, rtol=1e-6)
    users = latest(tmp_path / "out", "users").set_index("user")
    assert users["noise"].idxmax() == frame["user"].mode()[0]


def test_the_noise_between_two_ratings_is_saids(data):
    frame = pd.read_parquet(data / "rerating" / "ratings.parquet").dropna(subset="rerating")
    first = frame[["user", "item", "rating"]].assign(timestamp=1_700_000_000)
    second = first.assign(rating=frame["rerating"], timestamp=1_700_086_400)
    table = sources.load(pd.concat([first, second]), SourceSettings(repeats="latest"))
    health = watch(table, None).health
    assert (health.rerated_pairs, round(health.rerating_noise, 3)) == (139_200, 0.634)


def test_edits_count_as_second_ratings_against_the_source_not_the_correction(table, folder):
    frame = table[:OLD].copy()
    changed = frame.merge(
        latest(folder / "out", "changes")[["user", "item"]], "left", indicator=True
    )
    rows = [
        *np.flatnonzero(changed["_merge"] == "both")[:3],
        *np.flatnonzero(changed["_merge"] != "both")[:2],
    ]
    frame.loc[rows, "rating"] += np.where(frame.loc[rows, "rating"] > 2, -2, 2)
    # Both of this pair's ratings stay in the source, and it must not count twice.
    again = frame.drop(rows)[-1:].assign(timestamp=table["timestamp"].max())
    again["rating"] += np.where(again["rating"] > 1, -1, 1)
    health = publish(pd.concat([frame, again]), folder).health
    assert (health.batch.rows, health.batch.changed, health.rerated_pairs) == (6, 6, 6)
    assert health.rerating_noise == pytest.approx(np.sqrt((5 * 4 + 1) / 6 / 2))


def test_a_sound_batch_is_published_with_the_previous_runs_error(table, folder):
    bias = {
        side: latest(folder / "out", f"{side}s").set_index(side)["bias"]
        for side in ("user", "item")
    }
    new = table[OLD:]
    expected = table["rating"][:OLD].mean() + sum(
        new[side].map(bias[side]).fillna(0) for side in bias
    )
    health = publish(table, folder).health
    assert (health.alarm, health.note, health.batch.rows, health.batch.changed) == (
        None,
        None,
        6000,
        0,
    )
    rmse = np.sqrt(((new["rating"] - expected.clip(1, 5)) ** 2).mean())
    assert health.batch.error == pytest.approx(rmse, rel=1e-5)


@pytest.mark.parametrize("fault", alarms.FAULTS)
def test_a_bad_batch_is_refused_whether_it_arrives_or_overwrites(table, folder, fault):
    sign = {"randomised": "random", "constant": "same value"}.get(fault, fault)
    with pytest.raises(GuardError, match=rf"{sign}.* 2,000 new and 0 changed"):
        publish(corrupted(table[: OLD + 2000], fault, slice(OLD, None)), folder)
    in_place = corrupted(table[:OLD], fault, slice(None))
    if fault == "randomised":  # Under 2,000 of these rows would change otherwise.
        in_place = corrupted(corrupted(table[:OLD], fault, slice(None))[::-1], fault, slice(None))
    with pytest.raises(GuardError, match=r"since the previous run .* 0 new and \d,\d+ changed"):
        publish(in_place, folder, scale=(1, 5))
    assert len(list((folder / "out" / "runs").iterdir())) == 1


@pytest.mark.parametrize(
    ("change", "sign"),
    [
        (lambda values: np.minimum(values + 1, 5), "far higher"),
        (lambda values: values - 1, "far lower"),
        (lambda values: values * 2, "off the earlier scale"),
    ],
)
def test_a_shifted_or_stretched_scale_is_refused(table, folder, change, sign):
    values = np.append(table["rating"][:OLD], change(table["rating"][OLD:]))
    with pytest.raises(GuardError, match=sign):
        publish(table.assign(rating=values), folder)


def test_the_alarm_dates_a_fault_that_follows_sound_ratings_and_force_overrides_it(table, folder):
    onset = len(table) - 2100
    run = publish(corrupted(table, "reversed", slice(onset, None)), folder, force=True)
    since = run.health.batch.since
    assert abs(table["timestamp"].searchsorted(since.timestamp()) - onset) < 50
    assert f"since {since:%Y-%m-%d}" in run.health.alarm
    assert run.published
    assert run.manifest.forced == [run.health.alarm]


def test_a_small_batch_gets_a_note(table, folder):
    run = publish(corrupted(table[: OLD + 1999], "reversed", slice(OLD, None)), folder)
    assert run.health.alarm is None
    assert "reversed" in run.health.note
    assert run.health.note in run.lines


@pytest.mark.parametrize(
    "recode",
    [
        lambda stars, rng: stars * 0 + 1,
        lambda stars, rng: (stars > 3).astype(int),
        lambda stars, rng: (4 * (stars - 3 + rng.uniform(-0.5, 0.5, len(stars)))).round(2),
        lambda stars, rng: 20 * stars - rng.integers(0, 20, len(stars)),
    ],
    ids=["one value", "thumbs", "continuous", "per cent"],
)
def test_other_scales(table, recode):
    frame = table.assign(rating=recode(table["rating"], np.random.default_rng(0)))
    rates = alarms.rates(frame, rows=5000, batches=1)
    assert rates.pop("sound") == 0
    assert set(rates.values()) == {frame["rating"].nunique() > 1}


def test_a_premiere_that_everybody_dislikes_is_no_fault(table, folder):
    values = np.random.default_rng(0).choice([1, 2, 3], 2500, p=[0.6, 0.3, 0.1])
    premiere = pd.DataFrame({"user": np.arange(2500), "item": 99_999, "rating": values})
    premiere["timestamp"] = table["timestamp"].max()
    assert publish(pd.concat([table[:OLD], premiere]), folder).health.alarm is None


def test_a_folder_of_format_1_gives_the_same_figures_as_stored_knowledge(tmp_path):
    old = shutil.copytree(
        Path(__file__).parent / "stored/format-1", tmp_path / "old", symlinks=True
    )
    frame = pd.read_csv(Path(__file__).parent / "stored/ratings.csv")[: len(latest(old / "out"))]
    publish(frame, tmp_path)
    frame.loc[:49, "rating"] = 6 - frame.loc[:49, "rating"]
    stored, relearned = (publish(frame, at, rebuild=True).health for at in (tmp_path, old))
    assert relearned.batch.changed == (frame["rating"][:50] != 3).sum()
    assert relearned.batch.model_dump() == pytest.approx(stored.batch.model_dump())
    assert relearned.rerating_noise == pytest.approx(stored.rerating_noise)


def test_a_run_that_stored_no_knowledge_is_still_a_yardstick(table, folder):
    path = folder / "out" / "latest" / "manifest.json"
    manifest = json.loads(path.read_text())
    manifest["files"] = [name for name in manifest["files"] if "health" not in name]
    path.write_text(json.dumps(manifest))
    with pytest.raises(GuardError, match="reversed"):
        publish(corrupted(table[:OLD], "reversed", slice(None)), folder)


def test_people_who_really_rate_again_raise_no_alarm(data, tmp_path):
    frame = pd.read_parquet(data / "rerating" / "ratings.parquet").dropna(subset="rerating")
    frame = frame[frame["user"].isin(frame["user"].unique()[:150])]
    settings = {"out": tmp_path, "method": "none", "check": False}
    nnm.run(frame[["user", "item", "rating"]], **settings)
    health = nnm.run(frame[["user", "item"]].assign(rating=frame["rerating"]), **settings).health
    assert health.batch.changed == (frame["rating"] != frame["rerating"]).sum() > 2000
    assert health.batch.since is None
    assert health.batch.error < 1.2 * health.noise


@pytest.mark.parametrize("name", ["ml-100k", "ml-latest-small"])
def test_real_batches_from_few_users(data, name):
    rates = alarms.rates(alarms.in_order(name), batches=6)
    assert rates == {"sound": 0, **dict.fromkeys(alarms.FAULTS, 1)}


@pytest.mark.long
@pytest.mark.parametrize("name", alarms.DATA)
def test_the_catch_and_false_alarm_rates(data, name):
    rates = alarms.rates(alarms.in_order(name))
    assert rates.pop("sound") <= 0.01
    assert min(rates.values()) >= 0.95
