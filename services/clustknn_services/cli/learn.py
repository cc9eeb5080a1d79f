"""Learning a whole source in process, for the commands that take `--from`."""

import numpy as np

from clustknn import times
from clustknn.datasets.table import RatingTable
from clustknn.recommender import Recommender
from clustknn_services.cli.common import progress
from clustknn_services.settings import Settings


def learnt(table: RatingTable, settings: Settings) -> Recommender:
    """Rows without times count as given one after another, in the order of the file."""
    recommender = Recommender(**dict(settings.for_model(table.scale)))
    moments = times.now() - np.arange(len(table))[::-1] if table.times is None else table.times
    with progress("Learning"):
        for item in table.catalogue:
            recommender.describe(*item)
        recommender.rate_many(
            table.user_ids[table.users], table.item_ids[table.items], table.ratings, moments
        )
    return recommender
