"""Works out which grants the `Assignments` rows of a shard declare."""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from typing import NamedTuple

from msgspec import structs

from reconciler.core.ids import Key, RowId
from reconciler.core.planners.grants.claims_in_bounds import ApprovedBy, ClaimsInBounds, OutOfBounds
from reconciler.core.planners.grants.model import (
    DeclaredGrant,
    counterpart_of,
    differing_columns,
    terms_of,
)
from reconciler.core.planners.grants.names import ResolvedRow, RowNames
from reconciler.core.planners.resolver import Resolver
from reconciler.core.reasons import Reason, Status, explained
from reconciler.core.scopes.kinds import explained_at
from reconciler.core.state.changes import decide_all
from reconciler.core.state.facts import CannotPlan, KnownFacts, NotReadYet, People
from reconciler.core.state.ledger import Ledger, Resolved
from reconciler.core.state.listing import SERVICE_PRINCIPAL, Listing
from reconciler.core.tables.schema import ASSIGNMENTS
from reconciler.core.tables.schema.assignments import AssignmentRow
from reconciler.core.tables.snapshot import Row, Snapshot


@dataclass
class Declarations:
    """What the `Assignments` rows of one shard add up to."""

    grants: dict[Key, DeclaredGrant] = field(default_factory=dict)
    # Those that were taken out of `grants`, since nobody has confirmed them for too long.
    unreviewed: dict[Key, DeclaredGrant] = field(default_factory=dict)
    # What is wrong with a row itself, whatever becomes of its grants.
    problems: dict[RowId, Status] = field(default_factory=dict)
    # The rows that wait for a read, each with the State that it has now.
    waiting: dict[RowId, str] = field(default_factory=dict)
    # The last version of each row that could be resolved, for the ledger.
    resolved: dict[str, Resolved] = field(default_factory=dict)
    # The rows that name another shard now, and are in force here by their last version.
    moved: set[RowId] = field(default_factory=set)
    # The rows whose names fail, and that are in force with the ids that those last meant.
    on_last_ids: set[RowId] = field(default_factory=set)
    # The keys of the absent rows whose object id has not been shown to be real, for the ledger.
    unconfirmed: set[str] = field(default_factory=set)
    # Of those rows, each one whose id the directory does not have, with that id.
    nobody: dict[RowId, str] = field(default_factory=dict)
    # Why the rows may declare more than is known, which forbids removing what none declares.
    # Each reason has the rows that are at fault.
    blocks: dict[str, list[RowId]] = field(default_factory=dict)
    out_of_bounds: OutOfBounds = field(default_factory=OutOfBounds)
    # The object id that each leaver's row names.
    leavers: dict[RowId, str] = field(default_factory=dict)
    # Display names and types of the principals that were looked up, by object id.
    names: dict[str, str] = field(default_factory=dict)
    principal_types: dict[str, str] = field(default_factory=dict)


class _Leaver(NamedTuple):
    row_id: RowId
    row: AssignmentRow
    principal: str


def declared_grants(
    snapshot: Snapshot,
    listing: Listing,
    ledger: Ledger,
    resolver: Resolver,
    facts: KnownFacts,
    approved_by: ApprovedBy,
) -> Declarations:
    """The grants that the shard's rows declare, with names resolved and patterns expanded."""
    reader = _RowReader(listing, ledger, resolver, facts)
    rows = [row for row in snapshot.rows if row.id.table == "Assignments"]
    moved = [row_id for row_id in snapshot.moved if row_id.key in ledger.resolved]
    per_row = [*decide_all(reader.read, rows), *decide_all(reader.read_moved, moved)]
    # A claim is what one row says of one grant. Several rows may speak of the same grant.
    claims: dict[Key, list[DeclaredGrant]] = defaultdict(list)
    for claim in chain.from_iterable(per_row):
        claims[claim.key].append(claim)
    reader.add_leavers(claims)
    in_bounds = ClaimsInBounds(
        snapshot, listing, ledger, facts, reader.result.resolved, approved_by
    )
    in_force = in_bounds.in_force(claims)
    reader.result.out_of_bounds = in_bounds.result
    reader.result.grants = {key: reader.merge(same_key) for key, same_key in in_force.items()}
    reader.check_active_against_rbac()
    return reader.result


