"""One pass over one shard: read, plan, write, record."""

import logging
from collections import Counter

from reconciler.cloud.deadline import calls_end_by
from reconciler.cloud.signin import SignInError
from reconciler.core.state.facts import CannotPlan
from reconciler.core.state.listing import Listing
from reconciler.core.status.view import View
from reconciler.core.tables.snapshot import Snapshot
from reconciler.service.reconcile.apply import Applier
from reconciler.service.reconcile.budget import LIST_FOR, RECOVER_FOR, Budget
from reconciler.service.reconcile.record import PassRecorder, record_stopped
from reconciler.service.reconcile.result import PassResult
from reconciler.service.reconcile.rounds import Rounds
from reconciler.service.reconcile.shard_planner import ShardPlanner
from reconciler.service.reconcile.watcher import Watcher
from reconciler.service.runtime import Runtime
from reconciler.store.codec import UnreadableData
from reconciler.store.shard_names import shard_name

# The heartbeat alert looks for this in the log.
PASS_FINISHED = "pass finished shard="

log = logging.getLogger(__name__)


def run_pass(
    runtime: Runtime, shard: str, *, for_event: bool = False, retry: bool = False, within: str = ""
) -> PassResult | None:
    """Bring one shard into line with its snapshot, and return what was found and written.

    Returns None for a shard that has no snapshot. `retry` forgets back-offs, and `within` keeps
    the writes inside one scope.
    """
    store = runtime.store
    with store.lease(shard_name(shard)) as lease:
        if lease is None:
            return PassResult(View(shard), busy=True)
        # The heartbeat is read first, since it vouches for the snapshots written before it.
        started, service = runtime.clock(), store.service.read()
        snapshot = Snapshot(shard)
        try:
            if (stored := store.snapshots.shard(shard)) is None:
                return None
            snapshot, snapshot_mark = stored
            planner = ShardPlanner(runtime, snapshot, service, started, pin_names=True)
            watcher = Watcher(runtime, planner.last_pass, started)
        except UnreadableData as error:
            return record_stopped(runtime, snapshot, error, lease)

        planner.journal.on_accepted = watcher.wrote
        recorder = PassRecorder(runtime, planner, watcher, lease, service, snapshot_mark, for_event)
        budget = Budget(runtime, shard, snapshot_mark, started)
        applier = Applier(runtime, planner.journal, lease, budget)
        rounds = Rounds(runtime, planner, applier, recorder, budget, within)
        try:
            runtime.check_sign_in()
            plan = rounds.run(_catch_up(runtime, planner, retry))
        except (CannotPlan, UnreadableData, SignInError) as error:
            result = recorder.finish_after(error)
        else:
            result = recorder.finish(plan)
    _log_finished(result)
    return result


def _catch_up(runtime: Runtime, planner: ShardPlanner, retry: bool) -> Listing:
    """Find out what became of earlier writes, and then read the shard's live grants."""
    with calls_end_by(runtime.clock() + RECOVER_FOR, runtime.clock):
        planner.journal.recover()
    if retry:
        planner.journal.forget_failures()
        planner.facts.outdate_failures()
    with calls_end_by(planner.started + LIST_FOR, runtime.clock):
        return planner.read_grants()


def _log_finished(result: PassResult) -> None:
    states = Counter(row.status.state for row in result.view.statuses)
    counts = "".join(f" {state}={count}" for state, count in sorted(states.items()))
    log.info("%s%s writes=%d%s", PASS_FINISHED, result.view.shard, len(result.writes), counts)
