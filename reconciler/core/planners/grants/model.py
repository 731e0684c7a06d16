"""A grant as rows declare it and as Azure has it."""

from collections.abc import Sequence
from datetime import datetime
from typing import Literal

from msgspec import Struct

from reconciler.core.ids import Key, RowId, fingerprint
from reconciler.core.scopes.kind import Timings
from reconciler.core.scopes.kinds import kind_of
from reconciler.core.state.ledger import GrantRecord, Write
from reconciler.core.state.listing import LiveGrant
from reconciler.core.state.privileges import NO_PRIVILEGE, PrivilegeRecord
from reconciler.core.tables.cells import condition_key
from reconciler.core.tables.rules import Rules
from reconciler.core.tables.schema.assignments import AssignmentRow
from reconciler.core.text import iso, span


class DeclaredGrant(Struct, frozen=True):
    """A grant as its rows declare it."""

    key: Key
    scope: str
    # All rows that declare it. The first is the one in force, and `row` is its content.
    rows: tuple[RowId, ...]
    row: AssignmentRow
    # `frozen` means that its rows disagree, so it is left as it is.
    state: Literal["present", "absent", "ignore", "frozen"]
    terms: str


class GrantCase(Struct, frozen=True):
    """All that bears on one grant: its rules, its declaration, its live state and its record."""

    key: Key
    scope: str
    rules: Rules
    declared: DeclaredGrant | None
    live: LiveGrant | None
    record: GrantRecord
    last_write: Write | None = None
    # The live grant of the other kind, if there is one.
    beside: LiveGrant | None = None
    # When a write to it was sent whose outcome is not known yet.
    unanswered_at: datetime | None = None
    privilege: PrivilegeRecord = NO_PRIVILEGE
    # Whether its current approval covers it as it is declared, and if so who gave that.
    is_covered: bool = False
    approved_by: str = ""
    # What its rows would declare, had somebody confirmed it in time.
    unreviewed: DeclaredGrant | None = None

    @property
    def is_unanswered(self) -> bool:
        return self.unanswered_at is not None

    @property
    def why_unasked(self) -> str:
        """Why it is to go although no row asks for that, as the start of a sentence."""
        return "Its review is overdue" if self.unreviewed else "No row declares it"

    @property
    def timings(self) -> Timings:
        return kind_of(self.key.scope).timings

    @property
    def rewrites_do_harm(self) -> bool:
        return kind_of(self.key.scope).rewrites_do_harm

    @property
    def predates_strict(self) -> bool:
        """Whether it goes on as declared only because it was owned before its scope was strict."""
        return self.is_covered and bool(
            self.privilege.approval and self.privilege.approval.predates_strict
        )

    @property
    def may_await_successor(self) -> bool:
        """Whether it is left alone, with no row, until a row's new grant can take its place."""
        return not self.privilege.is_hand_made or self.privilege.may_have_had_row

    @property
    def principal_type(self) -> str:
        return self.live.principal_type if self.live else self.record.principal_type


class GrantWrite(Struct, frozen=True, omit_defaults=True):
    """The payload of a grant's change."""

    justification: str = ""
    ticket: tuple[str, str] = ("", "")
    condition: str = ""
    principal_type: str = ""
    # Of the live grant, if there is one.
    name: str = ""
    had_condition: bool = False
    request_id: str = ""
    # Set only where the grant is to start later than now.
    start: datetime | None = None


def terms_of(row: AssignmentRow) -> str:
    """A fingerprint of the row's Condition, Start, Until and Duration.

    It is what an approval is for, and what two rows for one grant must agree on.
    """
    start = iso(row.start) if row.start else ""
    until = iso(row.until) if row.until else ""
    duration = span(row.duration) if row.duration else ""
    return fingerprint(condition_key(row.condition), start, until, duration)


def differing_columns(rows: Sequence[AssignmentRow]) -> list[str]:
    """The columns in which rows for one grant must agree, and these do not."""
    values: dict[str, set[object]] = {
        "Type": {row.type for row in rows},
        "State": {row.state for row in rows},
        "Start": {row.start for row in rows},
        "Until": {row.until for row in rows},
        "Duration": {row.duration for row in rows},
        "Condition": {condition_key(row.condition) for row in rows},
    }
    return [column for column, found in values.items() if len(found) > 1]


def counterpart_of(key: Key) -> Key | None:
    """The `rbac` key for an `active` one and the reverse, or else None.

    Azure can hold only one of the two at a time.
    """
    other = {"active": "rbac", "rbac": "active"}.get(key.type)
    return key.with_type(other) if other else None


def other_kind_of(key: Key) -> Key | None:
    """The `active` key for an `eligible` one and the reverse, or else None.

    Azure can hold both, and an update of one may delete the other.
    """
    other = {"active": "eligible", "eligible": "active"}.get(key.type)
    return key.with_type(other) if other else None
