"""Reads what the last passes found, from storage alone."""

from collections.abc import Mapping

from reconciler.core.ids import RowId
from reconciler.core.reasons import Reason, Status, explained
from reconciler.core.status.rows import row_status
from reconciler.core.status.unconfirmed import as_unconfirmed, is_unconfirmed
from reconciler.core.status.view import RowStatus, View
from reconciler.core.tables.named_groups import SOME_GROUP
from reconciler.core.tables.snapshot import revise, version_of
from reconciler.service.runtime import Runtime
from reconciler.store.backend import NotSetUp
from reconciler.store.codec import UnreadableData
from reconciler.store.snapshots import TickState


def views(runtime: Runtime) -> list[View]:
    """Every stored view. The tenant's own, whose shard is "", comes first."""
    shards = ("", *runtime.store.snapshots.tick_state().digests)
    found = runtime.side_by_side(lambda shard: view_of(runtime, shard), shards)
    return [view for view in found if view]


def statuses(
    runtime: Runtime,
    known: list[View] | None = None,
    rows: Mapping[RowId, dict[str, str]] | None = None,
) -> list[RowStatus]:
    """The status of these rows, or of all that are in the tables now.

    `known` saves reading the views again. It needs only those that have these rows.
    """
    tick_state = runtime.store.snapshots.tick_state()
    if known is None:
        by_shard = stored_statuses(runtime, tick_state)
    else:
        by_shard = {view.shard: view.statuses for view in known}
    by_shard |= _unconfirmed(runtime, tick_state, by_shard)
    by_version = {(row.id, row.version): row for rows in by_shard.values() for row in rows}
    unread = explained(Reason.NOT_READ_YET)
    found = []
    for row_id, cells in (runtime.store.edited.rows() if rows is None else rows).items():
        stored = by_version.get((row_id, version_of(cells)))
        found.append(stored or row_status(revise(row_id, cells, None, SOME_GROUP), unread))
    return found


def stored_statuses(runtime: Runtime, tick_state: TickState) -> dict[str, tuple[RowStatus, ...]]:
    """The row statuses in each stored view, by shard."""

    def read(shard: str) -> tuple[RowStatus, ...]:
        view = view_of(runtime, shard)
        return view.statuses if view else ()

    shards = ("", *tick_state.digests)
    return dict(zip(shards, runtime.side_by_side(read, shards), strict=True))


def _unconfirmed(
    runtime: Runtime, tick_state: TickState, by_shard: Mapping[str, tuple[RowStatus, ...]]
) -> dict[str, tuple[RowStatus, ...]]:
    """The statuses that no pass has confirmed lately, marked here as no tick has marked them."""
    try:
        states = runtime.store.shards.all()
    except NotSetUp:
        states = {}
    marked = {}
    wide_rows: set[str] = set()
    # A tick's mark is gone if a pass came after it and no tick did.
    still_marked = {
        shard
        for shard in tick_state.unconfirmed
        if not any(row.status.state in ("ok", "ended") for row in by_shard.get(shard, ()))
    }
    for shard in by_shard.keys() - {"", *still_marked}:
        state = states.get(shard)
        if state is None or is_unconfirmed(state.started, runtime.clock()):
            marked[shard] = tuple(map(as_unconfirmed, by_shard[shard]))
            if state:
                wide_rows.update(state.parts, runtime.store.pattern_parts.of(state))
    marked[""] = tuple(
        as_unconfirmed(row) if row.id.key in wide_rows else row for row in by_shard.get("", ())
    )
    return marked


def view_of(runtime: Runtime, shard: str) -> View | None:
    """The shard's view. If it cannot be opened, one that says why."""
    try:
        return runtime.store.records.view(shard)
    except UnreadableData as error:
        return View(shard, trouble=Status(Reason.STOPPED, str(error)))
