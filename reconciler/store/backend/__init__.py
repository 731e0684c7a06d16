"""The protocols for tables, blobs and queues, which Azure Storage and memory both implement."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple, Protocol

from reconciler.core.problems import Problem

# A Guid reads as str, an Int64 as int, a DateTime as an aware datetime.
Value = str | int | float | bool | datetime | bytes

# The etag that matches whatever is stored.
ANY = "*"


class StorageError(Problem):
    """Storage could not be reached, or refused. The call may still have taken effect."""


class NotSetUp(StorageError):
    """The table, container or queue does not exist."""


class Forbidden(StorageError):
    """The caller has no right to the table, container or queue."""


class Conflict(StorageError):
    """Somebody else wrote first."""


class Entity(NamedTuple):
    """A table's row: its two keys, its other columns, and the version that was read."""

    partition: str
    row: str
    values: Mapping[str, Value]
    etag: str = ""


class Span(NamedTuple):
    """The rows whose text in a column, which may be `RowKey`, is from `start` and before `end`."""

    column: str
    start: str
    end: str


class AnyOf(NamedTuple):
    """The rows that have one of these texts in its column, and those with no text in another."""

    # Pairs of a column and a text.
    values: Sequence[tuple[str, str]]
    or_without: str


class WrittenSince(NamedTuple):
    """The rows that were added or changed from this time on, by storage's own clock."""

    moment: datetime


RowTest = Span | AnyOf | WrittenSince
Where = Sequence[RowTest]


class ConditionalWrite(NamedTuple):
    """A write to a row, which is made only if the row is still the version that was read."""

    partition: str
    row: str
    # None deletes the row.
    values: Mapping[str, Value] | None
    # Blank if there was no such row.
    etag: str

    @property
    def entity(self) -> Entity:
        return Entity(self.partition, self.row, self.values or {}, self.etag)


class Blob(NamedTuple):
    """A blob's content, and the version that was read."""

    data: bytes
    etag: str


class Message(NamedTuple):
    """A received queue message. Deleting it takes the receipt of its latest delivery."""

    id: str
    receipt: str
    text: str
    dequeue_count: int


class Tables(Protocol):
    """Tables of rows, each row under a partition key and a row key."""

    def create(self, table: str) -> bool:
        """Make the table, and say whether it was new."""

    def scan(
        self,
        table: str,
        partition: str | None = None,
        *,
        between: tuple[str, str] | None = None,
        where: Where = (),
        page_size: int | None = None,
    ) -> Iterator[Entity]:
        """Stream rows in key order: all, one partition, or an inclusive range of partitions.

        `where` narrows that. `page_size` is how many to fetch at a time, if fewer than 1,000.
        """

    def get(self, table: str, partition: str, row: str) -> Entity | None: ...

    def insert(self, table: str, entity: Entity) -> None:
        """Add a row, or raise Conflict if its keys are taken."""

    def put(self, table: str, entity: Entity) -> None:
        """Add a row or replace it whole. One that carries an etag raises Conflict if stale."""

    def put_many(self, table: str, entities: Iterable[Entity]) -> None:
        """Add or replace rows, in as few transactions as storage allows. Not atomic."""

    def delete_many(self, table: str, keys: Iterable[tuple[str, str]]) -> None:
        """Delete rows by partition and row key. Those already gone are no error."""

    def write_if_unchanged(
        self, table: str, writes: Iterable[ConditionalWrite]
    ) -> list[ConditionalWrite]:
        """Make the writes, in as few transactions as storage allows, and return those not made.

        It stops at the first transaction with a row that has changed.
        """


class Lease(Protocol):
    """An exclusive lock on a blob, which runs out unless it is renewed."""

    def held(self) -> bool:
        """Whether the lease is certainly still ours. Makes no call."""


class Blobs(Protocol):
    """Containers of named blobs."""

    def create(self, container: str) -> bool:
        """Make the container, and say whether it was new."""

    def read(self, container: str, name: str) -> Blob | None: ...

    def write(self, container: str, name: str, data: bytes, etag: str | None = ANY) -> str:
        """Write the blob and return its new etag.

        Raises Conflict unless the blob has this etag. None means that it must not exist yet.
        """

    def names(self, container: str, prefix: str = "") -> list[str]:
        """The names that start with the prefix, sorted."""

    def delete(self, container: str, name: str) -> None: ...

    def lease(self, container: str, name: str) -> AbstractContextManager[Lease | None]:
        """Hold a 60 s lease, renewed in the background, or give None if another holds it."""


class Queues(Protocol):
    """Queues that deliver each message at least once."""

    def create(self, queue: str) -> bool:
        """Make the queue, and say whether it was new."""

    def send(self, queue: str, text: str, delay: timedelta = timedelta()) -> None: ...

    def receive(self, queue: str, hide_for: timedelta) -> Message | None:
        """A visible message, if there is one. It returns after `hide_for` unless deleted."""

    def delete(self, queue: str, message: Message) -> None: ...

    def count(self, queue: str) -> int:
        """Roughly how many messages there are, hidden ones included."""


@dataclass(frozen=True)
class Backend:
    """The tables, blobs and queues of one storage account."""

    tables: Tables
    blobs: Blobs
    queues: Queues
