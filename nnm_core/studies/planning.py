"""From a study's sources and settings to its cells."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import zip_longest
from typing import Any, TypeAlias

import numpy as np

from nnm_core import predictors, runtime
from nnm_core.errors import InputError
from nnm_core.evaluation import given, grid, tuning
from nnm_core.evaluation.trial import for_many_fits, require_judgeable
from nnm_core.ratings import Ratings
from nnm_core.settings.evaluate import EvaluateSettings
from nnm_core.sources import Source, Table

Sources: TypeAlias = Source | Sequence[Source] | Mapping[str, Source]


@dataclass(frozen=True)
class Design:
    sources: list[Source] = field(repr=False)
    #: None, or one for each source.
    tests: list[Source] = field(repr=False)
    #: Those that the user gave to the sources.
    names: list[str]
    settings: EvaluateSettings = field(repr=False)

    @property
    def for_tests(self) -> EvaluateSettings:
        """Test ratings are read like the source, but for what picks or marks the source's rows."""
        return self.settings.model_copy(update=dict.fromkeys(("table", "query", "protect")))


def design(source: Sources, test: Sources | None, settings: EvaluateSettings) -> Design:
    """Refuse all that can be refused before a source is read."""
    sources, tests = _listed(source), [] if test is None else _listed(test)
    if not sources:
        raise InputError("Name at least one source.")
    if isinstance(source, Mapping) and isinstance(test, Mapping):
        tests = [test[name] for name in source if name in test]
    if tests and len(tests) != len(sources):
        raise InputError(f"Give one --test for each source: {len(sources)}, not {len(tests)}.")
    if tests and "protocol" not in settings.model_fields_set:
        settings = settings.model_copy(update={"protocol": "given"})
    for variant in settings.variants().values():
        if tests and variant.protocol != "given":
            raise InputError("--test is a split of your own. Leave out --protocol.")
        if variant.protocol == "given" and not tests:
            raise InputError("The given protocol needs test ratings. Name them with --test.")
        require_judgeable(variant, _models(variant))
        for method in variant.methods:
            predictors.build(variant.for_method(method).predictor)
    names = [str(name) for name in source] if isinstance(source, Mapping) else []
    return Design(sources, tests, names, settings)


@runtime.stage
def plan(tables: Sequence[Table], tests: Sequence[Table], design: Design) -> list[grid.Plan]:
    """One plan for each source and each variant of the settings."""
    plans, names = [], design.names or _short_names([each.name for each in tables])
    for name, table, test in zip_longest(names, tables, tests):
        columns = {"source": name} if len(tables) > 1 else {}
        try:
            plans += _of_source(table, test, design, columns)
        except InputError as error:
            raise InputError(f"{name}: {error}" if columns else str(error)) from None
    return plans


def _of_source(
    table: Table, test_table: Table | None, design: Design, of_source: dict[str, str]
) -> list[grid.Plan]:
    everyone, test, fingerprint, warnings = table.arrays(), None, table.fingerprint, list[str]()
    if test_table is not None:
        everyone, test = given.in_shared_codes(everyone, test_table.arrays())
        test, warnings = _usable(everyone, test, test_table.name)
        fingerprint += test_table.fingerprint
    grids = []
    for variant, settings in design.settings.variants().items():
        ratings, tested = grid.active_users(everyone, settings.min_ratings), test
        if test is not None and settings.min_ratings > 1:
            tested = test.take(np.isin(test.users, ratings.users))
        for model in _models(settings):
            predictors.build(model, engine=for_many_fits(settings).engine).require_room(ratings)
        cells = []
        for seed in settings.seeds or [settings.seed]:
            columns: dict[str, Any] = of_source | ({"variant": variant} if variant else {})
            label = " ".join(columns.values())
            if settings.seeds:
                columns, label = columns | {"seed": seed}, f"{label} seed {seed}"
            seeded = grid.cells(ratings, settings.model_copy(update={"seed": seed}), label)
            cells += [replace(cell, columns=columns) for cell in seeded]
        grids.append(grid.Plan(ratings, cells, fingerprint, tested, warnings))
    return grids


def _usable(train: Ratings, test: Ratings, name: str) -> tuple[Ratings, list[str]]:
    leaked, warnings = given.also_in(train, test), []
    if leaked.all():
        raise InputError("Every test rating's pair is in the training ratings too. Check --test.")
    if leaked.any():
        warnings.append(
            f"Ratings of {name} left out, since training has their pair: {leaked.sum():,}."
        )
    if outside := np.count_nonzero(train.scale.clip(test.values) != test.values):
        warnings.append(
            f"Ratings of {name} outside the source's scale ({train.scale}): {outside:,}."
        )
    return test.take(~leaked), warnings


def _models(settings: EvaluateSettings) -> list[str]:
    """All that will be fitted."""
    if settings.tune:
        return [each for model in settings.models for each in tuning.candidates(model)]
    return settings.models


def _listed(sources: Sources) -> list[Source]:
    if isinstance(sources, Mapping):
        return list(sources.values())
    return list(sources) if isinstance(sources, list | tuple) else [sources]


def _short_names(names: list[str]) -> list[str]:
    """Without the folders that all share; by its folder where each has one; numbered if alike."""
    paths = [name.rstrip("/").split("/") for name in names]
    while all(len(path) > 1 and path[0] == paths[0][0] for path in paths):
        paths = [path[1:] for path in paths]
    folders = {path[0] for path in paths if len(path) > 1 and path[0].strip(".~")}
    is_one_each = len(folders) == len(paths) and ":" not in "".join(folders)
    short = [path[0] if is_one_each else "/".join(path) for path in paths]
    return [f"{name} {n}" if short.count(name) > 1 else name for n, name in enumerate(short, 1)]
