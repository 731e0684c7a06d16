"""The rows as `tick` last read them, and the snapshot of them that each shard is planned from."""

from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import Any

from msgspec import Struct
from msgspec.structs import force_setattr

from reconciler.core.errors import Refusal
from reconciler.core.ids import RowId, fingerprint
from reconciler.core.person import Person
from reconciler.core.scopes.kinds import is_all_shards, shard_of
from reconciler.core.scopes.paths import is_pattern
from reconciler.core.tables.absent_edits import with_absent_from
from reconciler.core.tables.cells import Principal
from reconciler.core.tables.columns import CellError, Cells
from reconciler.core.tables.editors import RowHistory
from reconciler.core.tables.guessed_cells import as_understood
from reconciler.core.tables.named_groups import with_group_id
from reconciler.core.tables.reviews import Confirmation
from reconciler.core.tables.schema import TABLES
from reconciler.core.tables.schema.scopes import approvers_in

# The `place` of a row that spans shards: a leaver, or a pattern over subscriptions.
WIDE = "*"
# While either cannot be read, no snapshot counts as confirmed.
VITAL_TABLES = ("Assignments", "Scopes")
# The prefix of a token whose approval does not expire. Any other lasts for APPROVAL_LIFE.
LASTING = "lasting:"
APPROVAL_LIFE = timedelta(days=7)

# A withdrawal's id is that of its approval, and then this.
WITHDRAWN = "-withdrawn"


class Row(Struct, frozen=True, array_like=True):
    """One row of a table as it was typed, with what is remembered of its earlier versions."""

    id: RowId
    cells: dict[str, str]
    version: str
    # The shard that the row belongs to, WIDE, or "" where its scope cannot be read.
    place: str = ""
    # Why the cells are invalid, and the last version of them that was not.
    error: str = ""
    last_valid: dict[str, str] | None = None
    # Shards that the row has left. They may still hold what it declared.
    former: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        """Make a row invalid that was stored as valid with a guessed cell. The guess goes on."""
        stored = self.in_force or {}
        understood = as_understood(self.id.table, stored)
        if understood is not stored and understood != stored:
            errors = TABLES[self.id.table].read(self.cells).errors
            force_setattr(self, "error", " ".join(error.message for error in errors))
            force_setattr(self, "last_valid", understood)

    @property
    def in_force(self) -> dict[str, str] | None:
        """The cells that count: the last valid version, or None if there never was one."""
        return self.last_valid if self.error else with_group_id(self.cells, self.place)

    @property
    def values(self) -> Mapping[str, Any]:
        """The cells that can be read, by attribute: of the version in force, or else of this."""
        cells = self.in_force or with_group_id(self.cells, self.place)
        return TABLES[self.id.table].read(cells).values

    @property
    def spans_shards(self) -> bool:
        """Whether its status is the sum of what each shard that it reaches says of it."""
        return self.place == WIDE or is_all_shards(self.place)

    @property
    def is_leaver(self) -> bool:
        """Whether it removes all of a principal's grants, everywhere."""
        is_wide = self.place == WIDE and self.id.table == "Assignments"
        return is_wide and self.values.get("scope") == WIDE

    @property
    def review_interval(self) -> timedelta | None:
        """The ReviewEvery of a `Scopes` row that sets one."""
        every = self.values.get("review_every") if self.id.table == "Scopes" else None
        return every if isinstance(every, timedelta) else None

    @property
    def approvers(self) -> tuple[Principal | None, ...]:
        """Those that a `Scopes` row names. None stands for any that it sets and cannot be used."""
        if in_force := approvers_in(self.in_force or self.cells):
            return in_force
        # An invalid edit that sets them must not leave it to anybody.
        return (None,) if approvers_in(self.cells) else ()

    @property
    def ignored_columns(self) -> list[str]:
        """The row's columns that its table does not know, and that look like none that it does."""
        table = TABLES[self.id.table]
        return sorted(n for n in self.cells if not (table.column(n) or table.near_miss(n)))


class Approval(Struct, frozen=True, omit_defaults=True):
    """Somebody's release of held changes in one shard. Each token names one change."""

    id: str
    shard: str
    tokens: tuple[str, ...]
    by: str
    at: datetime
    # Set on a withdrawal: the id of the approval that it ends. A withdrawal has no tokens, so
    # release 0.1.0 finds nothing approved in it.
    withdraws: str = ""
    # The object id of `by`, which release 0.1.0 did not store, and the reason that they gave.
    by_id: str = ""
    reason: str = ""
    # Set on a rejection, which has no tokens either: the marks of the held changes that it refuses,
    # and those of the approvals that they had by then.
    rejects: tuple[str, ...] = ()
    overrules: tuple[str, ...] = ()

    @property
    def mark(self) -> str:
        """What tells it from other approvals of the same hold."""
        return fingerprint(self.id, self.by_id, self.at.timestamp())[:16]

    def withdrawal(self, by: str, at: datetime) -> "Approval":
        """The row that ends this approval, to be stored beside it."""
        return Approval(self.id + WITHDRAWN, self.shard, (), by, at, withdraws=self.id)

    def valid_tokens(self, now: datetime) -> tuple[str, ...]:
        """The tokens that have not expired. Only those of privileged grants last for good."""
        fresh = now < self.at + APPROVAL_LIFE
        return tuple(token for token in self.tokens if fresh or token.startswith(LASTING))


