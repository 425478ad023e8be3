"""Decompression, with a limit on how far a file may expand."""

import io
import lzma
import sys
import zipfile
import zlib
from importlib import import_module
from pathlib import Path
from typing import IO

from quadwalk.errors import QuadwalkError
from quadwalk.io.table import listing

# Tables compress 3 to 30 times. A file that expands far more is built to exhaust memory.
MAX_EXPANSION = 200
ALWAYS_UNPACKED = 256 * 2**20  # bytes

_MODULE_BY_MAGIC = {
    b"\x1f\x8b": "gzip",
    b"BZh": "bz2",
    b"\xfd7zXZ\x00": "lzma",
    b"\x28\xb5\x2f\xfd": "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd",
}
_WORKBOOK_PARTS = {"[Content_Types].xml", "content.xml"}


def unpacked(data: bytes, name: str) -> bytes:
    """The file's content, decompressed if it is compressed. A workbook stays a zip archive."""
    limit = max(ALWAYS_UNPACKED, MAX_EXPANSION * len(data))
    errors: tuple[type[Exception], ...] = (OSError, EOFError, RuntimeError, ValueError)
    errors += (zipfile.BadZipFile, zlib.error, lzma.LZMAError)
    try:
        if data.startswith(b"PK\x03\x04"):
            return _unzip(data, name, limit)
        for magic, module in _MODULE_BY_MAGIC.items():
            if data.startswith(magic):
                codec = import_module(module)
                errors += (getattr(codec, "ZstdError", OSError),)
                return _read_limited(codec.open(io.BytesIO(data)), name, limit)
    except QuadwalkError:
        raise
    except errors as error:
        raise QuadwalkError(f"cannot unpack {name}, which may be damaged: {error}") from error
    return data


def _unzip(data: bytes, name: str, limit: int) -> bytes:
    archive = zipfile.ZipFile(io.BytesIO(data))
    if sum(member.file_size for member in archive.infolist()) > limit:
        raise _too_large(name)
    if _WORKBOOK_PARTS.intersection(archive.namelist()):
        return data
    members = [
        member
        for member in archive.namelist()
        if not member.endswith("/") and not Path(member).name.startswith(".")
    ]
    if len(members) != 1:
        raise QuadwalkError(f"{name}: unpack it first, as it holds {listing(members, 4)}")
    return _read_limited(archive.open(members[0]), name, limit)


def _read_limited(stream: IO[bytes], name: str, limit: int) -> bytes:
    content = io.BytesIO()
    with stream:
        while block := stream.read(2**24):
            if content.tell() + len(block) > limit:
                raise _too_large(name)
            content.write(block)
    return content.getvalue()


def _too_large(name: str) -> QuadwalkError:
    return QuadwalkError(
        f"{name}: unpacks to over {MAX_EXPANSION} times its size; if that is right, unpack it first"
    )
