"""Storage filters the console's searches, and they find what reading every entry finds."""

from datetime import date
from functools import cache
from itertools import product

import pytest
from msgspec import structs

from reconciler.cloud.http import new_session
from reconciler.core.ids import RowId
from reconciler.core.state.audit import AuditEntry
from reconciler.core.state.facts import Person
from reconciler.core.tables.cells import principal
from reconciler.demo.stage import Stage
from reconciler.operations import history_page as paging
from reconciler.operations.browse.cache import AccessCache
from reconciler.operations.history import KINDS, HistoryFilter, history
from reconciler.operations.history_page import Reader, history_page
from reconciler.settings import Settings
from reconciler.store import latest_first
from reconciler.store.backend import AnyOf, Backend, StorageError, memory
from reconciler.store.backend.azure import in_azure
from reconciler.store.names import AUDIT, NAMES, SERVICE
from tests.support.world import DAY, World


@cache
def estate():
    """A world with entries of every shape, and searches that each find some of them."""
    world = World()
    tenant, staging, admins = world.tenant, world.add_subscription(), world.enforce_group()
    sign_in = tenant.directory[world.user].sign_in_name
    gone = tenant.add_user("gone")
    twins = [tenant.add_group("Twin") for _ in range(8)]
    world.declare("by-name", Principal=f"User: {sign_in.upper()}")
    world.declare("by-id", Principal=f"{{{world.user.upper()}}}", Scope=f"{world.rg.upper()}/")
    world.declare("twice", Principal=world.user, Scope=world.rg)
    world.declare("pattern", Principal="group:Operators", Scope="/subscriptions/*")
    world.declare("member", Scope="group:pim-admins", Role="member")
    world.declare("owner", Role="Owner", Principal="sp:deploy", Scope=staging)
    world.declare("typo", Principal="O'Neil", Scope="nowhere")
    # It is never written, so only its pin says whose it was.
    held = world.declare("held", Role="Owner", Principal=tenant.directory[gone].sign_in_name)
    moved = world.declare("moved", Role="Contributor")
    world.policy(RequireJustification="true")
    world.stray()
    many = [world.declare(f"twin-{n}", Principal=twin) for n, twin in enumerate(twins)]
    many += world.declare_many(22)
    world.settle()
    moved.edit(Principal=world.app, Scope=staging)
    for row in (held, *many):
        row.delete()
    world.raise_and_release()
    world.skip(2 * DAY)
    world.leaver(world.app)
    world.settle()
    approval = max(world.audit("command"), key=lambda entry: len(entry.principals))
    write = next(entry for entry in world.audit() if entry.principal == twins[1])
    world.store.audit.add(
        [
            structs.replace(approval, id="labels alone", principals={}),
            structs.replace(write, id="named as an id", principal_name=world.user),
            structs.replace(write, id="named as a sign-in", principal_name=sign_in),
        ]
    )
    people = [world.user, sign_in, "WEB-oncall", "group:operators", "Operators", world.group]
    people += [world.app, "sp:deploy", "o'neil", gone, "Gone", "twin", twins[0], "member-7"]
    scopes = [world.sub, world.rg, staging.upper(), world.mg, admins, "/groups"]
    rows = [("assignments", "team", name) for name in ("twice", "by-id", "member-7", "moved")]
    searches = [HistoryFilter(principal=each) for each in people]
    searches += [HistoryFilter(scope=each) for each in scopes]
    searches += [HistoryFilter(row=each) for each in (*rows, ("team", "held"), ("held",))]
    searches += [HistoryFilter(world.user, world.rg, rows[0]), HistoryFilter("twin", world.sub)]
    return world, [each._replace(kinds=KINDS, first_day=date.min) for each in searches]


def without_keys_in(row):
    old = {name: value for name, value in row.values.items() if not name.startswith("By")}
    return row._replace(values=old)


def runtime_on(tables, without_keys=lambda number: False):
    """The estate with its tables copied, and some rows as release 0.1.0 stores them."""
    world, _ = estate()
    source = world.storage
    stage = Stage(world.tenant, Backend(tables, source.blobs, source.queues))
    for table in (AUDIT, NAMES, SERVICE):
        rows = list(source.tables.scan(table))
        for number, row in enumerate(rows):
            if without_keys(number):
                rows[number] = without_keys_in(row)
        tables.put_many(table, rows)
    return stage.command_runtime()


def in_memory_tables():
    return memory.in_memory(estate()[0].clock).tables


def pages(runtime, wanted, known=(), partitions=()):
    reader = Reader(lambda entry: True, partitions)
    found = [history_page(runtime, wanted, reader, known)]
    while found[-1].next:
        found.append(history_page(runtime, wanted, reader, known, found[-1].next))
    return found


