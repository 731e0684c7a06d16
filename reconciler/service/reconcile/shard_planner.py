"""The set-up that `plan` and a real pass share, so that a plan shows what a pass would do."""

from collections.abc import Sequence
from datetime import datetime

from reconciler.core.clocks import is_future
from reconciler.core.ids import Key
from reconciler.core.plan import Inputs
from reconciler.core.state.changes import Intent
from reconciler.core.state.facts import Need
from reconciler.core.state.ledger import Ledger
from reconciler.core.state.listing import Listing
from reconciler.core.tables.snapshot import Snapshot
from reconciler.service.context import is_guest, service_context
from reconciler.service.reconcile.fact_cache import FactCache
from reconciler.service.reconcile.journal import Journal
from reconciler.service.reconcile.read_ahead import EarlyListing
from reconciler.service.reconcile.read_shard import list_shard
from reconciler.service.runtime import Runtime
from reconciler.store.service import ServiceState
from reconciler.store.shards import ShardState


class ShardPlanner:
    """Opens all that is stored for one shard, and reads its grants. It writes nothing.

    The one exception is that with `pin_names`, each name that it resolves is pinned. Opening
    raises UnreadableData.
    """

    def __init__(
        self,
        runtime: Runtime,
        snapshot: Snapshot,
        service: ServiceState,
        started: datetime,
        *,
        pin_names: bool,
    ) -> None:
        store, shard = runtime.store, snapshot.shard
        self._runtime, self._service = runtime, service
        self.snapshot, self.started = snapshot, started
        self.last_pass = store.shards.get(shard) or ShardState(shard, started)
        self.last_view = store.records.stored_view(shard)
        self.is_guest = is_guest(runtime, service)
        self.facts = FactCache(runtime, snapshot, pin_names=pin_names, is_guest=self.is_guest)
        self.facts.outdate_kinds(self.last_pass.outdated_kinds)
        self.journal = Journal(runtime, shard, is_guest=self.is_guest)
        if is_future(self.last_pass.started, started):
            self.journal.forget_failures()

    def read_grants(self, early: EarlyListing | None = None) -> Listing:
        """The shard's live grants. Raises CannotPlan if it is gone, or cannot be read whole."""
        self.facts.outdate(_unconfirmed(self.journal.ledger, self.journal.open))
        return list_shard(self._runtime, self.snapshot, self.last_pass, self.last_view.value, early)

    def inputs(self, listing: Listing) -> Inputs:
        """What a plan for those grants starts from, with the ledger as it stands now."""
        journal = self.journal
        context = service_context(self._runtime, self._service, self.snapshot.shard, self.started)
        return Inputs(self.snapshot, context, listing, journal.ledger, journal.open)


def _unconfirmed(ledger: Ledger, open_intents: Sequence[Intent]) -> list[Need]:
    """The policies and roles whose last write has not shown yet, and so must be read afresh."""
    needs = []
    for text, history in ledger.traces.items():
        if history.write and not history.write.seen and not Key.from_text(text).principal:
            needs.append(history.write.outdates)
    for intent in open_intents:
        if not intent.change.key.principal:
            needs.append(intent.change.outdates)
    return [need for need in needs if need]
