"""Decides what becomes of a live grant that no row declares."""

from datetime import datetime

from msgspec.structs import replace

from reconciler.core.planners.grants import writes
from reconciler.core.planners.grants.model import GrantCase
from reconciler.core.planners.grants.records import let_go
from reconciler.core.reasons import Reason, Status, explained
from reconciler.core.scopes.kinds import is_read_only, kind_of
from reconciler.core.state.backoff import MINUTE
from reconciler.core.state.changes import Order, Verdict, due_verdict
from reconciler.core.state.facts import NEVER
from reconciler.core.state.ledger import GrantRecord
from reconciler.core.state.listing import LiveGrant
from reconciler.core.text import when

# The types of principal that Undeclared may remove. Nobody notices that a pipeline or a managed
# identity has lost its access until it breaks.
_REMOVABLE_TYPES = ("User", "Group")


def decide_undeclared(
    case: GrantCase, live: LiveGrant, now: datetime
) -> tuple[Verdict | None, GrantRecord]:
    """The verdict on the grant, or None if it is ignored, and the record to keep.

    A removal is first announced, and is due once Grace has passed.
    """
    record, rules = case.record, case.rules
    if is_read_only(case.key):
        return _plain_assignment(case, live), let_go(record)
    if case.unreviewed:
        why = f"The review of row {case.unreviewed.rows[0]} is overdue, and Unreviewed is remove."
    elif record.owned_since:
        why = f"Row {record.row} no longer declares it."
    elif rules.undeclared == "remove" and live.principal_type in _REMOVABLE_TYPES:
        why = "No row declares it, and Undeclared is remove."
    else:
        status = explained(Reason.UNDECLARED, ends=live.end)
        reported = Verdict(case.key, case.scope, (), status, live.basis)
        return (None if rules.undeclared == "ignore" else reported), let_go(record)
    verdict = due_verdict(writes.removal(case, live, why, now))
    if record.announced and now >= record.announced + rules.grace:
        return verdict, record
    if rules.enforced:
        record = replace(record, announced=record.announced or now)
    due = removal_time(record.announced or now, case)
    how_soon = f"after {when(due)}" if rules.grace else "within minutes"
    what = f"{why} It will be removed {how_soon}." if rules.enforced else why
    status = explained(Reason.REMOVAL_ANNOUNCED, what)
    return verdict.with_status(status, look_again=max(due, now + MINUTE)), record


def _plain_assignment(case: GrantCase, live: LiveGrant) -> Verdict | None:
    """The verdict on an assignment that no row can declare, and that is never removed."""
    if case.rules.undeclared == "ignore" or not kind_of(case.key.scope).reports_plain:
        return None
    message = f"{Reason.PLAIN.cause} Unless it is meant to stay, remove it by hand."
    return Verdict(case.key, case.scope, (), Status(Reason.UNDECLARED, message), live.basis)


def removal_time(announced: datetime, case: GrantCase) -> datetime:
    """When an announced removal is made: after Grace, or at the approved end if that is sooner."""
    return min(announced + case.rules.grace, case.record.approved_until or NEVER)


def make_room(case: GrantCase, live: LiveGrant, successor: Verdict, now: datetime) -> Verdict:
    """The removal that is the first half of a swap between `active` and `rbac`."""
    why = f"It makes room for the {successor.key.type} grant of row {successor.rows[0]}."
    removal = writes.removal(case, live, why, now)
    return due_verdict(replace(removal, rows=successor.rows, order=Order.ASKED_REMOVAL))
