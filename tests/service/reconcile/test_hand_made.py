"""A row does not make a hand-made privileged grant legitimate."""

import pytest

from reconciler.core.text import iso
from reconciler.sandbox import Fault
from reconciler.store.backend import StorageError
from tests.service.reconcile.test_upgraded_approvals import as_released
from tests.support.commands import run
from tests.support.world import DAY, GRANT_TYPES, HOUR, MINUTE, START

ROLE = "User Access Administrator"
HELD = ("held", "privileged")
each_type = pytest.mark.parametrize("type_", GRANT_TYPES)
each_state = pytest.mark.parametrize("state", ["present", "ignore"])


@pytest.fixture
def enforced(world):
    world.settle()
    return world


@each_type
@each_state
def test_the_row_is_held_and_the_grant_is_undeclared_until_it_is_approved(enforced, type_, state):
    row = enforced.declare(Type=type_, Role=ROLE, State=state).exists()
    enforced.settle()
    assert row.says == HELD
    assert enforced.said_of(row.live) == "undeclared"
    assert run(enforced.stage, "plan", "--check").exit_code == 0
    enforced.approve()
    enforced.settle()
    assert row.status.state == "ok"
    assert enforced.writes == []


@each_state
def test_it_is_listed_beside_its_row_where_undeclared_grants_are_ignored(enforced, state):
    enforced.rules.edit(Undeclared="ignore")
    row = enforced.declare(Type="rbac", Role=ROLE, State=state).exists()
    enforced.settle()
    assert row.says == HELD
    assert enforced.said_of(row.live) == "undeclared"


@each_state
@pytest.mark.parametrize("setting", ["approve", "deny"])
def test_the_row_does_not_cancel_its_removal(enforced, state, setting):
    enforced.rules.edit(Undeclared="remove", Privileged=setting)
    grant = enforced.stray("rbac", role=ROLE)
    enforced.play(12 * HOUR)
    row = enforced.declare(Type="rbac", Role=ROLE, State=state)
    enforced.settle()
    assert row.says == HELD
    assert len(enforced.holds) == (setting == "approve")
    assert enforced.said_of(grant) == "removal-announced"
    enforced.play(13 * HOUR)
    assert not row.live


@pytest.mark.parametrize(
    "cells", [{"Type": "active", "Role": ROLE}, {"Role": ROLE}, {"Start": iso(START + 99 * DAY)}]
)
def test_a_row_for_another_grant_does_not_put_its_removal_off(enforced, cells):
    enforced.rules.edit(Undeclared="remove")
    grant = enforced.stray("rbac", role=ROLE)
    enforced.declare(**cells)
    enforced.play(2 * DAY)
    assert grant.ended


def test_one_approval_swaps_it_for_a_pim_grant(enforced):
    grant = enforced.stray("rbac", role=ROLE)
    row = enforced.declare(Type="active", Role=ROLE)
    enforced.raise_and_release()
    assert grant.ended
    assert row.live


@each_type
def test_a_row_that_was_held_before_it_was_made_stays_held(enforced, type_):
    row = enforced.declare(Type=type_, Role=ROLE)
    enforced.settle()
    row.exists(age=MINUTE)
    enforced.settle()
    assert row.says == HELD
    row.delete()
    enforced.play(2 * DAY)
    assert enforced.said_of(row.live) == "undeclared"


@each_state
def test_one_that_is_made_again_after_a_revocation_is_hand_made(enforced, state):
    row = enforced.declare(Type="rbac", Role=ROLE)
    enforced.raise_and_release()
    row.edit(State=state)
    enforced.settle()
    row.revoke()
    enforced.settle()
    row.exists(age=MINUTE)
    enforced.settle()
    assert row.says == HELD


def test_a_removal_that_is_asked_for_and_taken_back_does_not_make_it_ours(enforced):
    enforced.rules.edit(MaxRemovals=0)
    row = enforced.declare(Type="rbac", Role=ROLE, Until="2020-01-01").exists()
    enforced.settle()
    row.edit(Until="")
    enforced.settle()
    assert row.says == HELD


