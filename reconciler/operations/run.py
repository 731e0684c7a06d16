"""`run`: one pass over every shard now, under the service's own leases, guards and holds."""

import dataclasses
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from reconciler.core.problems import Problem
from reconciler.core.reasons import Reason, Status
from reconciler.core.state.audit import AuditEntry
from reconciler.core.status.view import View
from reconciler.operations.clock import check_clock
from reconciler.operations.health import ChannelHealth, channel_health
from reconciler.operations.overview import Overview, overview_of, part_of_shard, shards_at
from reconciler.operations.progress import Progress, map_with_progress, no_progress
from reconciler.operations.reach import within_reach
from reconciler.service.alerts.enqueue import report_damage
from reconciler.service.alerts.run_notify import send_waiting
from reconciler.service.reconcile.result import PassResult
from reconciler.service.reconcile.run_pass import run_pass
from reconciler.service.runtime import Runtime
from reconciler.service.tick.run_tick import Ticked, tick
from reconciler.store.backend import StorageError
from reconciler.store.codec import UnreadableData

# The lease of a tick that crashed lasts for a minute.
_WAIT_FOR_TICK_SECONDS = 90
# The same holds for a shard's, and most passes are far shorter.
_WAIT_FOR_SHARD_SECONDS = 75
_TRY_SHARD_EVERY_SECONDS = 3


class AlertDelivery(NamedTuple):
    # How many cards Teams accepted.
    sent: int
    # The channels that have a problem, and messages that wait because of it.
    blocked: list[ChannelHealth]


def run_all(
    runtime: Runtime, scope: str = "", retry: bool = False, progress: Progress = no_progress
) -> Overview:
    """Make a pass over every shard at or below the scope, and return what they found and did.

    With `retry`, writes that failed are tried again without their back-off.
    """
    # Storage that is not set up, or a failed sign-in, should be one error, not one per shard.
    if runtime.store.service.read().is_identity_damaged:
        raise Problem(
            "Row service/identity of Service is damaged, so the service's own access could not be "
            "protected. The service rebuilds it within a minute; if none is deployed, delete it."
        )
    runtime.check_sign_in()
    check_clock(runtime)
    tick_state = _tick(runtime, read=True).tick_state
    reach = within_reach(runtime, shards_at(scope, tick_state.digests, tick_state.tree), scope)
    run_shard = partial(_run_shard, runtime, retry=retry, within=part_of_shard(scope))
    try:
        results = map_with_progress(runtime, run_shard, reach.shards, progress)
        if any(result.awaits_count for result in results):
            _tick(runtime, read=False)
            once_more = partial(_after_count, run_shard)
            results = map_with_progress(runtime, once_more, results, progress)
    except KeyboardInterrupt:
        runtime.stopping = True
        raise
    # This last tick sums up the rows that span shards.
    _tick(runtime, read=False)
    report_damage(runtime)
    overview = overview_of(results, runtime.store.records.stored_view("").value, scope)
    return dataclasses.replace(overview, skipped=reach.skipped, has_sign_in_failed=reach.has_failed)


def send_alerts(runtime: Runtime) -> AlertDelivery:
    """Send the alerts and events that wait, as the service's own timer would."""
    sent = send_waiting(runtime)
    report_damage(runtime)
    blocked = [each for each in channel_health(runtime) if each.problem and each.waiting]
    return AlertDelivery(sent, blocked)


def final_writes(result: PassResult) -> list[AuditEntry]:
    """The last write for each grant, policy or role: a refused request may get a second try."""
    last = {
        (write.type, write.scope, write.role, write.principal): write for write in result.writes
    }
    return list(last.values())


def _after_count(run_shard: Callable[[str], PassResult], first: PassResult) -> PassResult:
    """The result with that of a second pass, if the first waited for the count of all shards."""
    if not first.awaits_count:
        return first
    second = run_shard(first.view.shard)
    return dataclasses.replace(second, writes=(*first.writes, *second.writes))


def _run_shard(runtime: Runtime, shard: str, *, retry: bool, within: str) -> PassResult:
    try:
        result = _pass_when_free(runtime, shard, retry, within)
        if result.busy:
            last_view = runtime.store.records.view(shard) or result.view
            return dataclasses.replace(result, view=last_view)
    except (StorageError, UnreadableData) as error:
        return PassResult(View(shard, trouble=Status(Reason.STOPPED, str(error))))
    return result


def _pass_when_free(runtime: Runtime, shard: str, retry: bool, within: str) -> PassResult:
    """Make a pass, after waiting a while for any that is under way."""
    for _ in range(0, _WAIT_FOR_SHARD_SECONDS, _TRY_SHARD_EVERY_SECONDS):
        result = run_pass(runtime, shard, retry=retry, within=within) or PassResult(View(shard))
        if not result.busy or result.writes or runtime.stopping:
            break
        runtime.sleep(_TRY_SHARD_EVERY_SECONDS)
    return result


def _tick(runtime: Runtime, *, read: bool) -> Ticked:
    """Tick once, after waiting for any tick that is under way."""
    for _ in range(_WAIT_FOR_TICK_SECONDS):
        if ticked := tick(runtime, read=read, wake=False):
            return ticked
        runtime.sleep(1)
    raise Problem("The service or another command is still reading the tables; try again.")
