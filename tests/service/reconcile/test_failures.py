"""Refusals, failed reads and damaged storage: each stays one failure, and says why."""

import pytest

from reconciler.sandbox import Fault
from reconciler.service import stored_views
from reconciler.service.reconcile.run_pass import run_pass
from reconciler.store import names
from reconciler.store.backend import StorageError
from reconciler.store.shard_names import shard_name
from tests.support.world import DAY, GRANT_TYPES, HOUR, MINUTE, START

LISTS = ("EligibilitySchedules", "EligibilityScheduleInstances", "AssignmentSchedules")
LISTS += ("AssignmentScheduleInstances", "roleAssignments?")


def test_a_role_that_our_own_condition_forbids_fails_alone_and_backs_off(world, tenant):
    tenant.take_rights(world.mg)
    guid = tenant.role_id("Contributor")
    attribute = "@Request[Microsoft.Authorization/roleAssignments:RoleDefinitionId]"
    tenant.give_rights(
        world.mg, condition=f"{attribute} ForAnyOfAllValues:GuidNotEquals {{{guid}}}"
    )
    refused, allowed = world.declare("refused", Role="Contributor"), world.declare()
    world.play(DAY, HOUR)
    assert allowed.live
    assert refused.says == ("failed", "no-permission")
    assert "with no condition" in refused.message
    assert 2 < [write.status for write in tenant.writes].count(400) < 10


def test_a_back_off_outlives_a_restart_and_not_an_edit_to_the_row(world, tenant):
    rule = {"Enablement_Admin_Eligibility": {"enabledRules": ["Ticketing"]}}
    tenant.set_policy(world.sub, "Reader", rules=rule)
    row = world.declare()
    world.play(5 * HOUR)
    assert row.says == ("failed", "policy-refused")
    assert "TicketingRule" in row.message
    tenant.clear_log()
    world.stage.restart()
    world.settle()
    assert world.writes == []
    row.edit(TicketNumber="CHG-1")
    world.step()
    assert row.live


@pytest.mark.parametrize("type_", ["eligible", "rbac"])
def test_a_brand_new_principal_gets_its_grant_minutes_later(world, tenant, type_):
    row = world.declare(Type=type_, Principal=tenant.add_user("new", visible_after=5 * MINUTE))
    world.step()
    assert row.status.state == "pending"
    world.play(10 * MINUTE)
    assert row.live


def test_a_principal_that_never_appears_backs_off(world, tenant):
    row = world.declare(Principal=tenant.new_guid())
    world.play(3 * DAY, 6 * HOUR)
    assert row.says == ("failed", "principal-not-found")
    assert len(world.writes) < 15


def test_an_accepted_write_that_leaves_the_same_difference_fails_and_backs_off(world, tenant):
    row = world.declare(Type="rbac").exists(condition="@a Equals 'x'")

    def put_the_condition_back(request):
        if not request.is_write and not row.live.condition:
            tenant.grant(*row.key, condition="@a Equals 'x'")

    tenant.fault = put_the_condition_back
    world.play(65 * MINUTE)
    assert row.says == ("failed", "not-applied")
    world.play(13 * HOUR, 6 * HOUR)
    assert len(world.writes) < 7


def test_earlier_refusals_do_not_delay_the_hold_on_a_grant_that_was_revoked_unseen(world, tenant):
    row = world.declare(Principal=tenant.add_user("new", visible_after=6 * HOUR))
    world.play(5 * HOUR, 20 * MINUTE)
    assert row.says == ("failed", "principal-not-found")

    def revoke_at_once(_):
        if row.live:
            tenant.revoke(*row.key)

    tenant.fault = revoke_at_once
    world.clock.advance(DAY)
    world.play(2 * HOUR, 10 * MINUTE)
    assert (row.says, row.live) == (("held", "revoked"), None)


def test_a_lock_fails_the_removal_until_it_is_lifted(world, tenant):
    tenant.lock(world.rg)
    row = world.declare(Scope=world.rg, State="absent").exists()
    world.step()
    assert row.says == ("failed", "locked")
    tenant.unlock(world.rg)
    world.settle()
    assert row.live is None


