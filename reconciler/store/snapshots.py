"""The blobs of `tick`: each shard's snapshot, the whole tables with their history, its state."""

import hashlib
from contextlib import suppress
from datetime import UTC, datetime
from itertools import pairwise
from typing import NamedTuple

from msgspec import Struct, structs

from reconciler.core.clocks import MOST_SKEW, is_future, unless_future
from reconciler.core.scopes.arm import is_management_group
from reconciler.core.scopes.kinds import find_kind
from reconciler.core.scopes.tree import Tree
from reconciler.core.tables.delegations import delegation_rows
from reconciler.core.tables.editors import RowHistory
from reconciler.core.tables.snapshot import Approval, NewPin, Row, Snapshot
from reconciler.store import codec
from reconciler.store.damage import REBUILT
from reconciler.store.documents import Documents
from reconciler.store.names import DELEGATIONS, HISTORY_PREFIX
from reconciler.store.shard_names import shard_name

_TICK_STATE_BLOB = "notes"
_TABLES_BLOB = "tables"
_SHARDS_PREFIX = "shards/"


class StoredSnapshot(NamedTuple):
    """A shard's snapshot, with the fingerprint of its blob."""

    snapshot: Snapshot
    fingerprint: str


class QueuedPass(NamedTuple):
    """When a shard was last queued, and its `pass_inputs_mark` at the time."""

    at: datetime
    inputs_mark: str


class PublishedView(NamedTuple):
    """The tenant's view as last published. The fingerprint is empty while that is under way."""

    fingerprint: str
    etag: str | None


class TableSnapshot(Struct, frozen=True, omit_defaults=True):
    """Every row of the edited tables, and when that last changed."""

    at: datetime | None = None
    rows: tuple[Row, ...] = ()
    approvals: tuple[Approval, ...] = ()
    # Only in storage, where release 0.1.0 would fail on them in `rows`: those of `Delegations`.
    delegations: tuple[Row, ...] = ()
    # Who has edited the rows, by `RowId.key`. A deleted row's is kept for a while.
    histories: dict[str, RowHistory] = {}


class TickState(Struct, omit_defaults=True):
    """What one tick leaves for the next."""

    # A fingerprint of all that the snapshots were made from, and when it last changed.
    inputs: str = ""
    changed_at: datetime | None = None
    # Set while snapshots are being replaced, so that a crash half way is noticed.
    replacing_since: datetime | None = None
    tree: Tree = Tree()
    # The management groups that rows name, for which the tree was read.
    groups: tuple[str, ...] = ()
    # By shard: the fingerprint of its snapshot.
    digests: dict[str, str] = {}
    # Shards that no row applies to any more. Each is retired once it owns no grant.
    spare: frozenset[str] = frozenset()
    # Rows that belong to no shard, or to many. Their statuses are in the tenant's view.
    loose_rows: tuple[Row, ...] = ()
    # The pins of the last of those rows to bring new names. They go into the snapshots.
    new_pins: tuple[NewPin, ...] = ()
    # The rows of `Delegations`, whose statuses are there too.
    delegations: tuple[Row, ...] = ()
    # The partitions that they name, and that `Assignments` has no row in.
    empty_partitions: frozenset[str] = frozenset()
    # By shard, for those that wait for a pass.
    queued: dict[str, QueuedPass] = {}
    # Shards whose snapshot may be lost: they were queued, and no pass reported on it.
    doubted: frozenset[str] = frozenset()
    # Why the snapshots could not be brought up to date, if so.
    trouble: str = ""
    published: PublishedView = PublishedView("", None)
    # A fingerprint of all that this view was made from.
    published_from: str = ""
    # When the status tables were last checked against the views.
    tidied_at: datetime | None = None
    # When the pins were last checked against the rows.
    pins_pruned_at: datetime | None = None
    # Shards of a later release's kind, for which an alert has been requested.
    skipped: frozenset[str] = frozenset()
    # Shards whose stored statuses say that no pass has confirmed them.
    unconfirmed: frozenset[str] = frozenset()
    # When each approval was first seen that is dated in the future.
    approvals_seen: dict[str, datetime] = {}
    # A row's Scope is the name of a group that has not been found, so it is looked up again.
    has_missing_group: bool = False
    # Set only while `Assignments` is large: `inputs` without that table.
    other_inputs: str = ""
    # A fingerprint of what the shards' summaries were last made from.
    summarised: str = ""

    @property
    def is_large(self) -> bool:
        """Whether `Assignments` has so many rows that commands avoid reading all of them."""
        return bool(self.other_inputs)

    @property
    def shards(self) -> dict[str, str]:
        """Each shard that this release can reconcile, with the fingerprint of its snapshot."""
        return {shard: mark for shard, mark in self.digests.items() if find_kind(shard)}

    @property
    def unknown_shards(self) -> frozenset[str]:
        """The shards of a kind that only a later release knows."""
        return frozenset(self.digests.keys() - self.shards.keys())

    def forget_future(self, now: datetime) -> None:
        """Have all that is dated in the future done again."""
        self.tree = structs.replace(self.tree, read_at=unless_future(self.tree.read_at, now))
        self.tidied_at = unless_future(self.tidied_at, now)
        self.pins_pruned_at = unless_future(self.pins_pruned_at, now)
        self.queued = {
            shard: queued for shard, queued in self.queued.items() if not is_future(queued.at, now)
        }
        if is_future(self.changed_at, now) or is_future(self.replacing_since, now):
            self.changed_at = self.replacing_since = now

    def invalidate_snapshot(self, shard: str) -> None:
        """Have the shard's snapshot written again, even if the tables have not changed."""
        self.inputs = ""
        self.digests[shard] = ""


