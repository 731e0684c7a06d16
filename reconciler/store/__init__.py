"""All that is kept in the storage account, one part for each kind of thing."""

from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from datetime import datetime
from typing import NamedTuple

from reconciler.store import names
from reconciler.store.alerts import AlertRecords
from reconciler.store.approvals import Approvals
from reconciler.store.audit import Audit
from reconciler.store.backend import Backend, Conflict, Lease
from reconciler.store.bookings import BookingRow
from reconciler.store.damage import DamageLog
from reconciler.store.edited import Edited
from reconciler.store.editors import Editors
from reconciler.store.forms import Forms
from reconciler.store.index import Index
from reconciler.store.intents import Intents
from reconciler.store.outbox import Outbox
from reconciler.store.pattern_parts import PatternParts
from reconciler.store.pause import PauseRows
from reconciler.store.pins import Pins
from reconciler.store.poison import PoisonQueue
from reconciler.store.queue import WorkQueue
from reconciler.store.records import Records
from reconciler.store.reviews import Reviews
from reconciler.store.service import Service
from reconciler.store.shards import Shards
from reconciler.store.snapshots import Snapshots
from reconciler.store.statuses import Statuses
from reconciler.store.summaries import Summaries
from reconciler.store.timeline import Timeline


class StoragePart(NamedTuple):
    """A table, container or queue, and whether `set_up` has just made it."""

    kind: str
    name: str
    is_new: bool


class Store:
    """The storage account, with one attribute for each kind of thing that is kept in it.

    What it reads is checked against the clock, so that no time from a fast one is acted on.
    """

    def __init__(self, backend: Backend, clock: Callable[[], datetime]) -> None:
        self.backend = backend
        self.damage = damage = DamageLog(backend)
        self.edited = Edited(backend.tables)
        self.approvals = Approvals(backend.tables, damage)
        self.editors = Editors(backend.tables, damage)
        self.forms = Forms(backend.tables)
        self.reviews = Reviews(backend.tables, damage)
        self.statuses = Statuses(backend.tables)
        self.audit = Audit(backend.tables, damage)
        self.intents = Intents(backend.tables, damage)
        self.pins = Pins(backend.tables)
        self.pause = PauseRows(backend.tables)
        self.service = Service(backend.tables, self.pause, clock, damage)
        self.bookings = BookingRow(backend.tables)
        self.shards = Shards(backend.tables, clock, damage)
        self.pattern_parts = PatternParts(backend.tables, damage)
        self.snapshots = Snapshots(backend.blobs, names.SNAPSHOTS, clock, damage)
        self.records = Records(backend.blobs, names.RECORDS, clock, damage)
        self.index = Index(backend.blobs, names.RECORDS, clock, damage)
        self.summaries = Summaries(backend.blobs, names.RECORDS, clock, damage)
        self.timeline = Timeline(backend.blobs, names.RECORDS, clock, damage)
        self.outbox = Outbox(backend.tables, damage)
        self.alerts = AlertRecords(backend.blobs, names.RECORDS, clock, damage)
        self.queue = WorkQueue(backend.queues)
        self.poison = PoisonQueue(backend.queues)

    def set_up(self) -> list[StoragePart]:
        """Make the tables, containers and queues that are missing, and return all of them."""
        tables, blobs, queues = self.backend.tables, self.backend.blobs, self.backend.queues
        parts = [StoragePart("table", name, tables.create(name)) for name in names.TABLES]
        parts += [StoragePart("container", name, blobs.create(name)) for name in names.CONTAINERS]
        parts += [StoragePart("queue", name, queues.create(name)) for name in names.QUEUES]
        return parts

    def lease(self, name: str) -> AbstractContextManager[Lease | None]:
        """Hold the lock of this name. The context gives None if another worker has it."""
        return self.backend.blobs.lease(names.LOCKS, name)

    def delete_lock(self, name: str) -> None:
        """Delete the blob of a lock that is no longer needed, unless a worker has it."""
        with suppress(Conflict):
            self.backend.blobs.delete(names.LOCKS, name)
