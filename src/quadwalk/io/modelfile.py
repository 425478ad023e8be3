"""One file of named arrays and a JSON header, in the safetensors layout, mapped and not copied."""

import json
import mmap
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import xxhash
from safetensors import SafetensorError
from safetensors.numpy import save_file

from quadwalk.errors import QuadwalkError
from quadwalk.io.atomic import replacing
from quadwalk.io.versions import refuse_newer
from quadwalk.progress import log

FORMAT_VERSION = 2
CAN_REPLACE_MAPPED = os.name != "nt"  # where a mapped file cannot be replaced, it is read instead

_LARGEST_HEADER = 10_000_000
_TYPES = {"F32": "<f4", "F64": "<f8", "I64": "<i8", "U8": "u1", "U32": "<u4"}
_TYPES |= {"F16": "<f2", "U16": "<u2", "U64": "<u8"}
# What goes wrong when bytes are not what the header says.
DECODING_ERRORS = (
    ValueError,
    KeyError,
    TypeError,
    IndexError,
    AttributeError,
    OverflowError,
    RecursionError,
)


class MappedFileCheck:
    """Tells whether a mapped file has been written over, which changes its arrays in memory."""

    def __init__(
        self, path: Path, mapped: mmap.mmap | bytearray, checksum: str, version: int
    ) -> None:
        self.version = version  # of the format
        self._path, self._mapped, self._mark = path, mapped, checksum.encode()
        self._place = mapped.rfind(self._mark, 0, 8 + int.from_bytes(mapped[:8], "little"))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(None), ()  # a pickle holds copies of the arrays, which need no check

    def check(self) -> None:
        mapped, mark = self._mapped, slice(self._place, self._place + len(self._mark))
        is_resized = isinstance(mapped, mmap.mmap) and mapped.size() != len(mapped)
        if is_resized or mapped[mark] != self._mark:
            raise QuadwalkError(
                f"{self._path} was written over while in use; load it again. "
                "A loaded model outlives a file that is replaced by `save` or `mv`."
            )


def _checksum(header: str, arrays: Mapping[str, np.ndarray]) -> str:
    digest = xxhash.xxh3_64(header.encode())
    for name, array in sorted(arrays.items()):
        digest.update(f"{name}{array.dtype.name}{array.shape}".encode())
        digest.update(array.reshape(-1).view(np.uint8).data)
    return digest.hexdigest()


def write_arrays(path: Path, header: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> None:
    text = json.dumps(header)
    if len(text) > _LARGEST_HEADER // 4:  # it is escaped once more, and shares the space
        raise QuadwalkError(f"{path}: the model's tags and notes exceed 2.5 MB")
    packed = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
    metadata = {
        "quadwalk": str(FORMAT_VERSION),
        "header": text,
        "checksum": _checksum(text, packed),
    }
    with replacing(path) as temporary:
        try:
            save_file(packed, temporary, metadata)
        except SafetensorError as error:
            raise QuadwalkError(f"{path}: could not be written: {error}") from None


def _contents(file: BinaryIO) -> mmap.mmap | bytearray:
    if CAN_REPLACE_MAPPED:
        # A private mapping shares its pages between processes just as a read-only one does,
        # and spares Numba a second compilation for read-only arrays.
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)
    file.seek(0)
    return bytearray(file.read())


def read_arrays(path: Path) -> tuple[dict[str, Any], dict[str, np.ndarray], MappedFileCheck]:
    """The header and arrays, if they match the checksum."""
    try:
        with path.open("rb") as file:
            size = int.from_bytes(file.read(8), "little")
            layout = json.loads(file.read(min(size, _LARGEST_HEADER)))
            metadata = layout.pop("__metadata__")
            version = int(metadata["quadwalk"])
            mapped = _contents(file)
    except OSError as error:
        raise QuadwalkError(f"{path}: {error.strerror or error}") from None
    except DECODING_ERRORS:
        raise QuadwalkError(f"{path}: not a quadwalk model, or only the start of one") from None
    refuse_newer(path, version, FORMAT_VERSION)
    try:
        body = np.frombuffer(mapped, np.uint8, offset=8 + size)
        arrays = {
            name: body[slice(*spec["data_offsets"])]
            .view(_TYPES[spec["dtype"]])
            .reshape(spec["shape"])
            for name, spec in layout.items()
        }
        aligned = all(array.flags.aligned for array in arrays.values())
        if aligned and _checksum(metadata["header"], arrays) == metadata["checksum"]:
            return (
                json.loads(metadata["header"]),
                arrays,
                MappedFileCheck(path, mapped, metadata["checksum"], version),
            )
    except DECODING_ERRORS:
        pass
    raise QuadwalkError(f"{path}: the model is truncated or damaged; copy or fit it again")


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Take turns at changing a model, so that no change is lost. Readers need no lock."""
    from filelock import FileLock, Timeout

    target = path.expanduser().resolve()
    if not target.is_file():
        raise QuadwalkError(f"{path}: there is no such model")
    lock = FileLock(target.with_name(f".{target.name}.lock"))
    try:
        lock.acquire(blocking=False)
    except Timeout:
        log.info(f"Waiting for another update of {path} to finish")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()
