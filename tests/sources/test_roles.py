"""Tables that could be taken for something they are not. The rows in inputs/ are invented."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import nnm_core as nnm

INPUTS = Path(__file__).with_name("inputs")
TRUTH = pd.read_csv(INPUTS / "label.csv").rename(columns={"label": "rating"})
EXPECTED = sorted(TRUTH.itertuples(index=False, name=None))
MATRIX = TRUTH.pivot(index="user", columns="item", values="rating")


def text(frame, **options):
    return frame.to_csv(**{"index": False} | options)


@pytest.mark.parametrize(
    ("name", "settings", "note"),
    [
        ("trust-folder", {}, "Left out, as not the ratings: trust.txt."),
        ("atomic", {}, "toy.item"),
        ("average-and-my-score.csv", {}, "'my_score'"),
        ("index-no-header.csv", {}, "column 2 has 20 users"),
        ("hive", {}, "Read 5 files."),
        ("credit-as-header.csv", {"user_column": 1}, ""),
        ("six-columns.txt", {"user_column": 1, "item_column": 2, "rating_column": 5}, ""),
        ("matrix.csv", {}, "a row for each user"),
        ("matrix-market.mtx", {}, "20 users"),
    ],
)
def test_inputs_that_hold_the_same_ratings(name, settings, note, read):
    table = read(INPUTS / name, **settings)
    found = table.arrays().to_frame()[["user", "item", "rating"]]
    numbers = found.map(lambda value: float(str(value).lstrip("fanFilm ")))
    assert sorted(numbers.itertuples(index=False, name=None)) == EXPECTED
    assert note in " ".join(table.notes)


@pytest.mark.parametrize(
    ("name", "settings", "said", "unsaid"),
    [
        ("own-library.csv", {"item_column": 1}, "one person's export", "matrix"),
        ("play-counts.txt", {}, "counts", "--missing"),
        ("many-repeats.csv", {}, "'mood'", "share"),
        ("credit-as-header.csv", {}, "--user-column 1", "export"),
        ("six-columns.txt", {}, "positions", "matrix"),
    ],
)
def test_inputs_that_need_an_answer(name, settings, said, unsaid, refusal):
    message = refusal(INPUTS / name, **settings)
    assert said in message
    assert unsaid not in message


def test_what_is_assumed_or_lost_is_said(read):
    (order,) = read(INPUTS / "item-first.csv").notes
    assert all(part in order for part in ("6 users", "117 items", "B00ZZ00001", "--user-column 2"))
    swapped = read(INPUTS / "item-first.csv", user_column=2, item_column=1)
    assert (swapped.arrays().n_users, swapped.notes) == (117, [])
    assert "'parent_asin'" in read(INPUTS / "asin-and-parent.jsonl").notes[0]
    assert len(read(INPUTS / "play-counts.txt", scale=(1, 50))) == 160
    rounded = read(INPUTS / "one-rounded-id.csv")
    assert (len(rounded), list(rounded.set_aside_counts().values())) == (159, [1])
    with pytest.warns(UserWarning, match=r"1 of 160 rows .* 1 \(the item has lost digits"):
        rounded.warn_of_set_aside()
    assert len(nnm.clean(INPUTS / "many-repeats.csv", repeats="latest", check=False).ratings) == 160


def test_a_column_that_does_not_fit_gives_way(read, refusal):
    average = TRUTH.groupby("item")["rating"].transform("mean")
    assert read(TRUTH.assign(rating=average, stars=TRUTH["rating"])).columns.rating == "stars"
    assert "'mine'" in refusal(TRUTH.assign(rating=average.round(), mine=TRUTH["rating"]))
    assert "like an average" in refusal(TRUTH.assign(rating=average))
    assert read(TRUTH.assign(rating=average), rating_column="rating").notes == []
    numbered = TRUTH.assign(user=range(160))
    assert read(numbered.assign(reviewer=TRUTH["user"])).columns.user == "reviewer"
    assert "row number" in refusal(numbered.assign(who=TRUTH["user"]))
    assert "row number" in read(numbered).notes[0]
    assert read(TRUTH.assign(time=TRUTH["rating"])).columns.time is None
    assert read(TRUTH.assign(timestamp=2, date="2024-01-02")).columns.time == "date"
    assert "--time-column" in refusal(text(TRUTH.assign(food=TRUTH["rating"]), header=False))


def test_a_shuffled_index_is_no_user(rows):
    shuffled = TRUTH.sample(frac=1, random_state=0)
    assert sorted(rows(shuffled.to_csv(header=False))) == EXPECTED
    assert sorted(rows(shuffled.to_csv(header=False).replace(",", ", "))) == EXPECTED
    timed = rows(shuffled.assign(time=10**9).to_csv(header=False))
    assert sorted(timed) == [(*row, 10**9) for row in EXPECTED]


def test_a_diagnosis_needs_the_values_on_its_side(refusal):
    assert "clicks" in refusal(TRUTH.drop(columns="rating").assign(clicked=1))
    assert "clicks" not in refusal(TRUTH.rename(columns={"rating": "Bewertung"}))
    assert "export" in refusal(TRUTH.drop(columns="user").drop_duplicates("item"))


@pytest.mark.parametrize(
    ("draw", "are_counts"),
    [
        (lambda rng: rng.geometric(0.5, 160), True),
        (lambda rng: rng.zipf(1.8, 160), True),
        (lambda rng: rng.integers(1, 21, 160), False),
        (lambda rng: rng.binomial(100, 0.7, 160), False),
        (lambda rng: rng.integers(0, 98, 160) // 10 * 10, False),
        (lambda rng: rng.geometric(0.4, 160).clip(max=10), False),
    ],
)
def test_counts_and_wide_scales(draw, are_counts, read, refusal):
    frame = TRUTH.assign(rating=draw(np.random.default_rng(1)))
    frame.loc[0, "rating"] = max(frame["rating"].max(), 9 if are_counts else 10)
    if are_counts:
        assert "counts" in refusal(frame)
    else:
        assert len(read(frame)) == 160


def test_many_repeats_name_their_cause(read, refusal):
    guests = TRUTH.astype({"user": str}).assign(
        user=lambda f: f["user"].mask(f.index < 90, "guest")
    )
    assert "The user 'guest' has" in refusal(guests)
    again = pd.concat([TRUTH, TRUTH.assign(rating=6 - TRUTH["rating"])])
    assert "are one such pair" in refusal(again)
    assert len(read(pd.concat([TRUTH, TRUTH]))) == 160


def test_second_opinions_are_kept(read):
    lines = ["1,1,2,100", "2,1,3,100", "1,1,5,300", "2,1,3,100", "1,1,4,200", "3,1,1,100"]
    assert read("\n".join(lines), repeats="latest").replaced.to_pydict() == {
        **{"earlier": [2, 4], "later": [4, 5], "row": [0, 0]}
    }


COUNTED = MATRIX.fillna(99).set_axis(MATRIX.count(axis=1))
MATRICES = {
    "blank": (MATRIX.to_csv(), {}),
    "no corner": (MATRIX.rename_axis(None).to_csv(), {}),
    "NA": (MATRIX.to_csv(na_rep="NA", sep=";", decimal=","), {}),
    "0": (MATRIX.fillna(0).astype(int).to_csv(), {}),
    "99": (MATRIX.fillna(99).to_csv(), {}),
    "-1": (MATRIX.fillna(-1).to_csv(), {"missing": -1}),
    "items down": (MATRIX.T.to_csv(), {}),
    "pivot": (MATRIX, {}),
    "pivot, as columns": (MATRIX.reset_index(), {}),
    "array": (pd.DataFrame(MATRIX.to_numpy()), {"wide": True}),
    "no header": (MATRIX.to_csv(header=False), {"wide": True}),
    "cells only": (text(MATRIX.fillna(0), header=False), {"wide": True}),
    "Jester": (COUNTED.to_csv(header=False), {"wide": True}),
}


@pytest.mark.parametrize("form", MATRICES)
def test_matrices(form, rows):
    source, settings = MATRICES[form]
    assert sorted(rows(source, **settings)) == EXPECTED


@pytest.mark.parametrize("summaries", [["sum"], ["mean"], ["count"], ["sum", "count", "mean"]])
@pytest.mark.parametrize("axes", [[0], [1], [0, 1]])
def test_a_matrixs_totals_and_averages_are_no_ratings(summaries, axes, read):
    matrix = MATRIX
    if 1 in axes:
        matrix = matrix.join(MATRIX.agg(summaries, axis=1).round(1))
    if 0 in axes:
        matrix = pd.concat([matrix, matrix.agg(summaries)]).rename_axis(MATRIX.index.name)
    table = read(matrix.to_csv())
    assert table.rows == read(MATRIX.to_csv()).rows
    assert f"sum up the others: {', '.join(map(repr, summaries))}." in " ".join(table.notes)


def test_a_last_user_who_agrees_with_all_others_stays(read):
    alike = pd.DataFrame([[5, 4, 1, 2]] * 4, columns=list("abcd")).rename_axis("user")
    assert len(read(alike.to_csv())) == 16


def test_doubts_about_a_matrix(read, refusal):
    assert "--wide" in refusal(MATRIX.to_csv(header=False))
    assert "--wide" in refusal(MATRIX.to_csv(), wide=False)
    assert "--missing 0" in refusal(MATRIX.fillna(3).replace(1, 0).to_csv())
    assert len(read(MATRIX.rename(index="u{}".format).rename_axis("Name").to_csv())) == 160
    slip = MATRIX.astype(object)
    slip.iloc[2, 0] = "good"
    assert read(slip.to_csv()).rejected.select(["line", "text"]).to_pylist() == [
        {"line": 4, "text": "3,1,good"}
    ]
    wide = pd.DataFrame(np.random.default_rng(0).integers(1, 6, (3, 1500))).rename_axis("user")
    assert len(read(wide.to_csv())) == 4500


def test_a_matrix_market_file_must_be_whole_and_hold_values(refusal):
    whole = (INPUTS / "matrix-market.mtx").read_text()
    assert "declares 160 entries, but has 159" in refusal(whole[: whole.rindex("\n", 0, -1) + 1])
    assert "not the kind" in refusal(whole.replace("integer", "pattern"))
    assert "line 4" in refusal(whole.replace("\n1 2 5", "\n1 2 x"), max_unreadable=0)
