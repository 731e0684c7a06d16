"""Storage in memory and on a given clock, for the demo and for long simulations."""

import itertools
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from types import MappingProxyType
from typing import Generic, NamedTuple, TypeVar

from reconciler.store.backend import (
    ANY,
    AnyOf,
    Backend,
    Blob,
    ConditionalWrite,
    Entity,
    Lease,
    Message,
    Span,
    Where,
    WrittenSince,
    limits,
)

Clock = Callable[[], datetime]
T = TypeVar("T")


class _StorageService(Generic[T]):
    """What tables, blobs and queues in memory share: named dictionaries, under one lock."""

    def __init__(self, kind: str) -> None:
        self._kind = kind
        self._all: dict[str, dict[str, T]] = {}
        self._lock = threading.RLock()
        self._serials = itertools.count(1)

    def _create(self, name: str) -> bool:
        fresh: dict[str, T] = {}
        return self._all.setdefault(name.lower(), fresh) is fresh

    def drop(self, name: str) -> None:
        """Delete a whole table, container or queue, as somebody might in the portal."""
        del self._all[name.lower()]

    def _open(self, name: str) -> dict[str, T]:
        """The content of a table, container or queue. Raises NotSetUp if there is none."""
        try:
            return self._all[name.lower()]
        except KeyError:
            raise limits.not_set_up(self._kind, name) from None

    def _serial(self) -> str:
        """A new number, to serve as an etag, id or receipt."""
        return str(next(self._serials))


def _is_in(test: Span | AnyOf, entity: Entity) -> bool:
    if isinstance(test, AnyOf):
        is_without = not isinstance(entity.values.get(test.or_without), str)
        return is_without or any(entity.values.get(name) == text for name, text in test.values)
    text = entity.row if test.column == "RowKey" else entity.values.get(test.column)
    return isinstance(text, str) and test.start <= text < test.end


class MemoryTables(_StorageService[dict[str, Entity]]):
    """`Tables` in memory."""

    def __init__(self, clock: Clock) -> None:
        super().__init__("table")
        self._clock = clock
        # When each row was last written, by its etag.
        self._written: dict[str, datetime] = {}

    def create(self, table: str) -> bool:
        return self._create(table)

    def scan(
        self,
        table: str,
        partition: str | None = None,
        *,
        between: tuple[str, str] | None = None,
        where: Where = (),
        page_size: int | None = None,
    ) -> Iterator[Entity]:
        with self._lock:
            partitions = self._open(table)
            keys = sorted(partitions) if partition is None else [partition]
            if between:
                keys = [key for key in keys if between[0] <= key <= between[1]]
            found = [row for key in keys for _, row in sorted(partitions.get(key, {}).items())]
        for test in where:
            if isinstance(test, WrittenSince):
                found = [r for r in found if self._written.get(r.etag, test.moment) >= test.moment]
            else:
                found = [row for row in found if _is_in(test, row)]
        yield from found

    def get(self, table: str, partition: str, row: str) -> Entity | None:
        return self._open(table).get(partition, {}).get(row)

    def insert(self, table: str, entity: Entity) -> None:
        with self._lock:
            if self.get(table, entity.partition, entity.row):
                raise limits.conflict(table)
            self.put_many(table, [entity])

    def put(self, table: str, entity: Entity) -> None:
        with self._lock:
            stored = self.get(table, entity.partition, entity.row)
            if entity.etag and (stored is None or stored.etag != entity.etag):
                raise limits.conflict(table)
            self.put_many(table, [entity])

    def put_many(self, table: str, entities: Iterable[Entity]) -> None:
        entities = list(entities)
        for entity in entities:
            limits.check_entity(table, entity)
        now = self._clock()
        with self._lock:
            for partition, row, values, _ in entities:
                copy = {
                    name: value.astimezone(UTC) if isinstance(value, datetime) else value
                    for name, value in values.items()
                }
                stored = Entity(partition, row, MappingProxyType(copy), self._serial())
                rows = self._open(table).setdefault(partition, {})
                if row in rows:
                    self._written.pop(rows[row].etag, None)
                rows[row], self._written[stored.etag] = stored, now

    def delete_many(self, table: str, keys: Iterable[tuple[str, str]]) -> None:
        for partition, row in list(keys):
            with self._lock:
                partitions = self._open(table)
                deleted = partitions.get(partition, {}).pop(row, None)
                if deleted:
                    self._written.pop(deleted.etag, None)
                    if not partitions[partition]:
                        del partitions[partition]

    def write_if_unchanged(
        self, table: str, writes: Iterable[ConditionalWrite]
    ) -> list[ConditionalWrite]:
        writes = list(writes)
        with self._lock:
            for write in writes:
                stored = self.get(table, write.partition, write.row)
                if write.etag != (stored.etag if stored else ""):
                    return writes
            self.put_many(table, (w.entity for w in writes if w.values is not None))
            self.delete_many(table, ((w.partition, w.row) for w in writes if w.values is None))
        return []


