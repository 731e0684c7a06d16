"""Decides what one declared grant needs. Guards decide afterwards whether it may have it.

| the row says        | Azure has                             | so                         |
|---------------------|---------------------------------------|----------------------------|
| present             | nothing, and never had                | create                     |
| present             | nothing, since its end                | renew, as a new assignment |
| present             | nothing, before its end               | create (it was revoked)    |
| present             | less than it had, by another's hand   | update (it was revoked)    |
| present             | another condition, or too late an end | update in place            |
| present             | an old request, or an end that nears  | renew                      |
| Start has not come  | anything                              | wait                       |
| absent, or is over  | the grant                             | remove                     |

An update may delete the same principal's grant of the other kind. Beside one, a grant is updated
only to narrow it, to restore it or to keep it from lapsing, and is otherwise extended. If
Azure refuses an early extension, the row stays `ok` and waits for the last 14 days. A permanent
grant is not renewed there, and dropping a Condition waits for an extension.
"""

from collections import defaultdict
from collections.abc import Callable
from datetime import datetime, timedelta

from msgspec import structs

from reconciler.core.ids import Key
from reconciler.core.planners.grants import cuts, terms, writes
from reconciler.core.planners.grants.model import DeclaredGrant, GrantCase, counterpart_of
from reconciler.core.planners.grants.records import end_of_approval, has_lapsed, is_over
from reconciler.core.planners.grants.terms import TermLimit, outlasts
from reconciler.core.reasons import Reason, Status, explained
from reconciler.core.scopes.kinds import is_read_only, shard_of
from reconciler.core.scopes.paths import contains
from reconciler.core.state.backoff import LAG, MINUTE
from reconciler.core.state.changes import Change, Verdict, due_verdict
from reconciler.core.state.facts import CannotPlan, KnownFacts, NoPolicyYet
from reconciler.core.state.listing import Activation, Listing, LiveGrant
from reconciler.core.state.policy_cures import ASSIGNER_MFA
from reconciler.core.text import PERMANENT, span, when

_CONDITION_DIFFERS = "Its condition differs."
# Where PIM shows no policy for this long, the grant is made for a short term, and PIM judges it.
_WAIT_FOR_POLICY = timedelta(minutes=3)
_TERM_WITHOUT_POLICY = timedelta(days=30)


