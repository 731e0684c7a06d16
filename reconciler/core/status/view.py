"""What a pass found, kept for people: `status`, `approve`, the report and the alerts read it.

Nothing in it moves with the clock alone, so a quiet pass has nothing to store.
"""

from datetime import datetime

from msgspec import Struct

from reconciler.core.errors import Refusal
from reconciler.core.guards.approval import privilege_of
from reconciler.core.guards.holds import Hold
from reconciler.core.guards.past_approval import is_kept_past_approval
from reconciler.core.ids import Key, RowId
from reconciler.core.plan import Plan
from reconciler.core.planners.grants.model import GrantCase
from reconciler.core.planners.grants.undeclared import removal_time
from reconciler.core.reasons import Reason, Status
from reconciler.core.state.backoff import MINUTE
from reconciler.core.state.changes import Verdict
from reconciler.core.state.facts import People
from reconciler.core.state.ledger import NO_RECORD
from reconciler.core.state.reviews import ReviewStatus
from reconciler.core.state.row_effects import RowEffect
from reconciler.core.status.policies import SeenPolicy


class Entry(Struct, frozen=True, omit_defaults=True, gc=False):
    """What people are shown of one grant, policy or role. It has no rows if it is undeclared."""

    key: Key
    scope: str
    status: Status
    rows: tuple[RowId, ...] = ()
    live: bool = False
    enforced: bool = False
    # What would be done about it, if anything.
    action: str = ""
    # The id of the hold that it is part of, if any.
    hold: str = ""
    privileged: bool = False
    condition: str = ""
    last_request: datetime | None = None
    next_write: datetime | None = None
    until: datetime | None = None
    review_by: datetime | None = None
    review: ReviewStatus | None = None
    # When a removal that no row asks for may be made, and since when an owned grant is missing.
    remove_at: datetime | None = None
    missing_since: datetime | None = None
    justification: str = ""
    contact: str = ""
    channel: str = ""
    # An approver has refused its held change.
    rejected: bool = False
    # Who gave the approval that covers it, and whether it is kept although that is over.
    approved_by: str = ""
    past_approval: bool = False
    # Since when somebody else has narrowed it, and the revoked grants that hold a new one.
    cut_since: datetime | None = None
    contained_by: tuple[Key, ...] = ()
    # Its principal is Protected; it is live although its row's Start has not come.
    is_protected: bool = False
    is_early: bool = False
    # For a live eligible grant: when its last known activation began, and since when no activation
    # can have been missed. That holds up to the shard's last pass, which may be long ago.
    last_used: datetime | None = None
    watched_since: datetime | None = None

    @property
    def unused_since(self) -> datetime | None:
        """Since when it is known not to have been activated, or None if it is not watched."""
        return self.watched_since and max(self.watched_since, self.last_used or self.watched_since)


class RowStatus(Struct, frozen=True, array_like=True, gc=False):
    """The status of one version of a row."""

    id: RowId
    version: str
    status: Status


class FailedRead(Struct, frozen=True):
    """Azure's refusal to list a shard's grants, and the shard as people know it."""

    title: str
    refusal: Refusal


class View(Struct, frozen=True, omit_defaults=True):
    """What the last pass found in one shard."""

    shard: str
    # The shard's own channel, and why the shard could not be read, if so.
    channel: str = ""
    trouble: Status | None = None
    # Set where the trouble is that Azure would not list the grants.
    failed_read: FailedRead | None = None
    entries: tuple[Entry, ...] = ()
    holds: tuple[Hold, ...] = ()
    statuses: tuple[RowStatus, ...] = ()
    # Display names by role GUID, object id and scope key.
    names: dict[str, str] = {}
    # By object id: users' sign-in names, and each principal's type as ARM spells it.
    sign_ins: dict[str, str] = {}
    principal_types: dict[str, str] = {}
    # The policies that passes have read, by `policy_id`.
    policies: dict[str, SeenPolicy] = {}
    # Rows whose status may not have reached the status tables yet.
    unwritten: tuple[RowId, ...] = ()
    # The channels that `Delegations` gives to partitions of `Assignments`.
    channels: dict[str, str] = {}
    # In the tenant's view: the rows that do more across it than MaxGrants or MaxRemovals.
    wide_effects: tuple[RowEffect, ...] = ()
    # By the id of a hold that is over: who approved it.
    approved: dict[str, str] = {}
    # The `Key.text` of live grants that were once shown here, and no longer are.
    out_of_sight: frozenset[str] = frozenset()

    def channel_of(self, row_id: RowId) -> str:
        """The channel for alerts about a row, or "" where `Scopes` decides."""
        return self.channels.get(row_id.partition, "") if row_id.table == "Assignments" else ""


