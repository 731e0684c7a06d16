"""Limits, held removals, swaps, the pause, and access that is never touched."""

import pytest

from reconciler.sandbox import Fault
from reconciler.store.pause import Pause
from tests.support.world import DAY, HOUR, MINUTE, START, World


def test_over_max_grants_the_class_is_held_and_an_approval_frees_only_those_seen(world):
    world.rules.edit(MaxGrants=2)
    seen, renewed = world.declare_many(3), world.declare().exists(left=5 * DAY)
    world.step()
    assert world.writes == ["AdminExtend"]
    assert "3 new grants here in 24 hours, and MaxGrants is 2" in seen[0].message
    [hold] = world.holds
    unseen = world.declare_many(3, "later")
    world.approve(hold)
    world.settle()
    assert all(row.live for row in (*seen, renewed))
    assert {(row.live, row.says) for row in unseen} == {(None, ("held", "too-many-grants"))}


def test_a_limit_counts_over_24_hours_and_across_restarts(world):
    world.rules.edit(MaxGrants=2)
    world.declare_many(2)
    world.settle()
    world.stage.restart()
    third = world.declare()
    world.play(23 * HOUR)
    assert third.live is None
    world.play(2 * HOUR)
    assert third.live


def test_observed_rows_do_not_use_up_a_limit(world):
    world.rules.edit(MaxGrants=1)
    world.row("Scopes", "web", Scope=world.rg, Mode="observe")
    observed, enforced = world.declare_many(2, Scope=world.rg), world.declare()
    world.step()
    assert enforced.live
    assert ("needs approval" in observed[0].message, world.holds) == (True, [])


def test_cutting_grants_short_counts_as_removal_until_it_has_stood_for_grace(world):
    world.rules.edit(MaxRemovals=1)
    rows = [row.exists() for row in world.declare_many(2, Until=START + 10 * DAY)]
    world.play(23 * HOUR)
    assert ({row.says for row in rows}, world.writes) == ({("held", "too-many-removals")}, [])
    world.play(2 * HOUR)
    assert {row.live.end for row in rows} == {START + 10 * DAY}


def test_held_unasked_removals_do_not_hold_up_an_asked_one(world):
    world.rules.edit(MaxRemovals=1, Undeclared="remove")
    strays = [world.stray(), world.stray(principal=world.group)]
    world.play(2 * DAY)
    asked = world.declare(State="absent").exists()
    world.step()
    assert (asked.live, {world.said_of(stray) for stray in strays}) == (None, {"too-many-removals"})
    world.raise_and_release()
    assert all(stray.ended for stray in strays)


def test_a_mass_removal_is_held_in_each_shard_until_its_own_approval(world, tenant):
    other = world.add_subscription()
    rows = [*world.declare_many(49, Scope=other), *world.declare_many(2, "near")]
    for row in rows:
        row.exists()
    world.step()
    for row in rows:
        row.delete()
    world.play(2 * DAY)
    assert world.writes == []
    world.approve(*(hold for hold in world.holds if hold.shard == other))
    world.play(2 * DAY)
    assert [world.said_of(grant) for grant in tenant.grants()] == ["mass-removal"] * 2


def test_an_emptied_table_stays_held_when_one_row_is_added(world):
    row = world.declare()
    world.settle()
    row.delete()
    world.anchor.delete()
    world.step()
    world.anchor.edit()
    world.play(3 * DAY)
    assert world.said_of(row.live) == "table-empty"
    world.raise_and_release()
    assert row.live is None


def test_losing_the_row_that_protected_somebody_holds_their_removal(world):
    world.rules.edit(Undeclared="remove")
    protection = world.row("Scopes", "web", Scope=world.rg, Protected=world.user)
    stray = world.stray(scope=world.rg)
    world.play(2 * DAY)
    protection.delete()
    world.play(3 * DAY)
    assert (stray.ended, world.said_of(stray)) == (None, "place-changed")


@pytest.mark.parametrize(("old", "new"), [("rbac", "active"), ("active", "rbac")])
def test_a_change_between_active_and_rbac_is_one_held_swap(world, tenant, old, new):
    row = world.declare(Type=old)
    world.settle()
    world.rules.edit(MaxGrants=0, MaxRemovals=0)
    row.edit(Type=new)
    world.play(2 * DAY)
    assert (row.says, len(world.holds), len(world.writes)) == (("held", "swap"), 1, 1)
    world.raise_and_release()
    assert [grant.type for grant in tenant.grants()] == [new]
    assert row.live.start - tenant.history(old, *row.key[1:])[0].ended <= MINUTE