def test_rows_that_disagree_give_nothing_to_approve(enforced):
    row = enforced.declare(Role=ROLE).exists()
    enforced.declare("other", Role=ROLE, Duration="9d")
    enforced.settle()
    assert enforced.said_of(row.live) == "undeclared"
    assert not enforced.holds


@pytest.mark.parametrize("cells", [{"State": "absent"}, {"Until": "2020-01-01"}])
def test_a_row_can_still_remove_it(enforced, cells):
    row = enforced.declare(Role=ROLE, **cells).exists()
    enforced.settle()
    assert not row.live


def test_the_row_of_the_services_own_access_is_not_held(enforced):
    pim = enforced.tenant.add_ms_pim(enforced.sub)
    row = enforced.declare(Type="rbac", Role=ROLE, Principal=pim.principal, State="ignore")
    enforced.settle()
    assert row.says == ("ok", "ignored")


@each_state
def test_what_has_a_row_at_the_first_enforced_pass_is_taken_over(world, state):
    world.rules.edit(Mode="observe")
    world.settle()
    row = world.declare(Type="rbac", Role=ROLE, State=state).exists()
    world.settle()
    world.rules.edit(Mode="enforce", Undeclared="remove")
    world.play(3 * DAY)
    assert row.status.state == "ok"


@each_type
@pytest.mark.parametrize("is_made_before", [True, False])
def test_a_grant_that_the_lists_lag_behind_at_the_first_pass_is_told_by_its_age(
    world, type_, is_made_before
):
    world.tenant.switches.lag = 9 * MINUTE
    world.rules.edit(Undeclared="remove")
    row = world.declare(Type=type_, Role=ROLE)
    if is_made_before:
        row.exists(age=MINUTE)
    world.play(3 * MINUTE)
    if not is_made_before:
        row.exists(age=0 * MINUTE)
    world.play(2 * DAY)
    assert bool(row.live) is is_made_before


def test_a_scope_that_is_enforced_later_has_a_first_pass_of_its_own(world):
    inner = world.row("Scopes", "inner", Scope=world.rg, Mode="observe")
    world.settle()
    below = world.declare("below", Type="rbac", Role=ROLE, Scope=world.rg).exists()
    above = world.declare("above", Type="rbac", Role=ROLE).exists()
    inner.delete()
    world.settle()
    assert (below.status.state, above.status.state) == ("ok", "held")


@pytest.mark.parametrize("how", ["observe", "retire", "inner row"])
def test_a_scope_has_one_first_pass_ever(enforced, how):
    if how == "observe":
        enforced.rules.edit(Mode="observe")
    elif how == "retire":
        enforced.rules.delete()
        enforced.anchor.delete()
    else:
        enforced.row("Scopes", "inner", Scope=enforced.rg, Mode="observe")
    enforced.play(HOUR)
    row = enforced.declare(Type="rbac", Role=ROLE, Scope=enforced.rg).exists()
    enforced.settle()
    enforced.rules.edit(Mode="enforce")
    enforced.row("Scopes", "inner", Scope=enforced.rg, Mode="enforce")
    enforced.settle()
    assert row.says == HELD


@pytest.mark.parametrize(("edit", "state"), [({}, "ok"), ({"Justification": "Mine"}, "held")])
def test_a_row_that_graph_could_not_resolve_at_the_first_pass_counts_unless_it_is_edited(
    world, edit, state
):
    world.stray("rbac", role=ROLE)
    row = world.declare(Type="rbac", Role=ROLE, Principal="web-oncall@example.com")
    world.on_reads(Fault.fail(503), "graph")
    world.settle()
    assert row.status.state != "ok"
    row.edit(**edit)
    world.settle()
    world.tenant.fault = None
    world.play(2 * HOUR)
    assert row.status.state == state


@pytest.mark.parametrize("resolved_after", [4 * MINUTE, 20 * MINUTE])
@pytest.mark.parametrize("is_made_before", [True, False])
def test_a_grant_is_told_by_its_age_when_the_first_pass_had_neither_it_nor_its_rows_name(
    world, is_made_before, resolved_after
):
    world.tenant.switches.lag = 9 * MINUTE
    world.rules.edit(Undeclared="remove")
    row = world.declare(Type="rbac", Role=ROLE, Principal="web-oncall@example.com")
    if is_made_before:
        world.tenant.grant("rbac", world.sub, ROLE, world.user, made=world.clock() - MINUTE)
    world.on_reads(Fault.fail(503), "graph")
    world.step()
    world.play(3 * MINUTE)
    if not is_made_before:
        world.tenant.grant("rbac", world.sub, ROLE, world.user)
    world.play(resolved_after - 2 * MINUTE)
    world.tenant.fault = None
    world.play(2 * DAY)
    assert (row.status.state == "ok") is is_made_before


