"""One user's similarity to all others, in scratch rows that are used again for the next user.

The walk goes from a user x to the items y they rated, and on to those items' raters, so no
users × users matrix is ever held. With the roles swapped it gives an item's similarities.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nnm_core.kernel import add_at, kernel
from nnm_core.predictors.groups import Groups, Members
from nnm_core.ratings import Floats

MSD, PEARSON, COSINE = range(3)
_BANDS = 256
# Below this share of the sum of squares, a variance is rounding error.
_FLAT = 1e-12
_TINY = 1e-300


class Scratch(NamedTuple):
    """One thread's working rows. `sums`, `similarity` and `band` are zero between users."""

    sums: Floats
    similarity: Floats
    #: Each positive similarity, coarsely: counting bands finds the top k without sorting.
    band: NDArray[np.uint8]
    reached: Members
    counts: NDArray[np.uint32]
    best: Members
    boundary: Members

    @classmethod
    def of(cls, size: int, measure: int) -> "Scratch":
        # Each row of sums lies within one 64-byte cache line.
        width = 2 if measure == MSD else 8
        padded = np.zeros(size * width + 8)
        sums = padded[-padded.ctypes.data % 64 // 8 :][: size * width].reshape(size, width)
        reached, best, boundary = np.empty((3, size + 1), np.uint32)
        bands, counts = np.zeros(size, np.uint8), np.empty(_BANDS, np.uint32)
        return cls(sums, np.zeros(size), bands, reached, counts, best, boundary)


@kernel
def reach(by_x: Groups, by_y: Groups, x: int, least_strangers: int, out: Members) -> Members:
    """Who shares a rating with x, with repeats; or everyone, unless enough are strangers."""
    everyone, count = len(out) - 1, 0
    for y in by_x.members[by_x.starts[x] : by_x.starts[x + 1]]:
        others = by_y.members[by_y.starts[y] : by_y.starts[y + 1]]
        if count + len(others) + least_strangers >= everyone:
            for other in range(everyone):
                out[other] = other
            return out[:everyone]
        for other in others:
            out[count] = other
            count += 1
    return out[:count]


@kernel
def add_sums(by_x: Groups, by_y: Groups, x: int, measure: int, sums: Floats) -> None:
    """Add, for everyone else, the sums over shared ratings that `measure` needs."""
    for entry in range(by_x.starts[x], by_x.starts[x + 1]):
        y, own = by_x.members[entry], by_x.values[entry]
        others = by_y.members[by_y.starts[y] : by_y.starts[y + 1]]
        values = by_y.values[by_y.starts[y] : by_y.starts[y + 1]]
        if measure == MSD:
            for at in range(len(others)):
                difference = own - values[at]
                add_at(sums, others[at] * 2, (1.0, difference * difference))
        else:
            for at in range(len(others)):
                theirs = values[at]
                add_at(sums, others[at] * 8, (1.0, own, own * own, theirs))
                add_at(sums, others[at] * 8 + 4, (theirs * theirs, own * theirs))


@kernel
def take_similarities(scratch: Scratch, reached: Members, measure: int) -> None:
    """Turn the sums into similarities, and clear them. An undefined similarity is 0."""
    sums, similarities, bands = scratch.sums, scratch.similarity, scratch.band
    for other in reached:
        row = sums[other]
        shared = row[0]
        if measure == MSD:
            similarity = 1 / (row[1] / shared + 1) if shared else 0.0
        elif measure == PEARSON and shared < 2:  # Most pairs of a sparse table: spare the root.
            similarity = row[2] = row[3] = row[4] = row[5] = 0.0
        else:
            own, theirs, product = row[2], row[4], row[5]
            own_floor, their_floor = _FLAT * shared * own, _FLAT * shared * theirs
            if measure == PEARSON:
                own = shared * own - row[1] * row[1]
                theirs = shared * theirs - row[3] * row[3]
                product = shared * product - row[1] * row[3]
            varies = (own > own_floor) & (theirs > their_floor)
            similarity = product * varies / np.sqrt(max(own * theirs, _TINY))
            row[2] = row[3] = row[4] = row[5] = 0
        row[0] = row[1] = 0
        # Added, because `reached` may name someone again after their sums are cleared.
        similarities[other] += similarity
        bands[other] = band_of(similarities[other])


@kernel
def band_of(similarity: float) -> int:
    return int(min(max(similarity, 0.0), 1.0) * (_BANDS - 2)) + (similarity > 0)


@kernel
def clear(scratch: Scratch, reached: Members) -> None:
    similarities, bands = scratch.similarity, scratch.band
    for other in reached:
        similarities[other], bands[other] = 0, 0


@kernel
def most_similar(scratch: Scratch, among: Members, k: int) -> Members:
    """The positions in `among` of the k highest positive similarities. Ties go to the earlier."""
    band, counts, best, boundary = scratch.band, scratch.counts, scratch.best, scratch.boundary
    cut = 0
    if len(among) > k:
        counts[:] = 0
        for other in among:
            counts[band[other]] += 1
        cut, above = _BANDS - 1, 0
        while cut and above + counts[cut] <= k:
            above += counts[cut]
            cut -= 1

    # Written without branches: which way each would go is unpredictable.
    found = 0
    for at in range(len(among)):
        boundary[np.uint32(found)] = at
        found += band[among[at]] >= max(cut, 1)
    taken = undecided = 0
    for at in boundary[:found]:
        certain = band[among[at]] > cut
        best[taken], boundary[undecided] = at, at
        taken += certain
        undecided += not certain

    ceiling = np.inf
    while undecided and taken < k:
        highest = 0.0
        for at in boundary[:undecided]:
            similarity = scratch.similarity[among[at]]
            highest = max(highest, similarity if similarity < ceiling else 0.0)
        for at in boundary[:undecided]:
            best[taken] = at
            taken += (scratch.similarity[among[at]] == highest) & (taken < k)
        ceiling = highest
    return best[:taken]
