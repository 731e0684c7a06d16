"""Says in the status tables which shards have had no pass for an hour, though they were queued."""

from collections.abc import Collection, Mapping
from contextlib import suppress

from msgspec import structs

from reconciler.core.ids import RowId
from reconciler.core.status.unconfirmed import as_unconfirmed, is_unconfirmed
from reconciler.service.publish import publish
from reconciler.service.runtime import Runtime
from reconciler.store.backend import Lease
from reconciler.store.codec import NewerFormat, UnreadableData
from reconciler.store.shard_names import shard_name
from reconciler.store.shards import ShardState
from reconciler.store.snapshots import TickState


def mark_unconfirmed(
    runtime: Runtime,
    tick_state: TickState,
    states: Mapping[str, ShardState],
    unanswered: Collection[str],
) -> None:
    """Mark the statuses of each late shard in `unanswered`, once. Its next pass replaces them."""
    now = runtime.clock()
    late = {shard for shard, state in states.items() if is_unconfirmed(state.started, now)}
    tick_state.unconfirmed &= late
    for shard in sorted(late.intersection(unanswered) - tick_state.unconfirmed):
        with runtime.store.lease(shard_name(shard)) as lease, suppress(NewerFormat):
            # A pass may have finished since the states were read.
            if lease and runtime.store.shards.get(shard) == states[shard]:
                _mark(runtime, states[shard], lease)
                tick_state.unconfirmed |= {shard}


def _mark(runtime: Runtime, state: ShardState, lease: Lease) -> None:
    stored = runtime.store.records.stored_view(state.shard)
    # The rows of a shard that could not be read say so already.
    if not stored.value.trouble:
        moved = _moved_away(runtime, state.shard)
        statuses = tuple(
            row if row.id in moved else as_unconfirmed(row) for row in stored.value.statuses
        )
        marked = structs.replace(stored.value, statuses=statuses)
        publish(runtime, marked, stored, state.published, lease)


def _moved_away(runtime: Runtime, shard: str) -> set[RowId]:
    """The rows that have left the shard, and whose status another shard has written since."""
    try:
        stored = runtime.store.snapshots.shard(shard)
    except UnreadableData:
        return set()
    moved = stored.snapshot.moved if stored else ()
    written = {row: runtime.store.statuses.get(row) for row in moved}
    return {row for row, status in written.items() if status and status.shard != shard}
