"""Writing a file so that it is there whole or not at all."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from clustknn.errors import UserError

FilePath = str | os.PathLike[str]


@contextmanager
def replacing(path: FilePath) -> Iterator[IO[bytes]]:
    """Yield a file, readable by its owner alone, that takes the place of `path` if no error occurs."""
    target = Path(path).resolve()
    if Path(path).exists() and not target.is_file():
        raise UserError(f"{path} is not an ordinary file")
    try:
        descriptor, scratch = tempfile.mkstemp(dir=target.parent, prefix=f".{target.name}.")
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(target)) from None
    try:
        with os.fdopen(descriptor, "wb") as file:
            yield file
            file.flush()
            os.fsync(descriptor)
        Path(scratch).replace(target)
    finally:
        Path(scratch).unlink(missing_ok=True)
