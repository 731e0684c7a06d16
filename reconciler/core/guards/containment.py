"""Keeps a new grant from giving back what a revocation or a leaver row has taken away."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import timedelta
from functools import cached_property

from msgspec.structs import replace

from reconciler.core.guards.approval import holds_revoked, was_revoked_twice
from reconciler.core.guards.context import GuardContext, Verdicts
from reconciler.core.guards.tokens import grant_token, hold
from reconciler.core.planners.grants.model import GrantCase
from reconciler.core.planners.grants.records import forget_at
from reconciler.core.reasons import Reason, Status
from reconciler.core.scopes.kinds import shard_of
from reconciler.core.scopes.paths import contains
from reconciler.core.state.changes import Verdict, decide_all
from reconciler.core.state.containment import NO_CONTAINMENT, Containment, LeaverRow, Revocation
from reconciler.core.state.facts import CannotPlan
from reconciler.core.text import iso, when

_HOLD_AFTER_LEAVER = timedelta(days=30)


def hold_near_revocations(verdicts: Verdicts, context: GuardContext) -> Iterator[Verdict]:
    """Hold a new grant of a role that was revoked from its principal at an overlapping scope.

    That goes for any Type, and for a grant that has lapsed, but not for a change to a live one. The
    hold lasts until it is approved, or the revoked grant is back.
    """
    causes = Causes(context)
    for verdict in _new_grants(verdicts):
        case = context.cases[verdict.key]
        if revocations := causes.revocations(case):
            first = revocations[0]
            what = (
                f"Somebody else revoked this principal's {first.key.type} grant of the same role "
                f"at {first.scope}, as was found at {when(first.at)}. This one would give that "
                "access back."
            )
            tokens = [grant_token(f"near {r.key.text} {iso(r.at)}", case) for r in revocations]
            yield hold(verdict, context, Reason.REVOKED, what, tokens)


def hold_after_leavers(verdicts: Verdicts, context: GuardContext) -> Iterator[Verdict]:
    """Hold a new grant to a principal whose leaver row went in the last 30 days.

    It reaches as far as that row's bounds did, and lasts until it is approved.
    """
    causes = Causes(context)
    for verdict in _new_grants(verdicts):
        case = context.cases[verdict.key]
        if leavers := causes.leavers(case):
            what = f"The principal was a leaver by row {leavers[0].row}, which is gone."
            yield hold(verdict, context, Reason.RECENT_LEAVER, what, [grant_token("leaver", case)])


def wait_for_containment(verdicts: Verdicts, context: GuardContext) -> Iterator[Verdict]:
    """Put off a new grant while what was revoked above or below the shard cannot be read."""
    for verdict in _new_grants(verdicts):
        try:
            context.facts.containment(context.snapshot.ancestors)
        except CannotPlan:
            what = (
                "It waits until what was revoked above and below this scope can be read from "
                "storage. If that lasts, run `pim-reconciler doctor`."
            )
            if verdict.due:
                yield verdict.with_status(Status(Reason.WAITING, what))


def _new_grants(verdicts: Verdicts) -> list[Verdict]:
    return [verdict for verdict in verdicts.values() if is_new_grant(verdict)]


def is_new_grant(verdict: Verdict) -> bool:
    """Whether the verdict would give access that is not there, now or once it is approved."""
    change = verdict.change
    if not (change and verdict.key.principal and (verdict.due or verdict.tokens)):
        return False
    has_lapsed = change.action == "renew" and not change.basis
    return (change.action == "create" or has_lapsed) and not change.puts_back


class Causes:
    """Finds what holds a new grant: in this shard, in those above and below, and from before."""

    def __init__(self, context: GuardContext) -> None:
        self._context = context

    def of(self, case: GrantCase) -> Containment:
        return Containment(self.revocations(case), self.leavers(case))

    def revocations(self, case: GrantCase) -> tuple[Revocation, ...]:
        """The revocations that overlap the grant. One that has merely aged goes on holding it."""
        key, now = case.key, self._context.now
        if case.record.revoked_since:
            # It is not new: whether it is restored is for its own OnRevoked to say.
            return ()
        aged = (r for r in case.record.held_by.revocations if r.forget_at and r.forget_at <= now)
        found = {each.key: each for each in aged}
        for each in self._revocations[key.principal]:
            if each.key.role == key.role and _overlap(each.key.scope, key.scope):
                found[each.key] = each
        return tuple(found[other] for other in sorted(found))

    def leavers(self, case: GrantCase) -> tuple[LeaverRow, ...]:
        """The leaver rows that went lately or have held the grant before, within their bounds."""
        found = {each.row: each for each in self._leavers[case.key.principal]}
        found |= {each.row: each for each in case.record.held_by.leavers}
        bounds = self._context.bounds
        return tuple(
            found[row] for row in sorted(found) if bounds.may_include(row.partition, case.key)
        )

    @cached_property
    def _revocations(self) -> dict[str, list[Revocation]]:
        found = defaultdict(list)
        for each in (*self._elsewhere.revocations, *self._context.containment.revocations):
            found[each.key.principal].append(each)
        return found

    @cached_property
    def _leavers(self) -> dict[str, list[LeaverRow]]:
        found = defaultdict(list)
        for each in (*self._elsewhere.leavers, *self._context.containment.leavers):
            if each.gone_since and self._context.now < each.gone_since + _HOLD_AFTER_LEAVER:
                found[each.principal].append(each)
        return found

    @cached_property
    def _elsewhere(self) -> Containment:
        try:
            return self._context.facts.containment(self._context.snapshot.ancestors)
        except CannotPlan:
            return NO_CONTAINMENT  # `wait_for_containment` stops what would go ahead.


def _overlap(revoked: str, new: str) -> bool:
    """Whether one scope lies within the other. Only shards above and below are ever compared."""
    return shard_of(revoked) != shard_of(new) or contains(revoked, new) or contains(new, revoked)


def is_held_revocation(case: GrantCase, before: Containment) -> bool:
    """Whether the grant was revoked, and would not be restored without approval."""
    if not case.record.revoked_since:
        return False
    if not case.rules.enforced:
        # Losing a Scopes row must not release what the revocation holds elsewhere.
        return any(each.key == case.key for each in before.revocations)
    return holds_revoked(case) or was_revoked_twice(case)


def went_with_scope(case: GrantCase, verdicts: Verdicts, context: GuardContext) -> bool:
    """Whether the grant is gone because its scope is, which is no revocation."""
    if verdict := verdicts.get(case.key):
        return verdict.status.reason is Reason.SCOPE_GONE
    scope, since = case.key.scope, case.record.missing_since
    if case.live or not since or scope == shard_of(scope):
        return False
    try:
        return context.facts.is_gone(scope, since)
    except CannotPlan:
        return False


def containment_in(verdicts: Verdicts, context: GuardContext, before: Containment) -> Containment:
    """The shard's own held revocations, and the leaver rows that it has or has lately lost."""
    revocations = []
    held = [case for case in context.cases.values() if is_held_revocation(case, before)]
    went = list(decide_all(lambda case: went_with_scope(case, verdicts, context), held))
    for case, is_gone in zip(held, went, strict=True):
        if (at := case.record.last_revoked) and not is_gone:
            revocations.append(Revocation(case.key, case.scope, at, forget_at(case.record)))
    now = context.now
    leavers = {LeaverRow(row, principal) for row, principal in context.declarations.leavers.items()}
    for old in before.leavers:
        gone_since = old.gone_since or now
        if replace(old, gone_since=None) not in leavers and now < gone_since + _HOLD_AFTER_LEAVER:
            leavers.add(replace(old, gone_since=gone_since))
    in_order = sorted(leavers, key=lambda each: (each.row, each.principal))
    return Containment(tuple(revocations), tuple(in_order))
