"""Sends a plan's changes to Azure, one by one and in order, for as long as that is safe."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from itertools import chain

from msgspec import structs

from reconciler.core.errors import TIMED_OUT, classify
from reconciler.core.ids import Key
from reconciler.core.planners.grants.twins import one_by_one
from reconciler.core.planners.grants.writes import RENEW
from reconciler.core.scopes.labels import scope_label
from reconciler.core.state.changes import Change, Intent, Outcome
from reconciler.core.state.facts import Need
from reconciler.service.reconcile.budget import Budget
from reconciler.service.reconcile.journal import Attempt, Journal
from reconciler.service.runtime import Runtime
from reconciler.store.backend import Lease, StorageError

_RECORD_EVERY = 100
# So many writes in a row with no clear answer mean an outage: the rest wait for the next pass.
_MOST_UNANSWERED = 5
# The longest wait for a throttled write, and the wait if Azure names none.
_THROTTLED_SECONDS = 5


class Applier:
    """Makes the writes of one pass, each through the journal."""

    def __init__(self, runtime: Runtime, journal: Journal, lease: Lease, budget: Budget) -> None:
        self._runtime, self._journal, self._lease = runtime, journal, lease
        self._budget = budget
        self._unanswered = 0
        self._has_waited = False
        self._unrecorded: list[Attempt] = []
        self._made: set[Key] = set()
        self.tried: set[Key] = set()
        # Once set, this pass makes no more writes.
        self.stopped = False
        # Once set, no grant should wait for its policy in this pass.
        self.policies_hang = False

    def untried(self, changes: Sequence[Change]) -> list[Change]:
        """The changes that this pass can still make."""
        left = [change for change in changes if change.key not in self.tried]
        possible = self._made | {change.key for change in left}
        return [change for change in left if not change.after or change.after in possible]

    def apply(
        self, changes: Sequence[Change], names: Mapping[str, str], until: datetime
    ) -> list[Need]:
        """Make and record changes until that moment, and return the facts that this outdated."""
        try:
            outdated = self._apply(changes, names, until)
        except (StorageError, KeyboardInterrupt):
            # Azure keeps no trace of a refusal, so what is known is saved if it can be.
            self._record()
            raise
        self._record()
        return outdated

    def _apply(
        self, changes: Sequence[Change], names: Mapping[str, str], until: datetime
    ) -> list[Need]:
        outdated: list[Need] = []
        for change in chain.from_iterable(map(one_by_one, changes)):
            if change.after and change.after not in self._made:
                continue
            is_half_done = change.after or change.key in self.tried
            if self._runtime.clock() >= until and not is_half_done:
                break
            if outcome := self._make_despite_throttling(change, names):
                if outcome.result == "accepted":
                    self._made.add(change.key)
                outdated += _outdated_by(change, outcome)
                if change.key.type == "policy" and _has_timed_out(outcome):
                    self.policies_hang = True
                    return [*outdated, *_policies_written_by(changes)]
            if self.stopped:
                break
            # Twins share the row of their intent, so one is recorded before the next begins.
            if change.partial or len(self._unrecorded) >= _RECORD_EVERY:
                self._record()
        return outdated

    def _make_despite_throttling(self, change: Change, names: Mapping[str, str]) -> Outcome | None:
        """Make the change. Once in a pass, wait a few seconds if it is throttled, and try again.

        The lists may have used up Azure's allowance, and would do so again in the next pass.
        """
        outcome = self._make(change, names)
        wait = _wait_after(outcome) if outcome else None
        if wait is None or self._has_waited:
            return outcome
        self._record()
        self._runtime.sleep(wait)
        self._has_waited, self.stopped = True, False
        return self._make(change, names) or outcome

    def _make(self, change: Change, names: Mapping[str, str]) -> Outcome | None:
        """Try the change's steps until one is not refused. Returns None if none was begun."""
        sent: list[Attempt] = []
        for step in change.steps:
            if sent and not _should_try(step, sent[-1].outcome):
                break
            self.stopped = self.stopped or not self._may_write()
            if self.stopped:
                break
            self.tried.add(change.key)
            intent = self._intent(change, step, names)
            if not self._journal.begin(intent):
                break
            sent.append(Attempt(intent, self._send(intent)))
        if not sent:
            return None
        decisive = sent[-1]
        if decisive.intent.step == RENEW and decisive.outcome.result == "refused":
            # AdminRenew was only a fallback. The first answer, "it exists", says what to do.
            decisive = sent[0]
        for attempt in sent:
            outcome = structs.replace(attempt.outcome, superseded=attempt is not decisive)
            self._unrecorded.append(Attempt(attempt.intent, outcome))
        return decisive.outcome

    def _may_write(self) -> bool:
        in_time = not self._budget.is_spent()
        return in_time and not self._runtime.store.service.is_paused() and self._lease.held()

    def _send(self, intent: Intent) -> Outcome:
        # Storing the intent may have taken longer than the lease lasts.
        if not self._lease.held():
            self.stopped = True
            return Outcome("unsent")
        outcome = self._runtime.azure.send(intent)
        self._unanswered = self._unanswered + 1 if outcome.result == "unknown" else 0
        throttled = outcome.refusal is not None and outcome.refusal.status == 429
        self.stopped = throttled or self._unanswered >= _MOST_UNANSWERED
        return outcome

    def _intent(self, change: Change, step: str, names: Mapping[str, str]) -> Intent:
        runtime, key = self._runtime, change.key
        subject_names = {
            "scope": scope_label(change.scope, names),
            "role": names.get(key.role, ""),
            "principal": names.get(key.principal, ""),
        }
        return Intent(
            request_id=runtime.new_id(),
            step=step,
            at=runtime.clock(),
            change=change,
            actor=runtime.actor,
            names=subject_names,
        )

    def _record(self) -> None:
        attempts, self._unrecorded = self._unrecorded, []
        self._journal.record(attempts)


def _should_try(step: str, last: Outcome) -> bool:
    """Whether to go on to this step, given the outcome of the one before."""
    if last.result != "refused" or last.refusal is None:
        return False
    if step == RENEW:
        return last.refusal.code.lower() == "roleassignmentexists"
    return classify(last.refusal).try_next_step


def _wait_after(outcome: Outcome) -> float | None:
    """The seconds after which a throttled write can be sent again, if they are few."""
    refusal = outcome.refusal
    if not refusal or refusal.status != 429 or outcome.result == "unknown":
        return None
    wait = refusal.retry_after or _THROTTLED_SECONDS
    return wait if wait <= _THROTTLED_SECONDS else None


def _has_timed_out(outcome: Outcome) -> bool:
    return outcome.refusal is not None and outcome.refusal.code == TIMED_OUT


def _policies_written_by(changes: Sequence[Change]) -> list[Need]:
    return [each.outdates for each in changes if each.key.type == "policy" and each.outdates]


def _outdated_by(change: Change, outcome: Outcome) -> list[Need]:
    """The facts to read again after this write."""
    own = [change.outdates] if change.outdates else []
    if outcome.result == "refused":
        return [*own, Need("scope", (change.key.scope,))]
    # A grant's write leaves the policy as it was.
    return [] if change.key.principal else own
