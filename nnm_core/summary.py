"""The facts of one cleaning, and how they are put into words."""

import pandas as pd
from pydantic import BaseModel

from nnm_core.evaluation.verdicts import Verdict
from nnm_core.health import Health
from nnm_core.scale import Scale
from nnm_core.sources.columns import Columns

_VERDICTS = {
    "helped": "Cleaning helped: {helped} predicted untouched ratings better, and no model clearly "
    "did worse.",
    "hurt": "Cleaning hurt: {hurt} predicted untouched ratings worse after it.",
    "unclear": "It is unclear whether cleaning helped: no model did clearly better or worse.",
}


class Counts(BaseModel):
    """source = published + rejected + removed. `changed` includes the removed ratings."""

    source: int
    published: int
    rejected: int
    removed: int
    changed: int
    users: int
    items: int
    #: Ratings that `protect` exempts, and that a reviewer decided on.
    protected: int = 0
    decided: int = 0
    #: The method's corrections against the previous run's. One with another value now is new.
    new: int | None = None
    kept: int | None = None
    withdrawn: int | None = None

    @property
    def accepted(self) -> int:
        return self.published + self.removed

    @property
    def changed_share(self) -> float:
        return self.changed / self.accepted


class Summary(BaseModel):
    source: str
    columns: Columns
    scale: Scale
    method: str
    thresholds: tuple[float, float]
    counts: Counts
    #: Why `auto` cleaned as it did.
    choice: str | None = None
    verdict: Verdict | None
    #: What the verdict was measured on.
    check: str
    #: None in format 1, and from `nnm.clean`.
    health: Health | None = None
    notes: list[str]

    def verdict_sentence(self, metrics: pd.DataFrame) -> str:
        if self.verdict is None:
            return self.check or "The check was off, so it is not known whether cleaning helped."
        models = metrics.groupby("verdict")["model"].agg(" and ".join)
        return _VERDICTS[self.verdict].format(**models)

    def lines(self, metrics: pd.DataFrame) -> list[str]:
        counts, columns = self.counts, self.columns
        roles = ", ".join(f"{role} = {name}" for role, name in vars(columns).items() if name)
        verb = "removed" if counts.removed and counts.removed == counts.changed else "changed"
        verdict = self.verdict_sentence(metrics)
        changed = f"{self.method} {verb} {counts.changed:,} ratings ({counts.changed_share:.1%})."
        if counts.new is not None:
            changed += (
                f" Since the previous run: {counts.new:,} new, {counts.kept:,} kept, "
                f"{counts.withdrawn:,} withdrawn."
            )
        return [
            f"Read {counts.source:,} rows from {self.source}, and set aside {counts.rejected:,}. "
            f"Users: {counts.users:,}. Items: {counts.items:,}.",
            f"Columns: {roles}. Scale: {self.scale}.",
            *(self.health.lines() if self.health else []),
            *self.notes,
            changed,
            f"Verdict: {self.verdict}. {verdict} {self.check}" if self.verdict else verdict,
        ]
