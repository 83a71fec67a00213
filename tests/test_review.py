import csv

import numpy as np
import openpyxl
import pandas as pd
import pytest

import nnm_core as nnm
from nnm_core.review.doubtful import review
from tests.samples import demo, latest, publish


@pytest.fixture
def frame():
    return demo(2000, weeks=4)


def reviewed(tmp_path, top=50, name="review.csv"):
    review(tmp_path / "out", tmp_path / name, top)
    read = pd.read_csv if name.endswith("csv") else pd.read_excel
    return read(tmp_path / name, dtype={"decision": object})


def published(tmp_path, rows):
    table = latest(tmp_path / "out").astype({"user": int, "item": int})
    return rows[["user", "item"]].merge(table, how="left")["rating"].tolist()


@pytest.mark.parametrize("name", ["review.csv", "review.xlsx"])
@pytest.mark.parametrize("method", ["bayes", "luo", "omahony"])
def test_the_file_has_the_highest_scores(frame, tmp_path, method, name):
    publish(frame.assign(score=frame.index), tmp_path, method=method, rating_column="rating")
    rows = reviewed(tmp_path, name=name)
    own = ["user", "item", "rating", "expected", "published", "score", "reason"]
    assert list(rows) == [*own, "timestamp", "source_score", "key", "decision"]
    scores = pd.concat([latest(tmp_path / "out", "scores"), latest(tmp_path / "out", "changes")])
    highest = scores.drop_duplicates(["user", "item"])["score"].nlargest(50)
    np.testing.assert_allclose(rows["score"], highest, atol=1e-3)
    source = frame.loc[rows["source_score"]]
    assert rows[list(frame)].to_numpy().tolist() == source.to_numpy().tolist()
    np.testing.assert_allclose(rows["published"], published(tmp_path, rows))
    assert rows["decision"].isna().all()


@pytest.mark.parametrize(
    "options",
    [{"method": "none"}, {"method": "bayes"}, {"method": "omahony"}, {"mode": "seq"}],
    ids=str,
)
def test_decisions_hold_with_any_method_until_the_rating_changes(frame, tmp_path, options):
    publish(frame, tmp_path)
    rows = reviewed(tmp_path, 3).assign(decision=[" Keep", "accept", "3"])
    rows.to_csv(tmp_path / "review.csv", index=False)
    wanted = [rows["rating"][0], rows["published"][1], 3]
    options = options | {"decisions": tmp_path / "review.csv"}
    assert publish(frame, tmp_path, **options, rebuild=True).counts.decided == 3
    assert published(tmp_path, rows) == pytest.approx(wanted)
    assert not publish(frame, tmp_path, **options).published

    frame = frame.sample(frac=1, random_state=0)
    frame.loc[(frame["user"] == rows["user"][2]) & (frame["item"] == rows["item"][2]), "rating"] = 4
    run = publish(frame, tmp_path, **options)
    assert published(tmp_path, rows)[:2] == pytest.approx(wanted[:2])
    assert "applied: 2. Lapsed, because the source's rating has changed or gone: 1" in repr(run)
    reasons = latest(tmp_path / "out", "changes")["reason"].tolist()
    assert [reason for reason in reasons if "reviewer" in reason] == ["Accepted by a reviewer."]


def test_new_answers_in_the_same_file_make_a_new_run(frame, tmp_path):
    publish(frame, tmp_path)
    rows = reviewed(tmp_path, 2)
    for answers in ["keep", None], ["keep", "keep"]:
        rows.assign(decision=answers).to_csv(tmp_path / "review.csv", index=False)
        assert publish(frame, tmp_path, decisions=tmp_path / "review.csv").published
    assert published(tmp_path, rows) == rows["rating"].tolist()


