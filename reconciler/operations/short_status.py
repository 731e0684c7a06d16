"""`status` in a large tenant: from the shards' summaries and snapshots, and the latest edits."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple

from reconciler.core.clocks import MOST_SKEW
from reconciler.core.ids import RowId
from reconciler.core.status.unconfirmed import is_unconfirmed
from reconciler.core.status.view import View
from reconciler.core.tables.snapshot import Row
from reconciler.core.text import when
from reconciler.operations.access_filter import AccessFilter, Selection
from reconciler.operations.since_tick import ASSIGNMENTS, last_full_read, written_since
from reconciler.operations.status import LastResults, last_results
from reconciler.service import stored_views
from reconciler.service.index import Lookup, own_rows, sources_of
from reconciler.service.runtime import Runtime
from reconciler.service.summaries import (
    SOONEST_ENDS,
    assignments_in,
    current_summaries,
    has_exactly,
    shortened,
    soonest_first,
)
from reconciler.store.backend import Forbidden, NotSetUp
from reconciler.store.codec import UnreadableData
from reconciler.store.names import EDITED_TABLES
from reconciler.store.optional import skipping_if_optional
from reconciler.store.summaries import row_hash

__all__ = ["SOONEST_ENDS", "short_results", "soonest_first"]

# By row: its cells, or None if it is deleted.
_Edits = Mapping[RowId, dict[str, str] | None]


class _Shard(NamedTuple):
    """A shard's summary, or else its whole view and its rows."""

    view: View | None
    left_out: int = 0
    rows: list[Row] | None = None


def short_results(
    runtime: Runtime, wanted: AccessFilter, warn: Callable[[str], object], listed_up_to: int
) -> LastResults:
    """As `last_results`, but most rows that are in sync may be only counted.

    Those whose terms end soonest are always there, and so are all if they are `listed_up_to`.
    """
    heartbeat = runtime.store.service.read().heartbeat
    selection = Selection(runtime, wanted, warn)
    read_at = last_full_read(runtime, heartbeat, selection.lookup.tick_state)
    # One partition is quick to read.
    if read_at and not wanted.partition and (edits := _edits_since(runtime, read_at)) is not None:
        # The tables themselves have the rows of a snapshot that cannot be read.
        with suppress(UnreadableData):
            found = (_of_all if wanted.is_empty else _of_some)(runtime, selection, edits)
            if not found.left_out or len(found.in_sync) + found.left_out > listed_up_to:
                warn(
                    f"A row that was deleted straight in {ASSIGNMENTS} after {when(read_at)} "
                    "is still counted. `pim-reconciler status --all` reads every row."
                )
                return found
    return last_results(runtime, wanted, warn)


def _edits_since(runtime: Runtime, read_at: datetime) -> _Edits | None:
    """The rows that were written, and those that commands have deleted. None if they are many."""
    if (written := written_since(runtime, read_at)) is None:
        return None
    recorded: set[RowId] = set()
    with suppress(NotSetUp, Forbidden):
        for record in runtime.store.editors.between(
            read_at - MOST_SKEW, runtime.clock() + MOST_SKEW
        ):
            recorded.update(each.row for each in record.writes if each.row.table == ASSIGNMENTS)
    recorded -= written.keys()
    deleted = recorded - runtime.store.edited.entities(recorded).keys()
    return {**dict.fromkeys(deleted), **written}


def _of_some(runtime: Runtime, selection: Selection, edits: _Edits) -> LastResults:
    by_shard = runtime.side_by_side(lambda shard: _rows_of(runtime, shard), selection.shards())
    rows = _rows_now(runtime, selection.lookup, [row for each in by_shard for row in each], edits)
    return LastResults(selection.narrowed(selection.views()), selection.statuses(rows))


def _of_all(runtime: Runtime, selection: Selection, edits: _Edits) -> LastResults:
    lookup = selection.lookup
    shards = _read_shards(runtime, lookup, edits)
    views = [*lookup.views([""]), *(shard.view for shard in shards if shard.view)]
    unsummarised = [row for shard in shards for row in shard.rows or ()]
    statuses = stored_views.statuses(
        runtime, views, _rows_now(runtime, lookup, unsummarised, edits)
    )
    for shard in shards:
        if shard.view and shard.rows is None:
            statuses += assignments_in(shard.view)
    statuses.sort(key=lambda row: row.id)
    return LastResults(views, statuses, left_out=sum(shard.left_out for shard in shards))


def _read_shards(runtime: Runtime, lookup: Lookup, edits: _Edits) -> list[_Shard]:
    """Every shard: summarised, unless a row of it was just edited or its last pass is old."""
    tick_state, states, now = lookup.tick_state, lookup.states, runtime.clock()
    stored = current_summaries(runtime, sources_of(tick_state, states))
    edited = set(map(row_hash, edits))
    recent = {shard for shard, state in states.items() if not is_unconfirmed(state.started, now)}
    recent -= tick_state.unconfirmed

    def read(shard: str) -> _Shard:
        summary = stored.get(shard) if shard in recent else None
        if summary and summary.rows is not None and not any(e in summary.rows for e in edited):
            if summary.view:
                return _Shard(summary.view, summary.left_out)
            if (view := stored_views.view_of(runtime, shard)) and not view.trouble:
                return _Shard(*shortened(view))
        view, rows = stored_views.view_of(runtime, shard), _rows_of(runtime, shard)
        is_unedited = not any(row.id in edits for row in rows)
        if view and shard in recent and is_unedited and has_exactly(view, rows):
            return _Shard(*shortened(view))
        return _Shard(view, rows=rows)

    return list(runtime.side_by_side(read, tick_state.digests))


def _rows_of(runtime: Runtime, shard: str) -> list[Row]:
    """The shard's own rows, as the tick read them. Raises UnreadableData."""
    if stored := runtime.store.snapshots.shard(shard):
        return own_rows(stored)
    raise UnreadableData(f"{shard} has no snapshot.")


def _rows_now(
    runtime: Runtime, lookup: Lookup, of_shards: list[Row], edits: _Edits
) -> dict[RowId, dict[str, str]]:
    """The cells of these rows and of all in no single shard, with the other tables whole."""
    known = (*lookup.tick_state.loose_rows, *of_shards)
    latest = {**{row.id: row.cells for row in known if row.id.table == ASSIGNMENTS}, **edits}
    rows = {row: cells for row, cells in latest.items() if cells is not None}
    for table in EDITED_TABLES:
        if table != ASSIGNMENTS:
            with skipping_if_optional(table):
                rows |= runtime.store.edited.rows([table])
    return rows
