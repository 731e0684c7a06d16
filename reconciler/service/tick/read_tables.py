"""Reads the edited tables and `Approvals`, and turns them into rows."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from reconciler.core.ids import RowId
from reconciler.core.scopes.arm import is_management_group
from reconciler.core.tables.columns import Cells
from reconciler.core.tables.delegations import delegation_rows
from reconciler.core.tables.snapshot import Approval, Row, revise
from reconciler.service.approval_dates import rightly_dated
from reconciler.service.runtime import Runtime
from reconciler.store.backend import Entity, Forbidden, NotSetUp, StorageError
from reconciler.store.edited import cells_of
from reconciler.store.names import APPROVALS, DELEGATIONS, EDITED_TABLES
from reconciler.store.snapshots import TableSnapshot, TickState

# From so many rows in `Assignments`, reading them all takes most of a command's time.
LARGE_FROM = 5000
OTHER_TABLES = tuple(table for table in (*EDITED_TABLES, APPROVALS) if table != "Assignments")


@dataclass
class TableScan:
    """One reading of the tables, as storage gave them."""

    # By table. One that could not be read whole is left out. `unreadable` says why, unless
    # it is `Delegations` and nothing is amiss without it.
    entities: dict[str, list[Entity]] = field(default_factory=dict)
    unreadable: dict[str, str] = field(default_factory=dict)

    @property
    def fingerprint(self) -> str:
        """A fingerprint of the rows' etags, which storage changes on every write."""
        hasher = hashlib.sha256(repr(sorted(self.unreadable.items())).encode())
        for table, entities in sorted(self.entities.items()):
            marks = "\n".join(f"{e.partition}/{e.row}/{e.etag}" for e in entities)
            hasher.update(f"{table}\n{marks}\n".encode(errors="replace"))
        return hasher.hexdigest()[:32]

    @property
    def is_large(self) -> bool:
        return len(self.entities.get("Assignments", ())) >= LARGE_FROM

    @property
    def others(self) -> "TableScan":
        """The same without the rows of `Assignments`."""
        entities = {name: rows for name, rows in self.entities.items() if name in OTHER_TABLES}
        return TableScan(entities, self.unreadable)

    def rows(self, before: TableSnapshot) -> tuple[Row, ...]:
        """The rows of the edited tables. An unreadable table keeps those that it had `before`.

        It empties the scan of those tables, so it can be called only once.
        """
        known = {row.id: row for row in before.rows}
        rows: list[Row] = []
        for table in EDITED_TABLES:
            if table not in self.entities:
                rows += (row for row in before.rows if row.id.table == table)
                continue
            # Each entity is let go as soon as it is read, so that a large table is not held twice.
            entities = self.entities.pop(table)[::-1]
            while entities:
                entity = entities.pop()
                row_id = RowId(table, entity.partition, entity.row)
                rows.append(revise(row_id, cells_of(entity), known.get(row_id)))
        return tuple(rows)

    def rows_as_if(self, rows: Mapping[RowId, Cells], before: TableSnapshot) -> tuple[Row, ...]:
        """The rows if these were the tables. `Delegations` keeps its own if it was not read."""
        kept = () if DELEGATIONS in self.entities else delegation_rows(before.rows)
        return rows_as_if({**{row.id: row.cells for row in kept}, **rows}, before)

    def approvals(
        self, runtime: Runtime, before: TableSnapshot, tick_state: TickState
    ) -> tuple[Approval, ...]:
        """The valid approvals, withdrawals and rejections. If unreadable, those of `before`."""
        found, now = self.entities.get(APPROVALS), runtime.clock()
        approvals = list(before.approvals)
        if found is not None:
            approvals = rightly_dated(runtime.store.approvals.in_rows(found), tick_state, now)
        return tuple(
            each for each in approvals if each.withdraws or each.rejects or each.valid_tokens(now)
        )


def read_tables(
    runtime: Runtime, tick_state: TickState, tables: Sequence[str] = ("Assignments", *OTHER_TABLES)
) -> TableScan:
    """Read the tables. One that cannot be read does not stop the others."""
    scan = TableScan()

    def read(table: str) -> None:
        try:
            scan.entities[table] = list(runtime.store.edited.scan(table))
        except StorageError as error:
            if table != DELEGATIONS or _is_trouble_with_delegations(error, runtime, tick_state):
                scan.unreadable[table] = str(error)

    runtime.side_by_side(read, tables)
    if runtime.is_service and DELEGATIONS in scan.unreadable and not tick_state.delegations:
        # With no earlier bounds to go by, every new row would count as unbounded.
        scan.entities.pop("Assignments", None)
        scan.unreadable.setdefault("Assignments", f"Its bounds in {DELEGATIONS} are not known.")
    return scan


def _is_trouble_with_delegations(
    error: StorageError, runtime: Runtime, tick_state: TickState
) -> bool:
    """Whether the error is worth telling. An installation need not have the table, or a role."""
    if isinstance(error, NotSetUp):
        return bool(tick_state.delegations)
    if isinstance(error, Forbidden):
        return bool(tick_state.delegations) and runtime.is_service
    return True


def rows_as_if(rows: Mapping[RowId, Cells], before: TableSnapshot) -> tuple[Row, ...]:
    """The rows as they would stand if these were the tables."""
    known = {row.id: row for row in before.rows}
    return tuple(revise(row_id, dict(rows[row_id]), known.get(row_id)) for row_id in sorted(rows))


def groups_in(rows: Sequence[Row]) -> tuple[str, ...]:
    """The management groups that the rows name, for which the tree must be read."""
    places = {row.place for row in rows}
    for row in delegation_rows(rows):
        places.update(scope.lower() for scope in row.values.get("within", ()))
    return tuple(sorted(filter(is_management_group, places)))
