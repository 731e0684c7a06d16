"""`plan`: a pass over every shard that stops before the first write."""

import dataclasses
from collections.abc import Callable, Collection, Container, Iterable, Mapping, Sequence
from operator import call
from typing import Any

from msgspec import structs

from reconciler.cloud.signin import start_signing_in
from reconciler.core.guards.removals import MOST_WAITING
from reconciler.core.ids import RowId
from reconciler.core.scopes.tree import Tree
from reconciler.core.state.facts import NEVER, CannotPlan
from reconciler.core.state.row_effects import add_up
from reconciler.core.status.delegations import Unmatched, lacking_everywhere
from reconciler.core.status.view import View
from reconciler.core.tables.attribution import Attribution
from reconciler.core.tables.columns import Cells
from reconciler.core.tables.delegations import delegation_rows, empty_partitions
from reconciler.core.tables.editors import RowHistory
from reconciler.core.tables.sharding import Sharding, loose_rows
from reconciler.core.tables.snapshot import VITAL_TABLES, Row, Snapshot
from reconciler.operations.current_snapshots import CurrentSnapshots, current_snapshots
from reconciler.operations.overview import Overview, overview_of, shards_at
from reconciler.operations.progress import Progress, map_with_progress, no_progress
from reconciler.operations.reach import within_reach
from reconciler.service.context import home_of, own_ids
from reconciler.service.reconcile.read_ahead import EarlyListing, reading_ahead
from reconciler.service.reconcile.result import PassResult, failed_result, result_of
from reconciler.service.reconcile.shard_planner import ShardPlanner
from reconciler.service.runtime import Runtime
from reconciler.service.tick import tenant_status
from reconciler.service.tick.find_groups import find_groups
from reconciler.service.tick.read_editors import recent_edits
from reconciler.service.tick.read_reviews import ReviewsScan, read_reviews
from reconciler.service.tick.read_tables import TableScan, read_tables
from reconciler.service.tick.read_tree import tree_for
from reconciler.store.codec import UnreadableData
from reconciler.store.service import Heartbeat, ServiceState
from reconciler.store.snapshots import TableSnapshot, TickState


def preview(
    runtime: Runtime,
    scope: str = "",
    rows: Mapping[RowId, Cells] | None = None,
    progress: Progress = no_progress,
    only: Container[str] | None = None,
) -> Overview:
    """What a pass would find and change now. It writes nothing, to Azure or to storage.

    `rows`, if given, stand in for all the edited tables. `only` narrows the plan to those shards.
    """
    start_signing_in(runtime.credential)
    runtime.azure.pim.widen_for_a_plan()
    service = runtime.store.service.read()
    if scope or only is not None:
        return _preview(runtime, service, {}, scope, rows, progress, only)
    with reading_ahead(runtime) as early:
        return _preview(runtime, service, early, scope, rows, progress, only)


def _preview(
    runtime: Runtime,
    service: ServiceState,
    early: dict[str, EarlyListing],
    scope: str,
    rows: Mapping[RowId, Cells] | None,
    progress: Progress,
    only: Container[str] | None,
) -> Overview:
    tick_state = runtime.store.snapshots.tick_state()
    current = None
    if scope and rows is None:
        current = current_snapshots(runtime, service, tick_state, scope)
    snapshots, planned_rows, tree, unreadable = current or _from_tables(
        runtime, service, tick_state, rows
    )
    asked = [shard for shard in shards_at(scope, snapshots, tree) if only is None or shard in only]
    reach = within_reach(runtime, asked, scope)
    wanted = reach.shards

    # The tables were read a moment ago, and every shard is counted here, so neither is stale.
    tables_were_read = unreadable.keys().isdisjoint(VITAL_TABLES)
    heartbeat = structs.replace(
        service.heartbeat, confirmed_at=NEVER if tables_were_read else None, counted_at=NEVER
    )
    service = service._replace(heartbeat=heartbeat)
    is_whole = current is None and len(wanted) == len(snapshots)

    def plan(shard: str, counted: ServiceState) -> PassResult:
        return _plan_shard(runtime, snapshots[shard], counted, early.pop(shard, None))

    results = plan_shards(runtime, wanted, plan, service, progress, is_whole=is_whole)

    # A shard that was not planned may have any role.
    lacking = [result.lacking_roles or frozenset() for result in results] if is_whole else []
    empty = tick_state.empty_partitions if current else empty_partitions(planned_rows)
    unmatched = Unmatched(empty, lacking_everywhere(lacking))
    tenant = _tenant_view(planned_rows, results, unreadable, tree, unmatched)
    overview = overview_of(results, tenant, scope)
    return dataclasses.replace(
        overview,
        ignored_columns=_ignored_columns(planned_rows, overview),
        knows_service=bool(own_ids(runtime, service)),
        skipped=reach.skipped,
        has_sign_in_failed=reach.has_failed,
    )


