"""Removals that a row asks for, and those that none does."""

import pytest

from reconciler.sandbox import Fault
from tests.support.world import DAY, GRANT_TYPES, HOUR, MINUTE, START


@pytest.mark.parametrize("type_", GRANT_TYPES)
def test_absent_removes_at_once_and_is_ok_only_when_seen_gone(world, tenant, type_):
    tenant.switches.lag = 9 * MINUTE
    row = world.declare(Type=type_, State="absent").exists()
    world.step()
    assert (row.live, row.says) == (None, ("pending", "in-flight"))
    world.settle()
    assert row.says == ("ok", "in-sync")
    assert world.writes == ["DELETE" if type_ == "rbac" else "AdminRemove"]


def test_a_removal_that_is_too_soon_is_tried_again(world):
    row = world.declare(State="absent").exists(age=MINUTE)
    world.step()
    assert row.says == ("pending", "too-soon")
    world.play(10 * MINUTE)
    assert (row.live, row.says) == (None, ("ok", "in-sync"))


def test_does_not_exist_is_a_cue_to_read_again_and_no_proof(world, tenant):
    row = world.declare(State="absent").exists()
    world.on_writes(Fault.fail(400, "RoleAssignmentDoesNotExist"))
    world.step()
    assert row.says == ("pending", "waiting")
    tenant.fault = None
    world.play(10 * MINUTE)
    assert row.live is None


def test_a_grant_that_has_not_started_is_cancelled(world):
    row = world.declare(State="absent").exists(start=START + 10 * DAY)
    world.settle()
    assert (row.live, row.says, world.writes) == (None, ("ok", "in-sync"), ["POST"])


def test_absent_beats_present(world):
    wanted = world.declare("wanted").exists()
    world.declare("unwanted", State="absent")
    world.play(HOUR)
    assert (wanted.live, world.writes) == (None, ["AdminRemove"])


def test_a_grant_is_removed_that_was_set_absent_before_the_lists_showed_it(world, tenant):
    tenant.switches.lag = 9 * MINUTE
    row = world.declare()
    world.step()
    row.edit(State="absent")
    world.step()
    assert row.status.state == "pending"
    world.settle()
    assert row.live is None


def test_an_ignored_grant_is_never_touched_and_no_longer_owned(world):
    row = world.declare().exists(left=20 * DAY)
    world.settle()
    row.edit(State="ignore", Duration="1d")
    world.play(10 * DAY)
    assert row.says == ("ok", "ignored")
    row.delete()
    world.play(3 * DAY)
    assert (world.writes, world.said_of(row.live)) == ([], "undeclared")


@pytest.mark.parametrize("type_", GRANT_TYPES)
def test_a_deleted_rows_grant_is_announced_and_goes_after_grace(world, type_):
    row = world.declare(Type=type_)
    world.settle()
    row.delete()
    world.play(23 * HOUR)
    assert world.said_of(row.live) == "removal-announced"
    world.play(2 * HOUR)
    assert row.live is None


def test_putting_the_row_back_calls_the_removal_off_and_grace_starts_anew(world):
    row = world.declare().exists()
    world.settle()
    for _ in range(2):
        row.delete()
        world.play(20 * HOUR)
        row.edit()
        world.step()
    world.play(2 * DAY)
    assert world.writes == []


def test_a_grant_declared_only_while_observed_is_not_owned(world):
    world.rules.edit(Mode="observe")
    row = world.declare().exists()
    world.settle()
    row.delete()
    world.rules.edit(Mode="enforce")
    world.play(3 * DAY)
    assert world.said_of(row.live) == "undeclared"


def test_time_under_observation_does_not_count_as_grace(world):
    world.rules.edit(Mode="observe", Undeclared="remove")
    stray = world.stray()
    world.play(3 * DAY)
    assert world.said_of(stray) == "observed"
    world.rules.edit(Mode="enforce")
    world.play(23 * HOUR)
    assert (world.writes, world.said_of(stray)) == ([], "removal-announced")


