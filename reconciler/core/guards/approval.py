"""Changes that need somebody's approval one by one."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from msgspec.structs import replace

from reconciler.core.guards.context import GuardContext, Verdicts
from reconciler.core.guards.hands_off import last_owner_warning
from reconciler.core.guards.standing import is_standing
from reconciler.core.guards.tokens import grant_token, hold, privilege_token
from reconciler.core.ids import Key, fingerprint
from reconciler.core.planners.grants.model import GrantCase
from reconciler.core.planners.grants.records import end_of_approval
from reconciler.core.planners.grants.shortening import takes_access_away
from reconciler.core.reasons import Reason, Status, explained
from reconciler.core.scopes.kind import GrantedRole
from reconciler.core.scopes.kinds import kind_of
from reconciler.core.state.changes import Change, Verdict
from reconciler.core.tables.cells import condition_key
from reconciler.core.tables.rules import Rules
from reconciler.core.text import when

_TWICE_WITHIN = timedelta(days=7)
_LOST_RULE = "it was so under a Scopes row that has been deleted, or no longer reaches it"


def privilege_of(key: Key, context: GuardContext) -> str:
    """Why a grant is privileged, or "" if it is not."""
    if why := privilege_under_any_profile(key, context):
        return why
    if is_standing(key, context):
        strict = context.rules_by_scope.at(key.scope).why_strict
        return f"it is standing access, with a role that can do more than read. {strict}"
    case = context.cases.get(key)
    if case and case.privilege.kept_under:
        return _LOST_RULE
    return ""


def privilege_under_any_profile(key: Key, context: GuardContext) -> str:
    """Why the grant's role and scope make it privileged, or "" if they do not."""
    live, planned = context.roles.get(key.role), context.declared_roles.get(key.role)
    listed = context.rules_by_scope.at(key.scope).privileged_roles
    role = GrantedRole(
        id=key.role,
        is_known=live is not None,
        can_grant=bool((live and live.can_grant) or (planned and planned.can_grant)),
        is_listed=key.role in listed or bool(live and listed and live.is_among(listed)),
    )
    return kind_of(key.scope).why_privileged(key.scope, role, context.snapshot.home)


def need_approvers(verdicts: Verdicts, context: GuardContext) -> Iterator[Verdict]:
    """Refuse new grants in an enforced shard that has come to need Approvers, and has none."""
    rules_by_scope, snapshot = context.rules_by_scope, context.snapshot
    if not (rules_by_scope.lacking_approvers and rules_by_scope.at(snapshot.shard).enforced):
        return
    what = f"Row {snapshot.approvers_set_by} sets Approvers, so a new grant here needs them too."
    for key, verdict in verdicts.items():
        if key.principal and verdict.due and verdict.due.action == "create":
            yield verdict.with_status(explained(Reason.NO_APPROVERS, what))


def holds_revoked(case: GrantCase) -> bool:
    """Whether OnRevoked says to hold this grant's restoring."""
    default = "restore" if case.principal_type == "Group" else "hold"
    return (case.rules.on_revoked or default) == "hold"


def was_revoked_twice(case: GrantCase) -> bool:
    first, second = case.record.revoked_at, case.record.revoked_since
    return bool(first and second and second - first <= _TWICE_WITHIN)


def hold_revoked(verdicts: Verdicts, context: GuardContext) -> Iterator[Verdict]:
    """Hold the restoring of what somebody else took away, where OnRevoked says so."""
    for key, verdict in verdicts.items():
        if verdict.due and verdict.due.restores and holds_revoked(case := context.cases[key]):
            what = f"{verdict.due.why} It is not restored, in case that was containment."
            yield hold(verdict, context, Reason.REVOKED, what, [grant_token("restore", case)])


def hold_revoked_twice(verdicts: Verdicts, context: GuardContext) -> Iterator[Verdict]:
    """Hold the restoring of what somebody else took away twice in seven days."""
    for key, verdict in verdicts.items():
        if verdict.due and verdict.due.restores and was_revoked_twice(case := context.cases[key]):
            first, second = case.record.revoked_at, case.record.revoked_since
            assert first and second
            what = f"Somebody else revoked it at {when(first)} and again at {when(second)}."
            token = grant_token("restore", case)
            yield hold(verdict, context, Reason.REVOKED_TWICE, what, [token])


def hold_swaps(verdicts: Verdicts, context: GuardContext) -> Iterator[Verdict]:
    """Hold a change between `active` and `rbac`, which leaves a gap in access."""
    for key, old in context.swaps.items():
        verdict = verdicts[key]
        if verdict.due or verdict.tokens:
            case = context.cases[key]
            what = f"It is {old.type} in Azure, and must be removed before it can be {key.type}."
            # The second token keeps MaxGrants from stopping the swap half way.
            tokens = [grant_token("swap", case), grant_token("grant", case)]
            yield hold(verdict, context, Reason.SWAP, what, tokens)


