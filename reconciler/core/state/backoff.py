"""Keeps a write from being repeated: while Azure's lists lag behind it, and after it failed."""

from datetime import datetime, timedelta

from msgspec import structs

from reconciler.core.errors import NOT_APPLIED, Handling, Refusal, classify
from reconciler.core.ids import fingerprint
from reconciler.core.reasons import Reason, Status
from reconciler.core.scopes.kinds import kind_of
from reconciler.core.state.changes import Change, Intent, Verdict
from reconciler.core.state.ledger import Failure, Ledger, Write, WriteHistory
from reconciler.core.state.policy_cures import cure_for
from reconciler.core.text import when
from reconciler.core.waits import growing

# Lists can show the state before a write for ten minutes, even after they once showed the new.
LAG = timedelta(minutes=15)
# A write that the lists have not shown after this long counts as not applied.
SHOW_WITHIN = timedelta(hours=1)
MINUTE = timedelta(minutes=1)
# Reading again does no harm, so a failed read puts a write off for no longer than this.
_READ_AGAIN_WITHIN = timedelta(hours=1)


def accepted(history: WriteHistory, intent: Intent) -> WriteHistory:
    """The history after Azure accepted a write."""
    change = intent.change
    write = Write(
        at=intent.at,
        action=change.action,
        terms=change.terms,
        basis=change.basis,
        request_id=intent.request_id,
        outdates=change.outdates,
        condition=change.payload.get("condition", ""),
    )
    # The failure stays until the write shows, so that useless writes back off further each time.
    return structs.replace(history, write=write)


def refused(
    history: WriteHistory, change: Change, refusal: Refusal, now: datetime, *, was_sent: bool
) -> WriteHistory:
    """The history after Azure refused a write, or a read that had to come before it."""
    what = f"Azure refused to {change.action} it ({refusal})."
    if change.action == "remove" and refusal.code == "RoleAssignmentDoesNotExist":
        what += " PIM says that of a deleted principal too: restore it, or let the grant end."
    retry_after = timedelta(seconds=min(refusal.retry_after or 0, 3600))
    handling = classify(refusal)
    if cure := cure_for(refusal.rules, change.key.type):
        handling = handling._replace(cure=cure)
    if not was_sent:
        handling = handling._replace(longest_wait=min(handling.longest_wait, _READ_AGAIN_WITHIN))
    return _failed(history, change, handling, what, now, retry_after)


def forget_failures(ledger: Ledger) -> Ledger:
    """The ledger with no back-off in it, so that failed writes are tried again at once."""
    traces = {
        text: WriteHistory(history.write)
        for text, history in ledger.traces.items()
        if history.write
    }
    return structs.replace(ledger, traces=traces)


def apply_backoff(
    verdict: Verdict, history: WriteHistory, now: datetime
) -> tuple[Verdict, WriteHistory]:
    """The verdict, put off if an earlier write is in flight or failed, and the history to keep."""
    write, change = history.write, verdict.change
    if write:
        looks_unchanged = verdict.basis == write.basis
        is_lagging = looks_unchanged and now < write.at + _time_to_show(write)
        if is_lagging or _is_role_unlisted(change, write, now):
            return in_flight(verdict, write.at, now), history
        history = _check_last_write(history, write, change, now)
    failure = history.failure
    if change and failure and failure.attempt == _attempt_id(change):
        if now < failure.retry_at:
            verdict = verdict.with_status(failure.status, look_again=failure.retry_at)
    elif verdict.status.state in ("ok", "ended"):
        history = structs.replace(history, failure=None)
    return verdict, history


def in_flight(verdict: Verdict, sent: datetime, now: datetime) -> Verdict:
    """The verdict while a write that was sent does not show in Azure's lists yet."""
    status = Status(Reason.IN_FLIGHT, f"Sent at {when(sent)}; Azure does not show it yet.")
    wait = growing(now - sent, MINUTE, 5 * MINUTE)
    return verdict.with_status(status, change=None, next_write=None, look_again=now + wait)


def _check_last_write(
    history: WriteHistory, write: Write, change: Change | None, now: datetime
) -> WriteHistory:
    """The history once its write is no longer in flight. A write that did not help has failed."""
    if write.seen:
        return structs.replace(history, write=None) if now >= write.at + LAG else history
    if change and _repeats(change, write, now):
        what = f"Azure accepted request {write.request_id}, and still differs: {change.why}"
        history = _failed(history, change, NOT_APPLIED, what, now)
    else:
        history = WriteHistory()
    return structs.replace(history, write=structs.replace(write, seen=True))


def _time_to_show(write: Write) -> timedelta:
    """For how long after a write the lists may still show the state before it."""
    return LAG if write.seen else SHOW_WITHIN


def _is_role_unlisted(change: Change | None, write: Write, now: datetime) -> bool:
    """Whether a role only looks missing, as it can for a while after it was edited."""
    would_create = change is not None and (change.key.type, change.action) == ("role", "create")
    return would_create and write.action == "update" and now < write.at + LAG


def _repeats(change: Change, write: Write, now: datetime) -> bool:
    """Whether the change asks again for what the write should have done."""
    # After a long silence, the next renewal looks just like the last.
    recent = change.basis == write.basis or now < write.at + SHOW_WITHIN / 2
    return (change.action, change.terms) == (write.action, write.terms) and recent


def _attempt_id(change: Change) -> str:
    """A fingerprint of what a change tries to do.

    An edit to the row, the grant's lapse or a cut to its end changes it, and so ends the back-off.
    """
    texts = {name: change.payload.get(name) for name in ("justification", "ticket")}
    action = f"restore from {change.deadline}" if change.restores else change.action
    return fingerprint(action, change.terms, bool(change.basis), texts)


def _failed(
    history: WriteHistory,
    change: Change,
    handling: Handling,
    what: str,
    now: datetime,
    retry_after: timedelta = timedelta(),
) -> WriteHistory:
    """The history with one more failure, which says when to try again."""
    attempt, last = _attempt_id(change), history.failure
    if last and last.attempt != attempt:
        last = None
    attempts, not_applied = (last.attempts + 1, last.not_applied) if last else (1, 0)
    if handling is NOT_APPLIED:
        # The refusals before an accepted write are over, so they must not lengthen this wait.
        attempts = not_applied = not_applied + 1
    wait = handling.wait(attempts)
    # Try more often as the end of access nears. A grant that has outlived its end is in no hurry.
    if change.deadline and now < change.deadline + LAG:
        left = change.deadline - now
        wait = min(wait, max(left / 2, 5 * MINUTE), max(left, MINUTE))
    retry_at = now + max(wait, retry_after)
    cure = handling.cure or kind_of(change.scope).cure(handling.reason)
    status = Status(handling.reason, f"{what} {cure}")
    if attempts <= handling.quiet_attempts:
        status = Status(Reason.WAITING, what)
    message = f"{status.message} Next try: {when(retry_at)}."
    if change.action == "renew" and change.deadline and change.deadline > now:
        message += f" If none works, access ends {when(change.deadline)} and is then granted anew."
    failure = Failure(attempt, attempts, retry_at, Status(status.reason, message), not_applied)
    return structs.replace(history, failure=failure)
