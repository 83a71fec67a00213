"""The options of each method, and the settings that all methods share."""

import inspect
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from nnm_core.errors import InputError
from nnm_core.settings.base import Settings, Share, hint, parse
from nnm_core.settings.metric import MetricName
from nnm_core.settings.names import (
    METHODS,
    MethodName,
    PredictorName,
    Supplied,
    distinct,
    resolve,
    split,
)
from nnm_core.settings.timing import TimingKeywords, TimingOptions

Engine = Literal["auto", "surprise", "compiled"]


class SnapOptions(Settings):
    snap: bool | None = None
    """Keep corrected values on the scale's steps. On by default for bayes and auto."""


#: The strengths that auto tries. The first is the default of bayes.
STRENGTHS = (0.5, 0.75)


class RepairOptions(SnapOptions):
    budget: Share = 0.1
    """bayes and auto: the largest share of ratings that may change."""
    strength: Share | None = None
    """bayes and auto: how far a rating moves towards its expected value. By default 0.5 for bayes,
    and auto tries 0.75 too."""


class ClassOptions(SnapOptions, TimingOptions):
    thresholds: tuple[float, float] | None = None
    """yera, luo and bag: the cuts between low, medium and high. From the scale by default."""

    @field_validator("thresholds", mode="before")
    @classmethod
    def _from_text(cls, value: Any) -> Any:
        return value.split("/") if isinstance(value, str) else value

    @field_validator("thresholds")
    @classmethod
    def _in_order(cls, cuts: tuple[float, float] | None) -> tuple[float, float] | None:
        if cuts and cuts[0] > cuts[1]:
            raise InputError(f"Give the lower threshold first: {cuts[1]:g} {cuts[0]:g}.")
        return cuts


class RepredictionOptions(SnapOptions, TimingOptions):
    predictor: PredictorName = "resnick"
    """yera, fuzzy and omahony: the model that re-predicts ratings."""


class YeraOptions(ClassOptions, RepredictionOptions):
    delta: float | None = Field(default=None, ge=0)
    """yera: replace a candidate that is more than this from its prediction."""
    rules: int | None = None
    """yera: 2015 for the rules as first published. By default 2024: Baldán's restatement."""
    cuts: Literal["fixed", "user", "item"] = "fixed"
    """yera: class a rating by its user's or item's own mean and deviation. Implies rules 2015."""

    @field_validator("rules")
    @classmethod
    def _published(cls, year: int | None) -> int | None:
        if year not in (None, 2015, 2024):
            raise InputError(f"yera has the rules of 2015 and of 2024, and none of {year}.")
        return year

    @property
    def follows_2015(self) -> bool:
        return self.rules == 2015 or self.cuts != "fixed"


class FuzzyOptions(RepredictionOptions):
    group: list[str] | None = Field(default=None, min_length=1)
    """fuzzy: the ids of a group's users, whose ratings then get a second pass of their own."""

    @field_validator("group", mode="before")
    @classmethod
    def _as_spelled(cls, users: Any) -> Any:
        if users is None:
            return None
        many = isinstance(users, Iterable) and not isinstance(users, str)
        return sorted({str(user) for user in (users if many else [users])})


class OmahonyOptions(RepredictionOptions):
    threshold: Share = 0.4
    """omahony: remove a rating that is more than this share of the range from its prediction."""


class OwnFunctionOptions(SnapOptions, TimingOptions):
    """What nnm does around a user's own function."""


OPTIONS: dict[str, type[Settings]] = {
    "auto": RepairOptions,
    "bayes": RepairOptions,
    "yera": YeraOptions,
    "fuzzy": FuzzyOptions,
    "luo": ClassOptions,
    "bag": ClassOptions,
    "omahony": OmahonyOptions,
    "none": TimingOptions,
}


class SharedOptions(Settings):
    models: list[PredictorName] = Field(default=["svd", "knn-means"], min_length=1)
    """The recommenders that cleaning is judged by."""
    metric: MetricName = "rmse"
    """What gains, verdicts and auto go by: rmse, mae, top-ndcg, top-recall, or your function."""
    engine: Engine = "auto"
    """What fits the models: Surprise's classes, nnm's kernels, or Surprise where that is quick."""
    seed: int = Field(default=0, ge=0, lt=2**32)
    """The same source, settings and seed give the same result."""

    @field_validator("models", mode="before")
    @classmethod
    def _as_list(cls, value: Any) -> Any:
        return [value] if isinstance(value, str) or hasattr(value, "fit") else value

    _distinct_models = field_validator("models")(distinct)


