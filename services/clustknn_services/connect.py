"""Opening the namespace in Redis, for a command or a service."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

from redis.exceptions import NoPermissionError

from clustknn.errors import UserError
from clustknn.store.redis.namespace import Charter, Namespace
from clustknn.store.redis.server import REDIS_ERRORS, Server, address_of
from clustknn.store.redis.store import RedisStore
from clustknn_services.outage import Outage
from clustknn_services.settings import Settings


@contextmanager
def namespace(settings: Settings) -> Iterator[Namespace]:
    """Any failure of Redis within the block comes out as an `Outage`."""
    url = settings.redis_url.get_secret_value()
    try:
        with closing(Server(url)) as server:
            yield Namespace(server, settings.namespace)
    except NoPermissionError as error:
        needed = f"the keys and the channels {settings.namespace}:*, scripts, and INFO"
        raise UserError(f"Redis at {address_of(url)} refused: {error}. Its user needs {needed}.") from None
    except REDIS_ERRORS as error:
        raise Outage("Redis", address_of(url), error) from None


@contextmanager
def store(settings: Settings, create: bool = False) -> Iterator[RedisStore]:
    with namespace(settings) as opened:
        if create:
            opened.server.check_memory()
            if settings.scale and not opened.charter():
                opened.create(Charter(scale=settings.scale))
        yield RedisStore(opened, opened.existing(settings.scale))
