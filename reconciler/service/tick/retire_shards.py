"""Retires the shards that no row applies to any more, once they own no grant."""

from collections.abc import Mapping
from contextlib import suppress

from msgspec import structs

from reconciler.core.forgetting import forget_ended
from reconciler.core.status.view import View
from reconciler.service.publish import publish
from reconciler.service.runtime import Runtime
from reconciler.store.codec import UnreadableData
from reconciler.store.shard_names import shard_name
from reconciler.store.shards import ShardState
from reconciler.store.snapshots import TickState


def retire_unused_shards(
    runtime: Runtime, tick_state: TickState, states: Mapping[str, ShardState]
) -> None:
    """Delete what is stored for each such shard, but its ledger and record. A busy one waits."""
    store = runtime.store
    for shard in sorted(tick_state.spare & tick_state.shards.keys()):
        state = states.get(shard)
        if not state or state.digest != tick_state.digests[shard] or state.owns_grants:
            continue
        with store.lease(shard_name(shard)) as lease:
            if lease is None:
                continue
            # An empty view clears the shard's alerts.
            publish(runtime, View(shard), store.records.stored_view(shard), None, lease)
            # Should this stop half way, the next tick puts the snapshot back and tries again.
            tick_state.invalidate_snapshot(shard)
            store.snapshots.save_tick_state(tick_state)
            _shrink_ledger(runtime, shard)
            _close_record(runtime, state)
            store.snapshots.retire(shard)
            store.records.retire(shard)
            store.pattern_parts.delete(shard)
            store.shards.retire(shard)
            tick_state.spare -= {shard}
            del tick_state.digests[shard]
            names = {other: name for other, name in tick_state.tree.names.items() if other != shard}
            tick_state.tree = structs.replace(tick_state.tree, names=names)
        store.delete_lock(shard_name(shard))


def _close_record(runtime: Runtime, state: ShardState) -> None:
    """Note in the record how far it reaches, which only the shard's state has known."""
    timeline = runtime.store.timeline
    with suppress(UnreadableData):
        watch, etag = timeline.watch(state.shard)
        if watch.read_at and state.read_at and watch.read_at < state.read_at:
            timeline.save_watch(structs.replace(watch, read_at=state.read_at), etag)


def _shrink_ledger(runtime: Runtime, shard: str) -> None:
    """Keep only what matters should the shard return, such as its revocations."""
    records = runtime.store.records
    with suppress(UnreadableData):
        ledger, etag = records.ledger(shard)
        shrunk = structs.replace(forget_ended(ledger, runtime.clock()), resolved={})
        if shrunk != ledger:
            records.save_ledger(shard, shrunk, etag)
