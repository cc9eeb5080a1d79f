"""What the ranker knows about a candidate. Nearly every feature is the logarithm of a ratio.

The kernels fill one table, indexed by user, feature and candidate.
"""

import numpy as np

from clustknn.model.arrays import Doubles, Floats, Ints, Positions
from clustknn.model.centroids import SIZE, START, VOLUME, Cells, prefetch_item
from clustknn.model.histories import VISIT_GAP, Histories
from clustknn.model.kernel import kernel
from clustknn.model.lanes import AHEAD, dot, inlined
from clustknn.model.leanings import Leanings, tag_lift
from clustknn.model.neighbours import RECENT, VIEWS, WHOLE
from clustknn.model.openers import DEBUT, RETURN
from clustknn.model.sequels import LINK_UNIT, RELATIONS, Sequels, prefetch_sequels
from clustknn.model.tally import COUNT, EPOCH, HALF_LIVES, LIKES, TRENDS
from clustknn.model.traits import BIAS

_RANGES = np.array([1, 3, 7, 15, 24])
"""A user's latest rows fall into ranges that end this many rows back. Rows of one moment share a range."""
RANGES = len(_RANGES)

POPULARITY = 0
TREND = POPULARITY + 1
LIKED = TREND + TRENDS
LIFT = LIKED + 1
QUALITY = LIFT + VIEWS
APPEAL = QUALITY + 1
OPENER = APPEAL + 1
STAPLE = OPENER + 1
SEQUEL = STAPLE + 1
FEATURES = SEQUEL + RANGES * RELATIONS

_TREND_DOUBT = 0.5
_LIKE_DOUBT = 5.0
_OPENER_FADE = 0.9
_LONGEST_VISIT = 256
_SPARE_SUMS = 8
_FEW_RATINGS = 16
"""An item's tags have no say in its lift once it has this many ratings."""


@kernel
def describe_items(
    table: Floats, candidates: Positions, totals: Ints, overall: Ints, trends: Doubles, time: int
) -> None:
    """The count of ratings, the trends at `time`, and the share of likes over the share among all ratings."""
    decays = np.empty(TRENDS)
    for trend in range(TRENDS):
        decays[trend] = np.exp2(-(time % EPOCH) / HALF_LIVES[trend])
    likes = (max(overall[LIKES], 0) + 1) / (max(overall[COUNT], 0) + 2)
    for user in range(len(candidates)):
        for n in range(candidates.shape[1]):
            item = np.uint32(candidates[user, n])
            count, liked = max(totals[item, COUNT], 0), max(totals[item, LIKES], 0)
            table[user, POPULARITY, n] = count + 1
            table[user, LIKED, n] = (liked / likes + _LIKE_DOUBT) / (count + _LIKE_DOUBT)
            for trend in range(TRENDS):
                table[user, TREND + trend, n] = max(trends[item, trend], 0.0) * decays[trend] + _TREND_DOUBT


@kernel
def describe_clusters(
    table: Floats, candidates: Positions, weights: Floats, cells: Cells, totals: Ints,
    runs: Ints, pool: Positions, leanings: Leanings,
) -> None:  # fmt: skip
    """Lift: (the item's ratings in the nearest clusters + its tags' lift there) / (chance + 1)."""
    volumes = cells.totals[VOLUME]
    shares = np.empty(len(volumes), np.float32)
    for user in range(len(candidates)):
        whole, recent = weights[user, WHOLE], weights[user, RECENT]
        volume, whole_volume, recent_volume = 1.0, 1e-9, 0.0
        for cluster in range(len(volumes)):
            volume += max(volumes[cluster], 0)
            whole_volume += whole[cluster] * max(volumes[cluster], 0)
            recent_volume += recent[cluster] * max(volumes[cluster], 0)
        for cluster in range(len(volumes)):
            shares[cluster] = whole[cluster] * max(volumes[cluster], 0) / whole_volume
        for n in range(candidates.shape[1]):
            item = candidates[user, n]
            prefetch_item(cells.counts, cells.rows, candidates[user, min(n + AHEAD, candidates.shape[1] - 1)])
            count, by_tags = max(totals[item, COUNT], 0), 1.0
            if count < _FEW_RATINGS:
                by_tags += (tag_lift(leanings, runs, pool, item, shares) - 1) * (1 - count / _FEW_RATINGS)
            in_whole, in_recent = _weighted_counts(cells, item, whole, recent)
            table[user, LIFT + WHOLE, n] = (in_whole + by_tags) / (count * whole_volume / volume + 1)
            table[user, LIFT + RECENT, n] = (in_recent + by_tags) / (count * recent_volume / volume + 1)


