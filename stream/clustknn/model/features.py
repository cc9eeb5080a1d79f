"""What the ranker knows about a candidate. Nearly every feature is the logarithm of a ratio."""

import numpy as np

from clustknn.model.arrays import Doubles, Floats, Ints, Positions
from clustknn.model.centroids import SIZE, START, VOLUME, Cells
from clustknn.model.histories import Histories
from clustknn.model.kernel import kernel
from clustknn.model.neighbours import RECENT, VIEWS, WHOLE
from clustknn.model.sequels import LINKS, Sequels
from clustknn.model.tally import COUNT, LIKES, TRENDS
from clustknn.model.traits import BIAS, WIDTH

_FADES = np.array([0.3, 0.75, 0.95], np.float32)
RANGES = len(_FADES)
FOLLOWED = 24

POPULARITY = 0
TREND = 1
LIKED = TREND + TRENDS
LIFT = LIKED + 1
SEQUEL = LIFT + VIEWS
QUALITY = SEQUEL + RANGES * LINKS
APPEAL = QUALITY + 1
FEATURES = APPEAL + 1

_TREND_DOUBT = 0.5
_LIKE_DOUBT = 5.0
_RARE_LINK = 0.01


@kernel
def describe_items(
    features: Floats,
    candidates: Positions,
    totals: Ints,
    overall: Ints,
    trends: Doubles,
    decays: Doubles,
    leaders: Positions,
) -> None:
    """Popularity and trends, as ratios to a leading item's, and the share of likes, to the overall share."""
    likes = (max(overall[LIKES], 0) + 1) / (max(overall[COUNT], 0) + 2)
    fame = 1 / (max(totals[leaders[TRENDS - 1, 0], COUNT], 0) + 1)
    scales = np.empty(TRENDS)
    for trend in range(TRENDS):
        scales[trend] = 1 / (max(trends[leaders[trend, 0], trend], 0) * decays[trend] + _TREND_DOUBT)
    for user in range(len(candidates)):
        for n, item in enumerate(candidates[user]):
            count = max(totals[item, COUNT], 0)
            features[user, POPULARITY, n] = (count + 1) * fame
            features[user, LIKED, n] = (max(totals[item, LIKES], 0) / likes + _LIKE_DOUBT) / (
                count + _LIKE_DOUBT
            )
            for trend in range(TRENDS):
                heat = max(trends[item, trend], 0) * decays[trend]
                features[user, TREND + trend, n] = (heat + _TREND_DOUBT) * scales[trend]


@kernel
def describe_clusters(
    features: Floats, candidates: Positions, weights: Floats, cells: Cells, totals: Ints
) -> None:
    """Lift: (ratings of the item in the user's nearest clusters + 1) / (those that chance would give + 1)."""
    rows, clusters, counts, _, cluster_totals = cells
    k = cluster_totals.shape[1]
    for user in range(len(candidates)):
        whole, recent = weights[user, WHOLE], weights[user, RECENT]
        volume, whole_share, recent_share = 1.0, 0.0, 0.0
        for cluster in range(k):
            size = max(cluster_totals[VOLUME, cluster], 0)
            volume += size
            whole_share += whole[cluster] * size
            recent_share += recent[cluster] * size
        for n, item in enumerate(candidates[user]):
            start, size = np.uint64(rows[item, START]), np.uint64(rows[item, SIZE])
            in_whole = in_recent = np.float32(0)
            if size == k:
                for cluster in range(size):
                    count = np.float32(counts[start + cluster])
                    in_whole += whole[cluster] * count
                    in_recent += recent[cluster] * count
            else:
                for cell in range(start, start + size):
                    in_whole += whole[clusters[cell]] * np.float32(counts[cell])
                    in_recent += recent[clusters[cell]] * np.float32(counts[cell])
            chance = max(totals[item, COUNT], 0) / volume
            features[user, LIFT + WHOLE, n] = (max(in_whole, 0) + 1) / (chance * whole_share + 1)
            features[user, LIFT + RECENT, n] = (max(in_recent, 0) + 1) / (chance * recent_share + 1)


@kernel
def describe_sequels(
    features: Floats, candidates: Positions, histories: Histories, sequels: Sequels, slots: Positions
) -> None:
    """1 + each link from the user's latest items to the candidate, averaged at three ranges, over a rare link."""
    rows, items, first, last = histories.rows, histories.items, histories.first, histories.last
    starts, neighbours, links = sequels
    room = candidates.shape[1]
    sums = np.empty((room + 1, RANGES * LINKS), np.float32)
    weights, masses, fading = (
        np.empty(RANGES, np.float32),
        np.empty(RANGES, np.float32),
        np.empty(RANGES, np.float32),
    )
    for user in range(len(candidates)):
        for n in range(room):
            slots[candidates[user, n]] = n + 1
        sums[:], masses[:], fading[:] = 0, 1e-9, 1
        for row in range(last[user] - 1, max(first[user], last[user] - FOLLOWED) - 1, -1):
            tied = row + 1 < last[user] and rows[row]["time"] == rows[row + 1]["time"]
            for reach in range(RANGES):
                weights[reach] = weights[reach] if tied else fading[reach]
                masses[reach] += weights[reach]
                fading[reach] *= _FADES[reach]
            if items[row] + 1 < len(starts):
                for link in range(np.uint64(starts[items[row]]), np.uint64(starts[items[row] + 1])):
                    slot = np.uint32(slots[np.uint32(neighbours[link])])
                    for reach in range(RANGES):
                        for kind in range(LINKS):
                            sums[slot, reach * LINKS + kind] += weights[reach] * links[link, kind]
        for column in range(RANGES * LINKS):
            scale = np.float32(1 / (masses[column // LINKS] * _RARE_LINK))
            for n in range(room):
                features[user, SEQUEL + column, n] = np.float32(1) + sums[n + 1, column] * scale
        for n in range(room):
            slots[candidates[user, n]] = 0


@kernel
def describe_appeal(features: Floats, candidates: Positions, tastes: Floats, traits: Floats) -> None:
    """The item's bias, and what the user's taste adds to it."""
    for user in range(len(candidates)):
        for n, item in enumerate(candidates[user]):
            appeal = np.float32(0)
            for trait in range(WIDTH):
                appeal += tastes[user, trait] * traits[item, trait]
            features[user, QUALITY, n], features[user, APPEAL, n] = traits[item, BIAS], appeal


@kernel
def take_logs(features: Floats) -> None:
    """Replace each ratio by its logarithm, to within 0.0002, in arithmetic that vectorises."""
    for user in range(len(features)):
        for feature in range(QUALITY):
            values = features[user, feature]
            for n in range(len(values)):
                bits = np.float32(values[n]).view(np.int32)
                fraction = np.float32(np.int32(bits & 0x7FFFFF)) * np.float32(2.0**-23)
                curve = np.float32(0.99744898) + fraction * (
                    np.float32(-0.47128467)
                    + fraction * (np.float32(0.22568568) - fraction * np.float32(0.05875271))
                )
                values[n] = (
                    np.float32(np.int32((bits >> 23) - 127)) * np.float32(np.log(2)) + fraction * curve
                )
