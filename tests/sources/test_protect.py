import pandas as pd
import pytest

TEXT = """user,item,rating,verified,country,price,date
1,1,3,true,US,9.50,2024-01-01
1,2,?,true,DE,1,2024-01-01
2,1,4,False,DE,10.25,2024-01-02
2,2,5,,FR,,2024-01-03
3,1,1,no,US,2,2024-01-04
"""


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ("verified OR country = 'DE'", [1, 1, 0, 0]),
        ("NOT verified", [0, 1, 0, 1]),
        ("price > 9.75", [0, 1, 0, 0]),
        ("user = 2 AND rating > 4 -- a comment", [0, 0, 1, 0]),
        ("date >= '2024-01-03'", [0, 0, 1, 1]),
        ("count(*) OVER (PARTITION BY item ORDER BY rating) = 1", [0, 0, 1, 1]),
        ("item IN (SELECT item FROM ratings WHERE country = 'FR')", [0, 0, 1, 0]),
    ],
)
def test_conditions(condition, expected, read):
    table = read(TEXT, protect=condition, max_unreadable=1)
    assert table.protected.tolist() == table.arrays().protected.tolist() == expected


def test_other_protected_rows_are_another_table(read):
    frame = pd.DataFrame({"user": [1, 2], "item": 1, "rating": 3, "shop": ["a", "b"]})
    tables = [read(frame, protect=condition) for condition in (None, "shop = 'a'", "shop = 'b'")]
    assert tables[0].protected is None
    assert len({table.fingerprint for table in tables}) == 3


@pytest.mark.parametrize(
    ("condition", "cause"),
    [
        ("verifed", '"verified"'),
        ("country", "convert"),
        ("true; SELECT 1", "--protect"),
        ("true, false", "--protect"),
        ("user IN (SELECT user FROM read_csv('FILE'))", "disabled"),
    ],
)
def test_bad_conditions(condition, cause, refusal, tmp_path):
    condition = condition.replace("FILE", str(tmp_path / "ratings.csv"))
    assert cause in refusal(TEXT, protect=condition, max_unreadable=1)
