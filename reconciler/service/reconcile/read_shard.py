"""Reads a shard's live grants, or says why it cannot."""

from datetime import timedelta

from msgspec import structs

from reconciler.cloud.errors import AzureError
from reconciler.core.errors import NO_LICENCE, PIM_THROTTLED, Refusal, unreadable
from reconciler.core.reasons import Reason, explained
from reconciler.core.scopes.kinds import kind_of
from reconciler.core.state.facts import CannotPlan
from reconciler.core.state.listing import Listing
from reconciler.core.status.view import FailedRead, View
from reconciler.core.tables.snapshot import Snapshot
from reconciler.service.reconcile.licence import read_listing
from reconciler.service.reconcile.read_ahead import EarlyListing
from reconciler.service.runtime import Runtime
from reconciler.store.shards import ShardState

_LONGEST_THROTTLING = timedelta(hours=6)


class CannotList(CannotPlan):
    """Azure would not list the shard's grants."""

    def __init__(self, shard: str, failed_read: FailedRead) -> None:
        what = f"The grants of {failed_read.title}"
        super().__init__(unreadable(what, failed_read.refusal, kind_of(shard).cure))
        self.failed_read = failed_read


class ShardDeleted(CannotPlan):
    """The shard is gone with its grants. A cancelled subscription, in contrast, keeps them."""


def list_shard(
    runtime: Runtime,
    snapshot: Snapshot,
    last_pass: ShardState,
    last: View,
    early: EarlyListing | None = None,
) -> Listing:
    """The shard's live grants. Raises CannotPlan if it is gone, or cannot be read whole."""
    shard = snapshot.shard
    title = f"{snapshot.name} ({shard})" if snapshot.name else shard
    if snapshot.cancelled:
        raise CannotPlan(explained(Reason.SCOPE_GONE, f"{title} was cancelled."))
    if last_pass.without_pim:
        runtime.azure.pim.take_for_unlicensed()
    try:
        # After a pass or an event, an early listing may be older than what the ledger knows.
        if early and early.last_pass == last_pass:
            return early.listing.result()
        return read_listing(runtime, shard)
    except AzureError as error:
        if 400 <= error.status < 429 and _is_gone(runtime, shard):
            gone = ShardDeleted if error.status == 404 else CannotPlan
            raise gone(explained(Reason.SCOPE_GONE, f"{title} does not exist.")) from error
        # The wait differs from call to call, and would have the view stored each time.
        refusal = structs.replace(error.as_refusal(), retry_after=None)
        if error.code == PIM_THROTTLED and _has_licence_ended(runtime, last_pass, last):
            refusal = Refusal(400, NO_LICENCE, "PIM has said nothing else for hours.")
        raise CannotList(shard, FailedRead(title, refusal)) from error


def _has_licence_ended(runtime: Runtime, last_pass: ShardState, last: View) -> bool:
    """Whether PIM has asked for a licence for longer than it would throttle."""
    now = runtime.clock()
    said_before = last.failed_read and last.failed_read.refusal.code in (PIM_THROTTLED, NO_LICENCE)
    has_lasted = now - (last_pass.trouble_since or now) >= _LONGEST_THROTTLING
    is_silent = not runtime.azure.pim.has_answered_within(_LONGEST_THROTTLING)
    return bool(said_before) and has_lasted and is_silent


def _is_gone(runtime: Runtime, shard: str) -> bool:
    try:
        return not runtime.azure.provider(shard).exists(shard)
    except AzureError:
        return False
