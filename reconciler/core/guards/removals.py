"""Guards on removals that no row asks for: a missing row is more often an accident than a wish."""

from collections.abc import Iterator
from datetime import timedelta
from itertools import chain

from reconciler.core.guards.context import GuardContext, Verdicts
from reconciler.core.guards.tokens import hold, removal_token
from reconciler.core.guards.unasked import is_unasked, unasked_removals
from reconciler.core.ids import Key, RowId
from reconciler.core.reasons import Reason, explained
from reconciler.core.state.backoff import MINUTE
from reconciler.core.state.changes import Verdict

# More unasked removals than this across the tenant are all held.
MOST_WAITING = 50
# These holds stay until they are approved, even when their cause has passed. Otherwise approving
# one shard's would lower the count and free the rest.
STICKY_HOLDS = (Reason.TABLE_EMPTY, Reason.PLACE_CHANGED, Reason.MASS_REMOVAL)
_PLACE_CHANGE_LASTS = timedelta(hours=24)


def block_while_rows_are_unknown(verdicts: Verdicts, context: GuardContext) -> Iterator[Verdict]:
    """Block unasked removals while the rows may declare more than can be read.

    A row with bounds blocks only within them.
    """
    snapshot = context.snapshot
    invalid = [row.id for row in snapshot.rows if row.id.table == "Scopes" and row.error]
    of_scopes = [f"row {row} is invalid" for row in (*invalid, *context.rules_by_scope.conflicts)]
    of_assignments = {
        **{f"the scope of row {row} cannot be read": [row] for row in snapshot.bounded_blocks},
        **context.declarations.blocks,
    }
    for verdict in unasked_removals(verdicts):
        in_reach = (
            why for why, rows in of_assignments.items() if _may_mean(rows, verdict.key, context)
        )
        if why := next(chain(snapshot.blocks, in_reach, of_scopes), ""):
            yield _blocked(verdict, context, why)


def _may_mean(rows: list[RowId], key: Key, context: GuardContext) -> bool:
    """Whether the grant is within the bounds of one of the rows, or is their partition's own."""
    owner = context.cases[key].record.row
    return any(
        (owner and owner.partition == row.partition)
        or context.bounds.may_include(row.partition, key)
        for row in rows
    )


def wait_for_replacement(verdicts: Verdicts, context: GuardContext) -> Iterator[Verdict]:
    """Block an unasked removal until the same row's or principal's new grant is live."""
    removals = unasked_removals(verdicts)
    if not removals:
        return
    # The rows whose grants are not live yet, by their own id and by their principal.
    awaited: dict[str | RowId, RowId] = {}
    for key, case in context.cases.items():
        declared = case.declared
        if declared and declared.state in ("present", "frozen") and not case.live:
            reason = verdicts[key].status.reason
            if reason is not Reason.UNTIL_PASSED:
                awaited.update((row, row) for row in declared.rows)
            if reason.state != "ended":
                awaited[key.principal] = declared.rows[0]
    for held in context.declarations.out_of_bounds.held.values():
        if held.claim.state == "present" and not held.is_in_force:
            awaited.update((row, row) for row in held.claim.rows)
    for verdict in removals:
        case = context.cases[verdict.key]
        row = awaited.get(verdict.key.principal) or awaited.get(case.record.row or "")
        if row and case.may_await_successor:
            yield _blocked(verdict, context, f"the grant of row {row} is not live yet")


def hold_when_table_is_empty(verdicts: Verdicts, context: GuardContext) -> Iterator[Verdict]:
    """Hold unasked removals if the whole `Assignments` table is empty, until they are approved."""
    what = "the whole Assignments table was empty."
    return _hold_all(
        verdicts, context, Reason.TABLE_EMPTY, context.snapshot.assignments_empty, what
    )


def has_place_just_changed(context: GuardContext) -> bool:
    """Whether the shard moved in the tree, or lost a `Scopes` row, in the last 24 hours."""
    changed_at = context.place_changed_at
    return changed_at is not None and context.now < changed_at + _PLACE_CHANGE_LASTS


def hold_when_place_changed(verdicts: Verdicts, context: GuardContext) -> Iterator[Verdict]:
    """Hold unasked removals in a shard that has just moved or lost a `Scopes` row."""
    has_changed = has_place_just_changed(context)
    what = "its scope had just moved in the tree or lost a Scopes row."
    return _hold_all(verdicts, context, Reason.PLACE_CHANGED, has_changed, what)


def hold_mass_removal(verdicts: Verdicts, context: GuardContext) -> Iterator[Verdict]:
    """Hold unasked removals when too many wait across the tenant."""
    total = count_unasked_removals(verdicts, context) + context.service.unasked_elsewhere
    count = f"{total:,}" if total > MOST_WAITING else f"over {MOST_WAITING}"
    what = f"{count} such removals waited across the tenant at once"
    what += f"; the limit is {MOST_WAITING}."
    return _hold_all(verdicts, context, Reason.MASS_REMOVAL, total > MOST_WAITING, what)


def wait_for_count(verdicts: Verdicts, context: GuardContext) -> Iterator[Verdict]:
    """Put off an unasked removal until all shards have been counted, however short Grace is."""
    counted_at = context.service.counted_at
    for verdict in unasked_removals(verdicts):
        announced = context.cases[verdict.key].record.announced
        if verdict.due and announced and (counted_at is None or counted_at <= announced):
            what = f"{verdict.status.message} It is removed once all shards have been counted."
            status = explained(Reason.REMOVAL_ANNOUNCED, what)
            yield verdict.with_status(status, look_again=context.now + MINUTE)


def count_unasked_removals(verdicts: Verdicts, context: GuardContext) -> int:
    """How many unasked removals wait in the shard's enforced scopes with no approval."""
    cases = (context.cases[key] for key, verdict in verdicts.items() if is_unasked(verdict))
    enforced = (case for case in cases if case.rules.enforced)
    return sum(not context.judge.approved_by(removal_token(c), c.key, ()) for c in enforced)


def _blocked(verdict: Verdict, context: GuardContext, why: str) -> Verdict:
    message = f"{context.cases[verdict.key].why_unasked}, but it is not removed while {why}."
    return verdict.with_status(explained(Reason.REMOVAL_BLOCKED, message))


def _hold_all(
    verdicts: Verdicts, context: GuardContext, reason: Reason, applies: bool, what: str
) -> Iterator[Verdict]:
    """Hold every unasked removal if the reason `applies`, and those that it held before."""
    for verdict in unasked_removals(verdicts):
        case = context.cases[verdict.key]
        if applies or case.record.held_for is reason:
            message = f"{case.why_unasked}, but {what}"
            yield hold(verdict, context, reason, message, [removal_token(case)], "unasked")
