"""Takes back one edit of one row, as the audit trail has it."""

from datetime import datetime, timedelta

from reconciler.core.problems import Problem
from reconciler.core.state.audit import AuditEntry
from reconciler.operations.errors import ChangedRow, RowsChanged
from reconciler.operations.everyday.current_rows import ASSIGNMENTS, CurrentRows
from reconciler.operations.everyday.proposal import Proposal, edits_for, propose
from reconciler.operations.everyday.row_checks import check_cells, check_partition
from reconciler.service.runtime import Runtime
from reconciler.store.audit import is_clipped

# An edit is dated by the tick that found it, and a pass may act on it in that same instant.
_JUST_BEFORE = timedelta(seconds=1)


def find_edit(runtime: Runtime, at: datetime, entry_id: str) -> AuditEntry | None:
    """The change to a row that has this id, and this time in UTC."""
    return runtime.store.audit.row_change(at, entry_id)


def still_standing(runtime: Runtime, edits: list[AuditEntry]) -> list[AuditEntry]:
    """The edits whose rows are now as they left them."""
    current = CurrentRows(runtime)
    # One at a time, as asking for many may read whole partitions.
    stored = runtime.side_by_side(lambda edit: current.afresh(edit.rows).get(edit.rows[0]), edits)
    return [edit for edit, cells in zip(edits, stored, strict=True) if cells == edit.after]


def prepare_undo(runtime: Runtime, edit: AuditEntry) -> Proposal:
    """The row as it was before the edit. Raises RowsChanged if it has been edited again.

    As after `restore`, a grant that was made for the edit goes at once, and an adopted one stays.
    """
    (row,), current = edit.rows, CurrentRows(runtime)
    if is_clipped(edit.before) or is_clipped(edit.after):
        raise Problem(
            f"Row {row} was too large for the history to keep whole; "
            "`pim-reconciler export --at` has it as it was."
        )
    stored = current.afresh([row])
    if stored.get(row) != edit.after:
        raise RowsChanged([ChangedRow(row, edit.after, stored.get(row), edit.before)])
    if edit.before is not None:
        # An invalid row would leave the very version in force that is to be undone.
        check_cells(row.table, edit.before)
        check_partition(row, edit.before)
    edits = edits_for({row: edit.before}, stored)
    if row.table == ASSIGNMENTS:
        edits.restores = edit.at - _JUST_BEFORE
    return propose(runtime, current, edits, [], None)
