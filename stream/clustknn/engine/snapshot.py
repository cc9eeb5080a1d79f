"""The contents of a snapshot, and their form as bytes."""

import io
from typing import NamedTuple, Self

import numpy as np

from clustknn.engine.catalogue import Catalogue
from clustknn.model.live import Model
from clustknn.settings import ModelSettings


class Contents(NamedTuple):
    model: Model
    catalogue: Catalogue
    ahead: dict[int, int]
    """The users whose profile had moved past the snapshot's log position by the time it was counted, each
    with the version that was counted. Skipping their earlier deltas makes the scan exact without a pause."""

    @classmethod
    def unpack(cls, payload: bytes, settings: ModelSettings) -> Self:
        arrays = dict(np.load(io.BytesIO(payload)))
        catalogue = Catalogue.unpack(arrays.pop("snapshot.catalogue").tobytes())
        ahead = dict(arrays.pop("snapshot.ahead").tolist())
        return cls(Model.from_arrays(settings, arrays), catalogue, ahead)

    def pack(self, members: bool = True) -> bytes:
        arrays = self.model.to_arrays(members)
        arrays["snapshot.catalogue"] = np.frombuffer(self.catalogue.pack(), np.uint8)
        arrays["snapshot.ahead"] = np.array(list(self.ahead.items()), np.int64)
        file = io.BytesIO()
        np.savez(file, allow_pickle=False, **arrays)
        return file.getvalue()
