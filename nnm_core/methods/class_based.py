"""What yera, luo and bag share: they examine the ratings that clash with a class."""

from nnm_core.methods import classes
from nnm_core.methods.classes import Candidates
from nnm_core.methods.problem import Problem
from nnm_core.methods.protocol import Method, UnchangedRating
from nnm_core.ratings import Floats


class ClassBased(Method[Candidates, Floats]):
    def classify(self, problem: Problem) -> Candidates:
        classes.require_classes(problem.settings, problem.scale)
        return classes.candidates(problem.data, problem.rule, problem.profiles)

    def why_unchanged(self, rating: UnchangedRating) -> str:
        user, item = rating.user_class, rating.item_class
        if rating.expected is not None:
            return super().why_unchanged(rating)
        if rating.settings.mode != "batch":
            return "It was not a candidate at any step, by the classes as they stood at that step."
        if user is None or item is None:
            return f"It is not a candidate: the {'user' if user is None else 'item'} has no class."
        if user != item:
            return f"It is not a candidate: the user's class ({user}) is not the item's ({item})."
        return f"It is not a candidate: it is {user}, like the user and the item."
