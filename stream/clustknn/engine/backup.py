"""Backing a namespace up while the services run, and restoring it."""

from clustknn.engine import archive
from clustknn.engine.recluster import recluster
from clustknn.engine.scan import Progress
from clustknn.errors import UserError
from clustknn.files import FilePath
from clustknn.settings import ModelSettings
from clustknn.store.redis.namespace import Charter, Namespace
from clustknn.store.redis.store import RedisStore, lowest


def back_up(
    store: RedisStore, settings: ModelSettings, path: FilePath, progress: Progress | None = None
) -> None:
    """The offsets are read first, so the profiles can only be ahead of them, which replaying puts right."""
    era = store.era()
    manifest = archive.Manifest(
        settings=settings, offsets=lowest(store.offsets()), topic=store.namespace.topic()
    )

    def watch(done: int, total: int) -> None:
        if store.era() != era:
            raise UserError("Redis restarted during the backup. Run it again.")
        if progress:
            progress(done, total)

    archive.write(path, manifest, store, progress=watch)


def restore(
    namespace: Namespace, source: archive.Archive, settings: ModelSettings, progress: Progress | None = None
) -> RedisStore:
    """Services keep off the namespace until it is whole."""
    if source.manifest.pages is None:
        raise UserError("This is a model file. It has no profiles, so it cannot be restored.")
    charter = Charter(scale=source.manifest.settings.scale, closed=True)
    if any(namespace.keys()) or not namespace.create(charter):
        raise UserError(
            f"Namespace {namespace.name} is not empty. Restore into another with --namespace, "
            "or stop its services and run `clustknn reset --yes` first."
        )
    store = RedisStore(namespace, charter)
    era = store.era()
    source.fill(store, progress)
    store.move_offsets(store.offsets(), source.manifest.offsets)
    if source.manifest.topic:
        namespace.bind(source.manifest.topic)
    if not recluster(store, settings) or store.era() != era:
        raise UserError("Redis restarted during the restore. Run `clustknn reset --yes` and restore again.")
    namespace.amend(charter.model_copy(update={"closed": False}))
    return store
