"""Two plain assignments with the same scope, role and principal."""

import pytest

from reconciler.sandbox import Fault
from tests.support.world import CONDITION, DAY, HOUR


@pytest.fixture
def twins(world, tenant):
    first = world.stray("rbac", role="Reader")
    return first, tenant.add_twin(first)


def conditions(tenant):
    return [grant.condition for grant in tenant.grants()]


@pytest.mark.parametrize("by", ["absent", "leaver"])
def test_both_go_in_one_pass_each_with_its_audit_entry(world, tenant, twins, by):
    row = world.declare(Type="rbac", State="absent") if by == "absent" else world.leaver(world.user)
    world.rules.edit(MaxRemovals=1)
    world.step()
    assert (tenant.grants(), world.writes) == ([], ["DELETE", "DELETE"])
    audited = {entry.details: entry.result for entry in world.audit()}
    assert audited == {(f"assignment: {twin.name}",): "accepted" for twin in twins}
    world.settle()
    assert (row.says, len(world.writes)) == (("ok", "in-sync"), 2)


def test_an_unasked_removal_takes_both_at_once(world, tenant, twins):
    world.rules.edit(Undeclared="remove", Grace="1h")
    world.play(2 * HOUR)
    assert twins[0].ended is not None and twins[0].ended == twins[1].ended


def test_a_swap_takes_both_before_it_grants(world, tenant, twins):
    world.declare(Type="active")
    world.raise_and_release()
    assert world.writes == ["DELETE", "DELETE", "AdminAssign"]


def test_a_condition_reaches_both_in_one_pass(world, tenant, twins):
    row = world.declare(Type="rbac", Condition=CONDITION)
    world.step()
    assert conditions(tenant) == [CONDITION, CONDITION]
    world.settle()
    assert (row.says, world.writes) == (("ok", "in-sync"), ["PUT", "PUT"])


@pytest.mark.parametrize("wider_is_first", [True, False])
def test_a_wider_twin_is_not_hidden_behind_one_that_matches(world, tenant, wider_is_first):
    first, second = (None, CONDITION) if wider_is_first else (CONDITION, None)
    row = world.declare(Type="rbac", Condition=CONDITION).exists(condition=first)
    tenant.add_twin(row.live, condition=second)
    world.step()
    assert (conditions(tenant), world.writes) == ([CONDITION, CONDITION], ["PUT"])


def test_twins_that_match_are_left_alone(world, twins):
    row = world.declare(Type="rbac")
    world.play(DAY)
    assert (row.says, world.writes) == (("ok", "in-sync"), [])


def test_a_pass_that_stops_between_the_two_is_finished_by_the_next(world, tenant, twins):
    def pause_after_the_first(request):
        if request.is_write:
            world.stage.runtime.stopping = True

    tenant.fault = pause_after_the_first
    world.declare(Type="rbac", State="absent")
    world.step()
    assert len(tenant.grants()) == 1
    tenant.fault = None
    world.stage.runtime.stopping = False
    world.step()
    assert tenant.grants() == []


@pytest.mark.parametrize("refused", [0, 1])
def test_a_twin_that_cannot_be_deleted_spares_no_other_and_is_never_ok(
    world, tenant, twins, refused
):
    world.on_writes(Fault.fail(403), twins[refused].name)
    row = world.declare(Type="rbac", State="absent")
    world.play(HOUR, HOUR / 6)
    assert [grant.name for grant in tenant.grants()] == [twins[refused].name]
    assert row.says == ("failed", "no-permission")


def test_a_condition_that_somebody_gives_one_twin_stays_until_approved(world, tenant, twins):
    row = world.declare(Type="rbac")
    world.settle()
    tenant.grant(*row.key, condition=CONDITION)
    world.play(HOUR)
    assert (row.says, world.writes) == (("held", "revoked"), [])
    world.raise_and_release()
    assert (row.says, conditions(tenant)) == (("ok", "in-sync"), [None, None])


def test_twins_that_differed_when_a_row_took_them_over_are_not_cut(world, tenant):
    tenant.add_twin(world.stray("rbac", role="Reader"), condition=CONDITION)
    row = world.declare(Type="rbac")
    world.settle()
    assert (row.says, conditions(tenant)) == (("ok", "in-sync"), [None, None])


def test_lists_that_leave_out_the_narrowed_twin_do_not_undo_its_cut(world, tenant, twins):
    row = world.declare(Type="rbac")
    world.settle()
    tenant.grant(*row.key, condition=CONDITION)
    world.on_reads(Fault.partial(), "roleAssignment")
    world.play(3 * HOUR)
    tenant.fault = None
    world.play(HOUR)
    assert (row.says, world.writes) == (("held", "revoked"), [])
