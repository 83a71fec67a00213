"""The names of methods and predictors, and the options that follow them after a colon."""

import ast
import pkgutil
import sys
from collections.abc import Container, Mapping
from itertools import count
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import WrapValidator

from nnm_core.errors import InputError
from nnm_core.settings.base import hint

# Import paths rather than objects, so that a name is checked without loading numba or pandas.
METHODS = {
    "auto": "nnm_core.methods.bayes:BayesMethod",
    "bayes": "nnm_core.methods.bayes:BayesMethod",
    "yera": "nnm_core.methods.yera:Yera",
    "fuzzy": "nnm_core.methods.fuzzy:Fuzzy",
    "luo": "nnm_core.methods.luo:Luo",
    "bag": "nnm_core.methods.bag:Bag",
    "omahony": "nnm_core.methods.omahony:Omahony",
    "none": "nnm_core.methods.none:NoCleaning",
}
PREDICTORS = {
    "als": "nnm_core.predictors.als:Als",
    "baseline": "nnm_core.predictors.baseline:Baseline",
    "bayes": "nnm_core.predictors.bayes:Bayes",
    "co-clustering": "nnm_core.predictors.co_clustering:CoClustering",
    "consisrec": "nnm_core.predictors.consisrec:ConsisRec",
    "ease": "nnm_core.predictors.ease:Ease",
    "knn-baseline": "nnm_core.predictors.knn:KnnBaseline",
    "knn-basic": "nnm_core.predictors.knn:KnnBasic",
    "knn-means": "nnm_core.predictors.knn:KnnMeans",
    "mf": "nnm_core.predictors.svd:Mf",
    "nmf": "nnm_core.predictors.nmf:Nmf",
    "normal": "nnm_core.predictors.normal:Normal",
    "pcc": "nnm_core.predictors.pcc:Pcc",
    "popular": "nnm_core.predictors.interactions:Popular",
    "resnick": "nnm_core.predictors.knn:Resnick",
    "slope-one": "nnm_core.predictors.slope_one:SlopeOne",
    "svd": "nnm_core.predictors.svd:Svd",
    "svdpp": "nnm_core.predictors.svd:SvdPlusPlus",
}


class Supplied(str):
    """The name of a function or a Surprise algorithm that was passed in Python, and the object."""

    target: Any

    @classmethod
    def of(cls, target: Any, taken: Container[str] = ()) -> Self:
        """Named after its function or class, with a number where that name is in use."""
        plain = getattr(target, "__name__", type(target).__name__)
        names = (plain if number == 1 else f"{plain} {number}" for number in count(1))
        name = cls(next(n for n in names if n not in taken and n not in METHODS | PREDICTORS))
        name.target = target
        return name


def distinct(names: list[str]) -> list[str]:
    """Drop repeated names, but keep different objects that share one."""
    kept: list[str] = []
    for name in names:
        kept.append(Supplied.of(name.target, kept) if isinstance(name, Supplied) else name)
    return list(dict.fromkeys(kept))


def split(spec: str) -> tuple[str, dict[str, str]]:
    """`"knn-means:k=60"` as `("knn-means", {"k": "60"})`.

    Options after a nested name stay with it: in `yera:mode=seq,predictor=knn-means:k=5,
    similarity=cosine` the predictor gets both `k` and `similarity`.
    """
    name, _, rest = spec.partition(":")
    options: dict[str, str] = {}
    parts = rest.split(",") if rest else []
    for position, part in enumerate(parts):
        key, equals, value = (text.strip() for text in part.partition("="))
        if not equals:
            raise InputError(
                f"{part!r} in {spec!r} is not an option. Write name:key=value,key=value, "
                "and an import path with dots."
            )
        if key == "predictor" and ":" in value:
            options[key] = ",".join([value, *parts[position + 1 :]])
            break
        options[key.replace("-", "_")] = value
    return name.strip(), options


def literal(text: str) -> Any:
    """An option for a user's own code: a number or a truth value where it reads as one."""
    try:
        return ast.literal_eval({"true": "True", "false": "False"}.get(text, text))
    except (ValueError, SyntaxError):
        return text


def is_built_in(spec: str) -> bool:
    return split(spec)[0] in METHODS | PREDICTORS


def resolve(spec: str, registry: Mapping[str, str]) -> Any:
    """The function, class or instance that a name stands for."""
    if isinstance(spec, Supplied):
        return spec.target
    name = split(spec)[0]
    if name in registry:
        return pkgutil.resolve_name(registry[name])
    # A console script, unlike `python`, does not look for modules in the working folder.
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    try:
        return pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"Cannot import {name!r}: {error}.") from None


def _one_of(kind: str, registry: Mapping[str, str]) -> WrapValidator:
    def validate(value: Any, as_text: Any) -> str:
        if isinstance(value, Supplied):
            return value
        if callable(value) or hasattr(value, "fit"):
            return Supplied.of(value)
        spec: str = as_text(value)
        name = split(spec)[0]
        if name not in registry and "." not in name:
            raise InputError(f"Unknown {kind} {name!r}. {hint(name, registry)}")
        return spec

    return WrapValidator(validate)


MethodName = Annotated[str, _one_of("method", METHODS)]
PredictorName = Annotated[str, _one_of("predictor", PREDICTORS)]
