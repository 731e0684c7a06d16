"""Each shard's view without most of its rows that are in sync, so that `status` reads one blob."""

import zlib

from msgspec import Struct

from reconciler.core.ids import RowId
from reconciler.core.status.view import View
from reconciler.store.documents import Documents

_BLOB = "summaries"


class Summary(Struct, frozen=True, omit_defaults=True):
    """What `status` needs of one shard."""

    # The fingerprint of the snapshot, and the etag of the view, that it was made from.
    source: str
    # The `row_hash` of each of its rows of `Assignments`. None unless the view has exactly those.
    rows: bytes | None = None
    # None where the whole view has to be read.
    view: View | None = None
    # How many rows of `Assignments` it leaves out. All of them are in sync.
    left_out: int = 0


def row_hash(row: RowId) -> bytes:
    """A short hash of the row's keys. A chance match only has a shard read in vain."""
    return zlib.crc32(row.key.encode(errors="replace")).to_bytes(4)


class Summaries(Documents):
    """Reads and writes the summaries, which are one blob."""

    def read(self) -> dict[str, Summary]:
        """The summaries by shard: none if the blob is missing or damaged. Raises NewerFormat."""
        return self._read(_BLOB, dict[str, Summary], {}, cache=True).value

    def save(self, by_shard: dict[str, Summary]) -> None:
        self._write(_BLOB, by_shard)
