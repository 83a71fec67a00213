import json
import re
import shutil
import uuid
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from nnm_core.errors import InputError, StoreError
from nnm_core.explain import answers as explain
from nnm_core.pipeline import order
from nnm_core.review.doubtful import review
from nnm_core.settings.commands import JobSettings
from tests.pages import generated

DAY = 86400
START = 1_600_041_600  # 2020-09-14, midnight UTC.


def fans():
    """Users 1 to 6 give items 1 to 6 a 5, but for one slip. User 7 likes nothing."""
    rows = [(u, i, 5, START + i * DAY - DAY) for u in range(1, 7) for i in range(1, 7)]
    rows += [(7, 1, 1, START), (7, 2, 1, START + DAY), (8, 1, 1, START), (8, 3, 5, START)]
    frame = pd.DataFrame(rows, columns=["user", "item", "rating", "timestamp"])
    frame.loc[(frame.user == 2) & (frame.item == 3), "rating"] = 1
    return frame


@pytest.fixture
def publish(tmp_path, monkeypatch):
    monkeypatch.setattr("nnm_core.sources.table.BATCH_ROWS", 16)  # Several row groups.
    # A name that a careless reader would take for a pattern and for a partition.
    out = tmp_path / "user=9" / "o\\ut[1]"

    def publish(source, **settings):
        if isinstance(source, pa.Table):
            pq.write_table(source, path := tmp_path / "in.parquet")
        else:
            text = source if isinstance(source, str) else source.to_csv(index=False)
            (path := tmp_path / "in.csv").write_text(text)
        settings = {"check": False, "scale": (1, 5), "step": 1} | settings
        order.run(str(path), out, JobSettings(**settings))
        return out

    return publish


def said(out, user, item=None):
    return "\n".join(explain.run(out, str(user), item and str(item)).lines)


def test_a_change_comes_with_both_profiles_and_the_rule(publish):
    text = said(publish(fans(), method="bag"), 2, 3)
    assert "User 2 rated item 3 as 1. It was changed to 4." in text
    assert "User 2: 6 ratings; 17% low, 0% medium, 83% high. Class: high." in text
    assert "Item 3: 7 ratings; 14% low, 0% medium, 86% high. Class: high." in text
    assert "below 3 are low, and those from 4 are high" in text
    assert "This rating is low." in text


def test_each_way_of_not_being_a_candidate(publish):
    out = publish(fans(), method="yera", predictor="baseline")
    assert "It is high, as this user's and this item's ratings tend to be" in said(out, 1, 1)
    assert "tend to be low and this item's high" in said(out, 7, 1)
    assert "This user's ratings do not clearly tend" in said(out, 8, 1)
    assert "up to 2 are low, and those above 4 are high" in said(out, 1, 1)


def test_a_candidate_near_its_prediction_stays(publish):
    text = said(publish(fans(), method="yera:delta=3.9", predictor="baseline"), 2, 3)
    expected = float(re.search(r"Expected value: (\S+)\. ", text)[1])
    assert "It was not changed." in text
    assert f"It is {expected - 1:.3g} from its prediction, and yera allows 3.9." in text


def test_removed_ratings(publish):
    out = publish(fans(), method="omahony", predictor="baseline")
    assert "as 1. It was removed." in said(out, 2, 3)
    assert "omahony allows 1.6" in said(out, 1, 1)
    assert "Raised: 0, lowered: 0, removed: 1." in said(out, 2)
    assert explain.run(out, "2", None).table[0]["corrected"] == "removed"


def test_bayes_tells_the_budget_from_a_rating_that_fits(publish):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"user": np.arange(900) // 30, "item": np.arange(900) % 30 + 1})
    frame["rating"] = rng.integers(1, 6, 900)
    out = publish(frame, method="bayes:budget=0.01")
    scores = pd.read_parquet(out / "latest/scores.parquet", partitioning=None)
    after = pd.read_parquet(out / "latest/ratings.parquet", partitioning=None)
    gaps = (scores.expected - frame.rating).abs()[after.rating == frame.rating]
    far, near = (frame.loc[row, ["user", "item"]] for row in (gaps.idxmax(), gaps.idxmin()))
    assert "help recommenders most, within the budget" in said(out, *far)
    assert f"Score: {scores.score[gaps.idxmax()]:.2f}" in said(out, *far)
    assert f"still {frame.rating[gaps.idxmin()]} on this scale" in said(out, *near)


