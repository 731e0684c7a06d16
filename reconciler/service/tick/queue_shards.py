"""Sends a queue message for each shard that is due for a pass."""

from collections.abc import Mapping
from datetime import datetime, timedelta

from reconciler.service.context import pass_inputs_mark
from reconciler.service.runtime import Runtime
from reconciler.service.schedule import due_at
from reconciler.service.tick.spread_passes import spread
from reconciler.store.queue import Work
from reconciler.store.service import ServiceState
from reconciler.store.shards import ShardState
from reconciler.store.snapshots import QueuedPass, TickState

# A message that has led to no pass in this time counts as lost.
_QUEUE_AGAIN = timedelta(minutes=5)


def queue_due_shards(
    runtime: Runtime, tick_state: TickState, service: ServiceState, states: Mapping[str, ShardState]
) -> list[str]:
    """Queue each shard that is due and has no message on its way, and return those shards.

    Of shards that share a limit on calls, only a minute's worth are queued. The rest stay due.
    """
    now = runtime.clock()
    queued: dict[str, QueuedPass] = {}
    due: dict[str, str] = {}
    for shard, snapshot_mark in tick_state.shards.items():
        state = states.get(shard)
        inputs_mark = pass_inputs_mark(snapshot_mark, service, shard, now)
        if not _is_due(state, inputs_mark, now):
            continue
        last = tick_state.queued.get(shard, QueuedPass(now, ""))
        pass_ran = state is not None and state.began_since(last.at, now)
        if last.inputs_mark == inputs_mark:
            if not pass_ran and now < last.at + _QUEUE_AGAIN:
                queued[shard] = last
                continue
            # The last message should have led to a pass over this very snapshot.
            if not (pass_ran and state and state.digest == snapshot_mark):
                tick_state.doubted |= {shard}
        due[shard] = inputs_mark
    delays = spread(runtime, due, queued, states)
    send = runtime.store.queue.send
    runtime.side_by_side(lambda shard: send(Work(shard, now), delays[shard]), delays)
    tick_state.queued = queued | {shard: QueuedPass(now, due[shard]) for shard in delays}
    return list(delays)


def unanswered_shards(
    tick_state: TickState, states: Mapping[str, ShardState], now: datetime
) -> set[str]:
    """The shards that have had a pass before, and whose last message has led to none in time."""
    return {
        shard
        for shard, last in tick_state.queued.items()
        if shard in states
        and last.at <= now - _QUEUE_AGAIN
        and not states[shard].began_since(last.at, now)
    }


def _is_due(state: ShardState | None, inputs_mark: str, now: datetime) -> bool:
    if state is None or state.stamp != inputs_mark:
        return True
    return now >= due_at(state) or state.is_ahead_of(now)
