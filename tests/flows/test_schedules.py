import asyncio
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo

import pytest

from nnm_flows import prefect_internals
from nnm_flows.server import jobs_file, schedules

MADRID = ZoneInfo("Europe/Madrid")


def times_of_day(seconds):
    """Prefect's times on a day in winter and on one in summer, by Madrid's clock."""
    from prefect.client.schemas.actions import DeploymentScheduleCreate
    from prefect.server.schemas.actions import DeploymentScheduleCreate as AsTheServerReadsIt

    sent = DeploymentScheduleCreate.from_schedule(schedules.from_interval(seconds, MADRID.key))
    rule = AsTheServerReadsIt.model_validate(sent.model_dump(mode="json")).schedule
    year = datetime.now(UTC).year + 1
    for month in (1, 7):
        day = datetime(year, month, 15, tzinfo=MADRID)
        end = day + timedelta(hours=23, minutes=59)
        times = asyncio.run(rule.get_dates(start=day, end=end))
        yield [f"{time.astimezone(MADRID):%H:%M}" for time in times]


@pytest.mark.parametrize("minutes", [30, 45, 90, 6 * 60, 8 * 60, 24 * 60])
def test_an_interval_keeps_its_times_of_day_in_summer(minutes):
    expected = [f"{start // 60:02}:{start % 60:02}" for start in range(0, 24 * 60, minutes)]
    assert list(times_of_day(60 * minutes)) == [expected, expected]


def test_an_interval_that_does_not_divide_a_day_is_elapsed_time():
    times = prefect_internals.next_times(schedules.from_interval(5 * 3600, MADRID.key), 900)
    assert {b.timestamp() - a.timestamp() for a, b in pairwise(times)} == {5 * 3600}


def test_a_rare_cron_line_is_accepted_and_its_next_runs_are_named():
    shown = schedules.describe_next(schedules.from_cron("0 3 29 2 *", MADRID.key)).split(", ")
    assert [text[4:] for text in shown] == ["-02-29 03:00 CET"] * 3


def test_keys_at_the_top_apply_where_they_fit(tmp_path):
    (tmp_path / "jobs.toml").write_text("""
        source = "demo"
        interval = "1d"
        budget = 0.02
        jobs.a = {out = "a", method = "bayes"}
        jobs.b = {out = "b", method = "luo"}
    """)
    jobs = jobs_file.read(tmp_path / "jobs.toml")
    assert jobs["a"].budget == 0.02
    assert "budget" not in jobs["b"].model_fields_set