@dataclass
class _MemoryLease:
    """A lease in memory. `ours` turns false once its holder has lost or released it."""

    # None while its holder lives and renews it.
    expires: datetime | None = None
    ours: bool = True

    def held(self) -> bool:
        return self.ours


class MemoryBlobs(_StorageService[Blob]):
    """`Blobs` in memory, with ways to stage the loss of a lease."""

    def __init__(self, clock: Clock) -> None:
        super().__init__("container")
        self._clock = clock
        self._leases: dict[tuple[str, str], _MemoryLease] = {}

    def create(self, container: str) -> bool:
        return self._create(container)

    def read(self, container: str, name: str) -> Blob | None:
        return self._open(container).get(name)

    def write(self, container: str, name: str, data: bytes, etag: str | None = ANY) -> str:
        with self._lock:
            stored = self.read(container, name)
            stored_etag = stored.etag if stored else None
            if etag not in (ANY, stored_etag) or self._leased(container, name):
                raise limits.conflict(container)
            blob = self._open(container)[name] = Blob(bytes(data), self._serial())
            return blob.etag

    def names(self, container: str, prefix: str = "") -> list[str]:
        with self._lock:
            return sorted(name for name in self._open(container) if name.startswith(prefix))

    def delete(self, container: str, name: str) -> None:
        with self._lock:
            if self._leased(container, name):
                raise limits.conflict(container)
            self._open(container).pop(name, None)

    @contextmanager
    def lease(self, container: str, name: str) -> Iterator[Lease | None]:
        lease = _MemoryLease()
        with self._lock:
            self._open(container).setdefault(name, Blob(b"", self._serial()))
            taken = self._leased(container, name)
            if not taken:
                self._leases[container, name] = lease
        try:
            yield None if taken else lease
        finally:
            with self._lock:
                if lease.ours and not taken:
                    self.lose_lease(container, name)

    def leases(self) -> list[tuple[str, str]]:
        """The container and name of each blob whose lease has a living holder."""
        with self._lock:
            return [key for key, lease in self._leases.items() if lease.ours]

    def lose_lease(self, container: str, name: str) -> None:
        """End a lease while its holder is still at work, as a long stall would."""
        with self._lock:
            if lease := self._leases.pop((container, name), None):
                lease.ours = False

    def dangle_lease(self, container: str, name: str) -> None:
        """Leave the blob leased to nobody for 60 s, as a crash would, even if its holder exits."""
        with self._lock:
            self.lose_lease(container, name)
            self._leases[container, name] = _MemoryLease(self._clock() + limits.LEASE, ours=False)

    def _leased(self, container: str, name: str) -> bool:
        lease = self._leases.get((container, name))
        return lease is not None and (lease.expires is None or self._clock() < lease.expires)


class _Queued(NamedTuple):
    """A message in a queue, and when it can next be received."""

    visible_at: datetime
    message: Message


class MemoryQueues(_StorageService[_Queued]):
    """`Queues` in memory."""

    def __init__(self, clock: Clock) -> None:
        super().__init__("queue")
        self._clock = clock

    def create(self, queue: str) -> bool:
        return self._create(queue)

    def send(self, queue: str, text: str, delay: timedelta = timedelta()) -> None:
        limits.check_message(text, delay)
        with self._lock:
            message = Message(id=self._serial(), receipt="", text=text, dequeue_count=0)
            self._open(queue)[message.id] = _Queued(self._clock() + delay, message)

    def receive(self, queue: str, hide_for: timedelta) -> Message | None:
        now = self._clock()
        with self._lock:
            messages = self._open(queue)
            for visible, old in messages.values():
                if visible <= now:
                    message = old._replace(
                        receipt=self._serial(), dequeue_count=old.dequeue_count + 1
                    )
                    messages[old.id] = _Queued(now + hide_for, message)
                    return message
        return None

    def delete(self, queue: str, message: Message) -> None:
        with self._lock:
            messages = self._open(queue)
            # With an old receipt the message is another receiver's to delete.
            if message.id in messages and messages[message.id].message.receipt == message.receipt:
                del messages[message.id]

    def count(self, queue: str) -> int:
        return len(self._open(queue))

    def next_visible(self, queue: str) -> datetime | None:
        """When the first message can be received, which may be in the past."""
        with self._lock:
            return min((queued.visible_at for queued in self._open(queue).values()), default=None)


@dataclass(frozen=True)
class MemoryBackend(Backend):
    """A backend in memory, typed so that tests and the demo can reach its extra methods."""

    tables: MemoryTables
    blobs: MemoryBlobs
    queues: MemoryQueues


def in_memory(clock: Clock) -> MemoryBackend:
    """An empty backend whose leases and delays follow this clock."""
    return MemoryBackend(MemoryTables(clock), MemoryBlobs(clock), MemoryQueues(clock))