@pytest.mark.parametrize(("setting", "said"), [("", "undeclared"), ("ignore", None)])
def test_a_grant_added_by_hand_is_reported_and_stays(world, setting, said):
    world.rules.edit(Undeclared=setting)
    world.declare().exists()
    stray = world.stray(role="Owner")
    world.play(3 * DAY)
    assert (world.writes, world.said_of(stray)) == ([], said)


def test_pruning_takes_users_and_groups_and_spares_everything_else(world, tenant):
    vault_keeper = tenant.add_user("break-glass")
    world.rules.edit(Undeclared="remove", Protected=vault_keeper)
    pruned = [world.stray(role="Owner"), world.stray("rbac", world.rg, principal=world.group)]
    spared = [
        world.declare().exists().live,
        world.stray("rbac", role="Owner", principal=vault_keeper),
        world.stray("rbac", principal=world.app),
        world.stray(scope=world.mg),
        tenant.add_ms_pim(world.sub),
        tenant.give_rights(world.sub),
        tenant.activate(world.sub, "Reader", world.user, 10 * DAY),
    ]
    world.play(3 * DAY)
    assert [grant.ended_why for grant in pruned] == ["removed"] * 2
    assert [grant.ended for grant in spared] == [None] * 7
    assert len(world.writes) == 2
    assert [world.said_of(grant) for grant in spared[3:]] == [None] * 4


def test_an_absent_row_never_takes_an_activation(world, tenant):
    world.declare("eligible").exists()
    activation = tenant.activate(world.sub, "Reader", world.user)
    for type_ in ("active", "rbac"):
        world.declare(type_, Type=type_, State="absent")
    world.play(HOUR)
    assert (activation.ended, world.writes) == (None, [])


def test_an_edited_row_gets_its_new_grant_before_the_old_one_goes(world):
    world.rules.edit(Grace=0)
    row = world.declare()
    world.settle()
    old = row.live
    row.edit(Role="Contributor")
    world.settle()
    assert row.live.start < old.ended


def test_a_row_that_moves_to_another_shard_keeps_its_grant_until_it_works_there(world, tenant):
    world.rules.edit(Grace=0)
    other, row = world.add_subscription(), world.declare()
    world.settle()
    old = row.live
    world.on_writes(Fault.fail(403), other)
    row.edit(Scope=other)
    world.play(2 * HOUR)
    assert old.ended is None
    tenant.fault = None
    world.play(6 * HOUR, 15 * MINUTE)
    assert row.live.start < old.ended


def test_a_deleted_principals_grant_stays_while_it_can_be_restored(world, tenant):
    world.rules.edit(Undeclared="remove")
    stray = world.stray("rbac")
    tenant.delete_principal(world.user)
    world.play(29 * DAY)
    assert (stray.ended, world.said_of(stray)) == (None, "removal-blocked")
    world.play(4 * DAY)
    assert stray.ended


@pytest.mark.parametrize("status", [403, 500])
def test_a_failed_lookup_never_justifies_removing_a_deleted_principals_grant(world, tenant, status):
    world.rules.edit(Undeclared="remove")
    stray = world.stray("rbac")
    tenant.delete_principal(world.user)
    world.on_reads(Fault.fail(status), "/graph/")
    for span in (MINUTE, 2 * DAY, MINUTE):
        world.skip(span)
    assert (stray.ended, world.said_of(stray)) == (None, "removal-blocked")


