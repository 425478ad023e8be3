"""How a function becomes a kernel: compiled on first use, cached on disk, free of the GIL."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import xxhash
from numba.core import event

from quadwalk.progress import log

F = TypeVar("F", bound=Callable[..., Any])

_SOURCES = sorted(Path(__file__).parent.glob("*.py"))
_FINGERPRINT = xxhash.xxh32_hexdigest(b"".join(path.read_bytes() for path in _SOURCES))


def _compile(function: F, **options: Any) -> F:
    # Numba watches only a kernel's own file. The name ties its cache to the files it calls too.
    function.__qualname__ += f"_{_FINGERPRINT}"
    compiled = numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options)(
        function
    )
    with suppress(RuntimeError):  # no folder is writable: compile in every process
        compiled.enable_caching()
    return cast(F, compiled)


def kernel(function: F) -> F:
    """A kernel that does its arithmetic exactly as written."""
    return _compile(function)


def vector_kernel(function: F) -> F:
    """A kernel whose sums may be regrouped for SIMD, in the same way on every call."""
    return _compile(function, fastmath={"reassoc", "contract", "nsz"})


@cache
def _announce() -> None:
    log.info("Compiling kernels for this machine. Later runs skip this.")


class _Announcer(event.Listener):
    def on_start(self, compilation: event.Event) -> None:
        if compilation.data["dispatcher"].py_func.__module__.startswith(__package__):
            _announce()

    def on_end(self, compilation: event.Event) -> None:
        pass


event.register("numba:compile", _Announcer())
