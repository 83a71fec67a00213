"""What a run knows about its table, and leaves for the next run to judge new ratings by."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa

from nnm_core import arrays
from nnm_core.health.biases import Biases
from nnm_core.ratings import Floats, Ints, Mask, Ratings
from nnm_core.scale import Scale
from nnm_core.spelling import Hashes, mixed

#: Items are sorted into this many bands by their bias, each with an equal share of the ratings.
BANDS = 6
#: A finer scale is counted on this many evenly spaced levels.
MOST_LEVELS = 11
#: How many users stand for the past.
SAMPLE_USERS = 300
# Bounds the work where each user has thousands of ratings.
_SAMPLE_ROWS = 500_000
_TABLES = ("health-users", "health-items", "health-sample")


@dataclass(frozen=True, eq=False)
class Grid:
    """Where a rating is counted: at its item's band and at its own level."""

    #: The item biases between neighbouring bands.
    edges: Floats
    levels: Floats

    def bands(self, item_bias: Floats) -> Ints:
        return np.searchsorted(self.edges, item_bias)

    def nearest(self, values: Floats) -> Ints:
        """The level of each value."""
        return np.searchsorted((self.levels[1:] + self.levels[:-1]) / 2, values, "right")

    def count(self, users: Hashes, item_bias: Floats, values: Floats) -> Floats:
        """Ratings by [user, band, level], for the users that have any."""
        distinct, groups = np.unique(users, return_inverse=True)
        counts = np.zeros((len(distinct), BANDS, len(self.levels)))
        np.add.at(counts, (groups, self.bands(item_bias), self.nearest(values)), 1.0)
        return counts


@dataclass(frozen=True, eq=False)
class Knowledge:
    mean: float
    noise: float
    #: By id hash.
    user_bias: pd.Series
    item_bias: pd.Series
    grid: Grid
    #: The mean item bias in each band.
    band_bias: Floats
    #: The ratings of a sample of users, by [user, band, level].
    sample: Floats

    @classmethod
    def learn(cls, ratings: Ratings, biases: Biases, hashes: tuple[Hashes, Hashes]) -> Self:
        chosen = sample_users(hashes[0], biases.users.counts, SAMPLE_USERS)
        sample = ratings.take(arrays.where(len(ratings), lambda rows: chosen[ratings.users[rows]]))
        # Rounded, so that the order of a sum cannot move a rating to another band.
        item_bias = biases.item_bias_without(sample).round(9)
        grid = Grid(np.quantile(item_bias, np.arange(1, BANDS) / BANDS), _levels(ratings.scale))
        bands = grid.bands(item_bias)
        sizes = np.maximum(np.bincount(bands, minlength=BANDS), 1)
        return cls(
            biases.mean,
            biases.noise,
            pd.Series(biases.users.bias.astype(np.float32), hashes[0]),
            pd.Series(biases.items.bias.astype(np.float32), hashes[1]),
            grid,
            np.bincount(bands, item_bias, BANDS) / sizes,
            grid.count(hashes[0][sample.users], item_bias, sample.values),
        )

    def biases_of(self, hashes: tuple[Hashes, Hashes]) -> tuple[Floats, Floats]:
        """A bias for each of these users and items, and 0 for a newcomer."""
        users, items = (
            known.reindex(ids, fill_value=0).to_numpy(np.float64)
            for known, ids in zip((self.user_bias, self.item_bias), hashes, strict=True)
        )
        return users, items

    def to_tables(self) -> dict[str, pa.Table]:
        sides = [
            pa.table({"key": side.index.to_numpy(), "bias": side.to_numpy()})
            for side in (self.user_bias, self.item_bias)
        ]
        rest = {
            "mean": self.mean,
            "noise": self.noise,
            "edges": self.grid.edges,
            "levels": self.grid.levels,
            "band_bias": self.band_bias,
            "counts": self.sample.ravel(),
        }
        return dict(zip(_TABLES, [*sides, pa.Table.from_pylist([rest])], strict=True))

    @classmethod
    def from_tables(cls, state: Mapping[str, pa.Table]) -> Self | None:
        if not all(name in state for name in _TABLES):
            return None
        *sides, last = (state[name] for name in _TABLES)
        users, items = (
            pd.Series(side["bias"].to_numpy(), side["key"].to_numpy()) for side in sides
        )
        (rest,) = last.to_pylist()
        grid = Grid(np.array(rest["edges"]), np.array(rest["levels"]))
        sample = np.reshape(rest["counts"], (-1, BANDS, len(grid.levels)))
        return cls(
            rest["mean"], rest["noise"], users, items, grid, np.array(rest["band_bias"]), sample
        )


def sample_users(hashes: Hashes, counts: Floats | Ints, most: int) -> Mask:
    """Up to `most` users with ratings, the more active the likelier. Only their ids decide."""
    active = np.flatnonzero(counts)
    uniform = (mixed(hashes[active]).astype(np.float64) + 1) / 2.0**64
    priority = -np.log(uniform) / counts[active]
    best = np.argpartition(priority, min(most, len(active)) - 1)[:most]
    ranked = active[best[np.argsort(priority[best])]]
    rows_before = np.cumsum(counts[ranked]) - counts[ranked]
    chosen = np.zeros(len(hashes), bool)
    chosen[ranked[rows_before < _SAMPLE_ROWS]] = True
    return chosen


def _levels(scale: Scale) -> Floats:
    count = int(np.clip(scale.levels, 2, MOST_LEVELS))
    return np.linspace(scale.minimum, scale.minimum + (scale.span or 1), count)