def test_retry_after_is_honoured(world, tenant):
    row = world.declare()
    world.on_writes(Fault.throttle(600))
    world.step()
    tenant.fault = None
    world.settle()
    first, second = tenant.writes
    assert second.time - first.time >= 10 * MINUTE
    assert row.live


def test_an_outage_of_writes_shows_as_failed_and_loses_nothing(world, tenant):
    rows = world.declare_many(6)
    world.on_writes(Fault.fail(503))
    world.play(20 * MINUTE)
    states = set()
    for _ in range(15):
        world.step()
        states.add(rows[0].says)
    assert states == {("failed", "unavailable")}
    tenant.fault = None
    world.play(2 * HOUR)
    assert [len(row.history) for row in rows] == [1] * 6


@pytest.mark.parametrize("which", LISTS)
def test_a_list_that_fails_half_way_changes_nothing(world, tenant, which):
    world.rules.edit(OnRevoked="restore")
    rows = [
        row.exists() for type_ in GRANT_TYPES for row in world.declare_many(2, type_, Type=type_)
    ]
    world.step()
    rows[0].delete()
    world.on_reads(Fault.page_fails(), which)
    world.step()
    world.skip(2 * DAY)
    world.step()
    assert (world.writes, rows[1].says) == ([], ("failed", "unavailable"))
    tenant.fault = None
    world.settle()
    assert rows[1].says == ("ok", "in-sync")


def test_an_unreadable_shard_delays_no_other(world, tenant):
    other = world.add_subscription()
    unread, fine = world.declare("a"), world.declare("b", Scope=other)
    pattern = world.declare("c", Scope="/subscriptions/*", Role="Contributor")
    world.on_reads(Fault.fail(403), world.sub)
    world.settle()
    assert unread.says == pattern.says == ("failed", "no-permission")
    assert (fine.says, len(tenant.grants(other))) == (("ok", "in-sync"), 2)


def test_a_tenant_without_a_licence_is_told_so(world, tenant):
    tenant.licensed = False
    row = world.declare()
    world.step()
    assert row.says == ("failed", "no-licence")


def test_a_policy_that_cannot_be_read_fails_only_the_grants_that_need_it(world):
    needs_it, plain = world.declare("a"), world.declare("b", Type="rbac")
    world.on_reads(Fault.fail(500), "roleManagementPolic")
    world.step()
    assert (needs_it.says, world.writes) == (("failed", "unavailable"), ["PUT"])
    assert plain.live


def test_the_tree_is_kept_when_it_cannot_be_read(world):
    world.rules.edit(Scope=world.mg)
    world.settle()
    world.on_reads(Fault.fail(500), "descendants")
    world.settle()
    row = world.declare()
    world.settle()
    assert row.live
    assert world.rules.says == ("failed", "unavailable")


@pytest.mark.parametrize("table", ["Assignments", "Scopes"])
def test_a_missing_table_removes_nothing_and_renewals_go_on(world, table):
    world.rules.edit(Undeclared="remove")
    row, stray = world.declare(Duration="15d"), world.stray()
    world.settle()
    world.storage.tables.drop(table)
    for _ in range(5):
        world.skip(4 * DAY)
    assert (row.gaps, stray.ended) == ([], None)
    assert f"{table} cannot be read" in stored_views.views(world.stage.runtime)[0].trouble.message


def test_an_unreadable_policies_table_holds_up_policies_alone(world, tenant):
    world.policy(EligibleMax="30d")
    world.settle()

    def refuse(call, method, name, *_):
        if (method, name) == ("scan", "Policies"):
            raise StorageError("Storage refused.")
        return call()

    world.around_storage(refuse)
    tenant.set_policy(world.sub, "Reader", eligible_max=60 * DAY)
    row = world.declare()
    world.settle()
    assert world.writes == ["PATCH", "AdminAssign"]
    assert row.live


