"""The default predictor: a blend of a bias baseline, the user's taste, and their errors on like occasions.

A user's taste θ is the ridge regression of their residuals on the traits of the items that they rated,

    θ = argmin Σ (residual - θ · traits)² + λ |θ|²,

with their own ratings taken out of those traits first. All is in units of the ratings' spread.
"""

from typing import NamedTuple

import numpy as np

from clustknn.model.arrays import Doubles, Floats, Ints, Positions
from clustknn.model.centroids import OFFSETS, RATINGS, Cells, find_cell
from clustknn.model.histories import VISIT_GAP, Histories
from clustknn.model.kernel import kernel
from clustknn.model.sequels import BEFORE, BESIDE, LATER, LINK_UNIT, NEXT, Sequels
from clustknn.model.tally import COUNT
from clustknn.model.traits import BIAS, ITEM_DOUBT, USER_DOUBT, WIDTH, Basis, cell_residual

RECALLED = 256
"""Only a user's latest ratings shape their taste, which bounds the cost of a heavy user."""

MID_VISIT, RETURNING, FIRST_TIME = range(3)
REGIMES = 3

CONSTANT, ITEM, USER, TASTE, NEARBY, LAST_ERROR, RECENT_ERRORS, OLDER_ERRORS, LAST_RATING, RECENT_RATINGS = (
    range(10)
)
PARTS = 10
DEFAULT_BLEND = np.array(
    [
        [0, 1, 1, 0.9, 0.3, 0.05, 0.3, 0.2, 0, 0],
        [0, 1, 1, 0.9, 0.3, 0, 0, 0.1, 0, 0],
        [0, 1, 0, 0, 0, 0, 0, 0, 0, 0],
    ]
)

_RIDGE = 10.0
_SOLVER_STEPS = 3
_NEARBY_DOUBT = 20.0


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
    rows, items, first, last, at, members, counted = histories
    cell_rows, clusters, counts, sums, _ = cells
    mean, spread, _, axes = basis
    users = len(first)
    regimes, vectors = np.full(users, FIRST_TIME), np.zeros((users, WIDTH), np.float32)
    parts, errors = np.zeros((users, PARTS), np.float32), np.empty((users, RECALLED), np.float32)
    design = np.empty((RECALLED, WIDTH), np.float32)
    for user in range(users):
        size, cluster, offset = (
            min(last[user] - first[user], RECALLED),
            members[user]["cluster"],
            members[user]["offset"],
        )
        parts[user, CONSTANT] = 1
        if size == 0:
            continue
        regimes[user] = MID_VISIT if at[user] - rows[last[user] - 1]["time"] < VISIT_GAP else RETURNING
        level = 0.0
        for back in range(size):
            row, item = rows[last[user] - 1 - back], items[last[user] - 1 - back]
            bias, shift = traits[item, BIAS] * spread, 0.0
            cell = find_cell(cell_rows, clusters, len(axes), item, cluster) if cluster >= 0 else -1
            if row["time"] <= counted and totals[item, COUNT] > 0:
                own = row["rating"] - offset
                if cell >= 0 and counts[cell] > 0:
                    excess = sums[cell, RATINGS] - sums[cell, OFFSETS]
                    shift = cell_residual(counts[cell] - 1, excess - own, mean + bias)
                    shift -= cell_residual(counts[cell], excess, mean + bias)
                if cluster >= 0:
                    bias -= (own - mean - bias) / (totals[item, COUNT] - 1 + ITEM_DOUBT)
            if shift:
                step = np.float32(shift / spread)
                for trait in range(WIDTH):
                    design[back, trait] = traits[item, trait] + step * axes[cluster, trait]
            else:
                for trait in range(WIDTH):
                    design[back, trait] = traits[item, trait]
            design[back, BIAS] = bias / spread
            errors[user, back] = (row["rating"] - mean - bias) / spread
            level += errors[user, back]
        parts[user, USER] = level = level / (size + USER_DOUBT)
        for back in range(size):
            errors[user, back] -= level
        _ridge(design, errors[user], size, vectors[user])
        for part, fade, doubt in (
            (LAST_ERROR, 0.4, 0.3),
            (RECENT_ERRORS, 0.85, 1.0),
            (OLDER_ERRORS, 0.96, 3.0),
        ):
            total, weight = 0.0, 1.0
            for back in range(min(size, 64)):
                total += weight * errors[user, back]
                doubt += weight
                weight *= fade
            parts[user, part] = total / doubt
        for part, fade, doubt in (LAST_RATING, 0.4, 0.3), (RECENT_RATINGS, 0.85, 1.0):
            total, weight = 0.0, 1.0
            for back in range(min(size, 24)):
                total += weight * ((rows[last[user] - 1 - back]["rating"] - mean) / spread - level)
                doubt += weight
                weight *= fade
            parts[user, part] = total / doubt
    return Tastes(regimes, vectors, parts, errors)


