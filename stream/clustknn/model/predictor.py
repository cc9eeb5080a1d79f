"""The default predictor: a blend of a bias baseline, the user's taste, and their errors on like occasions.

A user's taste θ is the ridge regression of their residuals on the traits of the items that they rated,

    θ = argmin Σ (residual - θ · traits)² + λ |θ|²,

with their own ratings taken out of those traits first. All is in units of the ratings' spread.
"""

from typing import NamedTuple

import numpy as np

from clustknn.model.arrays import Doubles, Floats, Ints, Positions
from clustknn.model.centroids import Cells, find_cell, prefetch_cell
from clustknn.model.histories import VISIT_GAP, Histories
from clustknn.model.kernel import kernel
from clustknn.model.lanes import WIDTH, add, clear, combine, dot, inlined
from clustknn.model.sequels import LINK_UNIT, RELATIONS, Sequels
from clustknn.model.tally import COUNT
from clustknn.model.traits import BIAS, ITEM_DOUBT, USER_DOUBT, Basis, cell_residual
from clustknn.scale import MILLI

RECALLED = 256
"""Only a user's latest ratings shape their taste, which bounds the cost of a heavy user."""

MID_VISIT, RETURNING, FIRST_TIME = range(3)
REGIMES = 3
"""The situations that a user can be in, each of which has weights of its own."""

CONSTANT, ITEM, USER, TASTE, NEARBY = range(5)
LAST_ERROR, RECENT_ERRORS, OLDER_ERRORS, LAST_RATING, RECENT_RATINGS = range(5, 10)
PARTS = 10
"""The parts of a prediction: 1, the two biases, θ · traits, the user's errors on the item's closest
sequels, and fading means of their latest errors and ratings."""

DEFAULT_BLEND = np.array(
    [
        [0, 1, 1, 0.9, 0.3, 0.05, 0.3, 0.2, 0, 0],
        [0, 1, 1, 0.9, 0.3, 0, 0, 0.1, 0, 0],
        [0, 1, 0, 0, 0, 0, 0, 0, 0, 0],
    ]
)

_RIDGE = 10.0
_SOLVER_STEPS = 3
_NEARBY = 64
_NEARBY_DOUBT = 50.0
_FADING = np.array([[0.4], [0.85], [0.96]]) ** np.arange(64)
_MASSES = _FADING.cumsum(axis=1) + np.array([[0.3], [1.0], [3.0]])


class Tastes(NamedTuple):
    """What the predictor has made of each of several users."""

    regimes: Ints
    vectors: Floats
    parts: Floats
    """The parts of a prediction that do not depend on the item."""
    errors: Floats
    """What the taste leaves unexplained of each recalled rating, latest first."""


@kernel
def fit_tastes(histories: Histories, traits: Floats, cells: Cells, totals: Ints, basis: Basis) -> Tastes:
    rows, first, last = histories.rows, histories.first, histories.last
    users = len(first)
    regimes, vectors = np.full(users, FIRST_TIME), np.zeros((users, WIDTH), np.float32)
    parts, errors = np.zeros((users, PARTS), np.float32), np.zeros((users, RECALLED), np.float32)
    design, ratings = np.empty((RECALLED, WIDTH), np.float32), np.empty(RECALLED, np.float32)
    steps, moves = np.empty((2, WIDTH), np.float32), np.empty(RECALLED, np.float32)
    for user in range(users):
        size, misfits = min(last[user] - first[user], RECALLED), errors[user]
        parts[user, CONSTANT] = 1
        if size == 0:
            continue
        quiet = histories.at[user] - rows[last[user] - 1]["time"]
        regimes[user] = MID_VISIT if quiet < VISIT_GAP else RETURNING
        for row in range(last[user] - size, last[user]):
            prefetch_cell(cells, histories.items[row], histories.members[user]["cluster"])
        level = 0.0
        for back in range(size):
            _traits_without_own(design, back, histories, user, traits, cells, totals, basis)
            ratings[back] = (rows[last[user] - 1 - back]["rating"] - basis.mean) / basis.spread
            level += ratings[back] - design[back, BIAS]
        level /= size + USER_DOUBT
        for back in range(size):
            ratings[back] -= level
            misfits[back] = ratings[back] - design[back, BIAS]
        parts[user, USER] = level
        parts[user, LAST_RATING], parts[user, RECENT_RATINGS], _ = _fading_means(ratings, size)
        _ridge(design, misfits, size, vectors, user, steps, moves)
        short, medium, long = _fading_means(misfits, size)
        parts[user, LAST_ERROR], parts[user, RECENT_ERRORS], parts[user, OLDER_ERRORS] = short, medium, long
    return Tastes(regimes, vectors, parts, errors)


