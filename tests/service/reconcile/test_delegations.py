"""A row outside its partition's bounds is held, and has no effect on anybody else's access."""

import pytest

from reconciler.sandbox import Fault
from reconciler.store.backend import Forbidden, NotSetUp, StorageError
from tests.support.world import CONDITION, DAY, HOUR, GrantRow

HELD, OK = ("held", "out-of-bounds"), ("ok", "in-sync")


class PartitionRow(GrantRow):
    def __init__(self, world, partition, name, cells):
        self.world, self.id, self.cells = world, ("Assignments", partition, name), {}
        usual = {"Type": "eligible", "Scope": world.sub, "Role": "Reader", "Principal": world.user}
        self.edit(**usual | cells)


def declare(world, partition, name="grant", **cells):
    return PartitionRow(world, partition, name, cells)


def leaver(world, partition):
    return declare(world, partition, "leaver", Scope="*", Role="*", State="absent")


def bound(world, partition="apps", **cells):
    """By default `apps`, which sorts before the other team, is bound to one resource group."""
    return world.row("Delegations", partition, Partition=partition, **cells or {"Within": world.rg})


def until(world, days):
    return (world.clock() + days * DAY).isoformat()


def owned_then_bound(world, **cells):
    row = declare(world, "apps", **cells)
    world.settle()
    bound(world)
    world.step()
    return row


# What is within bounds.


def test_within_reaches_through_management_groups_that_no_other_row_names(world):
    tenant = world.tenant
    online = tenant.add_management_group("online", world.mg)
    shop = tenant.add_subscription("shop", tenant.add_management_group("shops", online))
    world.row("Scopes", "shop", Scope=shop, Mode="enforce")
    delegation = bound(world, Within=online.upper())
    inside, outside = declare(world, "apps", Scope=shop), declare(world, "apps", "other")
    above = declare(world, "apps", "above", Scope=world.mg)
    world.settle()
    assert inside.live and not outside.live and not above.live
    assert (inside.says, outside.says, above.says, delegation.says) == (OK, HELD, HELD, OK)


def test_within_takes_patterns_and_all_below_them(world):
    store = world.tenant.add_resource(world.rg, "Microsoft.Storage/storageAccounts/logs")
    other = world.tenant.add_resource_group(world.sub, "Data")
    bound(world, Within="/subscriptions/*/resourceGroups/w*")
    scopes = (world.rg, store, other, world.sub)
    rows = [declare(world, "apps", str(n), Scope=scope) for n, scope in enumerate(scopes)]
    world.settle()
    assert [bool(row.live) for row in rows] == [True, True, False, False]


def test_a_scope_that_only_begins_like_the_bound_is_outside(world):
    bound(world)
    row = declare(world, "apps", Scope=world.tenant.add_resource_group(world.sub, "Web2"))
    world.settle()
    assert not row.live and row.says == HELD


@pytest.mark.parametrize("subscription", ["named", "*"])
def test_a_pattern_row_grants_its_matches_within_bounds_and_no_later_one_unasked(
    world, subscription
):
    def holders():
        return {g for g in groups if world.tenant.find("eligible", g, "Reader", world.user)}

    groups = [world.rg, world.tenant.add_resource_group(world.sub, "Data")]
    bound(world)
    start = world.sub if subscription == "named" else "/subscriptions/*"
    row = declare(world, "apps", Scope=f"{start}/resourceGroups/*")
    world.settle()
    assert holders() == {world.rg} and row.says == HELD
    world.approve()
    world.settle()
    assert holders() == set(groups) and row.says == OK
    groups.append(world.tenant.add_resource_group(world.sub, "Keys"))
    world.play(2 * HOUR)
    assert holders() == set(groups[:2]) and row.says == HELD


@pytest.mark.parametrize("bound_by", ["name", "id"])
@pytest.mark.parametrize("row_by", ["name", "id"])
def test_roles_are_matched_by_name_or_id(world, bound_by, row_by):
    spelled = {"name": str.upper, "id": world.tenant.role_id}
    bound(world, Roles=spelled[bound_by]("Reader"))
    for role in ("Reader", "Contributor"):
        declare(world, "apps", role, Role=spelled[row_by](role))
    world.settle()
    assert world.tenant.find("eligible", world.sub, "Reader", world.user)
    assert not world.tenant.find("eligible", world.sub, "Contributor", world.user)


