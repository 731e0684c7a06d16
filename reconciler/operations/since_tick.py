"""What has happened to `Assignments` since the last tick, found without reading all of it."""

from datetime import datetime
from itertools import islice

from reconciler.core.clocks import MOST_SKEW
from reconciler.core.ids import RowId
from reconciler.service.context import is_stale
from reconciler.service.runtime import Runtime
from reconciler.store.edited import cells_of
from reconciler.store.service import Heartbeat
from reconciler.store.snapshots import TickState

ASSIGNMENTS = "Assignments"
# After more writes than this, the whole table is read.
_MOST_WRITTEN = 1000


def last_full_read(
    runtime: Runtime, heartbeat: Heartbeat, tick_state: TickState
) -> datetime | None:
    """When the tick read a large table. None if a command had better read all of it itself.

    `heartbeat` must have been read before `tick_state`, so that it is not the newer of the two.
    """
    is_sound = not (tick_state.trouble or tick_state.unknown_shards)
    is_usable = tick_state.is_large and is_sound and not is_stale(heartbeat, runtime.clock())
    return heartbeat.confirmed_at if is_usable else None


def written_since(runtime: Runtime, read_at: datetime) -> dict[RowId, dict[str, str]] | None:
    """The rows that anybody may have added or changed since then, or None if they are many.

    A deleted row leaves no trace here.
    """
    written = runtime.store.edited.written_since(ASSIGNMENTS, read_at - MOST_SKEW)
    found = list(islice(written, _MOST_WRITTEN))
    if len(found) == _MOST_WRITTEN:
        return None
    return {RowId(ASSIGNMENTS, each.partition, each.row): cells_of(each) for each in found}
