"""Recommenders behind one protocol: they re-predict noisy ratings, and they judge a cleaning."""

import sys
from typing import Any, NamedTuple

from nnm_core.predictors.fitted import FittedModel
from nnm_core.predictors.protocol import Predictor
from nnm_core.settings.base import parse
from nnm_core.settings.method import Engine
from nnm_core.settings.names import PREDICTORS, Supplied, resolve, split

__all__ = ["Engine", "FittedModel", "Predictor", "Recipe", "build", "for_many_fits"]


class Recipe(NamedTuple):
    """What an object from `nnm.predictor` was made of. What it leaves open, the run decides."""

    spec: str
    seed: int | None
    engine: Engine


def build(spec: str, seed: int = 0, engine: Engine = "compiled") -> Predictor:
    """An unfitted predictor from a name such as `knn-means:k=60`, an import path or an object."""
    target = resolve(spec, PREDICTORS)
    if isinstance(recipe := getattr(target, "recipe", None), Recipe):
        seed = seed if recipe.seed is None else recipe.seed
        return build(recipe.spec, seed, engine if recipe.engine == "auto" else recipe.engine)
    options = {} if isinstance(spec, Supplied) else split(spec)[1]
    if isinstance(target, type) and issubclass(target, Predictor):
        predictor = target(parse(target.options_type, options, spec), seed)
        predictor.name = str(spec)
        if engine == "surprise" or (engine == "auto" and predictor.quick_in_surprise):
            from nnm_core.predictors.engine import in_surprise

            return in_surprise(predictor, always=engine == "surprise")
        return predictor
    predictor = _adapted(spec, target, options, seed)
    predictor.name = str(spec)
    return predictor


def for_many_fits(engine: Engine) -> Engine:
    """The engine for a loop that fits again and again, where Surprise is never quick."""
    return "surprise" if engine == "surprise" else "compiled"


def _adapted(spec: str, target: Any, options: dict[str, str], seed: int) -> Predictor:
    from nnm_core.predictors.own import OwnModel, instance_of

    model = instance_of(spec, target, options)
    if "surprise" in sys.modules and isinstance(model, sys.modules["surprise"].AlgoBase):
        from nnm_core.predictors.surprise import SurpriseAdapter

        return SurpriseAdapter(model, seed)
    return OwnModel(model, seed)
