"""What every method offers: three stages, and its reasons for leaving a rating alone."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Generic, TypeVar

from nnm_core.findings import Findings
from nnm_core.methods.problem import Problem
from nnm_core.scale import Scale
from nnm_core.settings.method import MethodSettings

Classified = TypeVar("Classified")
Expected = TypeVar("Expected")


@dataclass(frozen=True)
class UnchangedRating:
    """What a stored run knows about a rating that it did not change."""

    value: float
    #: None where the method did not examine the rating.
    expected: float | None
    user_class: str | None
    item_class: str | None
    scale: Scale
    settings: MethodSettings


class Method(ABC, Generic[Classified, Expected]):
    @abstractmethod
    def classify(self, problem: Problem) -> Classified:
        """Which ratings may be noise."""

    @abstractmethod
    def repredict(self, problem: Problem, classified: Classified) -> Expected:
        """What those ratings are expected to be."""

    @abstractmethod
    def correct(self, problem: Problem, classified: Classified, expected: Expected) -> Findings:
        """Which of them change, to what, and why."""

    def why_unchanged(self, rating: UnchangedRating) -> str:
        if rating.expected is None:
            return f"{rating.settings.method} did not propose another value for it."
        if rating.settings.snaps:
            return "It was examined, but its corrected value rounds to the rating itself."
        return "It was examined, but its corrected value came out the same as the rating."
