"""Saving a live model as it stands, with or without the profiles behind it."""

from clustknn import times
from clustknn.engine import archive
from clustknn.engine.follower import Follower
from clustknn.engine.recluster import changes_since, new_snapshot_id
from clustknn.engine.snapshot import Contents
from clustknn.files import FilePath
from clustknn.store.base import Snapshot, SnapshotInfo, Store


def save(follower: Follower, path: FilePath, profiles: bool, recluster_interval: float | None = None) -> None:
    """With `profiles`, nothing may write to the store meanwhile."""
    info = follower.info or SnapshotInfo(
        id=0,
        number=0,
        built_at=times.now(),
        build_seconds=0,
        era="",
        positions=[],
        changes=[],
        ratings=0,
        cluster_sizes=[],
    )
    manifest = archive.Manifest(
        settings=follower.settings,
        snapshot=info,
        changes_since_snapshot=changes_since(follower.info, follower.store.states()) if profiles else 0,
        recluster_interval=recluster_interval,
    )
    payload = Contents(follower.model, follower.catalogue, {}).pack(members=profiles)
    archive.write(path, manifest, follower.store if profiles else None, payload)


def load(source: archive.Archive, store: Store) -> None:
    """Fill an empty store. The saved live model becomes its snapshot, and the next is due as it would be."""
    source.fill(store)
    if saved := source.manifest.snapshot:
        states = store.states()
        changes = [state.changes for state in states]
        changes[0] -= source.manifest.changes_since_snapshot
        here = {"id": new_snapshot_id(), "era": store.era(), "positions": [state.head for state in states]}
        info = saved.model_copy(update={**here, "changes": changes})
        store.publish(Snapshot(info, source.snapshot()), replacing=0)
        store.trim(info)