@pytest.mark.parametrize(
    ("method", "reason"), [("auto", "too few ratings"), ("none", "none changes nothing")]
)
def test_a_run_that_changed_nothing_says_why(publish, method, reason):
    assert reason in said(publish(fans(), method=method), 2, 3)


def test_a_user_is_summed_up(publish):
    outcome = explain.run(publish(fans(), method="bag"), "2", None)
    assert "Changed: 1 (16.7%, against 2.5% of all ratings). Raised: 1," in outcome.lines[1]
    assert [list(row.values())[:3] for row in outcome.table] == [["3", "1", "4"]]
    assert "No rating was changed." in said(publish(fans(), method="bag"), 1)


def test_an_item_alone_and_the_whole_run(publish):
    out = publish(generated(), method="luo")
    changes = pd.read_parquet(out / "latest/changes.parquet", partitioning=None)
    item = changes.item.mode()[0]
    own, answer = changes[changes.item == item], explain.run(out, item=str(item))
    up = (own.corrected > own.original).sum()
    assert f"Raised: {up}, lowered: {len(own) - up}, removed: 0" in answer.lines[1]
    assert {row["user"] for row in answer.to_json()["changes"]} == set(own.user.astype(str))
    assert list(answer.table[0]) == ["user", "original", "corrected", "reason"]

    largest, everything = explain.run(out), explain.run(out, everything=True)
    assert largest.table == everything.table[:20]
    assert "--all" in largest.lines[1]
    changes["move"] = (changes.corrected - changes.original).abs()
    assert [(row["user"], row["item"]) for row in everything.table] == [
        (str(row.user), str(row.item))
        for row in changes.sort_values("move", ascending=False, kind="stable").itertuples()
    ]


def test_json_has_the_facts(publish):
    out = publish(fans(), method="bag")
    changed, kept = (
        json.loads(json.dumps(explain.run(out, "2", item).to_json(), allow_nan=False))
        for item in "34"
    )
    facts = ("user", "item", "rating", "published", "changed")
    assert [changed[name] for name in facts] == ["2", "3", 1, 4, True]
    assert [kept[name] for name in facts] == ["2", "4", 5, 5, False]
    assert changed["profiles"]["item"]["ratings"] == 7


def test_protected_and_reviewed_ratings(publish, tmp_path):
    out = publish(fans().assign(row=1, Reason="x"), method="bag", protect="item = 3")
    assert "It meets the --protect condition" in said(out, 2, 3)
    assert "It is high" in said(out, 2, 4)
    review(publish(fans(), method="bag"), tmp_path / "kept.csv", 1)
    answers = pd.read_csv(tmp_path / "kept.csv").assign(decision="keep")
    answers.to_csv(tmp_path / "kept.csv", index=False)
    publish(fans(), method="bag", decisions=str(tmp_path / "kept.csv"))
    assert "A reviewer decided to keep it." in said(out, 2, 3)


def test_older_runs_and_copies(publish, tmp_path):
    publish(fans(), method="bag")
    out = publish(fans(), method="none")
    old, new = sorted((out / "runs").iterdir())
    unzipped = shutil.make_archive(tmp_path / "out", "zip", out)
    shutil.unpack_archive(unzipped, tmp_path / "unzipped")
    shutil.copytree(old, tmp_path / "alone")

    def answering(path, run=None):
        return explain.run(path, "2", "3", run).to_json()["run"]

    for path in (
        out,
        out / "latest",
        tmp_path / "unzipped",
        shutil.copytree(out, tmp_path / "copy"),
    ):
        assert answering(path) == new.name
        assert answering(path, "1") == answering(path, old.name) == old.name
    assert answering(old) == answering(tmp_path / "alone") == old.name
    assert "changed to 4" in said(tmp_path / "alone", 2, 3)
    for path in (out, tmp_path / "alone"):
        with pytest.raises(InputError, match=old.name):
            answering(path, "9")


