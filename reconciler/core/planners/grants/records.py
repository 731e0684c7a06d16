"""Keeps each grant's record in step with what is declared, what is live and what we wrote."""

from datetime import datetime, timedelta

from msgspec.structs import replace

from reconciler.core.planners.grants import cuts
from reconciler.core.planners.grants.model import DeclaredGrant, GrantCase
from reconciler.core.state.backoff import LAG, MINUTE
from reconciler.core.state.changes import Intent
from reconciler.core.state.containment import NO_CONTAINMENT
from reconciler.core.state.facts import NEVER
from reconciler.core.state.ledger import NO_RECORD, GrantRecord, Ledger
from reconciler.core.state.listing import Listing, LiveGrant
from reconciler.core.text import iso

# A revoked grant is remembered this long without a row that wants it, so that taking the row away
# or changing its State, and then putting it back, does not undo containment.
_REMEMBER_REVOKED = timedelta(days=30)
# A grant that a pass sees this near its end counts as having run to it. A sweep comes sooner.
_NEAR_END = timedelta(minutes=20)
# How long before a privileged grant's end a pass is made, to see that.
LAST_LOOK = timedelta(minutes=5)


def track(case: GrantCase, now: datetime, *, is_privileged: bool) -> GrantRecord:
    """The grant's record, brought up to date with what is declared and what is live."""
    record, declared, live = cuts.with_cut(case, now), case.declared, case.live
    state = declared.state if declared else None
    should_exist = declared is not None and state == "present" and not is_over(declared, now)

    unwanted_since = None
    if record.revoked_since and not (should_exist and _is_wanted_back(case, record)):
        unwanted_since = record.unwanted_since or now
    if unwanted_since != record.unwanted_since:
        record = replace(record, unwanted_since=unwanted_since)
    if live and record.cut and _is_time_to_forget(record, now):
        life = generation_of(record)
        record = replace(record, cut=None, extent=None, unwanted_since=None, life=life)

    # An ignored grant is no longer owned, unless it is live and was approved up to some end.
    if state == "ignore" and not (live and record.approved_until):
        record = replace(record, owned_since=None)
        if record.had and not live:
            return _while_missing(case, record, now, is_privileged)
        if record.cut:
            return let_go(record)
        # Nobody watches it now, so an approval must not outlast a revocation in the meantime.
        return ended(record, now)

    can_be_removed = live and not declared and case.rules.enforced
    if record.announced and not can_be_removed:
        record = replace(record, announced=None, held_for=None, deleted_since=None)

    if record.had and not live:
        record = _while_missing(case, record, now, is_privileged)

    if declared and case.rules.enforced and (live or should_exist):
        record = _owned_by(record, declared, live, now)

    if live and record.owned_since:
        ends = _soonest_end(case, live, now)
        return replace(
            record,
            origin=record.origin if record.had else "adopted",
            had=True,
            ends=ends,
            principal_type=live.principal_type,
            missing_since=None,
            extent=record.extent or cuts.extent_of(live),
            seen_to_end=ends is not None and now >= ends - _NEAR_END,
            held_by=NO_CONTAINMENT,
        )
    if live or should_exist or record.had:
        return record
    return GrantRecord(life=record.life)


def _soonest_end(case: GrantCase, live: LiveGrant, now: datetime) -> datetime | None:
    """The listed end, or an earlier one that we have just written and the lists do not show yet."""
    write, written_end = case.last_write, case.record.ends
    if write and written_end and write.basis == live.basis and now < write.at + LAG:
        return min(written_end, live.end or NEVER)
    return live.end


def owned_pim_grants(listing: Listing, ledger: Ledger) -> list[LiveGrant]:
    """The live eligible and active grants that the service owns."""
    return [
        live
        for key, live in listing.grants.items()
        if key.type != "rbac" and ledger.records.get(key.text, NO_RECORD).owned_since
    ]


def has_lapsed(record: GrantRecord, now: datetime) -> bool:
    """Whether the grant's last known end has come."""
    return record.ends is not None and now >= record.ends - MINUTE


def is_over(declared: DeclaredGrant, now: datetime) -> bool:
    """Whether the row's Until has passed."""
    return declared.row.until is not None and declared.row.until <= now


def end_of_approval(case: GrantCase) -> datetime | None:
    """The approved Until of a live grant whose row would now keep it for longer."""
    approved, declared = case.record.approved_until, case.declared
    if not approved or not case.live or not declared or declared.state == "absent":
        return None
    until = None if declared.state == "ignore" else declared.row.until
    return approved if until is None or until > approved else None


def ended(record: GrantRecord, now: datetime) -> GrantRecord:
    """The record of a grant that is gone for good. If it is declared again, it counts as new."""
    return GrantRecord(life=iso(now)) if record.had else GrantRecord(life=record.life)


def let_go(record: GrantRecord) -> GrantRecord:
    """The record of a live grant that is no longer owned. A cut still binds the next row."""
    if not record.cut:
        return GrantRecord(life=record.life)
    return GrantRecord(
        life=record.life,
        cut=record.cut,
        extent=record.extent,
        unwanted_since=record.unwanted_since,
        revoked_at=record.revoked_at,
        # Its removal is still noticed, and a row that comes to own it has found it there.
        had=True,
        ends=record.ends,
        principal_type=record.principal_type,
        origin="adopted",
    )