class GrantPlanner:
    """Decides on the declared grants of one shard. `limit_of` gives a grant's longest term."""

    def __init__(
        self, listing: Listing, facts: KnownFacts, limit_of: Callable[[Key], TermLimit]
    ) -> None:
        self._listing = listing
        self._facts = facts
        self._limit_of = limit_of
        self._now = facts.now
        self._activations: dict[str, list[Activation]] = defaultdict(list)
        for activation in listing.activations:
            self._activations[activation.key.role].append(activation)

    def decide(self, case: GrantCase, declared: DeclaredGrant) -> Verdict:
        """The verdict on one declared grant, as in the table above."""
        try:
            return self._decide(case, declared)
        except CannotPlan as error:
            return _verdict(case, error.status)

    def _decide(self, case: GrantCase, declared: DeclaredGrant) -> Verdict:
        row, live, now = declared.row, case.live, self._now
        if live and (end := end_of_approval(case)):
            what = f"It was approved until {when(end)}."
            if not case.rules.enforced:
                what += " The row would keep it for longer, and its scope is not enforced."
                return _verdict(case, explained(Reason.OBSERVED, what))
            return _verdict(case, Status(Reason.IN_SYNC, what, end), next_write=end)
        if declared.state in ("ignore", "frozen"):
            return _verdict(case, Status(Reason.IGNORED, "Left alone."))
        if not live and self._may_be_listed(case.key):
            what = "Azure lists an assignment here, and does not say yet what kind it is."
            return _verdict(case, Status(Reason.WAITING, what), look_again=now + 5 * MINUTE)
        if declared.state == "absent":
            if live and is_read_only(case.key):
                return _verdict(case, explained(Reason.PLAIN))
            if live:
                why = f"Row {declared.rows[0]} is absent."
                return due_verdict(writes.removal(case, live, why, now))
            return _verdict(
                case, Status(Reason.IN_SYNC, f"Absent, as row {declared.rows[0]} says.")
            )
        if row.until and is_over(declared, now):
            what = f"Until passed at {when(row.until)}."
            if live and terms.stays_past(live, row.until, now):
                return due_verdict(writes.removal(case, live, what, now))
            return _verdict(case, explained(Reason.UNTIL_PASSED, what))
        if row.start and row.start > now:
            early = " Azure has it already; it is left as it is until then." if live else ""
            status = Status(Reason.NOT_STARTED, f"Starts at {when(row.start)}.{early}")
            return _verdict(case, status, next_write=row.start)
        if row.until and row.until < now + case.timings.shortest_term and case.key.type != "rbac":
            return _verdict(case, Status(Reason.WAITING, f"Ends at {when(row.until)}."))
        return self._keep(case, declared, live) if live else self._create(case, declared)

    def _may_be_listed(self, key: Key) -> bool:
        """Whether Azure lists an assignment of unclear type that could be this grant."""
        return key.type != "eligible" and key.with_type("rbac") in self._listing.unclear

    def _create(self, case: GrantCase, declared: DeclaredGrant) -> Verdict:
        """The verdict on a grant that should be live and is not."""
        key, record, now = case.key, case.record, self._now
        if record.had and not record.missing_since and not has_lapsed(record, now):
            status = Status(Reason.IN_FLIGHT, "Azure's lists have not caught up with our write.")
            return _verdict(case, status, look_again=now + LAG / 3)
        is_below_shard = key.scope != shard_of(key.scope)
        # Only the scope tells a grant that was revoked from one that went with it.
        has_vanished = record.had and not has_lapsed(record, now)
        if is_below_shard and self._facts.is_gone(
            key.scope, record.missing_since, wait=has_vanished
        ):
            return _verdict(case, explained(Reason.SCOPE_GONE, f"{case.scope} does not exist."))
        counterpart, as_active = counterpart_of(key), key.with_type("active")
        if counterpart and counterpart in self._listing.grants and is_read_only(counterpart):
            what = (
                "The principal has it as a plain assignment, and PIM grants it once that is gone."
            )
            return _verdict(case, explained(Reason.PLAIN, what))
        if counterpart and any(a.key == as_active for a in self._activations[key.role]):
            what = "An activation of the same role is in the way; it is granted when that ends."
            return _verdict(case, Status(Reason.WAITING, what))
        change = writes.creation(case, declared, self._first_limit(key), now)
        if counterpart in self._listing.grants:
            change = structs.replace(change, after=counterpart)
        return due_verdict(change)

    def _keep(self, case: GrantCase, declared: DeclaredGrant, live: LiveGrant) -> Verdict:
        """The verdict on a grant that should be live and is: update, renew or leave it."""
        row, now = declared.row, self._now
        if (cut := case.record.cut) and cuts.would_undo(row, cut):
            limit, why = self._limit(case.key), cuts.in_words(cut)
            change = writes.update(case, declared, live, limit, why, now)
            return due_verdict(structs.replace(change, restores=True))
        narrowing = self._why_narrow(declared, live)
        if why := narrowing or self._why_widen(declared, live):
            at_risk = self._at_risk_from_update(case)
            if at_risk and not narrowing and not _starts_later(live, now):
                return self._widen_by_extension(case, declared, live, why, at_risk)
            return due_verdict(writes.update(case, declared, live, self._limit(case.key), why, now))
        if case.key.type == "rbac":
            unused = " Duration means nothing for rbac; Until does." if row.duration else ""
            until = f"Granted until {when(row.until)}." if row.until else "Granted."
            return _verdict(case, Status(Reason.IN_SYNC, until + unused, row.until))
        due = self._renewal(case, declared, live)
        if isinstance(due, Change):
            return due_verdict(due)
        message = _granted(case, live, due)
        status = Status(Reason.IN_SYNC, message)
        if live.end and row.duration == PERMANENT and not row.until:
            warning = writes.rolling_warning(case, self._limit(case.key))
            status = Status(Reason.ROLLING_TERMS, f"{message} {warning}")
        if due and case.beside and case.rewrites_do_harm:
            what = f"That may delete the {case.beside.key.type} grant, which is then put back."
            status = explained(Reason.BOTH_KINDS, f"{status.message} {what}")
        if due and self._will_need_mfa(case):
            warning = f"Its renewal at {when(due)} will be refused. {ASSIGNER_MFA}"
            status = Status(Reason.RENEWAL_BLOCKED, f"{message} {warning}")
        return _verdict(case, status, next_write=due)

    def _at_risk_from_update(self, case: GrantCase) -> str:
        """Which grant of the same role an update could delete, in a word, or "" for none."""
        if case.beside:
            return case.beside.key.type
        has_plain = case.key.with_type("rbac") in self._listing.grants
        return "plain" if has_plain and case.rewrites_do_harm else ""

    def _will_need_mfa(self, case: GrantCase) -> bool:
        """Whether the policy is known to want MFA for a renewal. A failed read is no warning."""
        try:
            return case.key.type == "active" and self._limit(case.key).needs_mfa
        except CannotPlan:
            return False

    def _why_narrow(self, declared: DeclaredGrant, live: LiveGrant) -> str:
        """How the live grant may give more than its row does, or "" if it does not."""
        row = declared.row
        if row.condition and not live.has_condition(row.condition):
            return _CONDITION_DIFFERS
        if live.key.type == "rbac":
            return ""
        if row.until and outlasts(live, row.until):
            return f"It would outlast Until, {when(row.until)}."
        if isinstance(row.duration, timedelta) and outlasts(live, self._now + row.duration):
            return f"It would last longer than Duration, {span(row.duration)}."
        return ""

    def _why_widen(self, declared: DeclaredGrant, live: LiveGrant) -> str:
        """How the live grant gives less than its row does, or "" if it does not."""
        row = declared.row
        if not live.has_condition(row.condition):
            return _CONDITION_DIFFERS
        if live.start and _starts_later(live, self._now):
            return f"It would only start at {when(live.start)}."
        if live.end and row.duration == PERMANENT and not row.until:
            allowed = self._limit(live.key).longest == PERMANENT
            return "The policy allows it to be permanent." if allowed else ""
        return ""

    def _widen_by_extension(
        self, case: GrantCase, declared: DeclaredGrant, live: LiveGrant, why: str, at_risk: str
    ) -> Verdict:
        """The verdict on a grant that should give more, and that an update must not touch."""
        limit, now = self._limit(case.key), self._now
        due = self._due_by_end(case, declared, live)
        if due and due <= now:
            change = writes.renewal(case, declared, live, limit, why, now)
            return due_verdict(structs.replace(change, action="update"))
        extension = writes.extension(case, declared, live, limit, "update", why, now)
        if extension and not case.rewrites_do_harm:
            return due_verdict(extension)
        what = f"{why} An update could delete the {at_risk} grant of the same role."
        if due:
            what += f" It waits for its renewal at {when(due)}."
        if live.has_condition(declared.row.condition):
            reason = Reason.BOTH_KINDS if case.beside and case.rewrites_do_harm else Reason.IN_SYNC
            status = Status(reason, f"{_granted(case, live, due)} {what}")
            return _verdict(case, status, next_write=due)
        cure = "To have it now, remove one of the two, or change it in the portal and check both."
        return _verdict(case, Status(Reason.WAITING, f"{what} {cure}"), next_write=due)

    def _renewal(
        self, case: GrantCase, declared: DeclaredGrant, live: LiveGrant
    ) -> Change | datetime | None:
        """The renewal that is due now, or else when one will be, or None for never.

        A grant is renewed when its end nears, and when its last request is RenewAfter old.
        """
        row, now = declared.row, self._now
        by_end = self._due_by_end(case, declared, live)
        if live.end and by_end and by_end <= now:
            why = f"It ends at {when(live.end)}."
            return writes.renewal(case, declared, live, self._limit(case.key), why, now)
        by_age = terms.due_by_age(case, live, now)
        if by_age and by_age <= now and self._is_activated(live):
            by_age = terms.wait_for_activation(case, live, by_age)
        if by_age and live.changed and by_age <= now:
            limit = self._limit(case.key)
            why = f"Its last request is {(now - live.changed).days} days old."
            if case.beside or case.rewrites_do_harm:
                return writes.extension(case, declared, live, limit, "renew", why, now) or by_end
            if live.end is None and limit.longest != PERMANENT:
                # Renewing would put an end on a permanent grant.
                return None
            return writes.renewal(case, declared, live, limit, why, now)
        due = min((moment for moment in (by_end, by_age) if moment), default=None)
        return None if due and row.until and due >= row.until else due

    def _due_by_end(
        self, case: GrantCase, declared: DeclaredGrant, live: LiveGrant
    ) -> datetime | None:
        """When the grant is renewed because its end nears, if it is to last any longer."""
        row = declared.row
        if live.end is None or (row.until and row.until <= live.end + MINUTE):
            return None
        window_opens = live.end - case.timings.extend_window
        # The policy is read only once the end is near.
        if window_opens > self._now:
            return window_opens
        return live.end - terms.lead_time(row, self._limit(case.key), case.timings)

    def _is_activated(self, live: LiveGrant) -> bool:
        """Whether somebody may be using this eligible grant right now."""
        # Azure may not say which group's eligibility a member used, so any could be the one.
        return live.key.type == "eligible" and any(
            contains(live.key.scope, activation.key.scope)
            and (
                activation.key.principal == live.key.principal
                or activation.eligibility == live.name
                or (activation.via_group and not activation.eligibility)
            )
            for activation in self._activations[live.key.role]
        )

    def _first_limit(self, key: Key) -> TermLimit:
        """The limit for a new grant, which may be the write that makes PIM show the policy."""
        try:
            return self._limit(key)
        except NoPolicyYet as error:
            if error.lasted < _WAIT_FOR_POLICY:
                raise
            return TermLimit(_TERM_WITHOUT_POLICY, policy="(not shown yet)")

    def _limit(self, key: Key) -> TermLimit:
        return TermLimit(PERMANENT) if key.type == "rbac" else self._limit_of(key)


