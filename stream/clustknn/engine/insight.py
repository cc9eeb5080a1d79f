"""Explanations and segments as people get them: with ids, titles and tags in place of keys."""

from collections.abc import Iterator
from dataclasses import dataclass

from clustknn.engine.follower import Follower
from clustknn.engine.question import Question
from clustknn.ids import key_of, keys_of
from clustknn.model.live import Model
from clustknn.model.snapshot import CROWD
from clustknn.scale import MILLI


@dataclass(frozen=True)
class Titled:
    item_id: str
    title: str | None


@dataclass(frozen=True)
class RatingShare(Titled):
    """One of the user's ratings, and its share of all that their ratings add to the item's score."""

    rating: float
    share: float


@dataclass(frozen=True)
class SegmentShare:
    """A segment's share of the votes for the item. The one with no number stands for all the small ones."""

    segment: int | None
    share: float


@dataclass(frozen=True)
class Explanation(Titled):
    """What gives an item its score for one user. In each part the largest share comes first."""

    predicted_rating: float
    signals: dict[str, float]
    ratings: list[RatingShare]
    segments: list[SegmentShare]


@dataclass(frozen=True)
class Segment:
    """A cluster of users, and what sets it apart. The next snapshot numbers the clusters anew."""

    segment: int
    size: int
    items: list[Titled]
    tags: list[str]


def explanation(question: Question, item_id: str) -> Explanation:
    model, catalogue = question.follower.model, question.follower.catalogue
    found = model.explain(question.profiles, key_of(item_id), question.at)
    return Explanation(
        item_id,
        catalogue.description(item_id).title,
        question.prediction(item_id),
        dict(sorted(found.signals.items(), key=lambda pair: -pair[1])),
        list(_rating_shares(question, found.items)) if any(question.knows(keys_of([item_id]))) else [],
        _segment_shares(model, found.clusters),
    )


def segments(follower: Follower) -> list[Segment]:
    catalogue = follower.catalogue
    tags = {key_of(tag): tag for tag in {tag for it in catalogue.described() for tag in it.tags}}

    def titled(item: int) -> Titled:
        return Titled(catalogue.ids[item], catalogue.description(catalogue.ids[item]).title)

    return [
        Segment(each.cluster, each.size, list(map(titled, each.items)), [tags[tag] for tag in each.tags])
        for each in follower.model.segments(CROWD)
    ]


def _rating_shares(question: Question, shares: list[tuple[int, float]]) -> Iterator[RatingShare]:
    """A withdrawn item is not named, not even as a reason."""
    catalogue, rows = question.follower.catalogue, question.profiles.rows
    for item, share in shares:
        if item in catalogue.ids and (about := catalogue.description(catalogue.ids[item])).available:
            rating = rows["rating"][rows["item"] == item].item() / MILLI
            yield RatingShare(about.item_id, about.title, rating, share)


def _segment_shares(model: Model, shares: list[tuple[int, float]]) -> list[SegmentShare]:
    sizes = model.cluster_sizes()
    votes: dict[int | None, float] = {}
    for cluster, share in shares:
        segment = cluster if sizes[cluster] >= CROWD else None
        votes[segment] = votes.get(segment, 0) + share
    return [SegmentShare(*pair) for pair in sorted(votes.items(), key=lambda pair: -pair[1])]
