"""What the service must remember of one shard from pass to pass.

All of it is stored, so no field can be renamed.
"""

from datetime import datetime
from typing import Literal, NamedTuple

from msgspec import Struct

from reconciler.core.ids import RowId
from reconciler.core.reasons import Reason, Status
from reconciler.core.state.approvals import ApprovalsRecord
from reconciler.core.state.changes import Action, Exposure, Outcome
from reconciler.core.state.containment import NO_CONTAINMENT, Containment, Cut, Extent
from reconciler.core.state.facts import Need
from reconciler.core.state.privileges import FirstPasses, HeldRole, PrivilegeRecord
from reconciler.core.state.reviews import ReviewClock
from reconciler.core.state.row_effects import RowEffect
from reconciler.core.tables.profile import StrictRow


class GrantRecord(Struct, frozen=True, omit_defaults=True):
    """What is remembered of one grant."""

    # Since when a row has declared it in an enforced scope, which row, and on what terms.
    owned_since: datetime | None = None
    row: RowId | None = None
    terms: str = ""
    # Whether it was live or was granted while we owned it, and when it was last known to end.
    had: bool = False
    ends: datetime | None = None
    principal_type: str = ""
    # Since when it has been gone before its end, which means that somebody else removed it.
    missing_since: datetime | None = None
    # Since when no row has called for the missing grant.
    unwanted_since: datetime | None = None
    # The last revocation that we undid.
    revoked_at: datetime | None = None
    # The grant's generation, which goes into approval tokens. It changes whenever the grant is
    # removed or revoked, which ends its approval.
    life: str = ""
    # The row's Until, and since when the row has had that value.
    until: datetime | None = None
    until_since: datetime | None = None
    # Set while that Until is earlier than the access was once to last: that end, or NEVER.
    brought_forward: datetime | None = None
    # The end of a live grant's approval, where Azure would not end the grant by then.
    approved_until: datetime | None = None
    # When its removal was announced, because no row declares it. Grace runs from then.
    announced: datetime | None = None
    # A hold that stays until it is approved, even when its cause has passed.
    held_for: Reason | None = None
    # Since when its principal has looked deleted, while its removal was blocked.
    deleted_since: datetime | None = None
    # When Azure last refused an extension that could wait.
    not_extended_at: datetime | None = None
    # Whether the service made it or found it there. Release 0.1.0 did not note that.
    origin: Literal["", "created", "adopted"] = ""
    created_at: datetime | None = None
    # How far it reaches as we left or found it, and how somebody else has narrowed it since.
    extent: Extent | None = None
    cut: Cut | None = None
    # Whether a pass saw it live in the last minutes before `ends`.
    seen_to_end: bool = False
    # What has held it since before it was made.
    held_by: Containment = NO_CONTAINMENT

    @property
    def is_owned(self) -> bool:
        """Whether we have had the grant and still own it. One that was let go may keep `had`."""
        return self.had and self.owned_since is not None

    @property
    def revoked_since(self) -> datetime | None:
        """Since when it has been removed or narrowed by somebody else."""
        return self.cut.at if self.cut else self.missing_since

    @property
    def last_revoked(self) -> datetime | None:
        """When more was last taken from it. No approval from before then brings it back."""
        if self.cut:
            return self.cut.removed_at or self.cut.deepened_at or self.cut.at
        return self.missing_since


class Write(Struct, frozen=True, omit_defaults=True):
    """The last write that Azure accepted."""

    at: datetime
    action: Action
    terms: str
    basis: str
    request_id: str = ""
    outdates: Need | None = None
    # Whether a pass has checked its effect against Azure's lists.
    seen: bool = False
    # The condition that it asked for, which the row may have changed since.
    condition: str = ""


class Failure(Struct, frozen=True):
    """The last failed write, and when to try again."""

    # A fingerprint of what was tried, and how often in a row that has failed.
    attempt: str
    attempts: int
    retry_at: datetime
    status: Status
    # How many of those attempts Azure accepted, to no effect.
    not_applied: int = 0


class WriteHistory(Struct, frozen=True, omit_defaults=True):
    """How the last writes to one grant, policy or role went."""

    write: Write | None = None
    failure: Failure | None = None