def _granted(case: GrantCase, live: LiveGrant, renewal: datetime | None) -> str:
    """When access ends and, if that is another time, when the term ends and is renewed."""
    if live.end is None:
        return "Granted with no end."
    until = case.declared.row.until if case.declared else None
    is_last_term = until is not None and until <= live.end + MINUTE
    if is_last_term or renewal is None or not case.rules.enforced:
        return f"Granted until {when(live.end)}."
    access = f"Granted until {when(until)}." if until else "Granted with no end."
    return f"{access} This term ends {when(live.end)}, and is renewed on {renewal:%Y-%m-%d}."


def _starts_later(live: LiveGrant, now: datetime) -> bool:
    return live.start is not None and live.start > now + LAG


def _verdict(
    case: GrantCase,
    status: Status,
    *,
    next_write: datetime | None = None,
    look_again: datetime | None = None,
) -> Verdict:
    """A verdict that calls for no change now."""
    live = case.live
    rows = case.declared.rows if case.declared else ()
    live_end = live.end if live else None
    status = Status(status.reason, status.message, status.ends or live_end)
    basis = live.basis if live else ""
    return Verdict(
        key=case.key,
        scope=case.scope,
        rows=rows,
        status=status,
        basis=basis,
        next_write=next_write,
        look_again=look_again,
    )
