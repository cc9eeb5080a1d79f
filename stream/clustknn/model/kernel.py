"""The one way that inner loops are compiled."""

import logging
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered, so that loops vectorise. Infinities and NaN keep their meaning.
_FAST_MATH = {"reassoc", "contract", "arcp", "nsz"}

# A cached kernel holds copies of the helpers and constants that it uses, but numba looks only at whether
# the kernel's own file has changed. So the name that it is cached under depends on all of these files.
_EDITION = zlib.crc32(b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))))


def kernel(function: Function) -> Function:
    """Compile `function` on its first call, and keep the machine code on disk for later processes."""
    function.__qualname__ += f"_{_EDITION}"
    compiler = numba.njit(cache=True, nogil=True, fastmath=_FAST_MATH, error_model="numpy")
    return cast(Function, compiler(function))


def composed(function: Function) -> Function:
    """A few calls of kernels: plain Python to Python, and compiled into any kernel that calls it."""
    return cast(Function, register_jitable(forceinline=True, error_model="numpy")(function))


class _CompileNotice(event.Listener):  # type: ignore[misc]
    """Explains the pause of a first run, once."""

    given = False

    def on_start(self, started: Any) -> None:
        # This hears of all that numba compiles in the process, some of which is in no module.
        if not self.given and str(started.data["dispatcher"].py_func.__module__).startswith("clustknn."):
            self.given = True
            logging.getLogger("clustknn").warning("Compiling the numeric kernels; later runs reuse them.")

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())
