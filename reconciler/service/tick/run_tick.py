"""One tick: read the tables, write the snapshots, queue the shards that are due, and sum up."""

import logging
from collections.abc import Mapping
from datetime import datetime
from typing import NamedTuple

from msgspec import structs

from reconciler.core.problems import Problem
from reconciler.core.state.row_effects import add_up
from reconciler.core.tables.snapshot import VITAL_TABLES
from reconciler.service.alerts import enqueue
from reconciler.service.context import record_identity
from reconciler.service.index import update_index
from reconciler.service.runtime import Runtime
from reconciler.service.summaries import update_summaries
from reconciler.service.tick import tenant_status
from reconciler.service.tick.audit_pause import audit_pause
from reconciler.service.tick.mark_unconfirmed import mark_unconfirmed
from reconciler.service.tick.prune_pins import prune_pins
from reconciler.service.tick.queue_shards import queue_due_shards, unanswered_shards
from reconciler.service.tick.repair_statuses import repair_statuses
from reconciler.service.tick.retire_shards import retire_unused_shards
from reconciler.service.tick.write_snapshots import write_snapshots
from reconciler.store.backend import Lease
from reconciler.store.service import Heartbeat, ServiceState
from reconciler.store.shards import ShardState
from reconciler.store.snapshots import TickState

# The heartbeat alert looks for this in the log.
TICK_FINISHED = "tick finished "

log = logging.getLogger(__name__)


class Ticked(NamedTuple):
    """The result of a tick."""

    tick_state: TickState
    # The shards that it queued.
    woken: list[str]


def tick(runtime: Runtime, *, read: bool = True, wake: bool = True) -> Ticked | None:
    """Run one tick, or return None if another is running.

    Without `read` the snapshots stay as they are, and without `wake` no shard is queued. The `run`
    command uses both, as it makes the passes itself between two ticks.
    """
    store = runtime.store
    with store.lease("tick") as lease:
        if lease is None:
            return None
        service, tick_state = store.service.read(), store.snapshots.tick_state()
        try:
            heartbeat = (
                _update_snapshots(runtime, tick_state, service, lease)
                if read
                else service.heartbeat
            )
        except Exception:
            # A fault of ours fails the call, and must still not stop renewals.
            if wake:
                queue_due_shards(runtime, tick_state, service, store.shards.all())
            raise
        shards = tick_state.shards
        states = {shard: state for shard, state in store.shards.all().items() if shard in shards}
        heartbeat = _count_across_shards(heartbeat, tick_state, states, runtime.clock())
        if not lease.held():
            return None
        store.snapshots.save_tick_state(tick_state)
        store.service.save_heartbeat(heartbeat)

        service = service._replace(heartbeat=heartbeat)
        unanswered = unanswered_shards(tick_state, states, runtime.clock())
        queued = queue_due_shards(runtime, tick_state, service, states) if wake else []
        try:
            _report_unknown_shards(runtime, tick_state)
            retire_unused_shards(runtime, tick_state, states)
            mark_unconfirmed(runtime, tick_state, states, unanswered)
            tenant_status.publish_tenant_view(
                runtime, tick_state, states, heartbeat.row_effects, lease
            )
            repair_statuses(runtime, tick_state)
            prune_pins(runtime, tick_state)
            store.pause.delete_lifted_copy()
            audit_pause(runtime, service.pause)
            update_index(runtime, tick_state, states)
            update_summaries(runtime, tick_state, states)
        finally:
            if lease.held():
                store.snapshots.save_tick_state(tick_state)
    log.info("%sshards=%d woken=%d", TICK_FINISHED, len(tick_state.shards), len(queued))
    return Ticked(tick_state, queued)


def _update_snapshots(
    runtime: Runtime, tick_state: TickState, service: ServiceState, lease: Lease
) -> Heartbeat:
    """Write the snapshots, and return the new heartbeat.

    A Problem is recorded and not raised, so that the shards are still queued and renewals go on.
    """
    heartbeat, started = service.heartbeat, runtime.clock()
    try:
        if runtime.is_service:
            heartbeat = structs.replace(heartbeat, timer_at=started, reads_pause_table=True)
            record_identity(runtime, service)
        unreadable = write_snapshots(runtime, tick_state, service, lease)
    except Problem as problem:
        tick_state.trouble = f"The snapshots cannot be brought up to date: {problem}"
    else:
        tick_state.trouble = tenant_status.unreadable_tables_message(unreadable)
        if unreadable.keys().isdisjoint(VITAL_TABLES):
            heartbeat = structs.replace(heartbeat, confirmed_at=started)
    if tick_state.trouble:
        log.warning("%s", tick_state.trouble)
    return heartbeat


def _count_across_shards(
    heartbeat: Heartbeat, tick_state: TickState, states: Mapping[str, ShardState], now: datetime
) -> Heartbeat:
    """The heartbeat with new counts for the tenant's limits, once all shards have reported."""
    if not tenant_status.all_have_reported(tick_state, states, now):
        return heartbeat
    waiting = {shard: state.unasked for shard, state in states.items() if state.unasked}
    effects = add_up({shard: state.row_effects for shard, state in states.items()})
    return structs.replace(heartbeat, unasked=waiting, row_effects=effects, counted_at=now)


def _report_unknown_shards(runtime: Runtime, tick_state: TickState) -> None:
    """Log the shards of a kind that only a later release knows, and ask for one alert for each."""
    unknown = tick_state.unknown_shards
    for shard in sorted(unknown):
        log.warning("%s is skipped: this release does not know its kind of scope.", shard)
    for shard in sorted(unknown - tick_state.skipped):
        enqueue.request_check(runtime, shard)
    tick_state.skipped = unknown