def _from_tables(
    runtime: Runtime,
    service: ServiceState,
    tick_state: TickState,
    rows: Mapping[RowId, Cells] | None,
) -> CurrentSnapshots:
    """Every shard's snapshot, made from all the tables."""
    before, reading = _read_while_signing_in(runtime, tick_state)
    planned_rows = reading.rows(before) if rows is None else reading.rows_as_if(rows, before)
    planned_rows = find_groups(runtime, planned_rows, pin=False).rows
    tree = tree_for(runtime, tick_state, planned_rows)
    approvals = reading.approvals(runtime, before, tick_state)
    home = home_of(runtime, service)
    histories = _histories(runtime, service, before, planned_rows)
    reviews = read_reviews(runtime, ReviewsScan(), planned_rows)
    sharding = Sharding(
        planned_rows,
        tree,
        approvals,
        reading.unreadable,
        home,
        histories=histories,
        reviews=reviews,
    )
    snapshots = sharding.snapshots(kept=tick_state.shards)
    return CurrentSnapshots(snapshots, planned_rows, tree, reading.unreadable)


def _read_while_signing_in(
    runtime: Runtime, tick_state: TickState
) -> tuple[TableSnapshot, TableScan]:
    """The tables as the service last saw them, and as they are. Each token takes a round trip."""
    azure = runtime.azure
    steps: tuple[Callable[[], Any], ...] = (
        runtime.store.snapshots.tables,
        runtime.check_sign_in,
        lambda: azure.fetch_token_ahead(tick_state.shards),
        lambda: read_tables(runtime, tick_state),
    )
    before, _, _, reading = runtime.side_by_side(call, steps)
    return before, reading


def _histories(
    runtime: Runtime, service: ServiceState, before: TableSnapshot, rows: Iterable[Row]
) -> dict[str, RowHistory]:
    """Who has edited the rows, as the next tick will find."""
    records = recent_edits(runtime, service.heartbeat)
    attribution = Attribution(before.histories, records, runtime.clock())
    old, new = {row.id: row for row in before.rows}, {row.id: row for row in rows}
    for row_id in old | new:
        attribution.note(row_id, old.get(row_id), new.get(row_id))
    return attribution.histories


def plan_shards(
    runtime: Runtime,
    wanted: Collection[str],
    plan_shard: Callable[[str, ServiceState], PassResult],
    service: ServiceState,
    progress: Progress,
    *,
    is_whole: bool,
) -> list[PassResult]:
    """Each shard's result. Some limits are for the tenant, so some shards are planned twice.

    Unless the shards are all that the rows reach, a row's effect is as the tick last counted it.
    """

    def plan(shards: Sequence[str], counts: Heartbeat, progress: Progress) -> dict[str, PassResult]:
        state = service._replace(heartbeat=counts)
        results = map_with_progress(
            runtime, lambda shard: plan_shard(shard, state), shards, progress
        )
        return dict(zip(shards, results, strict=True))

    last_counted = service.heartbeat.unasked
    elsewhere = {shard: count for shard, count in last_counted.items() if shard not in wanted}
    results = plan(list(wanted), structs.replace(service.heartbeat, unasked=elsewhere), progress)
    unasked = elsewhere | {shard: result.unasked for shard, result in results.items()}
    counts, again = structs.replace(service.heartbeat, unasked=unasked), set[str]()
    if sum(unasked.values()) > MOST_WAITING:
        again.update(shard for shard in wanted if unasked[shard])
    if is_whole:
        effects = add_up({shard: result.row_effects for shard, result in results.items()})
        counts = structs.replace(counts, row_effects=effects)
        again.update(shard for shard, result in results.items() if result.awaits_count)
    results |= plan(sorted(again), counts, no_progress)
    return list(results.values())


def _plan_shard(
    runtime: Runtime, snapshot: Snapshot, service: ServiceState, early: EarlyListing | None
) -> PassResult:
    if early:
        # If all shards read storage at once, their threads keep the lists' threads from running.
        early.wait()
    before = View(snapshot.shard)
    try:
        planner = ShardPlanner(runtime, snapshot, service, runtime.clock(), pin_names=False)
        before = planner.last_view.value
        inputs = planner.inputs(planner.read_grants(early))
        return result_of(planner.facts.whole_plan(inputs), before)
    except (CannotPlan, UnreadableData) as error:
        return failed_result(snapshot, error, before)


def _tenant_view(
    rows: Sequence[Row],
    results: Sequence[PassResult],
    unreadable: Mapping[str, str],
    tree: Tree,
    unmatched: Unmatched,
) -> View:
    """The statuses of the rows that belong to no single shard."""
    in_no_shard = loose_rows(rows)
    statuses = tenant_status.tenant_row_statuses(in_no_shard, [result.parts for result in results])
    view = tenant_status.tenant_view(statuses, tenant_status.unreadable_tables_message(unreadable))
    return tenant_status.with_delegations(view, delegation_rows(rows), in_no_shard, tree, unmatched)


def _ignored_columns(rows: Iterable[Row], overview: Overview) -> dict[RowId, Sequence[str]]:
    changing = {row_id for verdict in overview.changes for row_id in verdict.rows}
    return {
        row.id: row.ignored_columns for row in rows if row.id in changing and row.ignored_columns
    }
