"""Collects the planners' verdicts for one shard, before any guard has seen them."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from functools import cached_property

from msgspec.structs import replace

from reconciler.core.guards import hand_made
from reconciler.core.guards.approval import privilege_of
from reconciler.core.guards.context import GuardContext, ServiceContext
from reconciler.core.guards.hands_off import infrastructure
from reconciler.core.guards.privileges import PrivilegeTracker
from reconciler.core.ids import Key
from reconciler.core.planners.grants import records
from reconciler.core.planners.grants.approved_end import removal_at_approved_end, with_approved_end
from reconciler.core.planners.grants.caveats import Caveats
from reconciler.core.planners.grants.declared import Declarations
from reconciler.core.planners.grants.model import GrantCase, counterpart_of, other_kind_of
from reconciler.core.planners.grants.planner import GrantPlanner
from reconciler.core.planners.grants.undeclared import decide_undeclared, make_room
from reconciler.core.planners.grants.undone import after_restore
from reconciler.core.scopes.kinds import is_read_only, kind_of, shard_of
from reconciler.core.state.backoff import apply_backoff, in_flight
from reconciler.core.state.changes import Intent, Verdict, decide_all
from reconciler.core.state.ledger import NO_HISTORY, Ledger, WriteHistory
from reconciler.core.state.listing import Listing
from reconciler.core.state.privileges import NO_PRIVILEGE
from reconciler.core.tables.editors import RowHistory
from reconciler.core.tables.rules import RulesByScope


class Draft:
    """A plan in the making. Each verdict is checked against earlier writes as it is added."""

    def __init__(
        self, listing: Listing, ledger: Ledger, open_intents: Sequence[Intent], now: datetime
    ) -> None:
        self._listing = listing
        self._ledger = ledger
        self._now = now
        self.open_intents = {intent.change.key: intent for intent in open_intents}
        self.verdicts: dict[Key, Verdict] = {}
        self.cases: dict[Key, GrantCase] = {}
        # The hand-made grants that rows would keep, with those rows. In `cases` they have none.
        self.claims: dict[Key, GrantCase] = {}
        # From the grant that a swap makes to the one that it removes.
        self.swaps: dict[Key, Key] = {}
        # The write histories to keep, by `Key.text`.
        self.histories: dict[str, WriteHistory] = {}

    def add(self, verdict: Verdict, *, is_current: bool = True) -> None:
        """Add a verdict, putting its change off if a write is in flight or has just failed.

        One that is not current rests on an old reading or none, and cannot tell how a write went.
        """
        text, verdict = verdict.key.text, self._with_first_write_warning(verdict)
        history = self._ledger.traces.get(text)
        if intent := self.open_intents.get(verdict.key):
            verdict = in_flight(verdict, intent.at, self._now)
            # An outage must not look like progress each time that it is tried again.
            if history and history.failure and history.failure.status.state == "failed":
                verdict = verdict.with_status(history.failure.status)
        elif history and history.write and not history.write.seen and not is_current:
            verdict = in_flight(verdict, history.write.at, self._now)
        elif history:
            verdict, history = apply_backoff(verdict, history, self._now)
        if history:
            self.histories[text] = history
        self.verdicts[verdict.key] = verdict

    def _with_first_write_warning(self, verdict: Verdict) -> Verdict:
        change = verdict.change
        warning = kind_of(verdict.scope).first_write_warning if change else ""
        if not (change and warning) or self._has_used_pim:
            return verdict
        return replace(verdict, change=replace(change, warnings=(*change.warnings, warning)))

    @cached_property
    def _has_used_pim(self) -> bool:
        """Whether the shard is known to have had a grant of PIM's."""
        is_listed = any(key.type != "rbac" for key in self._listing.grants)
        return is_listed or any(record.had for record in self._ledger.records.values())

    def gather_cases(self, declarations: Declarations, rules_by_scope: RulesByScope) -> None:
        """Make a case, with its stored record, for each declared, live or remembered grant."""
        listing, ledger = self._listing, self._ledger
        remembered = map(Key.from_text, {*ledger.records, *ledger.privileges})
        listed = filter(_matters_without_a_row, listing.grants)
        keys = {*declarations.grants, *declarations.unreviewed, *listed, *remembered}
        for key in sorted(keys):
            declared, live, text = declarations.grants.get(key), listing.grants.get(key), key.text
            other_kind, intent = other_kind_of(key), self.open_intents.get(key)
            self.cases[key] = GrantCase(
                key=key,
                # The key's scope is in lower case, so it is the last choice.
                scope=(declared or live or key).scope,
                rules=rules_by_scope.at(key.scope),
                declared=declared,
                unreviewed=declarations.unreviewed.get(key),
                live=live,
                record=ledger.record_of(text),
                last_write=ledger.traces.get(text, NO_HISTORY).write,
                beside=listing.grants.get(other_kind) if other_kind else None,
                unanswered_at=intent.at if intent else None,
            )

    def track_records(self, context: GuardContext) -> None:
        """Bring each case's record up to date."""
        for key, case in self.cases.items():
            # Only for a grant that is gone does it matter, and a failed read must not decide it.
            is_privileged = False
            if case.record.had and not case.live:
                stored = self._ledger.privileges.get(key.text, NO_PRIVILEGE)
                is_known = key.role in context.roles
                is_privileged = stored.needs_approval or bool(
                    is_known and privilege_of(key, context)
                )
            record = records.track(case, self._now, is_privileged=is_privileged)
            self.cases[key] = replace(case, record=record)

    def track_privileges(self, context: GuardContext) -> PrivilegeTracker:
        """Give each case its approval, and take their rows from hand-made grants."""
        unanswered = {
            key for key, each in self.open_intents.items() if each.change.action != "remove"
        }
        tracker = PrivilegeTracker(context, self._ledger, unanswered)
        for case in list(decide_all(tracker.track, self.cases.values())):
            if hand_made.is_claimed(case, context):
                self.claims[case.key] = case
                stored = self._ledger.records.get(case.key.text, case.record)
                case = hand_made.without_row(case, stored, context)
            self.cases[case.key] = case
        return tracker

    def add_declared_grants(
        self, planner: GrantPlanner, declarations: Declarations, caveats: Caveats
    ) -> None:
        """Add a verdict on each declared grant, and note which of them are swaps."""

        def decide(key: Key) -> Verdict:
            case, declared = self.cases[key], declarations.grants[key]
            removal = removal_at_approved_end(case, self._now)
            return removal or caveats.add_to(planner.decide(case, declared), case, declared)

        keys = [key for key, case in self.cases.items() if case.declared]
        for verdict in decide_all(decide, keys):
            self.add(verdict)
            old = verdict.change.after if verdict.change else None
            if old and old == counterpart_of(verdict.key) and old not in declarations.grants:
                self.swaps[verdict.key] = old

    def note_restores(self, histories: Mapping[str, RowHistory]) -> None:
        """Bring up to date the cases of the live grants whose rows a restore has taken away."""
        for key, case in self.cases.items():
            if case.live and not (case.declared or case.unreviewed or key in self.swaps.values()):
                self.cases[key] = after_restore(case, histories)

    def add_undeclared_grants(self, service: ServiceContext) -> None:
        """Add a verdict on each live grant that no row declares, unless it is to be ignored."""
        successors = {old: new for new, old in self.swaps.items()}
        for key, case in self.cases.items():
            if case.declared or not case.live:
                continue
            new = successors.get(key)
            if removal := removal_at_approved_end(case, self._now):
                # It goes whether or not the other half of a swap is approved.
                self.add(removal)
                if new:
                    del self.swaps[new]
            elif new and (case.may_await_successor or self.cases[new].approved_by):
                self.add(make_room(case, case.live, self.verdicts[new], self._now))
            elif not infrastructure(key, self._listing, service):
                verdict, record = decide_undeclared(case, case.live, self._now)
                self.cases[key] = replace(case, record=record)
                if verdict:
                    self.add(with_approved_end(verdict, case))


def _matters_without_a_row(key: Key) -> bool:
    """Whether a live grant is reported, or counts as a holder of the role that must keep one."""
    if not is_read_only(key):
        return True
    kind = kind_of(key.scope)
    kept = kind.role_to_keep(shard_of(key.scope))
    return kind.reports_plain or (kept is not None and key.role == kept.id)