@inlined
def _weighted_counts(cells: Cells, item: int, one: Floats, other: Floats) -> tuple[float, float]:
    """The item's count of ratings, under each of two sets of weights for the clusters."""
    start, size = np.uint64(cells.rows[item, START]), np.uint64(cells.rows[item, SIZE])
    by_one = by_other = np.float32(0)
    if size == len(one):
        for cluster in range(size):
            by_one += one[cluster] * np.float32(cells.counts[start + cluster])
            by_other += other[cluster] * np.float32(cells.counts[start + cluster])
    else:
        for cell in range(start, start + size):
            by_one += one[cells.clusters[cell]] * np.float32(cells.counts[cell])
            by_other += other[cells.clusters[cell]] * np.float32(cells.counts[cell])
    return max(float(by_one), 0.0), max(float(by_other), 0.0)


@kernel
def describe_appeal(table: Floats, candidates: Positions, tastes: Floats, traits: Floats) -> None:
    """The item's bias, and what the user's taste adds to it."""
    for user in range(len(candidates)):
        for n in range(candidates.shape[1]):
            item = candidates[user, n]
            table[user, QUALITY, n], table[user, APPEAL, n] = (
                traits[item, BIAS],
                dot(tastes, user, traits, item),
            )


@kernel
def describe_openers(table: Floats, candidates: Positions, histories: Histories, strengths: Floats) -> None:
    """How the item opens visits of this kind: fading as the visit goes on, and throughout a later visit."""
    rows, first, last = histories.rows, histories.first, histories.last
    for user in range(len(candidates)):
        start, time = last[user], histories.at[user]
        while (
            start > max(first[user], last[user] - _LONGEST_VISIT)
            and time - rows[start - 1]["time"] < VISIT_GAP
        ):
            start -= 1
            time = rows[start]["time"]
        kind = DEBUT if start == first[user] or last[user] - start == _LONGEST_VISIT else RETURN
        fade = _OPENER_FADE ** np.float64(last[user] - start)
        for n in range(candidates.shape[1]):
            item = candidates[user, n]
            strength = strengths[item, kind] if item < len(strengths) else 0.0
            table[user, OPENER, n], table[user, STAPLE, n] = fade * strength, strength * (kind == RETURN)


@kernel
def describe_sequels(
    table: Floats, candidates: Positions, histories: Histories, sequels: Sequels, slots: Positions
) -> None:
    """The mean link to the candidate from the user's items in each range, relation by relation."""
    rows, items, first, last = histories.rows, histories.items, histories.first, histories.last
    starts, neighbours, links = sequels
    room = candidates.shape[1]
    # A neighbour's four 16-bit links are added as one 64-bit number. Too few are added for any to carry.
    packed = links.reshape(-1).view(np.uint64)
    sums, sizes = np.empty((RANGES, room + 1 + _SPARE_SUMS), np.uint64), np.empty(RANGES, np.int64)
    for user in range(len(candidates)):
        for n in range(room):
            slots[candidates[user, n]] = n + 1
        sums[:], sizes[:], reach = 0, 0, 0
        for back in range(min(last[user] - first[user], _RANGES[-1])):
            row = last[user] - 1 - back
            while back >= _RANGES[reach] and rows[row]["time"] != rows[row + 1]["time"]:
                reach += 1
            sizes[reach] += 1
            prefetch_sequels(sequels, items[max(row - AHEAD, first[user])])
            if items[row] + 1 < len(starts):
                into = sums[reach]
                for link in range(np.uint64(starts[items[row]]), np.uint64(starts[items[row] + 1])):
                    # Links to other items go to spare sums in turn, so that no addition waits for the last.
                    slot = np.uint32(slots[np.uint32(neighbours[link])])
                    into[slot if slot else np.uint32(room + 1 + link % np.uint64(_SPARE_SUMS))] += packed[
                        link
                    ]
        for reach in range(RANGES):
            scale = np.float32(LINK_UNIT / max(sizes[reach], 1))
            for relation in range(RELATIONS):
                column, totals = table[user, SEQUEL + reach * RELATIONS + relation], sums[reach, 1:]
                for n in range(room):
                    column[n] = scale * np.float32(np.uint16(totals[n] >> np.uint64(16 * relation)))
        for n in range(room):
            slots[candidates[user, n]] = 0


@kernel
def take_logs(table: Floats) -> None:
    """Replace the ratios, which come before `QUALITY`, by their logarithms.

    A float's exponent and a polynomial in its fraction give that to 0.0001, in a loop that vectorises.
    """
    for user in range(len(table)):
        values = table[user, :QUALITY].reshape(-1)
        for n in range(len(values)):
            bits = np.float32(values[n]).view(np.int32)
            fraction, curve = np.float32(np.int32(bits & 0x7FFFFF)) * np.float32(2.0**-23), np.float32(0)
            for coefficient in (-0.05875271, 0.22568568, -0.47128467, 0.99744898):
                curve = (curve + np.float32(coefficient)) * fraction
            values[n] = np.float32(np.int32((bits >> 23) - 127)) * np.float32(np.log(2)) + curve