def test_a_stale_snapshot_only_renews(world):
    renewed = world.declare("renewed").exists(left=15 * DAY)
    world.declare("starts", Role="Contributor", Start=START + DAY)
    world.declare("ends", Type="rbac", Until=START + DAY).exists()
    world.step()
    world.clock.advance(2 * DAY)
    run_pass(world.stage.runtime, world.sub)
    assert (world.writes, len(renewed.history)) == (["AdminExtend"], 2)
    world.step()
    assert world.writes[1:] == ["DELETE", "AdminAssign"]


@pytest.mark.parametrize("lost", ["group", "subscription", "cancelled"])
def test_a_scope_that_is_gone_is_ended_and_its_grants_are_new_if_it_returns(world, tenant, lost):
    row = world.declare(Scope=world.rg, Duration="5d")
    world.settle()
    scope = world.rg if lost == "group" else world.sub
    (tenant.cancel_subscription if lost == "cancelled" else tenant.delete_scope)(scope)
    world.play(10 * DAY)
    assert (row.says, world.writes) == (("ended", "scope-gone"), ["AdminAssign"])
    tenant.restore_scope(scope)
    if not tenant.scope_exists(world.rg):
        tenant.restore_scope(world.rg)
    world.play(2 * HOUR)
    assert (row.says, world.audit()[-1].action) == (("ok", "in-sync"), "create")


@pytest.mark.parametrize("part", ["ledger", "view", "facts"])
def test_a_record_of_a_newer_format_stops_its_shard_and_is_not_overwritten(world, part):
    other = world.add_subscription()
    world.declare("earlier", Role="Contributor")
    world.settle()
    blobs, newer = world.storage.blobs, b'{"format": 99, "data": {}}'
    name = f"sub-{world.sub.rpartition('/')[2]}/{part}"
    blobs.write(names.RECORDS, name, newer)
    stopped, fine = world.declare("a"), world.declare("b", Scope=other)
    with world.stage.expect_stopped_pass():
        world.settle()
    assert (stopped.live, stopped.says) == (None, ("failed", "stopped"))
    assert "format 99" in stopped.message
    assert blobs.read(names.RECORDS, name).data == newer
    assert fine.live


def test_a_damaged_ledger_stops_its_shard_and_a_damaged_cache_does_not(world):
    world.declare("earlier", Role="Contributor")
    world.settle()
    prefix, row = f"sub-{world.sub.rpartition('/')[2]}", world.declare()
    for part in ("facts", "view"):
        world.storage.blobs.write(names.RECORDS, f"{prefix}/{part}", b"{")
    world.settle()
    assert row.says == ("ok", "in-sync")
    world.storage.blobs.write(names.RECORDS, f"{prefix}/ledger", b"{")
    with world.stage.expect_stopped_pass():
        world.settle()
    assert row.says == ("failed", "stopped")


def test_the_advice_for_a_damaged_ledger_warns_that_revocations_would_be_forgotten(world):
    grant = world.declare()
    world.settle()
    world.storage.blobs.write(names.RECORDS, f"{shard_name(world.sub)}/ledger", b"?")
    with world.stage.expect_stopped_pass():
        world.settle()
    assert "revoked grants count as new" in grant.message
    assert "pim-reconciler pause" in grant.message


@pytest.mark.parametrize("refusal", [Fault.throttle(1), Fault.no_licence()])
def test_a_write_gets_through_where_the_lists_use_up_the_allowance(world, refusal):
    read_at = world.clock()

    def throttle_right_after_reads(request):
        nonlocal read_at
        if not request.is_write:
            read_at = world.clock()
        return refusal if request.is_write and world.clock() < read_at + MINUTE / 60 else None

    world.step()
    world.tenant.fault = throttle_right_after_reads
    grant = world.declare()
    world.play(HOUR)
    assert grant.says == ("ok", "in-sync")
    assert [entry.result for entry in world.audit()] == ["refused", "accepted"]


def test_a_write_that_is_throttled_twice_is_the_last_of_its_pass(world):
    world.declare_many(3)
    world.on_writes(Fault.throttle(1))
    world.step()
    assert world.writes == ["AdminAssign"] * 2