def test_a_leaver_removes_no_role_whose_name_cannot_be_read(world):
    grant = world.stray()
    world.on_reads(Fault.fail(403), "roleDefinitions")
    bound(world, Roles="Reader")
    leaver(world, "apps")
    world.settle()
    assert grant.ended is None and world.writes == []
    assert "name of this role is not known" in world.holds[0].message


def test_types_are_bounded(world):
    bound(world, Types="Eligible")
    allowed, standing = declare(world, "apps"), declare(world, "apps", "plain", Type="rbac")
    world.settle()
    assert allowed.live and not standing.live
    assert "only eligible grants" in standing.message


def test_the_star_bounds_partitions_with_no_row_but_not_leavers(world):
    bound(world, "*")
    bound(world, "web", Editors=f"group:Operators, {world.user}")
    free, new = declare(world, "web"), declare(world, "new", Role="Contributor")
    world.settle()
    assert free.live and not new.live
    leaver(world, "leavers")
    world.settle()
    assert not free.live


def test_two_rows_that_disagree_both_apply(world):
    rows = bound(world), world.row("Delegations", "again", Partition="apps", Roles="Reader")
    both = declare(world, "apps", Scope=world.rg)
    one, other = declare(world, "apps", "1"), declare(world, "apps", "2", Role="Contributor")
    other.edit(Scope=world.rg)
    world.settle()
    assert both.live and not one.live and not other.live
    assert {row.says for row in rows} == {("invalid", "conflict")}


def test_a_management_group_that_cannot_be_read_admits_nothing_and_says_so(world):
    delegation = bound(world, Within="/providers/Microsoft.Management/managementGroups/typo")
    row = declare(world, "apps")
    world.settle()
    assert not row.live and delegation.says[0] == "failed"


# Another partition's grants.

OVERRULING = {
    "absent": {"State": "absent"},
    "ignore": {"State": "ignore"},
    "until": {"Until": "2027-01-05"},
    "passed": {"Until": "2026-01-01"},
    "start": {"Start": "2028-01-01"},
    "condition": {"Condition": CONDITION},
    "duration": {"Duration": "1h"},
    "slot": {"Type": "rbac"},
    "leaver": {"Scope": "*", "Role": "*", "State": "absent"},
}


@pytest.mark.parametrize("cells", OVERRULING.values(), ids=OVERRULING)
def test_another_partitions_grant_is_made_kept_and_removed_as_it_says(world, cells):
    bound(world)
    intruder = declare(world, "apps", **{"Type": "active"} | cells)
    theirs = declare(world, "vault", Type="active")
    world.settle()
    assert (theirs.says, intruder.says) == (OK, HELD)
    world.play(42 * DAY)
    assert theirs.gaps == [] and not theirs.live.condition
    assert theirs.live.end > world.clock() + 100 * DAY
    assert world.writes == ["AdminAssign", "AdminUpdate"]
    theirs.delete()
    world.play(2 * DAY)
    assert not theirs.live


def test_a_copy_of_another_partitions_row_takes_no_ownership(world):
    theirs = declare(world, "vault")
    world.settle()
    bound(world)
    copy = declare(world, "apps")
    world.settle()
    copy.edit(State="absent")
    world.settle()
    copy.delete()
    world.play(3 * DAY)
    assert theirs.live and world.writes == ["AdminAssign"]


def test_a_hand_made_grant_is_not_taken_over_and_then_removed(world):
    bound(world)
    row = declare(world, "apps").exists()
    world.settle()
    row.delete()
    world.play(3 * DAY)
    assert row.live and world.writes == []


def test_a_grant_that_both_declared_before_the_bound_is_the_other_partitions(world):
    theirs = declare(world, "vault")
    ours = owned_then_bound(world)
    ours.edit(State="absent")
    world.settle()
    assert theirs.gaps == [] and theirs.live and ours.says == HELD


