"""What needs attention: one finding for one cause, however many grants or rows it hits."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from operator import attrgetter
from typing import NamedTuple, overload

from msgspec import Struct

from reconciler.core.alerts.topics import LEVELS, Level
from reconciler.core.guards.holds import Hold
from reconciler.core.ids import Key, RowId
from reconciler.core.reasons import Reason, Status
from reconciler.core.scopes.kinds import cure_at
from reconciler.core.scopes.labels import label
from reconciler.core.state.listing import GRANT_TYPES
from reconciler.core.status.view import Entry, RowStatus, View
from reconciler.core.text import plural, when
from reconciler.report.grants import ReportedGrant, shard_label

_SOON = timedelta(days=14)
_OVERDUE = timedelta(hours=1)
EVER, _NEVER = datetime.min.replace(tzinfo=UTC), datetime.max.replace(tzinfo=UTC)
# Reasons that need nobody's attention. Not a set, as an enum is slow to hash.
_ROUTINE = (
    Reason.IN_SYNC,
    Reason.IGNORED,
    Reason.DUE,
    Reason.NOT_READ_YET,
    Reason.IN_FLIGHT,
    Reason.NOT_STARTED,
    Reason.WAITING,
    Reason.TOO_SOON,
)


class FindingLine(NamedTuple):
    """One grant, row, hold or shard that a finding is about."""

    label: str
    detail: str = ""
    command: str = ""
    # The grant that it is about, if any: that one can be found in the table too.
    key: Key | None = None
    # The same for a hold, and for the rows behind what is no grant.
    hold: str = ""
    rows: tuple[RowId, ...] = ()
    # Set on a line about a date, whose grant may be any of a great many.
    entry: Entry | None = None


class _Dated(Struct, gc=False):
    at: datetime
    key: Key
    grant: ReportedGrant


@dataclass(frozen=True)
class _DatedLines(Sequence[FindingLine]):
    """A line for each grant and its date. All may be due at once, so each is worded when read."""

    word: str
    due: Sequence[_Dated]

    def __len__(self) -> int:
        return len(self.due)

    @overload
    def __getitem__(self, index: int) -> FindingLine: ...

    @overload
    def __getitem__(self, index: slice) -> list[FindingLine]: ...

    def __getitem__(self, index: int | slice) -> FindingLine | list[FindingLine]:
        if isinstance(index, slice):
            return list(_DatedLines(self.word, self.due[index]))
        each = self.due[index]
        detail = f"{self.word} {when(each.at)}."
        return FindingLine(each.grant.label, detail, key=each.key, entry=each.grant.entry)


@dataclass(frozen=True)
class Finding:
    """One cause that needs attention, with its cure and what it affects."""

    title: str
    # Backticks in it mark a command.
    cure: str = ""
    level: Level = "warning"
    # The grants that it affects. If there are no `lines`, these are listed by their labels.
    keys: Sequence[Key] = ()
    lines: Sequence[str | FindingLine] = ()
    reason: Reason | None = None


_UNAPPROVED = Finding(
    "Privileged access is undeclared, or has outlived its approval.",
    "Find out why. Remove it with a row whose State is absent, or have a row for it approved.",
    "urgent",
)
_NOT_RENEWED = Finding(
    "Declared access ends within 14 days, and is not being renewed.",
    "Mend what the grant's state names, or set Mode to enforce in Scopes.",
    "urgent",
)
_RENEWAL_OVERDUE = Finding(
    "Renewals are overdue.",
    "Run `pim-reconciler doctor` to see whether the service is running.",
    "urgent",
)
_UNMANAGED_ENDS = Finding(
    "Access that the service does not manage ends within 14 days.",
    "To keep it, add a row for it with State present.",
)
REVIEW_DUE = Finding(
    "A review is due.",
    "Check that the access is still needed, and keep or drop it with `pim-reconciler review`.",
)
_UNTIL_NEAR = Finding("Access reaches its Until within 14 days.", "To keep it, move Until.", "info")


def findings_of(
    views: Sequence[View],
    grants: Sequence[ReportedGrant],
    statuses: Sequence[RowStatus],
    now: datetime,
    unusual: Sequence[ReportedGrant] | None = None,
) -> list[Finding]:
    """All that needs attention, the most urgent first.

    `unusual` saves looking through all the grants for those whose `calm_until` is EVER.
    """
    unusual = grants if unusual is None else unusual
    found = [_unapproved(unusual), *_by_date(grants, now), *_by_reason(views, unusual, statuses)]
    found = [finding for finding in found if finding.lines]
    return sorted(found, key=lambda finding: LEVELS.index(finding.level))


def is_routine(status: Status) -> bool:
    """Whether the status needs nobody's attention."""
    return status.reason in _ROUTINE