class Snapshots(Documents):
    """Reads and writes those blobs."""

    def tick_state(self) -> TickState:
        """The stored state. If it is lost or damaged, what the shards' snapshots show of it."""
        blank = TickState()
        state = self._read(_TICK_STATE_BLOB, TickState, blank, cache=True).value
        if state is blank:
            return self._rebuilt_tick_state()
        state.forget_future(self._clock())
        return state

    def save_tick_state(self, state: TickState) -> None:
        self._write(_TICK_STATE_BLOB, state)

    def tables(self) -> TableSnapshot:
        """The tables as `tick` last read them."""
        return self.intact_tables() or self.last_backup()

    def intact_tables(self) -> TableSnapshot | None:
        """The same, or None if their blob is missing or damaged."""
        blank = TableSnapshot()
        tables = self._read(_TABLES_BLOB, TableSnapshot, blank, cache=True).value
        return None if tables is blank else _as_read(tables)

    def last_backup(self) -> TableSnapshot:
        """The latest copy in the history that can be read. Its approvals may be out of date."""
        latest = _history_name(self._clock() + MOST_SKEW)
        for name in reversed(self._blobs.names(self._container, HISTORY_PREFIX)):
            if name <= latest:
                with suppress(codec.UnreadableData):
                    backup = self._read(name, TableSnapshot, TableSnapshot()).value
                    return structs.replace(_as_read(backup), approvals=())
        return TableSnapshot()

    def oldest_backup(self) -> datetime | None:
        """The day of the earliest copy that the history still has."""
        for name in self._blobs.names(self._container, HISTORY_PREFIX):
            with suppress(ValueError):
                return datetime.fromisoformat(name.removeprefix(HISTORY_PREFIX)[:10] + "T00:00Z")
        return None

    def save_tables(self, tables: TableSnapshot, *, backup: bool) -> None:
        """Store the tables. With `backup`, a copy goes into the history."""
        data = codec.pack(_as_stored(tables))
        if backup and tables.at:
            self._blobs.write(self._container, _history_name(tables.at), data)
        self._blobs.write(self._container, _TABLES_BLOB, data)

    def as_of(self, moment: datetime) -> TableSnapshot | None:
        """The tables as `tick` had last read them at that time, if that is still kept."""
        current = self.tables()
        if current.at and current.at <= moment:
            return current
        names = self._blobs.names(self._container, HISTORY_PREFIX)
        earlier = [name for name in names if name <= _history_name(moment)]
        if not earlier:
            return None
        return _as_read(self._read(max(earlier), TableSnapshot, TableSnapshot()).value)

    def shard(self, shard: str) -> StoredSnapshot | None:
        """The shard's snapshot, or None if it has none."""
        name = _shard_blob(shard)
        blob = self._blobs.read(self._container, name)
        if blob is None:
            return None
        try:
            snapshot = codec.unpack(blob.data, Snapshot, self._title(name))
        except codec.NewerFormat:
            raise
        except codec.UnreadableData:
            self._damage.note(self._title(name), blob.etag)
            raise codec.UnreadableData(f"{self._title(name)} is damaged. {REBUILT}") from None
        return StoredSnapshot(snapshot, _fingerprint(blob.data))

    def has_shard(self, shard: str, fingerprint: str) -> bool:
        """Whether the snapshot is the one that was saved, or a later release's, which must stay."""
        try:
            found = self.shard(shard)
        except codec.UnreadableData as error:
            return isinstance(error, codec.NewerFormat)
        return found is not None and found.fingerprint == fingerprint

    def save_shard(self, snapshot: Snapshot, stored_fingerprint: str | None) -> str:
        """Store the snapshot unless the stored one is the same, and return its fingerprint.

        One in a later release's format is left as it is, and has the fingerprint "".
        """
        name, data = _shard_blob(snapshot.shard), codec.pack(snapshot)
        if (fingerprint := _fingerprint(data)) == stored_fingerprint:
            return fingerprint
        if (old := self._blobs.read(self._container, name)) and codec.is_newer(old.data):
            return ""
        self._blobs.write(self._container, name, data)
        return fingerprint

    def retire(self, shard: str) -> None:
        """Delete the shard's snapshot."""
        self._blobs.delete(self._container, _shard_blob(shard))

    def _rebuilt_tick_state(self) -> TickState:
        """The shards and their places in the tree, which the tables alone would not give back."""
        digests: dict[str, str] = {}
        parents: dict[str, str] = {}
        groups: set[str] = set()
        for name in self._blobs.names(self._container, _SHARDS_PREFIX):
            with suppress(codec.UnreadableData):
                if blob := self._blobs.read(self._container, name):
                    snapshot = codec.unpack(blob.data, Snapshot, name)
                    digests[snapshot.shard] = _fingerprint(blob.data)
                    above = filter(is_management_group, snapshot.ancestors)
                    parents.update(pairwise((snapshot.shard, *above)))
                    groups.update(filter(is_management_group, (row.place for row in snapshot.rows)))
        return TickState(digests=digests, tree=Tree(parents=parents), groups=tuple(sorted(groups)))


def _as_stored(tables: TableSnapshot) -> TableSnapshot:
    others = tuple(row for row in tables.rows if row.id.table != DELEGATIONS)
    return structs.replace(tables, rows=others, delegations=delegation_rows(tables.rows))


def _as_read(stored: TableSnapshot) -> TableSnapshot:
    return structs.replace(stored, rows=(*stored.rows, *stored.delegations), delegations=())


def _shard_blob(shard: str) -> str:
    return f"{_SHARDS_PREFIX}{shard_name(shard)}.json"


def _history_name(moment: datetime) -> str:
    return f"{HISTORY_PREFIX}{moment.astimezone(UTC):%Y-%m-%dT%H-%M-%S.%f}Z"


def _fingerprint(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:24]
