"""Access that the service never takes away, whoever asks and whoever approves."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from reconciler.core.guards.context import GuardContext, ServiceContext, Verdicts
from reconciler.core.guards.principals import can_sign_in, is_unanswered
from reconciler.core.guards.unasked import is_unasked
from reconciler.core.ids import Key
from reconciler.core.planners.grants.model import GrantCase
from reconciler.core.planners.grants.shortening import is_shortened_by_duration
from reconciler.core.planners.grants.terms import outlasts
from reconciler.core.reasons import Reason, explained
from reconciler.core.scopes.kinds import explained_at, kind_of
from reconciler.core.state.changes import Verdict, decide_all
from reconciler.core.state.facts import NEVER, not_read_yet
from reconciler.core.state.listing import Listing


def infrastructure(key: Key, listing: Listing, service: ServiceContext) -> str:
    """Whose access this is in words, if PIM or this service runs as the principal, or else ""."""
    if key.principal in service.own_ids:
        return "the service's own access"
    return "MS-PIM's access" if listing.is_ms_pim(key) else ""


def spare_infrastructure(verdicts: Verdicts, context: GuardContext) -> Iterator[Verdict]:
    """Refuse any change to the service's own access, or to MS-PIM's."""
    for key, verdict in verdicts.items():
        if not verdict.change:
            continue
        if whose := infrastructure(key, context.listing, context.service):
            yield _refuse(
                verdict, context, Reason.HANDS_OFF, f"This is {whose}, which is never changed."
            )


def spare_protected(verdicts: Verdicts, context: GuardContext) -> Iterator[Verdict]:
    """Refuse to take access from a Protected principal, or from whoever runs the command."""
    for key, verdict in verdicts.items():
        case = context.cases.get(key) if verdict.change else None
        if not case or not _shortens(case, verdict, context):
            continue
        if key.principal in case.rules.protected:
            what = "The principal is Protected, so its grants are not removed or cut short."
            yield _refuse(verdict, context, Reason.HANDS_OFF, what)
        elif key.principal in context.service.caller_ids:
            what = "This is your own access: the command leaves it to the service."
            yield verdict.with_status(explained(Reason.WAITING, what))


def keep_an_owner(verdicts: Verdicts, context: GuardContext) -> Iterator[Verdict]:
    """Refuse to take away the last grant of the role that the shard must keep, such as Owner.

    An Owner with an approved end is not left as the last by removing one who was approved for
    longer. The removal waits while Graph is failing to say whether the other Owner can sign in.
    """
    shard = context.snapshot.shard
    role = kind_of(shard).role_to_keep(shard)
    if role is None:
        return
    going: list[GrantCase] = []
    staying: list[GrantCase] = []
    # Those that Azure will end at their Until. They relieve only one whose approval is over.
    ending: list[GrantCase] = []
    for key, case in context.cases.items():
        if key.role != role.id or key.scope != shard or not case.live:
            continue
        if role.is_active_only and key.type == "eligible":
            continue
        verdict = verdicts.get(key)
        if verdict and _shortens(case, verdict, context):
            going.append(case)
        elif _stays(case, verdict, context):
            (ending if _ends_by_itself(case) else staying).append(case)
    if not going:
        return
    inherited = [live.key for live in context.listing.inherited if live.key.role == role.id]
    holders = [*(case.key for case in (*going, *staying, *ending)), *inherited]
    answers = list(decide_all(lambda key: can_sign_in(key, context), holders))
    usable = {key for key, can in zip(holders, answers, strict=True) if can}
    unread = {key for key in holders if is_unanswered(key, context)}
    staying = [case for case in staying if case.key in usable]
    ending = [case for case in ending if case.key in usable]
    for case in sorted(going, key=lambda each: (each.key not in usable, _best_to_keep_first(each))):
        is_overdue = _approved_end(case) <= context.now
        successors = [*staying, *ending] if is_overdue else staying
        others = {each.key for each in successors if _can_succeed(each, case)}
        others.update(usable.intersection(inherited))
        if not _has_successor(case.key, others):
            staying.append(case)
            what = f"It is the last {role.name} here."
            if len(usable) < len(holders):
                what += " A deleted or disabled account does not count."
            yield _refuse(verdicts[case.key], context, Reason.LAST_OWNER, what)
        elif verdicts[case.key].due and not _has_successor(case.key, others - unread):
            yield verdicts[case.key].with_status(not_read_yet(f"The other {role.name}'s account"))


def last_owner_warning(case: GrantCase, context: GuardContext) -> str:
    """What an approver has to know of a plain assignment that would be kept past Until, or ""."""
    key, shard = case.key, context.snapshot.shard
    role = kind_of(shard).role_to_keep(shard)
    has_until = case.declared is not None and case.declared.row.until is not None
    if not (role and has_until and (key.type, key.scope, key.role) == ("rbac", shard, role.id)):
        return ""
    others = {other for other in context.listing.grants if other.role == role.id and other != key}
    if _has_successor(key, others):
        return ""
    return (
        f"There is no other active or rbac {role.name} here, so as things stand it would not be "
        "removed at Until. With Type active, Azure ends it."
    )


def _best_to_keep_first(case: GrantCase) -> tuple[bool, timedelta, bool, bool, Key]:
    """A sort key: grants that need no activation, are approved for longest, and have no row.

    Among equals, one that was made by hand is the last to be kept.
    """
    how_soon = NEVER - _approved_end(case)
    has_row, is_hand_made = case.declared is not None, case.privilege.is_hand_made
    return case.key.type == "eligible", how_soon, has_row, is_hand_made, case.key


def _can_succeed(other: GrantCase, case: GrantCase) -> bool:
    """Whether `other` may be left as the last, which would keep it past any approved end."""
    return _approved_end(other) >= _approved_end(case)


def _approved_end(case: GrantCase) -> datetime:
    """The end that an approver has set. A row's earlier Until must not choose the last Owner."""
    approval = case.privilege.approval if case.privilege.needs_approval else None
    if approval is None:
        return NEVER
    if approval.narrowed_from and not approval.withdrawn_by:
        return approval.narrowed_from
    return approval.end or NEVER


