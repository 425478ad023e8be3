"""A file's bytes: unpacked if compressed, and as UTF-8 if text."""

import io
import lzma
import mmap
import sys
import zipfile
import zlib
from collections.abc import Iterator
from importlib import import_module
from itertools import islice
from pathlib import Path
from typing import IO

import numpy as np

from quadwalk.errors import QuadwalkError
from quadwalk.io.options import mention
from quadwalk.io.table import listing

Content = bytes | mmap.mmap  # mapped only as long as it is exactly what the file holds

# Tables shrink 3 to 30 times. What swells far more is built to exhaust memory.
MAX_SWELLING = 200
ALWAYS_UNPACKED = 256 * 2**20

_PACKERS = {
    b"\x1f\x8b": "gzip",
    b"BZh": "bz2",
    b"\xfd7zXZ\x00": "lzma",
    b"\x28\xb5\x2f\xfd": "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd",
}
_WORKBOOK_PARTS = {"[Content_Types].xml", "content.xml"}


def load(path: Path, name: str) -> Content:
    with path.open("rb") as file:
        is_mappable = path.is_file() and path.stat().st_size > 0  # a pipe is not
        data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) if is_mappable else file.read()
    limit = max(ALWAYS_UNPACKED, MAX_SWELLING * len(data))
    faults: tuple[type[Exception], ...] = (OSError, EOFError, RuntimeError, ValueError)
    faults += (zipfile.BadZipFile, zlib.error, lzma.LZMAError)
    try:
        if data[:4] == b"PK\x03\x04":
            return _unzip(data, name, limit)
        for magic, module in _PACKERS.items():
            if data[: len(magic)] == magic:
                packer = import_module(module)
                faults += (getattr(packer, "ZstdError", OSError),)
                return _unpack(packer.open(io.BytesIO(data)), name, limit)
    except QuadwalkError:
        raise
    except faults as error:
        raise QuadwalkError(f"cannot unpack {name}, which may be damaged: {error}") from error
    return data


def for_polars(data: Content, path: Path) -> Path | bytes:
    """The path if it will do: Polars maps a file, which spares a copy."""
    return data if isinstance(data, bytes) else path


def as_utf8(data: Content, name: str, encoding: str | None) -> Content:
    """The text in UTF-8, with no byte-order mark."""
    octets = np.frombuffer(data, np.int8)
    if not len(octets) or octets.min() > 0:  # ASCII, which UTF-16 with its zeros is not
        return data
    raw = data[:]
    encoding = encoding or _encoding_of(raw, name)
    try:
        return raw.decode(encoding).removeprefix("\ufeff").replace("\0", "").encode()
    except LookupError:
        raise QuadwalkError(f"{mention('encoding')}: {encoding!r} is no text encoding") from None
    except UnicodeError as error:
        line = raw.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise QuadwalkError(
            f"{name}, line {line}: this is not {encoding} text; "
            f"name the encoding with {mention('encoding')}"
        ) from None


def with_line_feeds(text: Content) -> Content:
    """The text with its lone carriage returns, as old Macs write them, made line ends."""
    if text.find(b"\r") >= 0 and any(map(_has_lone_return, _pieces(text, overlap=1))):
        return text[:].replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return text


def count(text: Content, byte: bytes) -> int:
    if text.find(byte) < 0:
        return 0
    return sum(int(np.count_nonzero(piece == ord(byte))) for piece in _pieces(text))


def _pieces(text: Content, overlap: int = 0) -> Iterator[np.ndarray]:
    """The bytes in pieces that fit the processor's cache."""
    octets, size = np.frombuffer(text, np.uint8), 2**17
    return (octets[start : start + size + overlap] for start in range(0, len(octets), size))


def _has_lone_return(piece: np.ndarray) -> bool:
    return bool(((piece[:-1] == ord("\r")) & (piece[1:] != ord("\n"))).any())


def _encoding_of(raw: bytes, name: str) -> str:
    import chardet

    # Lines of plain digits would drown the few that tell. UTF-16 cannot be cut at its bytes.
    telling = b"".join(islice((line for line in io.BytesIO(raw) if not line.isascii()), 5_000))
    sample = raw if b"\0" in raw[:1000] or not telling else telling
    era = chardet.EncodingEra.MODERN_WEB
    encoding = chardet.detect(sample, encoding_era=era, prefer_superset=True)["encoding"]
    if encoding is None:
        raise QuadwalkError(f"{name}: not a table in text, Parquet, a workbook or SQLite")
    return encoding


def _unzip(data: Content, name: str, limit: int) -> Content:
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
    return _unpack(archive.open(members[0]), name, limit)


def _unpack(stream: IO[bytes], name: str, limit: int) -> bytes:
    unpacked = io.BytesIO()
    with stream:
        while block := stream.read(2**24):
            if unpacked.tell() + len(block) > limit:
                raise _too_large(name)
            unpacked.write(block)
    return unpacked.getvalue()


def _too_large(name: str) -> QuadwalkError:
    return QuadwalkError(
        f"{name}: unpacks to over {MAX_SWELLING} times its size; if that is right, unpack it first"
    )