def test_a_folder_of_format_1():
    out = Path(__file__).parent / "stored/format-1/out"
    changes = pd.read_parquet(out / "latest/changes.parquet")
    assert len(explain.run(out, everything=True).table) == len(changes)
    assert changes.reason[0] in said(out, changes.user[0], changes.item[0])


def test_open_sequences_steps_and_late_ratings(publish):
    settings = {"method": "luo", "mode": "seq", "period": "1d", "as_of": "2020-09-19"}
    out = publish(fans(), **settings)
    assert "in the step for sequence" in said(out, 2, 3)
    assert "sequence, 5, was still open. A run from 2020-09-20T00:00:00 UTC" in said(out, 1, 6)
    publish(fans().to_csv(index=False) + f"7,4,1,{START + DAY}\n", **settings)
    assert "arrived after the step for its sequence, 1," in said(out, 7, 4)
    assert "At no step" in said(out, 7, 2)


def test_the_warm_up_with_dates_as_text(publish):
    frame = fans().assign(timestamp=lambda f: pd.to_datetime(f.timestamp, unit="s"))
    out = publish(frame, method="luo", mode="seq-p", period="1d", warmup=4, last=2)
    assert "sequence, 2, is part of the warm-up" in said(out, 2, 3)
    assert "At no step" in said(out, 2, 4)


def test_rows_set_aside_are_found_by_column(publish):
    text = fans().to_csv(index=False) + f"1,1,4,{START - 1}\n9,2,often,{START}\n"
    out = publish(text, method="luo", max_unreadable=0.1)
    assert "line 42: the user rated this item again later" in said(out, 1, 1)
    assert "No rating was accepted for user 9 and item 2." in said(out, 9, 2)
    assert "often" in said(out, 9)
    assert "Set aside" not in said(out, 2) + said(out, 4) + said(out, 1, 4)


def test_ids_match_by_spelling(publish):
    spelled = {1: "007", 2: "7", 3: "x' OR 1=1 --", 4: "(.*", 7: "seven"}
    out = publish(fans().assign(user=lambda f: f.user.replace(spelled)), method="bag")
    assert "not changed" in said(out, "007", 3)
    assert "changed to 4" in said(out, "7", 3)
    for user in (spelled[3], spelled[4]):
        assert f"User {user}: 6 ratings" in said(out, user)
    for user, item, message in [
        ("07", None, "no user '07'"),
        ("\udcff", None, "no user"),
        ("7", "03", "no item '03'"),
        ("seven", "6", "did not rate"),
    ]:
        with pytest.raises(InputError, match=message):
            explain.run(out, user, item)


@pytest.mark.parametrize(
    ("convert", "user"),
    [
        (lambda ids: pa.array([f"u{n}" for n in ids]).dictionary_encode(), "u2"),
        (lambda ids: pa.array([2**63 + n for n in ids], pa.uint64()), str(2**63 + 2)),
        (lambda ids: pa.array([uuid.UUID(int=n).bytes for n in ids], pa.uuid()), uuid.UUID(int=2)),
    ],
)
def test_typed_ids_under_other_names(publish, convert, user):
    frame = fans()
    table = pa.table({"the.stars": frame.rating, "who": convert(frame.user), 'a"b': frame.item})
    out = publish(table, method="bag", user_column=2, item_column=3, rating_column=1)
    assert "changed to 4" in said(out, user, 3)
    assert "as 5. It was not changed" in said(out, user, 4)


def test_no_run_and_a_damaged_one(publish, tmp_path):
    with pytest.raises(InputError, match="no runs"):
        explain.run(tmp_path, "1", None)
    out = publish(fans(), method="luo")
    (out / "latest/changes.parquet").write_text("not parquet")
    with pytest.raises(StoreError, match="damaged"):
        explain.run(out, "1", None)
