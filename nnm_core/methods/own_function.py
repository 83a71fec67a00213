"""A user's function as a method. It takes a DataFrame, and returns a rating or NaN for each row."""

import numpy as np
import pandas as pd

from nnm_core.errors import InputError
from nnm_core.findings import Findings, phrase
from nnm_core.methods.problem import Problem
from nnm_core.methods.protocol import Method
from nnm_core.ratings import Floats
from nnm_core.settings.names import METHODS, literal, resolve


class OwnFunction(Method[None, Floats]):
    def classify(self, problem: Problem) -> None:
        """The function gets every rating."""

    def repredict(self, problem: Problem, classified: None) -> Floats:
        name, frame = problem.settings.method, problem.ratings.to_frame()
        options = {key: literal(value) for key, value in problem.settings.extra.items()}
        rows, answer = frame.index, resolve(name, METHODS)(frame, **options)
        if np.shape(answer) != rows.shape:
            raise InputError(
                f"The method {name} must return one rating for each of its {len(rows):,} rows, "
                f"but returned the shape {np.shape(answer)}."
            )
        # An array is in the order of the frame, which the function may have sorted in place.
        proposed = answer if isinstance(answer, pd.Series) else pd.Series(answer, frame.index)
        proposed = proposed.sort_index()
        if not proposed.index.equals(rows):
            raise InputError(
                f"The method {name} returned a Series whose index is not that of the frame it was "
                "given. Keep that index, or return an array in the frame's order."
            )
        return np.asarray(proposed, np.float64)

    def correct(self, problem: Problem, classified: None, expected: Floats) -> Findings:
        scale, name = problem.scale, problem.settings.method
        rows = np.flatnonzero(expected != problem.ratings.values)
        values, proposed = problem.ratings.values[rows], expected[rows]
        removed = np.isnan(proposed)
        # A removed rating has no expected value, so it scores as if the far end were expected.
        far_end = np.where(values > scale.at(0.5), scale.minimum, scale.maximum)
        expected = np.where(removed, far_end, scale.clip(proposed))
        reasons = phrase(lambda gone: f"{'Removed' if gone else 'Set'} by {name}.", removed)
        return problem.findings(rows, values, expected, proposed, reasons)
