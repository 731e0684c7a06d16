"""The tables that people edit. Only commands write to them, never the service."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import datetime

from reconciler.core.ids import RowId
from reconciler.core.tables.cells import cell_text
from reconciler.core.tables.columns import Cells, fold
from reconciler.store.backend import (
    ConditionalWrite,
    Conflict,
    Entity,
    Forbidden,
    NotSetUp,
    Tables,
    WrittenSince,
)
from reconciler.store.names import EDITED_TABLES
from reconciler.store.optional import skipping_if_optional

# Up to this many calls are quicker than one read of all that they pick from.
_FEW = 10
# Or this many, if the only other way is to read every partition between theirs.
_FEW_IF_SCATTERED = 100
_HIDDEN = "https://(hidden: it may be a secret)"


class Edited:
    """Reads and writes the rows of the edited tables."""

    def __init__(self, tables: Tables) -> None:
        self._tables = tables

    def scan(self, table: str, partition: str | None = None) -> Iterator[Entity]:
        """The rows of one table, as storage has them."""
        return self._tables.scan(table, partition)

    def rows(
        self, tables: Iterable[str] | None = None, partition: str | None = None
    ) -> dict[RowId, dict[str, str]]:
        """The cells of each row, as text. With no `tables`, of all that the installation has."""
        if tables is None:
            found: dict[RowId, dict[str, str]] = {}
            for table in EDITED_TABLES:
                with skipping_if_optional(table):
                    found |= self.rows([table], partition)
            return found
        return {
            RowId(table, entity.partition, entity.row): cells_of(entity)
            for table in tables
            for entity in self.scan(table, partition)
        }

    def written_since(self, table: str, moment: datetime) -> Iterator[Entity]:
        """The rows that were added or changed from that time on, by anybody. Storage finds them."""
        return self._tables.scan(table, where=[WrittenSince(moment)])

    def has_rows(self, table: str) -> bool:
        return next(self._tables.scan(table, page_size=1), None) is not None

    def exists(self, table: str) -> bool:
        """Whether the table is there. One that is closed to the caller is taken to be."""
        try:
            with suppress(Forbidden):
                next(self.scan(table), None)
        except NotSetUp:
            return False
        return True

    def get(self, row: RowId) -> dict[str, str]:
        """The cells of one row, or none if there is no such row."""
        entity = self._tables.get(row.table, row.partition, row.row)
        return cells_of(entity) if entity else {}

    def entities(self, rows: Iterable[RowId]) -> dict[RowId, Entity]:
        """Those of the rows that exist, as storage has them now."""
        found = {}
        for table, ids in by_table(rows).items():
            wanted = set(ids)
            for entity in self._read_at_least(table, ids):
                if (row := RowId(table, entity.partition, entity.row)) in wanted:
                    found[row] = entity
        return found

    def _read_at_least(self, table: str, rows: list[RowId]) -> Iterator[Entity]:
        partitions = sorted({row.partition for row in rows})
        if len(rows) <= (_FEW if len(partitions) <= _FEW else _FEW_IF_SCATTERED):
            yield from filter(None, (self._tables.get(table, r.partition, r.row) for r in rows))
        elif len(partitions) <= _FEW:
            for partition in partitions:
                yield from self.scan(table, partition)
        else:
            yield from self._tables.scan(table, between=(partitions[0], partitions[-1]))

    def write_if_unchanged(
        self, rows: Mapping[RowId, Cells | None], etags: Mapping[RowId, str]
    ) -> set[RowId]:
        """Store the rows, or delete those that are None, and return those that were not written.

        Each must still have its etag, or not exist if it has none. A row that does not stops it.
        """
        unwritten = set(rows)
        for table, ids in by_table(rows).items():
            writes = [ConditionalWrite(i.partition, i.row, rows[i], etags.get(i, "")) for i in ids]
            unmade = self._tables.write_if_unchanged(table, writes)
            unwritten.difference_update(ids)
            if unmade:
                return unwritten | {RowId(table, write.partition, write.row) for write in unmade}
        return unwritten

    def put(self, rows: Mapping[RowId, Cells]) -> None:
        """Add or replace whole rows, in batches."""
        for table, ids in by_table(rows).items():
            self._tables.put_many(table, (Entity(i.partition, i.row, rows[i]) for i in ids))

    def check_writable(self, table: str, unused_key: str) -> None:
        """Raise StorageError unless rows may be written. It updates a row that is not there."""
        with suppress(Conflict):
            self._tables.put(table, Entity(unused_key, unused_key, {}, etag="*"))

    def delete(self, rows: Iterable[RowId]) -> None:
        for table, ids in by_table(rows).items():
            self._tables.delete_many(table, ((i.partition, i.row) for i in ids))


def cells_of(entity: Entity) -> dict[str, str]:
    """The cells that are not blank, as text."""
    return {
        name: _storable(name, text)
        for name, value in entity.values.items()
        if (text := cell_text(value))
    }


def with_hidden_cells(cells: Cells, stored: Entity) -> Cells:
    """The cells to write over a stored row, with its own text wherever `cells_of` hid that."""
    if _HIDDEN not in cells.values():
        return cells
    texts = {fold(name): cell_text(value) for name, value in stored.values.items()}
    hidden = {name: text for name, text in texts.items() if _storable(name, text) == _HIDDEN}
    return {
        name: hidden.get(fold(name), text) if text == _HIDDEN else text
        for name, text in cells.items()
    }


def by_table(rows: Iterable[RowId]) -> dict[str, list[RowId]]:
    grouped = defaultdict(list)
    for row in rows:
        grouped[row.table].append(row)
    return grouped


def _storable(name: str, text: str) -> str:
    """The cell's text, made safe to copy into snapshots, statuses and the audit trail."""
    # A webhook's URL pasted in place of its name is a secret, and must be copied nowhere.
    if "://" in text and (fold(name) == "channel" or "&sig=" in text):
        return _HIDDEN
    return text if text.isascii() else text.encode(errors="replace").decode()
