import pytest

from nnm_core.errors import InputError
from nnm_core.settings.source import SourceSettings
from nnm_core.sources.columns import Columns, find_columns


def find(labels, **settings):
    return tuple(find_columns(labels.split(","), SourceSettings(**settings)))


@pytest.mark.parametrize(
    ("labels", "positions"),
    [
        ("userId,movieId,rating,timestamp", (0, 1, 2, 3)),
        ("User-ID,ISBN,Book-Rating", (0, 1, 2, None)),
        ("overall,reviewTime,reviewerID,asin,reviewerName,vote,unixReviewTime", (2, 3, 0, 6)),
        ("rating,title,text,asin,parent_asin,user_id,timestamp", (5, 3, 0, 6)),
        ("review_id,user_id,business_id,stars,useful,date", (1, 2, 3, 5)),
        ("user_id:token,item_id:token,rating:float,timestamp:float", (0, 1, 2, 3)),
        ("id,Customer ID,Product,Rating (1-5),updated_at,created_at", (1, 2, 3, 5)),
        ("Id,ProductId,UserId,ProfileName,Score,Time", (2, 1, 4, 5)),
        ("user,item,rerating,rating", (0, 1, 3, None)),
    ],
)
def test_usual_names(labels, positions):
    assert find(labels) == positions


def test_columns_can_be_given_by_name_or_position():
    given = {"user_column": "WHO", "item_column": 1, "rating_column": "3", "time_column": "none"}
    assert find("what,who,how,timestamp", **given) == (1, 0, 2, None)


def test_a_test_set_needs_no_rating():
    assert find_columns(["item", "user"], SourceSettings(), need_rating=False) == (1, 0, None, None)


@pytest.mark.parametrize(
    ("labels", "settings", "cause"),
    [
        ("user,item,clicks", {}, "--rating-column"),
        ("user,movie_id,book_id,rating", {}, "'movie_id' .* or 'book_id' .*--item-column"),
        ("user,item,rating", {"rating_column": "ratng"}, "Did you mean 'rating'"),
        ("user,item,rating", {"user_column": 0}, "from 1 to 3"),
        ("user,item,rating", {"user_column": 1, "item_column": "user"}, "two roles"),
    ],
)
def test_other_tables_are_told_what_they_are(labels, settings, cause):
    with pytest.raises(InputError, match=cause):
        find(labels, **settings)


def test_without_a_header(read, refusal):
    assert read("1,2,3,881250949\n").columns == Columns("user", "item", "rating", "timestamp")
    assert "--user-column" in refusal("9,1,2,3,4\n")
    table = read("9,1,2,3,4\n", user_column=2, item_column=3, rating_column=5)
    assert table.to_frame().to_dict("records") == [
        {"column1": 9, "user": 1, "item": 2, "column4": 3, "rating": 4}
    ]
    assert "need 3 columns" in refusal("1,2\n1,3\n")
    assert "looks like times" in refusal("1,2,881250949\n1,3,881250999\n")


def test_a_header_with_names_of_its_own(rows):
    given = {"user_column": "wer", "item_column": "was", "rating_column": "Note"}
    assert rows("Liste\nNote;was;wer\n3;b;a\n", **given) == [("a", "b", 3)]
