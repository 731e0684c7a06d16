"""What `Profile=strict` holds in one shard: standing access, weaker policies and early ends."""

import pytest
from msgspec.structs import replace

from reconciler.cloud.arm import roles
from reconciler.sandbox import Fault
from tests.support.world import CONDITION, DAY, HOUR, START, World

HELD, FLAGGED = ("held", "privileged"), ("ok", "standing-access")


@pytest.fixture
def world():
    world = World()
    world.row("Scopes", "above", Scope=world.mg, Mode="enforce")
    world.rules.edit(Profile="strict")
    return world


def day(number):
    return f"{START + number * DAY:%Y-%m-%dT%H:%MZ}"


def standing(world, **cells):
    return world.declare(**{"Type": "active", "Role": "Contributor"} | cells)


def owned_before_strict(world, **cells):
    world.rules.edit(Profile="")
    row = standing(world, **cells)
    world.settle()
    world.rules.edit(Profile="strict")
    world.step()
    return row


@pytest.mark.parametrize("type_", ["active", "rbac"])
@pytest.mark.parametrize("who", ["user", "group"])
def test_standing_access_waits_for_approval(world, type_, who):
    row = standing(world, Type=type_, Principal=getattr(world, who))
    world.settle()
    assert row.says == HELD and "Profile is strict" in row.message and not row.live
    world.raise_and_release()
    assert row.live and world.audit()[-1].privileged


def test_eligible_access_reading_and_service_principals_do_not(world):
    rows = [
        standing(world, name="a", Type="eligible"),
        standing(world, name="b", Role="Reader"),
        standing(world, name="c", Role="Storage Blob Data Reader"),
        standing(world, name="d", Type="rbac", Principal=world.app),
    ]
    world.step()
    assert all(row.live for row in rows) and not world.holds


def test_a_data_action_that_is_no_read_counts(world):
    row = standing(world, Role="Key Vault Secrets User")
    world.step()
    assert row.says == HELD


def test_a_principal_of_unknown_type_counts_as_a_user(world):
    world.on_reads(Fault.fail(403), about="/graph/")
    row = standing(world, Type="rbac", Principal=world.app)
    world.step()
    assert row.says == HELD


def test_roles_that_were_stored_without_their_reads_are_read_again(world, monkeypatch):
    read = roles.role_from_azure
    with monkeypatch.context() as patch:
        patch.setattr(roles, "role_from_azure", lambda it: replace(read(it), only_reads=None))
        row = standing(world, Role="Reader")
        world.step()
    assert row.says == HELD
    world.settle()
    assert row.live


def test_a_reading_role_with_standing_holders_cannot_gain_a_write_unapproved(world):
    role, row = world.role(), standing(world, Role="Restarter")
    world.settle()
    assert row.live
    role.edit(Actions="*/read, Microsoft.Compute/*")
    world.settle()
    assert role.says == HELD and len(world.tenant.role("Restarter").actions) == 1


def test_a_row_does_not_launder_standing_access_that_was_made_by_hand(world):
    world.settle()
    world.stray("rbac")
    row = standing(world, Type="rbac")
    world.step()
    assert row.says == HELD and "made by hand" in row.message


@pytest.mark.parametrize("privileged", ["", "deny"])
def test_what_was_owned_before_is_renewed_and_flagged(world, privileged):
    world.rules.edit(Privileged=privileged)
    row = owned_before_strict(world, Duration="30d")
    assert row.says == FLAGGED and not world.holds
    world.play(70 * DAY, 5 * DAY)
    assert row.live and not row.gaps and row.says == FLAGGED and not world.holds


def test_it_keeps_its_other_warnings(world):
    row = owned_before_strict(world, Duration="permanent")
    assert row.says == ("ok", "rolling-terms")


def test_it_is_not_widened_or_kept_longer_without_approval(world):
    row = owned_before_strict(world, Type="rbac", Condition=CONDITION, Until=day(2))
    row.edit(Condition="", Until="")
    world.settle()
    assert row.says == HELD and row.live.condition
    world.play(3 * DAY)
    assert not row.live


def test_an_edit_that_comes_with_strict_is_not_excused(world):
    world.rules.edit(Profile="")
    row = standing(world, Condition=CONDITION)
    world.settle()
    world.rules.edit(Profile="strict")
    row.edit(Condition="")
    world.settle()
    assert row.says == HELD and row.live.condition


def test_an_earlier_until_keeps_it_going_until_then(world):
    row = owned_before_strict(world, Duration="20d")
    row.edit(Until=day(30))
    world.play(29 * DAY, 3 * DAY)
    assert row.live and not row.gaps and not world.holds


def test_an_until_that_had_passed_by_then_can_be_taken_back(world):
    world.rules.edit(Profile="", MaxRemovals="0")
    row = standing(world, Type="rbac")
    world.settle()
    row.edit(Until=day(-1))
    world.step()
    world.rules.edit(Profile="strict")
    world.step()
    row.edit(Until="")
    world.play(2 * DAY)
    assert row.live and not world.holds


@pytest.mark.parametrize("how", ["revoked", "removed"])
def test_it_does_not_come_back_without_approval(world, how):
    row = owned_before_strict(world, Principal=world.group)
    if how == "revoked":
        row.revoke()
    else:
        row.edit(State="absent")
    world.settle()
    row.edit(State="")
    world.settle()
    assert row.says == HELD and not row.live


def test_it_needs_approval_once_its_role_is_privileged_anyway(world):
    row = owned_before_strict(world)
    world.rules.edit(PrivilegedRoles="Contributor")
    world.step()
    assert row.says == HELD