def calm_until(grant: ReportedGrant) -> datetime:
    """The time before which the grant is in no finding, so that it can be left out."""
    if not is_routine(grant.status) or _is_unapproved(grant):
        return EVER
    first = min(grant.lapses or _NEVER, _review_date(grant) or _NEVER, grant.planned_end or _NEVER)
    return min(first - _SOON, grant.renews or _NEVER)


def _unapproved(grants: Sequence[ReportedGrant]) -> Finding:
    """The finding about privileged grants that are undeclared, or kept past their approval."""
    lines = []
    for grant in filter(_is_unapproved, grants):
        end = f"It ends {when(grant.ends)}." if grant.ends else "It has no end."
        detail = f"{grant.entry.status.detail or 'No row declares it.'} {end}"
        lines.append(FindingLine(grant.label, detail, key=grant.entry.key))
    return replace(_UNAPPROVED, keys=[line.key for line in lines if line.key], lines=lines)


def _is_unapproved(grant: ReportedGrant) -> bool:
    entry = grant.entry
    is_undeclared = entry.privileged and entry.live and not entry.rows
    return is_undeclared or entry.past_approval


def _by_date(grants: Sequence[ReportedGrant], now: datetime) -> Iterator[Finding]:
    """The findings about dates that are near or past. Some may have no lines."""
    soon, overdue = now + _SOON, now - _OVERDUE
    not_renewed, late, unmanaged, reviews, ending = (list[_Dated]() for _ in range(5))
    for grant in grants:
        key = grant.entry.key
        if (at := grant.lapses) and at < soon:
            (not_renewed if _is_declared(grant) else unmanaged).append(_Dated(at, key, grant))
        if (at := grant.renews) and at < overdue:
            late.append(_Dated(at, key, grant))
        if (at := _review_date(grant)) and at < soon:
            reviews.append(_Dated(at, key, grant))
        if (at := grant.planned_end) and at < soon and grant.entry.until:
            ending.append(_Dated(at, key, grant))

    for finding, word, due in (
        (_NOT_RENEWED, "Ends", not_renewed),
        (_RENEWAL_OVERDUE, "Was due", late),
        (_UNMANAGED_ENDS, "Ends", unmanaged),
        (REVIEW_DUE, "Review by", reviews),
        (_UNTIL_NEAR, "Ends", ending),
    ):
        due.sort(key=attrgetter("at"))
        keys = [each.key for each in due]
        yield replace(finding, keys=keys, lines=_DatedLines(word, due))


def _review_date(grant: ReportedGrant) -> datetime | None:
    entry = grant.entry
    if not entry.live:
        return None
    return entry.review.due if entry.review else entry.review_by


def _is_declared(grant: ReportedGrant) -> bool:
    return bool(grant.entry.rows) and grant.entry.status.reason is not Reason.IGNORED