@pytest.mark.parametrize("state", ["present", "ignore"])
def test_a_row_older_than_the_bound_gives_way_to_another_partitions(world, state):
    owned_then_bound(world, State=state)
    theirs = declare(world, "vault", Condition=CONDITION)
    world.settle()
    assert theirs.live.condition == CONDITION and theirs.says == OK


def test_a_grant_is_not_given_up_while_another_partition_outside_its_bounds_wants_it(world):
    theirs, ours = declare(world, "vault"), declare(world, "apps")
    world.settle()
    bound(world, "*")
    ours.edit(State="absent")
    world.settle()
    assert theirs.live and ours.says == HELD


@pytest.mark.parametrize(
    "fault", [{"Role": "Reder"}, {"Type": "elligible"}, {"Scope": "web"}, {"Duration": "9d"}]
)
def test_a_faulty_row_blocks_removals_only_within_its_bounds(world, fault):
    bound(world)
    outside, inside = declare(world, "vault"), declare(world, "vault", "in", Scope=world.rg)
    world.settle()
    declare(world, "apps", "twin", Scope=world.rg, Principal=world.group)
    declare(world, "apps", **{"Scope": world.rg, "Principal": world.group} | fault)
    outside.delete()
    inside.delete()
    world.play(2 * DAY)
    assert inside.live and not outside.live


def test_a_faulty_row_still_blocks_the_removal_of_its_own_partitions_grant(world):
    row = owned_then_bound(world)
    row.delete()
    declare(world, "apps", "renamed", Role="Reder")
    world.play(2 * DAY)
    assert row.live


def test_a_name_that_cannot_be_looked_up_delays_nothing_outside_its_bounds(world):
    bound(world)
    world.tenant.fault = lambda request: Fault.fail(503) if request.service == "graph" else None
    leaver(world, "apps").edit(Principal="somebody@example.com")
    outside, inside = declare(world, "vault"), declare(world, "vault", "in", Scope=world.rg)
    world.settle()
    assert outside.live and not inside.live


def test_held_rows_do_not_count_towards_the_limits(world):
    world.rules.edit(MaxGrants=1)
    bound(world)
    declare(world, "apps", Principal=world.group)
    theirs = declare(world, "vault")
    world.settle()
    assert theirs.live


def test_a_leaver_acts_within_its_bounds_and_the_rest_once_approved(world):
    outside, inside = declare(world, "vault"), declare(world, "vault", "in", Scope=world.rg)
    world.settle()
    bound(world)
    row = leaver(world, "apps")
    world.settle()
    assert outside.live and not inside.live and row.says == HELD
    world.approve()
    world.play(8 * DAY)
    assert not outside.live and row.says == OK


def test_a_leaver_is_not_held_for_access_that_nobody_has(world):
    bound(world)
    declare(world, "apps")
    row = leaver(world, "apps")
    world.settle()
    assert row.says == OK


# Approval.


def test_an_approval_lasts_through_renewals_and_is_on_the_record(world):
    bound(world)
    row, twin = declare(world, "apps"), declare(world, "apps", "twin")
    world.step()
    assert len(world.holds) == 1 and twin.says == HELD
    world.raise_and_release()
    world.play(42 * DAY)
    assert row.says == OK and world.writes == ["AdminAssign", "AdminUpdate"]
    assert "security" in world.audit()[0].approved_by


def test_an_approval_does_not_come_back_with_its_row(world):
    bound(world)
    row = declare(world, "apps")
    world.raise_and_release()
    row.edit(State="absent")
    world.settle()
    assert not row.live and row.says == OK
    row.edit(State="present")
    world.play(8 * DAY)
    assert not row.live and row.says == HELD
    world.raise_and_release()
    assert row.live


def test_an_approved_end_may_come_sooner_and_not_later(world):
    bound(world)
    row = declare(world, "apps", Type="rbac", Until=until(world, 9))
    world.raise_and_release()
    row.edit(Until=until(world, 3))
    world.settle()
    assert row.says == OK
    row.edit(Until="")
    world.play(2 * DAY)
    assert row.live and row.says == HELD
    world.play(2 * DAY)
    assert not row.live


