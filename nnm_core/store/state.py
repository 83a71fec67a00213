"""What a time-aware run leaves for the next, and how its rows are found again in a new source."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from nnm_core.database import read_table
from nnm_core.errors import InputError, StoreError
from nnm_core.pipeline.steps import Earlier
from nnm_core.ratings import THREAD_ROWS, Ratings
from nnm_core.runtime import in_threads
from nnm_core.scale import Scale
from nnm_core.sequential.replay import State
from nnm_core.settings.method import MethodSettings
from nnm_core.sources.values import as_text
from nnm_core.store.files import read_column, write_table
from nnm_core.store.manifest import Manifest

Keys = NDArray[np.uint64]
_TABLES = {"entries": "state-entries", "before_last_step": "state-undo", "late": "state-late"}
_KEYS = "state-keys"


def write(state: State, keys: Keys, run: Path) -> None:
    tables = {_KEYS: pa.table({"key": keys})} | {
        name: pa.Table.from_pandas(getattr(state, field), preserve_index=False)
        for field, name in _TABLES.items()
    }
    list(in_threads(lambda name: write_table(tables[name], run / f"{name}.parquet"), tables))


def read(run: Path, manifest: Manifest, keys: Keys) -> Earlier:
    """The stored state, with its rows renumbered to those of the source that has these `keys`."""
    assert manifest.position
    try:
        old_keys = read_column(run / f"{_KEYS}.parquet", np.uint64)
        names = {**_TABLES, "metrics": "metrics"}
        found = {
            key: read_table(run / f"{name}.parquet").to_pandas(split_blocks=True)
            for key, name in names.items()
        }
    except (OSError, pa.ArrowException) as error:
        raise StoreError(
            f"The state in {run} is missing or damaged ({error}). Use --rebuild to replay."
        ) from None
    metrics = found.pop("metrics")

    # Rows that are where they were, as all are in a source that only grows, need no lookup.
    shared = min(len(old_keys), len(keys))
    is_known = np.append(old_keys[:shared] == keys[:shared], np.zeros(len(keys) - shared, bool))
    stayed = np.append(is_known[:shared], np.zeros(len(old_keys) - shared, bool))
    others = np.flatnonzero(~is_known)
    index, places = pd.Index(keys[others]), np.append(others, -1)
    matches = index.get_indexer(old_keys[~stayed])
    is_known[others[matches[matches >= 0]]] = True

    def renumbered(table: pd.DataFrame) -> pd.DataFrame:
        if not len(matches):
            return table
        rows = table["row"].to_numpy(copy=True)
        moved = ~stayed[rows]
        rows[moved] = places[index.get_indexer(old_keys[rows[moved]])]
        return table.assign(row=rows)[rows >= 0]

    state = State(manifest.position, **{key: renumbered(table) for key, table in found.items()})
    return Earlier(state, manifest.scale, is_known, metrics)


def identity(settings: MethodSettings) -> dict[str, Any]:
    """The settings that decide what a step does."""
    return dict(settings.model_dump(mode="json", exclude={"as_of", "models", "budget", "strength"}))


def require_match(manifest: Manifest, settings: MethodSettings) -> None:
    """Refuse to continue a time-aware run under other rules."""
    assert manifest.position
    stored, given = manifest.rules, identity(settings)
    if differences := [
        f"{name} was {stored.get(name)}, now {value}"
        for name, value in given.items()
        if stored.get(name) != value
    ]:
        raise InputError(
            f"The settings no longer match the stored state: {'; '.join(differences)}. "
            "Use --rebuild to replay everything with the new ones, or choose another --out."
        )
    last_step = manifest.position.last_step
    if last_step is not None and manifest.position.last_closed(settings) < last_step:
        raise InputError(
            f"The stored state includes sequence {last_step}, which is still open at "
            f"{settings.as_of:%Y-%m-%d %H:%M:%S}. Use a later --as-of, or --rebuild."
        )


def row_keys(ratings: Ratings) -> Keys:
    """64 bits for each row from its ids' spelling, its time and its value. Part of the format."""
    users, items = (
        pd.util.hash_array(as_text(pa.chunked_array([ids])).to_numpy(), categorize=False)
        for ids in ratings.labels()
    )
    times = np.zeros(len(ratings), np.int64) if ratings.times is None else ratings.times
    keys = np.empty(len(ratings), np.uint64)

    def fill(start: int) -> None:
        rows = slice(start, start + THREAD_ROWS)
        key = users[ratings.users[rows]]
        for part in items[ratings.items[rows]], times[rows], ratings.values[rows]:
            key = _mixed(key) + part.view(np.uint64)
        keys[rows] = key

    list(in_threads(fill, range(0, len(keys), THREAD_ROWS)))
    return keys


def keeps_scale(stored: Scale, found: Scale, is_given: bool) -> bool:
    """Whether the state holds on the source's scale. An inferred one may be a part of the stored.

    Only a scale that the user gave may differ; the run then starts afresh.
    """
    ends = np.array([found.minimum, found.maximum, found.minimum + (found.step or 0)])
    fits = np.allclose(stored.snap(ends), ends) and (found.step or not stored.step)
    if not (fits or is_given):
        raise InputError(
            f"The source's scale ({found}) is not the stored scale ({stored}), and the thresholds "
            "follow from it. To replay everything on the new one, give --scale or --rebuild."
        )
    return bool(fits) and not (is_given and found.span != stored.span)


def _mixed(keys: Keys) -> Keys:
    """SplitMix64's finaliser. In numpy, so that a run that needs no kernel never loads numba."""
    keys = (keys ^ (keys >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    keys = (keys ^ (keys >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return keys ^ (keys >> np.uint64(31))