@inlined
def _traits_without_own(
    design: Floats,
    back: int,
    histories: Histories,
    user: int,
    traits: Floats,
    cells: Cells,
    totals: Ints,
    basis: Basis,
) -> None:
    """Write the traits of the item that the user rated `back` ratings ago, as they would be had they not."""
    place, member, (mean, spread, _, axes) = histories.last[user] - 1 - back, histories.members[user], basis
    row, item, cluster = histories.rows[place], histories.items[place], member["cluster"]
    clear(design, back)
    add(design, back, 1, traits, item)
    if cluster < 0 or row["time"] > histories.counted:
        return
    cell = find_cell(cells.rows, cells.clusters, len(axes), item, cluster)
    if cell >= 0 and cells.counts[cell] > 0:
        own, expected = row["rating"] - member["offset"], mean + traits[item, BIAS] * spread
        count, excess = cells.counts[cell], cells.excess[cell]
        shift = cell_residual(count - 1, excess - own, expected) - cell_residual(count, excess, expected)
        add(design, back, shift / spread, axes, cluster)
        design[back, BIAS] -= (own - expected) / (spread * (max(totals[item, COUNT] - 1, 0) + ITEM_DOUBT))


@inlined
def _fading_means(values: Floats, size: int) -> tuple[float, float, float]:
    """Shrunk means of values that come latest first, over about the last 2, 7 and 25."""
    short = medium = long = 0.0
    reach = min(size, _FADING.shape[1])
    for back in range(reach):
        short += _FADING[0, back] * values[back]
        medium += _FADING[1, back] * values[back]
        long += _FADING[2, back] * values[back]
    return short / _MASSES[0, reach - 1], medium / _MASSES[1, reach - 1], long / _MASSES[2, reach - 1]


@inlined
def _ridge(
    design: Floats, errors: Floats, size: int, vectors: Floats, user: int, steps: Floats, moves: Floats
) -> None:
    """A few steps of conjugate gradients from zero. `errors` go in as the targets and come out as misfits."""
    slope, direction, previous = 0, 1, 1.0
    clear(steps, direction)
    for _ in range(_SOLVER_STEPS):
        combine(steps, slope, errors, design, size)
        add(steps, slope, -_RIDGE, vectors, user)
        steepness = dot(steps, slope, steps, slope)
        if steepness < 1e-12:
            return
        add(steps, direction, steepness / previous - 1, steps, direction)
        add(steps, direction, 1, steps, slope)
        curvature = np.float32(_RIDGE * dot(steps, direction, steps, direction))
        for row in range(size):
            moves[row] = move = dot(design, row, steps, direction)
            curvature += move * move
        # That would be at least λ times the steepness, were anything but rounding left to follow.
        if curvature < steepness:
            return
        length, previous = np.float32(steepness / curvature), steepness
        add(vectors, user, length, steps, direction)
        for row in range(size):
            errors[row] -= length * moves[row]


@kernel
def pair_parts(
    histories: Histories,
    tastes: Tastes,
    owners: Ints,
    targets: Positions,
    traits: Floats,
    sequels: Sequels,
    slots: Positions,
) -> Floats:
    """The parts of the prediction for each pair. `slots` is all zeros, one for each item, and is left so."""
    items, first, last = histories.items, histories.first, histories.last
    _, vectors, user_parts, errors = tastes
    parts = np.empty((len(owners), PARTS), np.float32)
    for pair, user in enumerate(owners):
        size, target = min(last[user] - first[user], RECALLED), targets[pair]
        if pair == 0 or owners[pair - 1] != user:
            for back in range(size):
                slots[items[last[user] - 1 - back]] = back + 1
        for part in range(PARTS):
            parts[pair, part] = user_parts[user, part]
        parts[pair, ITEM], parts[pair, TASTE] = traits[target, BIAS], dot(vectors, user, traits, target)
        parts[pair, NEARBY] = _nearby_error(sequels, target, slots, errors, user)
        if pair + 1 == len(owners) or owners[pair + 1] != user:
            for back in range(size):
                slots[items[last[user] - 1 - back]] = 0
    return parts


@inlined
def _nearby_error(sequels: Sequels, item: int, slots: Positions, errors: Floats, user: int) -> float:
    """The shrunk mean of the user's errors on the item's closest sequels, weighted by their links squared."""
    starts, neighbours, links = sequels
    if item + 1 >= len(starts):
        return 0.0
    total = weights = 0.0
    for link in range(np.uint64(starts[item]), np.uint64(min(starts[item + 1], starts[item] + _NEARBY))):
        slot, closeness = slots[np.uint32(neighbours[link])], 0
        for relation in range(RELATIONS):
            closeness += links[link, relation]
        weight = closeness * closeness * (slot > 0)
        total += weight * errors[user, np.uint32(max(slot - 1, 0))]
        weights += weight
    return total / (weights + _NEARBY_DOUBT / LINK_UNIT**2)


@kernel
def blend(
    parts: Floats, owners: Ints, regimes: Ints, weights: Doubles, basis: Basis, shifts: Doubles, marks: Ints
) -> Doubles:
    """The weighted sum of the parts, held to the scale and leant toward the median."""
    low, high = marks[0], marks[2]
    predicted = np.empty(len(owners))
    for pair, user in enumerate(owners):
        total = 0.0
        for part in range(PARTS):
            total += weights[regimes[user], part] * parts[pair, part]
        mean = min(max(basis.mean + basis.spread * total, low), high)
        place = (mean - low) / (high - low) * (len(shifts) - 1)
        knot = max(min(int(place), len(shifts) - 2), 0)
        shift = shifts[knot] + (place - knot) * (shifts[knot + 1] - shifts[knot])
        predicted[pair] = min(max(mean + shift, low), high) / MILLI
    return predicted
