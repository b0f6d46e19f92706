"""The bytes of a model file: a header, a JSON document and the binary parts that it refers to."""

import hashlib
import os
import struct
import zlib
from collections.abc import Callable
from typing import Any, BinaryIO

from .._base import FORMAT_VERSION, check_format
from .._core import crc32

_MAGIC = b"\x89IRONFIT"
_FIRST_FORMAT = _MAGIC + (1).to_bytes(4, "little")
_NUMBER = struct.Struct("<I")

#: The document, and what gives the bytes that a reference in it stands for.
Content = tuple[bytes, Callable[[Any], bytes]]


def _checksum(*parts: bytes) -> bytes:
    return _NUMBER.pack(crc32(list(parts)))


def write(file: BinaryIO, parts: list[bytes]) -> None:
    """The first part is the document."""
    start = _MAGIC + _NUMBER.pack(FORMAT_VERSION)
    index = struct.pack(f"<I{len(parts)}Q", len(parts), *map(len, parts))
    file.writelines([start, _checksum(start), _checksum(index, *parts), index, *parts])


def read(file: BinaryIO, path: object) -> Content:
    damage = ValueError(f"{path} is damaged or incomplete: its checksum does not match.")
    start = file.read(len(_FIRST_FORMAT))
    if not start.startswith(_MAGIC):
        raise ValueError(f"{path} is not an ironfit model file, or is damaged.")
    if start == _FIRST_FORMAT:
        checksum, body = file.read(32), file.read()
        if checksum != hashlib.sha256(start[len(_MAGIC) :] + body).digest():
            raise damage
        return _inflate(body, damage)
    if file.read(4) != _checksum(start):
        raise damage
    check_format(int.from_bytes(start[len(_MAGIC) :], "little"))
    checksum, index = file.read(4), file.read(4)
    # A damaged length must not be believed, since reading allocates that much.
    count, left = int.from_bytes(index, "little"), os.fstat(file.fileno()).st_size - file.tell()
    if not 0 < 8 * count <= left:
        raise damage
    index += file.read(8 * count)
    lengths = struct.unpack_from(f"<{count}Q", index, 4)
    if 8 * count + sum(lengths) != left:
        raise damage
    parts = list(map(file.read, lengths))
    if checksum != _checksum(index, *parts):
        raise damage
    return parts[0], parts.__getitem__


def _inflate(body: bytes, damage: ValueError) -> Content:
    """Format 1: a zlib stream of the document, a newline, and parts that go by start and length."""
    try:
        document, _, binary = zlib.decompress(body).partition(b"\n")
    except zlib.error as error:
        raise damage from error

    def part(reference: Any) -> bytes:
        start, length = reference
        if not 0 <= start <= start + length <= len(binary):
            raise IndexError("a part lies outside the file")
        return binary[start : start + length]

    return document, part
