"""Putting a storm through its faults, and counting what went wrong."""

import time
from collections import defaultdict
from datetime import datetime
from typing import NamedTuple

import numpy as np

from clustknn.engine.recluster import is_void
from clustknn.engine.verify import verify
from clustknn.errors import UserError
from clustknn.ids import key_of
from tests.oracle import read_export
from tests.pipeline.harness import until


class Damage(NamedTuple):
    lost: int = 0
    """Ratings that the oracle has and the export lacks, or has with another value."""
    revived: int = 0
    """Ratings that the export has, and that a later event should have removed."""
    miscounted: int = 0
    """Checks after a fault in which the sums differed from a recount, as a doubled event makes them."""
    stale_lists: int = 0
    missing_letters: int = 0


def weather(storm, faults, report=lambda fault: None):
    miscounted = 0
    for fault in faults:
        storm.traffic.flows()
        time.sleep(storm.draw.uniform(0, 1))
        fault(storm)
        storm.recovered()
        # A snapshot counts afresh, so a sum that is wrong has to be caught before the next.
        miscounted += bool(until(lambda: _verdict(storm.pipeline)).differences)
        report(fault)
    storm.traffic.finish()
    pipeline, expected = storm.pipeline, storm.traffic.oracle.ratings()
    until(lambda: _verdict(pipeline))
    pipeline.settle(sweeps=True)
    pipeline.ask("export", path := pipeline.folder / "export.csv")
    found = read_export(path)
    storm.recovered()
    return Damage(
        lost=sum(found.get(pair) != value for pair, value in expected.items()),
        revived=len(found.keys() - expected.keys()),
        miscounted=miscounted + bool(pipeline.run("verify").returncode),
        stale_lists=_stale_lists(pipeline, storm.traffic.users, found),
        missing_letters=len(storm.traffic.bad - {letter.value() for letter in pipeline.dead_letters()}),
    )


def _verdict(pipeline):
    """`None` until Redis answers, and the worker has replaced any snapshot that a restart made void."""
    try:
        with pipeline.store() as store:
            if not is_void(store):
                return verify(store, pipeline.settings.for_model(store.charter.scale))
    except UserError:
        pass
    return None


def _stale_lists(pipeline, users, ratings):
    """A list is current if it is newer than its profile and has nothing rated. No ratings, no list."""
    rated, users = defaultdict(set), sorted(users, key=key_of)
    for user, item in ratings:
        rated[user].add(item)
    with pipeline.store() as store:
        versions = store.profiles(np.array(list(map(key_of, users)))).versions
    items, stale = {item for _, item in ratings}, 0
    for user, version, document in zip(users, versions, pipeline.lists(*users), strict=False):
        if document is None or not rated[user]:
            stale += bool(document or rated[user])
            continue
        listed = {each["item_id"] for each in document["items"]}
        older = datetime.fromisoformat(document["updated_at"]).timestamp() < version / 1e6 - 0.001
        stale += older or bool(listed & rated[user]) or len(listed) < min(20, len(items - rated[user]))
    return stale
