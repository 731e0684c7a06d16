"""Azure never ends a plain assignment, so an edit alone must not stretch an approved Until."""

import pytest

from reconciler.core.text import iso
from reconciler.sandbox import Fault
from reconciler.service.reconcile.run_pass import run_pass
from tests.support.world import DAY, MINUTE, START

END = START + 2 * DAY


@pytest.fixture
def grant(world):
    world.rules.edit(PrivilegedRoles="Contributor")
    grant = world.declare(Type="rbac", Role="Contributor", Until=iso(START + 2 * DAY))
    world.step()
    world.approve()
    world.settle()
    assert grant.live
    return grant


@pytest.mark.parametrize(
    "edit", [{"Until": ""}, {"Until": "2030-01-01"}, {"Start": "2029-01-01", "Until": "2030-01-01"}]
)
def test_a_later_until_is_held_and_the_approved_one_is_kept(world, grant, edit):
    grant.edit(**edit)
    world.step()
    assert grant.says == ("held", "privileged")
    assert "approved until 2027-01-06" in grant.message
    world.play(3 * DAY)
    assert not grant.live
    assert grant.history[-1].ended == START + 2 * DAY


def test_a_later_until_is_not_ok_where_the_scope_is_only_observed(world, grant):
    world.rules.edit(Mode="observe")
    grant.edit(Until="")
    world.step()
    assert grant.says == ("drift", "observed")
    assert "approved until 2027-01-06" in grant.message


@pytest.mark.parametrize("edit", [{"Until": ""}, {"State": "ignore"}])
def test_a_grant_stays_once_the_edit_is_approved(world, grant, edit):
    grant.edit(**edit)
    world.step()
    world.approve()
    world.play(3 * DAY)
    assert grant.status.state == "ok"
    assert world.writes == ["PUT"]


def test_ignoring_the_grant_is_held_and_the_approved_until_is_kept(world, grant):
    grant.edit(State="ignore")
    world.step()
    assert grant.says == ("held", "privileged")
    world.play(3 * DAY)
    assert grant.history[-1].ended == END


def test_rows_that_disagree_offer_nothing_to_approve_until_they_agree(world, grant):
    grant.edit(Until="2030-01-01")
    second = world.declare("second", Type="rbac", Role="Contributor")
    world.step()
    assert not world.holds
    (entry,) = (each for each in world.entries if grant.id in each.rows)
    assert entry.status.state == "held"
    assert "Make its rows agree" in entry.status.message
    assert entry.rows == (grant.id, second.id)
    second.delete()
    world.step()
    world.approve()
    world.play(3 * DAY)
    assert grant.live


def test_rows_that_disagree_do_not_keep_the_grant_past_its_approved_end(world, grant):
    grant.edit(Until="2030-01-01")
    world.declare("second", Type="rbac", Role="Contributor")
    world.play(3 * DAY)
    assert grant.history[-1].ended == END


def test_rows_that_disagree_are_not_told_to_get_an_approval_that_is_denied(world, grant):
    grant.edit(Until="2030-01-01")
    world.declare("second", Type="rbac", Role="Contributor")
    world.rules.edit(Privileged="deny")
    world.step()
    assert world.said_of(grant.live) == "denied"
    world.play(3 * DAY)
    assert grant.history[-1].ended == END


def change_type(world, grant, type_="eligible"):
    world.declare(Type=type_, Role="Contributor")


def swap(world, grant):
    change_type(world, grant, "active")


def delete_beside_a_future_start(world, grant):
    grant.delete()
    world.declare("later", Start=iso(START + 300 * DAY))


def ignore_and_delete(world, grant):
    world.rules.edit(Undeclared="ignore", Grace="30d")
    grant.edit(State="ignore")
    world.settle()
    grant.delete()


def postpone(world, grant):
    grant.edit(Start=iso(START + 30 * DAY), Until=iso(START + 31 * DAY))


def postpone_with_approval(world, grant):
    postpone(world, grant)
    world.raise_and_release()


def delete_beside_an_invalid_row(world, grant):
    grant.delete()
    world.declare("invalid", Until="soon")


