"""The settings of `nnm evaluate` and `nnm reproduce`."""

import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import product
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from nnm_core.errors import InputError
from nnm_core.settings import ranges
from nnm_core.settings.base import hint, parse
from nnm_core.settings.commands import FlowSettings, MachineKeywords, MachineSettings
from nnm_core.settings.method import Engine, MethodKeywords, MethodOptions, SharedOptions
from nnm_core.settings.names import METHODS, MethodName, PredictorName, Supplied, distinct, split
from nnm_core.settings.source import SourceKeywords, SourceSettings

Protocol = Literal["kfold", "holdout", "temporal", "rolling", "given", "paper"]
NoiseKind = Literal["mixed", "random", "slip", "bad-day"]
TEST = "Test on these ratings and train on all of the source. One for each source."
Seed = Annotated[int, Field(ge=0, lt=2**32)]

# Each value of one of these needs a baseline of its own. A method's options share theirs.
_OF_THE_GRID = (
    *("protocol", "folds", "test_share", "min_ratings", "plant", "noise", "tune"),
    *("metric", "engine"),
)
_OF_METHODS = [
    name for name in MethodOptions.model_fields if name not in SharedOptions.model_fields
]


class EvaluateSettings(MachineSettings, SourceSettings, MethodOptions):
    """The keywords of `nnm.evaluate`."""

    methods: list[MethodName] = Field(default=["yera", "luo", "bag", "bayes"])
    """The methods to compare with `none`. Options follow a colon: yera:mode=seq."""
    protocol: Protocol = "kfold"
    """How ratings are split. `given` is --test's. `paper` cleans the test ratings too, which
    overstates the gain."""
    folds: int = Field(default=5, ge=2, le=100)
    """kfold and paper: the number of folds."""
    test_share: float = Field(default=0.2, gt=0, lt=1)
    """holdout and temporal: the share of ratings to test on."""
    min_ratings: int = Field(default=1, ge=1)
    """Keep only the users with this many ratings."""
    plant: float = Field(default=0, ge=0, lt=1)
    """Corrupt this share of the training ratings, and measure how well each method finds them."""
    noise: NoiseKind = "mixed"
    """What is planted: random values, one-step slips, a user's bad day, or a third of each."""
    control: bool = False
    """Also judge, beside each method, the same changes made to random ratings."""
    seeds: list[Seed] = Field(default=[])
    """Repeat everything with each of these seeds, such as 0,1,2 or 0..4, and pool the results."""
    vary: list[str] = Field(default=[])
    """Try several values of an option: budget=0.05,0.1 or plant=0.1..0.3..0.1."""
    tune: bool = False
    """Choose each model's options on validation ratings, for the raw and each cleaned table."""

    @field_validator("methods", mode="before")
    @classmethod
    def _with_each_value(cls, value: Any) -> Any:
        methods = [value] if isinstance(value, str) or callable(value) else value
        if not isinstance(methods, list | tuple):
            return methods
        return [one for m in methods for one in (ranges.expand(m) if isinstance(m, str) else [m])]

    _distinct_methods = field_validator("methods")(distinct)

    @field_validator("seeds", mode="before")
    @classmethod
    def _as_seeds(cls, value: Any) -> Any:
        return list(dict.fromkeys(_listed(value)))

    @field_validator("vary", mode="before")
    @classmethod
    def _as_texts(cls, value: Any) -> Any:
        if isinstance(value, Mapping):
            return [f"{name}={'|'.join(_listed(each))}" for name, each in value.items()]
        return [value] if isinstance(value, str) else value

    @model_validator(mode="after")
    def _options_are_valid(self) -> Self:
        if self.seeds and self.seed:
            raise InputError("Give --seed or --seeds, not both.")
        if self.vary:
            self.variants()
            return self
        self.require_used_by(self.methods or ["none"])
        if self.protocol == "paper" and (self.plant or self.tune):
            flag = "--plant" if self.plant else "--tune"
            raise InputError(f"{flag} needs untouched test ratings. Use another --protocol.")
        return self

    def variants(self) -> dict[str, "EvaluateSettings"]:
        """Settings without ranges, each under its values of the grid's options that vary."""
        varied, methods = _varied(self.vary), self.methods
        for name in [name for name in varied if name in _OF_METHODS]:
            methods = self._spread(methods, name, varied.pop(name))
        ranges.require_few(math.prod(map(len, varied.values())), "--vary")
        given = self.model_fields_set & set(EvaluateSettings.model_fields) - {"vary"}
        shared = {name: getattr(self, name) for name in given} | {"methods": methods}
        variants = {}
        for values in product(*varied.values()):
            chosen = dict(zip(varied, values, strict=True))
            one = parse(EvaluateSettings, shared | chosen)
            if not one.tune:
                models = distinct([each for m in one.models for each in ranges.expand(m)])
                one = one.model_copy(update={"models": models})
            variants[",".join(map("=".join, chosen.items()))] = one
        return variants

    def _spread(self, methods: list[str], option: str, values: list[str]) -> list[str]:
        """Each built-in method that uses `option`, and leaves it open, once for each value."""
        spread: list[str] = []
        for method in methods:
            is_open = not isinstance(method, Supplied) and option not in split(method)[1]
            is_open = is_open and split(method)[0] in METHODS.keys() - {"none"}
            if is_open and option in self.for_method(method).used_options():
                spread += [ranges.with_option(method, option, value) for value in values]
            else:
                spread.append(method)
        if spread == methods:
            raise InputError(f"--vary {option} would have no effect on {', '.join(methods)}.")
        ranges.require_few(len(spread), "--vary")
        return spread


