"""What `restore` means for a grant that its rows no longer ask for.

Only those who may write `Editors` can mark an edit as a restore. A grant that goes is still a
removal that no row asks for, so every guard on those applies.
"""

from collections.abc import Mapping
from datetime import datetime, timedelta

from msgspec.structs import replace

from reconciler.core.ids import Key, RowId
from reconciler.core.planners.grants.declared import Declarations
from reconciler.core.planners.grants.model import DeclaredGrant, GrantCase
from reconciler.core.planners.grants.records import let_go
from reconciler.core.reasons import Reason, Status
from reconciler.core.state.changes import Verdict
from reconciler.core.state.ledger import GrantRecord, Ledger
from reconciler.core.state.listing import Listing
from reconciler.core.tables.editors import RowHistory

_WHY = "It was created for an edit that a restore has undone, so it is removed within minutes."


def take_out_undone(
    declarations: Declarations,
    listing: Listing,
    ledger: Ledger,
    histories: Mapping[str, RowHistory],
    now: datetime,
) -> dict[Key, DeclaredGrant]:
    """Take out, and return, the declarations that would shelter a grant from a restore.

    A row that is back at `ignore`, or at a Start to come, would leave alone what was created since.
    """
    undone = {}
    for key, declared in declarations.grants.items():
        start = declared.row.start
        is_early = declared.state == "present" and start is not None and start > now
        if key in listing.grants and (is_early or declared.state == "ignore"):
            record = ledger.record_of(key.text)
            if all(_was_created_since(record, row, histories) for row in declared.rows):
                undone[key] = declared
    for key in undone:
        del declarations.grants[key]
    return undone


def with_restored_rows(
    verdicts: Mapping[Key, Verdict], undone: Mapping[Key, DeclaredGrant]
) -> dict[Key, Verdict]:
    """The verdicts, with the rows that were taken out put back, to tell of the removal."""
    result = dict(verdicts)
    for key in undone.keys() & verdicts.keys():
        status = verdicts[key].status
        if status.reason is Reason.REMOVAL_ANNOUNCED:
            # Its usual cure is to add a row.
            status = Status(status.reason, _WHY)
        result[key] = verdicts[key].with_status(status, rows=undone[key].rows)
    return result


def after_restore(case: GrantCase, histories: Mapping[str, RowHistory]) -> GrantCase:
    """The case of a live grant with no row, as it stands if a restore took that row away.

    One that the service has created since the time restored to has no Grace, and one that it has
    adopted since is let go.
    """
    record = case.record
    if _was_created_since(record, record.row, histories):
        return replace(case, rules=replace(case.rules, grace=timedelta()))
    restored_to = _restored_to(record.row, histories)
    if not (restored_to and record.owned_since and record.owned_since > restored_to):
        return case
    if record.origin == "adopted":
        # An approved end stays in force, and no later row takes the grant over for nothing.
        return replace(
            case,
            record=replace(let_go(record), approved_until=record.approved_until),
            privilege=replace(case.privilege, is_legitimate=False),
        )
    return case


def _restored_to(row: RowId | None, histories: Mapping[str, RowHistory]) -> datetime | None:
    history = histories.get(row.key) if row else None
    return history.restored_to if history else None


def _was_created_since(
    record: GrantRecord, row: RowId | None, histories: Mapping[str, RowHistory]
) -> bool:
    """Whether the service created the grant after the time that the row was just restored to."""
    restored_to = _restored_to(row, histories)
    created_at = record.created_at if record.origin == "created" else None
    return bool(restored_to and created_at and created_at > restored_to)