def disagree(world, grant):
    grant.edit(Until="")
    world.declare("other", Type="rbac", Role="Contributor", Duration="9d")


def empty_the_table(world, grant):
    grant.delete()
    world.anchor.delete()


def ignore_under_a_name_that_is_not_known(world, grant):
    world.on_reads(Fault.fail(503), "graph")
    grant.edit(Until="")
    name = "somebody@example.com"
    world.declare("other", Type="rbac", Role="Contributor", Principal=name, State="ignore")


def allow_no_removals(world, grant):
    world.rules.edit(MaxRemovals=0, Grace="30d")
    grant.delete()


def lose_the_rule(world, grant):
    world.rules.delete()
    world.row("Scopes", "above", Scope=world.mg, Mode="enforce")
    grant.edit(Until="")


@pytest.mark.parametrize(
    "edit",
    [
        change_type,
        swap,
        delete_beside_a_future_start,
        ignore_and_delete,
        postpone,
        postpone_with_approval,
        delete_beside_an_invalid_row,
        disagree,
        empty_the_table,
        ignore_under_a_name_that_is_not_known,
        allow_no_removals,
        lose_the_rule,
    ],
)
def test_the_grant_goes_at_its_approved_end_whatever_the_rows_say(world, grant, edit):
    key = grant.key
    edit(world, grant)
    world.play(DAY)
    assert world.said_of(world.tenant.find(*key))
    world.play(2 * DAY)
    assert [version.ended for version in world.tenant.history(*key)] == [END]


def test_a_removal_is_announced_for_the_approved_end_if_that_comes_before_grace(world, grant):
    allow_no_removals(world, grant)
    world.settle()
    assert [entry.remove_at for entry in world.entries if entry.remove_at] == [END]


def test_a_stale_snapshot_does_not_keep_it(world, grant):
    world.clock.set(END)
    run_pass(world.stage.runtime, world.sub)
    assert not grant.live


def test_a_list_that_leaves_it_out_once_does_not_free_it(world, grant):
    grant.edit(State="ignore")
    world.settle()
    world.on_reads(Fault.stale(minutes=600), "roleAssignments")
    world.settle()
    assert not world.holds
    world.tenant.fault = None
    world.play(3 * DAY)
    assert grant.history[-1].ended == END


def test_a_grant_whose_row_goes_while_its_write_is_unanswered_keeps_its_end(world):
    grant = world.declare(Type="rbac", Role="User Access Administrator", Until=iso(END))
    world.step()
    world.approve()
    world.on_writes(Fault.lost_reply())
    world.step()
    world.on_reads(Fault.stale(minutes=600), "roleAssignments")
    grant.edit(State="ignore")
    world.step()
    world.tenant.fault = None
    world.play(3 * DAY)
    assert grant.history[-1].ended == END


@pytest.mark.parametrize("type_", ["eligible", "active"])
def test_an_extension_by_hand_does_not_outlast_the_approval(world, type_):
    grant = world.declare(Type=type_, Role="User Access Administrator", Until=iso(END))
    world.raise_and_release()
    grant.edit(State="ignore")
    world.settle()
    grant.revoke()
    grant.exists(age=MINUTE)
    world.play(3 * DAY)
    assert grant.history[-1].ended == END


def test_a_protected_principal_keeps_it(world, grant):
    world.rules.edit(Protected=world.user)
    grant.delete()
    world.play(3 * DAY)
    assert world.said_of(grant.live) == "hands-off"


def test_the_last_owner_keeps_it(world):
    grant = world.declare(Type="rbac", Role="Owner", Until=iso(END))
    world.raise_and_release()
    grant.edit(State="ignore")
    world.play(3 * DAY)
    assert grant.live
    assert grant.says == ("invalid", "last-owner")


@pytest.mark.parametrize("cells", [{"State": "absent"}, {"State": "ignore", "Until": "2030-01-01"}])
def test_no_row_makes_it_the_last_owner(world, cells):
    founder = world.declare("founder", Type="active", Role="Owner", Principal=world.approver)
    founder.exists(left=None)
    grant = world.declare(Type="rbac", Role="Owner", Until=iso(END))
    world.raise_and_release()
    founder.edit(**cells)
    world.play(3 * DAY)
    assert founder.live
    assert not grant.live