def test_a_row_of_the_first_pass_counts_if_it_is_resolved_while_the_scope_is_observed(world):
    world.stray("rbac", role=ROLE)
    row = world.declare(Type="rbac", Role=ROLE, Principal="web-oncall@example.com")
    world.on_reads(Fault.fail(503), "graph")
    world.settle()
    world.rules.edit(Mode="observe")
    world.tenant.fault = None
    world.play(2 * HOUR)
    world.rules.edit(Mode="enforce")
    world.settle()
    assert row.says == ("ok", "in-sync")


def test_an_owned_grant_that_becomes_privileged_while_cancelled_is_not_hand_made(enforced):
    row = enforced.declare(Type="rbac", Role="Contributor").exists()
    enforced.settle()
    enforced.tenant.cancel_subscription(enforced.sub)
    enforced.play(HOUR)
    enforced.rules.edit(PrivilegedRoles="Contributor", Undeclared="remove")
    enforced.play(HOUR)
    enforced.tenant.restore_scope(enforced.sub)
    enforced.play(3 * DAY)
    assert row.live


def test_one_that_is_gone_after_the_cancellation_and_made_again_is_hand_made(enforced):
    row = enforced.declare(Type="rbac", Role="Contributor").exists()
    enforced.settle()
    enforced.tenant.cancel_subscription(enforced.sub)
    enforced.play(HOUR)
    enforced.rules.edit(PrivilegedRoles="Contributor")
    enforced.play(HOUR)
    enforced.tenant.restore_scope(enforced.sub)
    row.revoke()
    enforced.play(2 * HOUR)
    row.exists(age=0 * DAY)
    enforced.play(HOUR)
    assert row.says == HELD


def test_a_later_first_pass_with_an_unresolved_row_takes_over_nothing_in_an_older_scope(world):
    world.rules.edit(Mode="observe")
    world.row("Scopes", "inner", Scope=world.rg, Mode="enforce")
    world.settle()
    world.tenant.grant("rbac", world.rg, ROLE, world.user)
    world.settle()
    world.on_reads(Fault.fail(503), "graph")
    row = world.declare(Type="rbac", Role=ROLE, Scope=world.rg, Principal="web-oncall@example.com")
    world.rules.edit(Mode="enforce")
    world.settle()
    world.tenant.fault = None
    world.play(2 * HOUR)
    assert row.says == ("held", "privileged")


@each_state
def test_a_grant_that_had_its_row_before_it_became_privileged_is_not_hand_made(enforced, state):
    row = enforced.declare(Type="rbac", Role="Contributor", State=state).exists()
    enforced.settle()
    enforced.rules.edit(PrivilegedRoles="Contributor")
    enforced.settle()
    assert row.status.state == "ok"


def test_it_is_not_removed_only_because_its_role_cannot_be_read(enforced):
    enforced.rules.edit(Undeclared="remove", Grace="1h")
    row = enforced.declare(Type="rbac", Role="Contributor", State="ignore")
    enforced.settle()
    enforced.on_reads(Fault.fail(503), "roleDefinitions")
    enforced.store.records.retire(enforced.sub)
    row.exists()
    enforced.play(3 * HOUR, 20 * MINUTE)
    assert row.live


@pytest.mark.parametrize("approved_first", [True, False])
def test_deleting_the_approved_owners_row_does_not_make_it_the_last_owner(enforced, approved_first):
    people = [enforced.user, enforced.tenant.add_user("other")]
    approved, by_hand = sorted(people, reverse=not approved_first)
    enforced.rules.edit(Undeclared="remove")
    row = enforced.declare(Type="rbac", Role="Owner", Principal=approved)
    enforced.raise_and_release()
    grant = enforced.stray("rbac", role="Owner", principal=by_hand)
    row.delete()
    enforced.play(2 * DAY)
    assert row.live and not enforced.tenant.find(*grant.key)