@kernel
def _ridge(design: Floats, errors: Floats, size: int, solution: Floats) -> None:
    """A few steps of conjugate gradients from zero. `errors` go in as the targets and come out as misfits."""
    slope, direction = np.empty(WIDTH, np.float32), np.zeros(WIDTH, np.float32)
    moves = np.empty(size, np.float32)
    previous = np.float32(1)
    for _ in range(_SOLVER_STEPS):
        for trait in range(WIDTH):
            slope[trait] = -_RIDGE * solution[trait]
        for row in range(size):
            error = errors[row]
            for trait in range(WIDTH):
                slope[trait] += error * design[row, trait]
        steepness = curvature = np.float32(0)
        for trait in range(WIDTH):
            steepness += slope[trait] * slope[trait]
        if steepness < 1e-12:
            return
        for trait in range(WIDTH):
            direction[trait] = slope[trait] + steepness / previous * direction[trait]
            curvature += np.float32(_RIDGE) * direction[trait] * direction[trait]
        for row in range(size):
            move = np.float32(0)
            for trait in range(WIDTH):
                move += design[row, trait] * direction[trait]
            moves[row] = move
            curvature += move * move
        length, previous = steepness / curvature, steepness
        for trait in range(WIDTH):
            solution[trait] += length * direction[trait]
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
    starts, neighbours, links = sequels
    parts = np.empty((len(owners), PARTS), np.float32)
    for pair, user in enumerate(owners):
        size, target = min(last[user] - first[user], RECALLED), targets[pair]
        if pair == 0 or owners[pair - 1] != user:
            for back in range(size):
                slots[items[last[user] - 1 - back]] = back + 1
        for part in range(PARTS):
            parts[pair, part] = user_parts[user, part]
        taste = total = weights = np.float32(0)
        for trait in range(WIDTH):
            taste += vectors[user, trait] * traits[target, trait]
        if target + 1 < len(starts):
            for link in range(starts[target], starts[target + 1]):
                slot = slots[neighbours[link]]
                if slot:
                    weight = np.float32(LINK_UNIT) * np.float32(
                        links[link, NEXT] + links[link, LATER] + links[link, BESIDE] + links[link, BEFORE]
                    )
                    weight *= weight
                    total += weight * errors[user, slot - 1]
                    weights += weight
        parts[pair, ITEM], parts[pair, TASTE] = traits[target, BIAS], taste
        parts[pair, NEARBY] = total / (weights + _NEARBY_DOUBT)
        if pair + 1 == len(owners) or owners[pair + 1] != user:
            for back in range(size):
                slots[items[last[user] - 1 - back]] = 0
    return parts


@kernel
def blend(
    parts: Floats, owners: Ints, regimes: Ints, weights: Doubles, basis: Basis, shifts: Doubles, marks: Ints
) -> Doubles:
    """In thousandths, the weighted sum of the parts, held to the scale and leant toward the median."""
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
        predicted[pair] = min(max(mean + shift, low), high)
    return predicted
