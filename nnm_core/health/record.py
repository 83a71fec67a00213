"""A table's health as the manifest stores it, and in words."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel

Fault = Literal["constant", "off-scale", "randomised", "shuffled", "reversed", "raised", "lowered"]


class Batch(BaseModel):
    """The ratings that have arrived or changed since the previous run, as that run saw them."""

    rows: int
    #: How many of `rows` replace a rating that the previous run had.
    changed: int
    #: The RMSE of the previous run's biases on these ratings, and on its own.
    error: float
    usual_error: float
    mean: float
    expected_mean: float
    #: What the ratings look like, if not like the past, and from when on.
    fault: Fault | None = None
    since: datetime | None = None


class Health(BaseModel):
    #: The RMSE of predicting each rating from its user's and its item's other ratings.
    noise: float
    #: sqrt(mean((first - second)² / 2)) over the pairs that were rated twice (Said et al. 2012).
    rerating_noise: float | None
    rerated_pairs: int
    batch: Batch | None
    #: Why the batch should not be published.
    alarm: str | None
    #: Stands in for the alarm where there are too few ratings to raise one.
    note: str | None

    def lines(self) -> list[str]:
        sentences = [
            f"Health: a rating is typically {self.noise:.3g} from what its user's and its item's "
            "other ratings predict."
        ]
        if self.rerating_noise is not None:
            sentences.append(
                f"The noise between two ratings of one pair is {self.rerating_noise:.3g} "
                f"(pairs rated twice: {self.rerated_pairs:,})."
            )
        if self.batch:
            sentences.append(
                f"The previous run predicted the new or changed ratings ({self.batch.rows:,}) to "
                f"within {self.batch.error:.3g}."
            )
        lines = [" ".join(sentences)]
        if self.alarm:
            lines.append(f"Alarm: {self.alarm}")
        if self.note:
            lines.append(self.note)
        return lines
