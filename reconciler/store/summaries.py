"""Each shard's view without most of its rows that are in sync, so that `status` reads one blob."""

from msgspec import Struct

from reconciler.core.status.view import View
from reconciler.store.documents import Documents

_BLOB = "summaries"


class Summary(Struct, frozen=True, omit_defaults=True):
    """What `status` needs of one shard."""

    # The fingerprint of the snapshot, and the etag of the view, that it was made from.
    source: str
    # None where the whole view has to be read.
    view: View | None = None
    # How many rows of `Assignments` it leaves out. All of them are in sync.
    left_out: int = 0


class Summaries(Documents):
    """Reads and writes the summaries, which are one blob."""

    def read(self) -> dict[str, Summary]:
        """The summaries by shard: none if the blob is missing or damaged. Raises NewerFormat."""
        return self._read(_BLOB, dict[str, Summary], {}, cache=True).value

    def save(self, by_shard: dict[str, Summary]) -> None:
        self._write(_BLOB, by_shard)