class NewPin(Struct, frozen=True, array_like=True):
    """Whom the name in a row that spans shards is pinned to."""

    row: RowId
    # The `Need.text` that it answers.
    need: str
    person: Person


class Snapshot(Struct, frozen=True, omit_defaults=True):
    """The rows and approvals that bear on one shard, and its place in the tree."""

    shard: str
    name: str = ""
    ancestors: tuple[str, ...] = ()
    rows: tuple[Row, ...] = ()
    # Rows that once belonged to this shard, and whose Scope now names another.
    moved: tuple[RowId, ...] = ()
    # Rows that once spanned shards, wherever they are now.
    narrowed: tuple[RowId, ...] = ()
    approvals: tuple[Approval, ...] = ()
    # Why no removal may be made that no row asks for.
    blocks: tuple[str, ...] = ()
    # The tables that cannot be read, each with the error.
    unreadable: dict[str, str] = {}
    # What rows that may or may not be above this shard protect, and count as privileged.
    # Outside the tree of management groups, what any row protects is protected.
    maybe_protected: tuple[str, ...] = ()
    maybe_privileged: tuple[str, ...] = ()
    # Those of these rows that set Approvers.
    maybe_approvers: tuple[RowId, ...] = ()
    # Outside the tree of management groups: any Scopes row that sets Approvers, wherever it is.
    approvers_set_by: RowId | None = None
    # A row that may be above this shard, and sets Profile to strict.
    maybe_strict: RowId | None = None
    # Where the shard has Roles rows: every role that any Scopes row counts as privileged.
    privileged_anywhere: tuple[str, ...] = ()
    # There too: the keys of the Scopes rows that were deleted lately, wherever they were.
    deleted_scope_rows: tuple[str, ...] = ()
    assignments_empty: bool = False
    cancelled: bool = False
    # Why what lies below this management group could not be read.
    tree_error: Refusal | None = None
    # The service's own resource group, where this shard holds it or may be above it.
    home: str = ""
    # The rows of `Delegations`. They stand apart, since release 0.1.0 fails on them in `rows`.
    delegations: tuple[Row, ...] = ()
    # For each partition that has bounds, a row whose scope cannot be read. Unlike `blocks`, it
    # stops removals only within those bounds.
    bounded_blocks: tuple[RowId, ...] = ()
    # The confirmations of its grants by `grant_mark`, and why there may be more, if so.
    confirmations: dict[str, tuple[Confirmation, ...]] = {}
    reviews_trouble: str = ""
    # Who has edited its rows, and those that it has lost, by `RowId.key`.
    histories: dict[str, RowHistory] = {}
    # The latest pins of its rows that span shards, which saves the pass reading them.
    new_pins: tuple[NewPin, ...] = ()


def version_of(cells: Cells) -> str:
    """A fingerprint of a row's cells."""
    return fingerprint(*(part for cell in sorted(cells.items()) for part in cell))[:16]


def revise(
    row_id: RowId, cells: dict[str, str], before: Row | None, named: str | CellError = ""
) -> Row:
    """The row with these cells, and with what must be remembered of the version `before`.

    `named` is what was found for a Scope that is a name: its id, or why it has none.
    """
    version, table = version_of(cells), TABLES[row_id.table]
    # A scope that could not be read may be of a kind that an earlier release did not know.
    is_settled = before is not None and bool(before.place or not before.error)
    if before and before.version == version and is_settled and not named:
        return before
    understood = with_group_id(cells, named) if isinstance(named, str) else cells
    parsed = table.read(understood)
    last_valid = before.in_force if before and parsed.errors else None
    if last_valid and row_id.table == "Assignments":
        last_valid = with_absent_from(understood, last_valid)
    scopes = parsed.values.get("assignable_scopes") or [parsed.values.get("scope", "")]
    place = before.place if before and last_valid else _place(scopes[0])
    former = {*before.former, before.place} - {place, ""} if before else set()
    errors = parsed.errors
    if isinstance(named, CellError):
        errors = (named, *(error for error in errors if error.column != named.column))
    error = " ".join(error.message for error in errors)
    return Row(
        id=row_id,
        cells=cells,
        version=version,
        place=place,
        error=error,
        last_valid=last_valid,
        former=tuple(sorted(former)),
    )


def _place(scope: str) -> str:
    shard = shard_of(scope)
    return WIDE if is_pattern(shard) else shard
