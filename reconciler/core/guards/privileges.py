"""Works out for each grant whether it needs an approval, and what accounts for it."""

from collections.abc import Container
from datetime import datetime, timedelta

from msgspec.structs import replace

from reconciler.core.guards.approval import privilege_of, privilege_under_any_profile
from reconciler.core.guards.context import GuardContext
from reconciler.core.guards.current_approval import ApprovalTracker
from reconciler.core.guards.first_pass import FirstPassTracker
from reconciler.core.guards.standing import may_be_standing
from reconciler.core.ids import Key
from reconciler.core.planners.grants.model import GrantCase
from reconciler.core.planners.grants.records import generation_of
from reconciler.core.planners.grants.terms import stays_past
from reconciler.core.state.ledger import GrantRecord, Ledger
from reconciler.core.state.privileges import CurrentApproval, PrivilegeRecord

# A list that leaves a grant out must not cost it its approved end, or make it hand-made.
_REMEMBER_GONE = timedelta(days=1)


class PrivilegeTracker:
    """Brings the privilege records of one shard up to date, before its grants are planned.

    `unanswered` has the grants that a write with an unknown outcome may have made.
    """

    def __init__(self, context: GuardContext, ledger: Ledger, unanswered: Container[Key]) -> None:
        self._context, self._ledger, self._unanswered = context, ledger, unanswered
        self.first_passes = FirstPassTracker(ledger.first_passes, context)
        self.approvals = ApprovalTracker(context, is_upgrade=not ledger.first_passes.enforced)

    def track(self, case: GrantCase) -> GrantCase:
        """The case with its privilege record, its approver, and its approved end."""
        stored = self._ledger.records.get(case.key.text)
        was_revoked = bool(stored and stored.missing_since)
        was_owned = bool(stored and stored.is_owned) and not was_revoked
        record = self._ledger.privileges.get(
            case.key.text, PrivilegeRecord(is_legitimate=was_owned)
        )
        is_made_since = _was_made_since_revoked(stored, case) and case.key not in self._unanswered
        if is_made_since or _is_another_assignment(record, case):
            # Only an approval that has not been used, or whose grant lapsed, can be meant for it.
            is_meant = self.approvals.covers(record.approval, case) and not was_revoked
            approval = record.approval if is_meant else None
            record = replace(record, is_legitimate=False, may_have_had_row=False, approval=approval)
        if stored and was_owned and self._has_just_become_privileged(case, record):
            record = replace(record, approval=_as_it_was_owned(stored, self._context.now))
        record = replace(record, approval=self.approvals.current(case, record.approval))
        is_covered = self.approvals.covers(record.approval, case)
        record = self._with_need(record, case, is_covered)
        # Short lists can take the rule away for a while, together with the row or the grant.
        is_out_of_sight = case.declared is None or case.live is None
        may_apply = is_covered or (is_out_of_sight and case.record.had)
        was_given = may_apply and record.approval and not record.approval.predates_strict
        if not (record.needs_approval or was_given):
            record = replace(record, approval=None)
        if self._is_there(case):
            record = self._while_there(record, case, is_covered)
        else:
            record = self._while_gone(record, case)
        return _with_record(case, record, is_covered, self._context.now)

    def _has_just_become_privileged(self, case: GrantCase, record: PrivilegeRecord) -> bool:
        """Whether the grant's scope is strict since this pass, and it needed no approval so far."""
        context, key = self._context, case.key
        if record.needs_approval or record.approval or not may_be_standing(key, case.rules):
            return False
        if context.rules_by_scope.was_strict(key.scope):
            return False
        # A role that cannot be read just now is weighed when it can.
        return key.role not in context.roles or not privilege_under_any_profile(key, context)

    def _with_need(
        self, record: PrivilegeRecord, case: GrantCase, is_covered: bool
    ) -> PrivilegeRecord:
        """The record, saying whether the grant needs an approval. A lost rule goes on counting."""
        setting = case.rules.privileged
        # Once a grant is over its principal's type is not known, which would count against it.
        is_over = not (case.declared or case.record.had or record.approval or self._is_there(case))
        if is_over and not record.needs_approval:
            return record
        if setting != "allow" and privilege_of(case.key, self._context):
            return replace(record, needs_approval=True, kept_under="")
        kept_under = record.kept_under
        if (
            record.needs_approval
            and self._context.place_changed_at != self._ledger.footing.slipped_at
        ):
            kept_under = setting
        is_allowed_since = setting == "allow" and kept_under != "allow"
        has_end = bool(record.approval and record.approval.end)
        is_open = has_end or (case.declared is not None and not is_covered)
        if is_allowed_since or not is_open:
            kept_under = ""
        return replace(record, needs_approval=bool(kept_under), kept_under=kept_under)

    def _is_there(self, case: GrantCase) -> bool:
        """Whether the grant is live, or may be although Azure's lists do not show it yet."""
        is_unclear = case.key.with_type("rbac") in self._context.listing.unclear
        may_be_listed = is_unclear and case.key.type != "eligible"
        may_be_taken_over = may_be_listed and self.first_passes.is_first(case.key.scope)
        return bool(case.live) or may_be_taken_over or self._is_being_written(case)

    def _is_being_written(self, case: GrantCase) -> bool:
        write = case.last_write
        is_unseen = write is not None and write.action != "remove" and not write.seen
        return is_unseen or case.key in self._unanswered

    def _while_there(
        self, record: PrivilegeRecord, case: GrantCase, is_covered: bool
    ) -> PrivilegeRecord:
        first_passes = self.first_passes
        is_first = first_passes.is_first(case.key.scope)
        if is_first and record.needs_approval and not case.declared:
            record = replace(record, may_have_had_row=first_passes.may_have_row(case))
        unresolved_at = first_passes.unresolved_at(case)
        was_unresolved = record.may_have_had_row and unresolved_at is not None
        unlisted_at = record.unlisted_at or unresolved_at
        # What the first pass would have taken over is so, even if the scope is observed by now.
        was_missed = was_unresolved or _was_listed_late(case, unlisted_at)
        can_be_taken = case.rules.enforced and (is_first or not record.needs_approval)
        is_taken_over = _has_row(case) and (was_missed or can_be_taken)
        # Putting back a hand-made grant that a write of ours deleted does not make it ours.
        may_be_ours = record.approval is not None or not record.needs_approval
        is_ours = is_covered or (may_be_ours and self._is_being_written(case))
        is_legitimate = record.is_legitimate or is_ours or is_taken_over
        name = case.live.name if case.live else ""
        return replace(
            record, is_legitimate=is_legitimate, name=name, gone_since=None, unlisted_at=None
        )

    def _while_gone(self, record: PrivilegeRecord, case: GrantCase) -> PrivilegeRecord:
        now, approval = self._context.now, record.approval
        if approval and self.approvals.is_given_up(approval, case):
            approval = replace(approval, terms="")
        gone_since = record.gone_since or now
        if record.is_legitimate and now < gone_since + _REMEMBER_GONE:
            return replace(record, approval=approval, gone_since=gone_since)
        is_in_force = approval is not None and approval.terms != ""
        return PrivilegeRecord(
            needs_approval=record.needs_approval and bool(case.declared or is_in_force),
            kept_under=record.kept_under,
            approval=approval if is_in_force else None,
            unlisted_at=self._unlisted_at(record, case),
        )

    def _unlisted_at(self, record: PrivilegeRecord, case: GrantCase) -> datetime | None:
        """The time of the first pass, while a list may yet show that the grant was there then."""
        now = self._context.now
        if not (record.needs_approval and _has_row(case) and case.rules.enforced):
            return None
        if self.first_passes.is_first(case.key.scope):
            return now
        since = record.unlisted_at or self.first_passes.unresolved_at(case)
        return since if since and now < since + _REMEMBER_GONE else None