def entry_of(verdict: Verdict, plan: Plan) -> Entry:
    """What people are shown of one verdict."""
    context, key, change = plan.context, verdict.key, verdict.change
    rules, case = context.rules_by_scope.at(verdict.scope.lower()), context.cases.get(key)
    live = case.live if case else None
    record = case.record if case else NO_RECORD
    declared = (case.declared or case.unreviewed) if case else None
    row = declared.row if declared and declared.state == "present" else None
    declared_condition = row.condition if row else ""
    owner = verdict.rows[0] if verdict.rows else record.row
    held_by = plan.ledger.record_of(key.text).held_by
    remove_at = None
    if case and change and record.announced:
        remove_at = removal_time(record.announced, case)
    return Entry(
        key=key,
        scope=verdict.scope,
        status=verdict.status,
        rows=verdict.rows,
        live=bool(verdict.basis),
        enforced=rules.enforced,
        action=change.action if change else "",
        hold=verdict.hold_group if verdict.tokens else "",
        rejected=verdict.is_rejected,
        approved_by=case.approved_by if case else "",
        past_approval=is_kept_past_approval(verdict, context),
        privileged=bool(privilege_of(key, context)) if case else bool(change and change.privileged),
        condition=live.condition if live else declared_condition,
        last_request=live.changed if live and key.type != "rbac" else None,
        next_write=verdict.next_write if rules.enforced else None,
        until=row.until if row else None,
        review_by=row.review_by if row else None,
        review=plan.reviews.get(key) if verdict.rows else None,
        remove_at=remove_at,
        missing_since=record.missing_since,
        cut_since=record.cut.at if record.cut else None,
        contained_by=tuple(each.key for each in held_by.revocations) if verdict.tokens else (),
        is_protected=key.principal in rules.protected,
        is_early=_is_early(verdict, case),
        justification=row.justification if row else "",
        contact=declared.row.contact if declared else "",
        channel=context.bounds.delegations.channel(owner) or rules.channel,
    )


def out_of_sight(plan: Plan, before: View) -> frozenset[str]:
    """The live grants that the plan does not speak of, though an earlier View did."""
    shown = [
        *map(Key.from_text, before.out_of_sight),
        *(entry.key for entry in before.entries),
        *(change.key for hold in before.holds for change in hold.changes),
    ]
    live = plan.context.listing.grants
    return frozenset(key.text for key in shown if key in live and key not in plan.verdicts)


def _is_early(verdict: Verdict, case: GrantCase | None) -> bool:
    """Whether Azure has the grant from before its row's Start, which is still to come."""
    if not (case and case.live and case.declared and verdict.status.reason is Reason.NOT_STARTED):
        return False
    live_from, start = case.live.start, case.declared.row.start
    return live_from is None or (start is not None and live_from < start - MINUTE)


def names_of(plan: Plan, remembered: dict[str, str]) -> dict[str, str]:
    """The display names of the plan's scopes, roles and principals, by id.

    A deleted principal keeps the name that was `remembered`.
    """
    context = plan.context
    looked_up = {
        person.id: person.name
        for value in context.facts.values("principal")
        if isinstance(value, People)
        for person in value.people
        if person.name
    }
    roles = {**context.declared_roles, **context.roles}
    # Later sources win.
    found = {
        **remembered,
        **context.declarations.names,
        **looked_up,
        **context.listing.names,
        **{guid: role.name for guid, role in roles.items()},
    }
    if context.snapshot.name:
        found[context.snapshot.shard] = context.snapshot.name
    ids = {context.snapshot.shard}
    for key in (verdict.key for verdict in plan.all_verdicts):
        ids.update((key.scope, key.role, key.principal))
    return {id_: found[id_] for id_ in sorted(ids) if id_ in found}
