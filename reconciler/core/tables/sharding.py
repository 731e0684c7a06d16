"""Decides which shards there are, and which rows each one needs to see."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from reconciler.core.ids import RowId
from reconciler.core.scopes.arm import is_management_group
from reconciler.core.scopes.kinds import find_kind, is_all_shards, kind_of, shard_of
from reconciler.core.scopes.tree import Tree
from reconciler.core.tables.delegations import Delegations
from reconciler.core.tables.editors import RowHistory
from reconciler.core.tables.profile import is_strict
from reconciler.core.tables.reviews import ReviewsRead
from reconciler.core.tables.snapshot import VITAL_TABLES, WIDE, Approval, NewPin, Row, Snapshot


@dataclass(frozen=True)
class Sharding:
    """Splits the rows of all tables into one snapshot for each shard."""

    rows: Sequence[Row]
    tree: Tree
    approvals: Sequence[Approval] = ()
    # The tables that cannot be read, each with the error.
    unreadable: Mapping[str, str] = field(default_factory=dict)
    # The service's own resource group.
    home: str = ""
    histories: Mapping[str, RowHistory] = field(default_factory=dict)
    reviews: ReviewsRead = field(default_factory=ReviewsRead)
    new_pins: Sequence[NewPin] = ()

    def snapshots(self, kept: Iterable[str] = ()) -> dict[str, Snapshot]:
        """The snapshot of each shard that a row names or covers, and of each shard in `kept`."""
        return {shard: self.snapshot(shard) for shard in sorted({*self.shards, *kept})}

    @cached_property
    def shards(self) -> set[str]:
        """The shards that a row names, or that a `Scopes` row covers."""
        # After a rollback, rows can be placed in a kind of shard that only a later release knows.
        places = {place for _, place in self._by_table_and_place}
        named = {place for place in places if find_kind(place) and not is_all_shards(place)}
        return named | {
            shard for shard in self.tree.parents if find_kind(shard) and self._scope_rows(shard)
        }

    def snapshot(self, shard: str) -> Snapshot:
        lineage = self._with_ancestors(shard)
        scope_rows = self._scope_rows(shard)
        is_in_tree = kind_of(shard).is_in_tree
        roles = {row.id: row for place in lineage for row in self._roles_by_shard[place]}
        rows = [
            *scope_rows,
            *roles.values(),
            *self._by_table_and_place.get(("Assignments", shard), ()),
            *self._by_table_and_place.get(("Policies", shard), ()),
            *self._wide_rows_for(shard, is_covered=bool(scope_rows)),
        ]
        left = (*self._by_former_shard[shard], *self._by_former_shard[WIDE])
        here = {row.id for row in rows} if left or self.new_pins else set()
        has_role_rows = ("Roles", shard) in self._by_table_and_place
        has_reviews = any(row.review_interval for row in scope_rows)
        return Snapshot(
            shard=shard,
            name=self.tree.names.get(shard, ""),
            ancestors=lineage[1:],
            rows=tuple(rows),
            moved=tuple(row.id for row in left if row.id not in here),
            narrowed=self._narrowed,
            approvals=tuple(approval for approval in self.approvals if approval.shard == shard),
            blocks=self._blocks(shard),
            unreadable=dict(self.unreadable),
            maybe_protected=(
                self._maybe_above(shard, "protected") if is_in_tree else self._protected_anywhere
            ),
            approvers_set_by=None if is_in_tree else self._row_with_approvers,
            maybe_privileged=self._maybe_above(shard, "privileged_roles"),
            maybe_approvers=tuple(row.id for row in self._rows_maybe_above(shard) if row.approvers),
            maybe_strict=next(
                (row.id for row in self._rows_maybe_above(shard) if is_strict(row)), None
            ),
            privileged_anywhere=self._privileged_anywhere if has_role_rows else (),
            deleted_scope_rows=self._deleted_scope_rows if has_role_rows else (),
            assignments_empty=self._assignments_empty,
            cancelled=shard in self.tree.cancelled,
            tree_error=self.tree.errors.get(shard),
            home=self.home if self._reaches_home(shard) else "",
            delegations=self._delegations,
            bounded_blocks=self._bounded_blocks,
            confirmations=self.reviews.confirmations.get(shard, {}),
            reviews_trouble=self.reviews.trouble if has_reviews else "",
            histories=self._histories_for(shard, (*rows, *left)),
            new_pins=tuple(pin for pin in self.new_pins if pin.row in here),
        )

    def _histories_for(self, shard: str, rows: Iterable[Row]) -> dict[str, RowHistory]:
        """The histories of these rows, and of the deleted rows that bore on the shard."""
        if not self.histories:
            return {}
        keys = [*(row.id.key for row in rows), *self._deleted[shard], *self._deleted[WIDE]]
        return {key: self.histories[key] for key in keys if key in self.histories}

    @cached_property
    def _deleted(self) -> dict[str, list[str]]:
        """The keys of the deleted rows, by each place that they have had."""
        keys = defaultdict(list)
        for key, history in self.histories.items():
            for place in history.left:
                keys[place].append(key)
        return keys

    def _with_ancestors(self, shard: str) -> tuple[str, ...]:
        return (shard, *kind_of(shard).ancestors(shard, self.tree))

    def _scope_rows(self, shard: str) -> list[Row]:
        """The `Scopes` rows of the shard and of the management groups above it."""
        lineage = self._with_ancestors(shard)
        return [
            row for place in lineage for row in self._by_table_and_place.get(("Scopes", place), ())
        ]

    def _reaches_home(self, shard: str) -> bool:
        """Whether the shard holds the service's own resource group, or may be above it."""
        home = shard_of(self.home)
        unexplored = is_management_group(shard) and shard not in self.tree.explored
        return unexplored or shard in (home, *self.tree.ancestors(home))

    @cached_property
    def _by_table_and_place(self) -> dict[tuple[str, str], list[Row]]:
        placed = defaultdict(list)
        for row in self.rows:
            placed[row.id.table, row.place].append(row)
        return dict(placed)

    @cached_property
    def _assignments_empty(self) -> bool:
        return all(table != "Assignments" for table, _ in self._by_table_and_place)

    @cached_property
    def _by_former_shard(self) -> dict[str, list[Row]]:
        left = defaultdict(list)
        for row in self.rows:
            # A row that says absent keeps nothing going where it was, however it fares now.
            if row.former and row.values.get("state") != "absent":
                for shard in row.former:
                    left[shard].append(row)
        return left

    @cached_property
    def _wide_rows(self) -> list[Row]:
        """The rows that span shards: leavers, and patterns over subscriptions."""
        # After a rollback, a pattern can be of a kind of scope that this release cannot read.
        return [row for row in self.rows if row.place == WIDE and "scope" in row.values]

    @cached_property
    def _narrowed(self) -> tuple[RowId, ...]:
        return tuple(row.id for row in self.rows if WIDE in row.former)

    def _wide_rows_for(self, shard: str, *, is_covered: bool) -> list[Row]:
        """Those that reach the shard. A leaver's reaches every one, covered or not."""
        kind = kind_of(shard)
        if is_covered and kind.is_reached_by_patterns(shard):
            return self._wide_rows
        return [row for row in self._lone_stars if kind.is_in_tree or row.id.table == "Assignments"]

    @cached_property
    def _lone_stars(self) -> list[Row]:
        """The rows whose Scope is `*`: leavers, and the policy of all that is owned in Azure."""
        return [row for row in self._wide_rows if row.values["scope"] == WIDE]

    @cached_property
    def _roles_by_shard(self) -> dict[str, list[Row]]:
        """The `Roles` rows by each shard where they are assignable, for grants to wait for."""
        found = defaultdict(list)
        for row in self.rows:
            if row.id.table == "Roles" and row.place:
                scopes = row.values.get("assignable_scopes", ())
                for shard in {shard_of(scope) for scope in scopes}:
                    found[shard].append(row)
        return found

    @cached_property
    def _unplaced(self) -> list[Row]:
        """The `Scopes` rows whose place in the tree is unknown, so they may be above any shard."""
        return [
            row
            for row in self.rows
            if row.id.table == "Scopes"
            and (not row.place or is_management_group(row.place))
            and row.place not in self.tree.explored
        ]

    def _unplaced_for(self, shard: str) -> list[Row]:
        """Those of them that could be above this shard, by its kind."""
        return [row for row in self._unplaced if kind_of(shard).is_in_tree or not row.place]

    def _maybe_above(self, shard: str, attribute: str) -> tuple[str, ...]:
        """What one column lists in the `Scopes` rows that may or may not be above the shard."""
        return _listed_in(self._rows_maybe_above(shard), attribute)

    def _rows_maybe_above(self, shard: str) -> list[Row]:
        rows = self._unplaced_for(shard)
        if kind_of(shard).is_in_tree and shard not in self.tree.parents:
            # It may have been made since the last good read of a group.
            for group in self.tree.errors:
                rows += self._by_table_and_place.get(("Scopes", group), ())
        return rows

    @cached_property
    def _privileged_anywhere(self) -> tuple[str, ...]:
        return _listed_in(self._all_scope_rows, "privileged_roles")

    @cached_property
    def _protected_anywhere(self) -> tuple[str, ...]:
        return _listed_in(self._all_scope_rows, "protected")

    @cached_property
    def _row_with_approvers(self) -> RowId | None:
        return next((row.id for row in self._all_scope_rows if row.approvers), None)

    @cached_property
    def _all_scope_rows(self) -> list[Row]:
        return [row for row in self.rows if row.id.table == "Scopes"]

    @cached_property
    def _deleted_scope_rows(self) -> tuple[str, ...]:
        deleted = (key for key, history in self.histories.items() if history.left)
        return tuple(sorted(key for key in deleted if key.startswith("Scopes/")))

    @cached_property
    def _delegations(self) -> tuple[Row, ...]:
        return tuple(self._by_table_and_place.get(("Delegations", ""), ()))

    @cached_property
    def _bounded_blocks(self) -> tuple[RowId, ...]:
        """One row whose scope cannot be read, for each partition with bounds that has any."""
        delegations = Delegations(self._delegations)
        lost = reversed(self._by_table_and_place.get(("Assignments", ""), ()))
        first = {row.id.partition: row.id for row in lost}
        return tuple(first[name] for name in sorted(first) if delegations.is_bounded(name))

    @cached_property
    def _unbounded_scopeless(self) -> list[Row]:
        """The rows of `Assignments` whose scope cannot be read, and could be any."""
        bounded = {row_id.partition for row_id in self._bounded_blocks}
        scopeless = self._by_table_and_place.get(("Assignments", ""), ())
        return [row for row in scopeless if row.id.partition not in bounded]

    def _blocks(self, shard: str) -> tuple[str, ...]:
        """Why the shard may make no removal that no row asks for."""
        lost = [*self._unbounded_scopeless[:3], *self._unplaced_for(shard)]
        return (
            *(
                f"the {name} table cannot be read"
                for name in VITAL_TABLES
                if name in self.unreadable
            ),
            *(f"the scope of row {row.id} cannot be read" for row in lost[:3]),
        )


def loose_rows(rows: Iterable[Row]) -> tuple[Row, ...]:
    """The rows that belong to no shard or to many, apart from those of `Delegations`."""
    return tuple(
        row for row in rows if (row.spans_shards or not row.place) and row.id.table != "Delegations"
    )


def _listed_in(rows: Iterable[Row], attribute: str) -> tuple[str, ...]:
    """The distinct items that the rows have in one list column, in lower case."""
    return tuple(sorted({item.lower() for row in rows for item in row.values.get(attribute, ())}))
