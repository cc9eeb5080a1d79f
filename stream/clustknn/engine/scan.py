"""Walking a whole store a page at a time, while others go on writing to it."""

from collections.abc import Callable, Iterator

import numpy as np

from clustknn.engine.catalogue import Catalogue, Description
from clustknn.errors import UserError
from clustknn.ids import key_of
from clustknn.model.profiles import Keys, Profiles
from clustknn.progress import OnProgress
from clustknn.store.base import Store, Stored

PAGE_USERS = 1024


def pages(store: Store, users: Keys, progress: OnProgress | None = None) -> Iterator[tuple[Profiles, Stored]]:
    """The profiles of `users`, markers included. Each page is in ascending order."""
    for start in range(0, len(users), PAGE_USERS):
        page = np.sort(users[start : start + PAGE_USERS])
        stored = store.profiles(page)
        yield Profiles.unpack(page, stored.packed), stored
        if progress:
            progress(start + len(page), len(users))


def catalogue(store: Store) -> Catalogue:
    """Holds the id of every item in any profile that was read before this call."""
    found = Catalogue({key_of(item_id): item_id for item_id in set(store.item_ids())})
    for packed in store.all_descriptions():
        found.add(Description.unpack(packed).item_id, packed)
    return found


def watch(store: Store) -> Callable[[], None]:
    """Returns a check that the store has lost nothing since this call, to make after the last read."""
    era = store.era()

    def confirm() -> None:
        if store.era() != era:
            raise UserError("Redis restarted meanwhile, so the result could not be trusted. Start again.")

    return confirm
