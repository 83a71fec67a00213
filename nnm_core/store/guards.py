"""Reasons not to publish."""

from nnm_core.errors import GuardError
from nnm_core.settings.commands import PublishSettings
from nnm_core.sources import Table
from nnm_core.summary import Summary

MOST_LOST = 0.2


def check_source(table: Table, previous: Summary | None, settings: PublishSettings) -> None:
    if not previous:
        return
    # Rows that were set aside are lost too, as far as the published table goes.
    before, now = previous.counts.source - previous.counts.rejected, len(table)
    if (before - now) / before > MOST_LOST:
        _refuse(
            f"The source lost {1 - now / before:.0%} of its rows since the last run ({before:,} "
            f"then, {now:,} now), as a truncated export does.",
            settings,
        )


def check_result(summary: Summary, settings: PublishSettings) -> None:
    share = summary.counts.changed_share
    if settings.max_changed is not None and share > settings.max_changed:
        _refuse(
            f"{share:.2%} of the ratings changed, and --max-changed allows "
            f"{settings.max_changed:.2%}.",
            settings,
        )
    if settings.require_gain and summary.verdict != "helped":
        found = f"The verdict is {summary.verdict}." if summary.verdict else summary.check
        _refuse(f"{found} --require-gain publishes only when cleaning helped.", settings)


def _refuse(reason: str, settings: PublishSettings) -> None:
    if not settings.force:
        raise GuardError(f"{reason} Nothing was published. Use --force to publish anyway.")