class MethodOptions(YeraOptions, FuzzyOptions, OmahonyOptions, RepairOptions, SharedOptions):
    """The options of all methods together. Each can also follow a method's name after a colon."""

    def for_method(self, spec: str) -> "MethodSettings":
        """These options for one method, overridden by those after its colon."""
        name, options = (spec, {}) if isinstance(spec, Supplied) else split(spec)
        extra = {} if name in METHODS else _for_own_function(name, options)
        ours = {key: value for key, value in options.items() if key not in extra}
        if unknown := sorted(set(ours) - set(MethodOptions.model_fields)):
            known = [*_options_of(name), *SharedOptions.model_fields]
            raise InputError(f"Unknown setting {unknown[0]!r} of {spec}. {hint(unknown[0], known)}")
        values = {key: getattr(self, key) for key in MethodOptions.model_fields}
        method = parse(MethodSettings, values | ours | {"method": name, "extra": extra}, spec)
        _refuse(set(ours) - method.used_options(), [method])
        return method

    def unused_options(self, methods: Collection["MethodSettings"]) -> set[str]:
        """The options that were given, and that none of `methods` would use."""
        given = self.model_fields_set & set(MethodOptions.model_fields)
        used = {name for method in methods for name in method.used_options()}
        return {name for name in given - used if getattr(self, name) is not None}

    def require_used_by(self, specs: Collection[str]) -> None:
        methods = [self.for_method(spec) for spec in specs]
        _refuse(self.unused_options(methods), methods)


class MethodKeywords(TimingKeywords, total=False):
    snap: bool | None
    budget: float
    strength: float | None
    thresholds: tuple[float, float] | None
    predictor: str | object
    delta: float | None
    rules: int | None
    cuts: Literal["fixed", "user", "item"]
    group: Iterable[object] | None
    threshold: float
    models: str | object
    metric: str | Callable[..., Any]
    engine: Engine
    seed: int


class MethodSettings(MethodOptions):
    """One method, with a value for every option."""

    method: MethodName
    #: The keywords of a user's own function, as they were written.
    extra: dict[str, str] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _can_run_in_this_mode(self) -> Self:
        if self.mode != "batch" and "mode" not in _options_of(self.method):
            timed = [name for name in OPTIONS if "mode" in _options_of(name) and name != "none"]
            raise InputError(
                f"{self.method} cleans the whole table at once, so it has no {self.mode} mode. "
                f"Use --mode batch, or one of {', '.join(timed)}."
            )
        return self

    @model_validator(mode="after")
    def _cuts_agree(self) -> Self:
        if (
            self.method == "yera"
            and self.cuts != "fixed"
            and (self.thresholds or self.rules == 2024)
        ):
            raise InputError(
                f"yera:cuts={self.cuts} follows the rules of 2015, with thresholds of its own. "
                f"Leave out {'thresholds' if self.thresholds else 'rules'}."
            )
        return self

    @property
    def aims_at_models(self) -> bool:
        return OPTIONS.get(self.method) is RepairOptions

    @property
    def snaps(self) -> bool:
        return self.aims_at_models if self.snap is None else self.snap

    def used_options(self) -> set[str]:
        own = set(_options_of(self.method)) - self.idle_timing_options()
        return own | {"mode", *SharedOptions.model_fields}

    def in_force(self) -> dict[str, Any]:
        """The method and the options that it uses, as JSON values."""
        names = {"method", *self.used_options()}
        return self.model_dump(mode="json", include=names | {"extra"} if self.extra else names)

    def fitted_models(self) -> list[str]:
        """The models that the method itself fits."""
        if "predictor" in self.used_options():
            return [self.predictor]
        return self.models if self.aims_at_models else []


def _options_of(method: str) -> Collection[str]:
    return OPTIONS.get(method, OwnFunctionOptions).model_fields


def _for_own_function(name: str, options: Mapping[str, str]) -> dict[str, str]:
    """The options that go to a user's function: those that it names, and all that are not ours."""
    function = resolve(name, METHODS)
    if not callable(function):
        raise InputError(f"The method {name} is not a function.")
    signature = inspect.signature(function)
    ours = set(OwnFunctionOptions.model_fields) - set(signature.parameters)
    extra = {key: value for key, value in options.items() if key not in ours}
    try:
        signature.bind("ratings", **extra)
    except TypeError as error:
        raise InputError(f"The method {name}{signature} cannot be called: {error}.") from None
    return extra


def _refuse(unused: Collection[str], methods: Collection[MethodSettings]) -> None:
    if not unused:
        return
    option, chosen = min(unused), " or ".join(dict.fromkeys(each.method for each in methods))
    if option in TimingOptions.model_fields:
        owners = "--mode seq-p" if option == "last" else "--mode seq and seq-p"
    else:
        owners = ", ".join(name for name in OPTIONS if option in _options_of(name))
    raise InputError(
        f"--{option.replace('_', '-')} would have no effect on {chosen or 'none'}: it is an option "
        f"of {owners}. Leave it out."
    )