def test_a_leaver_loses_every_type_in_every_enforced_shard_and_the_rest_is_listed(world, tenant):
    other, watched = world.add_subscription(), tenant.add_subscription("watched", world.mg)
    world.row("Scopes", "watched", Scope=watched, Mode="observe")
    world.row("Scopes", "corp", Scope=world.mg, Mode="enforce")
    declared = world.declare().exists()
    activation = tenant.activate(world.rg, "Reader", world.user)
    for type_, scope in (("active", other), ("rbac", world.rg), ("eligible", world.mg)):
        world.stray(type_, scope)
    remaining, colleague = world.stray(scope=watched), world.stray(principal=world.group)
    leaver = world.leaver("web-oncall@example.com")
    world.settle()
    assert set(tenant.grants()) == {remaining, colleague}
    assert (activation.ended, declared.live) == (None, None)
    assert leaver.status.state == "drift"
    assert "at watched" in leaver.message
    assert "an activation of Reader" in leaver.message

    tenant.revoke(remaining)
    world.play(DAY)
    assert leaver.says == ("ok", "in-sync")


def test_a_leavers_status_lists_a_grant_that_another_row_ignores(world):
    kept = world.declare(State="ignore").exists()
    leaver = world.leaver(world.user)
    world.settle()
    assert kept.live
    assert "eligible Reader" in leaver.message


def test_a_leaver_counts_once_however_many_grants_go(world, tenant):
    world.rules.edit(MaxRemovals=1)
    for role in ("Reader", "Contributor", "Security Reader"):
        world.stray(role=role)
    world.leaver(world.user)
    world.step()
    assert tenant.grants() == []


def test_a_revoked_grant_whose_row_is_set_absent_is_no_longer_held(world):
    row = world.declare()
    world.settle()
    row.revoke()
    world.settle()
    row.edit(State="absent")
    world.step()
    assert (row.says, world.holds, world.writes) == (("ok", "in-sync"), [], ["AdminAssign"])


def test_a_deleted_principals_grant_that_pim_will_not_remove_says_what_to_do(world, tenant):
    row = world.declare(State="absent").exists()
    tenant.delete_principal(world.user)
    world.play(2 * HOUR)
    assert row.live
    assert row.status.state == "failed"
    assert "restore" in row.message.lower()


def test_a_row_that_moves_to_another_shard_grants_nothing_new_at_its_old_scope(world, tenant):
    other, row = world.add_subscription(), world.declare(Start=START + DAY)
    world.settle()
    row.edit(Scope=other)
    world.play(2 * DAY)
    assert [grant.scope for grant in tenant.grants()] == [other]


def test_a_hold_at_the_scope_that_a_row_has_left_is_withdrawn(world):
    other, row = world.add_subscription(), world.declare(Role="Owner")
    world.settle()
    row.edit(Scope=other)
    world.settle()
    assert [hold.shard for hold in world.holds] == [other]


def test_a_row_that_has_ended_holds_up_no_removal_of_its_principal(world):
    old = world.declare()
    world.settle()
    world.declare("ended", Role="Contributor", Until="2020-01-01")
    old.delete()
    world.play(2 * DAY)
    assert old.live is None


def test_a_row_that_moves_to_an_observed_subscription_keeps_its_old_grant(world, tenant):
    staging = tenant.add_subscription("staging", world.mg)
    rules = world.row("Scopes", "staging", Scope=staging, Mode="observe")
    row = world.declare(Duration="2d")
    world.settle()
    old_key = row.key
    row.edit(Scope=staging)
    world.play(5 * DAY)
    assert (row.says, bool(tenant.find(*old_key))) == (("drift", "observed"), True)
    rules.edit(Mode="enforce")
    world.play(3 * DAY)
    assert (bool(row.live), tenant.find(*old_key)) == (True, None)


def test_a_row_that_has_moved_away_takes_over_no_grant_at_its_old_scope(world, tenant):
    staging = tenant.add_subscription("staging", world.mg)
    rules = world.row("Scopes", "staging", Scope=staging, Mode="observe")
    world.rules.edit(Mode="observe")
    row = world.declare().exists()
    world.settle()
    old_key = row.key
    row.edit(Scope=staging)
    world.settle()
    world.rules.edit(Mode="enforce")
    world.settle()
    rules.edit(Mode="enforce")
    world.play(3 * DAY)
    assert row.live
    assert world.said_of(tenant.find(*old_key)) == "undeclared"
