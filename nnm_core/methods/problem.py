"""What a method is given, and how it answers."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from nnm_core.findings import Changes, Findings, Scores
from nnm_core.methods import classes
from nnm_core.previous import Previous
from nnm_core.ratings import Floats, Ints, Ratings, RatingSet
from nnm_core.scale import Scale
from nnm_core.settings.method import MethodSettings
from nnm_core.workers import Workers

# A correction smaller than this share of the range is rounding error.
_NO_CHANGE = 1e-9


@dataclass(frozen=True, eq=False)
class Problem:
    """Ratings and settings. The rest is worked out when a method first asks for it."""

    data: RatingSet
    settings: MethodSettings
    #: The run that this one continues.
    previous: Previous | None = None
    workers: Workers = field(default_factory=Workers)

    @property
    def scale(self) -> Scale:
        return self.data.scale

    @property
    def ratings(self) -> Ratings:
        """All ratings, in memory. luo and bag never ask."""
        return self.data.arrays()

    @cached_property
    def rule(self) -> classes.Rule:
        return classes.Rule.of(self.settings, self.scale)

    @cached_property
    def profiles(self) -> classes.Profiles:
        return classes.profile(self.data, self.rule)

    def findings(
        self,
        rows: Ints,
        values: Floats,
        expected: Floats,
        proposed: Floats,
        reasons: pd.Categorical,
    ) -> Findings:
        """The result of examining `rows`, whose ratings are `values`. A proposed NaN removes one.

        A rating scores its distance from the expected value, as a share of the range.
        """
        scale = self.scale
        touched = ~(np.abs(proposed - values) <= _NO_CHANGE * scale.span)
        corrected = scale.snap(proposed) if self.settings.snaps else scale.clip(proposed)
        changed = touched & (corrected != values)
        return Findings(
            Scores(rows, expected, np.abs(values - expected) / (scale.span or 1)),
            Changes(rows[changed], corrected[changed], reasons[changed]),
        )