def _as_it_was_owned(stored: GrantRecord, now: datetime) -> CurrentApproval | None:
    """What stands in for an approval of the terms that the last pass saw, unless they are over."""
    if stored.until and stored.until <= now:
        return None
    return CurrentApproval(
        row=stored.row,
        terms=stored.terms,
        generation=generation_of(stored),
        until=stored.until,
        overdue_at=None if stored.brought_forward else stored.until,
        predates_strict=True,
    )


def _has_row(case: GrantCase) -> bool:
    return case.declared is not None and case.declared.state != "absent"


def _was_listed_late(case: GrantCase, unlisted_at: datetime | None) -> bool:
    """Whether the grant is older than the first pass, which had its row and did not see it."""
    changed = case.live.changed if case.live else None
    return bool(changed and unlisted_at and changed <= unlisted_at)


def _was_made_since_revoked(stored: GrantRecord | None, case: GrantCase) -> bool:
    """Whether the live grant is newer than its revocation. A write of ours ends that."""
    missing_since = stored.missing_since if stored else None
    changed = case.live.changed if case.live else None
    return bool(missing_since and changed and changed > missing_since)


def _is_another_assignment(record: PrivilegeRecord, case: GrantCase) -> bool:
    """Whether the grant is back after it was gone, and is not the assignment that it was."""
    return bool(case.live and record.gone_since and record.name not in ("", case.live.name))


def _with_record(
    case: GrantCase, record: PrivilegeRecord, is_covered: bool, now: datetime
) -> GrantCase:
    """The case as the planners and the guards are to see it."""
    rules, approval = case.rules, record.approval
    if record.kept_under == "allow" == rules.privileged:
        rules = replace(rules, privileged="approve")
    was_accounted_for = approval or (record.needs_approval and record.is_legitimate)
    if was_accounted_for and rules.undeclared == "ignore":
        # A grant that was approved or taken over stays in sight when its row goes.
        rules = replace(rules, undeclared="report")
    return replace(
        case,
        rules=rules,
        record=replace(case.record, approved_until=_end_to_keep(case, record, now)),
        privilege=record,
        is_covered=is_covered,
        approved_by=approval.by if approval and is_covered else "",
    )


def _end_to_keep(case: GrantCase, record: PrivilegeRecord, now: datetime) -> datetime | None:
    """The approved end, if Azure would not end the grant by then."""
    end = record.approval.end if record.approval and record.needs_approval else None
    return end if end and case.live and stays_past(case.live, end, now) else None


def privilege_records(context: GuardContext) -> dict[str, PrivilegeRecord]:
    """The records to store. That of an ordinary grant is not, since owning it says as much."""
    return {
        key.text: case.privilege
        for key, case in context.cases.items()
        if case.privilege.needs_approval or case.privilege.approval or _is_only_known(case)
    }


def _is_only_known(case: GrantCase) -> bool:
    """Whether a row has taken the grant over without owning it, as `ignore` does."""
    return case.privilege.is_legitimate and not case.record.is_owned
