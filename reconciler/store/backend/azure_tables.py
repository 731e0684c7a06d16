"""Tables in Azure Table Storage.

Reads go through the SDK but stop short of its models, which cost several times what the JSON does,
and every tick reads every row.
"""

import base64
import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from typing import TYPE_CHECKING, Any

from reconciler.core.storage_limits import is_key
from reconciler.store.backend import (
    ConditionalWrite,
    Conflict,
    Entity,
    RowTest,
    Span,
    StorageError,
    Value,
    Where,
    WrittenSince,
    limits,
)
from reconciler.store.backend.azure_account import BACKOFF_SECONDS, Account, code_of, ignoring
from reconciler.store.backend.raw_reply import raw_reply

if TYPE_CHECKING:
    from azure.data.tables import TableClient

# A row's partition key and row key.
_Key = tuple[str, str]

_BATCH_ROWS = 100
# A transaction may be 4 MiB, and escaped JSON can be three times a row's stored size.
_BATCH_BYTES = 1_200_000
# How storage may answer a batch from an identity that has its role on one table alone.
_BATCH_REFUSED = (403, 415)
_SINGLE_WRITES_AT_ONCE = 16
_NO_ROW = ("ResourceNotFound", "EntityNotFound")
_READERS: dict[str, Callable[[Any], Value]] = {
    "Edm.Binary": base64.b64decode,
    "Edm.DateTime": lambda text: datetime.fromisoformat(text.rstrip("Z") + "Z"),
    "Edm.Double": float,
    "Edm.Int64": int,
}


