"""Keeps what the last passes found in memory, and reads again only the shards that have changed."""

import threading
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from operator import attrgetter
from typing import NamedTuple

from msgspec import Struct, msgpack, structs

from reconciler.core.ids import RowId
from reconciler.core.scopes.tree import Tree
from reconciler.core.state.facts import Person
from reconciler.core.status.unconfirmed import is_unconfirmed
from reconciler.core.status.view import RowStatus, View
from reconciler.operations.browse.merged import Merged
from reconciler.operations.find_principal import name_in, person_in, pinned_or_among
from reconciler.report.findings import calm_until, is_routine
from reconciler.report.grants import ReportedGrant, grants_in
from reconciler.service.index import Lookup
from reconciler.service.runtime import Runtime
from reconciler.service.stored_views import view_of


class ListedGrant(Struct, gc=False):
    """A grant, with what is asked of it on every page worked out once."""

    grant: ReportedGrant
    # What the list is sorted by. It ends with the shard, as two may have the same name.
    order: str
    partitions: tuple[str, ...]
    calm_until: datetime
    is_live: bool
    is_privileged: bool
    # When it lapses or is planned to end.
    ends: datetime | None
    _words: str = ""

    @property
    def words(self) -> str:
        """All that a search looks in, in folded case. The first search works it out."""
        if not self._words:
            grant, entry = self.grant, self.grant.entry
            rows = "".join(f"\n{row.partition}/{row.row}" for row in entry.rows)
            self._words = (
                f"{self.order}\n{grant.sign_in}\n{entry.key.principal}\n{entry.key.scope}\n"
                f"{entry.justification}\n{entry.contact}\n{grant.status.reason.value}{rows}"
            ).casefold()
        return self._words


class StoredAccess(NamedTuple):
    """What the last passes found. It is shared, and must not be changed."""

    # By principal, role and scope.
    grants: Sequence[ListedGrant]
    # Each with only the entries and statuses that are not routine.
    views: Sequence[View]
    tree: Tree
    # The shards that no pass has read for over an hour, or ever.
    unconfirmed: Sequence[str]


class DueRow(Struct, frozen=True, gc=False):
    due: datetime
    id: RowId
    # The time, the row and the shard as one text, which sorts several times faster.
    order: str


@dataclass
class _KeptShard:
    # None if the view has to be read again whatever the shard's state says.
    mark: str | None
    # All but its statuses, which are seldom needed and take far less memory when packed.
    view: View
    statuses: bytes
    # With only the entries and statuses that are not routine.
    notable: View
    grants: list[ListedGrant]

    def view_for(self, rows: Set[RowId]) -> View:
        """The view, with only the entries of these rows."""
        entries = tuple(each for each in self.view.entries if not rows.isdisjoint(each.rows))
        statuses = msgpack.decode(self.statuses, type=tuple[RowStatus, ...])
        return structs.replace(self.view, entries=entries, statuses=statuses)

    @cached_property
    def principals(self) -> set[str]:
        return {entry.key.principal for entry in self.view.entries} - {""}

    @cached_property
    def under_review(self) -> set[RowId]:
        return {row for entry in self.view.entries if entry.review for row in entry.rows}

    @cached_property
    def due(self) -> list[DueRow]:
        """Each row once for each of its grants that has a review to come."""
        return [
            _due_row(entry.review.due, row, self.view.shard)
            for entry in self.view.entries
            if entry.review and entry.review.due
            for row in entry.rows
        ]


class AccessCache:
    """Safe to share between threads."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._lock = threading.Lock()
        self._shards: dict[str, _KeptShard] = {}
        self._grants = Merged[ListedGrant](attrgetter("order"))
        self._due = Merged[DueRow](attrgetter("order"))

    def current(self) -> StoredAccess:
        """What storage has now."""
        lookup, now = Lookup(self._runtime), self._runtime.clock()
        tick_state, states = lookup.tick_state, lookup.states
        # The marks are read before the views, so that no old view is kept under a new mark.
        marks = {"": tick_state.published.etag if tick_state.published.fingerprint else None}
        marks |= {s: states[s].published if s in states else None for s in tick_state.digests}
        unconfirmed = [
            shard
            for shard in tick_state.digests
            if shard not in states or is_unconfirmed(states[shard].started, now)
        ]
        with self._lock:
            self._refresh(marks)
            grants = self._grants.of({shard: each.grants for shard, each in self._shards.items()})
            views = [each.notable for each in self._shards.values()]
            return StoredAccess(grants, views, tick_state.tree, unconfirmed)

    def reviews(self) -> Sequence[DueRow]:
        """The reviews to come, the earliest first, as of the last `current`.

        A row has one for each of its grants.
        """
        with self._lock:
            return self._due.of({shard: each.due for shard, each in self._shards.items()})

    def views_reviewing(self, rows: Set[RowId]) -> list[View]:
        """The tenant's own view and those that review these rows, as of the last `current`."""
        return [
            each.view_for(rows)
            for shard, each in sorted(self._shards.items())
            if not shard or not each.under_review.isdisjoint(rows)
        ]

    def known_people(self, text: str) -> list[Person]:
        """As `find_principal.known_people`, without reading again the views that are kept."""
        self.current()
        name = name_in(text).lower()
        alike = [
            person_in(view, id_)
            for view, principals in ((k.view, k.principals) for k in self._shards.values())
            for id_ in principals
            if name in (id_, view.names.get(id_, "").lower(), view.sign_ins.get(id_, "").lower())
        ]
        return pinned_or_among(self._runtime, text, alike)

    def _refresh(self, marks: Mapping[str, str | None]) -> None:
        kept = self._shards
        changed = [
            s for s, mark in marks.items() if not (mark and s in kept and kept[s].mark == mark)
        ]
        found = self._runtime.side_by_side(lambda shard: self._read(shard, marks[shard]), changed)
        new = dict(zip(changed, found, strict=True))
        self._shards = {shard: new.get(shard) or kept[shard] for shard in marks}

    def _read(self, shard: str, mark: str | None) -> _KeptShard:
        view = view_of(self._runtime, shard) or View(shard)
        # A view in trouble is read for every page, which must not sort all grants each time.
        if view.trouble and (kept := self._shards.get(shard)) and kept.notable == view:
            return kept
        grants = [_listed(grant, shard) for grant in grants_in(view)]
        rest, statuses = (
            structs.replace(view, statuses=(), unwritten=()),
            msgpack.encode(view.statuses),
        )
        if view.trouble:
            return _KeptShard(None, rest, statuses, view, grants)
        notable = structs.replace(
            rest,
            entries=tuple(each for each in view.entries if not is_routine(each.status)),
            statuses=tuple(each for each in view.statuses if not is_routine(each.status)),
        )
        return _KeptShard(mark, rest, statuses, notable, grants)


def _due_row(due: datetime, row: RowId, shard: str) -> DueRow:
    order = f"{due.timestamp():020.6f}\0{row.partition}\0{row.row}\0{shard}"
    return DueRow(due, row, order)


def _listed(grant: ReportedGrant, shard: str) -> ListedGrant:
    entry = grant.entry
    order = f"{grant.principal}\n{grant.role}\n{grant.scope}\n{entry.key.type}\n{shard}".casefold()
    partitions: tuple[str, ...] = ()
    for row in entry.rows:
        partitions += (row.partition,)
    ends = grant.lapses or grant.planned_end
    return ListedGrant(
        grant, order, partitions, calm_until(grant), entry.live, entry.privileged, ends
    )
