"""Keeps each grant's one current approval: how it is first honoured, narrowed and ended.

A privilege token is honoured once, and from then on the ledger speaks for it. Every other such
token in `Approvals` that no row is waiting for is spent, and the same terms then get a new token.
"""

from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

from msgspec.structs import replace

from reconciler.core.approvals.judge import in_words
from reconciler.core.guards.approval import privilege_under_any_profile
from reconciler.core.guards.context import GuardContext
from reconciler.core.guards.tokens import privilege_token
from reconciler.core.planners.grants.model import GrantCase, terms_of
from reconciler.core.planners.grants.records import generation_of, has_lapsed, is_over
from reconciler.core.state.facts import NEVER
from reconciler.core.state.privileges import CurrentApproval
from reconciler.core.tables.snapshot import LASTING


class _Terms(NamedTuple):
    """The fingerprint of terms that may have been approved, and their Until."""

    fingerprint: str
    until: datetime | None


class ApprovalTracker:
    """Brings the approvals of one shard's grants up to date.

    `is_upgrade` says that the ledger is from a release that kept no current approvals.
    """

    def __init__(self, context: GuardContext, *, is_upgrade: bool) -> None:
        self._context, self._is_upgrade = context, is_upgrade
        # The id of the approval that lists each privilege token.
        self._ids = {
            token: approval.id
            for approval in context.snapshot.approvals
            for token in approval.tokens
            if token.startswith(LASTING)
        }
        self._unspent = self._ids.keys() - context.spent_tokens
        # Tokens that a row is waiting for, in approvals that do not count.
        self._not_counted: set[str] = set()

    def current(self, case: GrantCase, before: CurrentApproval | None) -> CurrentApproval | None:
        """The grant's approval now, given the one that the ledger had."""
        if self._is_upgrade and case.record.approved_until:
            end = case.record.approved_until
            before = CurrentApproval(until=end, overdue_at=end)
        approval = self._honour(case, before) or before
        if approval is None:
            return None
        now = self._context.now
        withdrawal = self._context.judge.withdrawals.get(approval.id)
        if withdrawal and not approval.withdrawn_by:
            return replace(approval, terms="", overdue_at=now, withdrawn_by=withdrawal.by)
        return _narrowed(approval, case, now)

    def covers(self, approval: CurrentApproval | None, case: GrantCase) -> bool:
        """Whether the approval lets the grant be written as it is declared."""
        if not (approval and case.declared and approval.terms == case.declared.terms):
            return False
        # Letting go of an ignored grant changes its generation. Such an approval allows no write.
        is_let_go = case.declared.state == "ignore" and not case.record.had
        if approval.generation != generation_of(case.record) and not is_let_go:
            return False
        if approval.predates_strict:
            return not privilege_under_any_profile(case.key, self._context)
        return approval.token in self._ids

    def is_given_up(self, approval: CurrentApproval, case: GrantCase) -> bool:
        """Whether the rows have let go of the approval of a grant that is not live.

        A pattern lets go when it stops matching, even if only because a list came back short.
        """
        record, declared = case.record, case.declared
        # One that is from after a revocation is as unused as that of a new grant.
        is_to_restore = bool(record.missing_since) and approval.generation == generation_of(record)
        is_unused = not record.had or is_to_restore
        is_present = declared is not None and declared.state == "present"
        if declared and is_present and declared.terms != approval.terms:
            return is_unused or has_lapsed(record, self._context.now)
        return is_unused and not self._is_wanted(approval, case)

    def _is_wanted(self, approval: CurrentApproval, case: GrantCase) -> bool:
        """Whether a row still calls for the grant, or cannot be read for now and so may."""
        if declared := case.declared:
            is_present = declared.state in ("present", "frozen")
            return is_present and not is_over(declared, self._context.now)
        problem = self._context.declarations.problems.get(approval.row) if approval.row else None
        return problem is not None and problem.state != "invalid"

    def spent_tokens(self) -> frozenset[str]:
        """The tokens that are never to be honoured, once `current` has seen every grant."""
        if not self._ids:
            # The table may have been lost, and may be put back.
            return self._context.spent_tokens
        withdrawn = self._context.judge.withdrawals
        may_yet_count = {token for token in self._not_counted if self._ids[token] not in withdrawn}
        return frozenset(self._ids.keys() - may_yet_count)

    def _honour(self, case: GrantCase, before: CurrentApproval | None) -> CurrentApproval | None:
        """The approval that the grant gets in this pass, if any. No other place honours one."""
        if not self._unspent:
            return None
        context, judge = self._context, self._context.judge
        rows = case.declared.rows if case.declared else ()
        for terms in self._terms_to_approve(case):
            token = privilege_token(case, terms.fingerprint, context.spent_tokens)
            if token not in self._unspent:
                continue
            is_old = self._is_upgrade and case.live is not None
            honoured = judge.honour(token, case.key, rows, was_in_use=is_old)
            id_ = honoured[-1].id if honoured else self._ids[token]
            # The release had honoured it, so its withdrawal has a grant to end.
            was_in_use = self._is_upgrade and id_ in judge.withdrawals
            if not honoured and not was_in_use:
                self._not_counted.add(token)
                continue
            return CurrentApproval(
                id=id_,
                by=in_words(honoured),
                token=token,
                row=case.declared.rows[0] if case.declared else case.record.row,
                terms=terms.fingerprint,
                generation=generation_of(case.record),
                until=terms.until,
                overdue_at=_end_before_start(case, before) or terms.until,
            )
        return None

    def _terms_to_approve(self, case: GrantCase) -> Iterator[_Terms]:
        """The row's terms, and at the upgrade those that it may have had when it was approved."""
        declared, record = case.declared, case.record
        if declared and declared.state in ("present", "ignore"):
            until = declared.row.until if declared.state == "present" else None
            yield _Terms(declared.terms, until)
        if not (self._is_upgrade and case.live):
            return
        if declared:
            until = record.approved_until
            yield _Terms(terms_of(replace(declared.row, until=until)), until)
        else:
            yield _Terms(record.terms, record.until)


