"""`history`: the entries of the audit trail that concern a principal, role, scope or row."""

import re
from collections.abc import Callable, Container, Iterator
from contextlib import suppress
from datetime import date, timedelta
from functools import cache, partial
from itertools import groupby
from typing import NamedTuple, get_args

from reconciler.core.ids import RowId
from reconciler.core.problems import Problem
from reconciler.core.state.audit import AuditEntry, AuditKind
from reconciler.core.state.facts import People, Person
from reconciler.core.tables import cells
from reconciler.core.tables.schema import TABLES
from reconciler.core.text import plural
from reconciler.operations.access_filter import AccessFilter, Selection, role_in
from reconciler.operations.wording import first_few
from reconciler.service.runtime import Runtime

# How far back it goes when no filter is given.
RECENT = timedelta(days=30)

KINDS: tuple[str, ...] = get_args(AuditKind)
# Shown unless others are asked for. Programs that read its JSON know only these.
USUAL_KINDS = ("write", "row", "command")

_Test = Callable[[AuditEntry], bool]


class HistoryFilter(NamedTuple):
    """What an entry must concern. Every field that is given must match."""

    # An object id, a name as a row would write it, or a display name.
    principal: str = ""
    # This scope and all below it.
    scope: str = ""
    # The last parts of TABLE/PARTITION/ROW, as `row_parts` gives them.
    row: tuple[str, ...] = ()
    first_day: date | None = None
    last_day: date | None = None
    # As in `AccessFilter`.
    role: str = ""
    partition: str = ""
    kinds: tuple[str, ...] = USUAL_KINDS

    @property
    def is_empty(self) -> bool:
        return self == HistoryFilter(kinds=self.kinds)


class Meant(NamedTuple):
    """Whom a search for a principal means."""

    people: list[Person]
    # All that rows have called them, in lower case. With None, each row's name is looked up.
    names: Container[str] | None = None


def row_parts(text: str) -> tuple[str, ...]:
    """The parts of ROW, PARTITION/ROW or TABLE/PARTITION/ROW. Raises ValueError for all else."""
    # Messages name a row as "Assignments team/name", and that can be pasted.
    if whole := re.fullmatch(f"({'|'.join(TABLES)})[ /]([^/]*)/([^/]*)", text, re.IGNORECASE):
        return whole[1].lower(), whole[2], whole[3]
    parts = tuple(text.split("/"))
    if len(parts) > 2:
        raise ValueError(f"use TABLE/PARTITION/ROW, where TABLE is one of {', '.join(TABLES)}")
    return parts


def history(
    runtime: Runtime, wanted: HistoryFilter, warn: Callable[[str], None]
) -> Iterator[AuditEntry]:
    """The matching entries, the oldest first. Only the days that are asked about are read.

    `warn` is called with anything that may make the answer incomplete.
    """
    if wanted.is_empty:
        wanted = wanted._replace(first_day=runtime.clock().date() - RECENT)
    matches, warn_of_rest = search(runtime, wanted, warn)
    entries = runtime.store.audit.of_kinds(wanted.kinds, wanted.first_day, wanted.last_day)
    for _, together in groupby(filter(matches, entries), key=lambda entry: entry.at):
        yield from sorted(together, key=place_in_instant)
    warn_of_rest()


def place_in_instant(entry: AuditEntry) -> tuple[bool, tuple[RowId, ...]]:
    """A row's change comes before the write that it caused."""
    return entry.kind == "write", entry.rows


def search(
    runtime: Runtime, wanted: HistoryFilter, warn: Callable[[str], None], meant: Meant | None = None
) -> tuple[_Test, Callable[[], None]]:
    """The test for entries, and what warns of gaps and damage met meanwhile."""
    about = AccessFilter(wanted.principal, wanted.role, wanted.scope, wanted.partition)
    selection = Selection(runtime, about, warn)
    tests: list[_Test] = [lambda entry: selection.has_rows(entry.rows)]
    if wanted.principal:
        meant = meant or Meant([*selection.people, *_people_meant(runtime, wanted)])
        tests.append(_concerns_principal(runtime, wanted, meant))
    if wanted.scope:
        tests.append(partial(_concerns_scope, selection))
    if wanted.role:
        tests.append(_concerns_role(Selection(runtime, AccessFilter(role=wanted.role))))
    if wanted.row:
        tests.append(lambda entry: any(_is_row(row, wanted.row) for row in entry.rows))
    hidden_gaps: list[AuditEntry] = []

    def matches(entry: AuditEntry) -> bool:
        is_match = all(test(entry) for test in tests)
        if not is_match and entry.action == "gap" and selection.reaches_into(entry.scope):
            hidden_gaps.append(entry)
        return is_match

    def warn_of_rest() -> None:
        if hidden_gaps:
            where = first_few(sorted({gap.scope_name for gap in hidden_gaps}))
            warn(
                f"The record of these days has {plural(len(hidden_gaps), 'gap')}, in {where}, so "
                "grants may have come and gone unseen. `history --kind seen` says when."
            )
        for damage in runtime.store.damage.found():
            warn(str(damage))

    return matches, warn_of_rest


