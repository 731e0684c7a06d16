"""Custom roles: made once, changed in place, deleted only when asked and unused."""

import pytest

from reconciler.sandbox import Fault
from tests.support.world import DAY, HOUR, MINUTE

RESTART = "Microsoft.Compute/virtualMachines/restart/action"


@pytest.mark.parametrize("place", ["rg", "mg"])
def test_a_role_is_made_once_and_edited_in_place_with_its_grants_untouched(world, tenant, place):
    scope = getattr(world, place)
    world.rules.edit(Scope=world.mg)
    role, row = world.role(AssignableScopes=scope), world.declare(Scope=scope, Role="Restarter")
    world.play(3 * HOUR)
    guid = tenant.role_id("Restarter")
    assert world.writes == ["PUT", "AdminAssign"]
    role.edit(Actions=f"*/read, {RESTART}")
    world.play(3 * HOUR)
    assert world.writes == ["PUT", "AdminAssign", "PUT"]
    assert [(r.id, set(r.actions)) for r in tenant.custom_roles()] == [(guid, {"*/read", RESTART})]
    assert all(scope.lower() in write.url.lower() for write in tenant.writes)
    assert (len(row.history), role.says, row.says) == (1, *[("ok", "in-sync")] * 2)


def test_one_pass_makes_a_role_and_then_its_grant(world):
    world.role()
    row = world.declare(Role="Restarter")
    world.step()
    assert row.live


def test_a_grant_waits_for_a_role_that_another_shard_owns(world, tenant):
    world.rules.edit(Scope=world.mg)
    row = world.declare(Role="Restarter")
    world.role(AssignableScopes=world.mg)
    world.on_writes(Fault.throttle())
    world.step()
    assert row.says == ("pending", "waiting")
    tenant.fault = None
    world.settle()
    assert row.live


def test_a_new_role_that_flickers_is_never_made_twice(world, tenant):
    tenant.switches.role_flicker = 5 * MINUTE
    role, row = world.role(), world.declare(Role="Restarter")
    for _ in range(8):
        world.step()
        assert {role.status.state, row.status.state} <= {"ok", "pending"}
    world.settle()
    assert (len(tenant.custom_roles()), world.writes.count("PUT")) == (1, 1)
    assert (len(row.history), row.says) == (1, ("ok", "in-sync"))


def test_a_role_of_that_name_is_adopted_however_its_cells_are_spelled(world, tenant):
    tenant.add_custom_role("Restarter", [world.sub], ["*/read", RESTART], description="Restarts")
    role = world.role(
        Name="restarter",
        Description=" Restarts",
        AssignableScopes=f'["{world.sub.upper()}/"]',
        Actions=f"{RESTART.lower()};\n*/READ",
        NotActions="[]",
    )
    world.settle()
    assert (role.says, world.writes) == (("ok", "in-sync"), [])


def test_a_new_name_renames_the_role(world, tenant):
    role = world.role()
    world.settle()
    guid = tenant.role_id("Restarter")
    role.edit(Name="Rebooter")
    world.settle()
    assert [(r.id, r.name) for r in tenant.custom_roles()] == [(guid, "Rebooter")]


def test_a_role_is_deleted_only_when_asked_and_unused(world, tenant):
    role, row = world.role(), world.declare(Role="Restarter")
    world.settle()
    role.delete()
    world.play(2 * DAY)
    role.edit(State="absent")
    world.settle()
    assert (role.says, len(world.writes)) == (("failed", "role-in-use"), 2)
    row.edit(State="absent")
    world.play(2 * HOUR, 15 * MINUTE)
    assert (tenant.custom_roles(), role.says) == ([], ("ok", "in-sync"))
    assert world.writes[2:] == ["AdminRemove", "DELETE"]


def test_a_role_is_deleted_soon_after_the_scopes_below_can_be_read_again(world, tenant):
    world.rules.edit(Scope=world.mg)
    world.role(AssignableScopes=world.mg)
    world.settle()
    world.on_reads(Fault.fail(403), f"{world.sub}/providers")
    role = world.role(AssignableScopes=world.mg, State="absent")
    world.play(3 * DAY, HOUR)
    assert (len(tenant.custom_roles()), role.says) == (1, ("failed", "no-permission"))
    tenant.fault = None
    world.play(HOUR + 15 * MINUTE, 15 * MINUTE)
    assert tenant.custom_roles() == []