def test_what_is_taken_over_under_strict_needs_approval_to_be_renewed(world):
    row = standing(world).exists(left=100 * DAY)
    world.settle()
    assert row.says == HELD and row.live and "made by hand" not in row.message


def test_a_resource_group_that_was_exempt_keeps_what_it_owned(world):
    exempt = world.row("Scopes", "web", Scope=world.rg, Profile="standard")
    row = standing(world, Scope=world.rg)
    world.settle()
    exempt.delete()
    world.step()
    assert row.live and row.says == FLAGGED


def is_weakened(world):
    return world.tenant.policy(world.sub, "Reader").maximum("eligible") is None


@pytest.mark.parametrize("privileged", ["", "allow"])
def test_a_weaker_policy_waits_for_approval(world, privileged):
    world.rules.edit(Privileged=privileged)
    row = world.policy(EligibleMax="permanent")
    world.settle()
    assert row.says == ("held", "weaker-policy") and not is_weakened(world)
    assert "eligible grants may be permanent" in row.message
    world.raise_and_release()
    assert is_weakened(world) and row.says[0] == "ok" and world.audit()[-1].approved_by


def test_a_stronger_policy_does_not(world):
    row = world.policy(RequireMfa="true")
    world.settle()
    assert row.says[0] == "ok" and len(world.writes) == 1


def test_an_approval_is_for_those_very_settings(world):
    row = world.policy(ActivationMax="9h")
    world.step()
    world.approve()
    row.edit(ActivationMax="24h")
    world.settle()
    assert row.says[0] == "held" and not world.writes


def test_no_grant_lapses_while_its_policy_is_held(world):
    world.policy(EligibleMax="permanent")
    row = world.declare().exists(left=2 * DAY)
    world.play(4 * DAY)
    assert row.live and not row.gaps and not is_weakened(world)


def three_owned(world, **cells):
    world.rules.edit(MaxRemovals="2", Grace="1h")
    rows = world.declare_many(3, **cells)
    world.raise_and_release()
    return rows


@pytest.mark.parametrize("until", [day(-1), day(1)])
@pytest.mark.parametrize("cells", [{}, {"Type": "rbac"}, {"Type": "rbac", "Role": "Contributor"}])
def test_an_until_brought_forward_on_many_is_held_however_long(world, cells, until):
    rows = three_owned(world, **cells)
    for row in rows:
        row.edit(Until=until)
    world.play(6 * DAY, DAY)
    assert all(row.live and row.says == ("held", "too-many-removals") for row in rows)
    assert "no approval" not in rows[0].message
    world.raise_and_release()
    assert not any(row.live for row in rows)


@pytest.mark.parametrize("then", [day(2), ""])
def test_a_second_edit_does_not_make_it_a_planned_end(world, then):
    rows = three_owned(world, Type="rbac", Role="Contributor")
    for until in (day(1), then):
        for row in rows:
            row.edit(Until=until)
        world.step()
    world.play(4 * DAY, DAY)
    assert all(row.live for row in rows)


def test_new_rows_cannot_end_many_grants_that_they_take_over(world):
    world.rules.edit(MaxRemovals="2", Grace="1h")
    rows = [row.exists() for row in world.declare_many(3, Until=day(1))]
    world.play(3 * DAY)
    assert all(row.live for row in rows)


@pytest.mark.parametrize("role", ["Reader", "Contributor"])
def test_ends_that_were_planned_are_not_held(world, role):
    rows = three_owned(world, Type="rbac", Role=role, Until=day(1))
    world.play(DAY + HOUR)
    assert not any(row.live for row in rows)


def test_an_approved_end_is_kept_though_an_earlier_one_is_held(world):
    rows = three_owned(world, Type="rbac", Role="Contributor", Until=day(3))
    for row in rows:
        row.edit(Until=day(1))
    world.play(3 * DAY + HOUR)
    assert not any(row.live for row in rows)


def test_losing_the_row_releases_nothing(world):
    ending = three_owned(world)
    for row in ending:
        row.edit(Until=day(-1))
    grant, policy = standing(world), world.policy(EligibleMax="permanent")
    world.step()
    world.rules.delete()
    world.play(3 * DAY)
    assert not grant.live and not is_weakened(world) and all(row.live for row in ending)
    assert "team/rules no longer applies here" in policy.message
    world.rules.edit(Profile="standard")
    world.settle()
    assert grant.live and is_weakened(world) and not any(row.live for row in ending)


def test_a_scopes_row_says_that_its_scope_is_strict_and_why(world):
    web = world.row("Scopes", "web", Scope=world.rg)
    world.step()
    assert web.message == "Enforced. Profile is strict."
    world.rules.delete()
    world.step()
    assert "team/rules no longer applies here" in web.message


def test_a_mistyped_profile_holds_what_strict_would(world):
    world.rules.edit(Profile="")
    world.step()
    world.rules.edit(Profile="strikt")
    row = standing(world)
    world.step()
    assert row.says == HELD and world.rules.says == ("invalid", "bad-row")


def test_a_service_principals_removed_grant_does_not_come_to_need_approval(world):
    world.rules.edit(Profile="strict", Grace="1h")
    cells = {"Type": "active", "Role": "Contributor", "Principal": world.app}
    grant = world.declare(**cells)
    world.settle()
    grant.delete()
    world.play(3 * HOUR)
    assert not grant.live
    world.rules.delete()
    grant = world.declare(**cells)
    world.step()
    world.row("Scopes", "rules", Scope=world.sub, Mode="enforce", Profile="strict")
    world.settle()
    assert grant.live
