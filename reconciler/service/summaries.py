"""Keeps a summary of each shard's view, for `status` in a large tenant.

As with the index, the tick alone writes them, and one counts only while the shard's snapshot and
view are those that it was made from.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from typing import TypeVar

from reconciler.core.ids import RowId, fingerprint
from reconciler.core.reasons import Reason
from reconciler.core.status.policies import policy_id
from reconciler.core.status.view import Entry, RowStatus, View
from reconciler.core.tables.snapshot import Row
from reconciler.service.index import own_rows, sources_of
from reconciler.service.runtime import Runtime
from reconciler.store.codec import NewerFormat, UnreadableData
from reconciler.store.shards import ShardState
from reconciler.store.snapshots import TickState
from reconciler.store.summaries import Summary, row_hash

# Of the rows that are in sync, a summary keeps so many.
SOONEST_ENDS = 5
# A shard with more to show has no view in its summary, so that the one blob stays small.
_MOST_STORED = 100
_T = TypeVar("_T")


def soonest_first(rows: Iterable[RowStatus]) -> list[RowStatus]:
    """The rows by the end of their terms."""
    return sorted(rows, key=lambda row: (row.status.ends is None, row.status.ends, row.id))


def has_exactly(view: View, rows: Iterable[Row]) -> bool:
    """Whether the view's statuses in `Assignments` are for these very versions of these rows."""
    versions = {row.id: row.version for row in rows if row.id.table == "Assignments"}
    return versions == {row.id: row.version for row in assignments_in(view)}


def assignments_in(view: View) -> list[RowStatus]:
    return [row for row in view.statuses if row.id.table == "Assignments"]


def shortened(view: View) -> tuple[View, int]:
    """The view without most rows that are in sync, and how many those are."""
    in_sync = (row for row in assignments_in(view) if row.status.reason is Reason.IN_SYNC)
    left_out = {row.id for row in soonest_first(in_sync)[SOONEST_ENDS:]}
    return _without(view, left_out), len(left_out)


def current_summaries(runtime: Runtime, sources: Mapping[str, str]) -> dict[str, Summary]:
    """The stored summaries that were made from these sources. Raises NewerFormat."""
    stored = runtime.store.summaries.read()
    return {shard: each for shard, each in stored.items() if each.source == sources.get(shard)}


def update_summaries(
    runtime: Runtime, tick_state: TickState, states: Mapping[str, ShardState]
) -> None:
    """Summarise the shards whose snapshot or view has changed. If none has, nothing is read."""
    if not tick_state.is_large:
        return
    store, sources = runtime.store, sources_of(tick_state, states)
    mark = fingerprint(*sorted(sources.values()))
    if mark == tick_state.summarised:
        return
    try:
        summaries = current_summaries(runtime, sources)
    except NewerFormat:
        return

    def add(shard: str) -> None:
        # What cannot be opened gets no summary, so that whoever looks is told of it.
        with suppress(UnreadableData):
            view, snapshot = store.records.view(shard), store.snapshots.shard(shard)
            if view and snapshot:
                summaries[shard] = _summary(sources[shard], view, own_rows(snapshot))

    runtime.side_by_side(add, sorted(sources.keys() - summaries.keys()))
    store.summaries.save(summaries)
    tick_state.summarised = mark


def _summary(source: str, view: View, rows: Iterable[Row]) -> Summary:
    if not has_exactly(view, rows):
        return Summary(source)
    hashes = b"".join(row_hash(row.id) for row in assignments_in(view))
    short, left_out = shortened(view)
    if _length(short) > _MOST_STORED:
        return Summary(source, hashes)
    return Summary(source, hashes, short, left_out)


def _length(view: View) -> int:
    held = sum(len(hold.changes) for hold in view.holds)
    return max(len(view.entries), len(view.statuses), held)


def _without(view: View, left_out: Collection[RowId]) -> View:
    """What `status` shows of the view, apart from these rows."""
    entries = tuple(_needed(view.entries, left_out))
    keys = [entry.key for entry in entries] + [hold.changes[0].key for hold in view.holds]
    ids = {view.shard, *(key.role for key in keys), *(key.principal for key in keys)}
    # A scope's label has the names of the scopes above it.
    scopes = {key.scope for key in keys}
    named_scopes = (name for name in view.names if name.startswith("/"))
    ids.update(name for name in named_scopes if any(each.startswith(name) for each in scopes))
    return View(
        shard=view.shard,
        trouble=view.trouble,
        failed_read=view.failed_read,
        entries=entries,
        holds=view.holds,
        statuses=tuple(row for row in view.statuses if row.id not in left_out),
        names=_only(ids, view.names),
        sign_ins=_only(ids, view.sign_ins),
        principal_types=_only(ids, view.principal_types),
        policies=_only({policy_id(key) for key in keys if key.type == "policy"}, view.policies),
    )


def _needed(entries: Iterable[Entry], left_out: Collection[RowId]) -> Iterator[Entry]:
    """The entries that are not in sync, and enough to tell whether a row has only one."""
    seen = Counter[RowId]()
    for entry in entries:
        rows = [row for row in entry.rows if row not in left_out]
        seen.update(rows)
        is_in_sync = entry.rows and entry.status.reason is Reason.IN_SYNC
        if not is_in_sync or any(seen[row] <= 2 for row in rows):
            yield entry


def _only(keys: Collection[str], values: Mapping[str, _T]) -> dict[str, _T]:
    return {key: value for key, value in values.items() if key in keys}
