"""The stored snapshots of a scope, once it is certain that no edit has outdated them.

In a large tenant this spares `plan --scope` the reading of every row.
"""

from collections.abc import Callable, Mapping, Sequence
from operator import call
from typing import Any, NamedTuple

from reconciler.core.ids import RowId
from reconciler.core.scopes.arm import is_management_group
from reconciler.core.scopes.tree import Tree
from reconciler.core.tables.attribution import Attribution
from reconciler.core.tables.snapshot import Row, Snapshot, revise, version_of
from reconciler.operations.errors import ScopeNotCovered
from reconciler.operations.overview import shards_at
from reconciler.operations.since_tick import ASSIGNMENTS, last_full_read, written_since
from reconciler.service.context import home_of
from reconciler.service.runtime import Runtime
from reconciler.service.tick.find_groups import find_groups
from reconciler.service.tick.read_editors import recent_edits
from reconciler.service.tick.read_reviews import scan_reviews
from reconciler.service.tick.read_tables import OTHER_TABLES, read_tables
from reconciler.service.tick.read_tree import current_tree
from reconciler.service.tick.write_snapshots import inputs_mark
from reconciler.store.backend import StorageError
from reconciler.store.codec import UnreadableData
from reconciler.store.edited import cells_of
from reconciler.store.service import ServiceState
from reconciler.store.snapshots import TickState

# To check a larger part of the shards is no quicker than to read the tables.
_LARGEST_PART = 0.5


class CurrentSnapshots(NamedTuple):
    """Some shards' snapshots, as a tick would write them now."""

    by_shard: dict[str, Snapshot]
    # Their rows, those of `Delegations`, and those that belong to no shard or to many.
    rows: tuple[Row, ...]
    tree: Tree
    # The tables that cannot be read, each with the error.
    unreadable: Mapping[str, str]


def current_snapshots(
    runtime: Runtime, service: ServiceState, tick_state: TickState, scope: str
) -> CurrentSnapshots | None:
    """The snapshots at and below the scope, or None if the tables have to be read whole."""
    try:
        return _if_current(runtime, service, tick_state, scope)
    except (ScopeNotCovered, StorageError, UnreadableData):
        return None  # The whole reading gets past it, or says what is wrong.


def _if_current(
    runtime: Runtime, service: ServiceState, tick_state: TickState, scope: str
) -> CurrentSnapshots | None:
    if not (read_at := last_full_read(runtime, service.heartbeat, tick_state)):
        return None
    shards = sorted(shards_at(scope, tick_state.shards, tick_state.tree))
    if len(shards) > len(tick_state.shards) * _LARGEST_PART:
        return None
    steps: tuple[Callable[[], Any], ...] = (
        lambda: written_since(runtime, read_at),
        lambda: _unless_outdated(runtime, service, tick_state, shards),
        lambda: _other_inputs(runtime, service, tick_state),
        runtime.check_sign_in,
        lambda: runtime.azure.fetch_token_ahead(shards),
    )
    written, snapshots, other_inputs, _, _ = runtime.side_by_side(call, steps)
    if written is None or snapshots is None or other_inputs != tick_state.other_inputs:
        return None
    rows = _rows_in(snapshots, tick_state)
    # A deleted row has a history here, until it comes back.
    once_here = {row_id.key for row_id in _moved_from(snapshots)}
    once_here.update(key for snapshot in snapshots.values() for key in snapshot.histories)

    def bears_on_scope(row_id: RowId, cells: dict[str, str]) -> bool:
        if row_id in rows:
            return rows[row_id].version != version_of(cells)
        place = revise(row_id, cells, None).place
        # A row in a new place may call for more of the tree.
        known = tick_state.groups if is_management_group(place) else tick_state.digests
        return row_id.key in once_here or place in snapshots or place not in known

    if any(bears_on_scope(*row) for row in written.items()):
        return None
    known_rows = tuple(rows.values())
    if find_groups(runtime, known_rows, pin=False).rows != known_rows:
        return None
    return CurrentSnapshots(snapshots, known_rows, tick_state.tree, {})


def _other_inputs(runtime: Runtime, service: ServiceState, tick_state: TickState) -> str:
    """The fingerprint that a tick would now store as `other_inputs`."""
    tables = read_tables(runtime, tick_state, OTHER_TABLES).fingerprint
    tree = current_tree(runtime, tick_state, tick_state.groups)
    return inputs_mark(tables + scan_reviews(runtime).mark, tree, home_of(runtime, service))


def _unless_outdated(
    runtime: Runtime, service: ServiceState, tick_state: TickState, shards: Sequence[str]
) -> dict[str, Snapshot] | None:
    """The shards' snapshots, or None if one is lost, or a row that it knows was edited."""
    snapshots = {}
    found = runtime.side_by_side(runtime.store.snapshots.shard, shards)
    for shard, stored in zip(shards, found, strict=True):
        if stored is None or stored.fingerprint != tick_state.digests[shard]:
            return None
        snapshots[shard] = stored.snapshot
    rows = {id_: row for id_, row in _rows_in(snapshots, tick_state).items() if _is_assignment(id_)}
    wanted = rows.keys() | _moved_from(snapshots)
    entities = runtime.store.edited.entities(wanted)
    # An empty table holds removals everywhere.
    if entities.keys() != wanted or not (entities or runtime.store.edited.has_rows(ASSIGNMENTS)):
        return None
    if any(row.version != version_of(cells_of(entities[id_])) for id_, row in rows.items()):
        return None
    # An edit that was undone leaves the version as it was, and still counts for approvals.
    histories = {key: each for s in snapshots.values() for key, each in s.histories.items()}
    attribution = Attribution(histories, recent_edits(runtime, service.heartbeat), runtime.clock())
    own = (row for each in snapshots.values() for row in each.rows)
    return None if any(attribution.note(row.id, row, row) for row in own) else snapshots


def _rows_in(snapshots: Mapping[str, Snapshot], tick_state: TickState) -> dict[RowId, Row]:
    own = (row for snapshot in snapshots.values() for row in snapshot.rows)
    return {row.id: row for row in (*tick_state.loose_rows, *tick_state.delegations, *own)}


def _moved_from(snapshots: Mapping[str, Snapshot]) -> set[RowId]:
    """The rows of `Assignments` that once reached these shards."""
    ids = (id_ for snapshot in snapshots.values() for id_ in (*snapshot.moved, *snapshot.narrowed))
    return set(filter(_is_assignment, ids))


def _is_assignment(row_id: RowId) -> bool:
    return row_id.table == ASSIGNMENTS
