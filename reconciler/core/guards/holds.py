"""Held changes, grouped as an approver sees them."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from reconciler.core.approvals.progress import HoldProgress, Rejection, name_of, progress_of
from reconciler.core.approvals.second_person import Requirement
from reconciler.core.guards.context import GuardContext
from reconciler.core.ids import Key, RowId, fingerprint
from reconciler.core.planners.grants.model import GrantCase
from reconciler.core.reasons import Reason, Status
from reconciler.core.state.changes import Verdict, decide_all
from reconciler.core.tables.editors import RowHistory
from reconciler.core.tables.schema.assignments import AssignmentRow
from reconciler.core.text import PERMANENT, quote, span, span_in_words, when

# An approver in a policy's settings.
_TYPED_ID = re.compile(r"\b(?:user|group):([0-9a-f-]{36})\b")
NO_EDITOR = "unknown (no command recorded it)"
_LONGEST_NOTE = 1000
_MOST_ROWS = 5
_AFTER_REJECTION = "It stays held, with no reminders, until its row changes or it is approved."


class HeldChange(Struct, frozen=True, omit_defaults=True):
    """One held change, as the approver is shown it."""

    key: Key
    scope: str
    action: str
    rows: tuple[RowId, ...] = ()
    # All that the approval is for, besides the key.
    terms: tuple[str, ...] = ()
    # When what is live now ends.
    ends: datetime | None = None
    # When the access that is asked for ends, with None for never, and the same in plain words.
    # The words are blank where no access is asked for.
    access_ends: datetime | None = None
    access_ends_in_words: str = ""
    justification: str = ""
    ticket: str = ""
    # Who last edited the row that those are from, or blank if unknown, and when that was seen.
    edited_by: str = ""
    edited_at: datetime | None = None
    # The same name for each of its other rows, in their order.
    others_edited_by: tuple[str, ...] = ()
    # None where `Approvers` is not set.
    requirement: Requirement | None = None
    # What a rejection names it by. It is another after any edit to its rows.
    mark: str = ""
    rejection: Rejection | None = None
    # The channel of its scope.
    channel: str = ""

    @property
    def context_lines(self) -> tuple[str, ...]:
        """What an approver should know besides the terms, each as `Name: value`."""
        editor = self.edited_by or NO_EDITOR
        values = {
            "Access ends": self.access_ends_in_words,
            "Justification": self.justification and quote(self.justification, _LONGEST_NOTE),
            "Ticket": self.ticket and quote(self.ticket),
            "Last edited by": editor if self.mark and (self.rows or self.edited_at) else "",
            "Other rows": self._other_rows,
        }
        return tuple(f"{name}: {value}" for name, value in values.items() if value)

    @property
    def _other_rows(self) -> str:
        pairs = zip(self.rows[1:], self.others_edited_by, strict=False)
        rows = [f"{row}, last edited by {editor or NO_EDITOR}" for row, editor in pairs]
        if len(rows) > _MOST_ROWS:
            rows[_MOST_ROWS:] = [f"and {len(rows) - _MOST_ROWS:,} more"]
        return "; ".join(rows)


class Hold(Struct, frozen=True, omit_defaults=True):
    """Held changes that are approved together.

    Its id is a fingerprint of their tokens, so it is another hold when they change.
    """

    id: str
    shard: str
    reason: Reason
    message: str
    changes: tuple[HeldChange, ...]
    tokens: tuple[str, ...]
    progress: HoldProgress = HoldProgress()

    @property
    def rejection(self) -> Rejection | None:
        """The latest rejection, if every one of the changes has been rejected."""
        found = [change.rejection for change in self.changes if change.rejection]
        return max(found, key=lambda each: each.at) if len(found) == len(self.changes) else None

    def next_step(self, change: HeldChange) -> str:
        """How one of its changes stands, and what releases it."""
        if change.rejection:
            return f"{change.rejection} {_AFTER_REJECTION}"
        return " ".join((*self.progress.notes, self.reason.cure_for_hold(self.id)))


class _Gathered(NamedTuple):
    hold: Hold
    verdicts: list[Verdict]


def gather_holds(
    context: GuardContext, verdicts: Mapping[Key, Verdict], cases: Mapping[Key, GrantCase]
) -> tuple[list[Hold], list[Verdict]]:
    """The holds, and the held verdicts with the command that releases each."""
    groups: dict[tuple[str, Reason], list[Verdict]] = defaultdict(list)
    for verdict in verdicts.values():
        if verdict.tokens:
            groups[verdict.hold_group, verdict.status.reason].append(verdict)
    gathered = list(decide_all(lambda held: _gather(held, cases, context), groups.values()))
    return [each.hold for each in gathered], [v for each in gathered for v in each.verdicts]


def to_keep(hold: Hold) -> Hold:
    """The hold of rows that would keep a live grant as it is, which takes no write."""
    return replace(hold, changes=tuple(replace(each, action="keep") for each in hold.changes))


def _gather(
    held: Sequence[Verdict], cases: Mapping[Key, GrantCase], context: GuardContext
) -> _Gathered:
    judge, shard, status = context.judge, context.snapshot.shard, held[0].status
    tokens = tuple(sorted({token for verdict in held for token in verdict.tokens}))
    changes = tuple(decide_all(lambda v: _held_change(v, cases.get(v.key), context), held))
    tallies = decide_all(lambda v: [judge.tally(each, v.key, v.rows) for each in v.tokens], held)
    hold = Hold(
        id=fingerprint(shard, *tokens)[:12],
        shard=shard,
        reason=status.reason,
        message=status.message,
        changes=changes,
        tokens=tokens,
        progress=progress_of(
            [tally for of_one in tallies for tally in of_one if not tally.is_enough],
            [change.requirement for change in changes if change.requirement],
            judge,
        ),
    )
    pairs = zip(held, changes, strict=True)
    return _Gathered(hold, [_with_next_step(verdict, change, hold) for verdict, change in pairs])


def _with_next_step(verdict: Verdict, change: HeldChange, hold: Hold) -> Verdict:
    """The verdict, saying how its hold stands and what releases it."""
    status = Status(hold.reason, f"{verdict.status.message} {hold.next_step(change)}")
    return verdict.with_status(status, hold_group=hold.id, is_rejected=bool(change.rejection))


def _held_change(verdict: Verdict, case: GrantCase | None, context: GuardContext) -> HeldChange:
    change, judge = verdict.change, context.judge
    # With no change, what is held is a write that lies ahead, or leaving the grant as it is.
    upcoming = "renew" if verdict.basis else "create"
    if verdict.basis and not verdict.next_write:
        upcoming = "keep"
    details = change.details if change and not case else ()
    histories = _histories(verdict, case, context)
    first, *others = [each or RowHistory() for each in histories or [None]]
    times = (each.at and each.at.timestamp() for each in histories if each)
    mark = fingerprint(*verdict.tokens, *times)
    requirement = judge.requirement(verdict.key, verdict.rows)
    refused = judge.rejection(mark, requirement)
    held = HeldChange(
        key=verdict.key,
        scope=verdict.scope,
        action=change.action if change else upcoming,
        rows=verdict.rows,
        terms=tuple(_with_names(line, context) for line in details),
        ends=verdict.status.ends,
        edited_by=first.last.name,
        edited_at=first.at,
        others_edited_by=tuple(each.last.name for each in others),
        requirement=requirement,
        mark=mark,
        rejection=Rejection(refused.by, refused.at, refused.reason) if refused else None,
        channel=context.rules_by_scope.at(verdict.scope.lower()).channel,
    )
    if not (case and case.declared):
        return held
    row = case.declared.row
    ticket = " ".join(filter(None, (row.ticket_system, row.ticket_number)))
    held = replace(held, justification=row.justification, ticket=ticket)
    if case.declared.state == "ignore" and case.live:
        end = case.live.end
        words = when(end) if end else "never, as it is left alone"
        return replace(held, access_ends=end, access_ends_in_words=words)
    if case.declared.state != "present":
        return held
    words = _end_in_words(row)
    return replace(
        held, terms=_terms_in_words(row), access_ends=row.until, access_ends_in_words=words
    )


def _histories(
    verdict: Verdict, case: GrantCase | None, context: GuardContext
) -> list[RowHistory | None]:
    """That of each of the verdict's rows, or of the row that its grant has lost, if it has one."""
    lost = [case.record.row] if case and case.record.row else []
    return [context.snapshot.histories.get(row.key) for row in verdict.rows or lost]


def _with_names(line: str, context: GuardContext) -> str:
    """The line, with a name before the id of each user and group."""

    def named(match: re.Match[str]) -> str:
        person = context.facts.principal(match[1]).person
        return f"{name_of(person)} ({match[0]})" if person else match[0]

    return _TYPED_ID.sub(named, line)


def _end_in_words(row: AssignmentRow) -> str:
    """When the access ends. Duration is only the length of a term, and is easily taken for it."""
    if row.until:
        return when(row.until)
    if row.type == "rbac" or row.duration == PERMANENT:
        return "never"
    if row.duration:
        return f"never, as it is renewed every {span_in_words(row.duration)}"
    return "never, as it is renewed for as long as the row is there"


def _terms_in_words(row: AssignmentRow) -> tuple[str, ...]:
    lines = []
    if row.start:
        lines.append(f"Start: {when(row.start)}")
    lines.append(f"Until: {when(row.until) if row.until else 'never'}")
    if row.duration:
        lines.append(f"Duration: {span(row.duration)}")
    lines.append(f"Condition: {quote(row.condition, 32768) if row.condition else 'none'}")
    return tuple(lines)
