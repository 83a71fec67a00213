"""One cell of the grid: one cleaning, and every model that is trained on it."""

import hashlib
import time
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd

from nnm_core.evaluation import cleaning, noise, splits
from nnm_core.evaluation.metrics import average_precision
from nnm_core.evaluation.trial import Trial, for_many_fits, trial
from nnm_core.findings import Findings
from nnm_core.methods.problem import Problem
from nnm_core.ratings import Mask, Ratings
from nnm_core.settings.commands import EvaluateSettings, MachineSettings
from nnm_core.settings.names import is_built_in

#: The row that shows what the models reach before any noise is planted.
UNPLANTED = "unplanted"


def control_of(method: str) -> str:
    return f"random({method})"


@dataclass(frozen=True)
class Cell:
    settings: EvaluateSettings
    method: str
    #: One fold, or all of them under `paper`, where they share their cleaning.
    folds: tuple[int, ...]
    #: Tells the cell from others of its method and folds, where a study has several grids.
    label: str = ""

    @property
    def name(self) -> str:
        name = f"{self.label} {self.method}".strip()
        return f"{name}, fold {self.folds[0] + 1}" if self.settings.protocol == "kfold" else name

    def key(self, fingerprint: str) -> str | None:
        """Names this cell's result on these ratings. None if it runs a user's own code."""
        method = self.settings.for_method(self.method)
        if not all(map(is_built_in, (method.method, method.predictor, *self.settings.models))):
            return None
        settings = self.settings.model_dump_json(
            include=set(EvaluateSettings.model_fields) - {"methods", *MachineSettings.model_fields}
        )
        kind = version("nnm"), type(self).__name__
        text = repr((kind, fingerprint, settings, self.method, self.folds))
        return hashlib.sha256(text.encode()).hexdigest()[:32]

    def tested(self, ratings: Ratings, fold: int) -> Mask:
        return held_out(ratings, self.settings, fold)

    def judge(self, train: Ratings, test: Ratings) -> dict[str, Trial]:
        """The keys become the `model` column."""
        settings = for_many_fits(self.settings)
        return {model: trial(train, test, model, settings) for model in settings.models}

    def run(self, ratings: Ratings) -> pd.DataFrame:
        """A row for each fold and model, and for the cell's controls."""
        settings, paper = self.settings, self.settings.protocol == "paper"
        held = {fold: self.tested(ratings, fold) for fold in self.folds}
        source = ratings if paper else ratings.take(~held[self.folds[0]])
        given = source
        if settings.plant:
            seed = settings.seed + self.folds[0]
            given = source.with_values(noise.plant(source, settings.plant, settings.noise, seed))

        started = time.perf_counter()
        findings = cleaning.correct(Problem(given, settings.for_method(self.method)))
        seconds = time.perf_counter() - started

        changes = findings.changes
        facts = {"changed": len(changes), "cleaning": seconds}
        found = _detection(findings, given.values != source.values) if settings.plant else {}
        variants = {self.method: (changes.values(given), facts | found)}
        if self.method != "none" and settings.control:
            edited = noise.random_edit(given, changes, settings.seed).values(given)
            variants[control_of(self.method)] = edited, facts | {"cleaning": 0.0}
        if self.method == "none" and settings.plant:
            variants[UNPLANTED] = source.values, facts

        rows: list[dict[str, Any]] = []
        for name, (values, about) in variants.items():
            for fold, tested in held.items():
                if paper:
                    train, test = (given.take(m).with_values(values[m]) for m in (~tested, tested))
                else:
                    train, test = given.with_values(values), ratings.take(tested)
                for model, result in self.judge(train, test).items():
                    where = {"method": str(name), "model": str(model), "fold": fold + 1}
                    rows.append(where | about | {"trial": result.to_record()})
        return pd.DataFrame(rows).assign(protocol=settings.protocol)


def held_out(ratings: Ratings, settings: EvaluateSettings, fold: int) -> Mask:
    if settings.protocol == "temporal":
        return splits.newest(ratings, settings.test_share)
    if settings.protocol == "holdout":
        return splits.at_random(len(ratings), settings.test_share, settings.seed)
    return splits.fold(len(ratings), fold, settings.folds, settings.seed)


def _detection(findings: Findings, planted: Mask) -> dict[str, float]:
    scores = np.zeros(len(planted))
    scores[findings.scores.rows] = findings.scores.score
    found, changed = int(planted[findings.changes.rows].sum()), len(findings.changes)
    return {
        "noise_precision": found / changed if changed else np.nan,
        "noise_recall": found / max(int(planted.sum()), 1),
        "average_precision": average_precision(planted, scores),
    }