def generation_of(record: GrantRecord) -> str:
    """The grant's generation, which ties an approval to one unbroken stretch of access.

    A revocation changes it at once, and it changes back if the grant turns up again.
    """
    return iso(record.last_revoked) if record.last_revoked else record.life


def after_write(record: GrantRecord, intent: Intent) -> GrantRecord:
    """The record after Azure accepted a write to the grant."""
    change = intent.change
    if change.action == "remove":
        return record
    is_new = change.action == "create" and not change.restores
    undone = record.revoked_since if change.restores else record.missing_since
    return replace(
        record,
        origin="created" if is_new else record.origin,
        created_at=intent.at if is_new else record.created_at,
        owned_since=record.owned_since or intent.at,
        row=change.rows[0],
        terms=change.terms,
        had=True,
        ends=change.ends,
        principal_type=change.payload.get("principal_type") or record.principal_type,
        life=generation_of(record),
        revoked_at=undone or record.revoked_at,
        missing_since=None,
        extent=cuts.extent_after_write(record, intent),
        cut=None if change.restores else record.cut,
        seen_to_end=False,
        held_by=NO_CONTAINMENT,
    )


def after_put_back(record: GrantRecord, intent: Intent) -> GrantRecord:
    """The record of a grant that is put back. It gains no owner, and loses no approval.

    A policy may have forced an earlier end on it, which is nobody's cut.
    """
    extent = record.extent
    if extent and not record.cut:
        extent = replace(extent, at=intent.at, end=intent.change.ends)
    return replace(record, extent=extent)


def _owned_by(
    record: GrantRecord, declared: DeclaredGrant, live: LiveGrant | None, now: datetime
) -> GrantRecord:
    """The record with this declaration as the grant's owner."""
    if declared.state == "absent" and not record.owned_since:
        # A row that only ever said absent owns nothing: deleting it calls the removal off.
        return record
    terms = declared.terms if declared.state == "present" else record.terms
    until = declared.row.until
    is_same = (record.row, record.terms, record.until) == (declared.rows[0], terms, until)
    if is_same and record.owned_since:
        return record
    return replace(
        record,
        owned_since=record.owned_since or now,
        row=declared.rows[0],
        terms=terms,
        until=until,
        until_since=record.until_since if until == record.until else now,
        brought_forward=_brought_forward(record, live, until),
    )


def _brought_forward(
    record: GrantRecord, live: LiveGrant | None, until: datetime | None
) -> datetime | None:
    """The end that a row's Until cuts short: an earlier row's, or that of a grant it takes over."""
    if until is None:
        return None
    if record.owned_since and record.had:
        was = record.brought_forward or record.until or NEVER
    elif live:
        was = live.end or NEVER
    else:
        return None
    return was if until + MINUTE < was else None


def _is_wanted_back(case: GrantCase, record: GrantRecord) -> bool:
    """Whether a row that wants the revoked grant asks for more than is left of it."""
    if case.live and case.declared and record.cut:
        return cuts.would_undo(case.declared.row, record.cut)
    return True


def _is_time_to_forget(record: GrantRecord, now: datetime) -> bool:
    at = forget_at(record)
    return at is not None and at <= now


def forget_at(record: GrantRecord) -> datetime | None:
    """When a revocation is forgotten, unless a row wants the grant again before then."""
    return record.unwanted_since + _REMEMBER_REVOKED if record.unwanted_since else None


def _while_missing(
    case: GrantCase, record: GrantRecord, now: datetime, is_privileged: bool
) -> GrantRecord:
    """The record of a grant that we had and Azure does not list: removed, lapsed or revoked."""
    declared, write = case.declared, case.last_write
    # Having a cut grant removed must not make its next one count as new.
    if write and write.action == "remove" and not record.cut:
        return ended(record, now)
    # With no extent the record is from release 0.1.0, which did not look.
    may_have_run_out = record.seen_to_end or not is_privileged or record.extent is None
    lapsed = has_lapsed(record, now) and may_have_run_out and not record.revoked_since
    written_at = case.unanswered_at or (write.at if write else None)
    lists_may_lag = written_at and now < written_at + LAG
    if lists_may_lag and not (lapsed or record.cut):
        return record
    is_past_until = declared is not None and is_over(declared, now)
    is_unwanted = not declared or declared.state in ("absent", "ignore") or is_past_until
    ran_to_until = is_past_until and has_lapsed(record, now) and not record.revoked_since
    if is_unwanted and (lapsed or ran_to_until or _is_time_to_forget(record, now)):
        return ended(record, now)
    # A write whose outcome is unknown may be what removed it.
    if lapsed or (is_unwanted and case.is_unanswered):
        return record
    has_run_out = has_lapsed(record, now) and may_have_run_out
    if record.cut and not (record.missing_since or has_run_out):
        record = replace(record, cut=replace(record.cut, removed_at=now))
    return replace(record, missing_since=record.revoked_since or now)
