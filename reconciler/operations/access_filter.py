"""The filter of `status`, `report`, `history` and `explain`: principal, role, scope, partition."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

from msgspec import structs

from reconciler.core.guards.holds import HeldChange
from reconciler.core.ids import Key, RowId
from reconciler.core.scopes.arm import is_management_group, tidy_scope
from reconciler.core.scopes.kinds import ancestors_of, shard_of
from reconciler.core.scopes.paths import matches
from reconciler.core.scopes.tree import Tree
from reconciler.core.state.facts import Person
from reconciler.core.status.view import Entry, RowStatus, View
from reconciler.core.tables import cells
from reconciler.core.tables.columns import Cells
from reconciler.core.tables.named_groups import (
    SOME_GROUP,
    as_group_name,
    scope_meant,
    with_group_id,
)
from reconciler.core.tables.schema import TABLES
from reconciler.operations.find_principal import (
    is_called,
    known_people,
    name_in,
    person_in,
    person_named,
)
from reconciler.service import stored_views
from reconciler.service.index import Lookup
from reconciler.service.runtime import Runtime


class AccessFilter(NamedTuple):
    """What somebody asks about. Every field that is given must match."""

    # An object id, a name as a row would write it, or a display name.
    principal: str = ""
    # A role's name or id.
    role: str = ""
    # This scope and all below it, through management groups too.
    scope: str = ""
    partition: str = ""

    @property
    def is_empty(self) -> bool:
        return self == AccessFilter()

    @property
    def in_words(self) -> str:
        """A note for a page that shows only what matches, or "" for an empty filter."""
        parts = [f"{name} {value}" for name, value in self._asdict().items() if value]
        text = f"Only what matches {', '.join(parts)}." if parts else ""
        if self.principal:
            text += " Access through a group is left out."
        if self.scope:
            text += " Access from a wider scope is left out."
        return text


EVERYTHING = AccessFilter()


def ignore(warning: str) -> None:
    """For a caller that has nowhere to show a warning."""


def role_in(text: str) -> str:
    """The GUID in the text, or else the role's name, in lower case."""
    try:
        return cells.role(text).lower()
    except ValueError:
        return text.lower()


def is_told_by_pin(scope: str, asked: str) -> bool:
    """Whether only a row's pin can say if its scope is the one that is asked about."""
    return asked.lower().startswith("/groups/") and as_group_name(scope) is not None