def test_a_protected_principals_grant_is_neither_swapped_nor_cut_short(world):
    world.rules.edit(Protected=world.user)
    world.stray("rbac", role="Reader")
    rows = world.declare(Type="active"), world.declare("cut", Until=START + DAY).exists()
    world.raise_and_release()
    assert ({row.says for row in rows}, world.writes) == ({("invalid", "hands-off")}, [])


def test_of_several_owners_that_are_all_to_go_one_stays(world, tenant):
    rows = world.declare_many(3, Type="active", Role="Owner", State="absent")
    for row in rows:
        row.exists()
    world.play(HOUR)
    assert [row.says for row in rows if row.live] == [("invalid", "last-owner")]
    world.stray("rbac", role="Owner")
    world.settle()
    assert not any(row.live for row in rows)


def test_an_owner_whose_removal_may_have_gone_through_is_no_other_owner():
    world = World(lag=9 * MINUTE)
    cells = {"Role": "Owner", "Until": (world.clock() - HOUR).isoformat()}
    active = world.declare("active", Type="active", **cells)
    plain = world.declare("plain", Type="rbac", Principal=world.group, **cells)
    active.exists()
    plain.exists(left=None)
    world.on_writes(Fault.fail(400, "Odd"))
    world.step()
    world.on_writes(Fault.commit_then_fail())
    world.play(HOUR)
    assert [row.says for row in (active, plain) if row.live] == [("invalid", "last-owner")]


def test_the_services_own_access_is_not_removed_even_by_a_row(world, tenant):
    own = tenant.give_rights(world.sub)
    row = world.leaver(tenant.service_id)
    world.settle()
    assert (own.ended, row.says) == (None, ("invalid", "hands-off"))


def test_a_pause_stops_every_write_until_it_is_lifted(world):
    world.store.service.pause(Pause(START, "security"))
    rows = [world.declare().exists(left=5 * DAY), world.policy(ActiveMax="30d"), world.role()]
    world.settle()
    assert ({row.says for row in rows}, world.writes) == ({("drift", "paused")}, [])
    world.store.service.resume()
    world.step()
    assert len(world.writes) == 3


def test_a_lost_scopes_row_holds_removals_that_were_blocked_at_the_time(world):
    world.rules.edit(Undeclared="remove")
    protection = world.row("Scopes", "web", Scope=world.rg, Protected=world.user)
    stray, typo = world.stray(scope=world.rg), world.declare(Type="?")
    world.step()
    protection.delete()
    world.play(2 * DAY)
    typo.delete()
    world.play(2 * DAY)
    assert stray.ended is None


def test_withdrawing_a_held_leaver_calls_off_the_removal_of_grants_that_were_never_ours(world):
    world.rules.edit(MaxRemovals=0)
    stray, leaver = world.stray("rbac", principal=world.app), world.leaver(world.app)
    world.settle()
    leaver.delete()
    world.rules.edit(MaxRemovals=10)
    world.play(2 * DAY)
    assert (stray.ended, world.said_of(stray)) == (None, "undeclared")


def test_a_swap_is_made_once_while_the_lists_lag(world, tenant):
    tenant.switches.lag = 9 * MINUTE
    world.rules.edit(Grace=0, Undeclared="remove")
    world.stray("rbac", role="Reader")
    row = world.declare(Type="active")
    world.raise_and_release()
    assert (world.writes, row.says) == (["DELETE", "AdminAssign"], ("ok", "in-sync"))


def test_a_swap_that_has_to_wait_asks_for_no_approval_yet(world, tenant):
    tenant.disable_principal(world.user)
    old, row = world.stray("rbac", role="Reader"), world.declare(Type="active")
    world.settle()
    assert (old.ended, world.holds, row.says) == (None, [], ("failed", "principal-inactive"))


def test_fifty_unasked_removals_are_no_mass_removal(world, tenant):
    world.rules.edit(Undeclared="remove", MaxRemovals=50, Grace=0)
    for number in range(50):
        world.stray(principal=tenant.add_user(f"member-{number}"))
    world.play(5 * MINUTE)
    assert tenant.grants() == []


def test_a_held_until_says_when_it_goes_ahead_without_approval(world):
    world.rules.edit(MaxRemovals=1)
    grants = [grant.exists() for grant in world.declare_many(2, Until="2020-01-01")]
    leaving = world.declare(State="absent").exists()
    world.step()
    assert "goes ahead with no approval at 2027-01-05 09:31 UTC" in grants[0].message
    assert "goes ahead" not in leaving.message
    world.skip(24 * HOUR)
    assert not any(grant.live for grant in grants)