def test_a_folder_collects_reviews_and_none_is_asked_twice(frame, tmp_path):
    (tmp_path / "reviews").mkdir()
    asked = []
    for name in "reviews/1.csv", "reviews/2.csv":
        publish(frame, tmp_path, decisions=tmp_path / "reviews")
        asked.append(reviewed(tmp_path, 5, name))
        asked[-1].assign(decision="keep").to_csv(tmp_path / name, index=False)
    assert publish(frame, tmp_path, decisions=tmp_path / "reviews").counts.decided == 10
    with pytest.raises(nnm.InputError, match="may hold decisions"):
        reviewed(tmp_path, 5, "reviews/1.csv")


def test_an_accepted_removal_is_removed(frame, tmp_path):
    publish(frame, tmp_path, method="omahony")
    rows = reviewed(tmp_path, 1).assign(decision="accept")
    rows.to_csv(tmp_path / "review.csv", index=False)
    result = nnm.clean(frame, method="none", check=False, decisions=tmp_path / "review.csv")
    assert len(result.ratings) == len(frame) - 1
    assert result.changes["user"].tolist() == rows["user"].tolist()


def test_the_file_survives_a_spreadsheet(frame, tmp_path):
    frame = frame.assign(user=frame["user"] + 10**17, item=frame["item"].map("{:05d}".format))
    publish(frame, tmp_path)
    rows = reviewed(tmp_path, 4).assign(decision=["keep", "accept", "keep", "2,0"])
    # Sorted, with long ids rounded, zeros dropped, and saved as a German Excel does.
    saved = rows.assign(user="1E+17")[::-1]
    saved.to_csv(tmp_path / "saved.csv", sep=";", decimal=",", encoding="cp1252", index=False)
    publish(frame, tmp_path, decisions=tmp_path / "saved.csv")
    wanted = [rows["rating"][0], rows["published"][1], rows["rating"][2], 2]
    assert published(tmp_path, rows) == pytest.approx(wanted)


def test_no_cell_can_become_a_formula(frame, tmp_path):
    texts = np.resize(["=1+1", "+1+1", "-1+1", "@A1", " =1+1", "a;=1+1"], len(frame))
    publish(frame.assign(user="=" + frame["user"].astype(str), **{"=A1": texts}), tmp_path)
    reviewed(tmp_path), reviewed(tmp_path, name="review.xlsx")
    with (tmp_path / "review.csv").open(encoding="utf-8-sig") as file:
        cells = [cell for row in csv.reader(file) for cell in row]
    assert "'=1+1" in cells
    assert not [cell for cell in cells if cell.strip().startswith(tuple("=+-@"))]
    cells = [
        cell for row in openpyxl.load_workbook(tmp_path / "review.xlsx").active for cell in row
    ]
    assert "=1+1" in [cell.value for cell in cells]
    assert "f" not in {cell.data_type for cell in cells}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"decision": "maybe"}, "line 2: a decision is keep, accept or a rating, not 'maybe'"),
        ({"decision": "7"}, "line 2: 7 is not on the scale"),
        ({"decision": "3.3"}, "3.3 is not on the scale"),
        ({"decision": "accept", "published": "03. Mai"}, "`published` must be a number"),
        ({"decision": "keep", "key": "12"}, "the key '12' is not as"),
    ],
)
def test_a_bad_decision_names_its_line(frame, tmp_path, change, message):
    publish(frame, tmp_path)
    reviewed(tmp_path, 1).assign(**change).to_csv(tmp_path / "review.csv", index=False)
    with pytest.raises(nnm.InputError, match=message):
        publish(frame, tmp_path, decisions=tmp_path / "review.csv")


def test_a_run_counts_new_kept_and_withdrawn_corrections(frame, tmp_path):
    def corrections():
        changes = latest(tmp_path / "out", "changes")
        return changes.set_index(["user", "item"])["corrected"].to_dict()

    assert publish(frame[:1800], tmp_path, method="bag").counts.new is None
    before = corrections()
    counts = publish(frame.sample(frac=1, random_state=0), tmp_path, method="bag").counts
    now = corrections()
    kept = len(before.items() & now.items())
    assert (counts.new, counts.kept, counts.withdrawn) == (
        len(now) - kept,
        kept,
        len(before.keys() - now),
    )
    assert min(counts.new, counts.kept, counts.withdrawn) > 0