def _end_before_start(case: GrantCase, before: CurrentApproval | None) -> datetime | None:
    """The old end of a plain assignment, if the terms that are approved now only start later."""
    end = before.end if before and case.live and case.key.type == "rbac" else None
    declared = case.declared
    start = declared.row.start if declared and declared.state == "present" else None
    return end if end and start and end < start else None


def _narrowed(approval: CurrentApproval, case: GrantCase, now: datetime) -> CurrentApproval:
    """The approval, less what the row has given up.

    It follows an earlier Until. A new Condition has to be approved itself, and ends it. An Until in
    the past asks for a removal, as `absent` does, and can be taken back while that is held.
    """
    declared = case.declared
    is_ignored = declared and declared.state == "ignore" and not case.record.owned_since
    if declared and is_ignored and approval.terms != declared.terms:
        # The generation alone would not end it: that of a cut or unlisted grant can change back.
        return replace(approval, terms="")
    if not declared or declared.state != "present":
        return approval
    row = declared.row
    as_approved = replace(row, until=approval.until)
    if row.condition and terms_of(replace(as_approved, condition="")) == approval.terms:
        approval = replace(approval, terms="")
    if not row.until or row.until <= now or (approval.until and approval.until <= row.until):
        return approval
    overdue_at = approval.overdue_at
    if not case.rules.is_strict:
        after_grace = max(row.until, now + case.rules.grace)
        overdue_at = min(after_grace, overdue_at or after_grace)
    return replace(
        approval,
        terms=declared.terms if terms_of(as_approved) == approval.terms else "",
        until=row.until,
        overdue_at=overdue_at,
        narrowed_from=approval.narrowed_from or approval.end or NEVER,
    )
