"""Stores what a pass has found: the ledger, the facts, the view, and when the next pass is due."""

import dataclasses
import logging
from contextlib import suppress
from datetime import datetime

from msgspec import structs

from reconciler.core.outcomes import after_shard_is_gone
from reconciler.core.plan import Plan, next_look
from reconciler.core.reasons import Reason
from reconciler.core.state.backoff import MINUTE
from reconciler.core.state.facts import Need
from reconciler.core.state.ledger import Ledger
from reconciler.core.status.view import View
from reconciler.core.tables.snapshot import WIDE, Snapshot
from reconciler.core.waits import growing
from reconciler.service.alerts import enqueue
from reconciler.service.context import pass_inputs_mark
from reconciler.service.publish import publish
from reconciler.service.reconcile.read_containment import matters_elsewhere
from reconciler.service.reconcile.read_shard import ShardDeleted
from reconciler.service.reconcile.result import PassResult, failed_result, result_of
from reconciler.service.reconcile.shard_planner import ShardPlanner
from reconciler.service.reconcile.watcher import Watcher
from reconciler.service.runtime import Runtime
from reconciler.store.backend import Lease
from reconciler.store.codec import NewerFormat, UnreadableData
from reconciler.store.pattern_parts import Parts
from reconciler.store.service import ServiceState
from reconciler.store.shards import ShardState

# The parts of more patterns than this are stored apart from the shard's state.
_FEW_PATTERNS = 5

log = logging.getLogger(__name__)


@dataclasses.dataclass
class PassRecorder:
    """Stores the plans and the result of one pass."""

    runtime: Runtime
    planner: ShardPlanner
    watcher: Watcher
    lease: Lease
    service: ServiceState
    # The fingerprint of the snapshot that the pass works from.
    snapshot_mark: str
    # Whether an event started the pass.
    for_event: bool

    def save_plan(self, plan: Plan) -> None:
        """Store the ownership, announcements and pins that the plan's writes will rest on."""
        journal, facts = self.planner.journal, self.planner.facts
        # The ledger must never call a write seen while the stored facts are from before it.
        if plan.ledger.traces != journal.ledger.traces:
            facts.save()
        journal.save(plan.ledger)
        for row, guid in plan.role_pins.items():
            self.runtime.store.pins.pin_role(row, guid)
            facts.outdate([Need("pin", row)])

    def save_facts(self) -> None:
        """Store what has been read so far, unless the lease has been lost."""
        if self.lease.held():
            self.planner.facts.save()

    def finish(self, plan: Plan) -> PassResult:
        """Store and return the result of a pass that ended with this plan."""
        moments = [next_look(plan), self.planner.facts.next_retry()]
        known = plan.context.facts
        if plan.due or self.planner.journal.open or known.unread or known.old:
            moments.append(self.runtime.clock() + MINUTE / 2)
        result = result_of(plan, self.planner.last_view.value)
        return self._store(result, min(filter(None, moments), default=None), plan)

    def finish_after(self, error: Exception) -> PassResult:
        """Store and return the result of a pass that could not plan."""
        planner, now = self.planner, self.runtime.clock()
        result = failed_result(planner.snapshot, error, planner.last_view.value)
        trouble = result.view.trouble
        assert trouble
        if trouble.reason is Reason.SCOPE_GONE:
            planner.journal.save(after_shard_is_gone(planner.journal.ledger, now))
            if isinstance(error, ShardDeleted):
                self.watcher.read_as_empty()
            return self._store(result, None)
        log.warning("%s", trouble.message)
        since = planner.last_pass.trouble_since or now
        return self._store(result, now + growing(now - since, MINUTE))

    def _store(
        self, result: PassResult, due: datetime | None, plan: Plan | None = None
    ) -> PassResult:
        """Store the facts, the view and the shard's state, unless the lease has been lost."""
        planner, journal = self.planner, self.planner.journal
        writes = tuple(journal.entries)
        if not self.lease.held():
            return PassResult(planner.last_view.value, writes=writes, busy=True)
        planner.facts.save()
        result = dataclasses.replace(result, view=self.watcher.finish(result.view, plan))
        # Where no service has ever run, nothing else would record the holds for `approve`.
        is_needed = bool(result.view.holds) and self.service.heartbeat.timer_at is None
        if planner.is_guest and _lacks_a_right(result) and not is_needed:
            self._leave_to_service()
            return dataclasses.replace(result, writes=writes)
        if _is_new(result.view, planner.last_view.value):
            _forget_published(self.runtime, planner.last_pass)
        published = publish(
            self.runtime, result.view, planner.last_view, planner.last_pass.published, self.lease
        )
        if journal.failure:
            raise journal.failure
        state = self._shard_state(result, due, published)
        self.runtime.store.shards.put(self.watcher.noted_in(state))
        if planner.last_pass.pattern_parts and not state.pattern_parts:
            self.runtime.store.pattern_parts.delete(state.shard)
        return dataclasses.replace(result, writes=writes)

    def _leave_to_service(self) -> None:
        """Have the service make its own pass, since this one's view is not the service's."""
        if self.planner.journal.failure:
            raise self.planner.journal.failure
        # A shard that has never had a pass is due anyway.
        if (last := self.planner.last_pass).digest:
            self.runtime.store.shards.put(structs.replace(last, due=self.runtime.clock()))

    def _store_apart(self, parts: Parts) -> tuple[Parts, str]:
        """Store the parts of patterns if they are many. Returns the rest, and their fingerprint.

        A leaver's stay in the state, so that no lost row and no rollback can make it seem done.
        """
        snapshot = self.planner.snapshot
        wide = (row for row in snapshot.rows if row.place == WIDE and row.id.key in parts)
        apart = {row.id.key: parts[row.id.key] for row in wide if not row.is_leaver}
        if len(apart) > _FEW_PATTERNS:
            with suppress(NewerFormat):
                mark = self.runtime.store.pattern_parts.save(snapshot.shard, apart)
                return {key: part for key, part in parts.items() if key not in apart}, mark
        return parts, ""

    def _shard_state(self, result: PassResult, due: datetime | None, published: str) -> ShardState:
        last, started, journal = self.planner.last_pass, self.planner.started, self.planner.journal
        trouble = result.view.trouble
        is_unread = trouble is not None and trouble.state != "ended"
        # A shard that is gone owns none, though its ledger remembers what was revoked there.
        is_gone = trouble is not None and trouble.reason is Reason.SCOPE_GONE
        owns_grants = not is_gone and any(record.had for record in journal.ledger.records.values())
        refreshed = {kind: started for kind in last.outdated_kinds if kind}
        parts, pattern_parts = self._store_apart(result.parts)
        state = ShardState(
            shard=last.shard,
            started=started,
            event_at=started if self.for_event else last.event_at,
            digest=self.snapshot_mark,
            stamp=pass_inputs_mark(self.snapshot_mark, self.service, last.shard, started),
            due=due,
            soonest_end=_soonest_end(journal.ledger),
            changed_at=last.changed_at,
            trouble_since=(last.trouble_since or started) if trouble else None,
            unasked=last.unasked if is_unread else result.unasked,
            row_effects=last.row_effects if is_unread else result.row_effects,
            lacking_roles=last.lacking_roles if is_unread else result.lacking_roles,
            owns_grants=owns_grants or bool(journal.open),
            has_containment=not is_gone and matters_elsewhere(last.shard, journal.ledger),
            without_pim=journal.ledger.without_pim,
            published=published,
            parts=parts,
            pattern_parts=pattern_parts,
            refreshed=last.refreshed | refreshed,
        )
        if _differs_for_tick(state, last):
            return structs.replace(state, changed_at=self.runtime.clock())
        return state


