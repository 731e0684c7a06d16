"""Finds the shards that bear on a principal, a role or a partition, and keeps the index for that.

The tick alone writes the index. A shard's part of it counts only while the shard's snapshot and
view are those that it was made from; any other shard is simply read.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property

from reconciler.core.status.last_use import as_unwatched
from reconciler.core.status.unconfirmed import is_unconfirmed
from reconciler.core.status.view import View
from reconciler.core.tables.snapshot import Row
from reconciler.service.runtime import Runtime
from reconciler.service.stored_views import view_of
from reconciler.store.backend import NotSetUp
from reconciler.store.codec import NewerFormat, UnreadableData
from reconciler.store.index import ShardIndex, Term
from reconciler.store.shards import ShardState
from reconciler.store.snapshots import StoredSnapshot, TickState


class Lookup:
    """What the last tick and the last passes stored, read only where a question needs it."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._views: dict[str, View | None] = {}

    @cached_property
    def tick_state(self) -> TickState:
        return self._runtime.store.snapshots.tick_state()

    @cached_property
    def states(self) -> dict[str, ShardState]:
        """The state of each shard that has had a pass."""
        try:
            return self._runtime.store.shards.all()
        except NotSetUp:
            return {}

    def shards(
        self, *, principals: Collection[str] = (), role: str = "", partition: str = ""
    ) -> list[str]:
        """The shards that may mention one of the principals, and the role, and the partition.

        A principal is an object id, or a name without `group:` or `sp:`; a role is a GUID or a
        name. What is not given narrows nothing. The caller still has to filter what it reads.
        """
        wanted = [
            [Term("principal", text) for text in principals],
            [Term("role", role)] if role else [],
            [Term("partition", partition)] if partition else [],
        ]
        wanted = [terms for terms in wanted if terms]

        def may_match(shard: str) -> bool:
            part = self._current.get(shard)
            return part is None or all(any(map(part.may_have, terms)) for terms in wanted)

        return [shard for shard in self.tick_state.digests if not wanted or may_match(shard)]

    def views(self, shards: Iterable[str]) -> list[View]:
        """The stored views of these shards. One that cannot be opened says why, as its trouble."""
        shards = list(shards)
        unread = [shard for shard in shards if shard not in self._views]
        found = self._runtime.side_by_side(lambda shard: view_of(self._runtime, shard), unread)
        self._views.update(zip(unread, map(self.as_of_now, found), strict=True))
        return [view for shard in shards if (view := self._views[shard])]

    def rows(self, shards: Iterable[str]) -> list[Row]:
        """The rows of these shards, and those of none or of many, as the last tick read them.

        Raises UnreadableData if a snapshot is damaged.
        """
        found = self._runtime.side_by_side(self._runtime.store.snapshots.shard, shards)
        own = (row for stored in found if stored for row in own_rows(stored))
        return [*self.tick_state.loose_rows, *own]

    def as_of_now(self, view: View | None) -> View | None:
        """The view. It calls nothing watched if its shard has not been read lately."""
        if view is None or not any(entry.watched_since for entry in view.entries):
            return view
        state = self.states.get(view.shard)
        if state and state.read_at and not is_unconfirmed(state.read_at, self._runtime.clock()):
            return view
        return as_unwatched(view)

    @cached_property
    def _current(self) -> dict[str, ShardIndex]:
        """The parts of the index that are up to date."""
        try:
            index = self._runtime.store.index.read()
        except NewerFormat:
            return {}
        sources = sources_of(self.tick_state, self.states)
        return {shard: part for shard, part in index.items() if part.source == sources.get(shard)}


def update_index(runtime: Runtime, tick_state: TickState, states: Mapping[str, ShardState]) -> None:
    """Index the shards whose snapshot or view has changed. If none has, nothing is written."""
    try:
        stored = runtime.store.index.read()
    except NewerFormat:
        return
    sources = sources_of(tick_state, states)
    index = {shard: part for shard, part in stored.items() if part.source == sources.get(shard)}

    def add(shard: str) -> None:
        # What cannot be opened stays out of the index, so that whoever looks is told of it.
        with suppress(UnreadableData):
            view, snapshot = runtime.store.records.view(shard), runtime.store.snapshots.shard(shard)
            if view and snapshot:
                terms = {*_view_terms(view), *_row_terms(own_rows(snapshot))}
                index[shard] = ShardIndex.of(sources[shard], terms)

    runtime.side_by_side(add, sorted(sources.keys() - index.keys()))
    if index != stored:
        runtime.store.index.save(index)


def sources_of(tick_state: TickState, states: Mapping[str, ShardState]) -> dict[str, str]:
    """What each shard's part of the index must be made from.

    A shard has no part while it is in trouble, or its view is being replaced.
    """
    return {
        shard: f"{mark} {state.published}"
        for shard, mark in tick_state.shards.items()
        if (state := states.get(shard)) and state.published and not state.trouble_since
    }


def own_rows(stored: StoredSnapshot) -> list[Row]:
    """The rows that belong to the shard alone."""
    return [row for row in stored.snapshot.rows if row.place == stored.snapshot.shard]


def _view_terms(view: View) -> Iterator[Term]:
    held = (change for hold in view.holds for change in hold.changes)
    subjects = [(entry.key, entry.rows) for entry in view.entries]
    subjects += [(change.key, change.rows) for change in held]
    for key, rows in subjects:
        yield Term("principal", key.principal)
        yield Term("principal", view.names.get(key.principal, ""))
        yield Term("principal", view.sign_ins.get(key.principal, ""))
        yield Term("role", key.role)
        yield Term("role", view.names.get(key.role, ""))
        yield from (Term("partition", row.partition) for row in rows)


def _row_terms(rows: Iterable[Row]) -> Iterator[Term]:
    """What rows name. A row that Azure could not match has nothing in the view but its status."""
    for row in rows:
        values = row.values
        yield Term("partition", row.id.partition)
        if principal := values.get("principal"):
            yield Term("principal", principal.name)
        if role := values.get("role") or values.get("name"):
            yield Term("role", role)
