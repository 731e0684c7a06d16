"""Of a grant that is no longer owned, a cut is remembered, and nothing else."""

import pytest

from reconciler.sandbox import Fault
from tests.support.commands import run
from tests.support.world import CONDITION, DAY, HOUR

PRIVILEGED = "User Access Administrator"


def cut_grant(world, **cells):
    """The row of a grant that the service made, and to which somebody then added a condition."""
    row = world.declare(**cells)
    world.raise_and_release()
    set_condition(row, CONDITION)
    return row


def set_condition(row, condition):
    row.world.tenant.grant(*row.key, end=row.live.end, condition=condition)
    row.world.play(HOUR)


def ignore_and_delete(row):
    row.edit(State="ignore")
    row.world.settle()
    row.delete()
    row.world.settle()


def an_hour_ago(world):
    """A time to restore to, after which an hour has passed."""
    world.settle()
    at = world.clock()
    world.clock.advance(HOUR)
    return at


def restore(world, at):
    result = run(world.stage, "restore", "--at", at.isoformat(), "--yes")
    assert result.exit_code == 0, result.output
    world.play(HOUR)


@pytest.mark.parametrize("undeclared", ["report", "ignore"])
@pytest.mark.parametrize("role", ["Owner", "Reader"])
def test_a_cut_stands_when_its_row_is_ignored_and_then_replaced(world, role, undeclared):
    world.rules.edit(Undeclared=undeclared)
    ignore_and_delete(cut_grant(world, Role=role))
    again = world.declare("again", Role=role)
    world.play(HOUR)
    assert (again.live.condition, again.says) == (CONDITION, ("held", "revoked"))
    world.raise_and_release()
    assert (again.live.condition, again.says) == (None, ("ok", "in-sync"))


@pytest.mark.parametrize("role", ["Reader", PRIVILEGED])
def test_a_cut_outlasts_the_restore_that_lets_its_grant_go(world, role):
    then = an_hour_ago(world)
    row = world.declare(Role=role).exists()
    world.raise_and_release()
    set_condition(row, CONDITION)
    restore(world, then)
    again = world.declare("again", Role=role)
    world.play(HOUR)
    assert (again.live.condition, again.status.state) == (CONDITION, "held")
    world.rules.edit(Privileged="allow")
    world.play(HOUR)
    assert (again.live.condition, again.says) == (CONDITION, ("held", "revoked"))


@pytest.mark.parametrize("rule", [{"PrivilegedRoles": "Contributor"}, {"Profile": "strict"}])
def test_what_restore_let_go_is_hand_made_once_it_is_privileged(world, rule):
    then, cells = an_hour_ago(world), {"Type": "rbac", "Role": "Contributor"}
    row = world.declare(**cells).exists()
    world.settle()
    set_condition(row, CONDITION)
    restore(world, then)
    world.rules.edit(**rule)
    world.settle()
    again = world.declare("again", State="ignore", **cells)
    world.rules.edit(Undeclared="remove")
    world.play(HOUR)
    assert again.says == ("held", "privileged")
    world.play(3 * DAY)
    assert not row.live


def test_what_was_ignored_before_strict_stays_so(world):
    row = cut_grant(world, Type="rbac", Role="Contributor")
    row.edit(State="ignore")
    world.settle()
    world.rules.edit(Profile="strict")
    world.play(HOUR)
    assert row.says == ("ok", "ignored")


def test_a_cut_stands_while_its_grant_counts_as_hand_made(world, tenant):
    row = world.declare(Role=PRIVILEGED)
    world.raise_and_release()
    end = row.live.end
    row.revoke()
    world.play(HOUR)
    tenant.grant(*row.key, end=end, condition=CONDITION)
    world.play(HOUR)
    assert row.says == ("held", "privileged")
    world.rules.edit(Privileged="allow")
    world.play(HOUR)
    assert (row.live.condition, row.says) == (CONDITION, ("held", "revoked"))


def test_a_row_that_comes_later_adopts_the_grant_so_restore_leaves_it(world):
    row = cut_grant(world)
    ignore_and_delete(row)
    then = an_hour_ago(world)
    world.declare("again")
    world.settle()
    restore(world, then)
    world.play(3 * DAY)
    assert row.live


def test_restore_gives_it_its_grace_although_the_service_once_made_it(world):
    then = an_hour_ago(world)
    row = cut_grant(world)
    row.edit(State="ignore")
    world.rules.edit(Undeclared="remove")
    world.settle()
    restore(world, then)
    assert world.said_of(row.live) == "removal-announced"


def test_a_row_that_is_out_of_bounds_does_not_renew_it(world):
    row = cut_grant(world, Role="Contributor")
    row.edit(Condition=CONDITION)
    world.settle()
    ignore_and_delete(row)
    world.row("Delegations", "bounds", Partition="team", Roles="Reader, AcrPull")
    world.play(DAY)
    again = world.declare("again", Role="Contributor", Condition=CONDITION)
    world.play(60 * DAY)
    assert (again.says, world.writes) == (("held", "out-of-bounds"), ["AdminAssign"])


def test_an_ignore_row_that_is_older_than_a_bound_goes_on_sparing_it(world):
    row = cut_grant(world, Role="Contributor")
    row.edit(State="ignore")
    world.rules.edit(Undeclared="remove")
    world.settle()
    world.row("Delegations", "bounds", Partition="team", Roles="Reader, AcrPull")
    world.play(3 * DAY)
    assert row.live and row.says == ("held", "out-of-bounds")


def test_ignore_ends_the_approval_although_the_cut_is_taken_back(world):
    row = cut_grant(world, Role="Owner")
    for state in ("ignore", "present"):
        row.edit(State=state)
        world.settle()
    set_condition(row, None)
    world.play(60 * DAY)
    assert (row.says, world.writes) == (("held", "privileged"), ["AdminAssign"])


def test_ignore_ends_an_unused_approval_to_undo_the_cut(world, tenant):
    row = cut_grant(world, Role="Owner")
    world.on_writes(Fault.fail(400, "RoleAssignmentLimitExceeded"))
    world.raise_and_release()
    assert row.status.state == "failed"
    row.edit(State="ignore")
    world.settle()
    tenant.fault = None
    row.edit(State="present")
    world.play(DAY)
    assert (row.live.condition, row.status.state) == (CONDITION, "held")


def test_ignore_ends_the_approval_of_a_grant_that_the_lists_omit(world, tenant):
    row = world.declare(Role="Owner")
    world.raise_and_release()
    world.play(HOUR)
    world.on_reads(Fault.partial(1.0), "roleEligibilitySchedule")
    for state in ("ignore", "present"):
        row.edit(State=state)
        world.settle()
    tenant.fault = None
    world.play(60 * DAY)
    assert (row.says, world.writes) == (("held", "privileged"), ["AdminAssign"])
