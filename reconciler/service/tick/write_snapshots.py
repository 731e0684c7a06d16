"""Writes each shard's snapshot whenever the tables, the tree or the approvals have changed."""

from datetime import datetime, timedelta

from msgspec import structs

from reconciler.core.alerts.rule_edits import issues_of_edits
from reconciler.core.clocks import is_future
from reconciler.core.ids import fingerprint
from reconciler.core.problems import Problem
from reconciler.core.scopes.tree import Tree
from reconciler.core.state import audit
from reconciler.core.tables.attribution import Attribution
from reconciler.core.tables.delegations import delegation_rows, empty_partitions
from reconciler.core.tables.sharding import Sharding, loose_rows
from reconciler.service.alerts import enqueue
from reconciler.service.context import home_of, is_guest
from reconciler.service.runtime import Runtime
from reconciler.service.tick.find_groups import find_groups
from reconciler.service.tick.pin_editors import pin_editors
from reconciler.service.tick.pin_wide_rows import pin_wide_rows
from reconciler.service.tick.read_editors import recent_edits
from reconciler.service.tick.read_reviews import read_reviews, scan_reviews
from reconciler.service.tick.read_tables import TableScan, groups_in, read_tables
from reconciler.service.tick.read_tree import current_tree, tree_for, without_guests_denials
from reconciler.store import codec
from reconciler.store.backend import Lease
from reconciler.store.service import ServiceState
from reconciler.store.snapshots import TableSnapshot, TickState

# Even with no change, since approvals expire and the stored tables may need mending.
_AT_LEAST_EVERY = timedelta(days=1)
_WHILE_A_GROUP_IS_MISSING = timedelta(minutes=15)


def write_snapshots(
    runtime: Runtime, tick_state: TickState, service: ServiceState, lease: Lease
) -> dict[str, str]:
    """Bring the snapshots and `tick_state` up to date. Returns why each unreadable table is so."""
    scan, home = read_tables(runtime, tick_state), home_of(runtime, service)
    reviews_scan = scan_reviews(runtime)
    tables_mark, others_mark, is_large = scan.fingerprint, scan.others.fingerprint, scan.is_large

    def note_other_inputs(reviews_mark: str) -> None:
        mark = inputs_mark(others_mark + reviews_mark, tick_state.tree, home)
        tick_state.other_inputs = mark if is_large else ""

    def to_store(tree: Tree) -> Tree:
        if tree.errors and is_guest(runtime, service):
            return without_guests_denials(tree, tick_state.tree)
        return tree

    tick_state.tree = to_store(
        current_tree(runtime, tick_state, tick_state.groups, service.unknown_subscription_at)
    )
    _check_doubted_snapshots(runtime, tick_state)
    was_interrupted = tick_state.replacing_since is not None
    is_same = tick_state.inputs == inputs_mark(
        tables_mark + reviews_scan.mark, tick_state.tree, home
    )
    good_for = _WHILE_A_GROUP_IS_MISSING if tick_state.has_missing_group else _AT_LEAST_EVERY
    is_recent = tick_state.changed_at and runtime.clock() < tick_state.changed_at + good_for
    if is_same and is_recent and not was_interrupted:
        note_other_inputs(reviews_scan.mark)
        return scan.unreadable

    tick_state.replacing_since = tick_state.replacing_since or runtime.clock()
    _check_not_overtaken(lease)
    runtime.store.snapshots.save_tick_state(tick_state)
    tables = _record_changes(runtime, scan, tick_state, service, tick_state.replacing_since, lease)
    tick_state.tree = to_store(tree_for(runtime, tick_state, tables.rows))
    tick_state.groups = groups_in(tables.rows)

    reviews = read_reviews(runtime, reviews_scan, tables.rows)
    loose = loose_rows(tables.rows)
    pin_wide_rows(runtime, tick_state, loose)
    sharding = Sharding(
        tables.rows,
        tick_state.tree,
        tables.approvals,
        scan.unreadable,
        home,
        histories=tables.histories,
        reviews=reviews,
        new_pins=tick_state.new_pins,
    )
    _check_not_overtaken(lease)
    # After a crash, any snapshot may be from the tables as they stood in between.
    _save_shards(runtime, tick_state, sharding, rewrite_all=was_interrupted)
    tick_state.loose_rows = loose
    tick_state.delegations = delegation_rows(tables.rows)
    pin_editors(runtime, tick_state.delegations)
    tick_state.empty_partitions = empty_partitions(tables.rows)
    # Trouble that only the longer read has met makes the next tick read again.
    reviews_mark = reviews_scan._replace(trouble=reviews.trouble).mark
    tick_state.inputs = inputs_mark(tables_mark + reviews_mark, tick_state.tree, home)
    note_other_inputs(reviews_mark)
    tick_state.changed_at = runtime.clock()
    tick_state.replacing_since = None
    return scan.unreadable