def test_a_privileged_grant_needs_its_own_approval_too(world):
    bound(world)
    row = declare(world, "apps", Role="Owner")
    world.raise_and_release()
    assert not row.live and row.says == ("held", "privileged")
    world.raise_and_release()
    assert row.live


# What is older than the bound.


def test_an_owned_grant_is_renewed_and_flagged_until_approved(world):
    row = owned_then_bound(world)
    world.play(42 * DAY)
    assert row.says == HELD and row.status.ends == row.live.end
    (entry,) = (entry for entry in world.entries if entry.live)
    assert "outside its bounds" in entry.status.message
    assert row.gaps == [] and world.writes == ["AdminAssign", "AdminUpdate"]
    world.raise_and_release()
    assert row.says == OK


@pytest.mark.parametrize(
    "edit", [{"Condition": ""}, {"State": "ignore"}, {"Duration": "permanent"}]
)
def test_an_owned_grant_is_renewed_on_its_old_terms_while_an_edit_is_held(world, edit):
    row = owned_then_bound(world, Condition=CONDITION)
    row.edit(**edit)
    world.play(42 * DAY)
    assert row.live.condition == CONDITION and world.writes == ["AdminAssign", "AdminUpdate"]
    assert row.says == HELD


def test_terms_that_were_never_enforced_are_not_taken_for_the_owned_ones(world):
    row = declare(world, "apps", Condition=CONDITION)
    world.settle()
    world.rules.edit(Mode="observe")
    row.edit(Condition="")
    world.settle()
    bound(world)
    world.rules.edit(Mode="enforce")
    world.play(3 * DAY)
    assert row.live.condition == CONDITION and row.says == HELD


def test_an_owned_grant_can_be_given_up_and_spares_no_later_one(world):
    row = owned_then_bound(world)
    row.edit(State="absent")
    world.settle()
    assert not row.live and row.says == OK
    row.exists()
    world.play(HOUR)
    assert row.live and row.says == HELD


def test_an_owned_grant_that_is_revoked_is_not_made_anew(world):
    row = owned_then_bound(world, Principal=world.group)
    row.revoke()
    world.play(HOUR)
    assert not row.live and row.says == HELD
    world.raise_and_release()
    assert row.live


def test_a_row_that_moves_out_of_bounds_keeps_its_old_grant(world):
    bound(world)
    row = declare(world, "apps", Scope=world.rg)
    world.settle()
    old = row.live
    row.edit(Scope=world.sub)
    world.play(3 * DAY)
    assert old.ended is None and not row.live


@pytest.mark.parametrize("is_owned", [False, True])
def test_a_held_row_that_moves_to_another_shard_leaves_no_hold_behind(world, is_owned):
    staging = world.add_subscription()
    row = declare(world, "apps").exists()
    if is_owned:
        world.settle()
    bound(world)
    world.settle()
    row.edit(Scope=staging)
    world.settle()
    assert [hold.shard for hold in world.holds] == [staging]


def test_only_an_ignore_row_that_is_older_than_the_bound_spares_a_grant(world):
    world.rules.edit(Undeclared="remove")
    old = owned_then_bound(world, State="ignore").exists()
    new = declare(world, "apps", "new", Role="Contributor", State="ignore").exists()
    world.step()
    bound(world, Within=world.rg, Types="eligible")
    world.play(3 * DAY)
    assert old.live and not new.live and old.says == new.says == HELD


# Bad rows.


@pytest.mark.parametrize(
    "cells", [{"Partition": "apps", "Types": "elligible"}, {"Partiton": "apps"}], ids=str
)
def test_a_row_that_was_never_valid_holds_new_grants_and_all_else_goes_on(world, cells):
    old = declare(world, "apps", Principal=world.group)
    gone, left = declare(world, "vault"), leaver(world, "apps")
    bound(world, "vault", Types="eligible")
    world.settle()
    delegation = world.row("Delegations", "bad", **cells)
    new = declare(world, "apps", "new", Principal=world.group, Scope=world.rg)
    other = declare(world, "vault", "new", Principal=world.group, Role="Contributor")
    world.play(42 * DAY)
    assert (old.says, left.says, new.says) == (OK, OK, HELD)
    assert old.live.made_how == "AdminUpdate" and other.live and not new.live and not gone.live
    assert delegation.says == ("invalid", "bad-row") and "grants are held" in delegation.message


