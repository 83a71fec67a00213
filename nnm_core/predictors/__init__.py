"""Recommenders behind one protocol: they re-predict noisy ratings, and they judge a cleaning."""

from typing import Literal

from nnm_core.predictors.protocol import Predictor as Predictor
from nnm_core.settings.base import parse
from nnm_core.settings.names import PREDICTORS, Supplied, resolve, split

Engine = Literal["auto", "surprise", "compiled"]


def build(spec: str, seed: int = 0, engine: Engine = "compiled") -> Predictor:
    """An unfitted predictor from a name such as `knn-means:k=60`, or from an import path."""
    target = resolve(spec, PREDICTORS)
    options = {} if isinstance(spec, Supplied) else split(spec)[1]
    if isinstance(target, type) and issubclass(target, Predictor):
        compiled = target(parse(target.options_type, options, spec), seed)
        if engine == "compiled" or compiled.surprise_class is None:
            return compiled

        from nnm_core.predictors.surprise import SurpriseEngine

        if engine == "surprise" or compiled.quick_in_surprise:
            return SurpriseEngine(compiled, always=engine == "surprise")
        return compiled

    from nnm_core.predictors.surprise import SurpriseAdapter

    return SurpriseAdapter.of(spec, target, options, seed)


def for_many_fits(engine: Engine) -> Engine:
    """The engine for a loop that fits again and again, where Surprise is never quick."""
    return "surprise" if engine == "surprise" else "compiled"