def hold_privileged_grants(verdicts: Verdicts, context: GuardContext) -> Iterator[Verdict]:
    """Hold or deny any write to a privileged grant, unless it only takes access away."""
    for key, verdict in verdicts.items():
        case, change = context.cases.get(key), verdict.change
        if case is None:
            continue
        if change and _only_takes_away(case, change, context.now):
            # It needs no approval, but people are told.
            change = replace(change, privileged=bool(privilege_of(key, context)))
            yield replace(verdict, change=change)
            continue
        if case.predates_strict:
            yield _flagged(verdict)
            continue
        writes_now = change and (verdict.due or verdict.tokens)
        # A renewal that is months away is held now, while there is time to approve it.
        writes_later = verdict.next_write and case.rules.enforced
        is_left = _is_left_unapproved(case, verdict, context)
        why = privilege_of(key, context) if writes_now or writes_later or is_left else ""
        if not why:
            continue
        what = f"It is privileged: {why}."
        if change:
            verdict = replace(verdict, change=replace(change, privileged=True))
        elif end := end_of_approval(case):
            what += f" It was approved until {when(end)}, and the row would keep it for longer."
        elif is_left:
            what += " It is live, and its approval does not cover what the row says now."
        elif case.live:
            what += " It is live, and will not be renewed without approval."
        if case.approved_by and case.rules.privileged != "deny":
            approved = verdict.change and replace(verdict.change, approved_by=case.approved_by)
            yield replace(verdict, change=approved)
            continue
        assert case.declared
        if case.declared.state == "frozen" and case.rules.privileged != "deny":
            yield without_terms_to_approve(verdict, what)
            continue
        if warning := last_owner_warning(case, context):
            what += f" {warning}"
        token = privilege_token(case, case.declared.terms, context.spent_tokens)
        yield _apply_privileged_setting(verdict, context, case.rules, what, token)


def without_terms_to_approve(verdict: Verdict, what: str) -> Verdict:
    """The verdict on a privileged grant whose rows disagree. No approval would release it."""
    cure = "Make its rows agree, and then approve it."
    return verdict.with_status(Status(Reason.PRIVILEGED, f"{what} {cure}"))


def _is_left_unapproved(case: GrantCase, verdict: Verdict, context: GuardContext) -> bool:
    """Whether a row keeps a grant that its approval no longer covers, with no write to hold."""
    approval = case.privilege.approval
    # Of an approval from release 0.1.0 only the end may be known, and not what it covers.
    is_known = approval is not None and bool(approval.id or approval.predates_strict)
    if not (is_known and case.live and case.rules.enforced) or case.is_covered:
        return False
    if any(row in context.declarations.leavers for row in verdict.rows):
        return False  # The leaver row shows the conflict, which no approval should settle.
    is_kept = case.declared is not None and case.declared.state in ("present", "ignore")
    return is_kept and verdict.status.state == "ok" and not verdict.next_write


def _flagged(verdict: Verdict) -> Verdict:
    """The verdict on standing access that goes on with no approval, saying so."""
    if verdict.change:
        return replace(verdict, change=replace(verdict.change, privileged=True))
    if verdict.status.reason is not Reason.IN_SYNC:
        return verdict
    what = f"{verdict.status.message} {Reason.STANDING_ACCESS.cause}"
    return verdict.with_status(explained(Reason.STANDING_ACCESS, what))


def _only_takes_away(case: GrantCase, change: Change, now: datetime) -> bool:
    """Whether the change is a removal, or an earlier Until that changes nothing else."""
    live, condition = case.live, change.payload.get("condition", "")
    started = live is not None and (live.start is None or live.start <= now)
    same = live is not None and condition_key(live.condition) == condition_key(condition)
    return change.action == "remove" or (takes_access_away(case, change) and started and same)


def hold_privileged_roles(verdicts: Verdicts, context: GuardContext) -> Iterator[Verdict]:
    """Hold or deny making or editing a custom role that is or would be privileged.

    Editing a role changes what all its holders can do, with no grant to approve.
    """
    for key, verdict in verdicts.items():
        change = verdict.due if key.type == "role" else None
        if not change or change.action == "remove":
            continue
        held = context.held_roles.get(key.role)
        is_kept = bool(held and held.kept_under)
        if why := _LOST_RULE if is_kept else privilege_of_role(key.role, context):
            token = fingerprint("role", key.text, change.terms, change.basis)
            verdict = replace(verdict, change=replace(change, privileged=True))
            rules = context.rules_by_scope.at(verdict.scope.lower())
            if is_kept and rules.privileged == "allow":
                rules = replace(rules, privileged="approve")
            what = f"It is privileged: {why}."
            yield _apply_privileged_setting(verdict, context, rules, what, token)


def privilege_of_role(guid: str, context: GuardContext) -> str:
    """Why a custom role is privileged, or "" if it is not."""
    if context.declared_roles[guid].can_grant:
        return "the role would be able to grant access"
    live, listed = context.roles.get(guid), context.snapshot.privileged_anywhere
    if live and (guid in listed or live.is_among(listed)):
        return "the role is in PrivilegedRoles"
    grants = (key for key in reversed(context.listing.grants) if key.role == guid)
    reasons = (privilege_of(key, context) for key in grants)
    return next((why for why in reasons if why), "")


def _apply_privileged_setting(
    verdict: Verdict, context: GuardContext, rules: Rules, what: str, token: str
) -> Verdict:
    """The verdict on a privileged change: denied, allowed or held, as Privileged says."""
    if rules.privileged == "deny":
        status = explained(Reason.DENIED, f"{what} Privileged is deny here.")
        return verdict.with_status(status, tokens=(), next_write=None)
    if rules.privileged == "allow":
        return verdict
    return hold(verdict, context, Reason.PRIVILEGED, what, [token])
