"""The guard for a principal who is both eligible and active for one role at one scope."""

from collections.abc import Iterator
from datetime import timedelta

from msgspec.structs import replace

from reconciler.core.guards.context import GuardContext, Verdicts
from reconciler.core.ids import Key
from reconciler.core.planners.grants.model import other_kind_of
from reconciler.core.planners.grants.writes import EXTEND
from reconciler.core.reasons import Reason, Status
from reconciler.core.state.backoff import LAG, MINUTE
from reconciler.core.state.changes import Change, Verdict

# A grant with less time left than this does not wait.
_LAST_MINUTES = timedelta(minutes=10)


def wait_for_other_kind(verdicts: Verdicts, context: GuardContext) -> Iterator[Verdict]:
    """Put off an update until Azure's lists show our write to the grant of the other kind.

    Should the update delete that grant, it can only be put back as it was last listed.
    """
    for key, verdict in verdicts.items():
        change = verdict.due
        if not change or change.action == "remove" or not change.basis:
            continue
        other = other_kind_of(key)
        is_urgent = change.deadline and change.deadline - context.now <= _LAST_MINUTES
        if not other or is_urgent or not _is_changing(other, change, verdicts, context):
            continue
        case = context.cases[key]
        refused_at = case.record.not_extended_at
        was_refused = refused_at and context.now < refused_at + LAG
        if change.steps[0] == EXTEND and not (was_refused or case.rewrites_do_harm):
            extension = replace(change, steps=(EXTEND,), can_wait=True, beside=None)
            yield replace(verdict, change=extension)
        else:
            what = f"{change.why} It waits for a change to the {other.type} grant of the same role."
            status = Status(Reason.WAITING, what)
            yield verdict.with_status(status, look_again=context.now + 4 * MINUTE)


def _is_changing(other: Key, change: Change, verdicts: Verdicts, context: GuardContext) -> bool:
    """Whether the other grant has just been written or missed, or is to be written first."""
    case, verdict = context.cases.get(other), verdicts.get(other)
    if case and case.is_unanswered:
        return True
    if case and case.last_write and context.now < case.last_write.at + LAG:
        return True
    # A short list may have left it out, and then nothing would put it back.
    if case and case.record.missing_since and context.now < case.record.missing_since + LAG:
        return True
    if verdict and verdict.due:
        return verdict.due.action == "remove" or verdict.due.turn < change.turn
    return verdict is not None and verdict.status.reason is Reason.IN_FLIGHT
