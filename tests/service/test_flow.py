"""What wakes a shard, what a pass costs, and what is kept of it."""

import pytest

from reconciler.core.ids import RowId
from reconciler.core.problems import Problem
from reconciler.operations.approve import release
from reconciler.operations.plan import preview
from reconciler.operations.run import run_all
from reconciler.sandbox import Fault
from reconciler.service import stored_views
from reconciler.service.reconcile.run_pass import run_pass
from tests.support.world import DAY, GRANT_TYPES, HOUR, MINUTE

STORAGE_WRITES = (
    "put",
    "put_many",
    "insert",
    "delete_many",
    "write_if_unchanged",
    "write",
    "delete",
    "send",
)


def passes(tenant):
    """The shard of each pass, going by the one list that only a pass reads."""
    lists = (call.url for call in tenant.calls if call.collection == "roleeligibilityschedules")
    return [url.removeprefix(tenant.url).partition("/providers/")[0] for url in lists]


def storage_writes(world):
    written = []

    def note(call, method, name, *_):
        if method in STORAGE_WRITES:
            written.append((method, name))
        return call()

    world.around_storage(note)
    return written


@pytest.mark.parametrize("page_size", [1000, 2])
def test_a_quiet_pass_makes_five_list_calls_and_one_table_write(world, tenant, page_size):
    tenant.switches.page_size = page_size
    for type_ in GRANT_TYPES:
        world.declare_many(3, type_, Type=type_, Duration="permanent")
    world.declare(Principal="group:Operators", Scope=f"{world.sub}/resourceGroups/*")
    world.policy(ActivationMax="4h")
    world.role()
    world.stray()
    world.play(30 * MINUTE)
    tenant.clear_log()
    written = storage_writes(world)
    world.clock.advance(10 * MINUTE)
    run_pass(world.stage.runtime, world.sub)
    assert {(call.service, call.method) for call in tenant.calls} == {("arm", "GET")}
    assert len([call for call in tenant.calls if "skip" not in call.url.lower()]) == 5
    assert written == [("put", "Shards")]


def test_a_burst_of_events_costs_at_most_two_passes(world, tenant):
    row = world.declare(Type="rbac", Principal=world.group)
    world.play(HOUR)
    row.revoke()
    [event] = tenant.drain_events()
    tenant.clear_log()
    for _ in range(1000):
        world.clock.advance(MINUTE / 2000)
        world.stage.deliver(event)
        world.stage.work()
    tenant.drain_events()
    for _ in range(10):
        world.clock.advance(MINUTE)
        world.stage.step(events=False)
    assert 1 <= len(passes(tenant)) <= 2
    assert row.live


def test_one_edited_row_wakes_one_shard(world, tenant):
    rows = [world.declare(name, Scope=world.add_subscription(name)) for name in "abc"]
    world.play(5 * MINUTE)
    tenant.clear_log()
    world.step()
    rows[1].edit(Justification="Edited")
    world.step()
    world.step()
    assert passes(tenant) == [rows[1].cells["Scope"]]


@pytest.mark.parametrize("schema", ["eventgrid", "cloudevents"])
def test_an_event_in_either_schema_brings_a_pass_with_no_tick(world, schema):
    row = world.declare(Type="rbac", Principal=world.group)
    world.play(HOUR)
    row.revoke()
    world.stage.deliver_events(schema)
    world.stage.work()
    assert row.live


def test_with_every_event_lost_the_sweep_gets_there(world):
    row = world.declare(Type="rbac", Principal=world.group)
    world.play(HOUR)
    row.revoke()
    for _ in range(15):
        world.clock.advance(MINUTE)
        world.stage.step(events=False)
    assert row.live


def test_an_event_from_a_new_subscription_brings_it_in_before_the_sweep(world, tenant):
    world.rules.edit(Scope=world.mg)
    world.declare(Scope="/subscriptions/*/resourceGroups/*-vdi")
    world.step()
    pool = tenant.add_resource_group(tenant.add_subscription("new", world.mg), "north-vdi")
    world.step()
    world.step()
    assert tenant.grants(pool)


def test_writes_go_in_their_order(world, tenant):
    world.rules.edit(Undeclared="remove", Grace="1h")
    world.stray("rbac", principal=world.group)
    world.play(HOUR - MINUTE)
    world.declare("new")
    world.declare("renewed", Role="Security Reader").exists(left=DAY)
    world.policy(Role="Contributor", ActiveMax="30d")
    world.role()
    world.declare("asked", Role="Tag Contributor", State="absent").exists()
    world.clock.advance(5 * MINUTE)
    world.step()
    assert world.writes == ["AdminRemove", "AdminExtend", "PUT", "AdminAssign", "DELETE", "PATCH"]


