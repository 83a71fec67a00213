"""Public data sets by name, downloaded once and kept."""

import hashlib
import os
import tempfile
import zipfile
import zlib
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
from platformdirs import user_cache_path

from nnm_core.errors import InputError, UnreachableError
from nnm_core.settings.source import SourceSettings
from nnm_core.sources.formats.files import read_file
from nnm_core.sources.raw import Raw


@dataclass(frozen=True)
class Dataset:
    address: str
    sha256: str | None
    member: str | None
    terms: str
    #: Keep only this many of the newest ratings.
    newest: int | None = None


def _movielens(name: str, member: str, sha256: str | None = None) -> Dataset:
    address = f"https://files.grouplens.org/datasets/movielens/{name}.zip"
    terms = (
        "MovieLens is by GroupLens, for research: credit Harper and Konstan (2015), and ask "
        "GroupLens before commercial use. The README in the archive has the full terms, "
        "including those for passing it on."
    )
    return Dataset(address, sha256, member, terms)


_ML_100K = "50d2a982c66986937beb9ffb3aa76efe955bf3d5c6b761f4e3a7cd717c6a3229"
_ML_1M = "a6898adb50b9ca05aa231689da44c217cb524e7ebd39d264c56e2832f2c54e20"
_ML_25M = "8b21cfb7eb1706b4ec0aac894368d90acf26ebdfb6aced3ebd4ad5bd1eb9c6aa"
DATASETS = {
    "ml-100k": _movielens("ml-100k", "u.data", _ML_100K),
    "ml-1m": _movielens("ml-1m", "ratings.dat", _ML_1M),
    "ml-25m": _movielens("ml-25m", "ratings.csv", _ML_25M),
    "ml-25m-last-1m": replace(_movielens("ml-25m", "ratings.csv", _ML_25M), newest=1_000_000),
    "ml-latest-small": _movielens("ml-latest-small", "ratings.csv"),
    "movietweetings": Dataset(
        "https://raw.githubusercontent.com/sidooms/MovieTweetings/master/snapshots/100K/ratings.dat",
        "c0dd868c2632d10002ebc928ddc5345f33adeaa59eca52c2941c26a2c5e36fd6",
        None,
        "MovieTweetings is by Simon Dooms, under the MIT licence.",
    ),
    "epinions": Dataset(
        "https://static.preferred.ai/cornac/datasets/epinions/ratings_data.zip",
        None,
        "ratings_data.txt",
        "Epinions was collected by Massa and Avesani for research. Credit them; nnm knows of no "
        "licence to pass it on.",
    ),
}


def read_dataset(name: str, path: Path, settings: SourceSettings) -> Raw:
    dataset = DATASETS[name]
    raw = read_file(path, name, settings, dataset.member).noting(dataset.terms)
    if not raw.named:  # The order of its columns is known, and needs no note.
        names = ["user", "item", "rating", "timestamp"][: raw.rows.num_columns]
        raw = replace(raw, rows=raw.rows.rename_columns(names), named=True)
    if dataset.newest:
        order = np.argsort(np.asarray(raw.rows.columns[-1].cast(pa.int64())), kind="stable")
        newest = np.zeros(len(order), bool)
        newest[order[-dataset.newest :]] = True
        return raw.subset(newest)
    return raw


def cached_file(name: str) -> Path:
    from nnm_core.sources.locate.download import download  # Slow to import.

    dataset = DATASETS[name]
    cache = Path(os.environ.get("NNM_CACHE") or user_cache_path("nnm"))
    path = cache / name.removesuffix("-last-1m") / dataset.address.rpartition("/")[2]
    if path.is_file() and _is_whole(path, dataset):
        return path
    by_hand = f"To work offline, save {dataset.address} as {path}."
    if path.is_file():
        by_hand = f"{path} is not the published file. {by_hand}"
    cache.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".download-", dir=cache) as folder:
        partial = Path(folder, path.name)
        try:
            download(dataset.address, partial)
        except (InputError, UnreachableError) as error:
            raise type(error)(f"{error} {by_hand}") from None
        if not _is_whole(partial, dataset):
            raise UnreachableError(f"The download of {name} failed its checksum. {by_hand}")
        path.parent.mkdir(exist_ok=True)
        return partial.replace(path)


def _is_whole(path: Path, dataset: Dataset) -> bool:
    if dataset.sha256:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest() == dataset.sha256
    try:
        with zipfile.ZipFile(path) as archive:
            return archive.testzip() is None
    except (zipfile.BadZipFile, zlib.error):
        return False
