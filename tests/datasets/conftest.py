import pytest

from clustknn.datasets.options import ReadOptions
from clustknn.datasets.sources import load
from clustknn.errors import UserError


@pytest.fixture
def write(tmp_path):
    def write(content, name="data.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture
def read(write):
    """The rows of a ratings file with this content, as (user, item, rating, epoch milliseconds)."""

    def read(content, **options):
        table = load(write(content), ReadOptions(**options))
        times = [None] * len(table) if table.times is None else table.times.astype("int64").tolist()
        users, items = table.user_ids[table.users], table.item_ids[table.items]
        return list(zip(users, items, table.ratings.tolist(), times, strict=True))

    return read


@pytest.fixture
def refusal(read):
    """The message with which a ratings file is refused."""

    def refusal(content, **options):
        with pytest.raises(UserError) as caught:
            read(content, **options)
        assert "\n" not in str(caught.value)
        return str(caught.value)

    return refusal
