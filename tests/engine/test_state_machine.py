"""Any mix of events, in any order, leaves what a plain dictionary and a recount say that it should."""

import random

from hypothesis import HealthCheck, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from clustknn.engine import scan
from clustknn.engine.follower import Follower
from clustknn.engine.recluster import recluster
from clustknn.engine.verify import verify
from tests.engine.rig import SETTINGS, apply, forget, rate, stored_ratings, unrate
from tests.oracle import Oracle

USERS, ITEMS, TIMES = st.integers(0, 9), st.integers(0, 6), st.integers(0, 12)
RATINGS = st.builds(rate, USERS, ITEMS, st.sampled_from([1, 2.5, 3.3, 5]), TIMES)
EVENTS = st.one_of(RATINGS, RATINGS, st.builds(unrate, USERS, ITEMS, TIMES), st.builds(forget, USERS, TIMES))


class Machine(RuleBasedStateMachine):
    def __init__(self, store):
        super().__init__()
        self.store, self.oracle, self.history = store, Oracle(), []
        self.follower = Follower(store, SETTINGS)

    @rule(events=st.lists(EVENTS, min_size=1, max_size=25))
    def deliver(self, events):
        apply(self.store, events, self.follower)
        for event in events:
            self.oracle.apply(event)
        self.history += events

    @precondition(lambda self: self.history)
    @rule(shuffler=st.randoms(use_true_random=False))
    def deliver_again_in_another_order(self, shuffler):
        self.deliver(shuffler.sample(self.history, min(len(self.history), 8)))

    @rule()
    def recluster(self):
        assert recluster(self.store, SETTINGS)

    @invariant()
    def equals_the_dictionary_and_a_recount(self):
        expected = self.oracle.ratings()
        assert stored_ratings(self.store) == expected
        assert verify(self.store, SETTINGS) == ([], len({user for user, _ in expected}), len(expected))
        self.follower.catch_up()
        pages = (profiles.rated() for profiles, _ in scan.pages(self.store, self.store.users()))
        assert self.follower.model.differences(self.follower.model.recount(pages)) == []


def test_state_machine(stores):
    quick = settings(
        max_examples=20,
        stateful_step_count=12,
        deadline=None,
        database=None,
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(seed(7)(lambda: Machine(stores.new())), settings=quick)


def test_order_and_batching_do_not_change_the_stored_bytes(stores):
    draw = random.Random(3)
    events = [rate(draw.randrange(4), draw.randrange(150), draw.randint(1, 5), n) for n in range(900)]
    events += [rate("tied", item, 3, 7) for item in range(70)]
    events += [unrate(draw.randrange(4), draw.randrange(150), 1000 + n) for n in range(40)]
    events += [forget(0, 450), forget(0, 200), forget(1, 5000)]
    results = []
    for size in len(events), 97, 13:
        store, shuffled = stores.new(), draw.sample(events * 2, 2 * len(events))
        follower = Follower(store, SETTINGS)
        for start in range(0, len(shuffled), size):
            apply(store, shuffled[start : start + size], follower)
        results.append(store.profiles(store.users()).packed)
    assert results[0] == results[1] == results[2]
    assert sum(map(len, results[0])) > 5000
