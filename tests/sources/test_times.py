from datetime import UTC, datetime, timedelta, timezone

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

MOMENT = int(datetime(2024, 3, 25, 14, 5, tzinfo=UTC).timestamp())
MIDNIGHT = int(datetime(2024, 3, 25, tzinfo=UTC).timestamp())


def text(*times):
    return "user|item|rating|time\n" + "".join(f"{n}|1|3|{time}\n" for n, time in enumerate(times))


@pytest.mark.parametrize(
    "spelling",
    [
        *(f"{MOMENT}{rest}" for rest in ("", ".75", "750", "750000", "750000000")),
        f"{MOMENT:,}",
        "20240325140500",
        "45376.586805556",
        "2024-03-25T14:05:00",
        "2024-03-25T14:05:00.123456789Z",
        "2024-03-25 16:05:00+02:00",
        "2024-03-25 08:35:00 -0530",
        "2024-03-25 14:05:00 UTC",
        "20240325T140500Z",
        "2024/3/25 14:05",
        "25.03.2024 14:05",
        "3/25/24 2:05 PM",
        "March 25th, 2024 at 2:05\u202fp.m.",
        "Mon, 25 Mar 2024 14:05:00 GMT",
        "Mon Mar 25 15:05:00 +0100 2024",
        "Mon Mar 25 2024 15:05:00 GMT+0100 (Central European Standard Time)",
        "25. März 2024, 14:05",
        "25. Mrz 2024 14:05",
        "2024年3月25日 14:05",
    ],
)
def test_spellings_of_one_moment(spelling, rows):
    assert rows(text(spelling))[0][3] == MOMENT


@pytest.mark.parametrize(
    "spelling", ["2024-03-25", "20240325", "25-Mar-24", "03 25, 2024", "3/25/2024 12:00 AM"]
)
def test_spellings_of_one_day(spelling, rows):
    assert rows(text(spelling))[0][3] == MIDNIGHT


@pytest.mark.parametrize(
    "spelling",
    [
        "soon",
        "2024-02-30",
        "March 2024",
        "14:05",
        "2024-03-25 25:00",
        "3 decades 2020",
        "2024-03-25 14:05 CST",
    ],
)
def test_what_is_no_time_is_set_aside(spelling, read, refusal):
    source = text("2024-03-25", spelling)
    assert read(source, max_unreadable=0.5).rejected["line"].to_pylist() == [3]
    assert "--time-column none" in refusal(source)
    assert read(source, time_column="none").arrays().times is None


@pytest.mark.parametrize(
    ("spellings", "months"),
    [
        (["3. marraskuuta 2020", "3. maaliskuuta 2020"], [11, 3]),
        (["3 août 2020", "3 aout 2020", "3 Sept 2020", "3 de diciembre de 2020"], [8, 8, 9, 12]),
        (["3 listopada 2020", "3 stycznia 2020"], [11, 1]),
        (["3. listopada 2020.", "3. siječnja 2020."], [10, 1]),
        (["3 мая 2020"], [5]),
    ],
)
def test_month_names_in_other_languages(spellings, months, rows):
    found = [datetime.fromtimestamp(row[3], UTC) for row in rows(text(*spellings))]
    assert found == [datetime(2020, month, 3, tzinfo=UTC) for month in months]


def test_a_month_on_which_languages_differ_is_not_guessed(refusal):
    assert "not readable" in refusal(text("3 listopada 2020"))


def test_the_whole_column_decides_between_day_and_month(rows, refusal):
    february, january = 1706745600, 1704153600
    unclear = ["01/02/2024"] * 300
    assert rows(text(*unclear, "13/02/2024"))[0][3] == february
    assert rows(text(*unclear, "02/13/2024"))[0][3] == january
    assert "line 2: '01/02/2024'" in refusal(text(*unclear))
    assert "disagree" in refusal(text(*unclear, "13/02/2024", "02/13/2024"))
    assert rows(text(*unclear), day_first=True)[0][3] == february
    assert rows(text(*unclear), day_first=False)[0][3] == january


def test_numbers_are_published_as_given_and_dates_as_timestamps(read):
    table = read(text(MOMENT, MOMENT * 1000))
    assert table.to_frame()["time"].tolist() == [MOMENT, MOMENT * 1000]
    assert table.arrays().times.tolist() == [MOMENT, MOMENT]
    assert table.notes == ["Times were read as seconds and milliseconds since 1970."]
    assert read(text("25.3.2024")).to_frame()["time"][0] == pd.Timestamp("2024-03-25", tz="UTC")


@pytest.mark.parametrize(
    ("time", "seconds"),
    [
        (pd.Timestamp("2024-03-25 23:05", tz="Asia/Tokyo"), MOMENT),
        (pd.Timestamp("1969-12-31 23:59:59.5"), -1),
        (datetime(2024, 3, 25).date(), MIDNIGHT),
        ("2024-03-25", MIDNIGHT),
        (float(MOMENT), MOMENT),
    ],
)
def test_typed_times(time, seconds, read):
    frame = pd.DataFrame({"user": [1, 2], "item": 1, "rating": 3, "date": [time, None]})
    table = read(frame, max_unreadable=0.5)
    assert table.arrays().times.tolist() == [seconds]
    assert table.rejected["reason"].to_pylist() == ["the time is blank"]


def test_an_empty_time_column_is_no_time_column(read):
    assert read(text("", "")).columns.time is None


@given(
    st.lists(st.datetimes(datetime(1900, 1, 1), datetime(2200, 1, 1)), min_size=1),
    st.sampled_from(["%Y-%m-%dT%H:%M:%S%z", "%d/%m/%Y %I:%M:%S %p %z", "%A %d %B %Y %H:%M:%S %z"]),
    st.integers(-48, 56),
)
def test_what_strftime_writes_comes_back(rows, moments, pattern, quarters):
    zone = timezone(timedelta(minutes=15 * quarters))
    moments = [moment.replace(microsecond=0, tzinfo=zone) for moment in moments]
    found = rows(text(*(moment.strftime(pattern) for moment in moments)), day_first=True)
    assert [row[3] for row in found] == [moment.timestamp() for moment in moments]
