"""A row does not make a hand-made privileged grant legitimate.

The grant is planned as if it had no row, and the row gets a held verdict of its own. An approved
grant that Azure's lists omit, and that comes back under somebody else's request, is hand-made too.
"""

from collections.abc import Mapping

from msgspec.structs import replace

from reconciler.core.guards.approval import privilege_of, without_terms_to_approve
from reconciler.core.guards.context import GuardContext, Verdicts
from reconciler.core.guards.hands_off import infrastructure
from reconciler.core.guards.tokens import hold, privilege_token
from reconciler.core.ids import Key
from reconciler.core.planners.grants.model import GrantCase
from reconciler.core.planners.grants.records import generation_of, is_over, let_go
from reconciler.core.reasons import Reason, Status
from reconciler.core.state.changes import Verdict
from reconciler.core.state.ledger import GrantRecord


def is_claimed(case: GrantCase, context: GuardContext) -> bool:
    """Whether a row would keep a hand-made grant. One that asks for its removal is obeyed."""
    declared = case.declared
    if not (declared and case.live and case.rules.enforced and case.privilege.is_hand_made):
        return False
    has_ended = declared.state == "present" and is_over(declared, context.now)
    is_exempt = infrastructure(case.key, context.listing, context.service)
    return not (declared.state == "absent" or has_ended or is_exempt)


def without_row(case: GrantCase, stored: GrantRecord, context: GuardContext) -> GrantCase:
    """The case as if no row had ever declared the grant. A cut or an announced removal stays."""
    record = replace(
        let_go(case.record),
        life=generation_of(case.record),
        announced=stored.announced,
        held_for=stored.held_for,
        deleted_since=stored.deleted_since,
    )
    rules = case.rules
    # It may count as privileged only because a read failed, for which nothing is removed.
    is_role_unknown = case.key.role not in context.roles
    # A grant whose row is held for its sake has to be in the report.
    if is_role_unknown or rules.undeclared == "ignore":
        rules = replace(rules, undeclared="report")
    return replace(case, declared=None, record=record, rules=rules)


def hold_claims(
    claims: Mapping[Key, GrantCase], verdicts: Verdicts, context: GuardContext
) -> dict[Key, Verdict]:
    """The verdict on the rows of each hand-made grant. It has no change, as it takes no write."""
    return {key: _held(case, verdicts.get(key), context) for key, case in claims.items()}


def _held(case: GrantCase, undeclared: Verdict | None, context: GuardContext) -> Verdict:
    declared, live = case.declared, case.live
    assert declared and live
    what = (
        f"It was made by hand, and it is privileged: {privilege_of(case.key, context)}. "
        "It counts as undeclared, and is not renewed."
    )
    if undeclared and undeclared.change:
        what += " Undeclared is remove, so it is to be removed."
    status = Status(Reason.PRIVILEGED, what, live.end)
    verdict = Verdict(case.key, case.scope, declared.rows, status, live.basis)
    if case.rules.privileged == "deny":
        cure = "Privileged is deny here, so it cannot be approved: set State to absent."
        return verdict.with_status(Status(Reason.PRIVILEGED, f"{what} {cure}"))
    if declared.state == "frozen":
        return without_terms_to_approve(verdict, what)
    if declared.state == "ignore":
        what += " Approving the row leaves the grant as it is, for as long as Azure keeps it."
    token = privilege_token(case, declared.terms, context.spent_tokens)
    return hold(verdict, context, Reason.PRIVILEGED, what, [token])


def naming_its_row(undeclared: Verdict, claim: Verdict) -> Verdict:
    """The verdict on a hand-made grant, saying why its row does not count."""
    reason = undeclared.status.reason
    what = undeclared.status.message.removesuffix(reason.cure).strip()
    note = f"It is privileged and was made by hand, so row {claim.rows[0]} needs approval to count."
    return undeclared.with_status(Status(reason, f"{what} {note}"))