def test_an_edit_that_makes_a_role_privileged_waits_for_approval(world, tenant):
    role = world.role()
    world.settle()
    role.edit(Actions="*/read, Microsoft.Authorization/roleAssignments/write")
    world.settle()
    assert (role.says, world.writes) == (("held", "privileged"), ["PUT"])
    assert "+ Microsoft.Authorization/roleAssignments/write" in str(world.holds[0].changes)
    world.approve()
    world.settle()
    assert len(tenant.role("Restarter").actions) == 2


def test_an_edit_to_a_role_listed_as_privileged_waits_too(world, tenant):
    tenant.add_custom_role("Restarter", [world.sub], [RESTART])
    world.rules.edit(PrivilegedRoles="Restarter")
    role = world.role()
    world.step()
    assert (role.says, world.writes) == (("held", "privileged"), [])


def test_a_built_in_role_is_never_adopted_and_rows_that_disagree_make_nothing(world):
    rows = [
        world.role("built-in", Name="Reader"),
        world.role("a"),
        world.role("b", Actions=RESTART),
    ]
    world.settle()
    assert ({row.says for row in rows}, world.writes) == ({("invalid", "conflict")}, [])


def test_a_name_that_is_taken_out_of_sight_fails_with_the_way_forward(world, tenant):
    tenant.add_custom_role("Restarter", [tenant.add_subscription("elsewhere")], ["*/read"])
    role = world.role()
    world.play(HOUR)
    assert (role.says, len(tenant.custom_roles())) == (("failed", "name-taken"), 1)


def test_while_roles_cannot_be_read_none_is_made(world):
    role = world.role()
    world.on_reads(Fault.fail(500), "roleDefinitions")
    world.settle()
    assert (role.says, world.writes) == (("failed", "unavailable"), [])


def test_a_role_whose_scopes_move_to_another_shard_is_still_changed_in_place(world, tenant):
    other, role = world.add_subscription(), world.role()
    world.settle()
    guid = tenant.role_id("Restarter")
    role.edit(AssignableScopes=other)
    world.settle()
    assert [(r.id, r.assignable_scopes) for r in tenant.custom_roles()] == [(guid, (other,))]
    assert role.says == ("ok", "in-sync")


def test_an_edit_to_a_role_that_another_shard_lists_as_privileged_waits(world, tenant):
    tenant.add_custom_role("Restarter", [world.mg], [RESTART])
    world.row("Scopes", "corp", Scope=world.mg, Mode="enforce")
    world.rules.edit(PrivilegedRoles="Restarter")
    world.stray(role="Restarter")
    role = world.role(AssignableScopes=world.mg, Actions="Microsoft.Compute/*")
    world.step()
    assert (role.says, world.writes) == (("held", "privileged"), [])


def test_while_roles_cannot_be_read_undeclared_grants_are_still_reported(world):
    stray = world.stray()
    world.on_reads(Fault.fail(500), "roleDefinitions")
    world.step()
    assert world.said_of(stray) == "undeclared"


def test_an_absent_row_stays_ok_once_its_role_is_deleted(world, tenant):
    tenant.add_custom_role("Restarter", [world.sub], ["*/read"])
    row = world.declare(Role="Restarter", State="absent").exists()
    world.role(State="absent")
    world.play(3 * HOUR)
    assert (tenant.custom_roles(), row.says) == ([], ("ok", "in-sync"))


def test_a_role_name_that_comes_to_mean_another_does_not_move_the_grant(world, tenant):
    meant = tenant.add_custom_role("Restarter", [world.sub], ["*/read"])
    row = world.declare(Role="Restarter")
    world.settle()
    tenant.add_custom_role("Former restarter", [world.sub], ["*/read"], id=meant)
    namesake = tenant.add_custom_role("Restarter", [world.sub], ["Microsoft.Compute/*"])
    world.play(2 * DAY)
    row.edit(Justification="Edited since")
    world.step()
    assert (row.says, world.writes) == (("invalid", "ambiguous-name"), ["AdminAssign"])
    row.edit(Role=namesake)
    world.play(2 * DAY)
    assert [grant.role for grant in tenant.grants()] == [namesake]


def test_a_row_with_an_id_makes_its_role_under_that_id(world, tenant):
    guid = tenant.new_guid()
    world.role(Id=guid)
    world.settle()
    assert [(role.id, role.name) for role in tenant.custom_roles()] == [(guid, "Restarter")]