class AzureTables:
    """`Tables` in a storage account."""

    def __init__(self, account: Account) -> None:
        self._account = account
        self._tables_without_batches: set[str] = set()

    def create(self, table: str) -> bool:
        with self._account.as_storage_error("table", table), ignoring("TableAlreadyExists"):
            self._client(table).create_table()
            return True
        return False

    def scan(
        self,
        table: str,
        partition: str | None = None,
        *,
        between: tuple[str, str] | None = None,
        where: Where = (),
        page_size: int | None = None,
    ) -> Iterator[Entity]:
        bounds = [] if partition is None else [("eq", partition)]
        if between:
            bounds += [("ge", between[0]), ("le", between[1])]
        tests = [f"PartitionKey {test} {_literal(key)}" for test, key in bounds]
        tests += map(_as_filter, where)
        ask = partial(self._ask_for_page, table, " and ".join(tests), results_per_page=page_size)
        continuation: dict[str, str] = {}
        while True:
            with self._account.as_storage_error("table", table):
                reply = raw_reply(partial(ask, continuation))
            yield from _decode(table, reply.content, lambda page: list(map(_entity, page["value"])))
            continuation = {
                name: token
                for name in ("PartitionKey", "RowKey")
                if (token := reply.headers.get(f"x-ms-continuation-Next{name}"))
            }
            if not continuation:
                return

    def get(self, table: str, partition: str, row: str) -> Entity | None:
        if is_key(partition) and is_key(row):
            with self._account.as_storage_error("table", table), ignoring(*_NO_ROW):
                reply = raw_reply(partial(self._client(table).get_entity, partition, row))
                return _decode(table, reply.content, lambda found: [_entity(found)])[0]
        return None

    def insert(self, table: str, entity: Entity) -> None:
        limits.check_entity(table, entity)
        with self._account.as_storage_error("table", table):
            self._client(table).create_entity(_for_sdk(entity))

    def put(self, table: str, entity: Entity) -> None:
        from azure.data.tables import UpdateMode

        limits.check_entity(table, entity)
        with self._account.as_storage_error("table", table):
            client = self._client(table)
            if not entity.etag:
                client.upsert_entity(_for_sdk(entity), UpdateMode.REPLACE)
                return
            with ignoring(*_NO_ROW):
                client.update_entity(_for_sdk(entity), UpdateMode.REPLACE, **_if_match(entity.etag))
                return
        raise limits.conflict(table)

    def put_many(self, table: str, entities: Iterable[Entity]) -> None:
        latest = {(entity.partition, entity.row): entity for entity in entities}
        sizes = {key: limits.check_entity(table, entity) for key, entity in latest.items()}

        def put_one(key: _Key) -> None:
            self.put(table, latest[key]._replace(etag=""))

        for keys in _batches(sizes):
            operations = {
                key: ("upsert", _for_sdk(latest[key]), {"mode": "replace"}) for key in keys
            }
            self._write_batch(table, operations, put_one)

    def delete_many(self, table: str, keys: Iterable[tuple[str, str]]) -> None:
        # No row can have a key that storage refuses, and a deletion's size does not count.
        sizes = {key: 0 for key in keys if all(map(is_key, key))}
        for batch in _batches(sizes):
            operations = {key: ("delete", _for_sdk(Entity(*key, values={}))) for key in batch}
            self._write_batch(table, operations, partial(self._delete_one, table))

    def write_if_unchanged(
        self, table: str, writes: Iterable[ConditionalWrite]
    ) -> list[ConditionalWrite]:
        unmade = {(write.partition, write.row): write for write in writes}
        sizes = {key: limits.check_entity(table, write.entity) for key, write in unmade.items()}
        for keys in _batches(sizes):
            made = self._write_batch_if_unchanged(table, {key: unmade[key] for key in keys})
            for key in made:
                del unmade[key]
            if len(made) < len(keys):
                break
        return list(unmade.values())

    def _write_batch_if_unchanged(
        self, table: str, writes: Mapping[_Key, ConditionalWrite]
    ) -> list[_Key]:
        """Write rows of one partition, and return the keys of those that were written."""
        made = []

        def write_one(key: _Key) -> None:
            self._write_one_if_unchanged(table, writes[key])
            made.append(key)

        operations = {key: _conditional_operation(write) for key, write in writes.items()}
        with suppress(Conflict):
            self._write_batch(table, operations, write_one, needs_every_row=True)
            return list(writes)
        return made

    def _write_one_if_unchanged(self, table: str, write: ConditionalWrite) -> None:
        if write.values is None:
            delete = partial(self._client(table).delete_entity, write.partition, write.row)
            with self._account.as_storage_error("table", table), ignoring(*_NO_ROW):
                raw_reply(partial(delete, **_if_match(write.etag)))
                return
            raise limits.conflict(table)
        if write.etag:
            self.put(table, write.entity)
        else:
            self.insert(table, write.entity)

    def _ask_for_page(self, table: str, where: str, continuation: Any, **options: Any) -> None:
        client = self._client(table)
        rows = client.query_entities(where, **options) if where else client.list_entities(**options)
        next(rows.by_page(continuation or None))

    def _delete_one(self, table: str, key: _Key) -> None:
        # Left to itself, the SDK is as silent about a missing table as about a missing row.
        with self._account.as_storage_error("table", table), ignoring(*_NO_ROW):
            raw_reply(partial(self._client(table).delete_entity, *key))

    def _write_batch(
        self,
        table: str,
        operations: Mapping[_Key, Any],
        write_one: Callable[[_Key], None],
        *,
        needs_every_row: bool = False,
    ) -> None:
        """Write rows of one partition in one transaction, or singly where that cannot be done."""
        from azure.core.exceptions import HttpResponseError

        is_refused = False
        if len(operations) > 1 and table not in self._tables_without_batches:
            with self._account.as_storage_error("table", table):
                try:
                    self._submit(table, list(operations.values()))
                    return
                except HttpResponseError as error:
                    is_refused = error.status_code in _BATCH_REFUSED
                    lacks_a_row = error.status_code == 404 or code_of(error) in _NO_ROW
                    if needs_every_row and code_of(error) in _NO_ROW:
                        raise limits.conflict(table) from None
                    if not (is_refused or lacks_a_row):
                        raise
        first, *others = operations
        write_one(first)
        # Only now is it known that batches are refused, and not every write.
        if is_refused:
            self._tables_without_batches.add(table)
        with ThreadPoolExecutor(_SINGLE_WRITES_AT_ONCE) as pool:
            list(pool.map(write_one, others))

    def _submit(self, table: str, operations: list[Any]) -> None:
        """Send one transaction, and raise unless the reply confirms each of its rows."""
        from azure.core.exceptions import IncompleteReadError

        try:
            confirmed = self._client(table).submit_transaction(operations)
        except ValueError:  # The reply is not multipart.
            confirmed = []
        if len(confirmed) != len(operations):
            raise IncompleteReadError("The reply lacks some rows.")

    def _client(self, table: str) -> "TableClient":
        def connect() -> "TableClient":
            from azure.data.tables import TableClient

            return self._account.connect(
                TableClient, "table", table_name=table, retry_backoff_factor=BACKOFF_SECONDS
            )

        return self._account.cached(f"table {table}", connect)