def _has_successor(key: Key, others: set[Key]) -> bool:
    """Whether another Owner stays. An eligible or inherited one replaces only an eligible one."""
    if key.type == "eligible":
        return bool(others)
    return any(other.type != "eligible" and other.scope == key.scope for other in others)


def _stays(case: GrantCase, verdict: Verdict | None, context: GuardContext) -> bool:
    """Whether a live grant can be counted on: it has started, and is not to be removed."""
    declared, live = case.declared, case.live
    is_spared = verdict and verdict.status.reason is Reason.HANDS_OFF
    is_absent = declared and declared.state == "absent" and not is_spared
    # An unanswered write can show the status of an earlier failure.
    is_in_flight = case.is_unanswered or (verdict and verdict.status.reason is Reason.IN_FLIGHT)
    starts_later = live and live.start and live.start > context.now
    is_displaced = case.key in context.listing.displaced
    return not (is_absent or is_in_flight or starts_later or is_displaced)


def _ends_by_itself(case: GrantCase) -> bool:
    declared, live = case.declared, case.live
    until = declared.row.until if declared and declared.state == "present" else None
    return bool(until and live and not outlasts(live, until))


def _shortens(case: GrantCase, verdict: Verdict, context: GuardContext) -> bool:
    """Whether the verdict's change removes a live grant, or ends it sooner for good."""
    change, live = verdict.change, case.live
    if not change or not live or verdict.status.state == "invalid":
        return False
    if is_shortened_by_duration(case, change, context.now):
        return True
    earlier = change.ends is not None and (live.end is None or change.ends < live.end)
    # A new term is shorter than the old one when the policy was tightened, and is renewed again.
    for_good = bool(case.declared and case.declared.row.until) or live.end is None
    return change.action == "remove" or (change.action == "update" and earlier and for_good)


def _refuse(verdict: Verdict, context: GuardContext, reason: Reason, what: str) -> Verdict:
    """The verdict with its change refused. With no row to blame, the grant is only reported."""
    if is_unasked(verdict):
        why = context.cases[verdict.key].why_unasked
        status = explained(Reason.UNDECLARED, f"{why}, and it stays. {what}")
        return verdict.with_status(status, change=None, look_again=None)
    return verdict.with_status(explained_at(verdict.scope, reason, what))
