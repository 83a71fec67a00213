"""What a method is given, and how it answers."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from nnm_core import arrays
from nnm_core.findings import Changes, Findings, Scores
from nnm_core.methods import classes
from nnm_core.methods.profiles import Profiles, profile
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
        return self.data.arrays()

    @cached_property
    def rule(self) -> classes.Rule:
        return classes.Rule.of(self.settings, self.scale)

    @cached_property
    def profiles(self) -> Profiles:
        return profile(self.ratings, self.rule, self.workers)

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

        def correct(block: slice) -> Floats:
            touched = ~(np.abs(proposed[block] - values[block]) <= _NO_CHANGE * scale.span)
            onto_scale = scale.snap if self.settings.snaps else scale.clip
            return np.where(touched, onto_scale(proposed[block]), values[block])

        def score(block: slice) -> Floats:
            return np.abs(values[block] - expected[block]) / (scale.span or 1)

        corrected = arrays.by_blocks(len(rows), np.float64, correct)
        changed = arrays.by_blocks(len(rows), np.bool_, lambda at: corrected[at] != values[at])
        scores = Scores(rows, expected, arrays.by_blocks(len(rows), np.float64, score))
        return Findings(scores, Changes(rows, corrected, reasons).take(changed))