def _batches(sizes: Mapping[_Key, int]) -> Iterator[list[_Key]]:
    """The keys in groups that each fit in one transaction, which is within one partition."""
    partitions = defaultdict(list)
    for key in sizes:
        partitions[key[0]].append(key)
    for keys in partitions.values():
        batch: list[_Key] = []
        size = 0
        for key in keys:
            if batch and (len(batch) == _BATCH_ROWS or size + sizes[key] > _BATCH_BYTES):
                yield batch
                batch, size = [], 0
            batch.append(key)
            size += sizes[key]
        yield batch


def _conditional_operation(write: ConditionalWrite) -> tuple[str, dict[str, Any], dict[str, Any]]:
    """The write as a part of a transaction, in the SDK's form."""
    row = _for_sdk(write.entity)
    if write.values is None:
        return "delete", row, _if_match(write.etag)
    if write.etag:
        return "update", row, {"mode": "replace", **_if_match(write.etag)}
    return "create", row, {}


def _if_match(etag: str) -> dict[str, Any]:
    from azure.core import MatchConditions

    return {"etag": etag, "match_condition": MatchConditions.IfNotModified}


def _as_filter(test: RowTest) -> str:
    """The test in OData, which has no other way to ask for a missing column."""
    if isinstance(test, WrittenSince):
        return f"Timestamp ge datetime'{test.moment.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}'"
    if isinstance(test, Span):
        return f"{test.column} ge {_literal(test.start)} and {test.column} lt {_literal(test.end)}"
    choices = [f"({column} eq {_literal(text)})" for column, text in test.values]
    choices.append(f"(not ({test.or_without} ge ''))")
    return f"({' or '.join(choices)})"


def _literal(text: str) -> str:
    """The text as a string in an OData filter."""
    return "'" + text.replace("'", "''") + "'"


def _for_sdk(entity: Entity) -> dict[str, Any]:
    """The row as the SDK takes it, with times in UTC and large integers marked as Int64."""
    row: dict[str, Any] = {"PartitionKey": entity.partition, "RowKey": entity.row, **entity.values}
    for name, value in entity.values.items():
        if isinstance(value, datetime):
            row[name] = value.astimezone(UTC)
        elif isinstance(value, int) and not -(2**31) <= value < 2**31:
            row[name] = (value, "Edm.Int64")
    return row


def _decode(table: str, body: bytes, read: Callable[[Any], list[Entity]]) -> list[Entity]:
    """The rows that `read` finds in a reply's JSON. Raises StorageError if it cannot."""
    try:
        return read(json.loads(body))
    except (ValueError, LookupError, TypeError, AttributeError):
        raise StorageError(
            f"The reply for table {table} was not Table Storage's; "
            "check RECONCILER_STORAGE and any proxy in between."
        ) from None


def _entity(raw: dict[str, Any]) -> Entity:
    """A row from its JSON, with each value in its own type, and without storage's metadata."""
    partition, row, etag = raw.pop("PartitionKey"), raw.pop("RowKey"), raw.pop("odata.etag")
    values = {}
    for name, value in raw.items():
        if "odata." not in name and name != "Timestamp" and value is not None:
            reader = _READERS.get(raw.get(name + "@odata.type", ""))
            values[name] = reader(value) if reader else value
    return Entity(partition, row, values, etag)
