"""Finds what is wrong with the service itself: a pause, a stopped timer, passes that crash."""

from datetime import datetime

from reconciler.core.alerts.issues import Issue
from reconciler.core.alerts.service_issues import ServiceSignals, service_issues
from reconciler.core.alerts.timing import DAY
from reconciler.service.alerts.channels import DEFAULT, Channels
from reconciler.service.alerts.collect import shard_states
from reconciler.service.runtime import Runtime
from reconciler.store.alerts import AlertIndex
from reconciler.store.backend import NotSetUp
from reconciler.store.codec import UnreadableData
from reconciler.store.poison import PoisonMessage

_MOST_POISON_IN_A_RUN = 200


def read_service_issues(runtime: Runtime, index: AlertIndex, channels: Channels) -> list[Issue]:
    """The issues of the service itself, as storage shows them now."""
    # These alerts go to the default channel, so there is no use in one that says it is broken.
    broken = {c.name: c.problem for c in channels.health() if c.problem and c.name != DEFAULT}
    signals = ServiceSignals(
        poisoned=still_poisoned(runtime, index), broken_channels=broken, unreadable=index.unusable
    )
    try:
        state = runtime.store.service.read()
    except (NotSetUp, UnreadableData) as problem:
        signals = signals._replace(unreadable={**index.unusable, "the service": str(problem)})
    else:
        signals = signals._replace(last_tick=state.heartbeat.timer_at)
        if state.pause:
            signals = signals._replace(paused_at=state.pause.at, paused_by=state.pause.by)
    return list(service_issues(signals, runtime.clock()))


def drain_poison_queue(runtime: Runtime, index: AlertIndex) -> None:
    """Record in the index the shard of each poison message, and then delete the messages."""
    store = runtime.store
    index.poisoned = still_poisoned(runtime, index)
    received: list[PoisonMessage] = []
    while len(received) < _MOST_POISON_IN_A_RUN and (poison := store.poison.receive()):
        index.poisoned[poison.shard] = runtime.clock()
        received.append(poison)
    if received:
        store.alerts.save_index(index)
        for poison in received:
            store.poison.delete(poison)


def still_poisoned(runtime: Runtime, index: AlertIndex) -> dict[str, datetime]:
    """The shards with a poison message in the last day and no pass since, and when it came."""
    states = shard_states(runtime) if index.poisoned else {}
    now = runtime.clock()
    found = {}
    for shard, at in index.poisoned.items():
        has_recovered = shard in states and states[shard].began_after(at, now)
        # A day is enough: a shard that goes on crashing sends another message with each sweep.
        if now < at + DAY and not has_recovered:
            found[shard] = at
    return found