def record_stopped(
    runtime: Runtime, snapshot: Snapshot, error: UnreadableData, lease: Lease
) -> PassResult:
    """Report that a shard's stored data cannot be opened, without overwriting that data."""
    log.error("%s", error)
    store = runtime.store
    try:
        before = store.records.stored_view(snapshot.shard)
    except NewerFormat:
        result = failed_result(snapshot, error, View(snapshot.shard))
        store.statuses.put(snapshot.shard, result.view.statuses, runtime.clock())
        enqueue.request_check_if_changed(runtime, result.view, None)
        return result
    result = failed_result(snapshot, error, before.value)
    if _is_new(result.view, before.value):
        with suppress(NewerFormat):
            _forget_published(runtime, store.shards.get(snapshot.shard))
        publish(runtime, result.view, before, None, lease)
    return result


def _is_new(view: View, stored: View) -> bool:
    return structs.replace(view, unwritten=stored.unwritten) != stored


def _forget_published(runtime: Runtime, state: ShardState | None) -> None:
    """Take the view's etag out of the state, before the view is replaced.

    Summaries, the index and the console go by that etag. If no new state follows, they would keep
    showing the old view.
    """
    if state and state.published:
        runtime.store.shards.put(structs.replace(state, published=None))


def _soonest_end(ledger: Ledger) -> datetime | None:
    """The first end among the owned grants, less those whose last write has yet to show."""
    written = {text for text, each in ledger.traces.items() if each.write and not each.write.seen}
    ends = (each.ends for text, each in ledger.records.items() if each.had and text not in written)
    return min(filter(None, ends), default=None)


def _lacks_a_right(result: PassResult) -> bool:
    """Whether anything in the result has failed for lack of permission, in Azure or in Graph."""
    view = result.view
    statuses = [
        view.trouble,
        *(each.status for each in view.entries),
        *(each.status for each in view.statuses),
        *(part.worst for part in result.parts.values()),
    ]
    return any(each and each.reason in (Reason.NO_PERMISSION, Reason.NO_GRAPH) for each in statuses)


def _differs_for_tick(new: ShardState, old: ShardState) -> bool:
    """Whether the states differ in anything that `tick` sums up."""
    return (
        new.digest != old.digest
        or new.unasked != old.unasked
        or new.row_effects != old.row_effects
        or new.owns_grants != old.owns_grants
        or new.parts != old.parts
        or new.pattern_parts != old.pattern_parts
        or new.lacking_roles != old.lacking_roles
    )
