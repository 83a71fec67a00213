"""Reasons not to publish."""

from nnm_core.errors import GuardError
from nnm_core.health import Health
from nnm_core.settings.commands import PublishSettings
from nnm_core.sources import Table
from nnm_core.summary import Summary

MOST_LOST = 0.2


def of_source(table: Table, last: Summary | None) -> list[str]:
    # Rows that were set aside are lost too, as far as the published table goes.
    before, now = last.counts.accepted if last else 0, len(table)
    if before - now <= MOST_LOST * before:
        return []
    return [
        f"The source lost {1 - now / before:.0%} of its rows since the last run ({before:,} then, "
        f"{now:,} now), as a truncated export does."
    ]


def of_health(health: Health | None) -> list[str]:
    return [health.alarm] if health and health.alarm else []


def of_result(summary: Summary, settings: PublishSettings) -> list[str]:
    refusals, share, most = [], summary.counts.changed_share, settings.max_changed
    if most is not None and share > most:
        refusals.append(f"{share:.2%} of the ratings changed, and --max-changed allows {most:.2%}.")
    if settings.require_gain and summary.verdict != "helped":
        found = f"The verdict is {summary.verdict}." if summary.verdict else summary.check
        refusals.append(f"{found} --require-gain publishes only when cleaning helped.")
    return refusals


def enforce(refusals: list[str], settings: PublishSettings) -> None:
    if refusals and not settings.force:
        raise GuardError(
            f"{' '.join(refusals)} Nothing was published, and any earlier run still stands. "
            "Mend the cause and run again, or use --force to publish anyway."
        )