class Selection:
    """A filter, with what storage knows of the names in it. Each test passes if it is not asked."""

    def __init__(
        self, runtime: Runtime, wanted: AccessFilter, warn: Callable[[str], object] = ignore
    ) -> None:
        """`warn` is called with anything that may make an answer incomplete."""
        self.wanted = wanted
        self.lookup = Lookup(runtime)
        self._runtime, self._warn = runtime, warn

    def shards(self) -> list[str]:
        """The shards that may have something which matches."""
        wanted = self.wanted
        found = self.lookup.shards(
            principals=self._principal_names, role=self.role, partition=wanted.partition
        )
        return [shard for shard in found if self.reaches_into(shard)]

    def views(self) -> list[View]:
        """The whole views of those shards, after the tenant's own."""
        return self.lookup.views(["", *self.shards()])

    def narrowed(self, views: Iterable[View]) -> list[View]:
        """The views with only the entries and holds that match. A hold stays whole."""
        if self.wanted.is_empty:
            return list(views)
        return [self._narrowed(view) for view in views if self._bears_on(view)]

    def statuses(self, rows: dict[RowId, dict[str, str]] | None = None) -> list[RowStatus]:
        """The status of each row that is in the tables now and matches, in the order of their ids.

        A row matches by its own words, or by any grant or held change that it stands for.
        `rows`, if given, stand in for the tables.
        """
        views = self.views()
        if rows is None:
            rows = self._runtime.store.edited.rows(partition=self.wanted.partition or None)
        if not self.wanted.is_empty:
            matched = self.rows_in(views)
            places = {row.id: view.shard for view in views if view.shard for row in view.statuses}
            rows = {
                row: typed
                for row, typed in rows.items()
                if row in matched
                or self._has_cells(row, with_group_id(typed, places.get(row, SOME_GROUP)))
            }
        return sorted(stored_views.statuses(self._runtime, views, rows), key=lambda row: row.id)

    def rows_in(self, views: Iterable[View]) -> set[RowId]:
        """The rows behind the entries and held changes that match."""
        found: set[RowId] = set()
        for view in views:
            held = (change for hold in view.holds for change in hold.changes)
            subjects: list[Entry | HeldChange] = [*view.entries, *held]
            for each in subjects:
                if self.has_subject(each.key, each.rows, view):
                    found.update(each.rows)
        return found

    def has_subject(self, key: Key, rows: Sequence[RowId], view: View) -> bool:
        """Whether a grant, policy or role matches. `view` has the names for its ids."""
        return (
            self.has_rows(rows)
            and self.has_role(key.role, view.names.get(key.role, ""))
            and self._has_principal(key.principal, view)
            and self.has_scope(key.scope)
        )

    def _has_cells(self, row: RowId, typed: Cells) -> bool:
        """Whether a row matches by its own words, whatever Azure made of them."""
        values = TABLES[row.table].read(typed).values
        principal = values.get("principal")
        if self.wanted.principal and not (principal and self._is_named_by(principal)):
            return False
        scopes = values.get("assignable_scopes") or [values.get("scope", "")]
        has_role = self.has_role(values.get("role", ""), values.get("name", ""))
        return has_role and any(map(self.has_scope, scopes))

    def has_rows(self, rows: Iterable[RowId]) -> bool:
        """Whether one of the rows is in the partition."""
        partition = self.wanted.partition
        return not partition or any(row.partition == partition for row in rows)

    def has_role(self, *names: str) -> bool:
        """Whether one of these ids and names is the role's."""
        return not self.role or any(cells.plain_name(name).lower() == self.role for name in names)

    def has_scope(self, scope: str) -> bool:
        """Whether a scope or a pattern is at or below the one that is asked about."""
        if not (asked := self.wanted.scope):
            return True
        scope = tidy_scope(scope)
        # A row's scope may be a pattern, so its start is matched and not compared.
        start = "/".join(scope.split("/")[: asked.count("/") + 1])
        return matches(start, asked) or asked.lower() in ancestors_of(shard_of(scope), self.tree)

    def by_id(self, scope: str, rows: Sequence[RowId]) -> str:
        """The scope, or for `group:NAME` the group that these rows have meant, if that matters."""
        if not (name := as_group_name(scope)):
            return scope
        if not is_told_by_pin(scope, self.wanted.scope):
            return scope_meant(name, ())
        pinned = (self._runtime.store.pins.person(row.key, name) for row in rows)
        return scope_meant(name, (group.id for group in pinned if group))

    def reaches_into(self, shard: str) -> bool:
        """Whether the scope is in the shard, or above it."""
        return shard == shard_of(self.wanted.scope) or self.has_scope(shard)

    @cached_property
    def role(self) -> str:
        """The role's GUID or name, in lower case."""
        return role_in(self.wanted.role)

    @cached_property
    def people(self) -> list[Person]:
        """Whom storage knows by the principal's name."""
        return known_people(self._runtime, self.lookup, self.wanted.principal)

    @cached_property
    def tree(self) -> Tree:
        """The stored tree. Azure is asked only about a management group that no row covers."""
        tree, asked = self.lookup.tick_state.tree, self.wanted.scope
        if is_management_group(asked) and asked.lower() not in tree.explored:
            tree = self._runtime.azure.tree(tree, [asked.lower()])
            if error := tree.errors.get(asked.lower()):
                self._warn(
                    f"What lies below {asked} could not be read ({error}); ask by subscription too."
                )
        return tree

    @cached_property
    def _principal_names(self) -> set[str]:
        """All that a row might call the principal, in lower case."""
        if not self.wanted.principal:
            return set()
        names = {name_in(self.wanted.principal)}
        for person in self.people:
            names |= {person.id, person.sign_in or person.name}
        return {name.lower() for name in names if name}

    def _is_named_by(self, cell: cells.Principal) -> bool:
        if cell.name.lower() not in self._principal_names:
            return False
        is_theirs = any(is_called(person, str(cell)) for person in self.people)
        return is_theirs or is_called(person_named(cell), self.wanted.principal)

    def _has_principal(self, id_: str, view: View) -> bool:
        if not (asked := self.wanted.principal):
            return True
        is_known = any(person.id == id_ for person in self.people)
        return is_known or is_called(person_in(view, id_), asked)

    def _bears_on(self, view: View) -> bool:
        return not view.shard or self.reaches_into(view.shard)

    def _narrowed(self, view: View) -> View:
        entries = [each for each in view.entries if self.has_subject(each.key, each.rows, view)]
        holds = [
            hold
            for hold in view.holds
            if any(self.has_subject(each.key, each.rows, view) for each in hold.changes)
        ]
        return structs.replace(view, entries=tuple(entries), holds=tuple(holds))
