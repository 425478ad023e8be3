"""How a function becomes a kernel: compiled on first use, cached on disk, free of the GIL."""

import pickle
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import xxhash
from llvmlite import ir
from numba.core import cgutils, event
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys
from numba.extending import intrinsic

from quadwalk.progress import log

F = TypeVar("F", bound=Callable[..., Any])

_SOURCES = sorted(Path(__file__).parent.glob("*.py"))
_FINGERPRINT = xxhash.xxh32_hexdigest(b"".join(path.read_bytes() for path in _SOURCES))
# No `fastmath`: sums that it regroups round differently once the kernel comes from the cache.
# Without `_nrt`, kernels count no references, and so compile and run sooner but cannot allocate.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    "_nrt": False,
}


class _Cache(FunctionCache):
    """Loads a kernel without importing Numba's compiler, as `cache=True` would.

    That import makes `quadwalk recommend --user` take 26% more processor time. This class is
    private to Numba, which is why its version is bounded.
    """

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        rtsys.initialize(target_context)
        try:
            return self._load_overload(sig, target_context)
        except (EOFError, OSError, pickle.UnpicklingError):  # a file cut short: compile again
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(
            EOFError, OSError, pickle.UnpicklingError
        ):  # a full disk costs only the cache
            super().save_overload(sig, data)


def kernel(function: F, **options: Any) -> F:
    # Numba watches only a kernel's own file. The name ties its cache to the files it calls too.
    function.__qualname__ += f"_{_FINGERPRINT}"
    compiled = numba.njit(**_OPTIONS, **options)(function)
    with suppress(RuntimeError):  # no folder is writable: compile in every process
        compiled._cache = _Cache(function)
    return cast(F, compiled)


def subkernel(function: F) -> F:
    """A kernel that only kernels may call. Its entry from Python takes long to compile."""
    return kernel(function, no_cpython_wrapper=True)


def is_yet_to_cache(compiled: Any) -> bool:
    """False too if there is nowhere to keep it."""
    folder, name = compiled.stats.cache_path, compiled.py_func.__qualname__
    return bool(folder) and not any(Path(folder).glob(f"*.{name}-*"))


def _on_stack(typing: Any, size: Any, dtype: Any) -> Any:
    """In a kernel: a small array of a constant size, with arbitrary contents."""
    if not isinstance(size, numba.types.IntegerLiteral):
        return None
    kind = dtype.instance_type[::1]

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        element, array = (
            context.get_data_type(kind.dtype),
            context.make_array(kind)(context, builder),
        )
        data = cgutils.alloca_once(builder, element, size.literal_value)
        count, step = map(cgutils.intp_t, (size.literal_value, context.get_abi_sizeof(element)))
        context.populate_array(
            array, data=data, shape=[count], strides=[step], itemsize=step, meminfo=None
        )
        return array._getvalue()

    return kind(size, dtype), emit


def _prefetch(typing: Any, array: Any, index: Any) -> Any:
    """In a kernel: start reading `array.flat[index]` into the cache. Any index is harmless."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(array)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        hints = [cgutils.int32_t(value) for value in (0, 3, 1)]  # to read, to keep, data
        kind = ir.FunctionType(ir.VoidType(), [value.type for value in (address, *hints)])
        hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(hint, [address, *hints])

    return numba.void(array, numba.int64), emit


on_stack: Callable[[int, type], Any] = cast(Any, intrinsic(prefer_literal=True)(_on_stack))
prefetch: Callable[[Any, Any], None] = cast(Any, intrinsic(_prefetch))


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