def test_an_active_owner_with_an_approved_end_is_not_left_as_the_last(world):
    founder = world.declare("founder", Type="rbac", Role="Owner", Principal=world.approver).exists()
    grant = world.declare(Type="active", Role="Owner", Until=iso(END))
    world.raise_and_release()
    grant.edit(Until="")
    founder.edit(State="absent")
    world.settle()
    assert founder.says == ("invalid", "last-owner")


def test_of_two_owners_with_approved_ends_the_first_goes_on_time(world):
    first = world.declare(Type="rbac", Role="Owner", Until=iso(END))
    cells = {"Principal": world.approver, "Until": iso(END + DAY)}
    last = world.declare("last", Type="rbac", Role="Owner", **cells)
    world.raise_and_release()
    world.play(4 * DAY)
    assert first.history[-1].ended == END
    assert last.live


@pytest.mark.parametrize("rules", [{"PrivilegedRoles": ""}, {"Privileged": "allow"}])
def test_once_the_grant_needs_no_approval_the_row_decides(world, grant, rules):
    world.rules.edit(**rules)
    grant.edit(Until="")
    world.play(3 * DAY)
    assert grant.live
    assert world.writes == ["PUT"]


@pytest.mark.parametrize("edit", [{"Until": iso(START + DAY / 2)}, {"State": "absent"}])
def test_an_earlier_end_needs_no_approval(world, grant, edit):
    grant.edit(**edit)
    world.play(DAY)
    assert not grant.live


def test_an_absent_row_for_a_protected_owner_does_not_make_it_the_last(world):
    world.rules.edit(Protected=world.approver)
    founder = world.stray("rbac", role="Owner", principal=world.approver)
    grant = world.declare(Type="rbac", Role="Owner", Until=iso(END))
    world.raise_and_release()
    world.declare("founder", Type="rbac", Role="Owner", Principal=world.approver, State="absent")
    world.play(3 * DAY)
    assert (founder.ended, grant.history[-1].ended) == (None, END)


@pytest.mark.parametrize("type_", ["active", "rbac"])
@pytest.mark.parametrize("until", [END - DAY, END, START + 100 * DAY])
def test_an_until_on_the_other_owners_row_does_not_make_it_the_last(world, type_, until):
    other = world.declare("other", Type=type_, Role="Owner", Principal=world.approver)
    grant = world.declare(Type="rbac", Role="Owner", Until=iso(END))
    world.raise_and_release()
    other.edit(Until=iso(until))
    world.play(3 * DAY)
    assert other.live
    assert grant.history[-1].ended == END


def test_an_owner_who_ends_later_by_itself_lets_it_go(world):
    cells = {"Principal": world.approver, "Until": iso(START + 100 * DAY)}
    world.declare("other", Type="active", Role="Owner", **cells)
    grant = world.declare(Type="rbac", Role="Owner", Until=iso(END))
    world.raise_and_release()
    world.play(3 * DAY)
    assert grant.history[-1].ended == END


@pytest.mark.parametrize("later", [0, 1])
def test_of_two_owners_past_their_approved_ends_only_the_later_stays(world, later):
    rows = world.declare_many(2, Type="rbac", Role="Owner", Until=iso(END))
    rows[later].edit(Until=iso(END + DAY))
    world.raise_and_release()
    world.skip(4 * DAY)
    world.settle()
    assert [bool(row.live) for row in rows] == [later == 0, later == 1]


@pytest.mark.parametrize(
    ("type_", "other", "is_warned"),
    [("rbac", "eligible", True), ("rbac", "active", False), ("active", "eligible", False)],
)
def test_the_approver_is_warned_if_it_would_stay_as_the_last_owner(world, type_, other, is_warned):
    world.stray(other, role="Owner", principal=world.approver)
    world.declare(Type=type_, Role="Owner", Until=iso(END))
    world.step()
    (hold,) = world.holds
    assert ("would not be removed at Until" in hold.message) == is_warned