def _is_row(row: RowId, parts: tuple[str, ...]) -> bool:
    return (row.table.lower(), row.partition, row.row)[-len(parts) :] == parts


def _concerns_principal(runtime: Runtime, wanted: HistoryFilter, meant: Meant) -> _Test:
    """A test for entries about the principal, under any of its names.

    A write holds an object id and a display name, and a row holds whatever was typed. The stored
    pins, which say whom each typed name meant, link the two.
    """
    people, names = meant

    @cache
    def aliases(cell: str) -> frozenset[str]:
        found = {cell.strip().lower()}
        with suppress(ValueError):
            name = cells.principal(cell)
            found.add(name.name.lower())
            if name.kind != "id" and (names is None or name.name.lower() in names):
                for person in runtime.store.pins.people(name):
                    found |= {person.id, person.name.lower()}
        return frozenset(found - {""})

    asked = {wanted.principal.lower(), *(person.id for person in people)}
    asked_or_shown_as = asked | {person.name.lower() for person in people}

    def is_asked(object_id: str, display_name: str) -> bool:
        return object_id in asked or display_name.lower() in asked

    def test(entry: AuditEntry) -> bool:
        if entry.principal:
            return is_asked(entry.principal, entry.principal_name)
        if entry.principals:
            return any(is_asked(id_, name) for id_, name in entry.principals.items())
        if entry.kind == "command":
            return _details_mention(entry, asked_or_shown_as)
        return any(not asked.isdisjoint(aliases(cell)) for cell in entry.cells_in("principal"))

    return test


def _details_mention(approval: AuditEntry, names: set[str]) -> bool:
    """Whether a label in `details` has one of the names: for entries stored without `principals`.

    Release 0.1.0 stored every approval of several changes like that.
    """
    return any(f" for {name} at " in line.lower() for line in approval.details for name in names)


def _people_meant(runtime: Runtime, wanted: HistoryFilter) -> list[Person]:
    try:
        name = cells.principal(wanted.principal)
    except ValueError:
        # It is a display name, and only the audit trail itself says whose.
        display_name = wanted.principal.lower()
        entries = runtime.store.audit.of_kinds(wanted.kinds, wanted.first_day, wanted.last_day)
        ids = {entry.principal for entry in entries if entry.principal_name.lower() == display_name}
        return [Person(id_) for id_ in ids if id_]
    return people_named(runtime, name)


def people_named(runtime: Runtime, name: cells.Principal) -> list[Person]:
    """Whom rows have meant by the name, and whom the directory means now, if it can be read."""
    people = [Person(name.name)] if name.kind == "id" else runtime.store.pins.people(name)
    with suppress(Problem):
        [found] = runtime.azure.find([name])
        if isinstance(found, People):
            people += found.people
    return people


def _concerns_scope(selection: Selection, entry: AuditEntry) -> bool:
    scopes = (entry.scope, *entry.cells_in("scope"))
    return any(selection.has_scope(selection.by_id(each, entry.rows)) for each in scopes if each)


def _concerns_role(selection: Selection) -> _Test:
    """A test for entries about the role, whether they have its name or its id."""
    views = selection.narrowed(selection.views())
    names = {
        name.lower()
        for view in views
        for role in {each.key.role for each in view.entries}
        for name in (role, view.names.get(role, role))
    }
    rows = selection.rows_in(views)

    def test(entry: AuditEntry) -> bool:
        typed = (*entry.cells_in("role"), *entry.cells_in("name"))
        said = [role_in(text) for text in (entry.role, entry.role_name, *typed) if text]
        if said:
            return selection.has_role(*said) or not names.isdisjoint(said)
        # An approval of several changes has no one role.
        return not rows.isdisjoint(entry.rows)

    return test