class EvaluateKeywords(MachineKeywords, SourceKeywords, MethodKeywords, total=False):
    methods: str | Callable[..., Any] | Sequence[str | Callable[..., Any]]
    protocol: Protocol
    folds: int
    test_share: float
    min_ratings: int
    plant: float
    noise: NoiseKind
    control: bool
    seeds: str | Iterable[int]
    vary: str | Sequence[str] | Mapping[str, Iterable[object]]
    tune: bool


class EvaluateJobSettings(FlowSettings, EvaluateSettings):
    """The flags of `nnm evaluate`."""


class ReproduceSettings(FlowSettings, MachineSettings, SourceSettings):
    """The flags of `nnm reproduce`."""

    models: list[PredictorName] | None = None
    """Run only these of the paper's models."""
    engine: Engine = "auto"
    """What fits the models: Surprise's classes, or nnm's kernels."""
    seed: Seed = 0
    """The same source, settings and seed give the same result."""


def _listed(value: Any) -> list[str]:
    """Values as they are typed or passed: one, several, or a range."""
    parts = value if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    parts = ["/".join(map(str, part)) if isinstance(part, tuple) else part for part in parts]
    # A comma after a model's name is part of that model's options.
    texts = [text if ":" in text else text.replace(",", "|") for text in map(str, parts)]
    return [each for text in texts for each in ranges.values(text)]


def _varied(texts: list[str]) -> dict[str, list[str]]:
    varied: dict[str, list[str]] = {}
    for text in texts:
        if not (found := re.fullmatch(r"\s*([\w-]+)\s*=(.+)", text)):
            raise InputError(
                f"--vary takes an option and its values, as in budget=0.05,0.1: {text}"
            )
        name, known = found[1].replace("-", "_"), [*_OF_THE_GRID, *_OF_METHODS]
        if name not in known:
            raise InputError(
                f"--vary has no option {name!r}. {hint(name, known)} Seeds go in --seeds, and a "
                "model's values after its name: svd:n_factors=20..100..40."
            )
        varied[name] = list(dict.fromkeys(varied.get(name, []) + _listed(found[2])))
    return varied