def _by_reason(
    views: Sequence[View], grants: Sequence[ReportedGrant], statuses: Sequence[RowStatus]
) -> Iterator[Finding]:
    """One finding for each reason code that a shard, hold, grant, policy, role or row has."""
    # Each line with the scope that it is about, or "" for none.
    lines: dict[Reason, list[tuple[str, FindingLine]]] = defaultdict(list)
    keys: dict[Reason, list[Key]] = defaultdict(list)
    # A row gets a line of its own only if no grant or shard of its is listed for the same reason.
    covered_rows: dict[Reason, set[RowId]] = defaultdict(set)
    rows = {row.id: row.status for view in views for row in view.statuses}
    rows.update((row.id, row.status) for row in statuses)
    shards = {row.id: view.shard for view in views for row in view.statuses}

    def add(reason: Reason, scope: str, line: FindingLine) -> None:
        lines[reason].append((scope, line))

    for view in views:
        if trouble := view.trouble:
            add(trouble.reason, view.shard, FindingLine(shard_label(view), trouble.detail))
            covered_rows[trouble.reason].update(row.id for row in view.statuses)
            covered_rows[trouble.reason].update(row for entry in view.entries for row in entry.rows)
            continue
        for hold in view.holds:
            add(hold.reason, view.shard, _hold_line(hold, view))
            covered_rows[hold.reason].update(row for each in hold.changes for row in each.rows)
        for entry in view.entries:
            if (reason := entry.status.reason) not in _ROUTINE:
                covered_rows[reason].update(entry.rows)
                if entry.key.type not in GRANT_TYPES and not entry.hold:
                    name = label(entry.key, entry.scope, view.names)
                    add(reason, view.shard, FindingLine(name, entry.status.detail, rows=entry.rows))
    for grant in grants:
        if grant.status.reason is Reason.UNDECLARED and _is_unapproved(grant):
            continue
        if (reason := grant.status.reason) not in _ROUTINE:
            keys[reason].append(grant.entry.key)
            # An unread shard or a hold has one line for all its grants.
            if grant.status is grant.entry.status and not grant.entry.hold:
                line = FindingLine(grant.label, grant.status.detail, key=grant.entry.key)
                add(reason, grant.entry.scope, line)
    for row_id, status in sorted(rows.items()):
        if status.reason not in _ROUTINE and row_id not in covered_rows[status.reason]:
            line = FindingLine(f"Row {row_id}", status.detail, rows=(row_id,))
            add(status.reason, shards.get(row_id, ""), line)

    for reason in sorted(lines, key=_rank):
        cure, shown = _with_cures(reason, lines[reason])
        yield Finding(reason.cause, cure, _level(reason), keys[reason], shown, reason)


def _with_cures(
    reason: Reason, lines: Sequence[tuple[str, FindingLine]]
) -> tuple[str, list[FindingLine]]:
    """The cure for all the lines, and the lines. Where kinds of scope differ, each has its own."""
    cures = [cure_at(scope, reason) for scope, _ in lines]
    shared = cures[0] if len(set(cures)) == 1 else ""
    shown = []
    for cure, (_, line) in zip(cures, lines, strict=True):
        detail = line.detail.removesuffix(cure).strip().removesuffix(reason.cause).strip()
        shown.append(line._replace(detail=detail if shared else f"{detail} {cure}".strip()))
    return shared, shown


def _hold_line(hold: Hold, view: View) -> FindingLine:
    first, others = hold.changes[0], len(hold.changes) - 1
    text = f"{first.action.capitalize()} {label(first.key, first.scope, view.names)}"
    if others:
        text += f", and {plural(others, 'more change')}"
    return FindingLine(text, hold.message, f"pim-reconciler approve {hold.id}", hold=hold.id)


def _level(reason: Reason) -> Level:
    if reason.state == "failed" or reason is Reason.STALE_SNAPSHOT:
        return "urgent"
    quiet = reason.state in ("ok", "ended") or reason in (Reason.UNDECLARED, Reason.OBSERVED)
    return "info" if quiet else "warning"


def _rank(reason: Reason) -> tuple[int, str]:
    order = ("failed", "held", "invalid", "pending", "drift", "ended", "ok")
    return order.index(reason.state), reason.value