def test_a_typo_leaves_the_last_bounds_in_force(world):
    delegation = bound(world)
    world.step()
    delegation.edit(Within="Web")
    inside, outside = declare(world, "apps", Scope=world.rg), declare(world, "apps", "other")
    world.settle()
    assert inside.live and not outside.live and delegation.says == ("invalid", "bad-row")


@pytest.mark.parametrize(
    "cells",
    [
        {"Partition": "a/b"},
        {"Partition": "app*"},
        {"Editors": "sp:deploy"},
        {"Editors": "Web Team"},
        {"Within": "[]"},
        {"Roles": "*"},
        {"Channel": "https://example.com/hook"},
    ],
    ids=str,
)
def test_a_cell_that_cannot_be_meant_is_named(world, cells):
    delegation = world.row("Delegations", "bad", **{"Partition": "apps"} | cells)
    world.step()
    assert delegation.says == ("invalid", "bad-row")
    assert delegation.message.startswith(f"{next(iter(cells))} is ")


# A bound that names nothing.


@pytest.mark.parametrize("typo", ["Raeder", "00000000-0000-0000-0000-00000000beef"])
def test_a_role_that_no_scope_has_is_named_and_the_rest_is_in_force(world, typo):
    world.add_subscription()
    delegation = bound(world, Roles=f"Contributor, {typo}")
    inside, outside = declare(world, "apps", Role="Contributor"), declare(world, "apps", "other")
    world.settle()
    assert delegation.says == ("invalid", "unknown-role")
    assert f'Roles has "{typo}",' in delegation.message
    assert (inside.says, outside.says) == (OK, HELD)
    delegation.edit(Roles="Contributor, READER")
    world.settle()
    assert delegation.says == OK


def test_a_role_that_one_subscription_has_is_known_also_while_that_cannot_be_read(world):
    staging = world.add_subscription()
    world.role(AssignableScopes=staging)
    delegation = bound(world, Roles="Restarter")
    declare(world, "apps")
    world.settle()
    assert delegation.says == OK
    world.on_reads(Fault.fail(503), staging)
    world.settle()
    assert delegation.says == OK


@pytest.mark.parametrize("typo", ["aps", "Apps"])
def test_a_partition_that_has_no_rows_is_warned_of_until_it_has(world, typo):
    declare(world, "apps")
    delegation, others = bound(world, typo), bound(world, "*")
    world.step()
    assert (delegation.says, others.says) == (("ok", "no-rows"), OK)
    declare(world, typo)
    world.step()
    assert delegation.says == OK


def test_no_row_is_taken_for_unbounded_because_the_first_bounds_cannot_be_read(world):
    is_down = True

    def lose_delegations(call, method, *args):
        if is_down and (method, args[:1]) == ("scan", ("Delegations",)):
            raise StorageError("Storage did not answer.")
        return call()

    world.around_storage(lose_delegations)
    bound(world)
    outside, inside = declare(world, "apps"), declare(world, "apps", "inside", Scope=world.rg)
    world.step()
    world.step()
    assert not outside.live
    is_down = False
    world.settle()
    assert inside.live and not outside.live
    assert outside.says == HELD


@pytest.mark.parametrize("error", [NotSetUp, Forbidden, StorageError])
def test_only_an_outage_makes_edits_wait_where_no_bound_is_known(world, error):
    def fail(call, method, *args):
        if (method, args[:1]) == ("scan", ("Delegations",)):
            raise error("No.")
        return call()

    world.rules.edit(Undeclared="remove")
    old = declare(world, "apps", Duration="14d")
    world.settle()
    world.around_storage(fail)
    new = declare(world, "apps", "new", Scope=world.rg)
    world.play(20 * DAY)
    assert old.live and not old.gaps
    assert bool(new.live) is (error is not StorageError)