@each_type
def test_a_grant_that_is_made_by_hand_days_after_its_revocation_has_no_approval(enforced, type_):
    row = enforced.declare(Type=type_, Role=ROLE)
    enforced.raise_and_release()
    enforced.play(HOUR)
    end = row.live.end
    row.revoke()
    enforced.play(3 * DAY)
    enforced.tenant.grant(*row.key, end=end)
    enforced.play(HOUR)
    assert (row.says, enforced.said_of(row.live)) == (HELD, "undeclared")


@pytest.mark.parametrize("has_other_typo", [False, True])
def test_a_typo_during_another_scopes_first_pass_takes_nothing_over(world, has_other_typo):
    world.stray("rbac", role=ROLE)
    inner = world.row("Scopes", "inner", Scope=world.rg, Mode="observe")
    if has_other_typo:
        world.declare("other", Role="No such role")
    world.play(HOUR)
    row = world.declare(Type="rbac", Role=ROLE)
    world.settle()
    row.edit(Role="Nope")
    world.settle()
    inner.edit(Mode="enforce")
    world.play(HOUR)
    row.edit(Role=ROLE)
    world.settle()
    assert row.says == ("held", "privileged")


def fail_scans(world, table):
    """Scans of the table fail until the returned set is cleared."""
    failing = {table}

    def around(call, method, *args):
        if method == "scan" and args[0] in failing:
            raise StorageError("Storage did not answer.")
        return call()

    world.around_storage(around)
    return failing


@pytest.mark.parametrize("table", ["Assignments", "Delegations"])
@pytest.mark.parametrize("was_observed", [False, True])
def test_a_first_pass_is_not_over_until_the_rows_have_been_read(world, table, was_observed):
    if was_observed:
        world.rules.edit(Mode="observe")
        world.settle()
    world.rules.edit(Mode="enforce", Undeclared="remove")
    row = world.declare(Type="rbac", Role=ROLE).exists()
    failing = fail_scans(world, table)
    world.settle()
    failing.clear()
    world.settle()
    later = world.declare("later", Type="rbac", Role=ROLE, Principal=world.group).exists()
    world.play(2 * DAY)
    assert row.live and not later.live
    assert row.status.state == "ok"


def test_an_invalid_row_of_the_first_pass_cannot_be_given_another_meaning(world):
    world.stray("rbac", role=ROLE)
    row = world.declare(Type="rbac", Role="No such role")
    world.rules.edit(Mode="observe")
    world.settle()
    row.edit(Role=ROLE, Until="soon")
    world.rules.edit(Mode="enforce")
    world.settle()
    # No pass sees the valid version, which the invalid one then goes on as.
    world.on_reads(Fault.fail(503), "roleAssignments")
    row.edit(Until="")
    world.step()
    row.edit(Until="soon")
    world.step()
    world.tenant.fault = None
    world.play(HOUR)
    row.edit(Until="")
    world.settle()
    assert row.says == HELD


@each_state
def test_an_unresolved_absent_row_of_the_first_pass_vouches_for_no_other_row(world, state):
    world.stray("rbac", role=ROLE)
    cells = {"Type": "rbac", "Role": ROLE}
    absent = world.declare("absent", Principal="web-oncall@example.com", State="absent", **cells)
    world.on_reads(Fault.fail(503), "graph")
    world.settle()
    row = world.declare(State=state, **cells)
    world.settle()
    world.tenant.fault = None
    world.play(HOUR)
    absent.delete()
    world.settle()
    assert row.says == HELD


def test_an_upgrade_during_an_outage_of_delegations_keeps_what_was_ignored(enforced):
    enforced.rules.edit(Undeclared="remove", Privileged="allow")
    row = enforced.declare(Type="rbac", Role=ROLE, State="ignore").exists()
    enforced.settle()
    enforced.rules.edit(Privileged="approve")
    enforced.settle()
    as_released(enforced)
    failing = fail_scans(enforced, "Delegations")
    enforced.play(HOUR)
    assert not enforced.holds
    failing.clear()
    enforced.play(2 * DAY)
    assert row.live and row.says == ("ok", "ignored")
