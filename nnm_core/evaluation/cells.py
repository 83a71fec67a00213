"""One cell of the grid: one cleaning, and every model that is trained on it."""

import hashlib
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from importlib.metadata import version
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from nnm_core.evaluation import cleaning, noise, splits, tuning
from nnm_core.evaluation.metrics import average_precision
from nnm_core.evaluation.trial import Trial, for_many_fits, trial
from nnm_core.findings import Findings
from nnm_core.methods.problem import Problem
from nnm_core.ratings import Floats, Mask, Ratings
from nnm_core.settings import ranges
from nnm_core.settings.commands import MachineSettings
from nnm_core.settings.evaluate import EvaluateSettings
from nnm_core.settings.metric import METRICS
from nnm_core.settings.names import is_built_in

#: The row that shows what the models reach before any noise is planted.
UNPLANTED = "unplanted"
_WITH_RETURNING = ("temporal", "rolling", "given")


class Treatment(NamedTuple):
    """What a method, or one of its controls, made of some ratings."""

    name: str
    values: Floats
    facts: dict[str, float]


@dataclass(frozen=True, eq=False)
class Cell:
    settings: EvaluateSettings
    method: str
    #: One fold, or all of them under `paper`, where they share their cleaning.
    folds: tuple[int, ...]
    #: Tells the cell from others of its method and folds, where a study has several grids.
    label: str = ""
    #: More columns for its rows: the source, the variant and the seed, where there are several.
    columns: Mapping[str, str | int] = field(default_factory=dict)

    @property
    def name(self) -> str:
        name = f"{self.label} {self.method}".strip()
        has_folds = self.settings.protocol in ("kfold", "rolling")
        return f"{name}, fold {self.folds[0] + 1}" if has_folds else name

    def key(self, fingerprint: str) -> str | None:
        """Names this cell's result on these ratings. None if it runs a user's own code."""
        method = self.settings.for_method(self.method)
        names = method.method, method.predictor, *method.models
        if not all(map(is_built_in, names)) or method.metric not in METRICS:
            return None
        left_out = {"methods", "seeds", *MachineSettings.model_fields}
        settings = self.settings.model_dump_json(
            include=set(EvaluateSettings.model_fields) - left_out
        )
        kind = version("nnm"), type(self).__name__
        text = repr((kind, fingerprint, settings, self.method, self.folds))
        return hashlib.sha256(text.encode()).hexdigest()[:32]

    def split(self, ratings: Ratings, fold: int) -> splits.Split:
        return splits.of_protocol(ratings, self.settings, fold)

    def judge(
        self, models: Mapping[str, str], train: Ratings, test: Ratings, raw: Ratings
    ) -> dict[str, Trial]:
        """`models` and the result go by the names in the `model` column."""
        settings, returning = (
            for_many_fits(self.settings),
            self.settings.protocol in _WITH_RETURNING,
        )
        return {name: trial(train, test, m, settings, returning, raw) for name, m in models.items()}

    def run(self, ratings: Ratings, test: Ratings | None = None) -> pd.DataFrame:
        """A row for each fold and model, and for the cell's controls. `test` is a user's own."""
        settings, rows = self.settings, []
        if test is None and settings.protocol != "paper":
            ratings, test = map(ratings.take, self.split(ratings, self.folds[0]))
        tuned = self._tuned(ratings) if settings.tune else {}
        for name, values, facts in self._treatments(ratings):
            models = tuned.get(name) or {model: model for model in settings.models}
            for fold in self.folds:
                parts = self._parts(ratings, values, test, fold)
                for model, result in self.judge(models, *parts).items():
                    row: dict[str, Any] = {"method": str(name), "model": str(model)}
                    if settings.tune:
                        row["tuned"] = str(models[model])
                    rows.append(row | facts | {"fold": fold + 1, "trial": result.to_record()})
        return pd.DataFrame(rows).assign(protocol=settings.protocol)

    def _parts(
        self, raw: Ratings, values: Floats, test: Ratings | None, fold: int
    ) -> tuple[Ratings, Ratings, Ratings]:
        """What to train on, what to test on, and the training ratings as they were."""
        if test is not None:
            return raw.with_values(values), test, raw
        split = self.split(raw, fold)
        train, test = (raw.take(part).with_values(values[part]) for part in split)
        return train, test, raw.take(split.train)

    def _treatments(self, source: Ratings) -> Iterator[Treatment]:
        settings, given = self.settings, source
        if settings.plant:
            seed = settings.seed + self.folds[0]
            given = source.with_values(noise.plant(source, settings.plant, settings.noise, seed))
        # A method that aims at the models takes the first of a range that is still to be tuned.
        aimed = settings.model_copy(
            update={"models": [ranges.expand(m)[0] for m in settings.models]}
        )
        started = time.perf_counter()
        findings = cleaning.correct(Problem(given, aimed.for_method(self.method)))
        facts = {"changed": len(findings.changes), "cleaning": time.perf_counter() - started}

        found = _detection(findings, given.values != source.values) if settings.plant else {}
        yield Treatment(self.method, findings.changes.values(given), facts | found)
        if self.method != "none" and settings.control:
            from nnm_core.evaluation.control import random_edit

            edited = random_edit(given, findings.changes, settings.seed)
            yield Treatment(f"random({self.method})", edited, facts | {"cleaning": 0.0})
        if self.method == "none" and settings.plant:
            yield Treatment(UNPLANTED, source.values, facts)

    def _tuned(self, train: Ratings) -> dict[str, dict[str, str]]:
        """The best of each model for each treatment, on ratings that this cleaning never saw."""
        settings = for_many_fits(self.settings)
        inner, validation = map(train.take, splits.for_validation(train, settings))
        return {
            name: {
                model: tuning.best(model, inner.with_values(values), inner, validation, settings)
                for model in settings.models
            }
            for name, values, _ in self._treatments(inner)
        }


def _detection(findings: Findings, planted: Mask) -> dict[str, float]:
    scores = np.zeros(len(planted))
    scores[findings.scores.rows] = findings.scores.score
    found, changed = int(planted[findings.changes.rows].sum()), len(findings.changes)
    return {
        "noise_precision": found / changed if changed else np.nan,
        "noise_recall": found / max(int(planted.sum()), 1),
        "average_precision": average_precision(planted, scores),
    }