def assert_finds_the_same(runtime):
    world, searches = estate()
    gaps, kept = 0, AccessCache(world.stage.command_runtime())
    for wanted in searches:
        expected_warnings = []
        expected = list(history(world.stage.command_runtime(), wanted, expected_warnings.append))
        known = kept.known_people(wanted.principal) if wanted.principal else []
        every = pages(runtime, wanted, known)
        found = [entry for page in every for entry in page.entries]
        warned = [warning for page in every for warning in page.warnings]
        assert all(page.has_all_names for page in every)
        assert expected, wanted
        assert sorted(map(repr, found)) == sorted(map(repr, expected)), wanted
        assert warned == expected_warnings, wanted
        gaps += len(warned)
    assert gaps


@pytest.mark.parametrize("old", [(), (0,), (1,), (0, 1)], ids=["none", "even", "odd", "all"])
def test_a_search_finds_the_same_whichever_release_stored_the_rows(old):
    assert_finds_the_same(runtime_on(in_memory_tables(), lambda number: number % 2 in old))


def test_so_does_a_search_of_azurite(storage_connection):
    settings = Settings.read({"RECONCILER_STORAGE": storage_connection})
    tables = in_azure(settings, None, new_session()).tables
    runtime = runtime_on(tables, lambda number: number % 3 == 0)
    assert runtime.store.audit.can_filter()
    assert_finds_the_same(runtime)


def test_storage_that_cannot_find_a_missing_column_is_read_whole(monkeypatch):
    is_in = memory._is_in

    def needs_the_column(test, row):
        return is_in(test, row) and not (isinstance(test, AnyOf) and test.or_without not in row[2])

    monkeypatch.setattr(memory, "_is_in", needs_the_column)
    assert_finds_the_same(runtime_on(in_memory_tables(), lambda number: True))


def test_so_is_storage_that_refuses_the_filter(monkeypatch):
    is_in = memory._is_in

    def refuses(test, row):
        if isinstance(test, AnyOf):
            raise StorageError("Storage answered 501 NotImplemented.")
        return is_in(test, row)

    monkeypatch.setattr(memory, "_is_in", refuses)
    assert_finds_the_same(runtime_on(in_memory_tables()))


def test_an_import_for_others_is_not_read_and_no_filter_is_too_long(monkeypatch):
    (world, searches), tables = estate(), in_memory_tables()
    runtime = runtime_on(tables)
    cells = {"Principal": "other@example.com", "Scope": "/subscriptions/other"}
    runtime.store.audit.add(
        AuditEntry(f"other-{n}", world.clock(), "row", "add", rows=(row,), after=cells)
        for n, row in enumerate(RowId("Assignments", "team", f"other-{n}") for n in range(20))
    )
    read, comparisons, real = [], [], tables.scan

    def scan(table, partition=None, *, between=None, where=(), **options):
        each = (len(test.values) + 1 if isinstance(test, AnyOf) else 2 for test in where)
        comparisons.append(sum(each) + (2 if between else 1))
        rows = list(real(table, partition, between=between, where=where, **options))
        read.extend(row.row for row in rows)
        return iter(rows)

    monkeypatch.setattr(tables, "scan", scan)
    unfiltered = set()
    for wanted, kinds in product(searches, (KINDS, ("write",))):
        read.clear()
        pages(runtime, wanted._replace(kinds=kinds), partitions=["team"])
        if any("other-" in key for key in read):
            unfiltered.add(wanted.scope or wanted.principal or wanted.row)
    assert unfiltered == {"twin", world.mg, "/groups", ("team", "held"), ("held",)}
    assert max(comparisons) <= 15


def test_no_search_reads_more_for_a_page_however_much_the_release_stored(monkeypatch):
    (world, searches), tables = estate(), in_memory_tables()
    runtime = runtime_on(tables)
    for n in range(300):
        row, name = RowId("Assignments", "team", f"other-{n}"), f"other-{n}@example.com"
        cells = {"Principal": name, "Scope": f"group:other-{n}"}
        entry = AuditEntry(f"other-{n}", world.clock(), "row", "add", rows=(row,), after=cells)
        runtime.store.audit.add([entry])
        runtime.store.pins.pin_person(row.key, principal(name), Person(f"id-{n}"))
    for table in (AUDIT, NAMES):
        tables.put_many(table, [without_keys_in(row) for row in tables.scan(table)])
    monkeypatch.setattr(paging, "_MOST_READ", 60)
    monkeypatch.setattr(latest_first, "_PAGE", 10)
    read, scan, get = [], tables.scan, tables.get

    def counted(*arguments, **options):
        read.append("a call")
        for row in scan(*arguments, **options):
            read.append(row)
            yield row

    monkeypatch.setattr(tables, "scan", counted)
    monkeypatch.setattr(tables, "get", lambda *keys: read.append("a call") or get(*keys))
    for wanted in searches:
        read.clear()
        page = history_page(runtime, wanted, Reader(lambda entry: True))
        assert len(read) < 280, wanted
        assert read.count("a call") < 40, wanted
        assert page.next
        assert page.has_all_names == (not wanted.principal)

    # What rows call somebody today is searched for even so.
    sign_in = world.tenant.directory[world.user].sign_in_name
    every = pages(runtime, HistoryFilter(world.user, kinds=("row",)))
    typed = {cell for page in every for e in page.entries for cell in e.cells_in("principal")}
    assert f"User: {sign_in.upper()}" in typed
