"""The one file format for backups, saved recommenders and model files.

It is a zip file, whose directory and checksums show a cut-off or damaged copy. Its members are
`manifest.json`, `catalogue`, any number of `profiles/N`, and perhaps `snapshot`.
"""

import json
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import msgpack
import numpy as np
from pydantic import BaseModel

from clustknn.engine import scan
from clustknn.engine.catalogue import Catalogue
from clustknn.errors import UserError
from clustknn.files import FilePath, replacing
from clustknn.model.profiles import CHANGE, Profiles
from clustknn.progress import OnProgress
from clustknn.settings import ModelSettings
from clustknn.store.base import (
    Commit,
    DescriptionWrite,
    Entry,
    ProfileWrite,
    SnapshotInfo,
    Store,
    shard_of,
    shard_slices,
)
from clustknn.store.redis.namespace import Topic

FORMAT = 1

_NO_CHANGES = np.empty(0, CHANGE)
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, KeyError, OSError, RuntimeError, ValueError)


class Manifest(BaseModel, frozen=True, ser_json_inf_nan="strings"):
    format: int = FORMAT
    settings: ModelSettings
    pages: int | None = None
    """How many pages of profiles there are. `None` in a model file, which has no profiles."""
    topic: Topic | None = None
    offsets: dict[int, int] = {}
    resent_letters: list[str] = []
    snapshot: SnapshotInfo | None = None
    changes_since_snapshot: int = 0
    recluster_interval: float | None = None


def write(
    path: FilePath,
    manifest: Manifest,
    store: Store | None,
    snapshot: bytes | None = None,
    progress: OnProgress | None = None,
    confirm: Callable[[], None] = lambda: None,
) -> None:
    """If `confirm` raises after the last read, no file is written."""
    with (
        replacing(path) as file,
        zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as members,
    ):
        if store:
            for number, (profiles, stored) in enumerate(scan.pages(store, store.users(), progress)):
                page = profiles.users.tolist(), stored.packed, stored.ids
                members.writestr(f"profiles/{number}", msgpack.packb(page))
            manifest = manifest.model_copy(update={"pages": len(members.namelist())})
            members.writestr("catalogue", scan.catalogue(store).pack())
        if snapshot:
            members.writestr("snapshot", snapshot)
        members.writestr("manifest.json", manifest.model_dump_json(indent=1))
        confirm()


class Archive:
    """A file that has been checked from end to end."""

    def __init__(self, members: zipfile.ZipFile, manifest: Manifest) -> None:
        self._members = members
        self.manifest = manifest

    def snapshot(self) -> bytes:
        return self._members.read("snapshot")

    def fill(self, store: Store, progress: OnProgress | None = None) -> None:
        """Put the profiles and the catalogue into an empty store. It needs a snapshot after that."""
        if self.manifest.pages is None:
            return
        commits = _catalogue_commits(Catalogue.unpack(self._members.read("catalogue")), store.shards)
        for commit in commits:
            _commit(store, [commit])
        for number in range(self.manifest.pages):
            _commit(store, _profile_commits(self._members.read(f"profiles/{number}"), store.shards))
            if progress:
                progress(number + 1, self.manifest.pages)


@contextmanager
def read(path: FilePath) -> Iterator[Archive]:
    with open(path, "rb") as file:  # noqa: PTH123
        try:
            members = zipfile.ZipFile(file)
            manifest = _checked_manifest(members, path)
        except UserError:
            raise
        except _DAMAGE:
            raise UserError(f"{path} is cut off or damaged, or was not written by clustknn") from None
        yield Archive(members, manifest)


def _checked_manifest(members: zipfile.ZipFile, path: FilePath) -> Manifest:
    text = members.read("manifest.json")
    if (found := json.loads(text)["format"]) > FORMAT:
        raise UserError(
            f"{path} has format {found}, from a newer release than this one, which reads {FORMAT}"
        )
    manifest = Manifest.model_validate_json(text)
    names = [] if manifest.pages is None else ["catalogue", *(f"profiles/{n}" for n in range(manifest.pages))]
    for name in names + ["snapshot"] * bool(manifest.snapshot):
        members.read(name)
    return manifest


def _catalogue_commits(catalogue: Catalogue, shards: int) -> list[Commit]:
    commits = [Commit(shard, [], [], Entry(_NO_CHANGES, {}, []), 0) for shard in range(shards)]
    for item, item_id in catalogue.ids.items():
        commits[shard_of(item, shards)].entry.item_ids[item] = item_id
    for item, packed in catalogue.descriptions.items():
        commits[shard_of(item, shards)].descriptions.append(DescriptionWrite(item, b"", packed))
    return commits


def _profile_commits(page: bytes, shards: int) -> list[Commit]:
    users, packed, ids = msgpack.unpackb(page)
    rated = Profiles.unpack(np.array(users, np.int64), packed).rated()
    writes = [
        ProfileWrite(user, user_id or "", 0, b"", profile, user_id is not None)
        for user, profile, user_id in zip(users, packed, ids, strict=True)
    ]
    return [
        Commit(shard, writes[own], [], Entry(_NO_CHANGES, {}, []), int(rated.sizes[own].sum()))
        for shard, own in enumerate(shard_slices(rated.users, shards))
    ]


def _commit(store: Store, commits: list[Commit]) -> None:
    if not all(store.commit(commits)):
        raise UserError("Something else wrote to the namespace during the restore.")
