"""What the ledger remembers so that each privileged grant is accounted for. All of it is stored."""

from datetime import datetime

from msgspec import Struct

from reconciler.core.ids import RowId


class CurrentApproval(Struct, frozen=True, omit_defaults=True):
    """A grant's one approval, as it stands after any narrowing of the row."""

    # The approval's id, its approvers in words, the token that was honoured, and for which row.
    id: str = ""
    by: str = ""
    token: str = ""
    row: RowId | None = None
    # The terms and the generation on which the grant may be written. With no terms it may not be,
    # and only the end is left in force.
    terms: str = ""
    generation: str = ""
    # The Until of those terms.
    until: datetime | None = None
    # From when no limit holds the grant's removal. That is later than an Until which the row alone
    # brought forward, until that has stood for Grace.
    overdue_at: datetime | None = None
    # Set once the row has brought that Until forward: the end that was approved, or NEVER.
    narrowed_from: datetime | None = None
    withdrawn_by: str = ""
    # Nobody gave it: the service owned this standing access when its scope became strict.
    predates_strict: bool = False

    @property
    def end(self) -> datetime | None:
        """When the grant is to be removed, or None for never."""
        return min(filter(None, (self.until, self.overdue_at)), default=None)


class PrivilegeRecord(Struct, frozen=True, omit_defaults=True):
    """Whether a grant needs an approval, and what accounts for it."""

    needs_approval: bool = False
    # Set while it needs one only because a `Scopes` row was lost: what Privileged was just after.
    kept_under: str = ""
    approval: CurrentApproval | None = None
    # It was approved, or a row took it over when that needed no approval. If not, it is hand-made.
    is_legitimate: bool = False
    # The name of the assignment that this is true of, and since when Azure has not listed it.
    name: str = ""
    gone_since: datetime | None = None
    # It was live at its scope's first enforced pass, when some row may have been meant for it.
    may_have_had_row: bool = False
    # The time of that pass, if it had a row then and Azure did not list it. Lists can lag.
    unlisted_at: datetime | None = None

    @property
    def is_hand_made(self) -> bool:
        """Whether the grant, if it is live, needs an approval and has nothing to account for it."""
        return self.needs_approval and not self.is_legitimate


class HeldRole(Struct, frozen=True, omit_defaults=True):
    """A custom role whose edit needs an approval."""

    # The `Scopes` rows that were deleted already when it was last held for a rule that stands.
    deleted_rows: tuple[str, ...] = ()
    # Set while it needs one only because a row was lost: what Privileged was just after.
    kept_under: str = ""


class UnresolvedRow(Struct, frozen=True):
    """A row that a first pass could not resolve, nor any pass since."""

    version: str
    # The earliest such pass. The row counts for no scope whose first pass was before that.
    since: datetime


class FirstPasses(Struct, frozen=True, omit_defaults=True):
    """Which scopes of a shard have had their first enforced pass. Only `Scopes` bears on that."""

    # Whether each scope has been enforced. One that is not listed is as the nearest above it.
    enforced: dict[str, bool] = {}
    # By `RowId.key`.
    unresolved_rows: dict[str, UnresolvedRow] = {}
    # While there are such rows: when each scope had its first pass, if that left any.
    unresolved_at: dict[str, datetime | None] = {}


NO_PRIVILEGE = PrivilegeRecord()
