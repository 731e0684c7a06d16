"""`MaxGrants` and `MaxRemovals`: over a limit, the whole class of change is held."""

from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from typing import NamedTuple

from msgspec.structs import replace

from reconciler.core.guards.context import GuardContext, Verdicts
from reconciler.core.guards.tokens import grant_token, hold, is_going_ahead, removal_token
from reconciler.core.planners.grants.model import GrantCase
from reconciler.core.planners.grants.shortening import is_shortened_by_duration, takes_access_away
from reconciler.core.reasons import Reason, Status
from reconciler.core.state.changes import Change, CountsAs, Verdict
from reconciler.core.text import plural, when

WINDOW = timedelta(hours=24)


class _DailyLimit(NamedTuple):
    """One class of change that is counted, and the words for a hold on it."""

    # It is stored with each counted write.
    name: str
    reason: Reason
    column: str
    noun: str
    effect: str = ""


_GRANTS = _DailyLimit("grants", Reason.TOO_MANY_GRANTS, "MaxGrants", "new grant")
_ASKED = _DailyLimit(
    "asked", Reason.TOO_MANY_REMOVALS, "MaxRemovals", "principal", " would lose access"
)
_UNASKED = _DailyLimit(
    "unasked", Reason.TOO_MANY_REMOVALS, "MaxRemovals", "grant", " with no row would go"
)


def limit_grants(verdicts: Verdicts, context: GuardContext) -> Iterator[Verdict]:
    """Hold all new grants when there are more than MaxGrants."""

    def subject_of(case: GrantCase, change: Change) -> str:
        return case.key.text if change.action == "create" else ""

    return _apply(_GRANTS, subject_of, verdicts, context)


def limit_asked_removals(verdicts: Verdicts, context: GuardContext) -> Iterator[Verdict]:
    """Hold all removals that rows ask for when they hit more than MaxRemovals principals."""

    def subject_of(case: GrantCase, change: Change) -> str:
        return case.key.principal if is_asked_removal(case, change, context.now) else ""

    for verdict in _apply(_ASKED, subject_of, verdicts, context):
        yield _with_release_time(verdict, context)


def limit_unasked_removals(verdicts: Verdicts, context: GuardContext) -> Iterator[Verdict]:
    """Hold all removals that no row asks for when there are more than MaxRemovals."""

    def subject_of(case: GrantCase, change: Change) -> str:
        return "" if change.rows else case.key.text

    limit = _UNASKED
    if context.declarations.unreviewed:
        limit = limit._replace(effect=" with no row or an overdue review would go")
    return _apply(limit, subject_of, verdicts, context)


def is_asked_removal(case: GrantCase, change: Change, now: datetime) -> bool:
    """Whether a row takes access away with this change, and not at an end that was planned.

    An Until is planned once it has stood for Grace. Under `strict` one that was brought forward
    never is, nor is a new row's that is before the end of the grant that it takes over.
    """
    if is_shortened_by_duration(case, change, now):
        return True
    if not case.declared or not takes_access_away(case, change):
        return False
    exempt_from = _exempt_from(case)
    return exempt_from is None or now < exempt_from


def _is_ended_early(case: GrantCase) -> bool:
    """Whether an Until was brought forward. An approval keeps to one that was then taken back."""
    approval = case.privilege.approval
    is_narrowed = approval is not None and approval.until != approval.overdue_at
    return is_narrowed or case.record.brought_forward is not None


def _exempt_from(case: GrantCase) -> datetime | None:
    """When ending the grant stops counting, because its Until has stood for Grace."""
    if case.rules.is_strict and _is_ended_early(case):
        return None
    since = case.record.until_since
    if since and case.declared and case.declared.state == "present":
        return since + case.rules.grace
    return None


def _with_release_time(verdict: Verdict, context: GuardContext) -> Verdict:
    """The verdict, saying when its hold ends by itself, so that nobody counts on it to last."""
    case, change = context.cases[verdict.key], verdict.change
    at = _exempt_from(case)
    if not (verdict.tokens and at and change) or is_shortened_by_duration(
        case, change, context.now
    ):
        return verdict
    what = f"Unless Until is changed, this goes ahead with no approval at {when(at)}."
    return verdict.with_status(Status(verdict.status.reason, f"{verdict.status.message} {what}"))


def _apply(
    limit: _DailyLimit,
    subject_of: Callable[[GrantCase, Change], str],
    verdicts: Verdicts,
    context: GuardContext,
) -> Iterator[Verdict]:
    """Count the changes of one class, and hold them all if there are too many.

    `subject_of` gives the grant or principal that a change counts as, or "" if it does not count.
    """
    written = {write.subject for write in context.counted if write.limit == limit.name}
    # What observed scopes would do is judged too, but must not hold up the enforced ones.
    enforced, with_observed = set(written), set(written)
    to_judge = []
    for key, verdict in verdicts.items():
        change, case = verdict.change, context.cases.get(key)
        if not (change and case and is_going_ahead(verdict)) or change.overdue:
            continue
        subject = subject_of(case, change)
        if not subject:
            continue
        token = grant_token("grant", case) if limit is _GRANTS else removal_token(case)
        if context.judge.approved_by(token, key, verdict.rows):
            # This only notes who approved it.
            yield hold(verdict, context, limit.reason, "", [token], limit.name)
        elif not change.approved_by:
            with_observed.add(subject)
            if case.rules.enforced:
                enforced.add(subject)
            change = replace(change, counts=CountsAs(limit.name, subject))
            to_judge.append((replace(verdict, change=change), token))

    for verdict, token in to_judge:
        rules = context.cases[verdict.key].rules
        total = len(enforced if rules.enforced else with_observed)
        most = rules.max_grants if limit is _GRANTS else rules.max_removals
        if total > most:
            how_many = plural(total, limit.noun)
            what = f"{how_many}{limit.effect} here in 24 hours, and {limit.column} is {most}."
            verdict = hold(verdict, context, limit.reason, what, [token], limit.name)
        yield verdict
