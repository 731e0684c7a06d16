"""Encodes stored values as JSON with a format version, so that no release misreads a later one."""

import gzip
import zlib
from collections.abc import Mapping
from typing import AnyStr, TypeVar

import msgspec

from reconciler.core.problems import Problem
from reconciler.store.backend import Entity, Value

FORMAT = 1
_COMPRESS_FROM = 16_384
# A column holds 32,768 UTF-16 units, and a character can take two.
_COLUMN = 16_000
_BINARY_COLUMN = 64_000
# A row holds 1 MiB, so more text than this is compressed.
_LONGEST_PLAIN = 12 * _COLUMN
_LONGEST_PLAIN_IF_READ_OFTEN = 4_000
_T = TypeVar("_T")

encode = msgspec.json.Encoder(order="deterministic").encode


class UnreadableData(Problem):
    """Stored data that this release cannot use."""


class NewerFormat(UnreadableData):
    """Stored data that a later release wrote, and that must not be overwritten."""


class _Envelope(msgspec.Struct):
    """A packed value, whose format is checked before its data is decoded."""

    format: int
    data: msgspec.Raw = msgspec.Raw(b"null")


def pack(value: object, compress_from: int = _COMPRESS_FROM) -> bytes:
    """The value as bytes, compressed if it is large. The same value always gives the same bytes."""
    data = encode({"format": FORMAT, "data": value})
    return gzip.compress(data, 1, mtime=0) if len(data) >= compress_from else data


def unpack(data: bytes, kind: type[_T], what: str) -> _T:
    """The value that `pack` stored. Raises UnreadableData, which calls it `what`."""
    try:
        plain = gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data
        envelope = msgspec.json.decode(plain, type=_Envelope)
    except (msgspec.DecodeError, ValueError, OSError, EOFError, zlib.error) as error:
        raise _damaged(what, error) from None
    _check_format(envelope.format, what)
    return _decode(envelope.data, kind, what)


def is_newer(data: bytes) -> bool:
    """Whether a later release packed these bytes."""
    try:
        unpack(data, msgspec.Raw, "It")
    except UnreadableData as error:
        return isinstance(error, NewerFormat)
    return False


def to_columns(value: object, *, is_read_often: bool = False) -> dict[str, Value]:
    """The value as columns of a table row: Format, and Data, Data1, ... as its size needs."""
    text = encode(value).decode()
    pieces: list[Value] = []
    if len(text) > (_LONGEST_PLAIN_IF_READ_OFTEN if is_read_often else _LONGEST_PLAIN):
        pieces += _split(pack(value, compress_from=0), _BINARY_COLUMN)
    else:
        pieces += _split(text, _COLUMN)
    return {"Format": FORMAT, **{_data_column(n): piece for n, piece in enumerate(pieces)}}


def from_columns(values: Mapping[str, Value], kind: type[_T], what: str) -> _T:
    """The value that `to_columns` stored. Raises UnreadableData, which calls it `what`."""
    version = str(values.get("Format"))
    if not version.isdecimal():
        raise _damaged(what, "it has no Format")
    pieces: list[Value] = []
    while (column := _data_column(len(pieces))) in values:
        pieces.append(values[column])
    _check_format(int(version), what)
    if packed := [piece for piece in pieces if isinstance(piece, bytes)]:
        return unpack(b"".join(packed), kind, what)
    return _decode("".join(map(str, pieces)), kind, what)


def from_row(table: str, row: Entity, kind: type[_T]) -> _T:
    """The value in a row of the table. An error names the row by both of its keys."""
    return from_columns(row.values, kind, row_title(table, row))


def row_title(table: str, row: Entity) -> str:
    """The row's name in a message."""
    return f"Row {row.partition}/{row.row} of {table}"


def _split(data: AnyStr, size: int) -> list[AnyStr]:
    return [data[start : start + size] for start in range(0, len(data), size)]


def _data_column(number: int) -> str:
    return f"Data{number}" if number else "Data"


def _check_format(version: int, what: str) -> None:
    if version > FORMAT:
        raise NewerFormat(
            f"{what} has format {version}, and this release reads up to {FORMAT}. "
            "It is left as it is: upgrade to the release that wrote it."
        )


def _decode(data: str | msgspec.Raw, kind: type[_T], what: str) -> _T:
    try:
        return msgspec.json.decode(data, type=kind)
    except (msgspec.DecodeError, ValueError) as error:
        raise _damaged(what, error) from None


def _damaged(what: str, error: object) -> UnreadableData:
    return UnreadableData(f"{what} is damaged ({error}). Restore an earlier version, or delete it.")