class _RowReader:
    """Turns rows into claims and merges them, and collects in `result` what it finds."""

    def __init__(
        self, listing: Listing, ledger: Ledger, resolver: Resolver, facts: KnownFacts
    ) -> None:
        self._listing, self._ledger, self._resolver, self._facts = listing, ledger, resolver, facts
        self._names = RowNames(ledger, resolver, facts)
        self._leavers: list[_Leaver] = []
        self.result = Declarations()

    def read(self, row: Row) -> list[DeclaredGrant]:
        """The row's claims. If it cannot be used, its last ids or its last version stand in."""
        cells = row.in_force or {}
        parsed = ASSIGNMENTS.read(cells).row
        try:
            if parsed is None:
                raise CannotPlan(Status(Reason.BAD_ROW, row.error))
            return self._expand(row.id, self._resolve(row.id, cells, parsed), parsed)
        except CannotPlan as error:
            self.result.problems[row.id] = error.status
            if parsed and isinstance(error, NotReadYet):
                self.result.waiting[row.id] = parsed.state
            edited = self._names.with_last_ids(row.id, cells, parsed, error) if parsed else None
        if edited:
            self.result.on_last_ids.add(row.id)
        return self._claims_of(row.id, edited or self._names.last_resolved(row.id.key))

    def read_moved(self, row_id: RowId) -> list[DeclaredGrant]:
        """The claims of a row whose Scope now names another shard, until it works there."""
        there = self._facts.moved_row(row_id)
        # `drift` is not enough: in an observed scope, or during a pause, its grant is not made.
        if there.state == "ok" or there.reason == Reason.UNTIL_PASSED.value:
            return []
        self.result.moved.add(row_id)
        return [
            declared
            for declared in self._claims_of(row_id, self._names.last_resolved(row_id.key))
            if self._is_kept_up(declared)
        ]

    def _is_kept_up(self, declared: DeclaredGrant) -> bool:
        """Whether a moved row's grant is live or has lapsed. No other is made or taken over."""
        key = declared.key
        record = self._ledger.records.get(key.text)
        if declared.state == "present" and not (record and record.owned_since):
            return False
        ends = record.ends if record and record.had and not record.revoked_since else None
        has_lapsed = ends is not None and ends <= self._facts.now
        return key in self._listing.grants or has_lapsed

    def _resolve(self, row_id: RowId, cells: dict[str, str], row: AssignmentRow) -> Resolved:
        """The ids of the row's role and principal."""
        person = self._names.principal(row_id, row)
        role = row.role if row.is_leaver else self._names.role(row_id, row)
        if row.state == "absent" and row.principal.kind == "id":
            self._check_id(row_id, person.id)
        if person.name:
            self.result.names[person.id] = person.name
            self.result.principal_types[person.id] = person.type
        is_app = self._listing.principal_types.get(person.id) == SERVICE_PRINCIPAL
        if is_app and (row.type, row.state) == ("eligible", "present"):
            raise CannotPlan(explained_at(row.scope, Reason.NOT_ELIGIBLE))
        return Resolved(cells, role, person.id)

    def _check_id(self, row_id: RowId, object_id: str) -> None:
        """Note an absent row's object id until a grant or the directory has shown it to be real."""
        last = self._names.last_resolved(row_id.key)
        was_checked = last and last.row.state == "absent" and last.ids.principal == object_id
        if was_checked and row_id.key not in self._ledger.unconfirmed:
            return
        if object_id in self._listing.principal_types or object_id in self._had_grants:
            return
        found = self._facts.principal(object_id)
        if found.person is None:
            self.result.unconfirmed.add(row_id.key)
        if found.value == People(()):
            self.result.nobody[row_id] = object_id

    @cached_property
    def _had_grants(self) -> set[str]:
        """The object ids whose grants the ledger has seen live."""
        records = self._ledger.records.items()
        return {Key.from_text(text).principal for text, record in records if record.had}

    def _claims_of(self, row_id: RowId, version: ResolvedRow | None) -> list[DeclaredGrant]:
        """The claims of what stands in for an unusable row. With none, removals are blocked."""
        try:
            if version:
                return self._expand(row_id, version.ids, version.row)
        except CannotPlan:
            pass  # Its pattern cannot be expanded either, which the block below covers.
        self.result.blocks[f"row {row_id} cannot be used"] = [row_id]
        return []

    def _expand(self, row_id: RowId, resolved: Resolved, row: AssignmentRow) -> list[DeclaredGrant]:
        """One claim for each scope that the row stands for. A leaver's are added later."""
        self.result.resolved[row_id.key] = resolved
        if row.is_leaver:
            self._leavers.append(_Leaver(row_id, row, resolved.principal))
            return []
        terms = "ignore" if row.state == "ignore" else terms_of(row)
        return [
            DeclaredGrant(
                key=Key(row.type, scope.lower(), resolved.role, resolved.principal),
                scope=scope,
                rows=(row_id,),
                row=row,
                state=row.state,
                terms=terms,
            )
            for scope in self._resolver.scopes(row.scope)
        ]

    def add_leavers(self, claims: dict[Key, list[DeclaredGrant]]) -> None:
        """Claim as absent every grant that a leaver has or is declared to have."""
        if not self._leavers:
            return
        by_principal: dict[str, dict[Key, str]] = defaultdict(dict)
        for key, same_key in claims.items():
            by_principal[key.principal][key] = same_key[0].scope
        for key, live in (self._listing.unclear | self._listing.grants).items():
            by_principal[key.principal][key] = live.scope
        # A grant that we have just made may not be listed yet.
        for key in map(Key.from_text, self._ledger.traces):
            by_principal[key.principal].setdefault(key, key.scope)
        for row_id, row, principal in self._leavers:
            self.result.leavers[row_id] = principal
            for key, scope in by_principal[principal].items():
                claim = DeclaredGrant(key, scope, (row_id,), row, state="absent", terms="leaver")
                claims[key].append(claim)

    def merge(self, claims: list[DeclaredGrant]) -> DeclaredGrant:
        """One declaration from all claims on a grant. `ignore` wins, and then `absent`."""
        if len(claims) == 1:
            return claims[0]
        first_by_state = {claim.state: claim for claim in reversed(claims)}
        explicit = [claim for claim in claims if not claim.row.is_leaver] or claims
        if "ignore" in first_by_state:
            winner = first_by_state["ignore"]
            if any(claim.state != "ignore" for claim in explicit):
                self._conflict(explicit)
        elif "absent" in first_by_state:
            winner = first_by_state["absent"]
        elif len({claim.terms for claim in claims}) == 1:
            winner = claims[0]
        else:
            self._conflict(claims)
            # The terms that were in force go on, so that a new row cannot make the grant lapse.
            record = self._ledger.records.get(claims[0].key.text)
            in_force = (claim for claim in claims if record and claim.terms == record.terms)
            winner = next(in_force, structs.replace(claims[0], state="frozen"))
        others = (claim.rows[0] for claim in claims if claim.rows != winner.rows)
        return structs.replace(winner, rows=(*winner.rows, *others))

    def check_active_against_rbac(self) -> None:
        """Report rows that declare one grant as both `active` and `rbac`.

        Only one of the two can be live. The one that is goes on, and the other is frozen.
        """
        grants = self.result.grants
        for key, declared in list(grants.items()):
            other_key = counterpart_of(key)
            other = grants.get(other_key) if other_key else None
            if other and declared.state == "present" and other.state != "absent":
                self._conflict([declared, other])
                record = self._ledger.records.get(key.text)
                if key not in self._listing.grants and not (record and record.had):
                    grants[key] = structs.replace(declared, state="frozen")

    def _conflict(self, claims: list[DeclaredGrant]) -> None:
        """Mark the rows of these claims as disagreeing, which also blocks removals."""
        rows = sorted({row_id for claim in claims for row_id in claim.rows})
        names = " and ".join(map(str, rows[:5]))
        columns = " and ".join(differing_columns([claim.row for claim in claims]))
        what = f"Rows {names} disagree on the {columns} of one grant at {claims[0].scope}."
        self.result.problems.update(dict.fromkeys(rows, explained(Reason.CONFLICT, what)))
        self.result.blocks[f"rows {names} disagree"] = rows