def test_the_audit_has_each_row_before_and_after_and_its_status_goes_with_it(world):
    row = world.declare()
    first = dict(row.cells)
    for change in (lambda: None, row.edit, lambda: row.edit(Duration="30d"), row.delete):
        change()
        world.step()
    trail = [(e.action, e.before, e.after) for e in world.audit("row") if e.rows == (row.id,)]
    assert trail == [("add", None, first), ("edit", first, row.cells), ("delete", row.cells, None)]
    assert row.status is None


def test_the_service_never_writes_to_the_tables_that_people_edit(world):
    world.declare(Principal="group:Operators", Role="Restarter")
    world.role()
    world.policy(ActiveMax="30d")
    written = storage_writes(world)
    world.play(2 * DAY)
    assert len(world.writes) == 3
    edited = {"Assignments", "Scopes", "Policies", "Roles", "Approvals"}
    assert edited.isdisjoint(name for _, name in written)


def test_a_shard_that_no_row_names_any_more_is_no_longer_read(world, tenant):
    row = world.declare(Scope=tenant.add_subscription("staging", world.mg))
    world.settle()
    row.delete()
    world.settle()
    tenant.clear_log()
    world.settle()
    assert set(passes(tenant)) == {world.sub}


def test_a_plan_writes_nothing_anywhere_and_shows_what_a_run_then_does(world):
    world.declare("new", Principal="group:Operators")
    world.declare("gone", State="absent").exists()
    world.role()
    written = storage_writes(world)
    [planned] = preview(world.stage.runtime).results
    assert (written, world.writes) == ([], [])
    [ran] = run_all(world.stage.command_runtime()).results
    assert [(v.change.action, v.key.role) for v in planned.changes] == [
        (entry.action, entry.role) for entry in ran.writes
    ]
    assert len(ran.writes) == 3


def test_a_plan_tries_rows_without_storing_them(world):
    cells = {"Scope": world.sub, "Role": "Reader", "Principal": world.user}
    tried = preview(world.stage.command_runtime(), rows={RowId("Assignments", "a", "b"): cells})
    assert [row.status.reason.value for row in tried.statuses] == ["observed"]
    assert len(world.store.edited.rows()) == 2


def test_a_run_keeps_inside_its_scope_and_can_skip_a_back_off(world, tenant):
    inside, outside = world.declare("a", Scope=world.rg), world.declare("b")
    command = world.stage.command_runtime()
    world.on_writes(Fault.fail(403))
    run_all(command, world.rg)
    tenant.fault = None
    run_all(command, world.rg)
    assert inside.live is None
    run_all(command, world.rg, retry=True)
    assert (bool(inside.live), outside.live) == (True, None)


def test_a_command_spares_the_services_access_and_leaves_its_callers_to_the_service(world, tenant):
    admin = tenant.add_user("admin")
    own = tenant.give_rights(world.sub)
    mine = world.stray("rbac", role="User Access Administrator", principal=admin)
    world.step()
    world.leaver(admin)
    world.declare(Type="rbac", Role=own.role, Principal=own.principal, State="absent")
    run_all(world.stage.command_runtime(admin))
    assert world.writes == []
    world.settle()
    assert (own.ended, mine.ended_by) == (None, tenant.service_id)


def test_a_row_that_no_pass_has_seen_says_so(world):
    world.step()
    world.anchor.edit(Note="Edited")
    found = {
        row.id.row: row.status.reason.value for row in stored_views.statuses(world.stage.runtime)
    }
    assert found == {"anchor": "not-read-yet", "rules": "in-sync"}


def test_an_unknown_stale_or_spent_approval_id_is_refused_with_the_reason(world):
    row, command = world.declare(Role="Owner"), world.stage.command_runtime()
    world.step()
    [old] = world.holds
    row.edit(Duration="30d")
    with pytest.raises(Problem, match="has been edited"):
        release(command, old)
    world.step()
    with pytest.raises(Problem, match="No hold has the id"):
        release(command, old)
    [new] = world.holds
    world.approve(new)
    with pytest.raises(Problem, match="already approved by security"):
        release(command, new)


def test_a_run_with_a_fast_clock_does_not_make_the_service_deaf(world):
    grant = world.declare()
    world.settle()
    laptop = world.stage.command_runtime()
    laptop.clock = lambda: world.clock() + 5 * MINUTE
    run_all(laptop)
    grant.edit(State="absent")
    world.step()
    assert not grant.live
