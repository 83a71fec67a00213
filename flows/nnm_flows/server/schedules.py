"""When a job runs."""

from datetime import datetime, timedelta
from zoneinfo import ZoneInfo, available_timezones

from prefect.schedules import Cron, Interval, RRule, Schedule

from nnm_core.errors import InputError
from nnm_flows import prefect_internals

_HOUR, _DAY = 3600, 86400
_CRON_FIELDS = 5


def check_timezone(timezone: str) -> str:
    if timezone not in available_timezones():
        raise InputError(f"Unknown time zone {timezone!r}. Use one such as Europe/Madrid.")
    return timezone


def from_cron(line: str, timezone: str) -> Schedule:
    # Tools disagree on whether a sixth field holds the seconds or the year, and where it stands.
    if len(line.split()) != _CRON_FIELDS and not line.startswith("@"):
        raise InputError(
            f"The cron line {line!r} needs five fields: minute, hour, day, month and weekday."
        )
    schedule = Cron(line, timezone=timezone)
    if not prefect_internals.next_times(schedule, 1):
        raise InputError(f"The cron line {line!r} never fires. Check its day and its month.")
    return schedule


def from_interval(seconds: int, timezone: str) -> Schedule:
    """Counted from midnight, so that a restart does not put runs off.

    Prefect counts an interval of under a day in elapsed time. One that stands for fixed times of
    day would shift with daylight saving, so it becomes a rule on the clock.
    """
    zone = ZoneInfo(timezone)
    if seconds < _DAY and _DAY % seconds == 0 and _HOUR % seconds != 0:
        if seconds % _HOUR == 0:
            return Cron(f"0 */{seconds // _HOUR} * * *", timezone=timezone)
        start = f"DTSTART:{datetime.now(zone):%Y%m%d}T000000"
        return RRule(f"{start}\nRRULE:FREQ=SECONDLY;INTERVAL={seconds}", timezone=timezone)
    a_monday = datetime(2024, 1, 1, tzinfo=zone)
    return Interval(timedelta(seconds=seconds), a_monday, timezone)


def describe_next(schedule: Schedule, count: int = 3) -> str:
    zone = ZoneInfo(schedule.timezone or "UTC")
    times = [time.astimezone(zone) for time in prefect_internals.next_times(schedule, count)]
    clock = "%H:%M:%S" if any(time.second for time in times) else "%H:%M"
    return ", ".join(f"{time:%Y-%m-%d {clock} %Z}" for time in times)