def _check_not_overtaken(lease: Lease) -> None:
    """Stop if another tick may have stored newer tables, whose new rows would seem deleted."""
    if not lease.held():
        raise Problem("This tick has lost its lease, and leaves them to the next.")


def _save_shards(
    runtime: Runtime, tick_state: TickState, sharding: Sharding, *, rewrite_all: bool
) -> None:
    """Store the snapshots that have changed, and list every shard in `tick_state`."""
    snapshots = sharding.snapshots(kept=tick_state.shards)
    stored = {} if rewrite_all else tick_state.digests
    fingerprints = runtime.side_by_side(
        lambda snapshot: runtime.store.snapshots.save_shard(snapshot, stored.get(snapshot.shard)),
        snapshots.values(),
    )
    # A later release's shards stay listed, for when it is deployed again.
    skipped = {shard: tick_state.digests[shard] for shard in tick_state.unknown_shards}
    tick_state.digests = dict(zip(snapshots, fingerprints, strict=True)) | skipped
    tick_state.spare = frozenset(snapshots.keys() - sharding.shards)


def _check_doubted_snapshots(runtime: Runtime, tick_state: TickState) -> None:
    """Have each snapshot written again that was deleted, damaged or put back to an old version."""
    for shard in tick_state.doubted & tick_state.shards.keys():
        if not runtime.store.snapshots.has_shard(shard, tick_state.digests[shard]):
            tick_state.invalidate_snapshot(shard)
    tick_state.doubted = frozenset()


def inputs_mark(tables_mark: str, tree: Tree, home: str) -> str:
    """A fingerprint of all that the snapshots are made from."""
    # An error's text can differ on every read, and must not queue the shards each time.
    errors = sorted((group, error.status, error.code) for group, error in tree.errors.items())
    shape = codec.encode(structs.replace(tree, read_at=None, errors={}))
    return fingerprint(tables_mark, shape, errors, home)


def _record_changes(
    runtime: Runtime,
    scan: TableScan,
    tick_state: TickState,
    service: ServiceState,
    at: datetime,
    lease: Lease,
) -> TableSnapshot:
    """Store the tables as scanned, and add each changed row to the audit trail.

    `at` is the same after a crash, so that the audit trail gets no change twice.
    """
    store, now = runtime.store, runtime.clock()
    intact = store.snapshots.intact_tables()
    before = intact or store.snapshots.last_backup()
    rows, tick_state.has_missing_group = find_groups(runtime, scan.rows(before), pin=True)
    approvals = scan.approvals(runtime, before, tick_state)
    attribution = Attribution(before.histories, recent_edits(runtime, service.heartbeat), at)
    # What is left in here after the loop has been deleted from the tables.
    old_rows = {row.id: row for row in before.rows}
    changes = []
    for row in rows:
        old = old_rows.pop(row.id, None)
        editors = attribution.note(row.id, old, row)
        if old is None or old.version != row.version:
            changes.append(audit.of_row(row.id, old, row, at, editors))
    for row in old_rows.values():
        changes.append(audit.of_row(row.id, row, None, at, attribution.note(row.id, row, None)))
    _check_not_overtaken(lease)
    store.audit.add(changes)
    # The very first reading has nothing to compare with.
    if intact or before.at:
        edits = issues_of_edits(changes, before.rows, rows, tick_state.tree.names)
        enqueue.report_edits(runtime, edits)
    store.statuses.delete(old_rows)
    is_new = bool(changes) or is_future(before.at, now)
    tables = TableSnapshot(
        now if is_new else before.at, rows, approvals, histories=attribution.histories
    )
    if is_new or intact is None or tables != before:
        store.snapshots.save_tables(tables, backup=is_new)
    return tables