class Resolved(Struct, frozen=True, array_like=True):
    """The last version of an Assignments row whose role and principal could be resolved."""

    cells: dict[str, str]
    role: str
    principal: str


class TreePosition(Struct, frozen=True, omit_defaults=True):
    """The management groups above a shard, and the `Scopes` rows that apply to it."""

    ancestors: tuple[str, ...] = ()
    scope_rows: frozenset[str] = frozenset()
    # When the shard last moved in the tree, or one of those rows was moved or deleted.
    slipped_at: datetime | None = None
    # What makes scopes strict, so that losing that row releases nothing: see `strict_scopes`.
    strict: dict[str, StrictRow | None] = {}


class CountedWrite(NamedTuple):
    """A write that counts towards a daily limit, and the grant or principal that it counts as."""

    at: datetime
    limit: str
    subject: str


# What became of a claim outside its bounds. `kept` is in force with no approval.
Standing = Literal["held", "kept", "approved"]


class BoundsRecord(Struct, frozen=True, omit_defaults=True):
    """What is remembered of the claims that are outside the bounds that `Delegations` sets."""

    # A fingerprint of the bounds, to tell the pass in which they change.
    mark: str = ""
    # By a fingerprint of the claim: its standing, and when an approval of it last ended.
    standings: dict[str, Standing] = {}
    spent: dict[str, datetime] = {}
    # By `Key.text`: the cells on which a grant goes on while an edit of its row is held.
    owned: dict[str, dict[str, str]] = {}


class Ledger(Struct, frozen=True, omit_defaults=True):
    """All that is remembered of one shard."""

    # The record of each grant, and the write history of each grant, policy and role, by `Key.text`.
    records: dict[str, GrantRecord] = {}
    traces: dict[str, WriteHistory] = {}
    # By `RowId.key`.
    resolved: dict[str, Resolved] = {}
    # The keys of the absent rows whose object id no grant and no directory has had so far.
    unconfirmed: frozenset[str] = frozenset()
    # The writes of the last 24 hours that count towards a limit.
    counted: tuple[CountedWrite, ...] = ()
    # By `EffectId.text`: the totals of the rows whose changes here are held as too many.
    over_limit: dict[str, RowEffect] = {}
    # The shard's position in the tree at the last pass.
    footing: TreePosition = TreePosition()
    # Outcomes that this ledger already includes, by request id, for as long as their intents are
    # still stored.
    settled: dict[str, Outcome] = {}
    bounds: BoundsRecord = BoundsRecord()
    # What accounts for each grant that needs an approval or is ignored, by `Key.text`.
    privileges: dict[str, PrivilegeRecord] = {}
    # The privilege tokens in `Approvals` that have been honoured, or never will be.
    spent_tokens: frozenset[str] = frozenset()
    first_passes: FirstPasses = FirstPasses()
    approvals: ApprovalsRecord = ApprovalsRecord()
    # The review clock of each grant that has one, by `Key.text`.
    reviews: dict[str, ReviewClock] = {}
    # Every plan so far was made without PIM. Any other stored ledger shows that PIM has answered.
    without_pim: bool = False
    without_pim_since: datetime | None = None
    # The grants that are still to be read back after a write to their other kind, by `Key.text`.
    exposed: dict[str, Exposure] = {}
    containment: Containment = NO_CONTAINMENT
    # The custom roles whose edits need approval, by GUID.
    held_roles: dict[str, HeldRole] = {}
    # The `life` of every grant that has no record: see `core/forgetting.py`.
    life: str = ""

    @property
    def was_enforced(self) -> bool:
        """Whether the shard has had a first enforced pass, or else owns a grant."""
        has_had_first = any(self.first_passes.enforced.values())
        return has_had_first or any(record.owned_since for record in self.records.values())

    def record_of(self, text: str) -> GrantRecord:
        """The record of the grant with this `Key.text`, or the one that a new grant starts with."""
        return self.records.get(text) or GrantRecord(life=self.life)


# What holds for a grant that the ledger does not mention. Neither is ever stored.
NO_RECORD = GrantRecord()
NO_HISTORY = WriteHistory()
