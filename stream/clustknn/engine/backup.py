"""Backing a namespace up while the services run, and restoring it."""

from clustknn.engine import archive, scan
from clustknn.engine.recluster import recluster
from clustknn.errors import UserError
from clustknn.files import FilePath
from clustknn.progress import OnProgress
from clustknn.settings import ModelSettings
from clustknn.store.redis.namespace import Charter, Namespace
from clustknn.store.redis.store import RedisStore, lowest


def back_up(
    store: RedisStore, settings: ModelSettings, path: FilePath, progress: OnProgress | None = None
) -> None:
    """The offsets are read first, so the profiles can only be ahead of them, which replaying puts right."""
    confirm, topic = scan.watch(store), store.namespace.topic()
    offsets = lowest(store.offsets(topic.id)) if topic else {}
    resent = sorted(store.namespace.resent_letters())
    manifest = archive.Manifest(settings=settings, topic=topic, offsets=offsets, resent_letters=resent)
    archive.write(path, manifest, store, progress=progress, confirm=confirm)


def restore(
    namespace: Namespace, source: archive.Archive, settings: ModelSettings, progress: OnProgress | None = None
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
    confirm, manifest = scan.watch(store), source.manifest
    source.fill(store, progress)
    namespace.note_resent(manifest.resent_letters)
    if manifest.topic:
        store.move_offsets(manifest.topic.id, manifest.offsets)
        namespace.bind(manifest.topic)
    recluster(store, settings)
    confirm()
    namespace.amend(charter.model_copy(update={"closed": False}))
    return store
